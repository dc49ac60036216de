"""The report as JUnit XML, for GitLab and Jenkins: a suite for each table, and a test case for each check."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rowgate.escaping import as_text
from rowgate.outputs.parts import describe_rejected_rows
from rowgate.outputs.terminal import check_details
from rowgate.report import CheckResult, Report, TableReport

_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    every = [check for table in report.tables for check in table.checks]
    root = Element("testsuites", _counts(every), name=_build_suite_name("rowgate", report.tables))
    names = [table.name for table in report.tables]
    for table in report.tables:
        # GitLab keeps one of the cases that share a class and a name.
        name = as_text(table.name if names.count(table.name) == 1 else f"{table.name} ({table.source})")
        suite = SubElement(root, "testsuite", _counts(table.checks), name=_build_suite_name(name, [table]))
        for check in table.checks:
            case = SubElement(
                suite, "testcase", classname=name, name=as_text(check.id), file=as_text(table.source), time="0"
            )
            details = "\n".join(check_details(check))
            if check.status in _ELEMENTS:
                outcome = SubElement(case, _ELEMENTS[check.status], message=as_text(check.message or ""))
                outcome.text = None if check.status == "skipped" else details
            elif check.status == "warned" or check.failed_rows:
                SubElement(
                    case, "system-out"
                ).text = f"{check.status.upper()}: {as_text(check.message or '')}\n{details}"
    indent(root)
    return str(tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")


def _build_suite_name(name: str, tables: Sequence[TableReport]) -> str:
    """Only suite names hold the count: CI servers track a test case by its `classname` and `name`."""
    rejection = describe_rejected_rows(tables)
    return f"{name}: {rejection}" if rejection else name


def _counts(checks: Sequence[CheckResult]) -> dict[str, str]:
    statuses = [check.status for check in checks]
    counts = {"failures": "failed", "errors": "error", "skipped": "skipped"}
    return {"tests": str(len(checks)), **{name: str(statuses.count(status)) for name, status in counts.items()}}
