"""The report on a value that breaks its type hint. The items of a list are its rows."""

from collections import defaultdict
from datetime import date, time
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, ValidationError

from rowgate.contract.model import Contract
from rowgate.models.complaints import Complaints, in_own_words, path_of
from rowgate.report import CheckResult, Report, Sample, TableReport
from rowgate.wording import MASK, WITHHELD, plural, shorten

_SAMPLES, _MOST_FAULTS = 5, 50
_SHOWN = (str, int, float, Decimal, date, time)


def failure_report(failure: ValidationError, holder: type[BaseModel], owner: str, value: Any) -> Report:
    """`holder` has the value as its one field."""
    contract = Contract(model=holder, extra_columns="drop")
    (name,), complaints = contract.columns, Complaints(contract)
    listed = isinstance(value, list | tuple)
    rows: dict[tuple[str, str], set[int | None]] = defaultdict(set)
    samples: dict[tuple[str, str], list[Sample]] = defaultdict(list)
    for error in failure.errors(include_url=False, include_context=False):
        place, kind, path, rest = complaints.sort(error)
        check = (place.id(kind), kind)
        row = next((step for step in error["loc"][1:2] if listed and isinstance(step, int)), None)
        rows[check].add(row)
        if len(samples[check]) < _SAMPLES:
            path, cell, note = complaints.word(error, place, kind, path, rest)
            if complaints.conceals(place):
                cell = MASK
            elif cell is not None and not isinstance(error["input"], _SHOWN):  # it may hold another model's secrets
                cell = f"<{type(error['input']).__name__}>"
            note = note or "It does not have the right type"
            samples[check].append(Sample(row=row, path=path, value=cell, message=f"{path}: {note}", note=note))
    total = max(len(value), 1) if listed else 1
    checks = tuple(
        CheckResult(
            id=id,
            kind=kind,
            column=name,
            status="failed",
            failed_rows=len(failing),
            expected="what the type hint allows",
            message=f"{len(failing):,} of {plural(total, 'row')} failed. {samples[id, kind][0].message}",
            samples=tuple(samples[id, kind]),
        )
        for (id, kind), failing in rows.items()
    )
    bad = len(set().union(*rows.values()))
    return Report((TableReport(name=name, source=owner, status="failed", rows=total, bad_rows=bad, checks=checks),))


def construction_report(failure: ValidationError, owner: str, sensitive: bool) -> Report:
    """For an error in the user's own code. It does not tell which class raised it, so no value is shown."""
    messages: dict[str, str] = {}
    for error in failure.errors(include_url=False, include_context=False, include_input=False):
        message = WITHHELD if sensitive and in_own_words(error) else shorten(error["msg"], 500)
        messages.setdefault(shorten(failure.title + path_of(error["loc"])), message)
    checks = tuple(
        CheckResult(id=path, kind="validator", status="failed", message=message)
        for path, message in list(messages.items())[:_MOST_FAULTS]
    )
    return Report((TableReport(name=failure.title, source=owner, status="failed", checks=checks),))
