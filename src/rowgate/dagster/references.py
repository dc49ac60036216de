"""Finds the tables that an asset's foreign keys refer to, among its inputs."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

import dagster as dg
import polars as pl

from rowgate.checks.declared import declared_checks
from rowgate.checks.shapes import ReferenceCheck
from rowgate.contract.model import Contract
from rowgate.errors import ContractError
from rowgate.models.annotations import Annotations
from rowgate.wording import quote

_CONTEXT_NAMES = ("context", "_context", "context_", "_")  # Dagster knows it by these, as the first parameter


class References:
    """An asset that the function does not take becomes one more input, which the function never sees."""

    def __init__(
        self,
        contract: Contract,
        given: Mapping[str, Any],
        skip: Collection[str],
        annotations: Annotations,
        ins: Mapping[str, dg.AssetIn],
        in_database: bool = False,
    ) -> None:
        signature = _signature(annotations)
        inputs = {*signature.parameters, *ins}
        checks = [check for check in declared_checks(contract) if isinstance(check, ReferenceCheck)]
        self.ins: dict[str, dg.AssetIn] = {}
        self._by_input: dict[str, str] = {}
        self._data: dict[str, Any] = {}
        for table in dict.fromkeys(check.parent for check in checks if check.parent and check.id not in skip):
            source = given.get(table, table)
            if isinstance(source, dg.AssetsDefinition | dg.AssetSpec | dg.SourceAsset | dg.AssetKey):
                key = source if isinstance(source, dg.AssetKey) else source.key
                own = [name for name in inputs if key == ((name in ins and ins[name].key) or dg.AssetKey(name))]
                self._by_input[table] = name = own[0] if own else f"referred_{key.to_python_identifier()}"
                if not own:
                    self.ins[name] = dg.AssetIn(key)
            elif isinstance(source, str) and source in inputs:
                self._by_input[table] = source
            elif table in given:
                self._data[table] = source
            elif not in_database:  # where it is looked for beside the table
                advice = f"Take it as an input, or pass refs={{{quote(table)}: its_asset}}."
                raise ContractError(f"A foreign key refers to the table {quote(table)}. {advice}")
        own_parameters = list(signature.parameters.values())
        default = None if any(one.default is not one.empty for one in own_parameters) else inspect.Parameter.empty
        added = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default) for name in self.ins]
        self.signature = signature.replace(parameters=sorted(own_parameters + added, key=lambda one: one.kind))

    def taken_from(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """`refs` for `rg.check`. The added inputs are removed from `arguments`."""
        refs = {table: _whole(arguments[name]) for table, name in self._by_input.items()}
        for name in self.ins:
            del arguments[name]
        return self._data | refs


def _signature(annotations: Annotations) -> inspect.Signature:
    """With its hints resolved, since Dagster tells inputs, config and resources apart by them. The return hint is left
    out: what is stored is never lazy, whatever the function returns."""
    parameters: list[inspect.Parameter] = []
    for name, parameter in annotations.signature.parameters.items():
        try:
            hint = annotations.resolved(name)
        except ContractError:
            if parameters or name not in _CONTEXT_NAMES:
                raise
            hint = parameter.empty
        parameters.append(parameter.replace(annotation=hint))
    return inspect.Signature(parameters)


def give_signature(function: Any, signature: inspect.Signature) -> None:
    """Dagster finds a function's inputs and resources there, or in its annotations."""
    function.__signature__ = signature
    function.__annotations__ = {
        name: one.annotation for name, one in signature.parameters.items() if one.annotation is not one.empty
    }


def _whole(value: Any) -> Any:
    """Several partitions arrive as a dict of frames."""
    if not isinstance(value, Mapping) or not value:
        return value
    frames = list(value.values())
    if isinstance(frames[0], pl.DataFrame | pl.LazyFrame):
        return pl.concat(frames, how="diagonal_relaxed")
    import pandas

    return pandas.concat(frames)
