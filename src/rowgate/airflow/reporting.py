"""What every operator does with its report: the log, XCom, the task's state and OpenLineage."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from rowgate.airflow.failures import bad_data
from rowgate.airflow.stopping import stoppably
from rowgate.cancellation import Cancellation
from rowgate.errors import DataFailed, RowgateError

if TYPE_CHECKING:
    from airflow.providers.common.sql.hooks.sql import DbApiHook
    from airflow.providers.openlineage.extractors import OperatorLineage
    from airflow.sdk import Context

    from rowgate.airflow.lineage import Subject
    from rowgate.report import Report

_LEVELS = {"passed": logging.INFO, "warned": logging.WARNING}


class ReportingOperator(BaseOperator):
    template_fields: Sequence[str] = ("conn_id", "database", "hook_params")
    ui_color = "#e3f1e6"

    def __init__(
        self,
        *,
        conn_id: str | None = None,
        database: str | None = None,
        hook_params: dict[str, Any] | None = None,
        retry_on_failure: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.conn_id, self.database, self.hook_params = conn_id, database, hook_params or {}
        self.retry_on_failure = retry_on_failure
        self._cancellation: Cancellation | None = None
        self._report: Report | None = None

    def measure(self, context: Context, cancellation: Cancellation) -> Report:
        raise NotImplementedError

    def subject(self) -> Subject:
        """What the task read and wrote."""
        raise NotImplementedError

    def get_db_hook(self) -> DbApiHook:
        from rowgate.airflow.connections import open_hook

        return open_hook(self.conn_id, self.database, self.hook_params)

    def execute(self, context: Context) -> dict[str, Any]:
        return self.conclude(context, self.measure)

    def conclude(self, context: Context, measure: Callable[[Context, Cancellation], Report]) -> dict[str, Any]:
        cancellation = self._cancellation = Cancellation()
        self._report = None
        try:
            report = stoppably(lambda: measure(context, cancellation), cancellation)
        except RowgateError as error:
            if error.report is None:
                raise
            report = error.report
            if not isinstance(error, DataFailed):
                self._push(context, self._tell(report))
                raise
        summary = self._tell(report)
        if report.ok:
            return summary
        self._push(context, summary)
        raise bad_data(report, self.retry_on_failure)

    def _tell(self, report: Report) -> dict[str, Any]:
        from rowgate.outputs.bounded import bounded
        from rowgate.outputs.terminal import render

        self._report = report
        self.log.log(_LEVELS.get(report.status, logging.ERROR), "%s", render(report, observed=True))
        return bounded(report)

    def _push(self, context: Context, summary: dict[str, Any]) -> None:
        """Airflow stores only what a task returns."""
        if self.do_xcom_push and context and "ti" in context:
            context["ti"].xcom_push(key="return_value", value=summary)

    def on_kill(self) -> None:
        if self._cancellation:
            self._cancellation.cancel()

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> OperatorLineage[Any, Any]:
        """The provider calls this after a failure too."""
        from rowgate.airflow.lineage import lineage

        return lineage(self._report, self.subject())
