"""The key checks that must also compare the new rows with the rows that stay in the destination."""

from collections.abc import Sequence
from dataclasses import dataclass

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import Check, ReferenceCheck, UniqueCheck
from rowgate.gate.partitions import Partition


@dataclass(frozen=True)
class DestinationKey:
    """`reference` looks up the key of each new row among the retained rows, all of which are in `partition`."""

    reference: ReferenceCheck
    partition: Partition


def find_destination_keys(
    checks: Sequence[Check], *, destination_name: str, partition: Partition, append: bool
) -> dict[str, DestinationKey]:
    """Return the unique keys and self-references among `checks` that retained rows can affect, by check id."""
    if not append and not partition:
        return {}
    keys = {}
    for check in checks:
        nullable_value = None
        if isinstance(check, UniqueCheck):
            nullable_value = check.nullable_value
            parent_columns = check.columns
            searched_partition = partition.select_columns(check.columns)
            if not append and searched_partition == partition:
                continue  # only the replaced partition can have these keys
        elif isinstance(check, ReferenceCheck) and not check.parent:
            parent_columns = check.parent_columns
            searched_partition = partition.select_columns(())
        else:
            continue
        reference = ReferenceCheck(
            id=check.id,
            kind=check.kind,
            expected="",
            columns=check.columns,
            key=check.key if nullable_value is None else (nullable_value,),
            matches_null=nullable_value is not None,
            parent=destination_name,
            parent_columns=parent_columns,
        )
        keys[check.id] = DestinationKey(reference=reference, partition=searched_partition)
    return keys


def find_strict_self_references(plan: Plan) -> list[ReferenceCheck]:
    """Return the foreign keys to the table itself that a single orphan fails."""
    references = [check for check in plan.checks if isinstance(check, ReferenceCheck) and not check.parent]
    return [check for check in references if check.blocks and not check.tolerance]


def describe_orphans(check: ReferenceCheck, destination_name: str) -> str:
    return (
        f"Rows in other partitions of {destination_name} refer to rows that this replace would remove,"
        f" and would then fail {check.id}. Include the referenced rows, or replace the referring rows first."
    )
