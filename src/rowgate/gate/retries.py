"""Decides whether an append with a committed run id is an exact repeat of the committed run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rowgate.checks.plan import Plan
from rowgate.checks.shapes import Check, UniqueCheck
from rowgate.contract.model import Contract
from rowgate.errors import DestinationError
from rowgate.gate.columns import Outgoing
from rowgate.gate.destinations import Destination
from rowgate.gate.run_log import RunRecord, get_fingerprint_engine
from rowgate.wording import quote

if TYPE_CHECKING:
    from rowgate.gate.destinations import AnyStage


def select_stable_columns(columns: Sequence[Outgoing], contract: Contract) -> Sequence[Outgoing]:
    """Omit the columns for which a model's `default_factory` can give other values in each run."""
    if contract.model is None:
        return columns
    from rowgate.models.describing import describe

    fields = describe(contract.model).parts
    return [
        column
        for column in columns
        if column.name not in fields or not any(node.has_default_factory for node in fields[column.name].walk())
    ]


@dataclass(frozen=True, kw_only=True)
class Retry:
    contract: Contract
    record: RunRecord
    run_id: str
    destination: Destination
    plan: Plan

    def list_destination_checks(self) -> list[Check]:
        """Return the checks that may look at the destination's rows.

        Each row of a retry duplicates itself there, so the unique checks do so only as copies under other ids.
        """
        return [
            *(check for check in self.plan.checks if not isinstance(check, UniqueCheck)),
            *self._copy_unique_checks(),
        ]

    def require_same_input(self, fingerprint: int) -> None:
        """Raise DestinationError if `fingerprint` shows that the committed run had other input rows."""
        if self._is_comparable(fingerprint) and self.record.fingerprint != fingerprint:
            raise DestinationError(
                f"Run id {quote(self.run_id)} was already appended to {self.destination.name} with different input"
                " rows. Pass a new run id to append these rows too, or replace the table or partition."
            )

    def require_rows_present(
        self, stage: AnyStage, columns: Sequence[Outgoing], *, fingerprint: int, valid_count: int
    ) -> None:
        """Raise DestinationError unless the destination still has the rows that the committed run inserted.

        `valid_count` includes the rows that the committed run rejected because the destination had their keys.
        """
        expected_count = self.record.inserted_rows or 0
        if not self._is_comparable(fingerprint):  # only the rows themselves show that the input is the same
            expected_count = max(expected_count, valid_count)
        compared_columns = select_stable_columns(columns, self.contract) or columns
        compared_names = [column.name for column in compared_columns if column.present]
        present_count = self.destination.count_present_rows(stage, columns, compared_names)
        # A rejected row that equals an existing row counts as present, and must not hide a deleted row.
        if present_count >= expected_count and (
            present_count == valid_count or self._count_taken_keys(stage) == valid_count
        ):
            return
        if not self._is_comparable(fingerprint):
            cause = "The input differs, or rows were deleted or updated since."
        elif present_count >= expected_count:
            cause = "Rows that the run rejected are valid now, or rows were deleted since. Check its quarantine."
        elif valid_count < expected_count:
            cause = "Rows that the run published fail a check now."
        else:
            cause = "Rows were deleted or updated since."
        raise DestinationError(
            f"Run id {quote(self.run_id)} was already appended to {self.destination.name}, which has only"
            f" {present_count:,} of the input's {max(expected_count, valid_count):,} valid rows. {cause}"
            " A new run id appends the whole input again."
        )

    def _is_comparable(self, fingerprint: int) -> bool:
        if self.record.fingerprint is None:
            return False
        return get_fingerprint_engine(self.record.fingerprint) == get_fingerprint_engine(fingerprint)

    def _copy_unique_checks(self) -> list[UniqueCheck]:
        return [replace(check, id=f"retry:{check.id}") for check in self.plan.checks if isinstance(check, UniqueCheck)]

    def _count_taken_keys(self, stage: AnyStage) -> int:
        """Return the number of valid rows that have a unique key which is in the destination."""
        checks = self._copy_unique_checks()
        findings = stage.measure(replace(self.plan, checks=tuple(checks), where=None))
        failed_ids = [check.id for check in checks if findings.by_check[check.id].failed_rows]
        return findings.count_failing_any(failed_ids) if failed_ids else 0
