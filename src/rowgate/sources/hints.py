"""Names the likely cause of cells that do not parse, and the setting that would read them.

A hint changes no verdict: where a file is ambiguous, only the contract can say what it means.
"""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rowgate.contract.model import Column, Contract
from rowgate.engines.findings import Hint
from rowgate.expressions.types import NUMERIC
from rowgate.sources.parsers import parse
from rowgate.sources.spellings import NULL_WORDS, TOTALS, are_units, spelling_options
from rowgate.wording import quote

_SERIAL_DAY = ", a spreadsheet's serial number for a day: format the cells as dates, and save the file again"


def diagnose(contract: Contract, name: str, texts: pl.Series, total: int, sound: list[str]) -> Hint | None:
    """`texts` are the first of `total` cells that failed. `sound` are some that did not."""
    column = contract.spelt(name)
    texts = texts.drop_nulls()
    placeholders = texts.str.contains(NULL_WORDS)
    values = texts.filter(~placeholders)
    advice = []
    distinct = values.str.strip_chars().unique(maintain_order=True)
    if len(values) and (cause := _cause(contract, column, distinct, sound)):
        advice.append(f"{_subject(len(values), len(texts), total)} like {{example}}{cause}.")
    if placeholders.any():
        words = texts.filter(placeholders).unique(maintain_order=True).head(5)
        setting = contract.setting("missing_values", list(dict.fromkeys([*column.missing_values, *words])))
        advice.append(f"If {' or '.join(map(quote, words))} means no value, set {setting}.")
    return Hint(" ".join(advice), values[0].strip() if len(values) else "") if advice else None


def misfit(kind: str, otherwise: Hint | None) -> Hint | None:
    """Why cells that have a type of their own, of this kind, do not fit the column."""
    if kind == "error":
        return Hint("Some cells hold a spreadsheet error: mend their formulas.")
    if kind == "rounded number":
        return Hint("A spreadsheet rounds numbers this long: format the cells as text, and enter the numbers again.")
    if otherwise and _SERIAL_DAY in otherwise.text:
        return otherwise
    stored_as = {"sheet number": "number", "clock": "time"}.get(kind, kind)
    return Hint(f"Some cells are stored as {stored_as}s, which is not the column's type. Only text is parsed.")


def _subject(alike: int, seen: int, total: int) -> str:
    if alike == 1:
        return "The value looks" if total == 1 else "One value looks"
    if alike == total:
        return f"All {total:,} values look"
    return f"{alike:,} values look" if seen == total else f"At least {alike:,} values look"


def _cause(contract: Contract, column: Column, values: pl.Series, sound: list[str]) -> str | None:
    kind = column.type.kind

    def all_match(syntax: str) -> bool:
        return values.str.contains(rf"\A(?:{syntax})\z").all()

    if all_match(r"#[A-Z/0_]+[!?]?"):
        return ", a spreadsheet error: mend the formula"
    if kind in ("date", "datetime") and all_match(r"[1-7][0-9]{4}(?:[.,][0-9]+)?"):
        return _SERIAL_DAY
    if kind == "integer" and all_match(r"[+-]?[0-9]+[.,]0{1,2}"):
        return f", a whole number with a decimal mark: write it without, or set {contract.setting('type', 'number')}"
    if kind == "integer" and all_match(r"[+-]?[0-9](?:[.,][0-9]+)?[eE]\+?[0-9]+"):
        return ", which a spreadsheet has rounded: format the cells as text, and enter the numbers again"
    if kind in NUMERIC and all_match("\\(\\D?[0-9.,]+\\)|[0-9.,]+-|[\u2212\u2013][0-9.,]+"):
        return ", a negative number: write it with a plain minus sign in front"
    if kind in NUMERIC and values.str.contains(r"[\d&&[^0-9]]").all():
        return ", with digits of another script or width: write them as 0 to 9"
    if kind == "datetime" and sound and all_match("[0-9]{4}-[0-9]{2}-[0-9]{2}"):
        return ", a date without a time: add the time, such as T00:00:00"
    # A setting that reads the bad cells is no advice if it cannot read the good ones.
    fitting = _fitting(column, pl.concat([values, pl.Series(sound, dtype=pl.String)]))
    if not fitting:
        return None
    settings = [" and ".join(contract.setting(*entry) for entry in option.items()) for option in fitting]
    if len(settings) == 1:
        return f": set {settings[0]}"
    return f", which can be read in two ways: set either {settings[0]} or {settings[1]}"


def _fitting(column: Column, values: pl.Series) -> list[dict[str, Any]]:
    """The first change of settings under which every value parses, and one more if it gives other values."""
    readings: list[tuple[dict[str, Any], pl.Series]] = []
    for option in spelling_options(column.type.kind, values):
        changes = {key: value for key, value in option.items() if getattr(column, key) != value}
        changed = column.model_copy(update=changes)
        if not changes or parse(values.head(1), changed, False).has_nulls():
            continue
        parsed = parse(values, changed, False)
        if not parsed.has_nulls() and not any(parsed.equals(earlier) for _, earlier in readings):
            readings.append((changes, parsed))
            if len(readings) == 2:
                break
    return [changes for changes, _ in readings]


def row_remark(contract: Contract, cells: Mapping[str, str | None], row: int, *, last: bool) -> str | None:
    """Whether the first or the last row of a file looks like something other than data. Cells are in its order."""
    filled = {name: cell.strip() for name, cell in cells.items() if cell and cell.strip()}
    if last:
        if any(TOTALS.match(cell) for cell in filled.values()):
            # With a label, a later file that has no total keeps its last row.
            name, label = next(iter(filled.items()))
            is_label = name not in contract.sensitive and TOTALS.fullmatch(label.rstrip(" :"))
            footer = ("footer_label", label) if is_label else ("footer_rows", 1)
            setting = contract.setting(*(("skip_rows", [row]) if contract.read.strict else footer))
            return f"This looks like a totals row: remove it, or set {setting}."
        return None
    measured = [
        cell
        for name, cell in filled.items()
        if name in contract.columns and contract.columns[name].type.kind in {*NUMERIC, "date"}
    ]
    if are_units(measured):
        return f"This looks like a row of units: remove it, or set {contract.setting('skip_rows', [row])}."
    return None
