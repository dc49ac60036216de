"""The report as one page that needs no network, or as a part of a notebook."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from rowgate.escaping import as_visible
from rowgate.outputs import parts
from rowgate.report import CheckResult, Report, TableReport
from rowgate.showing import got
from rowgate.wording import plural, shorten

MOST_BYTES = 1_900_000


def render(report: Report, *, whole_page: bool = True) -> str:
    """Notebooks run no script, so a part has no filters."""
    script = _asset("filters.js")
    given = {
        "report": report,
        "whole_page": whole_page,
        "style": Markup(_asset("report.css")),
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "statuses": [check.status for table in report.tables for check in table.checks],
    }

    def draw(limits: parts.Limits) -> str:
        tables = [(table, _shown(table, limits)) for table in parts.by_weight(report.tables)[: limits.tables]]
        return _template().render(given, tables=tables)

    return parts.fitted(report, MOST_BYTES, draw)


def _shown(table: TableReport, limits: parts.Limits) -> list[CheckResult]:
    return [
        replace(check, samples=check.samples[: limits.samples])
        for check in parts.by_weight(table.checks)[: limits.checks]
    ]


def _asset(name: str) -> str:
    return files("rowgate.outputs").joinpath("page", name).read_text("utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, finalize=_visible, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.globals |= {"parts": parts, "plural": plural, "got": got, "share": _share, "strip": _strip}
    return environment.from_string(_asset("report.html"))


def _visible(value: Any) -> Any:
    return as_visible(shorten(value, 5_000)) if type(value) is str else value


def _share(count: int, rows: int) -> str:
    """Never 0% of some, or 100% of not all."""
    percent = 100 * count / rows
    return "<0.1%" if percent < 0.1 else ">99.9%" if 99.9 < percent < 100 else f"{percent:.3g}%"


def _strip(table: TableReport) -> Iterator[tuple[str, float]]:
    """For each equal part of the table: what it holds, in words, and the height of its bar."""
    counts = table.spread or ()
    for at, count in enumerate(counts):
        yield f"{plural(count, 'row')} in part {at + 1} of {len(counts)}", count and 25 + 75 * count / max(counts)
