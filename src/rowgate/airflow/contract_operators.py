"""`rg.check` and `rg.publish` as tasks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import XComArg

import rowgate as rg
from rowgate.airflow.reporting import ReportingOperator
from rowgate.cancellation import Cancellation
from rowgate.errors import ContractError

if TYPE_CHECKING:
    from airflow.sdk import Context

    from rowgate.airflow.lineage import Subject
    from rowgate.report import Report

_Path = str | os.PathLike[str]


class RowgateCheckOperator(ReportingOperator):
    """Checks a table, a query or a file against a contract.

    Args:
        contract: A path from the DAG's folder, a dict, a Pydantic model or a `Contract`.
        conn_id: The connection to PostgreSQL, MySQL, SQLite or BigQuery.
        table: The table. It is the contract's name if there is no query and no path.
        query: A SELECT, or a .sql file.
        path: A file, a folder, a glob, a Delta table or a Data Package, by its path or its URL.
        storage_conn_id: The connection for s3://, gs:// or az:// URLs, or a list with one for each cloud. If there is
            no database, `conn_id` can name it.
        retry_on_failure: If False, bad data fails the task at once. Other failures are still retried.
        maximum_bytes_billed: The most that BigQuery may bill, for all the queries.

    `where`, `refs`, `samples`, `skip`, `now`, `timeout`, `trust` and `storage_options` are those of `rg.check`.
    """

    template_fields: Sequence[str] = (
        "table",
        "query",
        "path",
        "where",
        "refs",
        "now",
        "storage_conn_id",
        *ReportingOperator.template_fields,
    )
    template_ext: Sequence[str] = (".sql",)
    template_fields_renderers: ClassVar[dict[str, str]] = {"query": "sql", "where": "sql"}
    shallow_copy_attrs: Sequence[str] = ("contract",)

    def __init__(
        self,
        *,
        contract: Any = None,
        table: str | None = None,
        query: _Path | None = None,
        path: _Path | None = None,
        where: str | None = None,
        refs: Mapping[str, Any] | None = None,
        samples: int = 5,
        skip: Iterable[str] = (),
        now: datetime | str | None = None,
        timeout: float | None = None,
        trust: bool = False,
        maximum_bytes_billed: int | None = None,
        storage_conn_id: str | Sequence[str] | None = None,
        storage_options: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if query is not None and (table is not None or path is not None):
            raise ContractError("Give a table, a query or a path, and not two of them.")
        if contract is None and path is None:
            raise ContractError("Name the contract, with contract=.")
        if self.conn_id is None and query is not None:
            raise ContractError("A query needs a connection. Name it with conn_id.")
        self.contract, self.table, self.query, self.path = contract, table, _as_template(query), _as_template(path)
        refs = {name: _as_template(data) for name, data in refs.items()} if isinstance(refs, Mapping) else refs
        self.where, self.refs, self.samples, self.skip, self.now = where, refs, samples, skip, now
        self.timeout, self.trust, self.maximum_bytes_billed = timeout, trust, maximum_bytes_billed
        self.storage_conn_id, self.storage_options = storage_conn_id, storage_options
        self._checked_table: str | None = None
        self._given = [
            name for name in ("table", "query", "path", "where", "storage_conn_id") if getattr(self, name) is not None
        ]
        if self.get_dag():
            XComArg.apply_upstream_relationship(self, contract)

    def measure(self, context: Context, cancellation: Cancellation) -> Report:
        with self._opened(context, cancellation, needs_database=self.path is None) as (arguments, _):
            return rg.check(**arguments)

    @contextmanager
    def _opened(self, context: Context, cancellation: Cancellation, needs_database: bool) -> Iterator[Any]:
        """The arguments of `rg.check`, and a function from a name to a table in the connection's database."""
        for name in self._given:  # or a task that returned nothing would widen what is checked or replaced
            if not (value := getattr(self, name)) or not str(value).strip():
                raise ContractError(f"`{name}` is empty, once rendered.")
        contract = self._load_contract(context)
        arguments = {
            name: getattr(self, name) for name in ("where", "refs", "samples", "skip", "now", "timeout", "trust")
        }
        arguments |= {"data": self.path, "contract": contract, "table": self.table, "cancellation": cancellation}
        arguments["storage_options"], conn_id = self._storage(getattr(contract, "source", None))
        if conn_id is None and self.path is None and getattr(contract, "source", "") is None:
            raise ContractError("Name the rows to check: conn_id with a table or a query, or a path.")
        referred = self._referred_tables(contract) if self.path else {}
        if conn_id is None or not (needs_database or referred):
            yield arguments, None
            return
        from rowgate.airflow.connections import connected

        with connected(self.get_db_hook(), cancellation) as (database, options):
            if self.maximum_bytes_billed is not None:
                options["maximum_bytes_billed"] = self.maximum_bytes_billed
            if self.query is not None:
                arguments["data"] = rg.query(database, self.query, **options)
            elif self.path is None:
                self._checked_table = self.table or rg.load(contract).stored_name
                if not self._checked_table:
                    raise ContractError("Name the rows to check, with table, query or path.")
                arguments |= {"data": rg.table(database, self._checked_table, **options), "table": None}
            if referred:
                tables = {name: rg.table(database, table, **options) for name, table in referred.items()}
                arguments["refs"] = {**(self.refs or {}), **tables}
            yield arguments, lambda name: rg.table(database, name, **options)

    def _storage(self, source: str | None) -> tuple[dict[str, Any], str | None]:
        """The storage options, and `conn_id` unless it is the object store's alone."""
        from rowgate.airflow import storage

        given, conn_id = self.storage_conn_id, self.conn_id
        named = [given] if isinstance(given, str) else list(given or ())
        places = [self.path or source, *(getattr(self, name, None) for name in ("to", "quarantine_to"))]
        if conn_id and not named and storage.serves(conn_id, [*places, *(self.refs or {}).values()]):
            named = [conn_id]
            in_database = self.query or getattr(self, "to_table", None) or (self.table and not self.path)
            conn_id = None if storage.holds_objects_only(conn_id) and not in_database else conn_id
        return {**storage.options_of(named), **(self.storage_options or {})}, conn_id

    def _referred_tables(self, contract: Any) -> dict[str, str]:
        """The tables in the database that a file's foreign keys refer to."""
        from rowgate.tables.discovery import names_a_table

        named = [key.references.table for key in getattr(contract, "foreign_keys", ())]
        # A destination table finds the others beside itself.
        own = (
            {} if getattr(self, "to_table", None) else {name: name for name in named if name and name != contract.name}
        )
        return {name: data for name, data in {**own, **(self.refs or {})}.items() if names_a_table(data)}

    def _load_contract(self, context: Context) -> Any:
        """It is not a template field, because Airflow would call a model's class."""
        from rowgate.airflow.contracts import Contracts

        dag = self.get_dag()
        environment = dag.get_template_env(force_sandboxed=True) if dag else self.get_template_env()
        folders = [dag.folder, *(dag.template_searchpath or ())] if dag else []
        values = dict(context.items())
        return Contracts(folders, lambda text: environment.from_string(text).render(values), context).load(
            self.contract, self.table or getattr(self, "to_table", None)
        )

    def subject(self) -> Subject:
        from rowgate.airflow.lineage import Subject

        query = f"SELECT * FROM {self._checked_table}" if self._checked_table else self.query
        return Subject(self.get_db_hook() if query else None, query=query, path=self.path)


