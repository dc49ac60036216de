"""Rowgate's checks as asset checks. One grouping gives both the definitions and the results."""

import re
import warnings
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from rowgate.checks.declared import declared_checks
from rowgate.checks.shapes import Check, Settled
from rowgate.contract.base import Policy
from rowgate.contract.model import Contract
from rowgate.dagster.columns import STRUCTURE, declared_type
from rowgate.dagster.tables import as_table
from rowgate.errors import ContractError
from rowgate.escaping import as_markdown
from rowgate.report import CheckResult, Sample, TableReport
from rowgate.showing import got, listed
from rowgate.wording import quote, suggestion

COLUMNS = "columns"
_STOPPING = ("failed", "error")


@dataclass
class _Group:
    name: str
    checks: list[Check] = field(default_factory=list)


class AssetChecks:
    def __init__(self, contract: Contract, granularity: str, skip: Collection[str], quarantine: bool = False) -> None:
        self._contract = contract
        checks = [*declared_checks(contract), *([_limit(contract)] if quarantine else ())]
        skippable = [check.id for check in checks if check.policy and check.kind != "max_quarantined"]
        if unknown := sorted(set(skip) - set(skippable)):
            raise ContractError(f"There is no check {quote(unknown[0])} to skip.{suggestion(unknown[0], skippable)}")
        self.row_checks = [check.id for check in checks if check.rejects_rows and check.id not in skip]
        members: dict[tuple[str, str], list[Check]] = {}
        for check in checks:
            if check.kind not in STRUCTURE and check.id not in skip:
                whole = granularity == "column" and check.column is not None and check.kind != "primary_key"
                members.setdefault(("column", str(check.column)) if whole else ("check", check.id), []).append(check)
        names = check_names([f"column.{name}" if of == "column" else name for of, name in members])
        self._groups = [_Group(name, group) for name, group in zip(names, members.values(), strict=True)]

    def specs(self, asset: dg.AssetKey, partitions_def: Any, reads: Iterable[Any] = ()) -> list[dg.AssetCheckSpec]:
        described = [(COLUMNS, "The columns are there, and have the contract's types. Nothing is cast.", True)]
        described += [(g.name, self._description(g), any(check.blocks for check in g.checks)) for g in self._groups]
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
            return [
                dg.AssetCheckSpec(
                    name,
                    asset=asset,
                    description=words,
                    blocking=blocks,
                    partitions_def=partitions_def,
                    additional_deps=list(reads) or None,
                )
                for name, words, blocks in described
            ]

    def outside(self, names: Collection[str]) -> set[str]:
        """The ids that need not run, if only these asset checks are wanted."""
        return {check.id for group in self._groups if group.name not in names for check in group.checks if check.policy}

    def _description(self, group: _Group) -> str:
        def words(check: Check) -> str:
            rule = self._contract.rules.get(check.id)
            place = f"{check.place}: " if check.place else ""
            terms = f", with a tolerance of {check.tolerance}" if check.tolerance else ""
            purpose = f"{rule.description.rstrip('.')}: " if rule and rule.description else ""
            return purpose + as_markdown(f"{place}{check.expected or check.kind}{terms}")

        return "; ".join(map(words, group.checks))

    def results(self, table: TableReport, found_types: Mapping[str, str]) -> Iterator[dg.AssetCheckResult]:
        """A check that did not run gives no result, so it claims nothing."""
        by_id = {result.id: result for result in table.checks}
        grouped = {check.id for group in self._groups for check in group.checks}
        structure = [result for result in table.checks if result.id not in grouped and result.status != "skipped"]
        yield self._columns(structure, found_types)
        faulty = {result.column for result in structure if result.status != "passed"}
        for group in self._groups:
            found = [by_id.get(check.id) or _by_storage(check, faulty) for check in group.checks]
            ran = [result for result in found if result.status != "skipped"]
            if len(ran) == len(found) or any(result.status != "passed" for result in ran):
                yield _result(group.name, ran, self._metadata(ran) if len(found) == 1 else _summary(ran))

    def _columns(self, results: Sequence[CheckResult], found_types: Mapping[str, str]) -> dg.AssetCheckResult:
        faults = [result for result in results if result.status != "passed"]
        messages = {result.column: result.message for result in faults}
        rows = [
            {
                "column": name,
                "expected": declared_type(column),
                "actual": found_types.get(name, "missing" if found_types else None),
            }
            | ({"fault": messages.get(name)} if faults else {})
            for name, column in self._contract.columns.items()
        ]
        rows.sort(key=lambda row: not row.get("fault"))
        samples = [_sample(sample) for result in faults for sample in result.samples]
        return _result(
            COLUMNS, results, {"columns": as_table(rows), **({"samples": as_table(samples)} if samples else {})}
        )

    def _metadata(self, results: Sequence[CheckResult]) -> dict[str, Any]:
        (result,) = results
        rule = self._contract.rules.get(result.id)
        metadata = {
            "expression": (rule and rule.query) or result.expected,
            "failed_rows": result.failed_rows,
            "tolerance": result.tolerance,
            "observed": result.observed and got(result.observed),
            "samples": as_table(map(_sample, result.samples)) if result.samples else None,
        }
        return {name: value for name, value in metadata.items() if value is not None}


def check_names(ids: Sequence[str]) -> list[str]:
    """Each is its id, with a checksum where Dagster would refuse it or take it for another."""
    taken, names = {COLUMNS}, {}
    for at, id in sorted(enumerate(ids), key=lambda entry: "." not in entry[1]):
        name = re.sub(r"[^\w.]+", "_", id, flags=re.ASCII)
        if name != id or name.replace(".", "_") in taken:
            name = f"{name}_{zlib.crc32(id.encode(errors='replace')):08x}"
        taken.add(name.replace(".", "_"))
        names[at] = name
    return [names[at] for at in range(len(ids))]


def _limit(contract: Contract) -> Check:
    expected = f"no more bad rows than {contract.max_quarantined}, and not all"
    return Settled(id="max_quarantined", kind="max_quarantined", expected=expected, policy=Policy(), status="passed")


def _by_storage(check: Check, faulty: Collection[str | None]) -> CheckResult:
    sound = check.kind == "type" and not {check.column, None} & set(faulty)
    return CheckResult(id=check.id, kind=check.kind, status="passed" if sound else "skipped", expected=check.expected)


def _result(name: str, results: Iterable[CheckResult], metadata: Mapping[str, Any]) -> dg.AssetCheckResult:
    faults = [result for result in results if result.status != "passed"]
    warns = bool(faults) and all(result.status not in _STOPPING for result in faults)
    return dg.AssetCheckResult(
        check_name=name,
        passed=not faults,
        severity=dg.AssetCheckSeverity.WARN if warns else dg.AssetCheckSeverity.ERROR,
        description=" ".join(as_markdown(result.message or "") for result in faults[:10]) or None,
        metadata=metadata,
    )


def _summary(results: Sequence[CheckResult]) -> dict[str, Any]:
    rows = [
        {"check": r.id, "status": r.status, "failed_rows": r.failed_rows, "expression": r.expected} for r in results
    ]
    samples = [{"check": result.id, **_sample(sample)} for result in results for sample in result.samples]
    return {"checks": as_table(rows), **({"samples": as_table(samples)} if samples else {})}


def _sample(sample: Sample) -> dict[str, Any]:
    place = {name: value for name in ("file", "row", "index", "path") if (value := getattr(sample, name)) is not None}
    return {**place, **({"key": listed(sample.key)} if sample.key else {}), "message": sample.message}
