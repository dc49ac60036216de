"""rg.split, and the gate's decisions, which it shares with rg.publish."""

from datetime import date

import pandas as pd
import polars as pl
import pytest
from helpers import statuses

import rowgate as rg

CONTRACT = {
    "columns": {"id": "integer", "n": {"type": "integer", "minimum": 0, "maximum": {"value": 8, "on_fail": "warn"}}},
    "primary_key": "id",
}
FRAME = pl.DataFrame({"note": list("abcdef"), "id": [1, 2, 3, 3, 5, 6], "n": [9, -1, 1, -2, 1, 1]})


def test_rows_keep_their_order_and_say_why_they_failed():
    valid, rejected, report = rg.split(FRAME, CONTRACT, run_id="r1")
    assert valid.equals(FRAME[[0, 4, 5]])
    assert rejected.select(FRAME.columns).equals(FRAME[[1, 2, 3]])
    assert rejected.select("_row", "_failed", "_run_id").rows() == [
        (1, ["n.minimum"], "r1"),
        (2, ["primary_key"], "r1"),
        (3, ["n.minimum", "primary_key"], "r1"),
    ]
    assert rejected["failed__n.minimum"].to_list() == [True, False, True]
    assert not rejected["failed__id.required"].any()
    assert statuses(report.tables[0]) == dict.fromkeys(["n.minimum", "n.maximum", "primary_key"], "warned")
    assert (report.ok, report.tables[0].bad_rows) == (True, 3)


@pytest.mark.parametrize("rows", [FRAME, FRAME[[0, 4]], FRAME.clear()], ids=["dirty", "clean", "empty"])
@pytest.mark.parametrize(
    ("given", "back"),
    [
        (pl.DataFrame.lazy, pl.LazyFrame.collect),
        (pl.DataFrame.to_pandas, pl.from_pandas),
        (pl.DataFrame.to_arrow, pl.from_arrow),
        (lambda frame: frame.to_arrow(compat_level=pl.CompatLevel.newest()), pl.from_arrow),
        (pl.DataFrame.to_dicts, pl.DataFrame),
    ],
)
def test_frames_come_back_in_their_library(rows, given, back):
    wanted, parts = rg.split(rows, CONTRACT, run_id="r"), rg.split(given(rows), CONTRACT, run_id="r")
    assert type(parts.valid) is type(parts.rejected) is type(given(rows))
    assert back(parts.valid).rows() == wanted.valid.rows()
    shared = [name for name in wanted.rejected.columns if name in back(parts.rejected).columns]
    assert back(parts.rejected).select(shared).rows() == wanted.rejected.select(shared).rows()


def test_pandas_keeps_its_index_and_its_objects():
    frame = pd.DataFrame({"id": [1, 2, 3], "n": [1, -1, 2], "thing": [object(), {1}, 3]}, index=["x", "x", "y"])
    valid, rejected, _ = rg.split(frame, CONTRACT)
    assert valid.equals(frame.iloc[[0, 2]])
    assert (list(rejected.index), list(rejected["thing"])) == (["x"], [{1}])


def test_a_file_gives_typed_rows_and_rejected_text_that_can_be_mended(write):
    contract = {"columns": {"day": {"type": "date", "format": "%d/%m/%Y"}, "n": "int8"}}
    valid, rejected, _ = rg.split(write("a.csv", "day,n\n01/02/2026,1\n31/02/2026,2\n"), contract)
    assert valid.equals(pl.DataFrame({"day": [date(2026, 2, 1)], "n": pl.Series([1], dtype=pl.Int8)}))
    assert rejected.select("day", "n", "_row").rows() == [("31/02/2026", "2", 3)]
    assert not rg.check(rejected, contract).ok
    for mended in (rejected.with_columns(day=pl.lit("28/02/2026")), rejected.with_columns(day=date(2026, 2, 28))):
        assert rg.split(mended, contract).valid.rows() == [(date(2026, 2, 28), 2)]


