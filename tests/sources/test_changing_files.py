"""A file that changes between its opening and the end of its reading raises SourceError."""

import gzip
import os
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from pydantic import BaseModel

import rowgate as rg
from rowgate.run import Run
from rowgate.sources.grids import csv_grid

CONTRACT = {"columns": {"id": "integer"}}
FILE_NAMES = ["in.csv", "in.csv.gz", "in.zip", "in.json", "in.jsonl", "in.parquet", "in.xlsx"]
CHANGED = "changed while it was being read"


class Row(BaseModel):
    id: int


def write_ids(path, first_id):
    frame = pl.DataFrame({"id": range(first_id, first_id + 500)})
    match path.suffix:
        case ".csv":
            frame.write_csv(path)
        case ".gz":
            path.write_bytes(gzip.compress(frame.write_csv().encode()))
        case ".zip":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("in.csv", frame.write_csv())
        case ".json":
            frame.write_json(path)
        case ".jsonl":
            frame.write_ndjson(path)
        case ".parquet":
            frame.write_parquet(path)
        case ".xlsx":
            with xlsxwriter.Workbook(path) as workbook:
                workbook.add_worksheet().write_column(0, 0, ["id", *frame["id"]])
    return path


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def rewrite_file(path):
    write_ids(path, first_id=2000)


def replace_file(path):
    write_ids(path.with_name(f"new.{path.name}"), first_id=2000).replace(path)


@pytest.fixture
def change_after_opening(monkeypatch):
    def register(change, path):
        prepare = Run.prepare

        def prepare_and_change(run, table):
            prepared = prepare(run, table)
            change(path)
            return prepared

        monkeypatch.setattr(Run, "prepare", prepare_and_change)

    return register


@pytest.mark.parametrize("contract", [CONTRACT, Row], ids=["contract", "model"])
@pytest.mark.parametrize("change", [truncate_file, rewrite_file, replace_file, Path.unlink])
@pytest.mark.parametrize("name", FILE_NAMES)
def test_check_of_file_changed_after_opening_raises_source_error(
    tmp_path, change_after_opening, name, change, contract
):
    path = write_ids(tmp_path / name, first_id=1000)
    change_after_opening(change, path)
    with pytest.raises(rg.SourceError, match=CHANGED):
        rg.check(path, contract)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_check_of_directory_with_rewritten_file_names_that_file(tmp_path, change_after_opening, suffix):
    paths = [write_ids(tmp_path / f"{index}.{suffix}", first_id=1000) for index in range(4)]
    change_after_opening(rewrite_file, paths[2])
    with pytest.raises(rg.SourceError, match=f"2.{suffix} {CHANGED}"):
        rg.check(tmp_path, CONTRACT)


def test_publish_of_file_truncated_between_batches_leaves_the_destination(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_grid, "BLOCK_BYTES", 1)
    source, destination = tmp_path / "in.csv", tmp_path / "out.parquet"
    pl.DataFrame({"id": range(300_000)}).write_csv(source)
    rg.publish(source, CONTRACT, to=destination)
    with pytest.raises(rg.SourceError, match=CHANGED):
        rg.publish(source, CONTRACT, to=destination, progress=lambda *_: os.truncate(source, 0))
    assert pl.read_parquet(destination).height == 300_000
