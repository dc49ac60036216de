"""What Airflow reads from the `apache_airflow_provider` entry point."""

from typing import Any

from rowgate import __version__


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "rowgate",
        "name": "Rowgate",
        "description": "Data-quality checks and gates as tasks, and Pydantic models between tasks.",
        "versions": [__version__],
        "task-decorators": [{"name": "rowgate", "class-name": "rowgate.airflow.decorator.rowgate_task"}],
    }
