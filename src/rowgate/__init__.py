"""Rowgate: describe a table once, and get the same verdict wherever it lives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rowgate.cancellation import Cancellation
from rowgate.errors import CheckError, ContractError, DataFailed, DestinationError, RowgateError, SourceError

if TYPE_CHECKING:
    from rowgate.api.contracts import convert, diff
    from rowgate.api.data import check, publish, show_sql, split
    from rowgate.comparing.changes import Change, Diff
    from rowgate.contract.model import Column, Contract
    from rowgate.databases.relations import query, table
    from rowgate.drafting import Draft, infer
    from rowgate.loaders import load
    from rowgate.report import CheckResult, Published, Quarantined, Report, Sample, TableReport

__version__ = "0.1.0"

__all__ = [
    "Cancellation",
    "Change",
    "CheckError",
    "CheckResult",
    "Column",
    "Contract",
    "ContractError",
    "DataFailed",
    "DestinationError",
    "Diff",
    "Draft",
    "Published",
    "Quarantined",
    "Report",
    "RowgateError",
    "Sample",
    "SourceError",
    "TableReport",
    "check",
    "convert",
    "diff",
    "infer",
    "load",
    "publish",
    "query",
    "show_sql",
    "split",
    "table",
]

# Loaded on first use, so that importing Rowgate costs a DAG file or `--help` next to nothing.
_HOMES = {
    "rowgate.api.data": ("check", "publish", "show_sql", "split"),
    "rowgate.api.contracts": ("convert", "diff"),
    "rowgate.comparing.changes": ("Change", "Diff"),
    "rowgate.databases.relations": ("query", "table"),
    "rowgate.contract.model": ("Column", "Contract"),
    "rowgate.drafting": ("Draft", "infer"),
    "rowgate.loaders": ("load",),
    "rowgate.report": ("CheckResult", "Published", "Quarantined", "Report", "Sample", "TableReport"),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'rowgate' has no attribute {name!r}")
