"""User SQL runs with the session's settings. Rowgate's own expressions and writes depend on none of them."""

import json
import os
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import polars as pl
import pytest
from helpers import checked

import rowgate as rg

# In New York, 01:30 occurs twice on this day: at 05:30 and at 06:30 UTC.
FIRST_PASS, SECOND_PASS = datetime(2024, 11, 3, 5, 30), datetime(2024, 11, 3, 6, 30, 0, 250)
SKIPPED_LOCAL_TIME = datetime(2024, 3, 10, 2, 30)  # as a local time, it does not exist in New York
INSTANTS = [SKIPPED_LOCAL_TIME, FIRST_PASS, SECOND_PASS]
CONTRACT = {"columns": {"id": "integer", "ts": "datetime"}}
MYSQL_NEW_YORK = [
    "INSERT IGNORE INTO mysql.time_zone VALUES (9000, 'N')",
    "INSERT IGNORE INTO mysql.time_zone_name VALUES ('Test/New_York', 9000)",
    "INSERT IGNORE INTO mysql.time_zone_transition_type"
    " VALUES (9000, 0, -18000, 0, 'EST'), (9000, 1, -14400, 1, 'EDT')",
    "INSERT IGNORE INTO mysql.time_zone_transition VALUES (9000, 1710054000, 1), (9000, 1730613600, 0)",
    "SET time_zone = 'Test/New_York'",
]
SESSION_SETTINGS = {
    "postgresql": ["SET TimeZone = 'America/New_York'"],
    "postgresql-datestyle": ["SET TimeZone = 'America/New_York'", "SET DateStyle = 'SQL, DMY'"],
    "duckdb": ["SET TimeZone = 'America/New_York'"],
    "mariadb": MYSQL_NEW_YORK,
    "mysql": MYSQL_NEW_YORK,
}


@dataclass
class Client:
    """A user's connection, whose session is in New York."""

    database: Any
    connection: Any

    @property
    def is_mysql(self):
        return self.database.name in ("MySQL", "MariaDB")

    def run_sql(self, sql):
        cursor = self.connection if self.database.name == "DuckDB" else self.connection.cursor()
        cursor.execute(sql)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else None

    def get_type(self, kind):
        if self.is_mysql:
            return {"zoned": "timestamp(6) NULL", "naive": "datetime(6)"}[kind]
        return {"zoned": "timestamptz", "naive": "timestamp"}[kind]

    def get_table(self, name=None):
        return rg.table(self.connection, name or self.database.new_name())

    def create_table(self, definitions):
        table = self.get_table()
        self.run_sql(f"CREATE TABLE {table} ({definitions})")
        return table

    def create_instants(self, kind, instants=INSTANTS):
        table = self.create_table(f"id integer, ts {self.get_type(kind)}")
        offset = "+00" if kind == "zoned" and not self.is_mysql else ""
        rows = ", ".join(f"({index}, '{instant}{offset}')" for index, instant in enumerate(instants))
        self.database.sql(f"INSERT INTO {table} VALUES {rows}")  # for MySQL, this connection is in UTC
        return table

    def read_instants(self, table):
        values = [value for (value,) in self.database.sql(f"SELECT ts FROM {table} ORDER BY id")]
        values = [datetime.fromisoformat(value) if isinstance(value, str) else value for value in values]
        return [value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value for value in values]


def select_sessions(*names):
    return pytest.mark.parametrize("client", names, indirect=True)


@pytest.fixture(params=list(SESSION_SETTINGS))
def client(request):
    database = request.getfixturevalue(request.param.partition("-")[0])
    with closing(database.connect()) as connection:
        client = Client(database, connection)
        for statement in SESSION_SETTINGS[request.param]:
            client.run_sql(statement)
        yield client


