"""Publishing to a table: from a table, a query, a file or a frame."""

import json
import re
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import psycopg2
import pytest
import sqlalchemy

import rowgate as rg

CONTRACT = {
    "columns": {"id": "integer", "day": "date", "n": {"type": "integer", "minimum": 0}},
    "primary_key": "id",
}
FIRST, SECOND = date(2026, 1, 1), date(2026, 1, 2)


def rows(*ids, day=FIRST):
    """A row with a negative id is bad."""
    return pl.DataFrame({"id": [abs(id) for id in ids], "day": day, "n": ids})


@pytest.fixture(params=["table", "frame", "file"])
def source(request, by_url, write):
    return {
        "table": by_url.load,
        "frame": lambda frame: frame,
        "file": lambda frame: write("in.csv", frame.write_csv()),
    }[request.param]


class Target:
    def __init__(self, database):
        self.database, self.name = database, database.new_name()
        self.table = rg.table(database.url, self.name)

    def publish(self, data, contract=CONTRACT, **options):
        return rg.publish(data, contract, to=self.table, **options).tables[0]

    def create(self, columns):
        self.database.sql(f"CREATE TABLE {self.name} ({columns})")

    def ids(self, suffix=""):
        return sorted(int(id) for (id,) in self.database.sql(f"SELECT id FROM {self.name}{suffix}"))


@pytest.fixture
def target(by_url):
    return Target(by_url)


def test_replace_append_and_quarantine(source, target):
    assert target.publish(source(rows(1, 2))).published.rows == 2
    with pytest.raises(rg.DataFailed):
        target.publish(source(rows(3, -4)))
    assert (target.ids(), rg.check(target.table, CONTRACT).ok) == ([1, 2], True)

    report = target.publish(source(rows(3, -4, 5)), quarantine=True, run_id="r'1")
    assert (report.status, report.bad_rows, target.ids(), target.ids("_quarantine")) == ("warned", 1, [3, 5], [4])
    ((failed, run_id),) = target.database.sql(f"SELECT _failed, _run_id FROM {target.name}_quarantine")
    assert (json.loads(failed), run_id) == (["n.minimum"], "r'1")

    for status in ("written", "repeated"):
        report = target.publish(source(rows(5, 6, 7)), quarantine=True, mode="append", run_id="r2")
        assert (report.published.status, target.ids(), target.ids("_quarantine")) == (status, [3, 5, 6, 7], [4, 5])
        assert status == "repeated" or report.check("primary_key").samples[0].note == "The destination has it already."

    target.publish(source(rows(8)), quarantine=True)
    assert (target.ids(), target.ids("_quarantine")) == ([8], [])
    assert target.publish(source(rows(9)), mode="append", run_id="r2").published.status == "written"


def test_partitions(source, target):
    options = {"quarantine": True, "partition": {"day": FIRST}}
    target.publish(source(rows(1, -2)), **options)
    target.publish(source(rows(3, -4, day=SECOND)), quarantine=True, partition={"day": "2026-01-02"})
    with pytest.raises(rg.DataFailed, match=r"day\.partition"):
        target.publish(source(pl.concat([rows(5, 6), rows(7, day=SECOND)])), **options)
    assert (target.ids(), target.ids("_quarantine")) == ([1, 3], [2, 4])
    target.publish(source(rows(5)), **options)
    assert (target.ids(), target.ids("_quarantine")) == ([3, 5], [4])


def test_a_failed_run_writes_its_quarantine_and_rules_see_what_remains(source, target):
    rules = {
        "least": "MIN(n) > 0",
        "few": {"query": "SELECT COUNT(*) FROM (SELECT DISTINCT * FROM this) AS t", "maximum": 1},
    }
    target.publish(source(rows(1, -2)), CONTRACT | {"rules": rules}, quarantine=True)
    with pytest.raises(rg.DataFailed, match="few"):
        target.publish(source(rows(3, 4, -5)), CONTRACT | {"rules": rules}, quarantine=True)
    assert (target.ids(), target.ids("_quarantine")) == ([1], [2, 5])


