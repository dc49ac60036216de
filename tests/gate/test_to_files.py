"""Publishing to Parquet, CSV and JSON Lines."""

import csv
import json
import os
import stat
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

import rowgate as rg
from rowgate import spool

CONTRACT = {
    "columns": {"id": "integer", "day": "date", "n": {"type": "integer", "minimum": 0}},
    "primary_key": "id",
}
GOOD, DIRTY = "id,day,n\n1,2026-01-01,5\n2,2026-01-01,\n", "id,day,n\n3,2026-01-01,1\n4,2026-01,1\n5,2026-01-01,2\n"
formats = pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])


def read(path):
    return {".parquet": pl.read_parquet, ".csv": pl.read_csv, ".jsonl": pl.read_ndjson}[Path(path).suffix](path)


def ids(path):
    return [int(id) for id in read(path)["id"]] if Path(path).stat().st_size else []


def snapshot():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@formats
def test_bad_data_writes_nothing(write, rowgate, format):
    command = ("-c", write("c.json", CONTRACT), "--to", to := f"out/t.{format}")
    done = rowgate("publish", write("good.csv", GOOD), *command)
    assert (done.code, done.out.splitlines()[-1].strip(), ids(to)) == (0, f"Published 2 rows to {to}.", [1, 2])
    write("dirty.csv", DIRTY)
    before, done = snapshot(), rowgate("publish", "dirty.csv", *command)
    assert (done.code, done.out.splitlines()[-1].strip()) == (1, f"Nothing was published: {to} is as it was.")
    with pytest.raises(rg.DataFailed) as raised:
        rg.publish("dirty.csv", CONTRACT, to=to)
    assert (raised.value.report.tables[0].published.status, snapshot()) == ("refused", before)


@formats
def test_the_quarantine_follows_the_mode(write, rowgate, format):
    to, aside = f"t.{format}", f"t_quarantine.{format}"
    done = rowgate(
        "publish",
        write("a.csv", DIRTY),
        "-c",
        write("c.json", CONTRACT),
        "--to",
        to,
        "--quarantine",
        "--format",
        "json",
        "--run-id",
        "r1",
    )
    (table,) = done.report["tables"]
    assert (done.code, table["status"], table["quarantined"]) == (0, "warned", {"to": aside, "rows": 1})
    counts = {"rows": 2, "inserted_rows": 2, "updated_rows": 0, "deleted_rows": 0}
    assert table["published"] == {"to": to, "status": "written", **counts, "mode": "replace", "run_id": "r1"}
    assert read(aside).select("day", "_row", "_run_id").rows() == [("2026-01", 3, "r1")]
    rg.publish(write("b.csv", GOOD), CONTRACT, to=to, quarantine=True, mode="append")
    rg.publish(
        pl.DataFrame({"id": [5, 6], "day": date(2026, 1, 1), "n": 1}), CONTRACT, to=to, quarantine=True, mode="append"
    )
    assert (ids(to), ids(aside)) == ([3, 5, 1, 2, 6], [4, 5])
    rg.publish("b.csv", CONTRACT, to=to, quarantine=True)
    assert (ids(to), ids(aside)) == ([1, 2], [])
    assert sorted(snapshot()) == sorted(["a.csv", "b.csv", "c.json", to, aside])


def test_a_failed_run_still_writes_its_quarantine(write):
    rg.publish(write("a.csv", GOOD), CONTRACT, to="t.csv")
    for _ in range(2):
        with pytest.raises(rg.DataFailed, match="got 2"):
            rg.publish(
                write("b.csv", DIRTY),
                CONTRACT | {"rules": {"three": "COUNT(*) = 3"}},
                to="t.csv",
                quarantine=True,
                mode="append",
                run_id="r",
            )
    assert (ids("t.csv"), ids("t_quarantine.csv")) == ([1, 2], [4])


def test_rows_that_cannot_be_read_are_not_quarantined_away(write):
    with pytest.raises(rg.DataFailed, match="never closed"):
        rg.publish(write("a.csv", GOOD + '3,"2026-01-01,1\n4,2026-01-01,1\n'), CONTRACT, to="t.csv", quarantine=True)
    assert list(snapshot()) == ["a.csv"]


