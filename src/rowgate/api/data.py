"""The functions that Python users call on data."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from rowgate.api.options import Options
from rowgate.cancellation import Cancellation
from rowgate.databases.spark_frames import in_spark, require_outside_spark
from rowgate.databases.urls import is_database
from rowgate.errors import ContractError
from rowgate.loaders import ContractLike, load
from rowgate.report import Report
from rowgate.run import Progress, Run
from rowgate.tables.mistakes import require_named
from rowgate.wording import listing, quote, suggestion

if TYPE_CHECKING:
    from rowgate.gate.splitting import Split


def check(
    data: Any = None,
    contract: ContractLike | None = None,
    *,
    where: str | None = None,
    refs: Mapping[str, Any] | None = None,
    table: str | None = None,
    query: str | None = None,
    server: str | None = None,
    samples: int = 5,
    skip: Iterable[str] = (),
    now: datetime | str | None = None,
    trust: bool = False,
    timeout: float | None = None,
    progress: Progress | None = None,
    cancellation: Cancellation | None = None,
    workbook: str | os.PathLike[str] | None = None,
    changed_since: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Report:
    """Check data against a contract. Bad data gives a report; being unable to check raises a RowgateError.

    Args:
        data: A path, folder, glob or URL; a Polars, pandas, Arrow or Spark frame; an iterable of dicts; a
            Data Package; or `rg.table(...)` or `rg.query(...)`. If left out, the contract's `source`.
        contract: A path, a dict, a Pydantic model or a `Contract`. A Data Package needs none.
        where: A SQL condition that picks the rows to check.
        refs: The tables that foreign keys refer to, by name.
        table: The one table of a database, a Data Package or a folder to use.
        query: A SELECT that gives the rows to check, if `data` is a database URL.
        server: The one of an ODCS contract's servers that holds the data.
        samples: How many failing rows to show for each check.
        skip: The ids of checks to leave out.
        now: What CURRENT_DATE and NOW() stand for in rules.
        trust: Let descriptors and discovered contracts read URLs and files outside their folder.
        timeout: The seconds that a database may take, for all its queries.
        progress: Called with a table's name, the rows checked so far, and the share done if it is known.
        cancellation: Lets another thread stop the work.
        workbook: An .xlsx file for the rejected rows, with each bad cell marked.
        changed_since: A git commit. Tables that are as they were then are not checked.
        storage_options: Credentials and endpoints for s3://, gs:// and az:// URLs, if the usual ones will not do.
    """
    options = Options(
        where, refs, table, query, server, samples, skip, now, trust, timeout, progress, cancellation, storage_options
    )
    with options.run(data, contract) as run:
        if changed_since is not None:
            from rowgate.tables.changes import unchanged_tables

            run = replace(run, unchanged=unchanged_tables(run.tables, run.refs, changed_since))
        report = _with_workbook(workbook, run, Run.report)
    if report.status == "error":
        report.raise_if_failed()
    return report


def split(data: Any, contract: ContractLike, *, run_id: str | None = None, **options: Any) -> Split:
    """Part rows into the valid and the rejected, in memory or in Spark. Returns both, and the report.

    Frames come back in their own library, records as lists, and files as Polars frames. The other options are those of
    `check`, except `where`: every row is in one part or the other.
    """
    from rowgate.gate import splitting

    if options.get("where") is not None:
        raise ContractError("split gives every row back, so it takes no `where`. Filter the rows first.")
    if in_spark(data):
        from rowgate.gate import spark_splitting

        with _options(options).run(data, contract) as run:
            return spark_splitting.split(run, _run_id(run_id))
    rows = splitting.settled(data, load(contract, table=options.get("table")))
    with _options(options).run(rows, contract) as run:
        valid, rejected, report = splitting.split(run, rows, _run_id(run_id))
    if hasattr(data, "collect_batches"):
        valid, rejected = valid.lazy(), rejected.lazy()
    return splitting.Split(valid, rejected, report)


def publish(
    data: Any = None,
    contract: ContractLike | None = None,
    *,
    to: Any = None,
    to_table: str | None = None,
    to_format: str | None = None,
    mode: str | None = None,
    partition: Mapping[str, Any] | None = None,
    run_id: str | None = None,
    quarantine: bool = False,
    quarantine_to: Any = None,
    workbook: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Report:
    """Check data and, if it passes, make it visible at the destination in one step. Otherwise raise DataFailed.

    Args:
        to: A Parquet, CSV or JSON Lines file, a folder of partitions or a Delta table, by its path or its URL;
            `rg.table(...)`; or a database URL.
        to_table: A table in the database of `to` or, without `to`, in the data's.
        to_format: "parquet", "csv", "tsv", "jsonl" or "delta", if the destination's name does not say.
        mode: "replace" or "append". The default is "replace", but with `where`, no `partition` and a destination that
            has rows, it must be stated.
        partition: The one partition to write, like {"day": day}.
        run_id: Names the run in the quarantine. An append that repeats a committed one writes nothing, and raises
            DestinationError unless its rows are the same and still in the destination.
        quarantine: Set bad rows aside in `<name>_quarantine`, and publish the rest.
        quarantine_to: Another path or table for the quarantine.
        options: Those of `check`.
    """
    from rowgate.gate.publishing import Request, publish_one

    require_outside_spark(data, to, quarantine_to)
    require_named(destination=to, quarantine=quarantine_to)
    if mode not in (None, "replace", "append"):
        raise ContractError(f'`mode` is "replace" or "append", not {quote(mode)}.')
    if not isinstance(quarantine, bool):
        raise ContractError("`quarantine` is True or False. To say where it goes, pass quarantine_to.")
    if not isinstance(partition, Mapping | None):
        raise ContractError('`partition` is a dict, like {"day": day}.')
    aside = quarantine if quarantine_to is None else quarantine_to
    request = Request(
        to=to,
        to_table=to_table,
        to_format=to_format,
        quarantine=aside,
        mode=mode,
        partition=partition or {},
        run_id=_run_id(run_id),
        named_by_caller=run_id is not None,
    )
    with _options(options).run(data, contract) as run:
        if to_table is None and is_database(to) and run.only not in (None, *(table.name for table in run.tables)):
            names = listing(quote(table.name) for table in run.tables)
            raise ContractError(
                f"There is no table {quote(run.only)} to read, only {names}."
                " Name the destination's table with --to-table or to_table=."
            )
        report = _with_workbook(workbook, run, lambda run: publish_one(run, request), to, quarantine_to)
    report.raise_if_failed()
    return report


def _with_workbook(
    path: Any, run: Run, work: Callable[[Run], Report], destination: Any = None, quarantine: Any = None
) -> Report:
    if path is None:
        return work(run)
    from rowgate.gate.collecting import Collector
    from rowgate.outputs import files, workbook
    from rowgate.outputs.protected_paths import list_protected_paths, require_outside_datasets

    if not str(path).lower().endswith(".xlsx"):
        raise ContractError("The name of a workbook ends in .xlsx.")
    read = [path for table in (*run.tables, *run.refs.values()) for path in table.paths]
    protected_paths = list_protected_paths(destination=destination, quarantine=quarantine)
    require_outside_datasets(path, protected_paths)
    files.require_apart(path, read)
    files.require_replaceable(path)
    if any(files.is_within(path, place) for place in read):
        raise ContractError(f"{path} would be read as a part of the data. Put the workbook elsewhere.")
    report = work(replace(run, collector=(collector := Collector())))
    require_outside_datasets(path, protected_paths)  # some aliases only show once the destination exists
    files.write(path, workbook.render(report, collector.sheets))
    return report


def _run_id(given: str | None) -> str:
    if given is None:
        return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}"
    if not isinstance(given, str) or not given.isprintable() or not 0 < len(given) <= 1_000:
        raise ContractError("A run id is one line of text, of at most 1,000 characters.")
    return given


def _options(given: Mapping[str, Any]) -> Options:
    if unknown := sorted(given.keys() - Options.__dataclass_fields__.keys()):
        known = [
            *Options.__dataclass_fields__,
            "partition",
            "quarantine",
            "quarantine_to",
            "run_id",
            "to_format",
            "to_table",
        ]
        raise ContractError(f"There is no option {quote(unknown[0])}.{suggestion(unknown[0], known)}")
    return Options(**given)


def show_sql(data: Any = None, contract: ContractLike | None = None, **options: Any) -> str:
    """The queries that `check` would start with, given the same arguments. None of them is run."""
    with _options(options).run(data, contract) as run:
        statements = [f"{statement};" for _, queries in run.statements() for statement in queries]
    return "\n\n".join([*statements, "-- Further queries count and fetch the rows of the checks that fail."])