def test_references_to_the_destination_and_to_its_neighbours(source, target):
    (parent,) = target.database.load(pl.DataFrame({"id": [10]})).name
    keys = [
        {"columns": "up", "references": {"columns": "id"}},
        {"columns": "p", "references": {"table": parent, "columns": "id"}},
    ]
    contract = {"columns": dict.fromkeys(("id", "up", "p"), "integer"), "foreign_keys": keys}
    target.publish(source(pl.DataFrame({"id": [1, 9], "up": 1, "p": [10, 11]})), contract, quarantine=True)
    target.publish(source(pl.DataFrame({"id": 2, "up": 1, "p": 10})), contract, mode="append")
    with pytest.raises(rg.DataFailed, match=r"up\.foreign_key"):
        target.publish(source(pl.DataFrame({"id": 3, "up": 9, "p": 10})), contract, mode="append")
    assert target.ids() == [1, 2]


def test_a_quarantine_can_be_mended_and_sent_again(source, target):
    contract = CONTRACT | {"extra_columns": "forbid"}
    target.publish(source(rows(1, -2)), contract, quarantine=True)
    aside = rg.table(target.database.url, f"{target.name}_quarantine")
    assert rg.check(aside, contract).tables[0].bad_rows == 1
    target.database.sql(f"UPDATE {target.name}_quarantine SET n = 2")
    with pytest.raises(rg.DestinationError, match="is the input"):
        target.publish(aside, contract, mode="append", quarantine=True)
    with pytest.raises(rg.DestinationError, match="Use --mode append"):
        target.publish(aside, contract)
    target.publish(aside, contract, mode="append")
    assert (target.ids(), rg.check(target.table, contract).ok) == ([1, 2], True)


def test_one_quarantine_takes_rows_from_every_kind_of_source(target, write):
    options = {"quarantine": True, "mode": "append"}
    target.publish(target.database.load(rows(1, -2)), **options)
    target.publish(
        write("a.csv", "id,day,n,more\n3,2026-01-01,3,x\n4,soon,4,y\n"), CONTRACT | {"extra_columns": "drop"}, **options
    )
    target.publish(rows(5, -6), **options)
    target.publish(target.database.load(rows(7, -8)), **options)
    assert (target.ids(), target.ids("_quarantine")) == ([1, 3, 5, 7], [2, 4, 6, 8])
    report = rg.check(rg.table(target.database.url, f"{target.name}_quarantine"), CONTRACT).tables[0]
    assert (report.check("n.minimum").failed_rows, report.check("day.type").failed_rows) == (3, 1)


TYPED = pl.DataFrame(
    {
        "integer": [-(2**63), None],
        "int16": pl.Series([3, None], dtype=pl.Int16),
        "number": [0.1 + 0.2, 1e300],
        "decimal(20,2)": pl.Series([Decimal("1234567890123456.78"), None], dtype=pl.Decimal(20, 2)),
        "boolean": [True, False],
        "string": ["a,\"b'\\\n\\.\n%s é😀", "\\."],
        "date": [date(1, 1, 1), None],
        "time": [time(1, 2, 3, 400), time()],
        "datetime": [datetime(2026, 1, 31, 1, 2, 3, 4, UTC), None],
        "duration": [timedelta(days=-2, microseconds=500_000), timedelta()],
        "array": [[1, 2], []],
    }
)


def test_every_type_arrives_unchanged(source, target, write):
    contract = {"columns": {name: name for name in TYPED.columns}}
    rg.publish(TYPED, contract, to="typed.csv")
    data = "typed.csv" if source(rows(1)).__class__ is str else source(TYPED)
    exact = {
        name: {"type": name, "enum": values.drop_nulls().to_list(), "unique": True, "required": not values.has_nulls()}
        for name, values in TYPED.to_dict().items()
        if name != "array"
    }
    for _ in range(2):
        target.publish(data, contract)
        report = rg.check(target.table, {"columns": exact | {"array": {"type": "array", "max_length": 2}}})
        assert (report.ok, report.tables[0].rows) == (True, 2), str(report)
    target.publish(data, contract | {"rules": {"no": "boolean"}}, quarantine=True)
    assert rg.check(rg.table(target.database.url, f"{target.name}_quarantine"), contract).ok