@formats
def test_a_retried_append_adds_nothing(write, format):
    options = {"to": f"t.{format}", "mode": "append", "run_id": "r1"}
    loose = {"columns": CONTRACT["columns"]}
    fates = [rg.publish(write("a.csv", GOOD), loose, **options).tables[0].published.status for _ in range(2)]
    assert (fates, ids(options["to"])) == (["written", "repeated"], [1, 2])
    with pytest.raises(rg.DataFailed, match="The destination has it already"):
        rg.publish("a.csv", CONTRACT, **options | {"run_id": "r2"})
    for undo in (lambda: Path(options["to"]).unlink(), lambda: rg.publish("a.csv", loose, to=options["to"])):
        undo()
        assert rg.publish("a.csv", loose, **options).tables[0].published.status == "written"


def test_an_appended_row_may_refer_to_a_published_one(write):
    contract = {
        "columns": {"id": "integer", "up": "integer"},
        "foreign_keys": [{"columns": "up", "references": {"columns": "id"}}],
    }
    rg.publish([{"id": 1, "up": None}], contract, to="t.parquet")
    rg.publish([{"id": 2, "up": 1}], contract, to="t.parquet", mode="append")
    with pytest.raises(rg.DataFailed):
        rg.publish([{"id": 3, "up": 1}], contract, to="t.parquet")
    assert ids("t.parquet") == [1, 2]


def test_an_append_follows_the_files_own_columns_and_line_ends(write):
    write("t.csv", "n;ID;day\r\n7;9;2026-01-09")
    rg.publish(write("a.csv", GOOD), CONTRACT, to="t.csv", mode="append")
    assert Path("t.csv").read_bytes() == b"n;ID;day\r\n7;9;2026-01-09\r\n5;1;2026-01-01\r\n;2;2026-01-01\r\n"


@pytest.mark.parametrize(
    ("old", "words"),
    [
        ({"id": [9], "day": [date(2026, 1, 1)]}, 'no column "n"'),
        ({"id": [9], "day": ["x"], "n": [1]}, '"day" is string in t.parquet, but date'),
        (
            {"id": [9], "day": [date(2026, 1, 1)], "n": pl.Series([1], dtype=pl.Int8)},
            'cannot hold the value of "n" in line 2',
        ),
    ],
)
def test_an_append_that_does_not_fit_is_refused(write, old, words):
    write("a.csv", "id,day,n\n1,2026-01-01,300\n")
    pl.DataFrame(old).write_parquet("t.parquet")
    before = snapshot()
    with pytest.raises(rg.DestinationError, match=words):
        rg.publish("a.csv", CONTRACT, to="t.parquet", mode="append")
    assert snapshot() == before


def test_partitions(write, rowgate):
    command = ("-c", write("c.json", CONTRACT), "--to", "t", "--quarantine", "--partition")
    assert rowgate("publish", write("a.csv", DIRTY), *command, "day=2026-01-01").code == 0
    assert rowgate("publish", write("b.csv", "id,day,n\n7,2026-01-02,1\n"), *command, "day=2026-1-2").code == 0
    outside = rowgate("publish", write("d.csv", GOOD + "9,2026-01-02,-1\n"), *command, "day=2026-01-01")
    assert (outside.code, "day.partition: 1 row" in outside.out) == (1, True)
    assert sorted(pl.read_parquet("t")["id"]) == [3, 5, 7]
    assert ids("t_quarantine/day=2026-01-01/data.parquet") == [4]
    rg.publish(write("e.csv", GOOD), CONTRACT, to="t", partition={"day": date(2026, 1, 1)})
    assert (sorted(pl.read_parquet("t")["id"]), rg.check("t", CONTRACT).ok) == ([1, 2, 7], True)
    with pytest.raises(rg.DataFailed, match="primary_key"):
        rg.publish(
            [{"id": 1, "day": "2026-01-02", "n": 1}], CONTRACT, to="t", partition={"day": "2026-01-02"}, mode="append"
        )


def test_a_partitions_value_stays_inside_its_folder(write):
    rg.publish([{"k": "../a b"}], {"columns": {"k": "string"}}, to="t.csv", partition={"k": "../a b"})
    assert list(snapshot()) == ["t.csv/k=..%2Fa b/data.csv"]