class RowgatePublishOperator(RowgateCheckOperator):
    """Checks the rows and, if they pass, makes them visible at the destination in one step.

    Args:
        to_table: A table in the database of `conn_id`.
        to: A file, a folder of partitions or a Delta table, by its path or its URL.
        run_id: By default, it names this task in this run of the DAG, so a retried append writes nothing twice.

    `to_format`, `mode`, `partition`, `quarantine` and `quarantine_to` are those of `rg.publish`.
    """

    template_fields: Sequence[str] = (
        *("to", "to_table", "mode", "partition", "quarantine_to", "run_id"),
        *RowgateCheckOperator.template_fields,
    )

    def __init__(
        self,
        *,
        to: _Path | None = None,
        to_table: str | None = None,
        to_format: str | None = None,
        mode: str | None = None,
        partition: Mapping[str, Any] | None = None,
        quarantine: bool = False,
        quarantine_to: _Path | None = None,
        run_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if (to is None) == (to_table is None):
            raise ContractError("Name one destination: a table with to_table, or a path with to.")
        if to_table is not None and self.conn_id is None:
            raise ContractError("A destination table needs a connection. Name it with conn_id.")
        self.to, self.to_table, self.mode, self.partition = _as_template(to), to_table, mode, partition
        self.quarantine, self.quarantine_to, self.run_id = quarantine, _as_template(quarantine_to), run_id
        self.to_format = to_format
        self._given += [
            name for name in ("to", "to_table", "partition", "quarantine_to", "run_id") if getattr(self, name)
        ]

    def measure(self, context: Context, cancellation: Cancellation) -> Report:
        own = {name: getattr(self, name) for name in ("to_format", "mode", "partition", "quarantine", "quarantine_to")}
        run_id = self._task_run(context) if self.run_id is None else str(self.run_id)
        with self._opened(context, cancellation, self.path is None or self.to is None) as (arguments, table):
            to = self.to if self.to_table is None else table(self.to_table)
            return rg.publish(**arguments, **own, to=to, run_id=run_id)

    def _task_run(self, context: Any) -> str:
        """The DAG run's id alone would make a second task's append look like a retry of the first's."""
        index, loop = context["ti"].map_index, context.get("loop")
        mapped = f"[{index}]" if index is not None and index >= 0 else ""
        return f"{self.dag_id}/{context['run_id']}/{self.task_id}{mapped}{f'/{loop.index}' if loop else ''}"

    def subject(self) -> Subject:
        from dataclasses import replace

        read = super().subject()
        hook = self.get_db_hook() if self.to_table else read.hook
        return replace(read, hook=hook, to_table=self.to_table, to=self.to)


def _as_template(path: Any) -> Any:
    """Airflow renders text, but not a Path."""
    return str(path) if isinstance(path, os.PathLike) else path
