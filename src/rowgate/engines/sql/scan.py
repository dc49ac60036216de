"""Builds one aggregate query out of what several checks need: values for each row, their aggregates, and results."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rowgate.databases.dialect import Unsupported
from rowgate.engines.sql.rows import Rows, named
from rowgate.engines.sql.translate import Hazard, Translator
from rowgate.expressions import tree, types
from rowgate.expressions.tree import Expr

Row = Sequence[Any]


class _Layer:
    def __init__(self, alias: str, prefix: str) -> None:
        self._alias, self._prefix = alias, prefix
        self.items: dict[str, int] = {}

    def position(self, sql: str) -> int:
        return self.items.setdefault(sql, len(self.items))

    def __call__(self, sql: str) -> str:
        """Add an item, and return the name by which the next layer knows it."""
        return f"{self._alias}.{self._prefix}{self.position(sql)}"


class Scan:
    def __init__(self, rows: Rows, group_by: Sequence[Expr] = ()) -> None:
        self.rows, self.dialect = rows, rows.dialect
        self.each_row, self.aggregate, self._results = _Layer("r", "c"), _Layer("g", "a"), _Layer("j", "v")
        translate = rows.translator()
        self._partition = [self.dialect.key(translate.exact(part), part.type) for part in group_by]
        values = [self.each_row(translate.exact(part)) for part in group_by]
        self._grouping = list(map(self.each_row, self._partition))
        self.groups = {
            part: self.aggregate(value if value in self._grouping else self.dialect.form("any_value", value))
            for part, value in zip(group_by, values, strict=True)
        }

    def result(self, sql: str) -> int:
        """The position, in a row of the query, of an expression over aggregates."""
        return self._results.position(sql)

    def count(self, condition: str) -> int:
        """`condition` is over `each_row`'s names."""
        return self.result(self.aggregate(self.dialect.form("count_if", condition)))

    def hazards(self, in_rows: Iterable[Hazard], in_results: Iterable[Hazard] = ()) -> list[tuple[int, str]]:
        """For each hazard, the position of a result that is true if it was met, and its reason."""
        counts = [(self.aggregate(self.dialect.form("count_if", self.each_row(met))), why) for met, why in in_rows]
        every = [*((f"({count} > 0)", why) for count, why in counts), *in_results]
        return [(self.result(condition), reason) for condition, reason in every]

    def value(self, sql: str, type: types.DataType) -> Callable[[Row], Any]:
        at = self.result(self.dialect.output(sql, type))
        return lambda row: self.dialect.read(row[at], type)

    def is_full(self) -> bool:
        layers = (self.each_row.items, self.aggregate.items, self._results.items)
        wide = max(map(len, layers)) > self.dialect.most_columns
        return wide or sum(map(len, self.each_row.items)) > self.dialect.most_characters // 2

    def sql(self) -> str:
        rows = self.rows.select(list(self.each_row.items)) + (self.dialect.fence or "")
        grouping = f"\nGROUP BY {', '.join(self._grouping)}" if self._grouping else ""
        aggregates = list(self.aggregate.items) or ["COUNT(*)"]
        inner = f"SELECT {named(aggregates, 'a')}\nFROM (\n{rows}\n) AS r{grouping}"
        if list(self._results.items) == [f"g.a{at}" for at in range(len(aggregates))] and not self._grouping:
            return inner
        return f"SELECT {named(list(self._results.items), 'v')}\nFROM (\n{inner}\n) AS g"

    def reduced(self, node: Expr, translate: Translator, in_totals: Translator, covers: Expr | None) -> str:
        """An aggregate node's value, over the rows that `covers` picks. Each translator gets its layer's hazards."""
        (operand,), form = node.args, self.dialect.form
        if node.op == "count":
            present = tree.negate(tree.is_null(operand))
            if operand == tree.TRUE and covers is None:
                return self.aggregate("COUNT(*)")
            return self.aggregate(form("count_if", self.each_row(translate(tree.all_of(covers or tree.TRUE, present)))))
        operand = tree.choose(covers, operand) if covers else operand
        if node.op == "count_distinct":
            return self.aggregate(f"COUNT(DISTINCT {self.each_row(translate.key(operand))})")
        if operand.kind == "null":
            raise Unsupported("An aggregate of NULL has no value.")
        values = self.each_row(translate.exact(operand))
        if node.op == "stddev":
            return self._deviation(values)
        if node.op == "quantile":
            result = self._quantile(translate(operand), values, node.value)
        else:
            result = self.aggregate(form(name := f"{node.op}.{node.kind}", values, node.type.scale))
            if name in self.dialect.null_on_failure:
                in_totals.tried(name, result, f"NULLIF({self.aggregate(f'COUNT({values})')}, 0)")
        spreads_itself = node.op in ("sum", "avg", "max") or (node.op == "min" and self.dialect.nan == "ieee")
        if spreads_itself or not (translate.may_be_nan(operand) or self.dialect.nan == "ieee"):
            return result
        largest = self.aggregate(form("max", values))
        return f"(CASE WHEN {form('is_nan', largest)} THEN {largest} ELSE {result} END)"

    def _deviation(self, values: str) -> str:
        dialect = self.dialect
        if dialect.nan == "absent":
            return self.aggregate(dialect.form("stddev", values))
        finite = f"ABS({values}) < {dialect.float_number(float('inf'))}"  # some databases raise on the others
        others, count = self.aggregate(dialect.form("count_if", f"NOT {finite}")), self.aggregate(f"COUNT({values})")
        result = self.aggregate(dialect.form("stddev", f"CASE WHEN {finite} THEN {values} END"))
        return f"(CASE WHEN {others} > 0 AND {count} > 1 THEN {dialect.float_number(float('nan'))} ELSE {result} END)"

    def _quantile(self, operand: str, values: str, share: float) -> str:
        form = self.dialect.form
        if self.dialect.has("quantile"):
            return self.aggregate(form("quantile", values, self.dialect.float_number(share)))
        window = f"PARTITION BY {', '.join([*self._partition, f'({operand} IS NULL)'])}"
        rank = self.each_row(f"(ROW_NUMBER() OVER ({window} ORDER BY {operand}) - 1)")
        place = f"(({self.each_row(f'COUNT(*) OVER ({window})')} - 1) * {self.dialect.float_number(share)})"
        below = self.aggregate(f"MAX(CASE WHEN {rank} <= {place} THEN {values} END)")
        above = self.aggregate(f"MIN(CASE WHEN {rank} >= {place} THEN {values} END)")
        fraction = self.aggregate(f"MAX(CASE WHEN {values} IS NOT NULL AND {rank} = 0 THEN {place} END)")
        between = f"{below} + ({above} - {below}) * ({fraction} - {form('floor', fraction)})"
        return f"(CASE WHEN {below} = {above} THEN {below} ELSE {between} END)"
