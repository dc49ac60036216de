"""A table that is held in many parts, on disk, gets the report that it gets in one."""

import random
import subprocess
import sys
from contextlib import contextmanager
from datetime import date

import dataframely as dy
import polars as pl
import pytest
from helpers import checked
from meanings import CASES
from random_rules import AGGREGATES, TYPES, VALUES, fill, generate, random_frame

import rowgate as rg
from rowgate import spool
from rowgate.engines.polars import parts
from rowgate.gate.tables import retained_keys
from rowgate.sources import text_table

COLUMNS = {"n": "integer", **{name: declared for name, (declared, _) in TYPES.items()}}


@contextmanager
def little_memory(part_bytes=1):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "MEMORY_BYTES", 1)
        patch.setattr(parts, "PART_BYTES", part_bytes)
        patch.setattr(text_table, "_SMALLEST_BATCH", 1)
        patch.setattr(retained_keys, "_PAGE", 3)
        yield


def in_files(frame, folder, rows, format="parquet"):
    folder.mkdir(exist_ok=True)
    for number, piece in enumerate(frame.iter_slices(rows) if frame.height else [frame]):
        getattr(piece, f"write_{format}")(folder / f"{number:03}.{format}")
    return folder


def rounded(value):
    if isinstance(value, dict):
        return {
            key: rounded(part)
            for key, part in value.items()
            if not (key in ("message", "note") and "observed" in value)
        }
    if isinstance(value, list | tuple):
        return list(map(rounded, value))
    return f"{value + 0:.9g}" if isinstance(value, float) else value


def assert_alike(data, contract, part_bytes=1, **options):
    whole = checked(data, contract, **options)
    with little_memory(part_bytes):
        in_parts = checked(data, contract, **options)
    assert rounded(rg.Report((in_parts,)).to_dict()) == rounded(rg.Report((whole,)).to_dict())
    return whole


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_shared_cases(case, tmp_path):
    assert_alike(in_files(case.frame(), tmp_path, 1), {"columns": case.columns, **case.contract}, **case.options)


@pytest.mark.parametrize("format", ["parquet", "csv", "ndjson"])
@pytest.mark.parametrize("seed", range(3))
def test_random_keys_and_aggregates(seed, format, tmp_path):
    rng = random.Random(seed)
    values = {**VALUES, "x": [*VALUES["x"], -0.0, *[float("nan")] * (seed % 2)]}
    frame, other = random_frame(rng, 90, values), random_frame(rng, 6, values)
    rules = {f"table {at}": f"{fill(template, 1, rng)[0]} IS NULL" for at, template in enumerate(AGGREGATES)}
    for at, template in enumerate([*rng.sample(AGGREGATES, 4), "COUNT(DISTINCT s)"]):
        rules[f"groups {at}"] = {
            "expect": f"{fill(template, 1, rng)[0]} IS NULL",
            "group_by": rng.sample(sorted(TYPES), rng.randint(1, 2)),
            "where": generate("bool", 1, rng)[0],
        }
    rules["query"] = {"query": "SELECT COUNT(*) FROM this a JOIN this b USING (s)", "equals": 0}
    keys = [rng.sample(sorted(TYPES), size) for size in (1, 2, 3)]
    contract = {
        "columns": COLUMNS,
        "primary_key": "n",
        "unique_keys": [*keys, ["x", "b", "n"], ["x", "s"]],
        "foreign_keys": [{"columns": key, "references": {"table": "other"}} for key in keys]
        + [{"columns": ["j"], "references": {"columns": ["n"]}}],
        "rules": rules,
    }
    table = assert_alike(
        in_files(frame, tmp_path / "table", 17, format),
        contract,
        part_bytes=rng.choice([1, 700]),
        refs={"other": in_files(other, tmp_path / "other", 2)},
        where=rng.choice([None, "n % 7 > 0"]),
        samples=rng.choice([3, 100]),
    )
    assert table.check("query").observed["result"] > table.rows
    assert table.check("x+s.unique").failed_rows


