"""The verdict as a small SVG, for a README."""

from rowgate.outputs.parts import count_rejected_rows
from rowgate.report import Report
from rowgate.wording import plural

_COLOURS = {"passed": "#1a7f37", "warned": "#9a6700", "failed": "#cf222e", "error": "#57606a"}
_LETTER_WIDTH, _PADDING = 6.5, 12


def _describe_status(report: Report) -> str:
    rejected_count = count_rejected_rows(report.tables)
    if not rejected_count:
        return report.status
    rejection = f"{plural(rejected_count, 'row')} rejected"
    return rejection if report.ok else f"{report.status}, {rejection}"


def render(report: Report) -> str:
    label, status = "changed data" if report.unchanged else "data", _describe_status(report)
    left, right = (round(len(text) * _LETTER_WIDTH + _PADDING) for text in (label, status))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img"'
        f' aria-label="{label}: {status}"><title>{label}: {status}</title>'
        f'<clipPath id="edge"><rect width="{left + right}" height="20" rx="3"/></clipPath>'
        f'<g clip-path="url(#edge)"><rect width="{left}" height="20" fill="#444"/>'
        f'<rect x="{left}" width="{right}" height="20" fill="{_COLOURS[report.status]}"/></g>'
        '<g fill="#fff" text-anchor="middle" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">'
        f'<text x="{left / 2}" y="14">{label}</text><text x="{left + right / 2}" y="14">{status}</text></g></svg>'
    )
