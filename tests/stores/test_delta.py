import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import deltalake
import polars as pl
import pytest
from helpers import checked, failures
from polars.testing import assert_frame_equal
from pydantic import BaseModel, field_validator

import rowgate as rg
from rowgate.gate.delta.destination import DeltaDestination

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 0}, "day": "date"}, "primary_key": "id"}
MONDAY, TUESDAY = date(2026, 3, 2), date(2026, 3, 3)
pytestmark = pytest.mark.usefixtures("write")


def rows(*ids, day=MONDAY):
    return pl.DataFrame({"id": ids, "day": day})


def ids(table="t.delta"):
    return sorted(map(int, pl.read_delta(table)["id"]))


def test_only_the_current_version_is_read():
    rows(-1, 2).write_delta("t")
    rows(1, 2, -3).write_delta("t", mode="overwrite")
    table = checked("t", CONTRACT)
    assert (table.rows, failures(table), table.read) == (3, {"id.minimum": [2]}, {"format": "delta", "version": 1})
    with pytest.raises(rg.SourceError, match="is a Delta table, so not every file"):
        rg.check("t/*.parquet", CONTRACT)


def test_where_passes_over_partitions():
    pl.concat([rows(1, -2), rows(3, day=TUESDAY), rows(4).with_columns(day=pl.lit(None, pl.Date))]).write_delta(
        "t", delta_write_options={"partition_by": ["day"]}
    )
    next(Path("t/day=2026-03-03").iterdir()).write_text("spoilt")
    for where, count in (("day < '2026-03-03'", 2), ("day IS NULL", 1), ("id > 0 AND EXTRACT(DAY FROM day) = 2", 1)):
        assert checked("t", CONTRACT, where=where).rows == count
    assert "empty" in failures(checked("t", CONTRACT, where="day = '2000-01-01'"))
    with pytest.raises(rg.SourceError, match="Cannot read"):
        rg.check("t", CONTRACT, where="id > 0")


def test_a_model_and_an_untrusted_contract(write):
    class Row(BaseModel):
        id: int

        @field_validator("id")
        @classmethod
        def odd(cls, id):
            assert id % 2
            return id

    rows(1, 2).write_delta("t")
    assert checked("t", Row).bad_rows == 1
    write("t.rowgate.yaml", {**CONTRACT, "source": "t"})
    with pytest.raises(rg.CheckError, match="--trust"):
        rg.check()


def test_replace_append_and_retries(write):
    report = rg.publish(rows(1, 2, -3), CONTRACT, to="t.delta", quarantine=True).tables[0]
    assert (report.quarantined.to, ids(), ids("t_quarantine.delta")) == ("t_quarantine.delta", [1, 2], [-3])
    more = write("more.csv", "id,day\n2,2026-03-03\n4,2026-03-03\n5,2026-03-03\n6,2026-03-03\n7,someday\n")
    for status in ("written", "repeated"):
        report = rg.publish(more, CONTRACT, to="t.delta", mode="append", run_id="a", quarantine=True).tables[0]
        assert report.published.status == status
    assert (ids(), ids("t_quarantine.delta")) == ([1, 2, 4, 5, 6], [-3, 2, 7])
    assert set(failures(checked("t_quarantine.delta", CONTRACT))) == {"id.minimum", "day.type"}

    for _ in range(2):  # the second try's rows take the place of the first's
        with pytest.raises(rg.DataFailed):
            rg.publish(rows(-8), CONTRACT, to="t.delta", mode="append", run_id="b", quarantine=True)
    assert (deltalake.DeltaTable("t.delta").version(), ids("t_quarantine.delta")) == (1, [-8, -3, 2, 7])

    rg.publish(rows(9), CONTRACT, to="t.delta", quarantine=True)
    rg.publish(rows(10), CONTRACT, to="t.delta", mode="append", run_id="a")
    assert (ids(), ids("t_quarantine.delta")) == ([9, 10], [])


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("date", [MONDAY, TUESDAY]),
        ("string", ["it's \\ a/b=%c", "' OR ''='"]),
        ("integer", [-1, 10]),
        ("boolean", [True, False]),
        ("decimal(4,2)", [Decimal("1.50"), Decimal("2.00")]),
        ("datetime", [datetime(2026, 3, 2, 1), datetime(2026, 3, 2, 1, 0, 0, 5)]),
        ("datetime", [datetime(2026, 3, 2, 1, tzinfo=UTC), datetime(2026, 3, 2, 2, tzinfo=UTC)]),
    ],
)
def test_a_partition_is_replaced_alone(type, values):
    contract = {"columns": {"id": {"type": "integer", "minimum": 0}, "The Part": type}}
    for value, numbers in ((values[0], [1, 2, -1]), (values[1], [3, 4, -2]), (values[0], [5, 6, -3])):
        data = pl.DataFrame({"id": numbers, "The Part": [value] * 3})
        rg.publish(data, contract, to="t", to_format="delta", partition={"The Part": value}, quarantine=True)
    assert (ids("t"), ids("t_quarantine")) == ([3, 4, 5, 6], [-3, -2])
    assert deltalake.DeltaTable("t").metadata().partition_columns == ["The Part"]
    constant = str(values[1]) if type[0] in "ib" or "decimal" in type else "'" + str(values[1]).replace("'", "''") + "'"
    assert [checked("t", contract, where=f'"The Part" {op} {constant}').rows for op in ("=", "<>")] == [2, 2]