def test_a_table_of_one_text_column(postgresql):
    target = Target(postgresql)
    target.publish(pl.DataFrame({"v": ["\\.", None, "", "x"]}), {"columns": {"v": "string"}})
    assert postgresql.sql(f"SELECT v FROM {target.name}") == [("\\.",), (None,), ("",), ("x",)]


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
SERVERS = "PostgreSQL MySQL MariaDB"
NARROW = [
    ("varchar(3)", "string", "abc", "abc ", SERVERS),
    ("char(3)", "string", "ab", "ab ", SERVERS),
    ("enum('paid', 'it''s')", "string", "it's", "PAID", "MySQL MariaDB"),
    ("uuid", "string", UUID, UUID.upper(), "PostgreSQL MariaDB DuckDB"),
    ("uuid", "string", UUID, "007", "SQLite"),
    ("smallint", "integer", 32_767, 32_768, f"{SERVERS} DuckDB"),
    ("bigint", "number", 2.0, 2.5, f"{SERVERS} DuckDB"),
    ("decimal(5,2)", "number", 123.45, 1.234, f"{SERVERS} DuckDB"),
    ("decimal(5,2)", "decimal(9,3)", Decimal("999.990"), Decimal("1.234"), f"{SERVERS} DuckDB"),
    ("decimal(5,2)", "decimal(9,3)", Decimal("-999.990"), Decimal("1000.000"), f"{SERVERS} DuckDB"),
    ("float4", "number", 0.1, 0.123456789, f"{SERVERS} DuckDB"),
    ("timestamp(0)", "datetime", datetime(2026, 1, 1), datetime(2026, 1, 1, 0, 0, 0, 500_000), "PostgreSQL DuckDB"),
    ("datetime(3)", "datetime", datetime(2026, 1, 1, 0, 0, 0, 1000), datetime(2026, 1, 1, 0, 0, 0, 1), "MySQL MariaDB"),
    ("time(0)", "time", time(1), time(1, 0, 0, 1), SERVERS),
    ("numeric", "decimal(18,2)", Decimal("0.10"), Decimal("1234567890123456.78"), "SQLite"),
]


def test_a_value_that_the_column_would_change_is_refused(source, by_url):
    cases = [case[:4] for case in NARROW if by_url.name in case[4].split()]
    for sql_type, type, held, changed in cases:
        target, contract = Target(by_url), {"columns": {"id": "integer", "v": type}}
        target.create(f"id bigint, v {sql_type}")
        target.publish(source(pl.DataFrame({"id": [1], "v": [held]})), contract)
        with pytest.raises(rg.CheckError, match=r"v\.destination: 1 row"):
            target.publish(source(pl.DataFrame({"id": [2, 3], "v": [held, changed]})), contract)
        assert target.ids() == [1], sql_type
    assert cases


@pytest.mark.parametrize(
    ("type", "text"),
    [("integer", "99999999999999999999"), ("datetime", "2026-01-01T00:00:00.0000001"), ("number", "NaN")],
)
def test_a_value_that_a_new_table_would_change_is_refused(mariadb, write, type, text):
    with pytest.raises(rg.CheckError, match=r"v\.destination"):
        Target(mariadb).publish(write("a.csv", f"v\n{text}\n"), {"columns": {"v": type}})


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ("id bigint, day date", 'has no column "n"'),
        ("id bigint, day date, n text", 'Column "n" is'),
        ("id bigint, day date, n bigint CHECK (n < 2)", "Cannot write"),
    ],
)
def test_a_destination_that_does_not_fit_stays_as_it_was(source, target, columns, words):
    target.create(columns)
    target.database.sql(f"INSERT INTO {target.name} (id) VALUES (9)")
    with pytest.raises(rg.DestinationError, match=words):
        target.publish(source(rows(1, 2, -3)), quarantine=True)
    assert target.ids() == [9]


def test_a_view_an_index_and_a_default_survive_a_replace(source, target):
    name = target.name
    target.create("loaded int DEFAULT 7, n int, day date, id int")
    target.database.sql(
        f"CREATE VIEW {name}_view AS SELECT id FROM {name} WHERE loaded = 7",
        f"CREATE UNIQUE INDEX {name}_index ON {name} (n)",
    )
    for ids in ([1, 2], [2, 3]):
        target.publish(source(rows(*ids)))
        assert target.ids("_view") == ids
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        target.database.sql(f"INSERT INTO {name} (n) VALUES (2)")
    with pytest.raises(rg.DestinationError, match="cannot publish safely"):
        rg.publish(source(rows(1)), CONTRACT, to=rg.table(target.database.url, f"{name}_view"))


