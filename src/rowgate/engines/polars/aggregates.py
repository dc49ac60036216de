"""Works out table rules and group rules."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from rowgate.batches import compact
from rowgate.checks.shapes import AggregateCheck
from rowgate.engines.findings import Example, Finding
from rowgate.engines.polars.evaluate import compute_all, compute_one
from rowgate.engines.polars.examples import python_value
from rowgate.engines.polars.parts import AT, Parts
from rowgate.engines.polars.translate import NOW, Translator
from rowgate.errors import CheckError
from rowgate.expressions import tree
from rowgate.expressions.tree import Expr
from rowgate.expressions.types import MAX_DIGITS

_HOLDS, _ROWS = "holds", "rows"


def measure_aggregates(
    check: AggregateCheck, rows: Parts, now: pl.Expr, samples: int, examples: Callable[[list[int]], list[Example]]
) -> Finding:
    """`examples` gives the rows at some positions."""
    schema = rows.model.schema
    nodes = list(dict.fromkeys(node for node in check.expect.walk() if node.op in tree.AGGREGATES))
    nodes += [node for node in check.aggregates.values() if node not in nodes]
    names = {node: f"input{at}" for at, node in enumerate([*nodes, *check.group_by])}
    key = [names[part] for part in check.group_by]
    inputs = _inputs(check, nodes, rows)
    results = []
    for node in nodes:
        _require_room(node, inputs, names[node], Translator(schema))
        thinned = node.op == "count_distinct" and inputs.count > 1
        inputs = _once_each(inputs, names[node], key) if thinned else inputs
        results.append(_reduce("count" if thinned else node.op, node, pl.col(names[node])).alias(names[node]))

    def judged(reduced: pl.DataFrame) -> pl.DataFrame:
        holds = Translator(schema, computed=names)(check.expect)
        return reduced.with_columns(now.alias(NOW)).with_columns(holds.alias(_HOLDS))

    def observed(groups: pl.DataFrame, at: int) -> Mapping[str, object]:
        return {label: python_value(groups[names[node]], at) for label, node in check.aggregates.items()}

    if not key:
        table = judged(inputs.query(lambda rows: rows.select(results)))
        return Finding(holds=table[_HOLDS][0], observed=observed(table, 0))

    results += [pl.col(AT).min(), pl.len().cast(pl.Int64).alias(_ROWS)]
    failed, covered, shown = 0, 0, pl.DataFrame()
    for bucket in inputs.buckets(key, inputs.count):
        groups = judged(bucket.query(lambda rows: rows.lazy().group_by(key).agg(results)))
        failing = groups.filter(~pl.col(_HOLDS).fill_null(False))
        failed, covered = failed + int(failing[_ROWS].sum()), covered + int(groups[_ROWS].sum())
        shown = compact(pl.concat([shown, failing], how="diagonal").bottom_k(samples, by=AT).sort(AT))
    finding = Finding(failed_rows=failed, covered_rows=covered, examples=examples(shown[AT].to_list()))
    for at, example in enumerate(finding.examples):
        example.observed = observed(shown, at)
    return finding


def _inputs(check: AggregateCheck, nodes: Sequence[Expr], rows: Parts) -> Parts:
    """AT, each aggregate's operand and the group's key, for the rows that the check covers."""
    translate = Translator(rows.model.schema)
    operands = [(translate.key if node.op == "count_distinct" else translate)(node.args[0]) for node in nodes]
    operands += map(translate, check.group_by)

    def computed(part: pl.DataFrame) -> pl.DataFrame:
        covered = part.filter(compute_one(part, translate(check.covers))) if check.covers else part
        return compute_all(covered, operands, "input").with_columns(covered[AT])

    return rows.numbered().map(computed)


def _once_each(inputs: Parts, name: str, group: Sequence[str]) -> Parts:
    """Each value of a column stays in one row of its group, so that counting needs no memory of the values."""
    import numpy as np

    key, stays = [*group, name], np.zeros(inputs.rows, dtype=bool)
    for bucket in inputs.map(lambda part: part.select(AT, *key).unique(key)).buckets(key, inputs.count):
        stays[bucket.whole().unique(key)[AT].to_numpy()] = True
    return inputs.map(lambda part: part.with_columns(pl.when(pl.Series(stays[part[AT].to_numpy()])).then(name)))


def _reduce(op: str, node: Expr, values: pl.Expr) -> pl.Expr:
    floating = node.args[0].kind == "float"
    match op:
        case "count":
            return values.count().cast(pl.Int64)
        case "count_distinct":
            return values.drop_nulls().n_unique().cast(pl.Int64)
        case "sum":
            return pl.when(values.count() > 0).then(_sum(node, values))
        case "avg":
            return values.mean()
        case "min":
            return values.nan_min() if floating else values.min()
        case "max":
            return values.nan_max() if floating else values.max()
        case "stddev":
            return values.std()
    return pl.when(values.is_nan().any()).then(float("nan")).otherwise(values.quantile(node.value, "linear"))


def _sum(node: Expr, values: pl.Expr) -> pl.Expr:
    if node.kind == "float":
        return values.sum()
    return values.cast(pl.Int128 if node.kind == "integer" else pl.Decimal(MAX_DIGITS, node.type.scale)).sum()


def _require_room(node: Expr, inputs: Parts, name: str, translate: Translator) -> None:
    """Polars lets a sum of the widest types wrap, so a floating-point sum goes first."""
    if node.op != "sum" or node.kind == "float" or (node.kind == "integer" and translate.digits(node) <= MAX_DIGITS):
        return
    total = sum(float(part[name].cast(pl.Float64).abs().sum()) for part in inputs)
    if total * 10.0**node.type.scale >= 10.0**MAX_DIGITS:
        raise CheckError(f"It could not be worked out exactly: a sum can have more than {MAX_DIGITS} digits.")
