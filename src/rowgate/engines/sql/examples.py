"""Fetches a few failing rows for all the failed checks together, in two queries at most.

The counts are known by now, so the first query can stop as soon as it is likely to have met enough rows of each check.
The second, for the checks that it missed, reads to the end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rowgate.checks.shapes import Check
from rowgate.engines.findings import ALREADY_PUBLISHED, Example, Finding
from rowgate.engines.sql.flags import Flag
from rowgate.engines.sql.rows import Rows
from rowgate.engines.sql.translate import connect
from rowgate.wording import plural

_FEWEST_ROWS, _MOST_ROWS = 100, 2_000  # in the first query
_MARGIN = 3


@dataclass(frozen=True)
class Failed:
    check: Check
    flag: Flag
    finding: Finding


def add_examples(failed: Sequence[Failed], rows: Rows, key: Sequence[str], samples: int) -> None:
    total, rarest = sum(f.finding.failed_rows for f in failed), min(f.finding.failed_rows for f in failed)
    limit = min(total, max(_FEWEST_ROWS, min(_MOST_ROWS, math.ceil(total * _MARGIN * samples / rarest))))
    if limit == total or not rows.dialect.bills_each_scan:
        query = _Query(failed, rows, key)
        found = rows.source.session.fetch(f"{query.sql}\nLIMIT {limit}").rows
        for at, each in enumerate(failed):
            each.finding.examples = query.examples(at, [row for row in found if row[at]])[:samples]
        failed = [each for each in failed if len(each.finding.examples) < min(samples, each.finding.failed_rows)]
    if failed:
        query = _Query(failed, rows, key)
        found = rows.source.session.fetch(query.for_each_check(samples)).rows
        for at, each in enumerate(failed):
            each.finding.examples = query.examples(at, [row for row in found if row[-2] == at])


class _Query:
    """Its columns are a flag for each check, the rows that share each one's key, and the cells to show."""

    def __init__(self, failed: Sequence[Failed], rows: Rows, key: Sequence[str]) -> None:
        self._failed, self._rows, self._key = failed, rows, key
        flags = [each.flag for each in failed]
        names = list(dict.fromkeys([*key, *(name for each in failed for name in each.check.columns)]))
        self._cells = {name: 2 * len(flags) + at for at, name in enumerate(names)}
        items = [*(flag.fails for flag in flags), *(flag.twins or "0" for flag in flags), *map(rows.shown, names)]
        joins = filter(None, (flag.join for flag in flags))
        self.sql = rows.select(items, connect("OR", (flag.fails for flag in flags)), joins=joins)

    def for_each_check(self, samples: int) -> str:
        numbers = " UNION ALL ".join(f"SELECT {at} AS n" for at in range(len(self._failed)))
        chosen = connect("OR", (f"(checks.n = {at} AND f.c{at})" for at in range(len(self._failed))))
        order = f" ORDER BY {', '.join(f'f.c{self._cells[name]}' for name in self._key)}" if self._key else ""
        return (
            f"SELECT * FROM (\nSELECT f.*, checks.n, ROW_NUMBER() OVER (PARTITION BY checks.n{order}) AS place\n"
            f"FROM (\n{self.sql}{self._rows.dialect.fence or ''}\n) AS f CROSS JOIN ({numbers}) AS checks\n"
            f"WHERE {chosen}\n) AS ranked WHERE place <= {samples}"
        )

    def examples(self, at: int, found: Sequence[Sequence[Any]]) -> list[Example]:
        columns, examples = self._failed[at].check.columns, []
        for row in found:
            cells = {name: self._rows.read_shown(name, row[self._cells[name]]) for name in (*self._key, *columns)}
            twins = row[len(self._failed) + at]
            alone = ALREADY_PUBLISHED if self._failed[at].flag.twins else None
            examples.append(Example(cells, note=f"Also on {plural(twins - 1, 'other row')}." if twins else alone))
        fails = getattr(self._failed[at].check, "fails", None)
        if fails and fails.op == "within":
            from rowgate.engines.polars.inside import point_out_in_json

            column = fails.value.column
            for example in examples:
                point_out_in_json(fails.value, example.cells[column], self._rows.source.fields[column].loose, example)
        return sorted(examples, key=lambda example: [_sortable(cell) for cell in example.cells.values()])


def _sortable(cell: Any) -> tuple[bool, str, Any]:
    ordered = isinstance(cell, int | str) or (cell == cell and hasattr(cell, "as_integer_ratio"))
    return cell is None, type(cell).__name__ if ordered else "", cell if ordered else str(cell)
