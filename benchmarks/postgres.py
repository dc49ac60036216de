"""Tables in PostgreSQL for the benchmark, and Soda Core's form of a contract."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import psycopg
from cases import Faults

_TYPES = {
    "integer": "bigint",
    "number": "float8",
    "string": "text",
    "boolean": "boolean",
    "date": "date",
    "datetime": "timestamp",
}
_SODA_KEYS = {"minimum": "valid_min", "maximum": "valid_max", "enum": "valid_values", "max_length": "valid_max_length"}


def create(url: str, name: str, contract: dict) -> None:
    columns = ", ".join(f"{column} {_TYPES[spec['type']]}" for column, spec in contract["columns"].items())
    with psycopg.connect(url) as connection:
        connection.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")


def copy(url: str, name: str, csv: Path) -> None:
    sql = f"COPY {name} FROM STDIN (FORMAT csv, HEADER)"
    with psycopg.connect(url) as connection, csv.open("rb") as file, connection.cursor().copy(sql) as stream:
        while block := file.read(2**20):
            stream.write(block)


def load(url: str, name: str, contract: dict, csv: Path) -> None:
    create(url, name, contract)
    copy(url, name, csv)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"VACUUM ANALYZE {name}")


def soda(program: str | None, url: str, name: str, contract: dict, folder: Path) -> Callable[[], Faults]:
    """Without a program, it runs in this process."""
    os.environ["SODA_CORE_TELEMETRY_ENABLED"] = "false"
    login = psycopg.conninfo.conninfo_to_dict(url)
    login["database"], login["port"] = login.pop("dbname"), int(login["port"])
    rules = [
        {"failed_rows": {"name": id, "qualifier": id, "expression": f"NOT ({rule})"}}
        for id, rule in contract["rules"].items()
    ]
    columns = [
        {"name": column, "checks": checks} if checks else {"name": column}
        for column, spec in contract["columns"].items()
        for checks in [_soda_checks(column, spec, column in contract["primary_key"])]
    ]
    documents = {
        "source.yml": {"type": "postgres", "name": "shop", "connection": login},
        "soda.yml": {"dataset": f"shop/{login['database']}/public/{name}", "columns": columns, "checks": rules},
    }
    for file, document in documents.items():
        (folder / file).write_text(json.dumps(document))

    def as_command() -> Faults:
        command = [program, "contract", "verify", "-ds", "source.yml", "-c", "soda.yml"]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
        found = re.findall(r"\| ([\w.]+) +\| level[^\n]*FAILED +\| \w+_count: (\d+)", printed)
        return {id: int(count) for id, count in found}

    def in_process() -> Faults:
        from soda_core.contracts import verify_contract_locally

        session = verify_contract_locally(str(folder / "source.yml"), contract_file_path=str(folder / "soda.yml"))
        checks = session.contract_verification_results[0].check_results
        return {each.check.name: each.threshold_value for each in checks if each.threshold_value}

    return as_command if program else in_process


def _soda_checks(column: str, spec: dict, key: bool) -> list[dict]:
    checks = [{"missing": {"name": f"{column}.required"}}] if spec.get("required") or key else []
    checks += [{"duplicate": {"name": "primary_key"}}] if key else []
    for kind, value in spec.items():
        label = {"name": f"{column}.{kind}", "qualifier": kind}
        if kind == "pattern":
            checks.append({"invalid": {**label, "valid_format": {"name": kind, "regex": f"^(?:{value})$"}}})
        elif kind in _SODA_KEYS and spec["type"] == "date":  # its bounds are numbers only
            checks.append({"failed_rows": {**label, "expression": f"{column} < '{value}'"}})
        elif kind in _SODA_KEYS:
            checks.append({"invalid": {**label, _SODA_KEYS[kind]: value}})
    return checks
