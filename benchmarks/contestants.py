"""Each function prepares one tool for a case, and returns the work to time, which gives the faults that it finds."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from cases import Case, Faults, in_memory, loaded

Work = Callable[[], Faults]


def faults_in(report) -> Faults:
    checks = report.tables[0].checks
    return {check.id: check.failed_rows for check in checks if check.status != "passed" and check.failed_rows}


def rowgate(case: Case, door: str) -> Work:
    if door == "command":
        return rowgate_command(case, "check")
    import rowgate as rg

    contract, data = rg.load(case.contract), rg.table(case.url, "t") if case.url else in_memory(case)
    options = {"refs": {"parent": loaded(case.parent)}} if case.parent else {}

    def publish() -> object:
        try:
            return rg.publish(data, contract, to=case.folder / "own.parquet", quarantine=True, **options)
        except rg.DataFailed as refusal:
            return refusal.report

    doors = {
        "check": lambda: rg.check(data, contract, **options),
        "split": lambda: rg.split(data, contract, **options).report,
        "publish": publish,
    }
    return lambda: faults_in(doors[door]())


def rowgate_command(case: Case, verb: str, *more: object) -> Work:
    (contract := case.folder / "contract.json").write_text(json.dumps(case.contract))
    data = [case.url, "--table", "t"] if case.source == "PostgreSQL" else [case.path]
    command = [Path(sys.executable).with_name("rowgate"), verb, *data, "-c", contract, "--format", "json", *more]

    def run() -> Faults:
        (table,) = json.loads(subprocess.run(command, capture_output=True).stdout)["tables"]
        return {check["id"]: check["failed_rows"] for check in table["checks"] if check["status"] != "passed"}

    return run


def frame_peer(case: Case, door: str, name: str) -> Work:
    """pandera or dataframely. As a command, it is a script that does the same."""
    if door == "command":
        import pickle

        (given := case.folder / "case.pickle").write_bytes(pickle.dumps(case))
        command = [sys.executable, __file__, given, name]
        return lambda: json.loads(subprocess.run(command, capture_output=True).stdout)
    import peers

    data, parent = in_memory(case), loaded(case.parent)
    read = peers.reader(case.source, case.contract)
    if name == "pandera on pandas":
        check = peers.pandera_on_pandas(case.contract)
        return lambda: check(data)
    if name == "pandera":
        check = peers.pandera(case.contract, parent)
        return lambda: check(read(data))
    split = peers.dataframely(case.contract, parent)

    def work() -> Faults:
        valid, failure, faults = split(read(data))
        if door == "split" and case.source == "pandas":
            valid.to_pandas(), failure.invalid().to_pandas()
        if door == "publish":
            failure.write_parquet(case.folder / "peer_quarantine.parquet")
            valid.write_parquet(case.folder / "peer.parquet")
        return faults

    return work


def frictionless(case: Case) -> Work:
    import peers

    check = peers.frictionless(case.contract)
    return lambda: check(case.path)


def soda(case: Case, program: str | None) -> Work:
    import postgres

    return postgres.soda(program, case.url, "t", case.contract, case.folder)


def into_postgresql(case: Case, door: str) -> Work:
    """Emptying the table is a part of each one's time."""
    import postgres

    import rowgate as rg

    loads = {
        "COPY": lambda: postgres.copy(case.url, "t", case.path) or case.truth,
        "publish": lambda: faults_in(rg.publish(case.path, case.contract, to=rg.table(case.url, "t"), quarantine=True)),
        "command": rowgate_command(case, "publish", "--to", case.url, "--to-table", "t", "--quarantine"),
    }
    return lambda: postgres.create(case.url, "t", case.contract) or loads[door]()


def draft(case: Case) -> Work:
    import rowgate as rg

    types = {name: column["type"] for name, column in case.contract["columns"].items()}
    return lambda: case.truth if {n: c.type.name for n, c in rg.infer(case.path).columns.items()} == types else {}


def program(folder: Path, name: str, *arguments: str) -> Work:
    """It must succeed."""
    command = [Path(sys.executable).with_name(name), *arguments]
    return lambda: {"exit": subprocess.run(command, cwd=folder, capture_output=True).returncode}


if __name__ == "__main__":
    import pickle

    print(json.dumps(frame_peer(pickle.loads(Path(sys.argv[1]).read_bytes()), "check", sys.argv[2])()), flush=True)
    os._exit(0)
