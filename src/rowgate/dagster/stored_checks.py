"""Asset checks for a table that something else wrote."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import dagster as dg

import rowgate as rg
from rowgate.contract.model import Contract
from rowgate.dagster.checks import AssetChecks
from rowgate.dagster.gate import types_of
from rowgate.dagster.references import References, give_signature
from rowgate.dagster.settings import contract_of, setting
from rowgate.errors import CheckError, ContractError
from rowgate.escaping import enclosed
from rowgate.models.annotations import Annotations
from rowgate.wording import quote


def asset_checks(
    contract: Any,
    asset: Any,
    data: Any = None,
    *,
    partitions_def: dg.PartitionsDefinition[Any] | None = None,
    partition_column: str | None = None,
    wall_clock: bool | None = None,
    where: str | None = None,
    refs: Mapping[str, Any] | None = None,
    skip: Iterable[str] = (),
    granularity: str | None = None,
    samples: int | None = None,
    timeout: float | None = None,
    name: str | None = None,
    **options: Any,
) -> dg.AssetChecksDefinition:
    """Checks that report on a stored table, and block what is downstream of it. They change nothing.

    Args:
        asset: Its definition, its spec or its key.
        data: `rg.table(...)`, `rg.query(...)` or a path, or a function that returns or yields one. The function can
            take `context` and resources. Without it, the asset is loaded by its IO manager.
        partitions_def: The asset's, if `asset` is a key.
        partition_column: The column by which a partition's rows are picked from `data`.
        wall_clock: Whether that column holds naive times in the partitions' own zone.
        options: Those of `dg.multi_asset_check`.

    The other arguments are those of `rowgate.dagster.asset` and `rg.check`.
    """
    loaded, spec = contract_of(contract), spec_of(asset)
    partitions, skipped = partitions_def or spec.partitions_def, frozenset([skip] if isinstance(skip, str) else skip)
    checks, wanted = AssetChecks(loaded, setting("granularity", granularity), skipped), setting("samples", samples)
    column = partition_column or (spec.metadata.get("partition_expr") if data is not None else None)
    if partitions and (column or (data is not None and not callable(data))):
        _require_partition_column(column, loaded, partitions, wall_clock)
    ins = {"table": dg.AssetIn(spec.key)} if data is None else {}
    source: Callable[..., Any] = data if callable(data) else (lambda table: table) if data is None else lambda: data
    annotations = Annotations(source, sys._getframe(1))
    references = References(loaded, refs or {}, skipped, annotations, ins, in_database=data is not None)
    takes_context = "context" in references.signature.parameters

    def run(context: dg.AssetCheckExecutionContext, **arguments: Any) -> Iterator[dg.AssetCheckResult]:
        selected = {key.name for key in context.selected_asset_check_keys}
        conditions = [where, _in_partition(context, loaded, column, wall_clock) if partitions and column else None]
        given = {
            "refs": references.taken_from(arguments),
            "skip": skipped | checks.outside(selected),
            "samples": wanted,
        }
        given |= {"where": " AND ".join(f"({part}\n)" for part in conditions if part) or None, "timeout": timeout}
        arguments |= {"context": context} if takes_context else {}
        opening = contextmanager(source)(**arguments) if inspect.isgeneratorfunction(source) else None
        with opening or nullcontext(source(**arguments)) as rows:
            if rows is None:  # rg.check would take the contract's source instead
                raise ContractError(f"There is no data to check for {spec.key.to_user_string()}.")
            try:
                report = rg.check(rows, loaded, **given)
            except CheckError as error:
                if error.report is None:
                    raise
                report = error.report
        context.log.info("%s", report)
        results = list(checks.results(report.tables[0], types_of(rows, loaded)))
        yield from (result for result in results if result.check_name in selected)
        if report.status == "error" or selected - {result.check_name for result in results}:
            raise CheckError(str(report), report)

    others = [one for one in references.signature.parameters.values() if one.name != "context"]
    first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    give_signature(run, inspect.Signature([first, *others]))
    return dg.multi_asset_check(
        name=name or f"{spec.key.to_python_identifier()}_checks",
        specs=checks.specs(spec.key, partitions, [one.key for one in references.ins.values()]),
        ins={**ins, **references.ins},
        can_subset=True,
        **options,
    )(run)


def spec_of(asset: Any) -> dg.AssetSpec:
    if isinstance(asset, dg.AssetsDefinition):
        if len(asset.keys) != 1:
            raise ContractError("This defines several assets. Pass the spec or the key of one.")
        return asset.get_asset_spec()
    if isinstance(asset, dg.SourceAsset):
        return dg.AssetSpec(asset.key, partitions_def=asset.partitions_def)
    return asset if isinstance(asset, dg.AssetSpec) else dg.AssetSpec(asset)


def _require_partition_column(column: Any, contract: Contract, partitions: Any, wall_clock: bool | None) -> None:
    """Or each partition would be judged by the whole table, and an empty one would pass."""
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        raise ContractError("For partitions of two dimensions, pass a function that returns the partition's rg.query.")
    if column not in contract.columns:
        given = f", not {quote(column)}" if column else ""
        raise ContractError(f"The asset has partitions. Name one of the contract's columns as partition_column{given}.")
    zone = getattr(partitions, "timezone", "UTC")
    if contract.columns[column].type.kind == "datetime" and zone not in ("UTC", "Etc/UTC") and wall_clock is None:
        raise ContractError(
            f"The partitions are in {zone}. Pass wall_clock=True if {quote(column)} holds that zone's times without a"
            " zone, or wall_clock=False if it has a zone or is in UTC."
        )


def _in_partition(context: Any, contract: Contract, column: str, wall_clock: bool | None) -> str:
    context = context.op_execution_context
    name, kind = enclosed(column, '"'), contract.columns[column].type.kind
    if kind in ("date", "datetime") and isinstance(
        context.assets_def.partitions_def, dg.TimeWindowPartitionsDefinition
    ):
        window = [moment.replace(tzinfo=None) if wall_clock else moment for moment in context.partition_time_window]
        start, end = (moment.date() if kind == "date" else moment for moment in window)
        return f"{name} >= '{start.isoformat()}' AND {name} < '{end.isoformat()}'"
    keys = [str(int(key)) if kind == "integer" else enclosed(key, "'") for key in context.partition_keys]
    return f"{name} IN ({', '.join(keys)})"
