"""Commits a destination and its quarantine in an order that loses no rejected row, wherever the run stops."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rowgate.errors import RowgateError
from rowgate.gate.destinations import Destination, Quarantine, Retention

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage


def add_to_quarantine(quarantine: Quarantine, stage: AnyStage, destination: Destination) -> None:
    """Add the rejected rows of `stage`, and remove nothing. This is all that a failed run writes."""
    quarantine.prepare(stage, destination, Retention.ALL_DISTINCT)
    quarantine.commit()


def commit_with_quarantine(
    destination: Destination, quarantine: Quarantine, stage: AnyStage, *, retention: Retention
) -> str | None:
    """Commit the prepared `destination`, and apply `retention` to `quarantine` only if that succeeds.

    Returns:
        A note for the report if the destination was committed, but outdated rows are still in the quarantine.
    """
    is_atomic = quarantine.shares_transaction_with(destination)
    if is_atomic or not quarantine.has_outdated_rows(retention):
        quarantine.prepare(stage, destination, retention if is_atomic else Retention.ALL)
        quarantine.commit()
        destination.commit()
        return None
    if stage.has_rejected_rows:
        add_to_quarantine(quarantine, stage, destination)
    destination.commit()
    try:
        quarantine.prepare(stage, destination, retention)
        quarantine.commit()
    except RowgateError as error:
        return f"The rows were published, but {quarantine.name} still has the rows of earlier runs. {error}"
    return None
