"""Print the matrix: each interface by each source, beside the fastest peer, with time and peak memory.

Every tool must find exactly the faults that were planted. SODA names Soda's command, and AIRFLOW_PYTHON and
DAGSTER_PYTHON the Python of an environment for each. The rows of what is absent are left out.
"""

import argparse
import json
import os
import platform
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import postgres
import scoring_requests
import shapes
from apart import Entry, Result, race
from cases import Case
from tables import ORDERS, REQUESTS, Workload
from timing import row, shown

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its servers

SODA = shutil.which(os.environ.get("SODA", "soda"))
AIRFLOW, DAGSTER = os.environ.get("AIRFLOW_PYTHON"), os.environ.get("DAGSTER_PYTHON")
SLOW_PEER_ROWS = 50_000  # frictionless reads row by row, so its time on these is scaled up
FRAMES = {"frame": ["check", "split"]}
CHECKS = FRAMES | {"Parquet": ["check"], "CSV": ["check"]}
EVERY_DOOR = {
    "frame": ["check", "split", "publish"],
    "Parquet": ["check", "publish", "command"],
    "CSV": ["check", "publish", "command"],
}
# Each shape, its rows, and the doors for each source.
SHAPES: list[tuple[Workload, int, dict[str, list[str]]]] = [
    (ORDERS, 100, EVERY_DOOR | {"pandas": ["check", "split"]}),
    (ORDERS, 1_000_000, EVERY_DOOR | {"pandas": ["check", "split"]}),
    (ORDERS, 10_000_000, CHECKS),
    (REQUESTS, 1_000_000, CHECKS),
    (shapes.WIDE, 50_000, CHECKS),
    (shapes.LONG_TEXT, 100_000, CHECKS),
    (shapes.ALL_BAD, 1_000_000, CHECKS),
    (shapes.DUPLICATED, 1_000_000, CHECKS),
    (shapes.COMPOSITE, 2_000_000, CHECKS),
    (shapes.FOREIGN_KEY, 5_000_000, CHECKS),
    (shapes.SMALL_FILES, 100_000, {"Parquet": ["check"], "CSV": ["check"]}),
    (shapes.QUOTED, 1_000_000, {"CSV": ["check"]}),
    (shapes.DATE_FORMATS, 1_000_000, {"CSV": ["check"]}),
]


