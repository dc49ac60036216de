"""A CSV or JSON Lines destination reads back as its old rows and the new ones, in one encoding."""

import json
from pathlib import Path

import polars as pl
import pytest
from pydantic import BaseModel

import rowgate as rg

CONTRACT = {"columns": {"id": "integer", "name": "string"}}
DIFFICULT_NAMES = ["  padded ", 'a "quote"', "a,b;c", "two\nlines", "two\r\nlines", "Müsli", "'single'", "back\\"]
encodings = pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-le"])


def append_names(to, names, contract=CONTRACT):
    rg.publish([{"id": 100 + index, "name": name} for index, name in enumerate(names)], contract, to=to, mode="append")


def read_names(path, contract=CONTRACT):
    return rg.split(path, contract).valid["name"].to_list()


def build_contract(encoding):
    return CONTRACT | {"read": {"encoding": encoding}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", b'id,name\n1,"abc\n'),
        ("t.csv", b'id,name\n1,"abc'),
        ("t.csv", b"id,name\n1,a\n2"),
        ("t.csv", b"id,name\n1,a,b\n2,c\n"),
        ("t.csv", b"id,name\n1,'a,b'\n"),
        ("t.csv", b'id,name\n1,"a\\"b"\n'),
        ("t.csv", b"id,name\n1,M\xfcsli\n"),
        ("t.csv", b'"id,name\n'),
        ("t.csv", b"id,name\n" + b"1,a\n" * 1000 + b'2,"b\n'),
        ("t.tsv", b'id\tname\n1\t"abc\n'),
        ("t.jsonl", b'{"id":1,"name":"a"}\n{"id":2,"na'),
        ("t.jsonl", b'{"id":1,\n"name":"a"}\n'),
        ("t.jsonl", b'{"id":1,"name":"a"}{"id":2,"name":"b"}\n'),
        ("t.jsonl", b'{"id":1,"name":"a"},{"id":2,"name":"b"}\n'),
        ("t.jsonl", b'["id","name"]\n[1,"a"]\n'),
        ("t.jsonl", b'[\n{"id":1,"name":"a"}\n]\n'),
        ("t.jsonl", b'{"id":1,"name":"M\xfcsli"}\n'),
    ],
    ids=lambda value: repr(value)[-40:],
)
@pytest.mark.parametrize("new_name", ["x", 'closes"the,quote'])
def test_append_to_malformed_file_is_refused(write, name, content, new_name):
    with pytest.raises(rg.DestinationError, match=f"Cannot append to {name}, which is malformed"):
        append_names(write(name, content), [new_name])
    assert Path(name).read_bytes() == content


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "id,name\n1,a\n"),
        ("t.csv", "id, name\n1, a\n"),
        ("t.csv", "name; id\r\na; 1"),
        ("t.csv", '"id","name"\r"1","a"\r'),
        ("t.csv", "\ufeffid|name\n1|a\n\n\n"),
        ("t.csv", "Orders\n\nid,name\n1,a\n"),
        ("t.csv", "sep=;\nid;name\n1;a\n"),
        ("t.tsv", "id\tname\n1\ta\n"),
        ("t.jsonl", '\ufeff {"id": 1, "name": "a"}\r\n\r\n'),
        ("t.jsonl", '{"id":1,"name":"a"}'),
    ],
)
def test_append_to_file_in_other_dialect_reads_back_as_old_and_new_rows(write, name, content):
    append_names(write(name, content), DIFFICULT_NAMES)
    assert read_names(name) == ["a", *DIFFICULT_NAMES]


def test_append_that_would_change_the_detected_dialect_is_refused(write):
    write("t.csv", "id, name\n1,a\n")
    with pytest.raises(rg.DestinationError, match="would be read differently"):
        append_names("t.csv", [" x", " y", " z"])


def test_append_of_cell_that_reads_back_changed_names_column_and_row(write, monkeypatch):
    write_csv = pl.DataFrame.write_csv
    monkeypatch.setattr(pl.DataFrame, "write_csv", lambda *args, **options: write_csv(*args, **options).upper())
    with pytest.raises(rg.DestinationError, match='"name" in row 1'):
        append_names(write("t.csv", "id,name\n1,a\n"), ["A", "b"])


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "日本"), ("shift_jis", "¥5")])
def test_publish_of_text_that_csv_encoding_changes_names_column_and_row(tmp_path, encoding, name):
    with pytest.raises(rg.DestinationError, match='"name" in row 1'):
        append_names(tmp_path / "t.csv", ["a", name], build_contract(encoding))