def test_bookkeeping_and_dropped_columns_do_not_reach_the_valid_rows():
    mended = rg.split(FRAME, CONTRACT).rejected.with_columns(id=pl.int_range(3), n=1)
    assert rg.split(mended, CONTRACT).valid.columns == FRAME.columns
    assert rg.check(mended.drop("note"), CONTRACT | {"extra_columns": "forbid"}).ok
    valid, rejected, _ = rg.split(FRAME, CONTRACT | {"extra_columns": "drop"})
    assert (valid.columns, "note" in rejected.columns) == (["id", "n"], True)


def test_table_rules_group_rules_and_self_references_see_the_rows_that_remain():
    rules = {
        "none_negative": "MIN(n) >= 0",
        "six": "COUNT(*) = 6",
        "alone": {"expect": "COUNT(*) = 1", "group_by": "id"},
        "three": {"query": "SELECT COUNT(*) FROM this", "equals": 3},
    }
    assert [
        id for id, s in statuses(rg.split(FRAME, CONTRACT | {"rules": rules}).report.tables[0]).items() if s == "failed"
    ] == ["six"]
    tree = {"columns": {"id": "integer", "up": "integer", "n": {"type": "integer", "minimum": 0}}}
    tree["foreign_keys"] = [{"columns": "up", "references": {"columns": "id"}}]
    valid, _, report = rg.split(pl.DataFrame({"id": [1, 2, 3], "up": [None, 1, None], "n": [-1, 0, 0]}), tree)
    assert (valid.height, report.tables[0].check("up.foreign_key").status) == (2, "failed")


@pytest.mark.parametrize(
    ("values", "limit", "message"),
    [
        ([1, -1], "50%", None),
        ([1, -1, -1], "50%", "2 of 3 rows would be set aside, and max_quarantined is 50%."),
        ([1, 1, -1], 0, "1 of 3 rows would be set aside, and max_quarantined is 0."),
        ([-1, -1], "100%", "Every row is bad."),
    ],
)
def test_too_many_bad_rows_fail_the_run(values, limit, message):
    contract = {"columns": {"n": {"type": "integer", "minimum": 0}}, "max_quarantined": limit}
    valid, rejected, report = rg.split(pl.DataFrame({"n": values}), contract)
    assert (report.ok, report.tables[0].check("max_quarantined").message) == (not message, message)
    assert valid.height + rejected.height == len(values)


def test_a_percentage_that_the_remaining_rows_exceed_sets_its_rows_aside_too():
    columns = {"a": {"type": "integer", "minimum": 0}, "b": {"type": "integer", "required": {"tolerance": "10%"}}}
    frame = pl.DataFrame({"a": [-1, *[1] * 9], "b": [*[1] * 9, None]})
    valid, rejected, report = rg.split(frame, {"columns": columns})
    assert rejected.select("_row", "_failed").rows() == [(0, ["a.minimum"]), (9, ["b.required"])]
    assert (report.ok, report.tables[0].bad_rows, rg.check(valid, {"columns": columns}).status) == (True, 2, "passed")


def test_rows_that_could_not_be_checked_are_not_valid():
    valid, rejected, report = rg.split(FRAME.with_columns(pl.col("n").cast(pl.String)), CONTRACT)
    assert (valid.height, rejected.height, report.status) == (0, 6, "failed")
    assert rejected["_failed"][0].to_list() == ["n.column_type"]


@pytest.mark.parametrize(
    ("frame", "options", "words"),
    [
        (FRAME, {"where": "n > 0"}, "takes no `where`"),
        (FRAME.with_columns(_row=1), {}, '"_row"'),
        (FRAME, {"sample": 1}, '"samples"'),
    ],
)
def test_what_split_refuses(frame, options, words):
    with pytest.raises(rg.ContractError, match=words):
        rg.split(frame, CONTRACT, **options)