def test_types_are_kept_or_refused():
    frame = pl.DataFrame(
        {
            "small": pl.Series([200], dtype=pl.UInt8),
            "kind": pl.Series(["a"], dtype=pl.Categorical),
            "at": pl.Series([datetime(2026, 1, 1)], dtype=pl.Datetime("ns", "Europe/Oslo")),
            "parts": [[{"n": 1, "s": "x"}]],
            "nothing": [None],
            "bytes": [b"\0"],
        }
    )
    contract = {"columns": {"small": "integer", "kind": "string", "at": "datetime", "parts": "array"}}
    rg.publish(frame, contract, to="t.delta")
    rg.publish(frame.drop("bytes"), contract, to="t.delta", mode="append")
    assert_frame_equal(pl.read_delta("t.delta").drop_nulls("bytes"), frame.cast(pl.read_delta("t.delta").schema))
    for changed, message in (
        (frame.with_columns(pl.col("at") + pl.duration(nanoseconds=1)), 'cannot hold the value of "at"'),
        (frame.with_columns(more=1), 'no column "more"'),
        (frame.with_columns(bytes=1.5), '"bytes" is any in'),
    ):
        with pytest.raises(rg.DestinationError, match=message):
            rg.publish(changed, contract, to="t.delta", quarantine=True)
    assert (deltalake.DeltaTable("t.delta").version(), os.path.exists("t_quarantine.delta")) == (1, False)
    with pytest.raises(rg.DestinationError, match="Delta has no type"):
        rg.publish([{"t": time()}], {"columns": {"t": "time"}}, to="times.delta")


def test_the_tables_own_constraints_hold_and_leak_nothing():
    pl.DataFrame({"email": ["a@example.com"]}).write_delta("t")
    deltalake.DeltaTable("t").alter.add_constraint({"has_at": "email LIKE '%@%'"})
    with pytest.raises(rg.DestinationError) as refused:
        rg.publish([{"email": "a secret"}], {"columns": {"email": {"type": "string", "sensitive": True}}}, to="t")
    assert "secret" not in str(refused.value)
    assert pl.read_delta("t")["email"].to_list() == ["a@example.com"]


def test_what_could_lose_rows_is_refused(write):
    write("plain/part-0.parquet", "theirs")
    rows(1, 2).write_delta("t")
    rows(1).write_delta("t_quarantine")
    for data, options, message in (
        (rows(1), {"to": "plain", "to_format": "delta"}, "is not a Delta table"),
        (rows(1), {"to": "t", "to_format": "parquet"}, "is a Delta table"),
        (rows(1), {"to": "t", "quarantine": True}, "not a quarantine"),
        ("t", {"to": "t", "where": "id = 1", "mode": "replace"}, "would lose the others"),
    ):
        with pytest.raises(rg.DestinationError, match=message):
            rg.publish(data, CONTRACT, **options)
    assert ids("t") == [1, 2]


def test_racing_appends_take_turns():
    def append(number):
        return rg.publish(rows(0, number), CONTRACT, to="t.delta", mode="append", quarantine=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(append, range(1, 5)))
    assert (ids(), ids("t_quarantine.delta")) == ([0, 1, 2, 3, 4], [0, 0, 0])


@pytest.mark.parametrize("existed", [False, True])
def test_another_writers_commit_refuses_the_run(existed, monkeypatch):
    if existed:
        rows(1).write_delta("t.delta")
    commit = DeltaDestination.commit
    monkeypatch.setattr(
        DeltaDestination, "commit", lambda self: (rows(2).write_delta("t.delta", mode="append"), commit(self))
    )
    with pytest.raises(rg.DestinationError, match="Another writer"):
        rg.publish(rows(2, 3), CONTRACT, to="t.delta", mode="append")
    assert ids() == [1, 2][not existed :]


@pytest.mark.parametrize("existed", [False, True])
def test_a_write_that_breaks_off_commits_nothing(existed, monkeypatch):
    if existed:
        rows(1).write_delta("t.delta")

    def cut_short(self):
        yield rows(5)
        raise rg.DestinationError("The stage is gone.")

    with monkeypatch.context() as patch, pytest.raises(rg.DestinationError, match="The stage is gone"):  # noqa: PT012
        patch.setattr(DeltaDestination, "_frames", cut_short)
        rg.publish(rows(5, 6), CONTRACT, to="t.delta")
    if existed:
        assert ids() == [1]
    else:
        with pytest.raises(rg.SourceError, match="no version yet"):
            rg.check("t.delta", CONTRACT)
    rg.publish(rows(7), CONTRACT, to="t.delta")
    assert ids() == [7]


