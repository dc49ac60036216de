"""Small files are read together. Each must get what it gets when it is read alone."""

import random
from pathlib import Path

import polars as pl
import pytest
from helpers import checked

import rowgate as rg
from rowgate.sources import lazy_frames
from rowgate.sources.grids import csv_grid, csv_runs

CONTRACT = {
    "columns": {"id": {"type": "integer", "minimum": 0}, "name": {"type": "string", "required": True, "max_length": 3}},
    "primary_key": "id",
    "max_quarantined": "100%",
}
ODD_LINES = ["", ",", " , ", "7", "8,a,b", "9,a,", '10,"open', '11,a"b', '12,"a\nb"', '13,"a""b"', "Total,x", "id,name"]
ODD_LINES += ['14, "a"', "15, a", "\ufeff16,a", "x^,a", "17,\udce9", "-1,long", "18,", '"']


def random_csv(rng, odd):
    lines = [rng.choice(["id,name"] * 30 + ["name,id", "ID,Name", "id;name", "id,name,", "title\nid,name"][: odd * 5])]
    for _ in range(rng.randint(0, 4)):
        lines.append(rng.choice(ODD_LINES) if rng.random() < 0.2 * odd else f"{rng.randint(0, 999)},ab")
    end = rng.choice(["\n"] * 10 + ["\r\n", "\r"][: odd * 2])
    return (end.join(lines) + end * rng.choice([0, 1, 1, 1, 2])).encode(errors="surrogateescape")


def outcome(data, contract, to):
    report = rg.Report((checked(data, contract),)).to_dict()
    try:
        rg.publish(data, contract, to=f"{to}.parquet", quarantine=True)
    except rg.RowgateError:
        return report
    written = (pl.read_parquet(path).drop("_run_id", strict=False) for path in sorted(Path().glob(f"{to}*")))
    return report, [frame.rows() for frame in written]


@pytest.mark.parametrize("seed", range(40))
def test_random_csv_files(seed, write, monkeypatch):
    rng = random.Random(seed)
    for number in range(12):
        folder = f"day={rng.choice(['1', '2', 'x', '__HIVE_DEFAULT_PARTITION__'])}/" * (seed % 3 == 0)
        Path(write(f"t/{folder}{number:02}.csv", "")).write_bytes(random_csv(rng, odd=seed % 5 > 0))
    contract = CONTRACT | {"columns": CONTRACT["columns"] | ({"day": "integer"} if seed % 6 == 0 else {})}
    monkeypatch.setattr(csv_runs, "BLOCK_BYTES", rng.choice([30, 10**6]))
    together = outcome("t", contract, "together")
    monkeypatch.setattr(csv_grid.CsvGrid, "plain_header", lambda _: None)
    assert together == outcome("t", contract, "alone")


@pytest.mark.parametrize("seed", range(12))
def test_random_parquet_files(seed, write, monkeypatch):
    rng = random.Random(seed)
    for number in range(14):
        rows = [(rng.randint(-2, 500), rng.choice(["ab", "ab", "long", None])) for _ in range(rng.randint(0, 4))]
        schema = {"id": rng.choice([pl.Int64] * 8 + [pl.Int32]), "name": pl.String}
        path = write(f"t/{f'day={rng.randint(1, 3)}/' * (seed % 2)}{number:02} [*]%41.parquet", "")
        pl.DataFrame(rows, schema, orient="row").write_parquet(path)
    data = rng.choice(["t", "./t", "t/../t", "t//"])
    together = outcome(data, CONTRACT, "together")
    monkeypatch.setattr(lazy_frames.LazySource, "_run_of", lambda _, number: number)
    assert together == outcome(data, CONTRACT, "alone")


def test_rows_are_numbered_across_batches(write):
    for name in "abc":
        pl.DataFrame({"id": range(2_500_000)}).write_parquet(write(f"t/{name}.parquet", ""))
    table = checked("t", {"columns": {"id": {"type": "integer", "maximum": 2_499_998}}})
    found = [(Path(sample.file).stem, sample.row) for sample in table.check("id.maximum").samples]
    assert found == [(name, 2_499_999) for name in "abc"]


def test_a_damaged_parquet_file_is_named(write):
    for name in "abc":
        pl.DataFrame({"id": range(5_000), "name": "a"}).write_parquet(write(f"t/{name}.parquet", ""))
    content = Path("t/b.parquet").read_bytes()
    Path("t/b.parquet").write_bytes(content[:4] + b"\xff" * 200 + content[204:])
    with pytest.raises(rg.SourceError, match=r"b\.parquet"):
        rg.check("t", CONTRACT)