@encodings
def test_publish_to_json_lines_under_other_encoding_writes_utf8(write, encoding):
    source = write("in.csv", "id,name\n1,Müsli\n".encode(encoding))
    rg.publish(source, build_contract(encoding), to="t.jsonl")
    assert json.loads(Path("t.jsonl").read_text(encoding="utf-8")) == {"id": 1, "name": "Müsli"}


@encodings
def test_append_to_json_lines_under_other_encoding_reads_back_with_the_same_contract(tmp_path, encoding):
    contract = build_contract(encoding)
    append_names(tmp_path / "t.jsonl", ["Müsli"], contract)
    append_names(tmp_path / "t.jsonl", ["日本\U0001f600\\é"], contract)
    assert read_names(tmp_path / "t.jsonl", contract) == ["Müsli", "日本\U0001f600\\é"]


@encodings
def test_check_of_published_json_lines_with_model_under_other_encoding_passes(tmp_path, encoding):
    class Product(BaseModel):
        id: int
        name: str

    contract = {"model": Product, "read": {"encoding": encoding}}
    append_names(tmp_path / "t.jsonl", ["Müsli"], contract)
    assert rg.split(tmp_path / "t.jsonl", contract).valid == [Product(id=100, name="Müsli")]


@pytest.mark.parametrize("file_encoding", ["cp1252", "utf-8"])
def test_append_to_json_lines_under_cp1252_contract_leaves_the_file_in_its_encoding(write, file_encoding):
    write("t.jsonl", '{"id":1,"name":"Müsli"}\n'.encode(file_encoding))
    append_names("t.jsonl", ["Café"], build_contract("cp1252"))
    assert read_names("t.jsonl", build_contract(file_encoding)) == ["Müsli", "Café"]


def test_check_of_utf16_json_lines_with_declared_format_reads_it(write):
    write("in.jsonl", '{"id":1,"name":"Müsli"}\n'.encode("utf-16"))
    assert read_names("in.jsonl", CONTRACT | {"read": {"encoding": "utf-16", "format": "jsonl"}}) == ["Müsli"]


def test_check_of_utf16_json_lines_without_declared_format_names_the_setting(write):
    write("in.jsonl", '{"id":1,"name":"Müsli"}\n'.encode("utf-16"))
    with pytest.raises(rg.DataFailed, match=r"format: .?jsonl"):
        rg.check("in.jsonl", build_contract("utf-16")).raise_if_failed()


def quarantine_name(name, encoding):
    contract = build_contract(encoding) | {"columns": {"id": {"type": "integer", "minimum": 0}, "name": "string"}}
    rows = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}, {"id": -1, "name": name}]
    rg.publish(rows, contract, to="t.jsonl", mode="append", quarantine=True)


def read_utf8_names(path):
    return [json.loads(line)["name"] for line in Path(path).read_text(encoding="utf-8").splitlines()]


@encodings
def test_json_lines_quarantine_under_other_encoding_is_utf8_after_an_append(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    quarantine_name("Müsli", encoding)
    quarantine_name("日本", encoding)
    assert read_utf8_names("t_quarantine.jsonl") == ["Müsli", "日本"]


@encodings
def test_publish_of_json_lines_quarantine_under_other_encoding_keeps_its_text(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    quarantine_name("Müsli", encoding)
    rg.publish("t_quarantine.jsonl", build_contract(encoding), to="t.jsonl", mode="append")
    assert read_utf8_names("t.jsonl") == ["a", "b", "Müsli"]


def test_append_to_cp1252_json_lines_quarantine_converts_it_to_utf8(write):
    row = '{"id":"-1","name":"Müsli","_row":2,"_failed":["id.minimum"],"_run_id":"r","_extra_cells":null}\n'
    write("t_quarantine.jsonl", row.encode("cp1252"))
    quarantine_name("Café", "cp1252")
    assert read_utf8_names("t_quarantine.jsonl") == ["Müsli", "Café"]
