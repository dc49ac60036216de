"""Every exception that Rowgate raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rowgate.report import Report


class RowgateError(Exception):
    """The base of all Rowgate's exceptions. `report` holds what was found, if anything was."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


class ContractError(RowgateError):
    """The contract, or an option given with it, is not valid."""


class SourceError(RowgateError):
    """The data could not be read."""


class DestinationError(RowgateError):
    """The rows could not be published. The destination is as it was."""


class CheckError(RowgateError):
    """At least one check could not run, so there is no verdict."""


class DataFailed(RowgateError):
    """The data broke its contract."""
