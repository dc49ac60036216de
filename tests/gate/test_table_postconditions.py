"""A table stores exactly the rows that were checked, or the publish is refused."""

from datetime import datetime

import polars as pl
import pytest
from publish_targets import CONTRACT, CONTRACT_WITHOUT_KEY, DATABASE_KINDS, TableTarget, build_orders, create_target

import rowgate as rg

ORDER_COLUMNS = "id bigint, day varchar(9), amount bigint"
# For each effect: the body of a trigger in PostgreSQL (BEFORE INSERT), SQLite (AFTER INSERT) and MySQL.
TRIGGER_BODIES = {
    "changes a value": {
        "postgresql": "NEW.amount := -NEW.amount; RETURN NEW",
        "sqlite": "UPDATE {0} SET amount = -amount WHERE rowid = NEW.rowid",
        "mysql": "SET NEW.amount = -NEW.amount",
    },
    "changes the key": {
        "postgresql": "NEW.id := NEW.id + 100; RETURN NEW",
        "sqlite": "UPDATE {0} SET id = id + 100 WHERE rowid = NEW.rowid",
        "mysql": "SET NEW.id = NEW.id + 100",
    },
    "drops a row": {
        "postgresql": "RETURN CASE WHEN NEW.id <> 3 THEN NEW END",
        "sqlite": "DELETE FROM {0} WHERE id = 3",
    },
    "changes another row": {
        "postgresql": "UPDATE {0} SET note = 'old' WHERE id = 1; RETURN NEW",
        "sqlite": "UPDATE {0} SET note = 'old' WHERE id = 1",
    },
    "deletes another row": {
        "postgresql": "DELETE FROM {0} WHERE id = 1; RETURN NEW",
        "sqlite": "DELETE FROM {0} WHERE id = 1",
    },
    "fills another column": {
        "postgresql": "NEW.note := 'new'; RETURN NEW",
        "sqlite": "UPDATE {0} SET note = 'new' WHERE rowid = NEW.rowid",
        "mysql": "SET NEW.note = 'new'",
    },
}
HARMFUL_TRIGGERS = [
    (kind, effect)
    for effect, bodies in TRIGGER_BODIES.items()
    for kind in DATABASE_KINDS
    if kind.replace("mariadb", "mysql") in bodies and effect != "fills another column"
]


@pytest.fixture(params=["frame", "table"])
def as_source(request):
    """Returns a frame as it is, or as a table in the database of the target."""
    return lambda target, frame: frame if request.param == "frame" else target.database.load(frame)


def create_trigger(target, body, *, postgresql_form="TRIGGER {0}_t BEFORE INSERT ON {0}"):
    name, database = target.name, target.database
    body = body.format(name)
    if database.name == "PostgreSQL":
        database.sql(
            f"CREATE FUNCTION {name}_f() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; END$$",
            f"CREATE {postgresql_form.format(name)} FOR EACH ROW EXECUTE FUNCTION {name}_f()",
        )
    elif database.name == "SQLite":
        database.sql(f"CREATE TRIGGER {name}_t AFTER INSERT ON {name} BEGIN {body}; END")
    else:
        database.sql(f"CREATE TRIGGER {name}_t BEFORE INSERT ON {name} FOR EACH ROW {body}")


def create_orders_table(request, kind):
    target = create_target(request, kind)
    target.create(f"{ORDER_COLUMNS}, note varchar(9)")
    target.publish(build_orders(1))
    return target


@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.parametrize(("kind", "effect"), HARMFUL_TRIGGERS)
def test_publish_with_harmful_trigger_is_refused(request, as_source, kind, effect, mode):
    target = create_orders_table(request, kind)
    create_trigger(target, TRIGGER_BODIES[effect][kind.replace("mariadb", "mysql")])

    with pytest.raises(rg.DestinationError, match="trigger"):
        target.publish(as_source(target, build_orders(2, 3, day="tue")), mode=mode, partition={"day": "tue"})

    assert target.select("id, amount, note") == [(1, 1, None)]