@dataclass(frozen=True)
class Matrix:
    only: str
    scale: float

    def rows(self, rows: int) -> int:
        return rows if rows <= 1_000 else max(int(rows * self.scale) // 2 * 2, 1_000)

    def wants(self, table: str, source: str, door: str) -> bool:
        return bool(re.search(self.only, f"{table} | {source} | {door}"))

    def line(
        self, table: str, source: str, door: str, entries: dict[str, Entry], peer_scale: float = 1
    ) -> Iterator[str]:
        """The first entry is Rowgate's."""
        if self.wants(table, source, door):
            (_, own), *others = race(entries).items()
            cells = ["", ""]
            if others:
                name, best = min(others, key=lambda other: other[1].seconds)
                best = best._replace(seconds=best.seconds * peer_scale)
                cells = [f"{name} {measured(best)}", f"{best.seconds / own.seconds:.1f}x"]
            yield row(table, source, door, measured(own), *cells)

    def frames_and_files(self) -> Iterator[str]:
        for workload, size, doors in SHAPES:
            table = f"{workload.name}, {(rows := self.rows(size)):,} rows"
            sources = [source for source in doors if any(self.wants(table, source, door) for door in doors[source])]
            with tempfile.TemporaryDirectory() as folder:
                for source, case in shapes.cases(workload, rows, sources, Path(folder)).items() if sources else ():
                    for door in doors[source]:
                        yield from self.line(
                            table, source, door, {"rowgate": own(case, door), **frame_peers(case, door)}
                        )

    def beside_frictionless(self, folder: Path) -> Iterator[str]:
        def peer(case: Case) -> Entry:
            return Entry("contestants.frictionless", (case,), {k: n for k, n in case.truth.items() if "." in k})

        (folder / "short").mkdir()
        for source, size in (("CSV", 5_000_000), ("xlsx", SLOW_PEER_ROWS)):
            table = f"orders, {(rows := self.rows(size)):,} rows"
            if self.wants(table, source, "check"):
                case = shapes.cases(ORDERS, rows, [source], folder)[source]
                short = shapes.cases(ORDERS, min(rows, SLOW_PEER_ROWS), [source], folder / "short")[source]
                yield from self.line(
                    table,
                    source,
                    "check",
                    {"rowgate": own(case, "check"), "frictionless": peer(short)},
                    rows / short.rows,
                )
                if source == "CSV":
                    entries = {
                        "rowgate": Entry("contestants.draft", (case,), case.truth),
                        "`rg.check`": own(case, "check"),
                    }
                    yield from self.line(table, source, "infer", entries)

    def start_up(self, folder: Path) -> Iterator[str]:
        def command(*words: str) -> Entry:
            return Entry("contestants.program", (folder, *words), {"exit": 0})

        (folder / "tiny.csv").write_text("day,visits\n2024-01-01,3\n2024-01-02,5\n2024-01-03,8\n")
        fields = [{"name": "day", "type": "date"}, {"name": "visits", "type": "integer"}]
        package = {"name": "tiny", "resources": [{"name": "tiny", "path": "tiny.csv", "schema": {"fields": fields}}]}
        (folder / "datapackage.json").write_text(json.dumps(package))
        both = {
            "rowgate": command("rowgate", "check"),
            "frictionless": command("frictionless", "validate", "datapackage.json"),
        }
        yield from self.line("3 rows", "Data Package", "command", both)
        yield from self.line("none", "", "`--help`", {name: command(name, "--help") for name in both})
        yield from self.line("none", "", "`import`", {name: command("python", "-c", f"import {name}") for name in both})

    def records(self, folder: Path) -> Iterator[str]:
        table = f"scoring requests, {(rows := self.rows(200_000)):,} rows"
        if self.wants(table, "JSON Lines", "check"):
            bad = scoring_requests.write(path := folder / "requests.jsonl", rows)
            for door, way in (("check with a model", "model"), ("check", "native")):
                ways = {"rowgate": way, "Pydantic": "model_validate_json"}
                entries = {name: Entry("scoring_requests.work", (path, way), bad) for name, way in ways.items()}
                yield from self.line(table, "JSON Lines", door, entries)

    def databases(self, folder: Path) -> Iterator[str]:
        import servers

        with servers.postgresql() as url:
            for workload, size in ((ORDERS, 100), (ORDERS, 1_000_000), (REQUESTS, 1_000_000)):
                table = f"{workload.name}, {(rows := self.rows(size)):,} rows"
                if not any(
                    self.wants(table, "PostgreSQL", door) for door in ("check", "command", "operator", "publish")
                ):
                    continue
                csv = replace(shapes.cases(workload, rows, ["CSV"], folder)["CSV"], url=url)
                postgres.load(url, "t", workload.contract, csv.path)
                case = replace(csv, source="PostgreSQL")
                yield from self.line(
                    table, "PostgreSQL", "command", {"rowgate": own(case, "command"), **soda(case, SODA)}
                )
                yield from self.line(table, "PostgreSQL", "check", {"rowgate": own(case, "check"), **soda(case)})
                if AIRFLOW:
                    yield from self.operators(table, case, with_drop_ins=workload is ORDERS)
                for door, label in (("publish", "publish"), ("command", "command, publish")) if rows > 100 else ():
                    load = {
                        name: Entry("contestants.into_postgresql", (csv, way), csv.truth)
                        for name, way in (("rowgate", door), ("a bare COPY", "COPY"))
                    }
                    yield from self.line(table, "CSV to PostgreSQL", label, load)

    def operators(self, table: str, case: Case, with_drop_ins: bool) -> Iterator[str]:
        yield from self.line(
            table,
            "PostgreSQL",
            "operator",
            {"rowgate": Entry("in_airflow.check", (case,), case.truth, AIRFLOW), **soda(case)},
        )
        for kind in ("SQLColumnCheckOperator", "SQLTableCheckOperator") if with_drop_ins else ():
            entries = {
                name: Entry("in_airflow.drop_in", (case, kind, name), True, AIRFLOW) for name in ("rowgate", "Airflow")
            }
            yield from self.line(table, "PostgreSQL", f"operator `{kind}`", entries)

    def orchestrated(self, folder: Path) -> Iterator[str]:
        for size in (100, 5_000_000):
            table = f"orders, {(rows := self.rows(size)):,} rows"
            if AIRFLOW and self.wants(table, "Parquet", "operator"):
                case = shapes.cases(ORDERS, rows, ["Parquet"], folder)["Parquet"]
                entries = {
                    "rowgate": Entry("in_airflow.check", (case,), case.truth, AIRFLOW),
                    **frame_peers(case, "check"),
                }
                yield from self.line(table, "Parquet", "operator", entries)
            if DAGSTER and self.wants(table, "frame", "asset"):
                case = shapes.cases(ORDERS, rows, ["frame"], folder)["frame"]
                entry = partial(Entry, "in_dagster.materialize", truth=rows - sum(case.truth.values()), python=DAGSTER)
                yield from self.line(
                    table, "frame", "asset", {name: entry((case, name)) for name in ("rowgate", "dagster-dataframely")}
                )


def own(case: Case, door: str) -> Entry:
    return Entry("contestants.rowgate", (case, door), case.truth)


def soda(case: Case, program: str | None = None) -> dict[str, Entry]:
    if not SODA:
        return {}
    return {"Soda": Entry("contestants.soda", (case, program), case.truth, str(Path(SODA).with_name("python")))}


def frame_peers(case: Case, door: str) -> dict[str, Entry]:
    """Only dataframely can split."""
    names = ["dataframely"]
    if door in ("check", "command"):
        names += ["pandera", *["pandera on pandas"] * (case.source == "pandas")]
    return {name: Entry("contestants.frame_peer", (case, door, name), case.truth) for name in names}


def measured(result: Result) -> str:
    return f"{shown(result.seconds)}, {result.megabytes:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the rows, like 'columns.*CSV'")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows of the large tables")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would be timed compiling its libraries
    matrix = Matrix(**vars(parser.parse_args()))
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("rowgate", "polars", "pandas", "pandera", "dataframely", "frictionless")
    )
    print(f"Python {platform.python_version()} on {os.cpu_count()} cores; {versions}\n")
    print(row("Table", "Source", "Interface", "Rowgate", "Fastest peer", "Lead"), row(*["---"] * 6), sep="\n")
    for line in matrix.frames_and_files():
        print(line, flush=True)
    for part in (matrix.beside_frictionless, matrix.start_up, matrix.records, matrix.databases, matrix.orchestrated):
        with tempfile.TemporaryDirectory() as folder:
            for line in part(Path(folder)):
                print(line, flush=True)


if __name__ == "__main__":
    main()
