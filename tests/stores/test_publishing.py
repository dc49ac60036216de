import io
import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

import polars as pl
import pytest
from helpers import checked

import rowgate as rg
from rowgate.stores import lease
from rowgate.stores.base import Changed, Store
from rowgate.stores.connecting import Stores
from rowgate.stores.urls import ObjectUrl

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 0}, "day": "string"}, "primary_key": "id"}


def rows(*ids, day="mon"):
    return pl.DataFrame({"id": ids, "day": day})


def publish(bucket, data, key, contract=CONTRACT, **options):
    return rg.publish(data, contract, to=bucket.url(key), storage_options=bucket.options, **options).tables[0]


def ids(bucket, key):
    read = {"parquet": pl.read_parquet, "csv": pl.read_csv, "jsonl": pl.read_ndjson}[key.rpartition(".")[2]]
    return read(io.BytesIO(bucket.read(key)))["id"].to_list()


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_replace_append_and_the_quarantine(bucket, format):
    table, aside = f"out/t.{format}", f"out/t_quarantine.{format}"
    report = publish(bucket, rows(1, 2, -3), table, quarantine=True)
    assert (report.quarantined.to, bucket.names()) == (bucket.url(aside), [table, aside])
    with pytest.raises(rg.DataFailed):
        publish(bucket, rows(-1), table)
    for run, status in (("a", "written"), ("a", "repeated")):
        report = publish(bucket, rows(2, 4, 5), table, mode="append", run_id=run, quarantine=True)
        assert report.published.status == status
    assert (ids(bucket, table), ids(bucket, aside)) == ([1, 2, 4, 5], [-3, 2])

    publish(bucket, rows(7), table, quarantine=True)
    assert bucket.names() == [table, aside]
    assert publish(bucket, rows(8), table, mode="append", run_id="a").published.status == "written"
    assert ids(bucket, table) == [7, 8]


def test_partitions(bucket):
    for day, data in (("mon", (1, 2)), ("tue/wed", (3,)), ("mon", (4,))):
        publish(bucket, rows(*data, day=day), "t", partition={"day": day})
    assert bucket.names() == ["t/day=mon/data.parquet", "t/day=tue%2Fwed/data.parquet"]
    assert checked(bucket.url("t"), CONTRACT, where="day = 'tue/wed'", storage_options=bucket.options).rows == 1
    with pytest.raises(rg.DataFailed, match="destination has it already"):
        publish(bucket, rows(3), "t", partition={"day": "mon"}, mode="append")
    bucket.write("t/day=mon/part-0.parquet", "theirs")
    with pytest.raises(rg.DestinationError, match="would stand beside"):
        publish(bucket, rows(5), "t", partition={"day": "mon"})


def test_replace_counts_deleted_rows_without_downloading_its_own_object(bucket, monkeypatch):
    bucket.write("t.csv", "id,day\n1,mon\n2,mon\n3,mon\n")
    assert publish(bucket, rows(4, 5), "t.csv").published.deleted_rows == 3
    monkeypatch.setattr(Store, "download", lambda *_: pytest.fail("The replaced object was downloaded."))

    assert publish(bucket, rows(6), "t.csv").published.deleted_rows == 2


def test_retry_with_other_rows_is_refused(bucket):
    publish(bucket, rows(1, 2), "t.parquet", mode="append", run_id="a")

    with pytest.raises(rg.DestinationError, match="with different input rows"):
        publish(bucket, rows(1), "t.parquet", mode="append", run_id="a")


def test_failed_run_adds_to_the_quarantine_and_the_next_replace_clears_it(bucket):
    publish(bucket, rows(1, -2), "t.csv", quarantine=True)
    with pytest.raises(rg.DataFailed):
        publish(bucket, rows(-3), "t.csv", quarantine=True)
    assert ids(bucket, "t_quarantine.csv") == [-2, -3]

    publish(bucket, rows(4, -5), "t.csv", quarantine=True)

    assert ids(bucket, "t_quarantine.csv") == [-5]


def test_partition_replace_matches_by_value_and_checks_keys_in_other_objects(bucket):
    bucket.write("t.csv/day=New%20York/data.csv", "id,day\n1,New York\n")
    bucket.write("t.csv/day=tue/part-0.csv", "id\n2\n")

    with pytest.raises(rg.DataFailed, match="destination has it already"):
        publish(bucket, rows(2, day="New York"), "t.csv", partition={"day": "New York"})
    publish(bucket, rows(3, day="New York"), "t.csv", partition={"day": "New York"})

    assert bucket.names() == ["t.csv/day=New%20York/data.csv", "t.csv/day=tue/part-0.csv"]
    assert ids(bucket, "t.csv/day=New%20York/data.csv") == [3]


