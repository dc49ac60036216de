"""`dg.asset`, with a contract that is checked before the IO manager sees the frame."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any

import dagster as dg

from rowgate.contract.model import Contract
from rowgate.dagster import quarantine as quarantines
from rowgate.dagster.checks import AssetChecks
from rowgate.dagster.columns import COLUMN_SCHEMA, column_schema
from rowgate.dagster.gate import Gate
from rowgate.dagster.references import References, give_signature
from rowgate.dagster.settings import contract_of, for_replacing, setting
from rowgate.errors import ContractError
from rowgate.models.annotations import Annotations

_Function = Callable[..., Any]


def asset(
    contract: Any,
    /,
    *,
    quarantine: bool = False,
    quarantine_key: Any = None,
    quarantine_io_manager_key: str | None = None,
    quarantine_metadata: Mapping[str, Any] | None = None,
    max_quarantined: int | str | None = None,
    allow_empty: bool | None = None,
    refs: Mapping[str, Any] | None = None,
    skip: Iterable[str] = (),
    granularity: str | None = None,
    samples: int | None = None,
    row_sample: int | None = None,
    statistics: bool | None = None,
    name: str | None = None,
    key_prefix: str | Sequence[str] | None = None,
    ins: Mapping[str, dg.AssetIn] | None = None,
    deps: Iterable[Any] | None = None,
    metadata: Mapping[str, Any] | None = None,
    tags: Mapping[str, str] | None = None,
    description: str | None = None,
    config_schema: Any = None,
    required_resource_keys: Set[str] | None = None,
    resource_defs: Mapping[str, object] | None = None,
    hooks: Set[dg.HookDefinition] | None = None,
    io_manager_def: object | None = None,
    io_manager_key: str | None = None,
    dagster_type: dg.DagsterType | None = None,
    partitions_def: dg.PartitionsDefinition[Any] | None = None,
    op_tags: Mapping[str, Any] | None = None,
    group_name: str | None = None,
    output_required: bool = False,
    automation_condition: dg.AutomationCondition[Any] | None = None,
    freshness_policy: dg.FreshnessPolicy | None = None,
    backfill_policy: dg.BackfillPolicy | None = None,
    retry_policy: dg.RetryPolicy | None = None,
    code_version: str | None = None,
    key: Any = None,
    check_specs: Sequence[dg.AssetCheckSpec] | None = None,
    owners: Sequence[str] | None = None,
    kinds: Set[str] | None = None,
    pool: str | None = None,
    is_virtual: bool = False,
    **kwargs: Any,
) -> Callable[[_Function], dg.AssetsDefinition]:
    """An asset whose function returns a Polars or pandas frame, a `MaterializeResult` holding one, or None.

    Args:
        contract: A path, a dict, a `Contract`, a Pydantic model or a dataframely schema.
        quarantine: Write the bad rows to `<name>_quarantine`, and the others to the asset.
        quarantine_key: Another key for it. A string keeps the asset's prefix.
        quarantine_io_manager_key: Another IO manager for it.
        quarantine_metadata: What that IO manager needs to know.
        max_quarantined: The most rows that may be set aside, in place of the contract's limit.
        allow_empty: Whether a frame without rows may replace the table, in place of the contract's setting.
        refs: For each table that a foreign key names: an asset, an input's name, or data.
        skip: The ids of checks to leave out.
        granularity: "check" for an asset check per check, or "column" for one per column.
        samples: How many failing rows each check shows.
        row_sample: How many rows a materialization shows.
        statistics: Whether it shows statistics.

    The other arguments are those of `dg.asset`.
    """
    given = locals()
    forwarded = {name: given[name] for name in inspect.signature(dg.asset).parameters if name in given}
    forwarded |= forwarded.pop("kwargs")
    if inspect.isfunction(contract):
        raise ContractError("Give the decorator a contract, like @asset(Orders).")
    if not isinstance(quarantine, bool):
        raise ContractError("`quarantine` is True or False. To say where it goes, pass quarantine_key.")
    extras = (quarantine_key, quarantine_io_manager_key, quarantine_metadata, max_quarantined)
    if not quarantine and any(option is not None for option in extras):
        raise ContractError("The quarantine's options need quarantine=True.")
    loaded = for_replacing(contract_of(contract), allow_empty, max_quarantined)
    skipped = frozenset([skip] if isinstance(skip, str) else skip)
    gate = Gate(
        loaded,
        AssetChecks(loaded, setting("granularity", granularity), skipped, quarantine),
        column_schema(loaded),
        quarantine,
        {"samples": setting("samples", samples), "skip": skipped},
        setting("row_sample", row_sample),
        setting("statistics", statistics),
    )

    def decorate(function: _Function) -> dg.AssetsDefinition:
        prefix = [key_prefix] if isinstance(key_prefix, str) else key_prefix or ()
        own_key = dg.AssetKey.from_coercible(key or [*prefix, name or function.__name__])
        references = References(loaded, refs or {}, skipped, Annotations(function, sys._getframe(1)), ins or {})
        options = {
            **forwarded,
            "ins": {**(ins or {}), **references.ins} or None,
            "metadata": {**(metadata or {}), COLUMN_SCHEMA: gate.schema},
            "description": description or inspect.getdoc(function) or loaded.description,
            "code_version": code_version or _version(loaded, function),
            "check_specs": [*gate.checks.specs(own_key, partitions_def), *(check_specs or ())],
        }
        if quarantine:
            own_manager = io_manager_key or (
                own_key.to_python_identifier("io_manager") if io_manager_def else "io_manager"
            )
            spans = backfill_policy is not None and backfill_policy.max_partitions_per_run != 1
            manager = quarantine_io_manager_key or own_manager
            settings = quarantines.settings_for(
                quarantine_key, manager, metadata or {}, quarantine_metadata or {}, spans
            )
            options["metadata"][quarantines.SETTINGS] = settings
            if manager != own_manager:
                options["hooks"] = {*(hooks or ()), _requiring(manager)}
        definition: dg.AssetsDefinition = dg.asset(**options)(_gated(function, gate, references))
        return definition

    return decorate


def _gated(function: _Function, gate: Gate, references: References) -> _Function:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise ContractError(f"{function.__name__} must return its frame, not yield it.")

    def begin(arguments: dict[str, Any]) -> Callable[[Any], Any]:
        context, refs = _running(wrapper), references.taken_from(arguments)
        if context is None:
            return lambda returned: gate.call(returned, refs)
        quarantine = quarantines.Quarantine(context) if gate.quarantine else None  # a clash stops it before the work
        return lambda returned: gate.run(returned, refs, context, quarantine)

    def call(*context: Any, **arguments: Any) -> Any:
        return begin(arguments)(function(*context, **arguments))

    async def await_call(*context: Any, **arguments: Any) -> Any:
        return begin(arguments)(await function(*context, **arguments))

    wrapper: _Function = functools.wraps(function)(await_call if inspect.iscoroutinefunction(function) else call)
    give_signature(wrapper, references.signature)
    return wrapper


def _running(wrapper: _Function) -> dg.AssetExecutionContext | None:
    """None if the asset is called directly, from a test or from another asset."""
    with suppress(dg.DagsterInvariantViolationError):
        context = dg.AssetExecutionContext.get()
        if getattr(context.op_def.compute_fn, "decorated_fn", None) is wrapper:
            return context
    return None


def _requiring(resource_key: str) -> dg.HookDefinition:
    """Dagster refuses `required_resource_keys` beside resource arguments, but also starts what a hook needs."""
    return dg.failure_hook(name="rowgate_quarantine", required_resource_keys={resource_key})(lambda _: None)


def _version(contract: Contract, function: _Function) -> str:
    """It changes with the contract and with the function, so Dagster marks the asset as out of date."""
    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(function)
    rules = [(rule.id, rule.text, rule.policy) for rule in contract.polars_rules]
    return hashlib.sha256(repr((contract, rules, source)).encode(errors="replace")).hexdigest()[:12]