TYPED = pl.DataFrame(
    {
        "int16": pl.Series([-3, None], dtype=pl.Int16),
        "number": [1e-7, float("nan")],
        "decimal(6,2)": [Decimal("1.5"), None],
        "boolean": [True, False],
        "string": ['a,"b"\n=c', "é"],
        "date": [date(2026, 1, 31), None],
        "time": [time(1, 2, 3, 400), time()],
        "datetime": [datetime(2026, 1, 31, 1, 2, 3, 4), None],
        "duration": [timedelta(days=-2, microseconds=5), timedelta()],
        "array": [[1, 2], []],
        "object": [{"a": "x"}, None],
        "year": [24, 2026],
        "geopoint": [[1.5, -2.0], None],
    }
)


@pytest.mark.parametrize("first", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("second", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "spelling",
    [
        {},
        {
            "decimal_char": ",",
            "true_values": ["Y"],
            "missing_values": ["NA"],
            "format": "%d/%m/%Y",
            "read": {"delimiter": ";", "encoding": "cp1252"},
        },
    ],
)
def test_every_type_survives_every_format(write, first, second, spelling):
    contract = {"columns": {name: name for name in TYPED.columns}, **spelling}
    for source, target in ((TYPED, f"a.{first}"), (f"a.{first}", f"b.{second}"), (f"b.{second}", "c.parquet")):
        rg.publish(source, contract, to=target)
    assert read("c.parquet").equals(TYPED.cast({"decimal(6,2)": pl.Decimal(6, 2)}))
    assert read("c.parquet").schema["int16"] == pl.Int16


def test_json_lines_keep_the_values_of_other_columns(write):
    records = [
        {"id": 1, "n": 1.5, "b": True, "o": {"a": [1]}, "s": ""},
        {"id": 2, "n": "x", "b": None, "o": [], "s": 'é"'},
    ]
    rg.publish(write("a.json", records), {"columns": {"id": "integer"}}, to="t.jsonl")
    assert list(map(json.loads, Path("t.jsonl").read_text().splitlines())) == records


@pytest.mark.parametrize(
    ("column", "values", "to"),
    [
        ({"type": "datetime", "format": "%Y-%m-%d %H:%M"}, [datetime(2026, 1, 1, 0, 0, 1, tzinfo=UTC)], "t.csv"),
        ({"type": "string", "required": True}, [""], "t.csv"),
        ({"type": "string", "missing_values": ["NA"]}, ["NA"], "t.jsonl"),
        ({"type": "list"}, [["a,b", "c"]], "t.csv"),
        ({"type": "datetime"}, "v\n2024-01-01T00:00:00.1234567\n9999-12-31T00:00:00\n", "t.parquet"),
        ({"type": "array"}, "v\n[1234567890.123456789]\n", "t.parquet"),
        ({"type": "integer"}, "v\n99999999999999999999\n", "t.parquet"),
        ({"type": "array"}, 'v\n"[1, ""a""]"\n', "t.parquet"),
    ],
)
def test_a_value_that_the_file_would_change_is_refused(write, column, values, to):
    data = write("a.csv", values) if isinstance(values, str) else pl.DataFrame({"v": values})
    with pytest.raises(rg.DestinationError, match=r'cannot hold.* "v"'):
        rg.publish(data, {"columns": {"v": column}}, to=to)
    assert not Path(to).exists()


@formats
def test_rejected_rows_can_be_mended_and_sent_again(write, format):
    contract = CONTRACT | {
        "extra_columns": "forbid",
        "read": {"header_row": 2, "footer_rows": 1},
        "max_quarantined": "90%",
    }
    text = b"Report\nid,day,n\n1,2026-01-01,1\n2,soon,1\n3,2026-01-01,1,5\n4,2026-01-01,\xe9\ntotal,,\n"
    rg.publish(write("a.csv", text), contract, to=(to := f"t.{format}"), quarantine=True)
    rejected = read(aside := f"t_quarantine.{format}")
    assert rejected["_extra_cells"].to_list() == [None, '["5"]', '["4", "2026-01-01", "\\xe9"]']
    assert rg.check(aside, contract).tables[0].bad_rows == 3
    mended = rejected.with_columns(day=pl.lit("2026-01-02"), n=pl.lit("2"), _extra_cells=pl.lit(None, pl.String))
    getattr(mended, f"write_{format.replace('jsonl', 'ndjson')}")(aside)
    with pytest.raises(rg.DestinationError, match="is the input"):
        rg.publish(aside, contract, to=to, mode="append", quarantine=True)
    rg.publish(aside, contract, to=to, mode="append")
    assert (ids(to), read(to).columns) == ([1, 2, 3, 4], ["id", "day", "n"])


def test_nested_numbers_keep_their_digits_and_stay_json(write):
    frame = pl.DataFrame({"exact": [[Decimal("12345678901234567.89")]], "odd": [[1.5, float("nan")]]})
    rg.publish(frame, {"columns": {"exact": "array", "odd": "array"}}, to="t.jsonl")
    assert Path("t.jsonl").read_text() == '{"exact":[12345678901234567.89],"odd":[1.5,"NaN"]}\n'


def test_no_row_of_a_csv_file_reads_as_a_comment_or_a_blank_line(write):
    contract = {"columns": {"v": "string", "n": "integer"}, "read": {"comment_char": "#"}}
    rg.publish(pl.DataFrame({"v": ["#a", "b"], "n": [1, None]}), contract, to="t.csv")
    assert rg.split("t.csv", contract).valid.rows() == [("#a", 1), ("b", None)]
    with pytest.raises(rg.DestinationError, match="Every cell of the row is empty"):
        rg.publish(pl.DataFrame({"v": ["a", None], "n": [1, None]}), contract, to="t.csv")


@pytest.mark.parametrize("source", ["in", "in/*.csv"])
def test_the_output_is_never_tomorrows_input(write, source):
    write("in/a.csv", GOOD)
    with pytest.raises(rg.DestinationError, match="part of the input"):
        rg.publish(source, CONTRACT, to="in/all.csv")


@pytest.mark.parametrize(
    ("type", "first", "second"),
    [
        ("number", [1], [1.5]),
        ("integer", pl.Series([1], dtype=pl.Int8), [300]),
        ("string", pl.Series(["a"], dtype=pl.Enum(["a"])), ["b"]),
        ("array", [[]], [["a"]]),
        ("any", pl.Series([None], dtype=pl.String), [1]),
    ],
)
def test_the_first_rows_do_not_narrow_what_can_be_appended(write, type, first, second):
    for values in (first, second):
        rg.publish(pl.DataFrame({"v": values}), {"columns": {"v": type}}, to="t.parquet", mode="append")
    assert read("t.parquet")["v"].to_list() == [*first, *second]


def test_a_named_pandas_index_is_published(write):
    rg.publish(
        pl.DataFrame({"id": [1], "k": "a"}).to_pandas().set_index("k"), {"columns": {"id": "integer"}}, to="t.csv"
    )
    assert Path("t.csv").read_text() == "id,k\n1,a\n"


def test_a_spreadsheet_runs_nothing_in_the_quarantine(write):
    notes = ["=1+1", "'=1", "@x", "-5", "+cmd|x", "'quoted"]
    contract = {"columns": {"n": {"type": "integer", "minimum": 0}, "note": "string"}, "max_quarantined": "90%"}
    rg.publish(pl.DataFrame({"n": [0, *[-1] * 6], "note": ["", *notes]}), contract, to="t.csv", quarantine=True)
    with open("t_quarantine.csv") as file:
        assert [row["note"] for row in csv.DictReader(file)] == ["'=1+1", "''=1", "'@x", "-5", "'+cmd|x", "'quoted"]
    assert rg.split("t_quarantine.csv", contract, skip="n.minimum").valid["note"].to_list() == notes


def test_permissions_and_links_are_kept(write):
    Path(write("real/t.csv", GOOD)).chmod(0o640)
    Path("t.csv").symlink_to("real/t.csv")
    rg.publish(write("a.csv", DIRTY), CONTRACT, to="t.csv", quarantine=True)
    assert (Path("t.csv").is_symlink(), ids("real/t.csv")) == (True, [3, 5])
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("t.csv", "t_quarantine.csv")] == [0o640, 0o640]
    rg.publish("a.csv", CONTRACT, to="new.csv", quarantine=True)
    assert os.stat("new.csv").st_mode == os.stat("new_quarantine.csv").st_mode == os.stat("a.csv").st_mode


