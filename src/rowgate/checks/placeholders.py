"""Detects the text that a workbook of rejected rows shows instead of a value: a mask, or a shortened cell."""

from collections.abc import Iterator, Mapping

from rowgate.checks.columns import BoundColumn
from rowgate.checks.shapes import LEAF, Guard, Within
from rowgate.contract.model import Column, Contract
from rowgate.expressions import functions, tree, types
from rowgate.expressions.regex import parse_regex
from rowgate.expressions.tree import Expr
from rowgate.layout import Layout

# The workbook's own labels. They identify it when it is read again, so workbooks in use depend on their spelling.
REASON_COLUMN = "What is wrong"
SUMMARY_SHEET = "Summary"
SUMMARY_HEADER = ("Table", "Check", "Result", "Rows", "What to know")
MASKED_COLUMNS_HEADER = ("Sheet", "Masked column")
# A line in REASON_COLUMN, for a row whose own data looks like a mask.
UNMASKED_ROW_NOTE = "Only sensitive columns are masked in this row"

MASK_PATTERN = r"^ *\*\*\* *$"
SHORTENED_PATTERN = r"\.\.\. \([0-9]+(,[0-9]{3})+ characters\) *$"  # the suffix from `wording.shorten`


def build_placeholder_checks(
    contract: Contract, layout: Layout, bound_columns: Mapping[str, BoundColumn]
) -> Iterator[Guard]:
    """Checks for a copy of the workbook's sheet in another format, which `REASON_COLUMN` identifies.

    They are guards, because a quarantine would keep the placeholder and lose the column that identifies it.
    """
    reason_column = next((column for column in layout.columns if column.name == REASON_COLUMN), None)
    if reason_column is None or REASON_COLUMN in contract.columns:
        return
    has_unmasked_note = tree.FALSE
    if reason_column.type is None or reason_column.type.kind == "string":
        has_unmasked_note = _match_column(REASON_COLUMN, UNMASKED_ROW_NOTE)
    for column in layout.columns:
        is_dropped = column.name not in contract.columns and contract.extra_columns == "drop"
        if column is reason_column or column.hidden or is_dropped:
            continue
        bound_column = bound_columns.get(column.name)
        value = bound_column.subject.value if bound_column else tree.column(column.name, column.type or types.STRING)
        if value.kind == "string":
            condition = _build_text_condition(column.name, contract, has_unmasked_note)
        elif value.type.name == "list" and column.type is None:
            condition = _build_list_condition(column.name, contract, value)
        else:
            continue  # a placeholder fails the column's type check
        yield Guard(
            id=f"{column.name}.placeholder",
            kind="placeholder",
            column=column.name,
            columns=(column.name,),
            expected="the real value: enter it where the workbook masked or shortened it",
            problem="was masked or shortened in the workbook of rejected rows. Enter the real value",
            fails=condition,
        )


def _build_text_condition(column_name: str, contract: Contract, has_unmasked_note: Expr) -> Expr:
    is_shortened = _match_column(column_name, SHORTENED_PATTERN)
    if not contract.sensitive:
        return is_shortened
    is_masked = _match_column(column_name, MASK_PATTERN)
    if column_name not in contract.sensitive:  # the workbook also masks broken rows, and cells that span lines
        is_masked = tree.choose(has_unmasked_note, tree.FALSE, is_masked)
    return tree.any_of(is_shortened, is_masked)


def _build_list_condition(column_name: str, contract: Contract, value: Expr) -> Expr:
    """A `list` column parses a placeholder into items. The delimiter may split a shortened cell's character count."""
    pattern = r"[0-9]{3} characters\) *$"
    if contract.sensitive:
        pattern += f"|{MASK_PATTERN}"
    within = Within(column_name, steps=(None,), leaf=Column(type=types.STRING), fails=_match_column(LEAF, pattern))
    return Expr("within", types.BOOLEAN, (value,), within)


def _match_column(column_name: str, pattern: str) -> Expr:
    return functions.matches(tree.column(column_name, types.STRING), parse_regex(pattern))