def test_grants_survive_and_the_quarantine_is_no_more_readable(postgresql):
    schema = postgresql.new_name()
    analyst, guest = f"{schema}_analyst", f"{schema}_guest"
    postgresql.sql(
        f"CREATE ROLE {analyst}; CREATE ROLE {guest}; CREATE SCHEMA {schema}",
        f"ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} GRANT SELECT ON TABLES TO {analyst}, {guest}",
        f"CREATE TABLE {schema}.t (id int, day date, n int); REVOKE ALL ON {schema}.t FROM {guest}",
    )
    rg.publish(rows(1, -2), CONTRACT, to=rg.table(postgresql.url, f"{schema}.t"), quarantine=True)
    rights = [
        f"has_table_privilege('{role}', '{schema}.{table}', 'SELECT')"
        for role in (analyst, guest)
        for table in ("t", "t_quarantine")
    ]
    assert postgresql.sql(f"SELECT {', '.join(rights)}") == [(True, True, False, False)]


def test_destinations_that_would_do_harm_are_refused(server):
    target = Target(server)
    target.create("id bigint PRIMARY KEY, day date, n bigint")
    server.sql(
        f"CREATE TABLE {target.name}_lines (id bigint,"
        f" FOREIGN KEY (id) REFERENCES {target.name} (id) ON DELETE CASCADE)"
    )
    with pytest.raises(rg.DestinationError, match=f"would also change {target.name}_lines"):
        target.publish(rows(1))
    with pytest.raises(rg.DestinationError, match="is not a quarantine"):
        target.publish(rows(1), mode="append", quarantine_to=f"{target.name}_lines")
    with pytest.raises(rg.DestinationError, match=r"longer than the 6. bytes"):
        rg.publish(rows(1), CONTRACT, to=rg.table(server.url, "t" * 60), quarantine=True)
    if server.name == "PostgreSQL":
        server.sql(
            f"DROP TABLE {target.name}_lines", f"CREATE RULE keep AS ON DELETE TO {target.name} DO INSTEAD NOTHING"
        )
        target.publish(rows(1))
    else:
        server.sql(f"DROP TABLE {target.name}_lines", f"ALTER TABLE {target.name} ENGINE = MyISAM")
    with pytest.raises(rg.DestinationError, match=r"a rule changes|has no transactions"):
        target.publish(rows(2))


def test_cleaning_a_table_in_place_loses_no_row(by_url):
    target = Target(by_url)
    by_url.load(rows(1, -2, 3), target.name)
    with pytest.raises(rg.DestinationError, match="only 1 of its 3 rows"):
        target.publish(rg.query(by_url.url, f"SELECT * FROM {target.name} WHERE id = 1"))
    with pytest.raises(rg.ContractError, match="Write `this`"):
        target.publish(
            rows(1), CONTRACT | {"rules": {"r": {"query": f"SELECT COUNT(*) FROM {target.name}", "equals": 1}}}
        )
    by_url.sql(f"CREATE VIEW {target.name}_a AS SELECT * FROM {target.name} WHERE id = 1")
    by_url.sql(f"CREATE VIEW {target.name}_b AS SELECT * FROM {target.name}_a")
    with pytest.raises(rg.DestinationError, match="only 1 of its 3 rows"):
        target.publish(rg.table(by_url.url, f"{target.name}_b"))
    for id in (4, 5):
        by_url.sql(f"INSERT INTO {target.name} (id, n) VALUES ({id}, -1)")
        target.publish(target.table, quarantine=True, run_id="same", mode="replace")
    assert (target.ids(), target.ids("_quarantine")) == ([1, 3], [2, 4, 5])


