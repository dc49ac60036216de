"""Table rules, which join the main scan, and group rules, which have a query of their own."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from rowgate.checks.shapes import AggregateCheck
from rowgate.engines.findings import Example, Finding
from rowgate.engines.sql.rows import Rows
from rowgate.engines.sql.scan import Row, Scan
from rowgate.expressions import tree, types
from rowgate.expressions.tree import Expr
from rowgate.expressions.values import as_utc


class _Judged:
    """A rule's verdict and observed values, added to a scan."""

    def __init__(self, check: AggregateCheck, scan: Scan, covers: Expr | None) -> None:
        nodes = [node for node in check.expect.walk() if node.op in tree.AGGREGATES]
        in_rows, in_totals = scan.rows.translator(), scan.rows.translator()
        values = {node: scan.reduced(node, in_rows, in_totals, covers) for node in [*nodes, *check.aggregates.values()]}
        in_results = scan.rows.translator(values | scan.groups)
        for node, value in values.items():
            if node.op == "sum" and node.kind != "float":
                in_results.within_range(value, node)
        self.holds = scan.result(in_results(check.expect))
        self.hazards = scan.hazards(in_rows.hazards, in_totals.hazards + in_results.hazards)
        self._readers = {label: scan.value(values[node], node.type) for label, node in check.aggregates.items()}

    def observed(self, row: Row) -> dict[str, Any]:
        values = {label: read(row) for label, read in self._readers.items()}
        return {label: as_utc(value) if isinstance(value, datetime) else value for label, value in values.items()}


def table_rule(check: AggregateCheck, scan: Scan) -> Callable[[Row], Finding]:
    judged = _Judged(check, scan, check.covers)

    def read(row: Row) -> Finding:
        holds = None if row[judged.holds] is None else bool(row[judged.holds])
        return spoilt(judged.hazards, row) or Finding(holds=holds, observed=judged.observed(row))

    return read


def spoilt(hazards: list[tuple[int, str]], row: Row) -> Finding | None:
    return next((Finding(error=reason) for at, reason in hazards if row[at]), None)


class GroupRule:
    def __init__(self, check: AggregateCheck, rows: Rows) -> None:
        self._check = check
        self.rows = rows.where(check.covers)
        scan = Scan(self.rows, check.group_by)
        self._judged = judged = _Judged(check, scan, None)
        keys = self.rows.translator()
        for part in check.group_by:
            keys(part)
        judged.hazards += scan.hazards(keys.hazards)
        self._labels = [scan.value(scan.groups[part], _shown_type(part)) for part in check.group_by]
        self._order = [scan.result(scan.groups[part]) for part in check.group_by if part.kind not in types.NESTED]
        size = f"j.v{scan.result(scan.aggregate('COUNT(*)'))}"
        self._groups, self._fails = f"FROM (\n{scan.sql()}\n) AS j", f"j.v{judged.holds} IS NOT TRUE"
        met = [rows.dialect.form("count_if", f"j.v{at}") for at, _ in judged.hazards]
        totals = [f"SUM({size})", f"SUM(CASE WHEN {self._fails} THEN {size} END)", *met]
        self.sql = f"SELECT {', '.join(totals)}\n{self._groups}"

    def measure(self, samples: int) -> Finding:
        fetch = self.rows.source.session.fetch
        covered, failed, *met = fetch(self.sql).rows[0]
        if reason := next(
            (reason for count, (_, reason) in zip(met, self._judged.hazards, strict=True) if count), None
        ):
            return Finding(error=reason)
        finding = Finding(failed_rows=int(failed or 0), covered_rows=int(covered or 0))
        if failed and samples:
            order = f"\nORDER BY {', '.join(f'j.v{at}' for at in self._order)}" if self._order else ""
            for row in fetch(f"SELECT *\n{self._groups}\nWHERE {self._fails}{order}\nLIMIT {samples}").rows:
                cells = {name: read(row) for name, read in zip(self._check.columns, self._labels, strict=True)}
                finding.examples.append(Example(cells, observed=self._judged.observed(row)))
        return finding


def _shown_type(part: Expr) -> types.DataType:
    return types.ANY if part.kind in types.NESTED else part.type
