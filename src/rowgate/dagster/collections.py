"""The filters of a dataframely collection as asset checks. dataframely itself works them out."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg
import polars as pl

from rowgate.dagster.checks import check_names
from rowgate.dagster.references import give_signature
from rowgate.dagster.settings import contract_of, setting
from rowgate.dagster.statistics import first_rows
from rowgate.dagster.stored_checks import spec_of
from rowgate.dagster.tables import as_table
from rowgate.errors import ContractError
from rowgate.wording import listing


def collection_checks(
    collection: Any, members: Mapping[str, Any], *, samples: int | None = None, name: str | None = None
) -> dg.AssetChecksDefinition:
    """One check for each filter and member. They run after the members are written, and remove nothing.

    Args:
        members: The asset of each member, by the member's name.
    """
    known, filters, wanted = collection.members(), list(collection._filters()), setting("samples", samples)
    if not collection.required_members() <= members.keys() <= known.keys():
        raise ContractError(f"Give an asset for each member of {collection.__name__}: {listing(known)}.")
    specs = {member: spec_of(asset) for member, asset in members.items()}
    if any(spec.partitions_def for spec in specs.values()):
        raise ContractError("A collection's filters compare whole tables, so its members cannot have partitions.")
    if not filters:
        raise ContractError(f"{collection.__name__} has no filter to check.")
    names = dict(zip(filters, check_names([f"{collection.__name__}.{filter}" for filter in filters]), strict=True))
    judged = [member for member in members if not known[member].ignored_in_filters]
    declared = getattr(collection, "__dagster_dataframely__", {}).get("severity", "error")
    warns = {f for f in filters if (declared.get(f) if isinstance(declared, Mapping) else declared) == "warn"}

    def run(**frames: pl.DataFrame) -> Iterator[dg.AssetCheckResult]:
        failures = collection.filter(frames, skip_member_validation=True).failure
        for member in judged:
            contract, details = contract_of(known[member].schema), failures[member].details()
            for filter in filters:
                keys = details.filter(pl.col(filter) == "invalid").select(collection.common_primary_key())
                shown = {"samples": as_table(rows)} if (rows := first_rows(keys, contract, wanted)) else {}
                yield dg.AssetCheckResult(
                    asset_key=specs[member].key,
                    check_name=names[filter],
                    passed=keys.is_empty(),
                    severity=dg.AssetCheckSeverity.WARN if filter in warns else dg.AssetCheckSeverity.ERROR,
                    metadata={"failed_rows": keys.height, **shown},
                )

    inputs = [inspect.Parameter(m, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=pl.DataFrame) for m in members]
    give_signature(run, inspect.Signature(inputs))
    reads = {member: [spec.key for other, spec in specs.items() if other != member] for member in members}
    return dg.multi_asset_check(
        name=name or f"{collection.__name__}_checks",
        specs=[
            dg.AssetCheckSpec(
                names[filter], asset=specs[member].key, blocking=filter not in warns, additional_deps=reads[member]
            )
            for member in judged
            for filter in filters
        ],
        ins={member: dg.AssetIn(spec.key) for member, spec in specs.items()},
    )(run)