@pytest.fixture(params=["frame", "zoned frame", "naive", "zoned", "view", "query"])
def source(request, client):
    """INSTANTS, in each kind of source."""
    frame = pl.DataFrame({"id": range(len(INSTANTS)), "ts": INSTANTS})
    if request.param == "frame":
        return frame
    if request.param == "zoned frame":
        return frame.with_columns(pl.col("ts").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    if request.param == "naive":
        return client.create_instants("naive")
    table = client.create_instants("zoned")
    if request.param == "view":
        client.run_sql(f"CREATE VIEW {table}_view AS SELECT id, ts FROM {table}")
        return client.get_table(f"{table}_view")
    if request.param == "query":
        return rg.query(client.connection, f"SELECT id, ts FROM {table} LIMIT 10")  # LIMIT materializes it
    return table


def get_statuses(table_report):
    return {check.id: check.status for check in table_report.checks if check.kind in ("rule", "query")}


@pytest.mark.parametrize("kind", ["query", "view"])
def test_publish_of_user_sql_gives_the_rows_of_the_users_client(client, kind):
    text_type = "char(10)" if client.is_mysql else "text"
    sql = (
        f"SELECT CAST(ts AS date) AS day, CAST(CAST(ts AS date) AS {text_type}) AS label"
        f" FROM {client.create_instants('zoned')}"
    )
    data, destination = rg.query(client.connection, sql), client.get_table()
    if kind == "view":
        data = client.get_table()
        client.run_sql(f"CREATE VIEW {data} AS {sql}")
    rg.publish(data, {"columns": {"day": "date", "label": "string"}}, to=destination)
    assert sorted(client.run_sql(f"SELECT * FROM {destination}")) == sorted(client.run_sql(sql))


@pytest.mark.parametrize("command", ["check", "publish"])
def test_query_rule_uses_the_session_time_zone(client, command):
    rule = {"query": "SELECT MIN(CAST(ts AS date)) FROM this", "equals": "2024-03-09"}
    data, contract = client.create_instants("zoned"), {**CONTRACT, "rules": {"local_day": rule}}
    report = rg.check(data, contract) if command == "check" else rg.publish(data, contract, to=client.get_table())
    assert report.status == "passed"


@select_sessions("postgresql", "postgresql-datestyle", "duckdb")
def test_query_rule_with_a_zoned_result_compares_the_instant(client):
    rule = {"query": "SELECT MAX(ts) FROM this", "equals": f"{SECOND_PASS.isoformat()}Z"}
    assert rg.check(client.create_instants("zoned"), {**CONTRACT, "rules": {"latest": rule}}).status == "passed"


def test_check_by_url_uses_the_servers_time_zone(server):
    sql = "SELECT EXTRACT(HOUR FROM to_timestamp(43200)) AS h"
    if server.name != "PostgreSQL":
        sql = "SELECT HOUR(FROM_UNIXTIME(43200)) AS h"
    assert rg.check(rg.query(server.url, sql), {"columns": {"h": "number"}, "rules": {"local": "h = 7"}}).ok


def test_check_by_duckdb_url_uses_the_time_zone_of_the_process(duckdb):
    duckdb.sql("CREATE VIEW hours AS SELECT HOUR(TO_TIMESTAMP(43200)) AS h")
    contract = {"columns": {"h": "integer"}, "rules": {"local": "h = 7"}}
    script = f"import rowgate; print(rowgate.check(rowgate.table({duckdb.url!r}, 'hours'), {contract}).status)"
    environment = {**os.environ, "TZ": "America/New_York"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "passed"


def test_expect_rules_use_utc(client, source):
    rules = {
        "day": "id <> 0 OR DATE(ts) = '2024-03-10'",
        "day_text": "id <> 0 OR CAST(DATE(ts) AS VARCHAR) = '2024-03-10'",
        "hour": "id <> 2 OR EXTRACT(HOUR FROM ts) = 6",
        "truncation": "id <> 0 OR DATE_TRUNC('day', ts) = TIMESTAMP '2024-03-10 00:00:00'",
        "date_truncation": "id <> 0 OR DATE_TRUNC('month', DATE(ts)) = TIMESTAMP '2024-03-01 00:00:00'",
        "addition": "id <> 0 OR ts + INTERVAL '1' DAY = TIMESTAMP '2024-03-11 02:30:00'",
        "membership": f"id <> 2 OR ts IN (TIMESTAMP '{SECOND_PASS}')",
        "reversed": f"id <> 2 OR TIMESTAMP '{SECOND_PASS}' = ts",
        "latest": f"MAX(ts) = TIMESTAMP '{SECOND_PASS}'",
    }
    assert get_statuses(checked(source, {**CONTRACT, "rules": rules})) == dict.fromkeys(rules, "passed")


@pytest.mark.parametrize(
    ("where", "expected_count"),
    [
        (f"ts = '{FIRST_PASS}'", 1),
        (f"ts = '{SECOND_PASS}'", 1),
        (f"ts IN ('{SECOND_PASS}', '{SKIPPED_LOCAL_TIME}')", 2),
        ("ts >= '2024-11-03 05:45:00'", 1),
        ("ts > '2024-11-03 06:15:00'", 1),
        ("ts < '2024-11-03 06:15:00'", 2),
        ("DATE(ts) = '2024-03-10'", 1),
        ("ts BETWEEN '0001-01-01 00:00:00' AND '9999-12-31 23:59:59'", 3),
    ],
)
@pytest.mark.parametrize("is_indexed", [False, True])
def test_where_on_a_zoned_column_selects_by_utc(client, where, expected_count, is_indexed):
    table = client.create_instants("zoned")
    if is_indexed:
        client.run_sql(f"CREATE INDEX {table}_index ON {table} (ts, id)")
    assert checked(table, CONTRACT, where=where).rows == expected_count


@select_sessions("postgresql", "mariadb", "mysql")
def test_where_on_a_zoned_column_uses_an_index(client):
    table = client.create_instants("zoned", [datetime(2024, 4, 1) + timedelta(hours=hour) for hour in range(3_000)])
    client.run_sql(f"CREATE INDEX {table}_index ON {table} (ts)")
    client.run_sql(f"ANALYZE TABLE {table}" if client.is_mysql else f"ANALYZE {table}")
    sql = rg.show_sql(table, CONTRACT, where="DATE(ts) = '2024-05-01'")
    assert ("'range'" if client.is_mysql else "Index Cond") in str(client.run_sql(f"EXPLAIN {sql}"))


def test_group_rule_distinguishes_both_passes_of_a_repeated_hour(client):
    table = client.create_instants("zoned", [FIRST_PASS, FIRST_PASS + timedelta(hours=1), FIRST_PASS])
    data = rg.query(client.connection, f"SELECT * FROM {table}")
    rules = {"single": {"expect": "COUNT(*) = 1", "group_by": ["ts"]}}
    assert checked(data, {**CONTRACT, "rules": rules}).check("single").failed_rows == 2


@select_sessions("postgresql", "duckdb", "mariadb", "mysql")
def test_check_in_the_callers_transaction_uses_utc(client):
    table = client.create_instants("zoned")
    client.run_sql("BEGIN")
    client.run_sql(f"SELECT id FROM {table}")
    assert checked(table, CONTRACT, where=f"ts = '{SECOND_PASS}'").rows == 1


def test_publish_checks_the_staged_instants(client, source):
    rules = {"latest": f"MAX(ts) = TIMESTAMP '{SECOND_PASS}'"}
    assert rg.publish(source, {**CONTRACT, "rules": rules}, to=client.get_table()).status == "passed"


@select_sessions("mariadb", "mysql")
def test_publish_to_a_timestamp_of_another_precision_keeps_instants_and_nulls(client):
    instant = FIRST_PASS + timedelta(hours=1)
    table, destination = (
        client.create_instants("zoned", [instant]),
        client.create_table("id integer, ts timestamp NULL"),
    )
    client.run_sql(f"INSERT INTO {table} VALUES (1, NULL)")
    rg.publish(table, CONTRACT, to=destination)
    assert client.database.sql(f"SELECT ts FROM {destination} ORDER BY id") == [(instant,), (None,)]


@select_sessions("mariadb", "mysql")
def test_zero_timestamp_reaches_the_quarantine(client):
    table, quarantine = client.create_instants("zoned"), client.get_table()
    client.database.sql("SET sql_mode = ''", f"INSERT INTO {table} VALUES (9, 0)")
    rg.publish(table, {**CONTRACT, "max_quarantined": 1}, to=client.get_table(), quarantine_to=quarantine)
    assert client.run_sql(f"SELECT id, LEFT(ts, 10) FROM {quarantine}") == [(9, "0000-00-00")]


def test_sample_shows_the_utc_value(client):
    contract = {"columns": {"id": "integer", "ts": {"type": "datetime", "maximum": str(FIRST_PASS)}}}
    (sample,) = checked(client.create_instants("zoned"), contract).check("ts.maximum").samples
    assert datetime.fromisoformat(str(sample.value)) == SECOND_PASS


def test_unique_key_distinguishes_both_passes_of_a_repeated_hour(client):
    table = client.create_instants("zoned", [FIRST_PASS, FIRST_PASS + timedelta(hours=1), FIRST_PASS])
    contract = {"columns": {"id": "integer", "ts": {"type": "datetime", "unique": True}}}
    assert checked(table, contract).check("ts.unique").failed_rows == 2


@pytest.mark.parametrize("parent_kind", ["zoned", "naive"])
def test_foreign_key_on_a_zoned_column_matches_instants(client, parent_kind):
    parent = client.create_instants(parent_kind, [FIRST_PASS, SKIPPED_LOCAL_TIME])
    child = client.create_instants("zoned", [FIRST_PASS, FIRST_PASS + timedelta(hours=1), SKIPPED_LOCAL_TIME])
    foreign_key = {"columns": ["ts"], "references": {"table": str(parent), "columns": ["ts"]}}
    report = checked(child, {**CONTRACT, "foreign_keys": [foreign_key]})
    assert [check.failed_rows for check in report.checks if check.kind == "foreign_key"] == [1]


@select_sessions("postgresql", "postgresql-datestyle", "duckdb")
@pytest.mark.parametrize("text", ["2024-03-10T02:30:00", "2024-03-10 02:30:00.0", "2024-03-10T04:30:00+02:00"])
def test_datetime_in_json_is_utc_unless_it_has_an_offset(client, text):
    data = rg.query(client.connection, f"SELECT CAST('{json.dumps([text])}' AS json) AS v")
    items = {"type": "datetime", "enum": [str(SKIPPED_LOCAL_TIME)]}
    assert rg.check(data, {"columns": {"v": {"type": "array", "items": items}}}).status == "passed"


@select_sessions("postgresql", "postgresql-datestyle", "duckdb")
@pytest.mark.parametrize("instant", ["0001-01-01 00:00:00", "1800-01-01 00:00:00", str(SECOND_PASS)])
def test_zoned_item_of_an_array_is_its_instant(client, instant):
    data = rg.query(client.connection, f"SELECT ARRAY[TIMESTAMPTZ '{instant}+00', NULL] AS v")
    items = {"type": "datetime", "enum": [instant]}
    assert rg.check(data, {"columns": {"v": {"type": "array", "items": items}}}).status == "passed"


@select_sessions("duckdb")
@pytest.mark.parametrize("value", ["{{'ts': {0}, 'n': 1}}", "MAP {{'ts': {0}}}"])
def test_zoned_field_of_an_object_is_its_instant(client, value):
    data = rg.query(client.connection, f"SELECT {value.format("TIMESTAMPTZ '1800-01-01 00:00:00+00'")} AS v")
    fields = {"ts": {"type": "datetime", "enum": ["1800-01-01 00:00:00"]}}
    assert rg.check(data, {"columns": {"v": {"type": "object", "columns": fields}}}).status == "passed"


@pytest.mark.parametrize("kind", ["zoned", "naive", "new"])
def test_publish_keeps_each_instant(client, source, kind):
    destination = client.get_table()
    if kind != "new":
        destination = client.create_table(f"id integer, ts {client.get_type(kind)}")
    rg.publish(source, CONTRACT, to=destination)
    assert client.read_instants(destination) == INSTANTS


@select_sessions("postgresql", "postgresql-datestyle")
def test_csv_copy_keeps_each_instant(client):
    destination = client.create_table("id integer, ts timestamptz, n numeric")
    frame = pl.DataFrame({"id": range(3), "ts": INSTANTS, "n": [Decimal(10**30)] * 3})  # too wide for binary COPY
    rg.publish(frame, {"columns": {**CONTRACT["columns"], "n": "number"}}, to=destination)
    assert client.read_instants(destination) == INSTANTS


@select_sessions("postgresql", "duckdb")
@pytest.mark.parametrize("is_local", [True, False])
def test_publish_of_a_time_to_a_zoned_column_stores_utc(client, is_local):
    destination = client.create_table("t timetz")
    data = pl.DataFrame({"t": [time(10)]}) if is_local else rg.query(client.connection, "SELECT TIME '10:00:00' AS t")
    rg.publish(data, {"columns": {"t": "time"}}, to=destination)
    assert client.run_sql(f"SELECT CAST(t AS text) FROM {destination}") == [("10:00:00+00",)]


@select_sessions("postgresql", "postgresql-datestyle", "duckdb")
def test_publish_to_a_zoned_array_keeps_each_instant(client):
    destination = client.create_table("v timestamptz[]")
    text = "2024-11-03 06:30:00+00" if client.database.name == "DuckDB" else "2024-11-03T06:30:00+00:00"
    rg.publish(pl.DataFrame({"v": [[text]]}), {"columns": {"v": "array"}}, to=destination)
    assert client.run_sql(f"SELECT v[1] = TIMESTAMPTZ '2024-11-03 06:30:00+00' FROM {destination}") == [(True,)]


def test_column_default_uses_the_session_time_zone(client, source):
    expression = "HOUR(FROM_UNIXTIME(43200))" if client.is_mysql else "EXTRACT(HOUR FROM to_timestamp(43200))"
    destination = client.create_table(f"id integer, ts {client.get_type('zoned')}, h integer DEFAULT ({expression})")
    rg.publish(source, {**CONTRACT, "extra_columns": "drop"}, to=destination)
    assert client.run_sql(f"SELECT DISTINCT h FROM {destination}") == [(7,)]


def test_partition_replace_on_a_zoned_column_deletes_only_that_instant(client):
    destination = client.create_instants("zoned", [FIRST_PASS, FIRST_PASS + timedelta(hours=1)])
    frame = pl.DataFrame({"id": [5], "ts": [FIRST_PASS + timedelta(hours=1)]})
    rg.publish(frame, CONTRACT, to=destination, partition={"ts": "2024-11-03T06:30:00"})
    assert client.run_sql(f"SELECT id FROM {destination} ORDER BY id") == [(0,), (5,)]


@pytest.mark.parametrize("kinds", [("zoned", "naive", "zoned"), ("naive", "zoned", "naive")])
def test_quarantine_column_that_becomes_text_keeps_each_instant(client, kinds):
    destination, quarantine = client.get_table(), client.get_table()
    contract = {"columns": {"id": {"type": "integer", "maximum": 0}, "ts": "datetime"}, "max_quarantined": 1}
    for kind in kinds:
        data = client.create_instants(kind, [FIRST_PASS, SECOND_PASS])
        rg.publish(data, contract, to=destination, quarantine_to=quarantine, mode="append")
    assert client.read_instants(quarantine) == [SECOND_PASS] * 3


def test_publish_leaves_the_session_time_zone_unchanged(client):
    sql = "SELECT @@time_zone, @@sql_mode" if client.is_mysql else "SELECT current_setting('TimeZone')"
    expected = client.run_sql(sql)
    destination = client.create_table(f"id integer, ts {client.get_type('zoned')}")
    rg.publish(client.create_instants("naive"), CONTRACT, to=destination)
    assert client.run_sql(sql) == expected


@select_sessions("mariadb", "mysql")
def test_publish_of_a_value_before_the_range_of_timestamp_fails(client):
    destination = client.create_table("id integer, ts timestamp(6) NULL")
    with pytest.raises(rg.DestinationError, match="Incorrect datetime value"):
        rg.publish(client.create_instants("naive", [datetime(1969, 12, 31, 23)]), CONTRACT, to=destination)


@select_sessions("mariadb", "mysql")
@pytest.mark.parametrize(
    ("sql_mode", "expression"),
    [
        ("TRADITIONAL", "CAST('2024-02-31' AS date) IS NULL"),
        ("TRADITIONAL", "CAST('0000-00-00' AS date) IS NULL"),
        ("TRADITIONAL", "CAST('12 kg' AS signed)"),
        ("TRADITIONAL", "1 / 0 IS NULL"),
        ("PIPES_AS_CONCAT", "CAST(1 || 2 AS signed)"),
    ],
)
def test_publish_of_a_query_uses_the_sessions_sql_mode(client, sql_mode, expression):
    client.run_sql(f"SET sql_mode = '{sql_mode}'")
    sql, destination = f"SELECT ({expression}) + 0 AS n", client.get_table()
    rule = {"query": f"SELECT n = ({expression}) FROM this", "all_true": True}
    rg.publish(rg.query(client.connection, sql), {"columns": {"n": "integer"}, "rules": {"same": rule}}, to=destination)
    assert client.run_sql(f"SELECT n FROM {destination}") == client.run_sql(sql)


@select_sessions("mariadb", "mysql")
def test_quarantine_keeps_a_stored_date_that_the_sessions_sql_mode_forbids(client):
    table, quarantine = client.create_table("day date"), client.get_table()
    client.database.sql(
        "SET sql_mode = 'ALLOW_INVALID_DATES'", f"INSERT INTO {table} VALUES ('2024-02-31'), ('2024-02-01')"
    )
    client.run_sql("SET sql_mode = 'TRADITIONAL'")
    rg.publish(
        table, {"columns": {"day": "date"}, "max_quarantined": 1}, to=client.get_table(), quarantine_to=quarantine
    )
    assert client.run_sql(f"SELECT CAST(day AS char) FROM {quarantine}") == [("2024-02-31",)]


@select_sessions("mariadb")
def test_empty_string_constant_is_not_null_with_empty_string_is_null(client):
    table = client.database.load(pl.DataFrame({"s": ["", "a"]}))
    client.run_sql("SET sql_mode = 'EMPTY_STRING_IS_NULL'")
    assert checked(client.get_table(str(table)), {"columns": {"s": "string"}}, where="s <> ''").rows == 1


@select_sessions("postgresql-datestyle")
def test_publish_of_a_query_uses_the_field_order_of_date_style(client):
    destination = client.get_table()
    data = rg.query(client.connection, "SELECT CAST('01/02/2024' AS date) AS day")
    rg.publish(data, {"columns": {"day": "date"}}, to=destination)
    assert client.run_sql(f"SELECT day FROM {destination}") == [(date(2024, 2, 1),)]
