"""The commands that give a report: check, publish and report."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rowgate
from rowgate.cli.outputs import Outputs, add_options, print_out
from rowgate.errors import RowgateError
from rowgate.escaping import as_text

if TYPE_CHECKING:
    from rowgate.report import Report

EXIT_CODES = {"passed": 0, "warned": 0, "failed": 1, "error": 2}
_CHECK_HELP = """\
examples:
  rowgate check                              every datapackage.json and *.rowgate.yaml below here
  rowgate check datapackage.json
  rowgate check orders.csv -c orders.rowgate.yaml
  rowgate check 'exports/*.parquet' -c orders.rowgate.yaml --ref customers=customers.csv
  rowgate check s3://lake/orders -c orders.rowgate.yaml --where "day = '2026-03-01'"
  rowgate check postgresql://db.example.com/shop --table mart.orders -c orders.rowgate.yaml

exit codes: 0 passed or warned, 1 the data failed, 2 could not check"""
_PUBLISH_HELP = """\
examples:
  rowgate publish orders.csv -c orders.rowgate.yaml --to out/orders.parquet --quarantine
  rowgate publish orders.csv -c orders.rowgate.yaml --to out/orders --partition day=2026-03-01
  rowgate publish orders.csv -c orders.rowgate.yaml --to postgresql://db.example.com/shop --to-table mart.orders
  rowgate publish duckdb:///shop.duckdb --query orders.sql -c orders.rowgate.yaml --to-table orders

