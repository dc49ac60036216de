"""Binds each of a contract's columns to what the source holds, and checks its type."""

from collections.abc import Iterator
from dataclasses import dataclass

from rowgate.checks.shapes import Check, RowCheck, Settled
from rowgate.contract.base import Policy, Unenforceable
from rowgate.contract.constraints import Constraint, Required, Subject
from rowgate.contract.model import Column, Contract
from rowgate.contract.spelling import DIRECTIVES, STRING_FORMATS, picture
from rowgate.expressions import functions, tree, types
from rowgate.expressions.regex import parse_regex
from rowgate.expressions.tree import Expr, compare, literal, negate
from rowgate.layout import Stored
from rowgate.wording import listing, quote

_YEARMONTH = DIRECTIVES["%Y"][0] + "-(?:0[1-9]|1[0-2])"
_EXAMPLES = {
    "date": "YYYY-MM-DD",
    "time": "hh:mm:ss",
    "datetime": "YYYY-MM-DDThh:mm:ss",
    "year": "YYYY",
    "yearmonth": "YYYY-MM",
    "duration": "ISO 8601, like P1DT2H",
    "integer": "a whole number",
    "array": "JSON, like [1, 2]",
    "object": 'JSON, like {"a": 1}',
    "geopoint": "longitude, latitude",
}


@dataclass(frozen=True)
class BoundColumn:
    name: str
    column: Column
    subject: Subject
    mistyped: Expr  # true where a cell is not of the column's type
    unusable: str | None = None  # why the checks that need it are skipped


def bind(contract: Contract, name: str, stored: Stored | None) -> BoundColumn:
    return bind_column(name, contract.spelt(name), stored)


def bind_column(name: str, column: Column, stored: Stored | None) -> BoundColumn:
    declared = column.type
    unusable = None
    if stored is None and not column.optional:
        unusable = f"Column {quote(name)} is missing."
    elif stored and stored.type and (stored.wanted or not stored.type.fits(declared)):
        unusable = f"Column {quote(name)} has the wrong type."

    if stored is None or unusable:
        cell = tree.column(name, declared)
        missing, unparsed = tree.is_null(cell), tree.FALSE
    elif stored.type is None:
        cell = tree.column(name, types.STRING if declared.kind == "any" else declared)
        missing, unparsed = tree.flag("missing", name), tree.flag("unparsed", name)
    else:
        # Numbers keep the type they are stored in, so that integers and decimals stay exact.
        as_stored = declared.kind == "any" or (stored.type.kind != "null" and declared.kind in ("float", "decimal"))
        cell = tree.column(name, stored.type if as_stored else declared)
        missing, unparsed = tree.is_null(cell), tree.FALSE
        if stored.loose:
            missing, unparsed = tree.flag("missing", name), tree.flag("unparsed", name)

    sound = _soundness(cell, column)
    value = tree.choose(sound, cell) if sound else cell
    if declared.kind == "decimal" and cell.type.unbounded:
        value = Expr("cast", declared, (value,), "fits")
    mistyped = tree.any_of(unparsed, negate(sound) if sound else tree.FALSE)
    subject = Subject(value, missing, declared, column.format, tree.literal(stored is None))
    return BoundColumn(name, column, subject, mistyped, unusable)


def _soundness(cell: Expr, column: Column) -> Expr | None:
    """What a value must meet to be of the column's type, beyond what its storage promises."""
    declared = column.type
    if declared.name == "yearmonth":
        return functions.matches(cell, parse_regex(_YEARMONTH).anchored())
    if declared.name == "string" and column.format:
        return functions.matches(cell, parse_regex(STRING_FORMATS[column.format][0]).anchored())
    if declared.name == "year":
        return tree.all_of(compare("ge", cell, literal(1)), compare("le", cell, literal(9999)))
    conditions = []
    if declared.kind == "decimal":
        if cell.type.scale > declared.scale:
            conditions.append(compare("eq", functions.round_to(cell, declared.scale), cell))
        if cell.type.precision - cell.type.scale > (whole_digits := declared.precision - declared.scale):
            size, limit = functions.FUNCTIONS["ABS"](cell), 10**whole_digits
            exact = whole_digits < types.MAX_DIGITS  # a longer constant would be a float
            conditions.append(compare("lt", size, literal(limit)) if exact else compare("le", size, literal(limit - 1)))
    return tree.all_of(*conditions) if conditions else None


def type_checks(bound: BoundColumn, stored: Stored | None, text: bool) -> Iterator[Check]:
    name, declared = bound.name, bound.column.type
    if not text:
        status, message = ("skipped", bound.unusable) if stored is None and bound.unusable else ("passed", None)
        if stored and bound.unusable:
            status, message = (
                "failed",
                f"Column {quote(name)} has type {stored.label} (expected {stored.wanted or declared}).",
            )
        expected = f"a column of type {declared}"
        yield Settled(
            id=f"{name}.column_type", kind="column_type", column=name, expected=expected, status=status, message=message
        )
    if text or bound.mistyped != tree.FALSE:
        noun, example = _type_words(bound.column, text)
        yield RowCheck(
            id=f"{name}.type",
            kind="type",
            column=name,
            columns=(name,),
            expected=f"a valid {noun}" + (f" ({example})" if example else ""),
            problem=f"is not a valid {noun}" + (f" (expected {example})" if example else ""),
            fails=bound.mistyped,
        )


def _type_words(column: Column, text: bool) -> tuple[str, str | None]:
    """What a message calls the type, and how it says that a value should look."""
    declared = column.type
    if declared.name == "string" and column.format:
        return STRING_FORMATS[column.format][1], None
    if declared.kind == "decimal":
        whole_digits = declared.precision - declared.scale
        return str(declared), f"at most {whole_digits} digits before the decimal mark and {declared.scale} after it"
    if declared.name in types.INTEGER_RANGES:
        return str(declared), "a whole number from {} to {}".format(*types.INTEGER_RANGES[declared.name])
    if declared.kind == "boolean":
        return "boolean", listing(column.true_values + column.false_values) if text else "0 or 1"
    if declared.kind == "float" and column.decimal_char != "." and text:
        return "number", f"{quote(column.decimal_char)} as the decimal mark"
    if declared.name == "list":
        return "list", f"{column.items.type if column.items else 'text'} items between {quote(column.delimiter)}"
    if column.format and text:
        return str(declared), picture(column.format) if "%" in column.format else None
    return str(declared), _EXAMPLES.get(declared.name)


def constraint_checks(bound: BoundColumn, in_primary_key: bool) -> Iterator[Check]:
    constraints: dict[str, Constraint] = dict(bound.column.constraints())
    if in_primary_key:
        own = constraints.pop("required", Required())
        constraints = {"required": Required(on_fail=own.on_fail, tolerance=str(own.tolerance))} | constraints  # type: ignore[arg-type]
    for kind, constraint in constraints.items():
        id = f"{bound.name}.{kind}"
        try:
            meaning = constraint.meaning(bound.subject)
        except (Unenforceable, ValueError) as error:
            yield unenforced(id, kind, str(error), bound.name, constraint)
        else:
            yield RowCheck(
                id=id,
                kind=kind,
                column=bound.name,
                columns=(bound.name,),
                policy=constraint,
                expected=meaning.expected,
                problem=meaning.problem,
                fails=meaning.fails,
                near=meaning.near,
            )


def unenforced(id: str, kind: str, reason: str, column: str | None, policy: Policy) -> Settled:
    return Settled(id=id, kind=kind, column=column, policy=policy, expected="", status="error", message=reason)
