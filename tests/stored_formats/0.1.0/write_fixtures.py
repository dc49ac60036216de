"""Writes the fixtures beside this file. They record what Rowgate 0.1.0 stored, so run it with that version only:

    git worktree add ../rowgate-0.1.0 54b61d9
    PYTHONPATH=../rowgate-0.1.0/src:tests python tests/stored_formats/0.1.0/write_fixtures.py

It starts the same servers and emulators as the tests.
"""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import buckets
import servers
import warehouses
from google.auth.credentials import AnonymousCredentials
from google.cloud.bigquery import Client
from stored_formats import cases
from stored_formats.cases import TABLE_NAME, Case

import rowgate as rg
from rowgate.gate.files.ledger import Ledger

OUTPUT_DIRECTORY = Path(__file__).parent
TABLE_NAMES = [TABLE_NAME, f"{TABLE_NAME}_quarantine", f"_{TABLE_NAME}_runs"]


def create_empty_directory(*parts: str) -> Path:
    directory = OUTPUT_DIRECTORY.joinpath(*parts)
    if directory.exists():
        shutil.rmtree(directory)
    directory.mkdir(parents=True)
    return directory


def publish_case(case: Case, *, to: Any, database: Any = None, **options: Any) -> None:
    runs = {cases.LOGGED_RUN_ID: cases.LOGGED_ORDERS}
    if case.partitioned:
        runs["other-partition-run"] = cases.OTHER_PARTITION_ORDERS
    with tempfile.TemporaryDirectory() as input_directory:
        for run_id, orders in runs.items():
            data = cases.build_input(case, orders, input_directory=Path(input_directory), database=database)
            cases.append_input(case, data, to=to, run_id=run_id, city=orders[0].city, **options)


def write_file_fixtures() -> None:
    for case in cases.FILE_CASES:
        publish_case(case, to=create_empty_directory("files", case.name) / f"{TABLE_NAME}{case.suffix}")


def append_and_kill_process(case: Case, destination: Path, after_rename: bool) -> None:
    """Runs in a child process. `Ledger.intend` precedes the destination's rename, and `Ledger.confirm` follows it."""
    write_pending_entry = Ledger.intend

    def kill_process(*_: Any) -> None:
        os.kill(os.getpid(), signal.SIGKILL)

    def write_pending_entry_and_kill_process(*arguments: Any) -> None:
        write_pending_entry(*arguments)
        kill_process()

    if after_rename:
        Ledger.confirm = kill_process
    else:
        Ledger.intend = write_pending_entry_and_kill_process
    data = cases.build_input(case, cases.KILLED_ORDERS, input_directory=destination.parent)
    cases.append_input(case, data, to=destination, run_id=cases.KILLED_RUN_ID)


def write_killed_run_fixtures() -> None:
    for directory_name, after_rename in (("killed_before_rename", False), ("killed_after_rename", True)):
        for case in cases.PARQUET_CASES:
            destination = create_empty_directory(directory_name, case.name) / f"{TABLE_NAME}{case.suffix}"
            publish_case(case, to=destination)
            process = multiprocessing.get_context("spawn").Process(
                target=append_and_kill_process, args=(case, destination, after_rename)
            )
            process.start()
            process.join()
            if process.exitcode != -signal.SIGKILL:
                raise RuntimeError(f"Expected SIGKILL for {destination}, got exit code {process.exitcode}.")


def write_object_store_fixtures() -> None:
    with servers.moto() as address:
        for case in cases.PARQUET_CASES:
            bucket = buckets.S3(address)
            publish_case(case, to=bucket.url(f"{TABLE_NAME}{case.suffix}"), storage_options=bucket.options)
            directory = create_empty_directory("object_store", case.name)
            metadata_by_key = {}
            for key in bucket.names():
                (directory / key).parent.mkdir(parents=True, exist_ok=True)
                (directory / key).write_bytes(bucket.read(key))
                metadata_by_key[key] = bucket.client.head_object(Bucket=bucket.name, Key=key)["Metadata"]
            (directory / "metadata.json").write_text(json.dumps(metadata_by_key, indent=2) + "\n")


