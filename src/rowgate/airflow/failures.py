"""How bad data fails a task. A callback finds the report in `context["exception"].report`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk.exceptions import AirflowException, AirflowFailException

from rowgate.errors import DataFailed
from rowgate.wording import listing

if TYPE_CHECKING:
    from rowgate.report import Report

_LONGEST_MESSAGE = 500


class BadData(DataFailed, AirflowException):
    """The task may be retried."""


class BadDataWithoutRetry(BadData, AirflowFailException):
    pass


def bad_data(report: Report, retry: bool) -> BadData:
    """Its message is what an alert shows."""
    from rowgate.escaping import as_text

    failed = [table for table in report.tables if table.status == "failed"]
    reasons = [
        f"\n  {as_text(f'{check.id}: {check.message}'[:_LONGEST_MESSAGE])}"
        for table in failed
        for check in table.checks
        if check.status == "failed"
    ]
    more = f"\n  and {len(reasons) - 20:,} more" if len(reasons) > 20 else ""
    message = f"{as_text(listing(table.name for table in failed))} failed:{''.join(reasons[:20])}{more}"
    return (BadData if retry else BadDataWithoutRetry)(message, report)
