"""A destination is wholly old or wholly new, when a publisher is killed and when publishers race."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import polars as pl
import pytest

import rowgate as rg
from rowgate.gate.files import atomic

CONTRACT = {"columns": {"id": {"type": "integer", "minimum": 0}, "batch": "string"}}


def batch(name, count=300, bad=0):
    return pl.DataFrame({"id": range(-bad, count), "batch": name})


class File:
    def __init__(self, name):
        self.to, self.arguments = name, ["--to", name]

    def batches(self, suffix=""):
        path = Path(self.to).with_stem(Path(self.to).stem + suffix)
        with path.open("rb") as file:
            frame = (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(file.read())
        return dict(frame["batch"].value_counts().rows())


class Table:
    def __init__(self, database):
        self.database, self.name = database, database.new_name()
        self.to, self.arguments = rg.table(database.url, self.name), ["--to", database.url, "--to-table", self.name]

    def batches(self, suffix=""):
        return dict(self.database.sql(f"SELECT batch, COUNT(*) FROM {self.name}{suffix} GROUP BY batch"))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.parametrize("kind", ["file", "postgresql"])
def test_a_killed_publisher(request, write, kind, mode):
    new = batch("new", bad=2)
    if kind == "file":
        place, data = File("out/t.parquet" if mode == "replace" else "out/t.csv"), [write("new.csv", new.write_csv())]
    else:
        place = Table(database := request.getfixturevalue(kind))
        data = (
            [write("new.csv", new.write_csv())]
            if mode == "replace"
            else [database.url, "--table", *database.load(new).name]
        )
    options = ["-c", write("c.json", CONTRACT), "--quarantine", "--mode", mode, "--run-id", "r1", *place.arguments]
    old, whole = {"old": 200}, {"new": 300} | ({"old": 200} if mode == "append" else {})
    command = [sys.executable, Path(__file__).parents[1] / "killed_publisher.py", *data, *options]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as runner:

        def run(fatal_line):
            rg.publish(batch("old", 200, bad=1), CONTRACT, to=place.to, quarantine=True)
            print(fatal_line, file=runner.stdin, flush=True)
            return runner.stdout.readline().split()

        run(0)  # the first has more to do than those after it
        *functions, code = run(0)
        assert (code, place.batches()) == ("0", whole)
        commits = [at for at, name in enumerate(functions, 1) if name.endswith((".commit", ".transaction", ".load"))]
        points = sorted({*range(1, len(functions), len(functions) // 35), *commits, len(functions)})
        seen = []
        for point in points:
            assert run(point) == ["-9"]
            seen.append(place.batches())
            quarantined = place.batches("_quarantine")
            assert seen[-1] in (old, whole), point
            for name, rejected_count in {"old": 1, "new": 2}.items():
                assert name not in seen[-1] or quarantined[name] == rejected_count, point
            if mode == "append":
                rg.publish(
                    "new.csv" if kind == "file" else new, CONTRACT, to=place.to, quarantine=True, mode=mode, run_id="r1"
                )
                assert (place.batches(), place.batches("_quarantine")) == (whole, {"old": 1, "new": 2}), point
    assert (len(points) >= 50, seen[0], seen[-1]) == (True, old, whole)
    rg.publish(batch("old"), CONTRACT, to=place.to, quarantine=True)
    assert not [path.name for path in Path().glob("out/.*") if not path.name.endswith("-runs")]


@pytest.fixture(params=["t.parquet", "t.csv", "postgresql", "mariadb", "sqlite", "duckdb"])
def place(request, write):
    if "." in request.param:
        yield File(request.param)
        return
    database = request.getfixturevalue(request.param)
    with closing(database.connect()):  # DuckDB shares a file between threads while one holds it open
        yield Table(database)


@pytest.mark.slow
def test_racing_publishers_and_a_polling_reader(place):
    sizes, stop = {"a": 3_000, "b": 2_000}, threading.Event()

    def publish(name, times):
        for _ in range(times):
            rg.publish(batch(name, sizes[name], bad=1), CONTRACT, to=place.to, quarantine=True)

    def poll():
        seen = [place.batches()]
        while not stop.wait(0.002):
            seen.append(place.batches())
        return seen

    with ThreadPoolExecutor() as pool:
        list(pool.map(publish, sizes, [1, 1]))  # they race to create it, too
        reader = pool.submit(poll)
        try:
            list(pool.map(publish, sizes, [8, 8]))
        finally:
            stop.set()
    assert all(seen in ({"a": 3_000}, {"b": 2_000}) for seen in reader.result())
    assert place.batches("_quarantine") == dict.fromkeys(place.batches(), 1)


def test_racing_appends_add_each_key_and_each_run_once(place):
    def append(run_id, contract):
        try:
            return (
                rg.publish(batch(run_id), contract, to=place.to, mode="append", run_id=run_id)
                .tables[0]
                .published.status
            )
        except rg.DataFailed:
            return "refused"

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(append, "abc", [CONTRACT | {"primary_key": "id"}] * 3)) == [
            "refused",
            "refused",
            "written",
        ]
        assert sorted(pool.map(append, "xxx", [CONTRACT] * 3)) == ["repeated", "repeated", "written"]
    assert list(place.batches().values()) == [300, 300]


def test_a_reader_that_began_earlier_keeps_the_old_rows(postgresql):
    place = Table(postgresql)
    rg.publish(batch("old"), CONTRACT, to=place.to)
    with closing(postgresql.connect()) as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        rg.publish(batch("new"), CONTRACT, to=place.to)
        assert reader.execute(f"SELECT DISTINCT batch FROM {place.name}").fetchall() == [("old",)]


def test_a_dead_runs_stage_is_cleared_and_a_live_runs_is_not(write, mariadb):
    dead = Path(write(".t.csv.0.rowgate-stage", "x"))
    with ExitStack() as running:
        live = atomic.StagedFile(running, Path(), Path("t.csv"))
        rg.publish(batch("a"), CONTRACT, to="t.csv")
        assert (dead.exists(), live.path.exists()) == (False, True)

    dead, live = (f"_rowgate_stage_{digit * 16}" for digit in "01")
    mariadb.sql(f"CREATE TABLE {dead} (x int)", f"CREATE TABLE {live} (x int)")
    with closing(mariadb.connect()) as running:
        running.cursor().execute(f"DO GET_LOCK('{live}', 0)")
        rg.publish(batch("a"), CONTRACT, to=Table(mariadb).to)
        assert mariadb.sql("SHOW TABLES LIKE '%rowgate_stage%'") == [(live,)]
    mariadb.sql(f"DROP TABLE {live}")
