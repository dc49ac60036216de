"""A dataframely schema as a contract. What a contract cannot say stays a Polars expression."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from rowgate.contract import constraints
from rowgate.contract.base import Policy, Unenforceable
from rowgate.contract.constraints import Constraint, Subject
from rowgate.contract.model import OWN_CHECK_IDS, Column, Contract, PolarsRule
from rowgate.errors import ContractError
from rowgate.expressions import tree, types
from rowgate.loaders import dataframely_constraints as own
from rowgate.models.constraints import Search
from rowgate.sources.frames import stored_type
from rowgate.wording import listing, quote, shorten, suggestion

# For each of dataframely's rules: the kind of its check, and the constraint that means the same.
_SAME: dict[str, tuple[str, type[Constraint]]] = {
    "nullability": ("required", constraints.Required),
    "min": ("minimum", constraints.Minimum),
    "max": ("maximum", constraints.Maximum),
    "min_exclusive": ("exclusive_minimum", constraints.ExclusiveMinimum),
    "max_exclusive": ("exclusive_maximum", constraints.ExclusiveMaximum),
    "min_length": ("min_length", constraints.MinLength),
    "max_length": ("max_length", constraints.MaxLength),
    "is_in": ("enum", constraints.Enum),
    "regex": ("pattern", Search),
    "nan": ("nan", own.NotNan),
    "inf": ("inf", own.NotInfinite),
}
_SPARING_NAN: dict[str, type[Constraint]] = {
    "min": own.FloatMinimum,
    "min_exclusive": own.FloatExclusiveMinimum,
    "max": own.FloatMaximum,
    "max_exclusive": own.FloatExclusiveMaximum,
}
_ON_TEXT: dict[str, type[Constraint]] = {"min_length": own.MinBytes, "max_length": own.MaxBytes}
_ANY_WIDTH = {"Integer": "integer", "Float": "number"}
_TABLE_KEYS = (
    "name",
    "read",
    "unique_keys",
    "foreign_keys",
    "rules",
    "extra_columns",
    "allow_empty",
    "max_quarantined",
)


class SchemaColumn(Column):
    _original: Any = None
    _others: Mapping[str, Constraint] = {}

    @property
    def exact(self) -> Any:
        return self._original

    def constraints(self) -> Iterator[tuple[str, Constraint]]:
        yield from super().constraints()
        yield from self._others.items()


class SchemaContract(Contract):
    _polars_rules: tuple[PolarsRule, ...] = ()
    _says_empty_is_fine: bool = False

    @property
    def polars_rules(self) -> tuple[PolarsRule, ...]:
        return self._polars_rules

    @property
    def may_empty_a_table(self) -> bool:
        return self._says_empty_is_fine


@lru_cache(maxsize=64)
def schema_contract(schema: Any) -> Contract:
    return _Reader(schema).contract()


@dataclass
class _Reader:
    schema: Any

    def __post_init__(self) -> None:
        self._rules: list[PolarsRule] = []
        self._ids: list[str] = []

    @cached_property
    def _settings(self) -> dict[str, Any]:
        settings = dict(getattr(self.schema, "__rowgate__", {}))
        if unknown := sorted(settings.keys() - {*_TABLE_KEYS, "checks"}):
            keys = listing([*_TABLE_KEYS, "checks"])
            raise ContractError(f"{self.schema.__name__}.__rowgate__ has no key {quote(unknown[0])}. It takes {keys}.")
        return settings

    def contract(self) -> Contract:
        schema, key = self.schema, self.schema.primary_key()
        columns = {name: self._column(name, column) for name, column in schema.columns().items()}
        severity = getattr(schema, "__dagster_dataframely__", None)
        data = {"name": schema.__name__, "extra_columns": "drop", "allow_empty": True, "max_quarantined": "100%"}
        data |= {"columns": columns, "description": inspect.cleandoc(vars(schema).get("__doc__") or "") or None}
        if key:
            policy = self._policy("primary_key", "primary_key", severity)
            if all(_is_plain(columns[name]) for name in key):
                data["primary_key"] = {"columns": key, **policy}
            else:
                self._in_polars("primary_key", "primary_key", None, pl.struct(key).is_unique(), policy)
        for name, rule in schema._schema_validation_rules().items():
            id = f"{name}.rule" if name in OWN_CHECK_IDS else name
            self._in_polars(id, "rule", None, rule.expr, self._policy(id, name, severity))
        if unknown := sorted(self._settings.get("checks", {}).keys() - set(self._ids)):
            raise ContractError(
                f"{schema.__name__} has no check {quote(unknown[0])}.{suggestion(unknown[0], self._ids)}"
            )
        contract = SchemaContract(**data | {key: value for key, value in self._settings.items() if key != "checks"})
        if twice := sorted(contract.rules.keys() & set(self._ids)):
            raise ContractError(f"{schema.__name__} has two rules named {quote(twice[0])}.")
        contract._polars_rules = tuple(self._rules)
        contract._says_empty_is_fine = bool(self._settings.get("allow_empty"))
        return contract

    def _column(self, name: str, original: Any) -> Column:
        metadata = dict(original.metadata or {})
        severity = metadata.pop("dagster_dataframely", None)
        metadata.pop("sensitive", None)
        data = {**_shape(original), "sensitive": _is_sensitive(original)}
        data |= {"description": original.description, "tags": {str(key): str(tag) for key, tag in metadata.items()}}
        bare = Column(**data)
        others: dict[str, Any] = {}
        if isinstance(original.dtype, pl.Enum) and original.categories:  # files and databases have no such type
            data["enum"] = {"value": original.categories, **self._policy(f"{name}.enum", "", None)}
        for rule, holds in original.validation_rules(pl.col(name)).items():
            kind = _SAME[rule][0] if rule in _SAME else rule
            policy = self._policy(id := f"{name}.{kind}", rule, severity)
            # A subclass of a column may have changed what a rule means.
            standard = type(original).validation_rules.__module__.startswith("dataframely.")
            native = _native(bare, original, rule, policy) if standard else None
            if native is None:
                self._in_polars(id, kind if rule in _SAME or rule == "unique" else "rule", name, holds, policy)
            else:
                (data if kind in Column.model_fields else others)[kind] = native
        column = SchemaColumn(**data)
        column._original, column._others = original, others
        return column

    def _policy(self, id: str, rule: str, declared: Any) -> dict[str, Any]:
        """`declared` is where dagster-dataframely keeps severities, for one rule or for all."""
        self._ids.append(id)
        severity = (declared or {}).get("severity", "error")
        severity = severity.get(rule, "error") if isinstance(severity, Mapping) else severity
        if severity not in ("error", "warn"):
            raise ContractError(f'The severity of {id} is "error" or "warn", not {quote(severity)}.')
        given = {"on_fail": "warn" if severity == "warn" else "block", **self._settings.get("checks", {}).get(id, {})}
        policy = Policy(**given)
        return {"on_fail": policy.on_fail, "tolerance": str(policy.tolerance)}

    def _in_polars(self, id: str, kind: str, column: str | None, holds: pl.Expr, policy: dict[str, Any]) -> None:
        names = self.schema.column_names()
        shown = (column,) if column else tuple(dict.fromkeys(n for n in holds.meta.root_names() if n in names))
        text = shorten(" ".join(str(holds).split()), 500)
        self._rules.append(PolarsRule(id, kind, column, shown, text, holds, Policy(**policy)))


def _shape(original: Any) -> dict[str, Any]:
    """The type of a column and of its parts."""
    dtype, inner = original.dtype, getattr(original, "inner", None)
    if isinstance(dtype, pl.Struct):
        return {"type": "object", "columns": {name: _shape(field) for name, field in (inner or {}).items()}}
    if isinstance(dtype, pl.List | pl.Array):
        return {"type": "array", "items": _shape(inner) if len(getattr(dtype, "shape", "1")) == 1 else None}
    loose = next((_ANY_WIDTH[base.__name__] for base in type(original).__mro__ if base.__name__ in _ANY_WIDTH), None)
    return {"type": loose or (types.ANY if dtype == pl.Null else stored_type(dtype))}


def _is_sensitive(original: Any) -> bool:
    """Its rules show a value whole, so one sensitive part makes all of it so."""
    inner = getattr(original, "inner", {})
    parts = inner.values() if isinstance(inner, Mapping) else [inner]
    return bool((original.metadata or {}).get("sensitive")) or any(map(_is_sensitive, parts))


def _is_plain(column: Column) -> bool:
    return column.type.kind not in (*types.NESTED, "any")


def _spares_nan(original: Any, rule: str) -> bool:
    """Releases of dataframely differ in this, so the rule itself is asked."""
    return bool(pl.select(original.validation_rules(pl.lit(float("nan")))[rule]).item())


def _native(column: Column, original: Any, rule: str, policy: dict[str, Any]) -> Policy | None:
    """The constraint that every engine can check in the rule's place, if there is one."""
    if rule == "unique":
        return (
            (own.UniqueWithNulls if original.nullable else constraints.Unique)(**policy) if _is_plain(column) else None
        )
    if rule not in _SAME:
        return None
    make: Callable[..., Constraint] = _SAME[rule][1]
    if column.type.kind == "string":
        make = _ON_TEXT.get(rule, make)
    elif column.type.kind == "float" and rule in _SPARING_NAN and _spares_nan(original, rule):
        make = _SPARING_NAN[rule]
    value = tree.column("", column.type)
    try:
        constraint = make(value=getattr(original, rule, True), **policy)
        constraint.meaning(Subject(value, tree.is_null(value), column.type))
    except ContractError, Unenforceable, ValueError:
        return None
    return constraint