def test_the_command(by_url, rowgate, write):
    target, contract = Target(by_url), write("c.json", CONTRACT)
    done = rowgate(
        "publish",
        write("a.csv", rows(1, -2).write_csv()),
        "-c",
        contract,
        "--to",
        by_url.url,
        "--to-table",
        target.name,
        "--quarantine-to",
        "bad.csv",
    )
    assert (done.code, target.ids(), pl.read_csv("bad.csv")["id"].to_list()) == (0, [1], [2])
    query = f"SELECT id + 1 AS id, day, n FROM {target.name}"
    done = rowgate(
        "publish", by_url.url, "--query", query, "-c", contract, "--to-table", f"{target.name}_next", "--where", "n > 0"
    )
    assert (done.code, target.ids("_next"), "s3cret" in done.out) == (0, [2], False)
    done = rowgate("publish", by_url.url, "--table", target.name, "-c", contract, "--to", "out.csv")
    assert (done.code, "published inside it" in done.err, Path("out.csv").exists()) == (2, True, False)


def test_odd_names(source, by_url):
    frame = pl.DataFrame({"select": [1, -1, 2], 'a "b" %s': "x", "this": 1, "Mixed Case": 2.5, "c0": 1})
    contract = {"columns": {"select": {"type": "integer", "minimum": 0, "unique": True}}}
    table = rg.table(by_url.url, (f"{by_url.new_name()} o'dd %",))
    rg.publish(source(frame), contract, to=table, quarantine=True)
    rg.publish(
        source(frame.with_columns(pl.col("select") * 3)), contract, to=table, quarantine=True, mode="append", run_id="r"
    )
    assert rg.check(table, contract | {"columns": dict.fromkeys(frame.columns, "any")}).tables[0].rows == 4


def test_a_sensitive_value_is_in_no_error(source, target):
    target.create("id bigint, secret varchar(20) UNIQUE")
    contract = {"columns": {"id": "integer", "secret": {"type": "string", "sensitive": True}}}
    with pytest.raises(rg.DestinationError) as raised:
        target.publish(source(pl.DataFrame({"id": [1, 2], "secret": "hunter2"})), contract)
    assert "hunter2" not in str(raised.value)


def test_a_callers_transaction_decides(postgresql, sqlite):
    for database in (postgresql, sqlite):
        target = Target(database)
        target.publish(rows(1))
        (staged,) = database.load(rows(2, -3)).name
        with closing(database.connect()) as connection:
            for ending, ids in (("ROLLBACK", [1]), ("COMMIT", [2])):
                connection.execute("BEGIN")
                rg.publish(
                    rg.table(connection, staged), CONTRACT, to=rg.table(connection, target.name), quarantine=True
                )
                with pytest.raises(rg.DataFailed):
                    rg.publish(rows(-4), CONTRACT, to=rg.table(connection, target.name), mode="append")
                assert database is sqlite or connection.execute("SHOW TimeZone").fetchone() == ("America/New_York",)
                connection.execute(ending)
                assert target.ids() == ids


def test_callers_connections_are_left_open_and_without_stages(by_url):
    target = Target(by_url)
    (staged,) = by_url.load(rows(1, -2)).name
    with closing(by_url.connect()) as connection:
        rg.publish(rg.table(connection, staged), CONTRACT, to=rg.table(connection, target.name), quarantine=True)
        rg.publish(rows(3), CONTRACT, to=rg.table(connection, target.name), mode="append")
        listing = (
            "SELECT name FROM pragma_table_list"
            if by_url.name == "SQLite"
            else "SELECT table_name FROM information_schema.tables"
        )
        cursor = connection if by_url.name == "DuckDB" else connection.cursor()
        cursor.execute(listing)
        assert not [name for (name,) in cursor.fetchall() if "rowgate_stage" in name]
    assert target.ids() == [1, 3]


def test_drivers_that_begin_transactions_by_themselves(postgresql, mariadb):
    engines = [
        sqlalchemy.create_engine(re.sub("^(mysql)", r"\1+pymysql", database.url)) for database in (postgresql, mariadb)
    ]
    with closing(psycopg2.connect(postgresql.url)) as older:
        for database, connection in ((postgresql, older), (postgresql, engines[0]), (mariadb, engines[1])):
            target = Target(database)
            for mode, ids in (("replace", (1, -2)), ("append", (3,))):
                rg.publish(rows(*ids), CONTRACT, to=rg.table(connection, target.name), quarantine=True, mode=mode)
            assert (target.ids(), target.ids("_quarantine")) == ([1, 3], [2])
    for engine in engines:
        engine.dispose()


