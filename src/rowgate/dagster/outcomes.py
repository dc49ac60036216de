"""What a checked asset gives when it is called directly, and what it raises on bad data."""

from typing import Any

import dagster as dg

from rowgate.errors import DataFailed
from rowgate.report import Report


class Checked(dg.MaterializeResult[Any]):
    """`value` holds the valid rows. `rejected` holds the others, or is None without a quarantine."""

    report: Report | None = None  # if the function returned None
    rejected: Any = None


class AssetFailed(dg.Failure, DataFailed):
    """The same input would fail again, so the step is not retried."""

    def __init__(self, report: Report, rejected: Any = None) -> None:
        super().__init__(description=str(report), allow_retries=False)
        self.report, self.rejected = report, rejected
