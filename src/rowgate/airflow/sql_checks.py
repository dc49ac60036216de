"""Drop-ins for the check operators of Airflow's common-sql provider."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, SupportsAbs

from rowgate.airflow.reporting import ReportingOperator
from rowgate.cancellation import Cancellation
from rowgate.errors import ContractError
from rowgate.sql_checks import columns, intervals, queries, tables
from rowgate.sql_checks.results import Fetch, Rows, report, require_policy
from rowgate.sql_checks.scans import Scans, clause_of

if TYPE_CHECKING:
    from airflow.sdk import Context

    from rowgate.airflow.lineage import Subject
    from rowgate.report import Report


class SQLChecks(ReportingOperator):
    """`on_fail` is "block" or "warn", for each check that does not have its own."""

    def __init__(self, *, on_fail: str = "block", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_policy(on_fail)
        self.on_fail = on_fail

    def judge(self, fetch: Fetch, dialect: str) -> Report:
        raise NotImplementedError

    def reads(self) -> str:
        """A query that names the tables under check."""
        raise NotImplementedError

    @property
    def source(self) -> str:
        return str(self.conn_id)

    def measure(self, context: Context, cancellation: Cancellation) -> Report:
        from rowgate.airflow.bigquery_jobs import Jobs
        from rowgate.airflow.connections import dialect_of, is_bigquery, read_rows

        hook, parameters = self.get_db_hook(), getattr(self, "parameters", None)
        if is_bigquery(hook) and parameters is None:  # its `get_records` cannot be cancelled, and needs a location
            return self.judge(Jobs(hook, cancellation).fetch, dialect_of(hook))
        return self.judge(lambda sql: read_rows(hook, sql, parameters, cancellation), dialect_of(hook))

    def subject(self) -> Subject:
        from rowgate.airflow.lineage import Subject

        return Subject(self.get_db_hook(), query=self.reads())


class _OfTable(SQLChecks):
    def __init__(self, *, table: str, partition_clause: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(partition_clause, str) and ";" in partition_clause:
            raise ContractError("partition_clause is a condition, and cannot hold a semicolon.")
        self.table, self.partition_clause = table, partition_clause

    def scans(self, fetch: Fetch) -> Scans:
        return Scans(fetch, self.table, clause_of(self.partition_clause))

    def reads(self) -> str:
        return f"SELECT * FROM {self.table}"


class SQLColumnCheckOperator(_OfTable):
    """Bounds on the nulls, distinct values, duplicates, minimum and maximum of columns, read in one scan."""

    template_fields: Sequence[str] = ("table", "partition_clause", "column_mapping", *SQLChecks.template_fields)
    template_fields_renderers: ClassVar[dict[str, str]] = {"column_mapping": "json"}

    def __init__(
        self, *, column_mapping: columns.ColumnMapping, accept_none: bool | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if isinstance(column_mapping, Mapping):  # else another task gives it
            columns.require_valid(column_mapping)
        self.column_mapping, self.accept_none = column_mapping, accept_none

    def judge(self, fetch: Fetch, dialect: str) -> Report:
        return columns.check_columns(
            self.scans(fetch), self.column_mapping, self.source, self.accept_none, self.on_fail
        )


class SQLTableCheckOperator(_OfTable):
    """Named statements that must be true of each row or of the table, read in one scan."""

    template_fields: Sequence[str] = ("table", "partition_clause", "checks", *SQLChecks.template_fields)
    template_fields_renderers: ClassVar[dict[str, str]] = {"checks": "json"}

    def __init__(self, *, checks: tables.Checks, accept_none: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if isinstance(checks, Mapping):
            tables.require_valid(checks)
        self.checks, self.accept_none = checks, accept_none

    def judge(self, fetch: Fetch, dialect: str) -> Report:
        return tables.check_table(self.scans(fetch), self.checks, self.source, dialect, self.accept_none, self.on_fail)


class _OfQuery(SQLChecks):
    template_fields: Sequence[str] = ("sql", *SQLChecks.template_fields)
    template_ext: Sequence[str] = (".hql", ".sql")
    template_fields_renderers: ClassVar[dict[str, str]] = {"sql": "sql"}

    def __init__(self, *, sql: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sql = sql

    def rows(self, fetch: Fetch) -> Rows:
        if not isinstance(self.sql, str):
            raise ContractError("`sql` is one query, in a string.")
        return fetch(self.sql)

    def reads(self) -> str:
        return self.sql


class SQLCheckOperator(_OfQuery):
    """A query must give rows, and every value in them must be true."""

    def __init__(self, *, parameters: Iterable[Any] | Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.parameters = parameters

    def judge(self, fetch: Fetch, dialect: str) -> Report:
        return report("query", self.source, [queries.all_true(self.rows(fetch), self.task_id, self.on_fail)])


class SQLValueCheckOperator(_OfQuery):
    """A query must give rows, and every value in them must be `pass_value`, give or take a share of it."""

    template_fields: Sequence[str] = ("pass_value", *_OfQuery.template_fields)

    def __init__(
        self,
        *,
        pass_value: Any,
        tolerance: Any = None,
        parameters: Iterable[Any] | Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.pass_value, self.tolerance, self.parameters = pass_value, tolerance, parameters

    def judge(self, fetch: Fetch, dialect: str) -> Report:
        tolerance = queries.as_number(self.tolerance)
        unused = tolerance is None and self.tolerance is not None
        notes = [f"The tolerance {self.tolerance} has no effect. Write it as a share, like 0.1."] * unused
        result = queries.all_equal(self.rows(fetch), self.task_id, self.on_fail, str(self.pass_value), tolerance)
        return report("query", self.source, [result], notes=notes)


class SQLThresholdCheckOperator(_OfQuery):
    """A query's first column must lie between two thresholds, each a number or another query."""

    template_fields: Sequence[str] = ("min_threshold", "max_threshold", *_OfQuery.template_fields)

    def __init__(self, *, min_threshold: Any, max_threshold: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.min_threshold, self.max_threshold = min_threshold, max_threshold

    def judge(self, fetch: Fetch, dialect: str) -> Report:
        found = self.rows(fetch)
        rows = Rows(found.names, list(found.rows))
        low, high = (queries.bound_of(bound, fetch) for bound in (self.min_threshold, self.max_threshold))
        result = queries.all_between(rows, self.task_id, self.on_fail, low, high)
        measured = {"result": (rows.first() or [None])[0], "min_threshold": low, "max_threshold": high}
        self.push({**measured, "task_id": self.task_id, "within_threshold": result.status == "passed"})
        return report("query", self.source, [result])

    def push(self, meta_data: dict[str, Any]) -> None:
        """A subclass can send the figures elsewhere."""


class SQLIntervalCheckOperator(SQLChecks):
    """The metrics of the run's day must be near those of an earlier day."""

    template_fields: Sequence[str] = ("table", "date_filter_column", "metrics", "days", *SQLChecks.template_fields)

    def __init__(
        self,
        *,
        table: str,
        metrics_thresholds: Mapping[str, Any],
        date_filter_column: str | None = "ds",
        days_back: SupportsAbs[int] = -7,
        ratio_formula: str | None = "max_over_min",
        ignore_zero: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        intervals.require_valid(metrics_thresholds, ratio_formula)
        self.table, self.metrics_thresholds, self.date_filter_column = table, metrics_thresholds, date_filter_column
        self.days_back, self.ratio_formula, self.ignore_zero = -abs(days_back), ratio_formula, ignore_zero
        self.metrics = list(metrics_thresholds)  # Airflow does not render a dict's keys
        self.days = ["{{ ds }}", f"{{{{ macros.ds_add(ds, {self.days_back}) }}}}"]

    def judge(self, fetch: Fetch, dialect: str) -> Report:
        day, earlier = self.days
        formula, column = str(self.ratio_formula), str(self.date_filter_column)
        interval = intervals.Interval(self.table, column, day, earlier, formula, self.ignore_zero)
        thresholds = dict(zip(map(str, self.metrics), self.metrics_thresholds.values(), strict=True))
        return report(self.table, self.source, interval.check(fetch, thresholds, self.on_fail))

    def reads(self) -> str:
        return f"SELECT * FROM {self.table}"
