"""Any contract as one that a file of Rowgate's own can hold. The other writers start from that."""

from typing import Any, get_args

from rowgate.contract.base import FrozenDict
from rowgate.contract.constraints import Constraints, JsonSchema, Unique
from rowgate.contract.model import Column, Contract
from rowgate.contract.rules import Rule
from rowgate.writers.losses import Loss

_ONLY_THERE = "Only the format that it comes from can say this. It is left out."


def as_native(contract: Contract, lost: list[Loss]) -> Contract:
    keys = _set_keys(contract, Contract, "model", "validator")
    keys["columns"] = FrozenDict({name: _column(column, name, lost) for name, column in contract.columns.items()})
    keys["rules"] = FrozenDict({name: Rule.model_construct(**_set_keys(r, Rule)) for name, r in contract.rules.items()})
    lost += [Loss(rule.id, f"Only Polars can check {rule.text}. It is left out.") for rule in contract.polars_rules]
    lost += [
        Loss(each.id, f"{each.reason} It is left out.", not each.is_prose, each.written) for each in contract.unchecked
    ]
    lost += [Loss(own, f"This check is now called {id}.", False) for id, own in contract.check_names.items()]
    lost += [Loss(key, "No check depends on this. It is left out.", False) for key in contract.passed_over]
    for name, rule in contract.rules.items():
        if '"' in rule.sql(lambda _: '"') and '"' in (rule.query or "") and rule.sql(lambda _: "") != rule.query:
            lost.append(Loss(name, "A name is now in double quotes. MySQL, BigQuery and Spark need backticks.", False))
    if contract.model:
        from rowgate.models.describing import describe

        kinds = [place.id(kind) for place in describe(contract.model).walk() for kind in place.in_python]
        lost += [Loss(id, "Only Pydantic can check this. It is left out.") for id in kinds]
        lost.append(Loss("model", "The model's coercion and defaults are left out.", False))
    return Contract.model_construct(**keys)


def _set_keys(part: Any, native: Any, *left_out: str) -> dict[str, Any]:
    return {
        key: getattr(part, key) for key in part.model_fields_set if key in native.model_fields and key not in left_out
    }


def _column(column: Column, place: str, lost: list[Loss]) -> Column:
    keys = _set_keys(column, Column, "validator", *Constraints.model_fields)
    for kind, constraint in column.constraints():
        value = constraint.as_native() if kind in Constraints.model_fields else None
        if value is not None:
            native = get_args(Constraints.model_fields[kind].annotation)[0]
            keys[kind] = native.model_construct(value=value, on_fail=constraint.on_fail, tolerance=constraint.tolerance)
        elif not _is_presence(constraint):
            shown = "" if constraint.value is True else f" ({constraint.value})"
            lost.append(Loss(f"{place}.{kind}{shown}", _ONLY_THERE))
    if column.unique and column.unique.value:
        keys["unique"] = Unique.model_construct(on_fail=column.unique.on_fail, tolerance=column.unique.tolerance)
        lost += [Loss(f"{place}.unique", "Null may now appear twice.")] * (not column.unique.nulls_differ)
    if column.items:
        keys["items"] = _column(column.items, f"{place}[]", lost)
    if column.columns:
        keys["columns"] = FrozenDict({k: _column(part, f"{place}.{k}", lost) for k, part in column.columns.items()})
        present = [name for name, part in column.columns.items() if _is_presence(part.required)]
        if present and "json_schema" in keys:
            lost += [Loss(f"{place}.{name}.required", _ONLY_THERE) for name in present]
        elif present:
            keys["json_schema"] = JsonSchema(value={"required": present})
    return Column.model_construct(**keys)


def _is_presence(constraint: Any) -> bool:
    """It asks only that a field be there, which a column is unless it is optional."""
    from rowgate.models.constraints import Present

    return isinstance(constraint, Present)
