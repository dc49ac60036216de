"""What these checks read, and how their verdicts become a report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rowgate.errors import ContractError
from rowgate.report import CheckResult, Report, TableReport, worst
from rowgate.showing import got, plain
from rowgate.wording import quote, suggestion

NO_ROWS = "there were no rows to judge"


@dataclass(frozen=True)
class Rows:
    names: Sequence[str]  # empty if the driver does not tell
    rows: Iterable[Sequence[Any]]

    def first(self) -> Sequence[Any] | None:
        return next(iter(self.rows), None)

    def labelled(self, row: Sequence[Any]) -> dict[str, Any]:
        named = len(set(self.names)) == len(row)
        return dict(zip(self.names if named else (f"column {at + 1}" for at in range(len(row))), row, strict=True))


Fetch = Callable[[str], Rows]


def comparable(left: Any, right: Any) -> tuple[Any, Any]:
    """A decimal beside a float becomes one, or a decimal 0.1 would be less than the float 0.1."""
    if any(isinstance(a, Decimal) and isinstance(b, float) for a, b in ((left, right), (right, left))):
        return float(left), float(right)
    return left, right


def require_policy(on_fail: object) -> None:
    if on_fail not in ("block", "warn"):
        raise ContractError(f'`on_fail` is "block" or "warn", not {quote(on_fail)}.')


@dataclass(frozen=True)
class Claim:
    """What a check expects, before anything is read."""

    id: str
    kind: str
    expected: str
    on_fail: str
    column: str | None = None

    def __post_init__(self) -> None:
        require_policy(self.on_fail)

    def judged(
        self, holds: bool, observed: Mapping[str, Any], found: str = "", hint: str = "", failed_rows: int = 0
    ) -> CheckResult:
        """`found` words the failure, if the observed values do not."""
        shown = {label: plain(value) for label, value in observed.items()}
        message = f"{self.expected}: {found or f'got {got(shown)}'}" + (f". {hint}" if hint else "")
        return CheckResult(
            id=self.id,
            kind=self.kind,
            column=self.column,
            status="passed" if holds else "failed" if self.on_fail == "block" else "warned",
            failed_rows=failed_rows,
            expected=self.expected,
            message=None if holds else message,
            hint=None if holds else hint or None,
            observed=shown or None,
        )


def report(name: str, source: str, checks: Sequence[CheckResult], rows: int = 0, notes: Iterable[str] = ()) -> Report:
    status = worst(check.status for check in checks)
    table = TableReport(name=name, source=source, status=status, rows=rows, notes=tuple(notes), checks=tuple(checks))
    return Report((table,))


def unused_keys(id: str, given: Iterable[str], known: Sequence[str]) -> list[str]:
    """Airflow passes over keys that it does not know, so they cannot be refused."""
    return [f"{id}: the key {quote(key)} has no effect.{suggestion(key, known)}" for key in given if key not in known]