def test_cleaning_a_file_in_place_loses_no_row(write):
    write("t.csv", DIRTY)
    with pytest.raises(rg.DestinationError, match="only 1 of its 3 rows"):
        rg.publish("t.csv", CONTRACT, to="./t.csv", where="id = 3", mode="replace")
    with pytest.raises(rg.DestinationError, match="footer_rows"):
        rg.publish("t.csv", CONTRACT | {"read": {"footer_rows": 1}}, to="t.csv", quarantine=True)
    for _ in range(2):
        rg.publish("t.csv", CONTRACT, to="t.csv", quarantine=True)
    assert (ids("t.csv"), ids("t_quarantine.csv")) == ([3, 5], [4])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--to", "t.csv", "--quarantine-to", "a.csv"], "is the input"),
        (["--to", "t.csv", "--quarantine-to", "./t.csv"], "is the destination"),
        (["--to", "t.csv", "--quarantine-to", "other.csv"], "is not a quarantine"),
        (["--to", "t.xlsx"], "End its name in"),
        (["--to", "a.csv/t.csv"], "Cannot write a.csv/t.csv"),
        (["--to", "parts.csv"], "name it with --partition"),
        (["--to", "parts.csv", "--partition", "day=2026-01-01"], "holds day=2026-01-01/part-0.csv"),
        (["--to", "t", "--partition", "dy=1"], 'Did you mean "day"?'),
        (["--to", "t", "--partition", "day=May"], "not a valid date"),
        (["--to-table", "t"], "needs a database"),
        (["--to", "t.csv", "--skip", "nothing"], "no check"),
        ([], "Name the destination"),
    ],
)
def test_refusals_change_nothing(write, rowgate, arguments, words):
    for name in ("a.csv", "other.csv", "parts.csv/day=2026-01-01/part-0.csv"):
        write(name, GOOD)
    write("c.json", CONTRACT)
    before, done = snapshot(), rowgate("publish", "a.csv", "-c", "c.json", *arguments)
    assert (done.code, words in done.err, snapshot()) == (2, True, before), done.err


