"""The shared table of cases, in every database. The support table in the docs is made from the same cases."""

import re
from pathlib import Path

import pytest
import warehouses
from helpers import checked
from meanings import CASES

DOCS = Path(__file__).parents[2] / "docs/databases.md"
KINDS = [warehouses.PostgreSQL, warehouses.DuckDB, warehouses.MariaDB, warehouses.MySQL, warehouses.SQLite]
KINDS += [warehouses.BigQuery, warehouses.Spark]


def why_unstorable(case, kind):
    if kind is warehouses.DuckDB:
        return None
    frame = case.frame()
    try:
        for column in frame:
            if not (kind is warehouses.SQLite and "ns" in str(column.dtype)):
                kind(None).type_of(column)
            list(map(kind(None).stored, column.to_list()))
    except warehouses.Unstorable as reason:
        return str(reason)
    return None


def positions(check, case):
    """A row is known by its key, and a group by its labels."""
    rows = case.frame().to_dicts()

    def position(sample):
        if sample.observed:
            labels = {name: str(value) for name, value in sample.values.items()}
            return next(row["position"] for row in rows if all(str(row[name]) == labels[name] for name in labels))
        return sample.key["position"]

    return sorted(map(position, check.samples))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_same_verdict(case, database):
    if why_unstorable(case, type(database)):
        with pytest.raises(warehouses.Unstorable):
            database.load(case.frame())
        return
    keyed = "primary_key" in case.contract
    contract = {"columns": {"position": "integer", **case.columns}, "primary_key": "position", **case.contract}
    data, expect = database.load(case.frame()), dict(case.expect)
    expect |= {id: ("error", []) for id, names in case.beyond.items() if database.name in names}
    expect = {id: rows if isinstance(rows, tuple) else ("failed", rows) for id, rows in expect.items()}

    references = [case.options.get("refs")]
    if references[0]:  # once as a frame, and once as a table beside it
        references.append({name: database.load(frame) for name, frame in references[0].items()})
    for refs in references:
        table = checked(data, contract, **{**case.options, "refs": refs})
        found = {
            check.id: (check.status, len(check.samples) if keyed else positions(check, case))
            for check in table.checks
            if (check.status != "passed" or check.failed_rows)
            and not (check.status == "skipped" and "type" in check.kind)
        }
        errors = [check.message for check in table.checks if check.status == "error"]
        assert found == {id: (status, len(rows) if keyed else rows) for id, (status, rows) in expect.items()}, errors
        assert case.bad_rows in (None, table.bad_rows)


def support_table():
    lines = [f"| Case | {' | '.join(kind.name for kind in KINDS)} |", "|---" * (len(KINDS) + 1) + "|"]
    alike = 0
    for case in CASES:
        errors = {name for names in case.beyond.values() for name in names}
        cells = ["no such type" if why_unstorable(case, k) else "error" if k.name in errors else "same" for k in KINDS]
        if set(cells) == {"same"}:
            alike += 1
        else:
            lines.append(f"| {case.name[0].upper()}{case.name[1:]} | {' | '.join(cells)} |")
    return "\n".join([*lines, f"| The other {alike} cases |{' same |' * len(KINDS)}"])


def test_the_docs_show_what_the_cases_prove():
    """Run this file as a script to bring them up to date."""
    assert support_table() in DOCS.read_text("utf-8")


if __name__ == "__main__":
    DOCS.write_text(re.sub(r"\| Case \| PostgreSQL(?s:.*?)\| The other .*", support_table(), DOCS.read_text("utf-8")))
