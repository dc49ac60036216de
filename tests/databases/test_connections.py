"""A caller's connection is left as it was, and a run reads one snapshot and writes nothing."""

import sqlite3
from contextlib import closing, suppress

import polars as pl
import psycopg
import psycopg2.extras
import pymysql
import pytest
import sqlalchemy
import sqlalchemy.orm
from helpers import checked, statuses

import rowgate as rg

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 1}}, "primary_key": ["id"]}
BROKEN = {**CONTRACT, "rules": {"broken": {"query": "SELECT absent FROM this", "equals": 1}}}
DRIVERS = {
    "psycopg": ("postgresql", lambda db: psycopg.connect(db.url, row_factory=psycopg.rows.dict_row)),
    "psycopg2": ("postgresql", lambda db: psycopg2.connect(db.url, cursor_factory=psycopg2.extras.RealDictCursor)),
    "mariadb": ("mariadb", lambda db: db.connect(autocommit=False, cursorclass=pymysql.cursors.DictCursor)),
    "mysql": ("mysql", lambda db: db.connect(autocommit=False, cursorclass=pymysql.cursors.DictCursor)),
    "duckdb": ("duckdb", lambda db: db.connect()),
    "sqlite3": ("sqlite", lambda db: db.connect()),
}
SETTINGS = {
    "PostgreSQL": ("SET TimeZone = 'Asia/Tokyo'", "SELECT name, setting FROM pg_settings"),
    "MariaDB": ("SET time_zone = '+09:00'", "SELECT @@time_zone, @@max_statement_time, @@tx_isolation, @@tx_read_only"),
    "MySQL": ("SET time_zone = '+09:00'", "SELECT @@time_zone, @@max_execution_time, @@transaction_isolation"),
    "DuckDB": ("SET TimeZone = 'Asia/Tokyo'", "SELECT name, value FROM duckdb_settings()"),
    "SQLite": ("PRAGMA query_only = 0", "PRAGMA query_only"),
}


class Caller:
    def __init__(self, database, connection):
        self.database, self.connection = database, connection
        self.table = str(database.load(pl.DataFrame({"id": [1, 2]})))

    def __call__(self, sql):
        cursor = self.connection if self.database.name == "DuckDB" else self.connection.cursor()
        cursor.execute(sql)
        return list(cursor.fetchall()) if cursor.description else None

    def begin(self):
        if self.database.name in ("DuckDB", "SQLite"):
            self("BEGIN")

    def check(self, contract=CONTRACT, table=None, **options):
        return checked(rg.table(self.connection, table or self.table), contract, **options)


@pytest.fixture(params=DRIVERS)
def caller(request):
    fixture, connect = DRIVERS[request.param]
    database = request.getfixturevalue(fixture)
    connection = connect(database)
    yield Caller(database, connection)
    with suppress(pymysql.Error):  # it refuses to close twice
        connection.close()


def test_a_transaction_is_seen_and_left_open(caller):
    change, settings = SETTINGS[caller.database.name]
    caller.begin()
    caller(change)
    caller(f"INSERT INTO {caller.table} VALUES (0)")
    before = caller(settings)
    assert statuses(caller.check(BROKEN, timeout=60)) == {"id.minimum": "failed", "broken": "error"}
    with pytest.raises(rg.SourceError, match="no table"):
        caller.check(table="absent")
    assert caller(settings) == before
    caller(f"INSERT INTO {caller.table} VALUES (4)")
    assert caller.check().rows == 4
    caller.connection.rollback()
    assert caller.check().rows == 2


def test_an_idle_connection_is_left_idle(caller):
    change, settings = SETTINGS[caller.database.name]
    caller(change)
    before = caller(settings)
    caller.connection.commit()
    assert statuses(caller.check(BROKEN, timeout=60)) == {"broken": "error"}
    caller.database.sql(f"INSERT INTO {caller.table} VALUES (3)")
    assert len(caller(f"SELECT * FROM {caller.table}")) == 3
    assert caller(settings) == before
    caller(f"INSERT INTO {caller.table} VALUES (4)")


def test_a_transaction_outlives_a_timeout(caller):
    digits = "(SELECT 1 AS n" + " UNION ALL SELECT 2" * 99 + ")"
    endless = "SELECT SUM(a.n * b.n + c.n * d.n + e.n * f.n) FROM " + ", ".join(f"{digits} {n}" for n in "abcdef")
    change, settings = SETTINGS[caller.database.name]
    caller.begin()
    caller(change)
    before = caller(settings)
    caller(f"INSERT INTO {caller.table} VALUES (3)")
    with pytest.raises(rg.SourceError, match="timeout") as raised:
        caller.check({**CONTRACT, "rules": {"slow": {"query": endless, "equals": 1}}}, timeout=0.2)
    if "DuckDB has ended" in str(raised.value):  # it has no savepoints
        with pytest.raises(Exception, match="aborted"):
            caller("SELECT 1")
        caller("ROLLBACK")
    else:
        assert caller.check().rows == 3
    assert caller(settings) == before


