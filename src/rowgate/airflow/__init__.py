"""Rowgate in Airflow: checks and gates as tasks, drop-in SQL check operators, and `@task.rowgate`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rowgate.airflow.bigquery_checks import (
        BigQueryCheckOperator,
        BigQueryColumnCheckOperator,
        BigQueryIntervalCheckOperator,
        BigQueryTableCheckOperator,
        BigQueryValueCheckOperator,
    )
    from rowgate.airflow.contract_operators import RowgateCheckOperator, RowgatePublishOperator
    from rowgate.airflow.sql_checks import (
        SQLCheckOperator,
        SQLColumnCheckOperator,
        SQLIntervalCheckOperator,
        SQLTableCheckOperator,
        SQLThresholdCheckOperator,
        SQLValueCheckOperator,
    )

__all__ = [
    "BigQueryCheckOperator",
    "BigQueryColumnCheckOperator",
    "BigQueryIntervalCheckOperator",
    "BigQueryTableCheckOperator",
    "BigQueryValueCheckOperator",
    "RowgateCheckOperator",
    "RowgatePublishOperator",
    "SQLCheckOperator",
    "SQLColumnCheckOperator",
    "SQLIntervalCheckOperator",
    "SQLTableCheckOperator",
    "SQLThresholdCheckOperator",
    "SQLValueCheckOperator",
]
# Loaded on first use, since Airflow asks for the provider's description while it is itself being imported.
_HOMES = {"BigQuery": "bigquery_checks", "Rowgate": "contract_operators", "SQL": "sql_checks"}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'rowgate.airflow' has no attribute {name!r}")
        (home,) = (home for prefix, home in _HOMES.items() if name.startswith(prefix))
        try:
            import_module("airflow.sdk")
        except ModuleNotFoundError as error:
            if not (error.name or "").startswith("airflow"):
                raise
            raise ImportError(f"{name} needs Airflow. Install it with: pip install 'rowgate[airflow]'") from None
        return getattr(import_module(f"rowgate.airflow.{home}"), name)