def test_in_an_object_store(strict_bucket):
    to, options = strict_bucket.url("lake/t.delta"), {"storage_options": strict_bucket.options}
    rg.publish(rows(1, 2, -1), CONTRACT, to=to, partition={"day": MONDAY}, quarantine=True, **options)
    rg.publish(rows(3, day=TUESDAY), CONTRACT, to=to, partition={"day": TUESDAY}, **options)
    for _ in range(2):
        rg.publish(rows(3, 4, 5), CONTRACT, to=to, mode="append", run_id="a", quarantine=True, **options)
    table = checked(to, CONTRACT, **options)
    assert (table.status, table.rows, table.read["version"]) == ("passed", 5, 2)
    assert checked(to, CONTRACT, where="day > '2026-03-02'", **options).rows == 1
    assert checked(strict_bucket.url("lake/t_quarantine.delta"), CONTRACT, **options).rows == 2


def test_mapped_columns():
    deltalake.write_deltalake(
        "t", rows(-1, 2, 3), configuration={"delta.columnMapping.mode": "name"}, partition_by="day"
    )
    assert checked("t", CONTRACT, where="day = '2026-03-02'").bad_rows == 1
    rg.publish("t", CONTRACT, to="t", quarantine=True)
    assert sorted(pl.DataFrame(deltalake.DeltaTable("t").scan())["id"]) == [2, 3]


@pytest.mark.parametrize("name", ["t#2", "t 2", "t%20é", "t?2"])
def test_a_name_is_taken_as_it_is(strict_bucket, name):
    for place in (strict_bucket.url, str):
        for to, data in (("t", rows(1, 2)), (name, rows(3))):
            rg.publish(data, CONTRACT, to=place(to), to_format="delta", storage_options=strict_bucket.options)
        assert [checked(place(to), CONTRACT, storage_options=strict_bucket.options).rows for to in ("t", name)] == [
            2,
            1,
        ]
    assert {key.partition("/")[0] for key in strict_bucket.names()} == set(os.listdir()) == {"t", name}


def test_nothing_reaches_past_the_log(s3):
    for place in (s3.url, str):
        rg.publish(rows(1), CONTRACT, to=place("lake/t.delta"), storage_options=s3.options)
        for data in ("lake", "lake/**/*.parquet", "la*/*/**"):
            with pytest.raises(rg.SourceError, match=r"lake/t\.delta is a Delta table"):
                rg.check(place(data), CONTRACT, storage_options=s3.options)
        with pytest.raises(rg.DestinationError, match="inside the Delta table"):
            rg.publish(rows(1), CONTRACT, to=place("lake/t.delta/x.parquet"), storage_options=s3.options)


@pytest.mark.parametrize("inside", ["t/day=2026-03-02/x.parquet", "t/day=2026-03-02/id=1/x.csv"])
def test_nothing_is_published_in_a_partition_folder(s3, inside):
    options = {"storage_options": s3.options}
    for place in (s3.url, str):
        rg.publish(rows(1), CONTRACT, to=place("t"), to_format="delta", partition={"day": MONDAY}, **options)
        for destination in ({"to": place(inside)}, {"to": "out.csv", "quarantine_to": place(inside)}):
            with pytest.raises(rg.DestinationError, match=r"inside the Delta table (\S+/)?t,"):
                rg.publish(rows(1, 2, -3), CONTRACT, **destination, **options)
        assert rg.publish(rows(1), CONTRACT, to=place(f"plain_{inside}"), **options).ok
    assert not os.path.exists(inside)
    assert inside not in s3.names()


def test_a_run_that_was_undone_is_appended_again():
    def append():
        return rg.publish(rows(2), CONTRACT, to="t.delta", mode="append", run_id="a").tables[0].published.status

    rg.publish(rows(1), CONTRACT, to="t.delta")
    append()
    deltalake.DeltaTable("t.delta").restore(0)
    assert append() == "written"
    rows(7).write_delta("t.delta", mode="overwrite")
    deltalake.DeltaTable("t.delta").restore(3)
    assert append() == "repeated"
    rows(7).write_delta("t.delta", mode="overwrite")
    assert (append(), ids()) == ("written", [2, 7])


def test_partitions_of_text():
    contract = {"columns": {"name": {"type": "string", "sensitive": True}, "id": "integer"}, "primary_key": "id"}
    deltalake.write_deltalake("t", pl.DataFrame({"name": ["Ada"], "id": [1]}), partition_by="name")
    with pytest.raises(rg.DestinationError, match="empty text as null"):
        rg.publish(pl.DataFrame({"name": [""], "id": [2]}), contract, to="t")
    next(Path("t/name=Ada").iterdir()).unlink()
    with pytest.raises(rg.SourceError) as failed:
        rg.check("t", contract)
    assert "Ada" not in str(failed.value)


def test_rows_are_counted_when_no_check_needs_a_column(tmp_path):
    pl.DataFrame({"id": [1, 2]}).write_delta(tmp_path / "t")
    assert rg.check(tmp_path / "t", {"columns": {"id": "integer"}}).tables[0].rows == 2
