"""Runs the drop-ins' queries as BigQuery jobs, which can be cancelled, and waited for in the triggerer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rowgate.cancellation import Cancellation
from rowgate.errors import ContractError
from rowgate.sql_checks.results import Rows


def bigquery_hook(**params: Any) -> Any:
    try:
        from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
    except ModuleNotFoundError as error:
        raise ContractError(
            f"This needs {error.name}. Install it with: pip install apache-airflow-providers-google"
        ) from None
    return BigQueryHook(**params)


@dataclass
class Jobs:
    """A deferred task starts again from its first query, and finds the jobs that have run in `ids`."""

    hook: Any
    cancellation: Cancellation
    project_id: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # of each query
    ids: list[str] = field(default_factory=list)
    defer: Callable[[Any, list[str]], None] | None = None
    _taken: int = 0

    def fetch(self, sql: str) -> Rows:
        place = {"project_id": self.project_id or self.hook.project_id, "location": self.hook.location}
        self.cancellation.raise_if_requested()
        if self._taken < len(self.ids):
            job = self.hook.get_job(job_id=self.ids[self._taken], **place)
        else:
            job = self.hook.insert_job(configuration=self._configuration(sql), nowait=True, **place)
            self.ids.append(job.job_id)
            if self.defer and not job.done():
                self.defer(job, self.ids)
        self._taken += 1
        with self.cancellation.calling(job.cancel):
            rows = job.result()
        return Rows([column.name for column in rows.schema], (row.values() for row in rows))

    def _configuration(self, sql: str) -> dict[str, Any]:
        hook = self.hook
        given = {name: value for name, value in self.settings.items() if value}
        own = {"query": sql, "useLegacySql": hook.use_legacy_sql, "priority": hook.priority, **given}
        labels = {"labels": hook.labels} if hook.labels else {}
        return {**hook.api_resource_configs, **labels, "query": {**hook.api_resource_configs.get("query", {}), **own}}
