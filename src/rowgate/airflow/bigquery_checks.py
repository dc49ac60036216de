"""Drop-ins for the BigQuery check operators of Airflow's Google provider."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import conf

from rowgate.airflow import sql_checks
from rowgate.airflow.bigquery_jobs import Jobs, bigquery_hook
from rowgate.cancellation import Cancellation
from rowgate.errors import SourceError

if TYPE_CHECKING:
    from airflow.sdk import Context

    from rowgate.report import Report

_TEMPLATED = ("gcp_conn_id", "project_id", "impersonation_chain", "labels")


class _InBigQuery(sql_checks.SQLChecks):
    query_params: list[Any] | None = None

    def __init__(
        self,
        *,
        gcp_conn_id: str = "google_cloud_default",
        project_id: str | None = None,
        use_legacy_sql: bool = True,
        location: str | None = None,
        impersonation_chain: str | Sequence[str] | None = None,
        labels: dict[str, str] | None = None,
        encryption_configuration: dict[str, Any] | None = None,
        deferrable: bool | None = None,
        poll_interval: float = 4.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.gcp_conn_id, self.project_id, self.location = gcp_conn_id, project_id, location
        self.use_legacy_sql = use_legacy_sql
        self.impersonation_chain, self.labels = impersonation_chain, labels
        self.encryption_configuration, self.poll_interval = encryption_configuration, poll_interval
        by_default = conf.getboolean("operators", "default_deferrable", fallback=False)
        self.deferrable = by_default if deferrable is None else deferrable

    @property
    def source(self) -> str:
        return self.gcp_conn_id

    def get_db_hook(self) -> Any:
        own = {"location": self.location, "labels": self.labels, "impersonation_chain": self.impersonation_chain}
        given = {name: value for name, value in own.items() if value is not None}
        return bigquery_hook(gcp_conn_id=self.gcp_conn_id, use_legacy_sql=self.use_legacy_sql, **given)

    def measure(self, context: Context, cancellation: Cancellation, job_ids: Sequence[str] = ()) -> Report:
        if getattr(self, "parameters", None) is not None:  # only the hook's cursor binds these
            return super().measure(context, cancellation)
        settings = {"destinationEncryptionConfiguration": self.encryption_configuration}
        settings |= {"queryParameters": self.query_params}  # type: ignore[dict-item]
        defer = self._wait_in_triggerer if self.deferrable else None
        jobs = Jobs(self.get_db_hook(), cancellation, self.project_id, settings, list(job_ids), defer)
        try:
            return self.judge(jobs.fetch, "bigquery")
        finally:
            if jobs.ids and self.do_xcom_push and context and "ti" in context and not job_ids:
                context["ti"].xcom_push(key="job_id", value=jobs.ids[0])

    def _wait_in_triggerer(self, job: Any, job_ids: list[str]) -> None:
        from airflow.providers.google.cloud.triggers.bigquery import BigQueryInsertJobTrigger

        trigger = BigQueryInsertJobTrigger(
            conn_id=self.gcp_conn_id,
            job_id=job.job_id,
            project_id=job.project,
            location=job.location,
            poll_interval=self.poll_interval,
            impersonation_chain=self.impersonation_chain,
        )
        kwargs = {"job_ids": job_ids}
        self.defer(trigger=trigger, method_name="execute_complete", kwargs=kwargs, timeout=self.execution_timeout)

    def execute_complete(self, context: Context, event: dict[str, Any], job_ids: Sequence[str]) -> dict[str, Any]:
        """The trigger only waits. The verdict comes from the same code as without it."""
        if event["status"] != "success":
            raise SourceError(f"BigQuery said: {event['message']}")
        return self.conclude(context, partial(self.measure, job_ids=job_ids))


class BigQueryCheckOperator(_InBigQuery, sql_checks.SQLCheckOperator):
    template_fields: Sequence[str] = (*sql_checks.SQLCheckOperator.template_fields, *_TEMPLATED, "query_params")

    def __init__(self, *, query_params: list[Any] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query_params = query_params


class BigQueryValueCheckOperator(_InBigQuery, sql_checks.SQLValueCheckOperator):
    template_fields: Sequence[str] = (*sql_checks.SQLValueCheckOperator.template_fields, *_TEMPLATED)


class BigQueryIntervalCheckOperator(_InBigQuery, sql_checks.SQLIntervalCheckOperator):
    template_fields: Sequence[str] = (*sql_checks.SQLIntervalCheckOperator.template_fields, *_TEMPLATED)


class BigQueryColumnCheckOperator(_InBigQuery, sql_checks.SQLColumnCheckOperator):
    template_fields: Sequence[str] = (*sql_checks.SQLColumnCheckOperator.template_fields, *_TEMPLATED)


class BigQueryTableCheckOperator(_InBigQuery, sql_checks.SQLTableCheckOperator):
    template_fields: Sequence[str] = (*sql_checks.SQLTableCheckOperator.template_fields, *_TEMPLATED)
