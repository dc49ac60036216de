"""A publish changes only its scope, and counts the rows that it changed."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from publish_targets import (
    CONTRACT,
    DATABASE_KINDS,
    PARTITIONED_KINDS,
    SINGLE_FILE_KINDS,
    UNPARTITIONED_KINDS,
    TableTarget,
    build_orders,
    create_target,
)

import rowgate as rg

TREE_CONTRACT = {"columns": {"id": "integer", "day": "string", "parent": "integer"}, "primary_key": "id"}


@pytest.mark.parametrize("kind", UNPARTITIONED_KINDS)
def test_publish_counts_inserted_and_deleted_rows(request, kind):
    target = create_target(request, kind)
    target.publish(build_orders(1, 2, 3))

    table = target.publish(build_orders(4))

    assert (table.published.inserted_rows, table.published.updated_rows, table.published.deleted_rows) == (1, 0, 3)
    assert "Replaced 3 rows with 1" in str(rg.Report((table,)))


def test_replace_of_corrupt_file_leaves_deleted_rows_unknown(write):
    published = rg.publish(build_orders(1), CONTRACT, to=write("orders.parquet", "not Parquet")).tables[0].published

    assert published.status == "written"
    assert published.deleted_rows is None


@pytest.mark.parametrize("kind", UNPARTITIONED_KINDS)
def test_publish_with_where_and_existing_rows_requires_a_mode(request, kind):
    target = create_target(request, kind)
    target.publish(build_orders(1, 2, 3), where="id < 3")

    with pytest.raises(rg.ContractError, match=r"--mode append.*--partition.*--mode replace"):
        target.publish(build_orders(1, 2, 3), where="id = 3")

    assert target.read_ids() == [1, 2]
    assert target.publish(build_orders(1, 2, 3), where="id = 3", mode="replace").published.deleted_rows == 2


@pytest.mark.parametrize("kind", PARTITIONED_KINDS)
def test_publish_with_where_and_partition_requires_no_mode(request, kind):
    target = create_target(request, kind)
    orders = pl.concat([build_orders(1), build_orders(2, day="tue")])

    for day in ("mon", "tue"):
        target.publish(orders, where=f"day = '{day}'", partition={"day": day})

    assert target.read_ids() == [1, 2]


def test_publish_command_with_where_and_existing_rows_exits_with_2(rowgate, write):
    arguments = [write("in.csv", build_orders(1, 2).write_csv()), "-c", write("c.json", CONTRACT), "--to", "out.csv"]
    rowgate("publish", *arguments)

    assert rowgate("publish", *arguments, "--where", "id = 1").code == 2


def test_publish_in_place_whose_rows_cannot_be_counted_is_refused(request, monkeypatch):
    from rowgate.gate.files.destination import FileDestination

    target = create_target(request, "csv")
    target.publish(build_orders(1, 2))
    monkeypatch.setattr(FileDestination, "count_existing_rows", lambda _: None)

    with pytest.raises(rg.DestinationError, match="cannot be counted"):
        target.publish(target.location, where="id = 1", mode="replace")

    assert target.read_ids() == [1, 2]


def create_tree(target, action):
    target.create(
        "id bigint PRIMARY KEY, day varchar(9), parent bigint,"
        f" FOREIGN KEY (parent) REFERENCES {target.name} (id) ON DELETE {action}"
    )
    target.database.sql(f"INSERT INTO {target.name} VALUES (1, 'mon', NULL), (2, 'tue', 1), (3, 'wed', 2)")


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb", "mysql"])
def test_partition_replace_that_cascades_to_other_partitions_is_refused(request, kind, action):
    target = create_target(request, kind)
    create_tree(target, action)

    with pytest.raises(rg.DestinationError, match="other rows in it"):
        target.publish([{"id": 1, "day": "mon", "parent": None}], TREE_CONTRACT, partition={"day": "mon"})

    assert target.select("id, parent") == [(1, None), (2, 1), (3, 2)]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb", "mysql"])
def test_partition_replace_that_no_other_partition_refers_to_is_written(request, kind):
    target = create_target(request, kind)
    create_tree(target, "CASCADE")

    target.publish([{"id": 4, "day": "wed", "parent": 1}], TREE_CONTRACT, partition={"day": "wed"})

    assert target.select("id, parent") == [(1, None), (2, 1), (4, 1)]


def create_partitioned_table(postgresql):
    target = TableTarget(postgresql)
    postgresql.sql(
        f"CREATE TABLE {target.name} (id bigint, day text, amount bigint, PRIMARY KEY (id, day))"
        " PARTITION BY LIST (day)",
        f"CREATE TABLE {target.name}_mon PARTITION OF {target.name} FOR VALUES IN ('mon')",
        f"INSERT INTO {target.name} VALUES (1, 'mon', 1), (2, 'mon', 2)",
    )
    return target


def test_replace_of_table_whose_leaf_partition_has_a_cascading_child_is_refused(postgresql):
    target = create_partitioned_table(postgresql)
    postgresql.sql(
        f"CREATE TABLE {target.name}_lines (id bigint, day text,"
        f" FOREIGN KEY (id, day) REFERENCES {target.name}_mon ON DELETE CASCADE)",
        f"INSERT INTO {target.name}_lines VALUES (1, 'mon')",
    )

    with pytest.raises(rg.DestinationError, match=f"would also change {target.name}_lines"):
        target.publish(build_orders(1))

    assert target.select("id", suffix="_lines") == [(1,)]


@pytest.mark.parametrize(("source_suffix", "destination_suffix"), [("", "_mon"), ("_mon", "")])
def test_publish_between_a_table_and_its_partition_is_in_place(postgresql, source_suffix, destination_suffix):
    target = create_partitioned_table(postgresql)
    query = rg.query(postgresql.url, f"SELECT * FROM {target.name}{source_suffix} WHERE id = 1")

    with pytest.raises(rg.DestinationError, match="is also the input"):
        rg.publish(query, CONTRACT, to=rg.table(postgresql.url, target.name + destination_suffix))

    assert target.read_ids() == [1, 2]


def create_limited_user(target, privileges="SELECT, INSERT, DELETE, CREATE, DROP"):
    """Return the destination as a user who has privileges in its database only, and not TRIGGER."""
    user = f"{target.name}_user"
    target.database.sql(
        f"CREATE USER {user}@'127.0.0.1' IDENTIFIED BY 'x'",
        f"GRANT {privileges} ON shop.* TO {user}@'127.0.0.1'",
    )
    return rg.table(f"mysql://{user}:x@{target.database.url.rpartition('@')[2]}", target.name)


def create_hidden_child(target, action):
    target.create("id bigint PRIMARY KEY, day varchar(9), amount bigint")
    target.publish(build_orders(1, 2))
    target.database.sql(
        f"CREATE DATABASE {target.name}_hidden",
        f"CREATE TABLE {target.name}_hidden.child"
        f" (id bigint, FOREIGN KEY (id) REFERENCES shop.{target.name} (id) ON DELETE {action})",
        f"INSERT INTO {target.name}_hidden.child VALUES (1)",
    )


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_replace_does_not_cascade_into_a_schema_that_the_user_cannot_see(request, kind, action):
    target = create_target(request, kind)
    create_hidden_child(target, action)

    rg.publish(build_orders(1, 3), CONTRACT, to=create_limited_user(target))

    assert target.read_ids() == [1, 3]
    assert target.select("id", suffix="_hidden.child") == [(1,)]


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_replace_is_refused_by_a_restricting_key_that_the_user_cannot_see(request, kind):
    target = create_target(request, kind)
    create_hidden_child(target, "RESTRICT")

    with pytest.raises(rg.DestinationError, match="foreign key constraint fails"):
        rg.publish(build_orders(3), CONTRACT, to=create_limited_user(target))

    assert target.read_ids() == [1, 2]


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_partition_replace_by_limited_user_that_cascades_to_other_partitions_is_refused(request, kind):
    target = create_target(request, kind)
    create_tree(target, "CASCADE")
    rows = [{"id": 9, "day": "mon", "parent": None}]

    with pytest.raises(rg.DestinationError, match="other rows in it"):
        rg.publish(rows, TREE_CONTRACT, to=create_limited_user(target), partition={"day": "mon"})

    assert target.select("id, parent") == [(1, None), (2, 1), (3, 2)]


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_append_by_user_who_cannot_see_a_trigger_that_changes_values_is_refused(request, kind):
    target = create_target(request, kind)
    target.create("id bigint, day varchar(9), amount bigint")
    target.database.sql(
        f"CREATE TRIGGER {target.name}_t BEFORE INSERT ON {target.name} FOR EACH ROW SET NEW.amount = 0"
    )

    with pytest.raises(rg.DestinationError, match='other values in "amount"'):
        rg.publish(build_orders(1), CONTRACT, to=create_limited_user(target), mode="append")


@pytest.mark.parametrize(
    "statement",
    ["UPDATE {0} SET amount = 9 WHERE id = 1", "DELETE FROM {0} WHERE id = 1", "INSERT INTO {0} (id) VALUES (9)"],
)
@pytest.mark.parametrize("kind", ["duckdb", "mariadb", "mysql"])
def test_publish_in_place_during_another_write_is_refused(request, monkeypatch, kind, statement):
    from rowgate.gate.tables.sql_stage import SqlStage

    target = create_target(request, kind)
    target.publish(build_orders(1, 2))
    measure_stage, rows_after_write = SqlStage.measure, []

    def write_and_measure(stage, plan):
        if not rows_after_write:
            target.database.sql(statement.format(target.name))
            rows_after_write.extend(target.read_rows())
        return measure_stage(stage, plan)

    monkeypatch.setattr(SqlStage, "measure", write_and_measure)
    with pytest.raises(rg.DestinationError, match="is also the input"):
        target.publish(target.location)

    assert target.read_rows() == rows_after_write


@pytest.mark.parametrize("kind", [*SINGLE_FILE_KINDS, "delta"])
def test_publish_in_place_during_another_write_to_the_file_is_refused(request, kind):
    target = create_target(request, kind)
    target.publish(build_orders(1, 2))

    def delete_row_once(*_):
        if 1 in target.read_ids():
            target.delete_row(1)

    with pytest.raises(rg.RowgateError, match="changed"):
        target.publish(target.location, progress=delete_row_once)

    assert target.read_ids() == [2]


@pytest.mark.parametrize("kind", UNPARTITIONED_KINDS)
def test_publish_in_place_that_drops_columns_is_refused(request, kind):
    target = create_target(request, kind)
    target.publish(build_orders(1).with_columns(note=pl.lit("kept")))

    with pytest.raises(rg.DestinationError, match='would lose the values of "note"'):
        target.publish(target.location, CONTRACT | {"extra_columns": "drop"})

    assert target.read_frame(suffix="")["note"].to_list() == ["kept"]


@pytest.mark.parametrize("kind", DATABASE_KINDS)
def test_publish_in_place_from_a_query_that_omits_a_column_is_refused(request, kind):
    target = create_target(request, kind)
    target.publish(build_orders(1).with_columns(note=pl.lit("kept")))

    with pytest.raises(rg.DestinationError, match='would lose the values of "note"'):
        target.publish(rg.query(target.database.url, f"SELECT id, day, amount FROM {target.name}"))


@pytest.mark.parametrize("kind", ["mariadb", "mysql"])
def test_publish_by_user_who_could_not_drop_its_scratch_table_is_refused(request, kind):
    target = create_target(request, kind)
    target.create("id bigint, day varchar(9), amount bigint")

    with pytest.raises(rg.DestinationError, match="Grant it CREATE and DROP"):
        rg.publish(build_orders(1), CONTRACT, to=create_limited_user(target, "SELECT, INSERT, DELETE, CREATE"))


@pytest.mark.parametrize("existing_path", ["day=tue/part-0.csv", "day=tue/hour=1/data.parquet"])
def test_partition_publish_into_a_directory_with_another_layout_is_refused(write, existing_path):
    write(f"lake/{existing_path}", "id\n2\n")

    with pytest.raises(rg.DestinationError, match=f"holds {existing_path}"):
        rg.publish(build_orders(1), {"columns": {"day": "string"}}, to="lake", partition={"day": "mon"})


def list_data_files():
    return sorted(str(path) for path in Path("lake").rglob("*.parquet"))


@pytest.mark.parametrize(
    ("type_name", "value", "directory"),
    [
        ("integer", 3, "key=03"),
        ("string", "New York", "key=New%20York"),
        ("string", "Zürich", "key=Z%C3%BCrich"),
        ("boolean", True, "key=True"),
        ("decimal(5,2)", Decimal("1.5"), "key=1.5"),
        ("date", date(2026, 3, 1), "key=2026-03-01 00%3A00%3A00"),
        ("datetime", datetime(2026, 3, 1, 10), "key=2026-03-01T10:00:00"),
    ],
)
def test_partition_replace_uses_the_existing_directory_with_an_equal_value(write, type_name, value, directory):
    Path("lake", directory).mkdir(parents=True)
    pl.DataFrame({"id": [1]}).write_parquet(f"lake/{directory}/data.parquet")
    contract = {"columns": {"id": "integer", "key": type_name}}

    rg.publish(pl.DataFrame({"id": [2], "key": [value]}), contract, to="lake", partition={"key": value})

    assert list_data_files() == [f"lake/{directory}/data.parquet"]
    assert rg.split("lake", contract).valid["id"].to_list() == [2]


@pytest.mark.parametrize(
    ("type_name", "value", "directory"),
    [
        ("string", "New York, Zürich & Co+", "key=New York, Zürich & Co+"),
        ("string", "a/b=c:100%[x]", "key=a%2Fb%3Dc%3A100%25%5Bx%5D"),
        ("string", "03", "key=03"),
        ("decimal(5,2)", Decimal("1.5"), "key=1.50"),
        ("datetime", datetime(2026, 3, 1, 10, 0, 0, 500_000), "key=2026-03-01 10%3A00%3A00.5"),
    ],
)
def test_partition_replace_names_a_new_directory_as_spark_does(write, type_name, value, directory):
    contract = {"columns": {"id": "integer", "key": type_name}}

    for _ in range(2):
        rg.publish(pl.DataFrame({"id": [1], "key": [value]}), contract, to="lake", partition={"key": value})

    assert list_data_files() == [f"lake/{directory}/data.parquet"]
    assert rg.check("lake", contract).tables[0].rows == 1


def test_partition_replace_keeps_text_directories_that_are_equal_only_as_numbers(write):
    for key in ("03", "3"):
        rg.publish([{"key": key}], {"columns": {"key": "string"}}, to="lake", partition={"key": key})

    assert list_data_files() == ["lake/key=03/data.parquet", "lake/key=3/data.parquet"]


def test_partition_replace_with_two_directories_for_its_value_is_refused(write):
    for directory in ("month=03", "month=3"):
        Path("lake", directory).mkdir(parents=True)

    with pytest.raises(rg.DestinationError, match="month=03 and month=3"):
        rg.publish([{"month": 3}], {"columns": {"month": "integer"}}, to="lake", partition={"month": 3})