def format_insert(table_name: str, row: tuple[Any, ...]) -> str:
    literals = []
    for value in row:
        if value is None:
            literals.append("NULL")
        elif isinstance(value, int):
            literals.append(str(value))
        elif isinstance(value, str) and not set(value) & set("'\\"):
            literals.append(f"'{value}'")
        else:
            raise ValueError(f"No portable SQL literal for {value!r} in {table_name}.")
    return f"INSERT INTO {table_name} VALUES ({', '.join(literals)});"


def dump_sqlite(database: warehouses.SQLite) -> list[str]:
    with closing(database.connect()) as connection:
        return list(connection.iterdump())


def dump_duckdb(database: warehouses.DuckDB) -> list[str]:
    lines = []
    for table_name, definition in database.sql("SELECT table_name, sql FROM duckdb_tables() ORDER BY table_name"):
        lines.append(definition)
        lines.extend(format_insert(table_name, row) for row in database.sql(f"FROM {table_name}"))
    return lines


def dump_postgresql(database: warehouses.PostgreSQL) -> list[str]:
    program = servers.program("pg_dump", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    dump = subprocess.check_output([program, "--inserts", "--no-owner", "--encoding=UTF8", database.url], text=True)
    comments_and_settings = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    return [line for line in dump.splitlines() if line and not line.startswith(comments_and_settings)]


def dump_mariadb(database: warehouses.MariaDB) -> list[str]:
    lines = []
    for table_name in TABLE_NAMES:
        ((_, definition),) = database.sql(f"SHOW CREATE TABLE {table_name}")
        lines.append(f"{definition};")
        lines.extend(format_insert(table_name, row) for row in database.sql(f"SELECT * FROM {table_name}"))
    return lines


def write_table_fixtures(system: str, database: Any, dump_database: Callable[[Any], list[str]]) -> None:
    directory = create_empty_directory("tables", system)
    for case in cases.TABLE_CASES:
        publish_case(case, to=rg.table(database.url, TABLE_NAME), database=database.url)
        (directory / f"{case.name}.sql").write_text("\n".join(dump_database(database)) + "\n", encoding="utf-8")
        database.sql(*(f"DROP TABLE {table_name}" for table_name in TABLE_NAMES))


def write_bigquery_fixtures() -> None:
    directory = create_empty_directory("tables", "bigquery")
    standard_types = {"INTEGER": "INT64"}  # the API reports legacy type names
    with servers.bigquery_emulator() as address:
        client = Client("shop", AnonymousCredentials(), client_options={"api_endpoint": address})
        for case in cases.TABLE_CASES:
            publish_case(case, to=rg.table(client, f"mart.{TABLE_NAME}"), database=client)
            lines = []
            for table_id in sorted(table.table_id for table in client.list_tables("mart")):
                table_name = f"mart.{table_id}"
                columns = []
                for field in client.get_table(table_name).schema:
                    constraint = " NOT NULL" if field.mode == "REQUIRED" else ""
                    columns.append(
                        f"`{field.name}` {standard_types.get(field.field_type, field.field_type)}{constraint}"
                    )
                lines.append(f"CREATE TABLE {table_name} ({', '.join(columns)});")
                rows = client.query(f"SELECT * FROM {table_name}").result()
                lines.extend(format_insert(table_name, row.values()) for row in rows)
                client.delete_table(table_name)
            (directory / f"{case.name}.sql").write_text("\n".join(lines) + "\n", encoding="utf-8")


def main() -> None:
    if Path(rg.__file__).is_relative_to(OUTPUT_DIRECTORY.resolve().parents[2]):
        raise SystemExit("rowgate was imported from this checkout. Put version 0.1.0 first on PYTHONPATH.")
    write_file_fixtures()
    write_killed_run_fixtures()
    write_object_store_fixtures()
    with tempfile.TemporaryDirectory() as directory:
        write_table_fixtures("sqlite", warehouses.SQLite(f"sqlite:///{directory}/shop.sqlite"), dump_sqlite)
        write_table_fixtures("duckdb", warehouses.DuckDB(f"duckdb:///{directory}/shop.duckdb"), dump_duckdb)
    with servers.postgresql() as url:
        write_table_fixtures("postgresql", warehouses.PostgreSQL(url), dump_postgresql)
    with servers.mysql("mariadbd") as url:
        write_table_fixtures("mariadb", warehouses.MariaDB(url), dump_mariadb)
    write_bigquery_fixtures()


if __name__ == "__main__":
    main()
