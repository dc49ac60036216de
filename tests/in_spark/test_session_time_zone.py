"""User SQL runs with the Spark session's settings. Rowgate's own expressions depend on none of them."""

from datetime import date, datetime

import pytest
from helpers import checked

import rowgate as rg

# The first is 31 March in New York. The others are both passes of its repeated 01:30.
INSTANTS = ["2024-04-01 02:00:00", "2024-11-03 05:30:00", "2024-11-03 06:30:00"]
CONTRACT = {"columns": {"id": "integer", "ts": "datetime"}}


@pytest.fixture
def session(any_client):
    previous_time_zone = any_client.conf.get("spark.sql.session.timeZone")
    any_client.conf.set("spark.sql.session.timeZone", "America/New_York")
    yield any_client
    any_client.conf.set("spark.sql.session.timeZone", previous_time_zone)


def build_query(type_name="TIMESTAMP_LTZ"):
    offset = "Z" if type_name == "TIMESTAMP_LTZ" else ""
    rows = ", ".join(f"({index}, {type_name} '{instant}{offset}')" for index, instant in enumerate(INSTANTS))
    return f"SELECT * FROM VALUES {rows} AS t (id, ts)"


def test_split_of_a_query_uses_the_session_time_zone(session):
    data = rg.query(session, f"SELECT MIN(CAST(ts AS DATE)) AS d FROM ({build_query()}) AS q")
    assert rg.split(data, {"columns": {"d": "date"}}).valid.first().d == date(2024, 3, 31)


def test_query_rule_uses_the_session_time_zone(session):
    rules = {"local_day": {"query": "SELECT MIN(CAST(ts AS DATE)) FROM this", "equals": "2024-03-31"}}
    assert rg.check(session.sql(build_query()), {**CONTRACT, "rules": rules}).status == "passed"


@pytest.mark.parametrize("type_name", ["TIMESTAMP_LTZ", "TIMESTAMP_NTZ"])
def test_expect_rules_use_utc(session, type_name):
    rules = {"day": "id <> 0 OR DATE(ts) = '2024-04-01'", "hour": "id <> 2 OR EXTRACT(HOUR FROM ts) = 6"}
    assert rg.check(session.sql(build_query(type_name)), {**CONTRACT, "rules": rules}).status == "passed"


def test_where_distinguishes_both_passes_of_a_repeated_hour(session):
    assert checked(session.sql(build_query()), CONTRACT, where=f"ts = '{INSTANTS[2]}'").rows == 1


def test_sample_shows_the_utc_value(session):
    contract = {"columns": {"id": "integer", "ts": {"type": "datetime", "maximum": INSTANTS[1]}}}
    (sample,) = checked(session.sql(build_query()), contract).check("ts.maximum").samples
    assert datetime.fromisoformat(str(sample.value)) == datetime.fromisoformat(INSTANTS[2])


def test_split_keeps_each_instant(session):
    frame = session.sql(build_query())
    assert sorted(rg.split(frame, CONTRACT).valid.selectExpr("UNIX_MICROS(ts)").collect()) == sorted(
        frame.selectExpr("UNIX_MICROS(ts)").collect()
    )


def test_query_uses_the_sessions_ansi_mode(contrary):
    data = rg.query(contrary, "SELECT CAST('twelve' AS INT) AS n")  # an error in ANSI mode
    assert rg.check(data, {"columns": {"n": "integer"}, "rules": {"is_null": "n IS NULL"}}).status == "passed"