def test_what_could_lose_rows_is_refused(s3):
    source = s3.write("in/t.csv", "id,day\n1,mon\n2,tue\n-1,mon\n")
    s3.write("out_quarantine.csv", "precious\n1\n")
    before = {key: s3.read(key) for key in s3.names()}
    for data, key, options, message in (
        (s3.url("in"), "in/out.csv", {}, "part of the input"),
        (s3.url("in/*.csv"), "in/out.csv", {}, "part of the input"),
        (source, "in/t.csv", {"where": "day = 'tue'", "mode": "replace"}, "would lose the others"),
        (source, "out.csv", {"quarantine_to": source}, "is the input"),
        (source, "out.csv", {"quarantine": True}, "not a quarantine"),
        (source, "in", {"to_format": "csv"}, "not a plain file"),
        (source, "", {}, "Name a file"),
    ):
        with pytest.raises(rg.DestinationError, match=message):
            publish(s3, data, key, **options)
    assert {key: s3.read(key) for key in s3.names()} == before
    publish(s3, source, "in/t.csv", quarantine=True)
    assert (ids(s3, "in/t.csv"), ids(s3, "in/t_quarantine.csv")) == ([1, 2], [-1])


def test_a_local_quarantine_of_an_object_is_its_owners_alone(s3, tmp_path):
    publish(s3, rows(1, 2, -1), "t.csv", quarantine_to=tmp_path / "bad.csv")
    assert (tmp_path / "bad.csv").stat().st_mode & 0o077 == 0


def test_racing_appends_take_turns(strict_bucket):
    def append(number):
        day = f"day{number % 2}"
        options = {"partition": {"day": day}, "mode": "append", "quarantine": True, "run_id": str(number)}
        return publish(strict_bucket, rows(0, number, day=day), "t", **options).published.rows

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(append, range(1, 5))) == [1, 1, 1, 2]
    table = checked(strict_bucket.url("t"), CONTRACT, storage_options=strict_bucket.options)
    assert (table.status, table.rows) == ("passed", 5)


def large(megabytes):
    return pl.DataFrame({"id": range(megabytes * 100), "day": "x" * 10_000})


@pytest.mark.parametrize("existed", [False, True])
def test_another_programs_write_is_not_overwritten(bucket, existed):
    def meanwhile(*_):
        bucket.write("t.csv", "id,day\n99,sun\n")

    if existed:
        publish(bucket, rows(7), "t.csv")
    with pytest.raises(rg.DestinationError, match="another writer changed it"):
        publish(bucket, rows(1), "t.csv", mode="append", progress=meanwhile)
    assert ids(bucket, "t.csv") == [99]


@pytest.mark.parametrize("size", [1, 70 * 2**20])
def test_the_upload_itself_is_conditional(strict_bucket, size):
    url = ObjectUrl.parse(strict_bucket.write("t", "first"))
    store = Stores(strict_bucket.options, ExitStack()).of(url)
    first = store.find("t")
    strict_bucket.write("t", "second")
    in_parts_on_moto = size > 1 and url.cloud == "s3"  # where If-Match is ignored
    for replacing in [None] if in_parts_on_moto else [None, first]:
        with pytest.raises(Changed):
            store.upload("t", io.BytesIO(bytes(size)), "mark", replacing)
    assert strict_bucket.read("t") == b"second"


def test_a_run_that_lost_its_turn_writes_nothing(strict_bucket):
    with pytest.raises(rg.DestinationError, match="another took its turn"):
        publish(
            strict_bucket,
            rows(1),
            "t.csv",
            mode="append",
            progress=lambda *_: strict_bucket.write(".t.csv.rowgate-lock", "x"),
        )
    assert strict_bucket.names() == [".t.csv.rowgate-lock"]


@contextmanager
def line_to(address, most_bytes, cut):
    """A relay to the emulator that calls `cut` and stalls once so many bytes have been sent."""
    sent, sockets = [0], []

    def pump(source, sink, counted):
        with suppress(OSError):
            while data := source.recv(2**16):
                sent[0] += len(data) * counted
                if sent[0] > most_bytes:
                    return cut()
                sink.sendall(data)
        return None

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection((address.hostname, address.port))
                sockets.extend(ends)
                threading.Thread(target=pump, args=(*ends, True), daemon=True).start()
                threading.Thread(target=pump, args=(*ends[::-1], False), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
        end.close()


@pytest.mark.parametrize("megabytes", [2, 70])
def test_an_interrupted_upload_leaves_the_old_object(strict_bucket, megabytes, write, monkeypatch):
    bucket = strict_bucket
    publish(bucket, rows(1, 2), "t.csv")
    large(megabytes).write_parquet(write("new.parquet", ""))
    address = urlsplit(bucket.options.get("aws_endpoint_url") or bucket.settings["BlobEndpoint"])
    with line_to(address, megabytes * 600_000, lambda: run.kill()) as port:
        environment = json.loads(json.dumps(bucket.environment).replace(f":{address.port}", f":{port}"))
        command = ["publish", "new.parquet", "-c", write("c.json", CONTRACT), "--to", bucket.url("t.csv")]
        run = subprocess.Popen([sys.executable, "-m", "rowgate", *command], env=os.environ | environment)
        assert run.wait() == -9
    assert (ids(bucket, "t.csv"), bucket.names()) == ([1, 2], [".t.csv.rowgate-lock", "t.csv"])

    monkeypatch.setattr(lease, "DEAD_SECONDS", 1)
    publish(bucket, "new.parquet", "t.csv")
    assert (len(ids(bucket, "t.csv")), bucket.names()) == (megabytes * 100, ["t.csv"])