def test_temporary_tables_are_seen(caller):
    caller("CREATE TEMPORARY TABLE staged (id integer, parent integer)")
    caller("INSERT INTO staged VALUES (1, 1), (1, 7), (0, 1)")
    keys = [{"columns": ["parent"], "references": {"columns": ["id"]}}]
    contract = {**CONTRACT, "columns": {**CONTRACT["columns"], "parent": "integer"}, "foreign_keys": keys}
    if caller.database.name == "MySQL":
        with pytest.raises(rg.CheckError, match="temporary table twice"):
            rg.check(rg.table(caller.connection, "staged"), contract)
        assert caller.check({"columns": CONTRACT["columns"]}, "staged").bad_rows == 1
        return
    table = caller.check(contract, "staged")
    assert [(c.failed_rows, len(c.samples)) for c in table.checks if c.status != "passed"] == [(1, 1), (2, 2), (1, 1)]
    assert table.bad_rows == 3


def test_a_closed_connection(caller):
    caller.connection.close()
    with pytest.raises(rg.SourceError, match="closed"):
        caller.check()


def test_sqlite_converters_do_not_apply(sqlite):
    sqlite.sql("CREATE TABLE days (day DATE, name TEXT)", "INSERT INTO days VALUES ('soon', 'a')")
    with closing(sqlite3.connect(sqlite.url.removeprefix("sqlite:///"), detect_types=sqlite3.PARSE_DECLTYPES)) as own:
        own.row_factory, own.text_factory = sqlite3.Row, bytes
        table = checked(rg.table(own, "days"), {"columns": {"day": "date"}})
        assert own.text_factory is bytes
    assert table.check("day.type").samples[0].value == "soon"


@pytest.mark.parametrize("system", ["postgresql+psycopg", "postgresql+psycopg2", "mysql+pymysql", "sqlite"])
def test_sqlalchemy(request, system):
    database = request.getfixturevalue(system.partition("+")[0].replace("mysql", "mariadb"))
    name = str(database.load(pl.DataFrame({"id": [1, 2]})))
    engine = sqlalchemy.create_engine(system + database.url[database.url.index(":") :])

    def rows(handle):
        return checked(rg.table(handle, name), CONTRACT).rows

    class OwnSession(sqlalchemy.orm.Session):
        pass

    assert rows(engine) == rows(engine.url) == rows(sqlalchemy.orm.scoped_session(lambda: OwnSession(engine))) == 2
    for handle in (engine.connect(), OwnSession(engine)):
        with handle:
            assert rows(handle) == 2
            with handle.begin() as transaction:
                handle.execute(sqlalchemy.text(f"INSERT INTO {name} VALUES (3)"))
                assert rows(handle) == 3
                transaction.rollback()
            assert rows(handle) == 2
    assert engine.pool.checkedout() == 0
    engine.dispose()


def test_every_query_sees_one_snapshot(by_url):
    table = by_url.load(pl.DataFrame({"id": [1, 2]}))
    if by_url.name == "SQLite":
        by_url.sql("PRAGMA journal_mode = WAL")

    class Parent:
        """It is read after the run has begun, and before the table is."""

        def __iter__(self):
            by_url.sql(f"INSERT INTO {table} VALUES (1), (0)")
            return iter([{"id": 1}, {"id": 2}])

    contract = {**CONTRACT, "foreign_keys": [{"columns": ["id"], "references": {"table": "known"}}]}
    with closing(by_url.connect()):  # DuckDB lets others write only within a process that has it open
        report = checked(table, contract, refs={"known": Parent()})
    assert (report.status, report.rows) == ("passed", 2)
    assert by_url.sql(f"SELECT COUNT(*) FROM {table}")[0][0] > 2


def writer(database, table):
    """A SELECT that would change something."""
    if database.name == "PostgreSQL":
        body = f"RETURNS integer LANGUAGE sql AS 'DELETE FROM {table}; SELECT 1'"
    else:
        body = f"RETURNS integer DETERMINISTIC BEGIN DELETE FROM {table}; RETURN 1; END"
    database.sql(f"CREATE FUNCTION wipe_{table}() {body}")
    return f"SELECT wipe_{table}() AS id"


@pytest.mark.parametrize("sql", ["DELETE FROM {}", "SELECT 1; DELETE FROM {}", "WITH a AS (SELECT 1) DELETE FROM {}"])
def test_statements_that_write_are_refused(by_url, sql):
    table = by_url.load(pl.DataFrame({"id": [1, 2]}))
    with pytest.raises(rg.RowgateError):
        rg.check(rg.query(by_url.url, sql.format(table)), CONTRACT)
    with pytest.raises(rg.CheckError):
        rg.check(table, {**CONTRACT, "rules": {"wipe": {"query": sql.format(table), "no_rows": True}}})
    assert checked(table, CONTRACT).rows == 2


def test_functions_cannot_write(server):
    table, other = (server.load(pl.DataFrame({"id": [1, 2]})) for _ in range(2))
    sql = writer(server, other)
    contract = {**CONTRACT, "rules": {"wipe": {"query": sql, "equals": 1}}}
    with pytest.raises(rg.SourceError, match=r"(?i)read.only"):
        rg.check(rg.query(server.url, sql), CONTRACT)
    assert statuses(checked(table, contract)) == {"wipe": "error"}
    with closing(server.connect()) as connection:
        connection.cursor().execute("BEGIN")
        checked(rg.table(connection, table.name), contract)
        connection.cursor().execute("COMMIT")
    assert checked(other, CONTRACT).rows == 2
