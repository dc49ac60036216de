"""The report as GitHub's workflow commands, which mark the bad lines in a pull request."""

import os
import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from rowgate.contract.reading import COMPRESSIONS
from rowgate.escaping import as_text
from rowgate.outputs.parts import TROUBLED, by_weight, count_rejected_rows, headline
from rowgate.report import CheckResult, Report, TableReport
from rowgate.wording import plural, shorten

# GitHub shows ten errors and ten warnings of a step, and drops the others. The runner adds an error of its own.
_MOST = {"error": 9, "warning": 10}
_LONGEST_TITLE, _LONGEST_MESSAGE = 200, 3_000
_IN_THE_HEADER = ("missing_column", "extra_column", "duplicate_column")


class _Mark(NamedTuple):
    file: str | None
    line: int | None
    title: str
    message: str


def render(report: Report) -> str:
    lines, left = [], 0
    for level, most in _MOST.items():
        each_check = [
            list(_marks(table, check))
            for table in by_weight(report.tables)
            for check in by_weight(table.checks)
            if check.status in TROUBLED and (check.status == "warned") == (level == "warning")
        ]
        # Every check gets a mark before any gets a second.
        marks = [mark for mark in chain.from_iterable(zip_longest(*each_check)) if mark]
        if level == "warning" and count_rejected_rows(report.tables):
            marks.insert(0, _Mark(file=None, line=None, title="Rowgate", message=f"{headline(report)}."))
        lines += [_command(level, mark) for mark in marks[:most]]
        left += len(marks[most:])
    if left:
        words = f"{plural(left, 'more fault')} did not fit among the annotations. See the job summary."
        lines.append(_command("notice", _Mark(None, None, "Rowgate", words)))
    return "\n".join(lines)


def _marks(table: TableReport, check: CheckResult) -> Iterator[_Mark]:
    title = f"{table.name}: {check.id}"
    data = _in_repository(check.file or table.source)
    for sample in check.samples:
        file = _in_repository(sample.file) if sample.file else data
        line = None if not file or file.lower().endswith(tuple(COMPRESSIONS)) else sample.line
        place = f"Row {sample.row}: " if sample.row is not None and not line else ""
        others = f"\n{check.failed_rows:,} rows fail this check." if check.failed_rows > 1 else ""
        yield _Mark(file, line, title, f"{place}{as_text(sample.message)}{others}")
    if check.samples:
        return
    message, contract = check.message or check.status, table.contract and _in_repository(table.contract)
    if check.kind == "descriptor" or check.status == "error" or not data:
        named = re.match(rf"{re.escape(table.contract or table.source)}:(\d+):", message)
        yield _Mark(contract or data, int(named[1]) if named else None, title, message)
    else:
        header = (table.read or {}).get("header_row", 1) if check.kind in _IN_THE_HEADER else None
        yield _Mark(data, header if type(header) is int else None, title, message)


def _in_repository(name: str) -> str | None:
    """The file's path from the root of its repository. None if it is not a file here."""
    if not os.path.isfile(name):
        return None
    path = Path(name).resolve()
    roots = [folder for folder in path.parents if os.path.exists(folder / ".git")]
    root = roots[0] if roots else Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def _command(level: str, mark: _Mark) -> str:
    properties = {
        "file": mark.file,
        "line": mark.file and mark.line,
        "title": as_text(shorten(mark.title, _LONGEST_TITLE)),
    }
    written = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    message = "\n".join(map(as_text, shorten(mark.message, _LONGEST_MESSAGE).split("\n")))
    return f"::{level} {written}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return as_text(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