def test_an_imported_contract_does_not_empty_a_table(write):
    schema = write("schema.json", {"fields": [{"name": "id", "type": "integer"}]})
    with pytest.raises(rg.DataFailed, match="no rows"):
        rg.publish(write("a.csv", "id\n"), schema, to="t.parquet")
    rg.publish("a.csv", {"columns": {"id": "integer"}, "allow_empty": True}, to="t.parquet")
    assert read("t.parquet").schema == {"id": pl.Int64}


@formats
def test_rows_that_outgrow_memory_wait_on_disk(write, monkeypatch, format):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1)
    for part in range(3):
        rows = range(part * 12_000, (part + 1) * 12_000)
        write(f"in/{part}.csv", "id,day,n\n" + "".join(f"{id % 35_999},2026-01-01,{id % 1000 - 1}\n" for id in rows))
    rg.publish("in", CONTRACT | {"rules": {"least": "MIN(n) = 0"}}, to=f"t.{format}", quarantine=True)
    assert ids(f"t.{format}") == [id for id in range(35_999) if id % 1000]
    assert read(f"t_quarantine.{format}").select("_file", "_row").row(-1) == ("in/2.csv", 12_001)


@formats
def test_a_full_disk_leaves_the_old_file(write, format):
    rg.publish(write("a.csv", GOOD), CONTRACT, to=f"t.{format}")
    write("b.csv", "id,day,n\n" + "".join(f"{id * 7919 % 100_003},2026-01-01,{id}\n" for id in range(50_000)))
    write("c.json", CONTRACT)
    before = snapshot()
    limited = ["bash", "-c", 'ulimit -f 8; exec "$@"', "", sys.executable, "-m", "rowgate"]
    done = subprocess.run(
        [*limited, "publish", "b.csv", "-c", "c.json", "--to", f"t.{format}"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.startswith(f"rowgate: Cannot write t.{format}: "), snapshot()) == (
        2,
        True,
        before,
    )


def test_a_data_package_is_published_only_if_it_has_a_sound_table(write):
    resource = {
        "name": "a",
        "path": write("a.csv", "id\n1\n"),
        "schema": {"fields": [{"name": "id", "type": "integer"}]},
    }
    with pytest.raises(rg.ContractError, match="no table with a schema"):
        rg.publish(
            write("datapackage.json", {"resources": [{"name": "notes", "path": write("n.txt", "x")}]}), to="t.csv"
        )
    with pytest.raises(rg.DataFailed):
        rg.publish(write("datapackage.json", {"resources": [resource | {"bytes": 1}]}), to="t.csv")
    rg.publish(write("datapackage.json", {"resources": [resource]}), to="t.csv")
    assert ids("t.csv") == [1]
