"""The report: the one object that every output is drawn from."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from rowgate.errors import CheckError, DataFailed, SourceError
from rowgate.escaping import json_as_text

FORMAT_VERSION = 1
_TABLE_STATUSES = ("passed", "warned", "failed", "error")


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One failing row or group: where it is, and its failing cells."""

    file: str | None = None
    row: int | None = None
    line: int | None = None
    index: Any = None
    path: str | None = None
    key: Mapping[str, Any] | None = None
    value: Any = None
    values: Mapping[str, Any] | None = None
    observed: Mapping[str, Any] | None = None
    message: str
    note: str | None = None  # the part of the message that is particular to this sample


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    id: str
    kind: str
    column: str | None = None
    status: str
    failed_rows: int = 0
    expected: str | None = None
    tolerance: str | None = None
    message: str | None = None
    file: str | None = None  # the first of several files whose header is at fault
    hint: str | None = None  # the part of the message that names a likely cause
    observed: Mapping[str, Any] | None = None
    samples: tuple[Sample, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Published:
    """What became of the destination."""

    to: str
    status: str  # written, refused, or repeated if this run id had been committed before
    rows: int = 0
    # None in a stored report that predates these counts. `deleted_rows` is also None if a replaced file was unreadable.
    inserted_rows: int | None = None
    updated_rows: int | None = None
    deleted_rows: int | None = None
    mode: str
    partition: Mapping[str, str] | None = None
    run_id: str


@dataclass(frozen=True, kw_only=True)
class Quarantined:
    to: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class TableReport:
    name: str
    source: str
    contract: str | None = None  # the file that describes it
    status: str
    rows: int = 0
    bad_rows: int = 0
    spread: tuple[int, ...] | None = None  # the rows with a fault in each equal part of the table
    published: Published | None = None
    quarantined: Quarantined | None = None
    read: Mapping[str, Any] | None = None
    notes: tuple[str, ...] = ()
    checks: tuple[CheckResult, ...] = ()

    def check(self, id: str) -> CheckResult:
        """The check with this id. Raises KeyError if there is none."""
        return {check.id: check for check in self.checks}[id]


@dataclass(frozen=True)
class Report:
    tables: tuple[TableReport, ...]
    unchanged: tuple[str, ...] = ()  # the tables that `changed_since` left out

    @property
    def status(self) -> str:
        """passed, warned, failed or error."""
        return worst(table.status for table in self.tables)

    @property
    def ok(self) -> bool:
        """True if the data passed, with or without warnings."""
        return self.status in ("passed", "warned")

    def __bool__(self) -> bool:
        return self.ok

    def raise_if_failed(self) -> None:
        if not self.ok:
            raise (CheckError if self.status == "error" else DataFailed)(str(self), self)

    def to_dict(self) -> dict[str, Any]:
        unchanged = {"unchanged": list(self.unchanged)} if self.unchanged else {}
        return {"format_version": FORMAT_VERSION, "status": self.status, "tables": _plain(self.tables), **unchanged}

    @staticmethod
    def from_dict(stored: Mapping[str, Any]) -> Report:
        """The report that `to_dict` or `--format json` gave, in this release or an earlier one."""
        return _read_back(stored)

    def to_json(self) -> str:
        return json_as_text(json.dumps(self.to_dict(), indent=2, allow_nan=False))

    def to_html(self) -> str:
        """One page, which needs no network."""
        from rowgate.outputs.html import render

        return render(self)

    def to_markdown(self) -> str:
        from rowgate.outputs.markdown import render

        return render(self)

    def to_junit(self) -> str:
        from rowgate.outputs.junit import render

        return render(self)

    def _repr_html_(self) -> str:
        from rowgate.outputs.html import render

        return render(self, whole_page=False)

    def __str__(self) -> str:
        from rowgate.outputs.terminal import render

        return render(self)

    def __repr__(self) -> str:
        return f"<Report {self.status}: {', '.join(table.name for table in self.tables)}>"


def worst(statuses: Iterable[str]) -> str:
    present = set(statuses)
    return next((status for status in ("error", "failed", "warned") if status in present), "passed")


def _read_back(stored: Any) -> Report:
    from pydantic import TypeAdapter, ValidationError

    version = stored.get("format_version") if isinstance(stored, dict) else None
    if type(version) is not int or version < 1:
        raise SourceError("This is not a Rowgate report: it has no format_version. Make one with --format json.")
    if version > FORMAT_VERSION:
        raise SourceError(f"This report has format_version {version}, which needs a newer Rowgate.")
    try:
        report = TypeAdapter(Report).validate_python(stored)
    except ValidationError as failure:
        error = failure.errors()[0]
        raise SourceError(f"This report is damaged, at {'.'.join(map(str, error['loc']))}: {error['msg']}.") from None
    for table in report.tables:
        known = table.status in _TABLE_STATUSES and all(c.status in (*_TABLE_STATUSES, "skipped") for c in table.checks)
        if not known or min(_list_row_counts(table)) < 0:
            raise SourceError("This report is damaged: it has a status or a count that Rowgate does not write.")
    return report


def _list_row_counts(table: TableReport) -> list[int]:
    row_counts: list[int | None] = [table.rows, table.bad_rows, *(table.spread or ())]
    row_counts += [check.failed_rows for check in table.checks]
    if published := table.published:
        row_counts += [published.rows, published.inserted_rows, published.updated_rows, published.deleted_rows]
    if table.quarantined:
        row_counts.append(table.quarantined.rows)
    return [row_count for row_count in row_counts if row_count is not None]


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        # A null cell is a value worth showing; any other None is a field that does not apply.
        kept = {"value"} if isinstance(value, Sample) and value.values is None else set()
        entries = ((field.name, getattr(value, field.name)) for field in fields(value))
        return {name: _plain(item) for name, item in entries if item is not None or name in kept}
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