@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb", "mysql"])
def test_publish_with_trigger_that_fills_another_column_is_written(request, as_source, kind, mode):
    target = create_orders_table(request, kind)
    create_trigger(target, TRIGGER_BODIES["fills another column"][kind.replace("mariadb", "mysql")])

    target.publish(as_source(target, build_orders(2, 3, day="tue")), mode=mode, partition={"day": "tue"})

    assert target.select("id, note") == [(1, None), (2, "new"), (3, "new")]


def test_append_with_trigger_that_updates_the_new_row_afterwards_is_written_once(request):
    target = create_orders_table(request, "postgresql")
    body = "UPDATE {0} SET note = 'new' WHERE id = NEW.id; RETURN NULL"
    create_trigger(target, body, postgresql_form="TRIGGER {0}_t AFTER INSERT ON {0}")

    target.publish(build_orders(2), mode="append")

    assert target.select("id, note") == [(1, None), (2, "new")]


def test_append_with_deferred_trigger_that_changes_a_value_is_refused(request):
    target = create_orders_table(request, "postgresql")
    form = "CONSTRAINT TRIGGER {0}_t AFTER INSERT ON {0} INITIALLY DEFERRED"
    create_trigger(target, "UPDATE {0} SET amount = -1 WHERE id = NEW.id; RETURN NULL", postgresql_form=form)

    with pytest.raises(rg.DestinationError, match='other values in "amount"'):
        target.publish(build_orders(2), mode="append")


def test_append_with_trigger_that_drops_a_duplicate_row_is_refused(request):
    target = create_orders_table(request, "postgresql")
    create_trigger(target, "RETURN CASE WHEN NOT EXISTS (SELECT FROM {0} WHERE id = NEW.id) THEN NEW END")

    with pytest.raises(rg.DestinationError, match="would hold 1 of the new rows, not 2"):
        target.publish(build_orders(1, 2), CONTRACT_WITHOUT_KEY, mode="append")


EVERY_TYPE = pl.DataFrame(
    {
        "id": [1, 2],
        "ratio": [0.1 + 0.2, None],
        "flag": [True, None],
        "text": ["|=é😀", None],
        "created_at": [datetime(2026, 11, 1, 5, 30, 0, 1), None],
        "items": [[1, 2], None],
    }
)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb", "mysql"])
def test_verified_append_accepts_every_type(request, as_source, kind):
    target = create_target(request, kind)
    contract = {"columns": {"id": "integer", "ratio": "number", "created_at": "datetime", "items": "array"}}
    target.publish(as_source(target, EVERY_TYPE), contract)
    create_trigger(target, {"sqlite": "SELECT 1", "postgresql": "RETURN NEW"}.get(kind, "SET NEW.id = NEW.id"))

    published = target.publish(as_source(target, EVERY_TYPE), contract, mode="append").published

    assert published.inserted_rows == 2


TIMESTAMP = datetime(2026, 1, 1, 1, 1, 1)
# The database, the column's definition, the contract's type, a value that it stores and a value that it changes.
LOSSY_COLUMNS = [
    *((kind, "timestamp NOT NULL", "datetime", TIMESTAMP, None) for kind in ("mariadb", "mysql")),
    *((kind, "int AUTO_INCREMENT PRIMARY KEY", "integer", 5, None) for kind in ("mariadb", "mysql")),
    *((kind, "year", "integer", 2024, 24) for kind in ("mariadb", "mysql")),
    ("sqlite", "integer PRIMARY KEY", "integer", 5, None),
    ("postgresql", "name", "string", "é" * 30, "é" * 40),
    ("postgresql", "macaddr", "string", "08:00:2b:01:02:03", "08-00-2B-01-02-03"),
    ("postgresql", "{0}_outer", "datetime", TIMESTAMP, TIMESTAMP.replace(microsecond=600_000)),
]