def test_batches_of_text_that_differ_in_their_types(write):
    write("t/1.csv", "id,at\n1,2026-01-01T00:00:00\n2,2026-01-02T00:00:00\n")
    write("t/2.csv", f"id,at\n{2**70},2026-01-01T00:00:00.000000001\n1,2026-01-02T00:00:00,ragged\n")
    table = assert_alike("t", {"columns": {"id": "integer", "at": "datetime"}, "unique_keys": [["id"], ["at"]]})
    assert [table.check(id).failed_rows for id in ("id.unique", "at.unique")] == [2, 2]


def test_a_schemas_own_rules_see_every_row(tmp_path):
    class Visits(dy.Schema):
        guest = dy.Int64()
        day = dy.Date()

        @dy.rule()
        def at_most_twice(cls):
            return pl.len().over("guest") <= 2

    frame = pl.DataFrame({"guest": [1, 2, 1, 3, 1], "day": [date(2026, 1, 1)] * 5})
    assert assert_alike(in_files(frame, tmp_path, 1), Visits).bad_rows == 3


@pytest.mark.parametrize("to_database", [False, True])
def test_appended_keys_meet_those_in_the_destination(to_database, tmp_path, sqlite):
    contract = {"columns": {"id": "integer", "name": "string"}, "primary_key": ["id", "name"], "max_quarantined": "90%"}
    to = rg.table(sqlite.url, "people") if to_database else tmp_path / "people.parquet"
    people = pl.DataFrame({"id": range(30), "name": "a"})
    with little_memory():
        rg.publish(people.filter(pl.col("id") % 3 == 0), contract, to=to)
        report = rg.publish(in_files(people, tmp_path / "new", 4), contract, to=to, mode="append", quarantine=True)
    assert (report.tables[0].bad_rows, checked(to, contract).rows, checked(to, contract).status) == (10, 30, "passed")


def test_a_full_disk_is_an_error_and_not_a_verdict(tmp_path, monkeypatch):
    monkeypatch.setattr(spool.tempfile, "TemporaryFile", lambda **_: open("/dev/full", "r+b", buffering=0))  # noqa: SIM115
    data = in_files(pl.DataFrame({"id": [1, 2, 1]}), tmp_path, 1)
    with little_memory(), pytest.raises(rg.SourceError, match=r"Cannot stage the rows.*TMPDIR"):
        rg.check(data, {"columns": {"id": "integer"}, "primary_key": "id"})


GROWTH = """
import sys
import polars as pl
import rowgate as rg
from rowgate import spool
from rowgate.batches import streamed
from rowgate.engines.polars import parts
from rowgate.sources import lazy_frames

spool.MEMORY_BYTES = parts.PART_BYTES = 2**23
lazy_frames._BATCH_CELLS = 1
count, twins = map(int, sys.argv[1:3])  # batches of 10,000 rows, and how many rows in each have a twin
at = pl.int_range(pl.len())
text = pl.when(at < twins).then(at // 2).otherwise(at).cast(pl.String).str.pad_start(500, "x")
batches = lambda: (pl.DataFrame(height=10_000).select(id=pl.format("{}-{}", text, number)) for number in range(count))
rules = {"many": "COUNT(DISTINCT id) > 0", "few": {"expect": "COUNT(*) = 1", "group_by": ["id"]}}
with streamed(batches, {"id": pl.String}) as rows:
    if twins == 10_000:
        table = rg.check(rows, {"columns": {"id": "string"}, "primary_key": "id", "rules": rules}).tables[0]
        assert table.check("many").observed == {"COUNT(DISTINCT id)": table.check("few").failed_rows // 2}
    else:
        contract = {"columns": {"id": "string"}, "primary_key": "id"}
        table = rg.publish(rows, contract, to=sys.argv[3], quarantine=True).tables[0]
assert table.bad_rows == count * twins
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize(("twins", "fewest"), [(10_000, 15), (2, 60)], ids=["all rows bad", "a few in each batch"])
def test_memory_follows_neither_the_size_of_keys_nor_the_bad_rows(twins, fewest, tmp_path):
    def peak(batches):
        command = [sys.executable, "-c", GROWTH, str(batches), str(twins), tmp_path / "t.parquet"]
        return int(subprocess.check_output(command))

    assert peak(fewest + 60) - peak(fewest) < 150_000  # kB; the keys grow by 300,000
