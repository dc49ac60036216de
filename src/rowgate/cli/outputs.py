"""The command's outputs: which are asked for, and where each goes."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from rowgate.errors import RowgateError

if TYPE_CHECKING:
    from rowgate.outputs.protected_paths import ProtectedPath
    from rowgate.report import Report

_FORMATS = ("text", "json", "junit", "github", "markdown")


def add_options(command: argparse.ArgumentParser, workbook: bool) -> None:
    add = command.add_argument_group("outputs").add_argument
    add(
        "--format",
        metavar="FORMAT[=FILE]",
        type=_format,
        action="append",
        default=[],
        help=f"{', '.join(_FORMATS)}; repeat it to write several (default: text)",
    )
    add("--html", metavar="FILE", help="write the report as one web page")
    add("--badge", metavar="FILE", help="write the verdict as an SVG badge")
    if workbook:
        add("--workbook", metavar="FILE.xlsx", help="write the rejected rows, with each bad cell marked")


def _format(text: str) -> tuple[str, str | None]:
    name, to_file, file = text.partition("=")
    if name not in _FORMATS or (to_file and not file):
        raise argparse.ArgumentTypeError(
            f"choose from {', '.join(_FORMATS)}, or name a file too, like junit=report.xml"
        )
    return name, file or None


class Outputs:
    def __init__(
        self,
        options: argparse.Namespace,
        inputs: Iterable[str | None],
        *,
        destination: str | None = None,
        quarantine: str | None = None,
    ) -> None:
        from rowgate.outputs.files import require_apart, require_replaceable
        from rowgate.outputs.protected_paths import list_protected_paths

        printed = list(dict.fromkeys(name for name, file in options.format if file is None))
        if len(printed) > 1:
            raise RowgateError(
                f"Only one format can be printed. Give the others a file, like --format {printed[1]}=FILE."
            )
        self._printed = printed[0] if printed else "text"
        self._files = [one for one in (*options.format, ("html", options.html), ("badge", options.badge)) if one[1]]
        self._summary_file = os.environ.get("GITHUB_STEP_SUMMARY") if self._printed == "github" else None
        self._protected_paths = list_protected_paths(destination=destination, quarantine=quarantine)
        self._require_files_outside_datasets(self._protected_paths)
        taken = [*inputs, getattr(options, "workbook", None)]
        for _, file in self._files:
            require_apart(file, taken)
            require_replaceable(file)
            taken.append(file)

    def _require_files_outside_datasets(self, protected_paths: Sequence[ProtectedPath]) -> None:
        from rowgate.outputs.protected_paths import require_outside_datasets

        for file in filter(None, [*(file for _, file in self._files), self._summary_file]):
            require_outside_datasets(file, protected_paths)

    def deliver(self, report: Report) -> None:
        self._to_files(report)
        print_out(_drawn(report, self._printed, colour=_wants_colour()))

    def deliver_error(self, error: RowgateError) -> None:
        """An earlier run's files must not go on saying that all is well."""
        from rowgate.report import CheckResult, Report, TableReport

        check = CheckResult(id="source", kind="source", status="error", message=str(error))
        report = Report((TableReport(name="rowgate", source="this run", status="error", checks=(check,)),))
        self._to_files(report)
        if self._printed not in ("text", "json"):
            print_out(_drawn(report, self._printed))

    def _to_files(self, report: Report) -> None:
        from rowgate.outputs.files import write
        from rowgate.outputs.protected_paths import list_reported_paths

        # Checked again, because a stored report names its own paths, and some aliases only show once a file exists.
        self._require_files_outside_datasets([*self._protected_paths, *list_reported_paths(report)])
        for name, file in self._files:
            write(file, f"{_drawn(report, name)}\n".encode())
        if self._summary_file:
            write(self._summary_file, f"{_drawn(report, 'markdown')}\n\n".encode(), "ab")


def _drawn(report: Report, name: str, colour: bool = False) -> str:
    if name == "json":
        return report.to_json()
    if name not in ("text", "github"):
        return str(import_module(f"rowgate.outputs.{name}").render(report))
    from rowgate.outputs import github, terminal

    marks = github.render(report) if name == "github" else ""
    return terminal.render(report, colour=colour) + (f"\n{marks}" if marks else "")


def _wants_colour() -> bool:
    capable = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return bool(os.environ.get("FORCE_COLOR") or capable) and not os.environ.get("NO_COLOR")


def print_out(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        # Python would try to flush again as it exits. A reader such as `head` that has seen enough is no error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise RowgateError(f"Cannot write the report: {error.strerror}.") from None