exit codes: 0 published, 1 the data failed, 2 could not check or write"""


def add_check(commands: Any) -> None:
    check = commands.add_parser(
        "check",
        help="check data against its contract",
        description="Check data against its contract, and name each bad cell.",
        epilog=_CHECK_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    check.set_defaults(command=_check)
    _add_checking(check)
    check.add_argument(
        "--show-sql", action="store_true", help="print the queries that would run in the database, and stop"
    )
    check.add_argument(
        "--changed-since", metavar="REF", help="leave out the tables that are as they were at this git commit"
    )


def add_publish(commands: Any) -> None:
    publish = commands.add_parser(
        "publish",
        help="check data, and write it only if it passes",
        description="Check data and, if it passes, make it visible at the destination in one step.",
        epilog=_PUBLISH_HELP,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    publish.set_defaults(command=_publish)
    add = publish.add_argument_group("destination").add_argument
    add(
        "--to",
        metavar="PATH",
        help="a .parquet, .csv or .jsonl file, a folder of partitions or a Delta table; or a URL",
    )
    add("--to-format", metavar="NAME", help="parquet, csv, tsv, jsonl or delta, if the destination's name does not say")
    add("--to-table", metavar="NAME", help="a table in the database of --to, or else in DATA's")
    add(
        "--mode",
        choices=("replace", "append"),
        help="what becomes of the old rows (default: replace; with --where and no --partition, it must be stated)",
    )
    add(
        "--partition",
        metavar="COLUMN=VALUE",
        type=_named,
        action="append",
        default=[],
        help="write only this partition",
    )
    add("--run-id", metavar="ID", help="names the run; an append that repeats a committed one writes nothing")
    add("--quarantine", action="store_true", help="set bad rows aside in <name>_quarantine, and publish the rest")
    add("--quarantine-to", metavar="DEST", help="another path or table for the quarantine")
    _add_checking(publish)


def add_report(commands: Any) -> None:
    report = commands.add_parser("report", help="draw a stored JSON report in another format")
    report.set_defaults(command=_redraw)
    report.add_argument("file", metavar="FILE", help="what --format json wrote; - for standard input")
    add_options(report, workbook=False)


def _add_checking(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add(
        "data",
        nargs="?",
        metavar="DATA",
        help="a file, folder, glob, URL, Data Package or database URL; - for standard input",
    )
    add(
        "-c",
        "--contract",
        help="a Rowgate or ODCS contract, a Table Schema, a Data Package, a JSON Schema, or module:Class",
    )
    add("--table", metavar="NAME", help="the one table of a database, a Data Package or a folder to use")
    add("--query", metavar="SQL", help="a SELECT, or a .sql file, that gives the rows to check in a database")
    add("--server", metavar="NAME", help="the one of an ODCS contract's servers that holds the data")
    add("--where", metavar="SQL", action="append", help="check only the rows that meet this condition")
    add(
        "--ref",
        metavar="NAME=DATA",
        type=_named,
        action="append",
        default=[],
        help="a table that foreign keys refer to",
    )
    add("--samples", metavar="N", type=int, default=5, help="failing rows to show for each check (default: 5)")
    add("--skip", metavar="ID", action="append", default=[], help="leave out the check with this id")
    add("--now", metavar="DATETIME", help="what CURRENT_DATE and NOW() stand for in rules")
    add(
        "--trust",
        action="store_true",
        help="let descriptors import models, and read URLs and files outside their folder",
    )
    add("--timeout", metavar="SECONDS", type=float, help="stop if the database takes longer than this in all")
    add(
        "--storage-option",
        metavar="NAME=VALUE",
        type=_named,
        action="append",
        default=[],
        help="a setting for s3://, gs:// and az:// URLs, such as endpoint_url or profile",
    )
    add_options(command, workbook=True)


def _named(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError("write a name, = and a value, like customers=customers.csv or day=2026-03-01")
    return name, value


def _check(options: argparse.Namespace) -> int:
    if not options.show_sql:
        return _report(options, partial(rowgate.check, changed_since=options.changed_since))
    sql = rowgate.show_sql(options.data, options.contract, **_arguments(options))
    lines = sql.replace("\r\n", "\n").split("\n")
    print_out("\n".join("\t".join(map(as_text, line.split("\t"))) for line in lines))
    return 0


def _publish(options: argparse.Namespace) -> int:
    if len(partition := dict(options.partition)) < len(options.partition):
        raise RowgateError("--partition names a column twice. A run writes one partition.")
    place = {
        name: getattr(options, name)
        for name in ("to", "to_table", "to_format", "mode", "run_id", "quarantine", "quarantine_to")
    }
    action = partial(rowgate.publish, partition=partition, **place)
    # Without --to, the destination is a table in the input's database.
    return _report(options, action, destination=options.to or options.data, quarantine=options.quarantine_to)


def _report(
    options: argparse.Namespace,
    action: Callable[..., Report],
    *,
    destination: str | None = None,
    quarantine: str | None = None,
) -> int:
    from rowgate.outputs.progress import progress_bar

    inputs = [options.data, options.contract, options.query, *dict(options.ref).values()]
    outputs = Outputs(options, inputs, destination=destination, quarantine=quarantine)
    try:
        with progress_bar() if sys.stderr.isatty() else nullcontext() as progress:
            arguments = {**_arguments(options), "progress": progress, "workbook": options.workbook}
            report = action(options.data, options.contract, **arguments)
    except RowgateError as error:
        if error.report is None:
            with suppress(RowgateError):
                outputs.deliver_error(error)
            raise
        report = error.report
    outputs.deliver(report)
    return EXIT_CODES[report.status]


def _redraw(options: argparse.Namespace) -> int:
    import json

    from rowgate.credentials import require_no_login

    require_no_login(options.file, allows_url=False)
    outputs = Outputs(options, [options.file])
    try:
        stored = json.loads(sys.stdin.buffer.read() if options.file == "-" else Path(options.file).read_bytes())
    except OSError as error:
        raise RowgateError(f"Cannot read {options.file}: {error.strerror}.") from None
    except ValueError, RecursionError:
        raise RowgateError(f"{options.file} is not JSON. Make a report with --format json.") from None
    report = rowgate.Report.from_dict(stored)
    outputs.deliver(report)
    return EXIT_CODES[report.status]


def _arguments(options: argparse.Namespace) -> dict[str, Any]:
    plain = {
        name: getattr(options, name)
        for name in ("table", "query", "server", "samples", "skip", "now", "trust", "timeout")
    }
    where = options.where and " AND ".join(f"({condition}\n)" for condition in options.where)
    return {**plain, "where": where, "refs": dict(options.ref), "storage_options": dict(options.storage_option)}