def test_a_lost_connection_changes_nothing(postgresql):
    target = Target(postgresql)
    target.publish(rows(1))
    postgresql.sql(f"ALTER TABLE {target.name} ADD CHECK (id < 3 OR pg_terminate_backend(pg_backend_pid()))")
    with pytest.raises(rg.DestinationError, match="Cannot go on with"):
        target.publish(rows(2, 3))
    assert target.ids() == [1]


def test_sqlalchemys_transaction_decides_before_its_first_statement(postgresql, sqlite):
    for database in (postgresql, sqlite):
        target, engine = Target(database), sqlalchemy.create_engine(re.sub("^sqlite:///", "sqlite:////", database.url))
        target.publish(rows(1))
        with engine.connect() as connection, connection.begin() as transaction:
            rg.publish(rows(2), CONTRACT, to=rg.table(connection, target.name))
            transaction.rollback()
        engine.dispose()
        assert target.ids() == [1]


@pytest.mark.parametrize("option", ["--to", "--to-table", "--quarantine-to", "--table"])
@pytest.mark.parametrize("form", ["jdbc:{}", "host=127.0.0.1 password=s3cret-Pa55"])
def test_a_login_in_the_wrong_place_is_not_shown(postgresql, rowgate, write, option, form):
    arguments = {"--table": "t", "--to-table": "u", option: form.format(postgresql.url)}
    done = rowgate(
        "publish", postgresql.url, "-c", write("c.json", CONTRACT), *(x for pair in arguments.items() for x in pair)
    )
    assert (done.code, "s3cret" in done.out + done.err) == (2, False)


def test_a_databases_own_arrays(postgresql, duckdb):
    contract = {"columns": {"id": "integer", "n": "array", "s": "array"}}
    for database in (postgresql, duckdb):
        target = Target(database)
        target.create("id int, n decimal(5,1)[], s text[]")
        target.publish([{"id": 1, "n": [1.5, None], "s": ['a,"\\', "NULL"]}, {"id": 2, "n": [], "s": None}], contract)
        kept = [(1, [Decimal("1.5"), None], ['a,"\\', "NULL"]), (2, [], None)]
        for finer in (
            [{"id": 3, "n": [1.25], "s": []}],
            rg.query(database.url, "SELECT 3 AS id, ARRAY[1.25] AS n, ARRAY['a'] AS s"),
        ):
            with pytest.raises(rg.DestinationError, match='"n"'):
                target.publish(finer, contract)
        assert database.sql(f"SELECT * FROM {target.name} ORDER BY id") == kept


def test_sequences_move_on_and_another_role_can_publish(postgresql):
    target, role = Target(postgresql), postgresql.new_name()
    target.create("id serial PRIMARY KEY, day date, n int")
    postgresql.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'x'; GRANT ALL ON {target.name} TO {role}")
    target.publish(rows(1, 2, -3), mode="append", run_id="r", quarantine=True)
    assert postgresql.sql(f"INSERT INTO {target.name} (n) VALUES (0) RETURNING id") == [(3,)]
    other = rg.table(re.sub("//.*@", f"//{role}:x@", postgresql.url), target.name)
    rg.publish(rows(4, -5), CONTRACT, to=other, quarantine=True)
    assert (target.ids(), target.ids("_quarantine")) == ([4], [5])


@pytest.mark.parametrize(("start", "following"), [(1, 4), (3, 4), (4, 4), (1000, 1000)])
def test_an_unused_sequence_never_moves_back(postgresql, start, following):
    target = Target(postgresql)
    target.create("id serial PRIMARY KEY, day date, n int")
    postgresql.sql(f"SELECT setval(pg_get_serial_sequence('{target.name}', 'id'), {start}, false)")
    target.publish(rows(1, 2, 3), mode="append", run_id="r")
    assert postgresql.sql(f"INSERT INTO {target.name} (n) VALUES (0) RETURNING id") == [(following,)]


def test_a_replace_leaves_no_orphans_in_sqlite(sqlite):
    target = Target(sqlite)
    target.create("id integer PRIMARY KEY, day date, n int")
    target.publish(rows(1))
    sqlite.sql(f"CREATE TABLE lines (id REFERENCES {target.name} (id))", "INSERT INTO lines VALUES (1)")
    target.publish(rows(1, 2))
    with pytest.raises(rg.DestinationError, match="FOREIGN KEY"):
        target.publish(rows(2))
    assert target.ids() == [1, 2]
