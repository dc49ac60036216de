"""Words an engine's examples as samples. This is the one place where sensitive values are masked."""

import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import AggregateCheck, Check, PolarsCheck, QueryCheck, ReferenceCheck, RowCheck, UniqueCheck
from rowgate.engines.findings import Example, Hint
from rowgate.report import Sample
from rowgate.showing import got, listed, plain, show
from rowgate.wording import MASK, quote, shorten


class Describer:
    def __init__(self, check: Check, plan: Plan) -> None:
        self._check = check
        self._plan = plan

    def sample(self, example: Example) -> Sample:
        check = self._check
        if isinstance(check, QueryCheck):  # which masks its own result
            values = {name: plain(value) for name, value in example.cells.items()}
            return Sample(values=values, message=f"The query gave {listed(values)}.")
        cells = self._cells(example, check.columns)
        if example.path is not None and check.column is not None:
            cells[check.column] = (
                MASK if check.secret or (example.shifted and self._plan.sensitive) else plain(example.inner)
            )
        observed = self.observed(example.observed) if example.observed else None
        notes = [
            example.fault,
            f"Got {got(observed)}." if observed else None,
            self._near_miss(example, cells),
            example.note,
        ]
        note = " ".join(filter(None, notes)) or None
        message = note if example.fault else " ".join(filter(None, [self._message(cells, example.path), note]))
        return Sample(
            file=example.file,
            row=example.row,
            line=example.line,
            index=plain(example.index),
            path=example.path or None,
            key=None if observed else self._cells(example, self._plan.key) or None,
            value=cells[check.column] if check.column is not None else None,
            values=cells if check.column is None else None,
            observed=observed,
            message=message or "",
            note=note,
        )

    def observed(self, values: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(self._check, AggregateCheck):
            return {label: plain(value) for label, value in values.items()}
        shown = {}
        for label, aggregate in self._check.aggregates.items():
            reveals = not aggregate.op.startswith("count") and self._plan.sensitive.intersection(aggregate.columns())
            shown[label] = MASK if reveals else plain(values[label])
        return shown

    def hint(self, hint: Hint | None) -> str | None:
        if hint is None:
            return None
        hidden = self._plan.sensitive.intersection(self._check.columns)
        return hint.text.replace("{example}", MASK if hidden else shorten(hint.example))

    def _cells(self, example: Example, names: tuple[str, ...]) -> dict[str, Any]:
        hidden = set(self._plan.sensitive)
        if hidden:
            # A sensitive value may have slid into any column of a ragged row, or been swallowed by a stray quote.
            hidden.update(name for name in names if example.shifted or {"\n", "\r"} & set(str(example.cells[name])))
        return {name: MASK if name in hidden else plain(example.cells[name]) for name in names}

    def _message(self, cells: Mapping[str, Any], path: str | None) -> str:
        check = self._check
        named, place = listed(cells), f"at {path}" if path else f"in column {quote(check.column)}"
        if check.column is None:
            subject = f"The key {named}"
        elif check.kind == "required":
            subject = f"The value {place}"
        else:
            subject = f"The value {show(cells[check.column])} {place}"
        match check:
            case RowCheck() if check.column is None:
                return f"The {f'key {path}' if path else 'row'} {check.problem}{': ' * bool(named)}{named}."
            case RowCheck():
                return f"{subject} {check.problem}."
            case PolarsCheck() if check.column is None:
                return f"The row breaks the rule {quote(check.id)}{': ' * bool(named)}{named}."
            case PolarsCheck():
                return f"{subject} breaks the rule {quote(check.id)}."
            case UniqueCheck():
                return f"{subject} is not unique."
            case ReferenceCheck():
                return f"{subject} has no match (expected {check.expected})."
        return f"The group {named} breaks the rule {quote(check.id)} ({check.expected})."

    def _near_miss(self, example: Example, cells: Mapping[str, Any]) -> str | None:
        check = self._check
        if not isinstance(check, RowCheck) or not check.near or check.column is None:
            return None
        value = str(example.inner if example.path else example.cells[check.column])
        twin = next((allowed for allowed in check.near if _loosely(allowed) == _loosely(value)), None)
        if twin is None:
            return None
        causes = [
            cause for cause, tidy in _TIDYING.items() if _loosely(value, without=tidy) != _loosely(twin, without=tidy)
        ]
        target = "an allowed value" if cells[check.column] == MASK else quote(twin)
        return f"It differs from {target} only by {' and '.join(causes) or 'spelling'}: correct it, or add it to enum."


_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---")
_TIDYING: dict[str, Callable[[str], str]] = {
    "Unicode form": lambda text: unicodedata.normalize("NFKC", text),
    "spaces": lambda text: "".join(text.replace("\u200b", "").replace("\ufeff", "").split()),
    "letter case": str.casefold,
    "the style of its quotes or dashes": lambda text: text.translate(_TYPOGRAPHY),
}


def _loosely(text: str, without: object = None) -> str:
    for tidy in _TIDYING.values():
        text = text if tidy is without else tidy(text)
    return text