@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.parametrize(("kind", "definition", "type_name", "stored_value", "changed_value"), LOSSY_COLUMNS)
def test_publish_of_value_that_the_column_changes_is_refused(
    request, as_source, kind, definition, type_name, stored_value, changed_value, mode
):
    target, contract = create_target(request, kind), {"columns": {"id": "integer", "v": type_name}}
    if "{0}" in definition:
        target.database.sql(
            f"CREATE DOMAIN {target.name}_inner AS timestamp(0)",
            f"CREATE DOMAIN {target.name}_outer AS {target.name}_inner",
        )
    target.create(f"id bigint, v {definition.format(target.name)}")
    frame = pl.DataFrame({"id": [1, 2], "v": [stored_value, changed_value]})
    target.publish(as_source(target, frame.head(1)), contract, mode=mode)

    with pytest.raises((rg.DestinationError, rg.CheckError), match=r'v\.destination|other values in "v"'):
        target.publish(as_source(target, frame.tail(1)), contract, mode=mode)

    assert target.select("id") == [(1,)]


@pytest.mark.parametrize("definition", ["int zerofill", "mediumint zerofill", "decimal(9,2) zerofill"])
def test_verified_publish_to_zerofill_column_is_written(mariadb, definition):
    target = TableTarget(mariadb)
    target.create(f"id bigint, v {definition}")
    create_trigger(target, "SET NEW.id = NEW.id")

    target.publish([{"id": 1, "v": 4}], {"columns": {"id": "integer", "v": "number"}})

    assert target.select("v") == [(4,)]


def test_publish_to_identity_column_keeps_the_ids(request, as_source):
    target = create_target(request, "postgresql")
    target.create("id bigint GENERATED ALWAYS AS IDENTITY, day text, amount bigint")

    target.publish(as_source(target, build_orders(7)))

    assert target.read_ids() == [7]


def create_generated_column(request, kind):
    target = create_target(request, kind)
    storage = "STORED" if kind == "postgresql" else ""
    target.create(f"id bigint, day varchar(9), amount bigint GENERATED ALWAYS AS (id * 2) {storage}")
    return target


@pytest.mark.parametrize("kind", DATABASE_KINDS)
def test_publish_with_the_values_of_a_generated_column_is_written(request, as_source, kind):
    target = create_generated_column(request, kind)

    target.publish(as_source(target, build_orders(1, 2).with_columns(amount=pl.col("id") * 2)))
    target.publish(target.location)

    assert target.select("id, amount") == [(1, 2), (2, 4)]


@pytest.mark.parametrize("kind", DATABASE_KINDS)
def test_publish_with_other_values_than_a_generated_column_is_refused(request, as_source, kind):
    target = create_generated_column(request, kind)

    with pytest.raises(rg.DestinationError, match='other values in "amount"'):
        target.publish(as_source(target, build_orders(1, 2)))

    assert target.read_ids() == []


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        *(
            ("postgresql", f"RAISE EXCEPTION 'bad %', NEW.day USING ERRCODE = '{code}'")
            for code in ("P0001", "42501", "42P01", "40001", "57014")
        ),
        ("mariadb", "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = NEW.day, MYSQL_ERRNO = 1142"),
        ("mysql", "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = NEW.day, MYSQL_ERRNO = 1213"),
    ],
)
def test_trigger_error_shows_no_sensitive_value(request, kind, body):
    target = create_orders_table(request, kind)
    if kind != "postgresql":
        body = f"BEGIN DECLARE message text DEFAULT NEW.day; {body.replace('NEW.day', 'message')}; END"
    create_trigger(target, body)
    contract = CONTRACT | {"columns": CONTRACT["columns"] | {"day": {"type": "string", "sensitive": True}}}

    with pytest.raises(rg.DestinationError, match="withheld") as raised:
        target.publish(build_orders(2, day="hunter2"), contract)

    assert "hunter2" not in str(raised.value)
