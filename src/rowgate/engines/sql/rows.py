"""The rows under check, as the FROM and WHERE that every query of a run shares."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rowgate.databases.dialect import Dialect, Field
from rowgate.engines.sql.translate import COMPARISONS, Hazard, Translator, connect
from rowgate.expressions import functions, tree, types
from rowgate.expressions.tree import Expr

if TYPE_CHECKING:
    from rowgate.databases.source import DatabaseSource

_MIRRORED = {"eq": "eq", **tree.MIRRORED}


@dataclass(frozen=True)
class Rows:
    source: DatabaseSource
    now: datetime
    conditions: tuple[str, ...] = ()
    hazards: tuple[Hazard, ...] = ()  # of the conditions

    @property
    def dialect(self) -> Dialect:
        return self.source.session.dialect

    def translator(self, computed: Mapping[Expr, str] | None = None) -> Translator:
        return Translator(self.dialect, self.source.fields, self.now, computed)

    def where(self, condition: Expr | None) -> Rows:
        if condition is None:
            return self
        translate = self.translator()
        added = (*self._searches(condition, translate), translate(condition))
        conditions = tuple(dict.fromkeys(self.conditions + added))
        return replace(self, conditions=conditions, hazards=(*self.hazards, *translate.hazards))

    def select(self, items: Sequence[str], *conditions: str, joins: Iterable[str] = ()) -> str:
        """The items are named c0, c1 and so on."""
        return f"SELECT {named(items, 'c')}\n{self.clauses(*conditions, joins=joins)}"

    def clauses(self, *conditions: str, joins: Iterable[str] = ()) -> str:
        every = [*self.conditions, *conditions]
        where = [f"WHERE {connect('AND', every)}"] if every else []
        return "\n".join([f"FROM {self.source.from_clause}", *joins, *where])

    def shown(self, name: str) -> str:
        """What a sample shows of a column."""
        field = self.source.fields.get(name)
        if field is None:
            return self.dialect.literal(None, types.STRING)
        return field.shown or self.dialect.output(field.value, field.type)

    def read_shown(self, name: str, value: Any) -> Any:
        field = self.source.fields.get(name)
        return value if field is None or field.shown else self.dialect.read(value, field.type)

    def _searches(self, condition: Expr, translate: Translator) -> Iterator[str]:
        """Conditions on bare columns that the exact one implies. Partitions and indexes respond only to these."""
        if condition.op == "and":
            for part in condition.args:
                yield from self._searches(part, translate)
        elif condition.op == "or":
            branches = [list(self._searches(part, translate)) for part in condition.args]
            if any(branches):
                pairs = zip(branches, condition.args, strict=True)
                yield connect("OR", (connect("AND", found or [translate(part)]) for found, part in pairs))
        elif condition.op == "in" and (field := self._searchable(condition.args[0])):
            options = [Expr("literal", condition.args[0].type, value=option) for option in condition.value]
            if field.search_bounds:
                ranges = (self._bare("eq", condition.args[0], option, translate) for option in options)
                yield connect("OR", (connect("AND", bounds) for bounds in ranges))
            elif field.constant and field.value != field.raw and all(map(_is_plain, options)):
                yield f"({field.raw} IN ({', '.join(field.constant.format(translate(o)) for o in options)}))"
        elif condition.op in _MIRRORED:
            op, (operand, bound) = condition.op, condition.args
            if bound.columns():
                op, operand, bound = _MIRRORED[op], bound, operand
            if not bound.columns():
                yield from self._search(op, operand, bound, translate)

    def _search(self, op: str, operand: Expr, bound: Expr, translate: Translator) -> Iterator[str]:
        widened = operand.op == "cast" and {operand.kind, operand.args[0].kind} == {"date", "datetime"}
        if widened and operand.kind == "datetime":
            day = functions.cast(bound, types.DATE)
            yield from self._bare({"lt": "le", "gt": "ge"}.get(op, op), operand.args[0], day, translate)
        elif widened:
            midnight = tree.convert(bound, types.DATETIME)
            following = tree.convert(Expr("add_days", types.DATE, (bound, tree.literal(1)), 1), types.DATETIME)
            if op in ("eq", "gt", "ge"):
                yield from self._bare("ge", operand.args[0], midnight, translate)
            if op in ("eq", "lt", "le") and not (bound.op == "literal" and bound.value and bound.value.year == 9999):
                yield from self._bare("lt", operand.args[0], following, translate)
        elif operand.kind == "string" and not (op == "eq" and _is_plain(bound)):
            return  # a collation may order text otherwise
        elif (field := self._searchable(operand)) and field.value != field.raw:
            yield from self._bare(op, operand, bound, translate)

    def _bare(self, op: str, column: Expr, bound: Expr, translate: Translator) -> Iterator[str]:
        field = self._searchable(column)
        if field and field.search_bounds:
            lower_template, upper_template = field.search_bounds
            if op in ("eq", "gt", "ge"):
                yield f"({field.raw} >= {lower_template.format(translate(bound))})"
            if op in ("eq", "lt", "le"):
                yield f"({field.raw} <= {upper_template.format(translate(bound))})"
        elif field and field.constant:
            yield f"({field.raw} {COMPARISONS[op]} {field.constant.format(translate(bound))})"

    def _searchable(self, node: Expr) -> Field | None:
        return self.source.fields.get(node.value) if node.op == "column" else None


def named(items: Sequence[str], prefix: str) -> str:
    return ",\n  ".join(f"{item} AS {prefix}{at}" for at, item in enumerate(items or ["1"]))


def _is_plain(constant: Expr) -> bool:
    """Text beyond ASCII may not exist in a column's character set."""
    return constant.op == "literal" and (constant.kind != "string" or str(constant.value).isascii())
