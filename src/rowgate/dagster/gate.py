"""Takes what an asset's function returned through the gate, and turns the report into Dagster's events."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg
import polars as pl

import rowgate as rg
from rowgate import bookkeeping
from rowgate.contract.model import Contract
from rowgate.dagster import storage
from rowgate.dagster.checks import AssetChecks
from rowgate.dagster.columns import COLUMN_SCHEMA
from rowgate.dagster.outcomes import AssetFailed, Checked
from rowgate.dagster.quarantine import Quarantine
from rowgate.dagster.quarantine_update import QuarantineUpdate
from rowgate.dagster.statistics import first_rows, statistics
from rowgate.dagster.tables import as_table
from rowgate.engines.polars.translate import dtype_of
from rowgate.errors import CheckError, ContractError
from rowgate.expressions import types
from rowgate.gate.cutting import dropped_columns, in_contract_order, library_of, with_columns, without_extras
from rowgate.gate.splitting import settled
from rowgate.report import Report
from rowgate.sources.frames import type_name

_MOST_COMBINATIONS = 20


@dataclass(frozen=True)
class _Verdict:
    report: Report
    results: list[dg.AssetCheckResult]
    valid: Any = None  # None unless it passed
    rejected: Any = None  # None unless the bad rows could be told from the others
    rejected_to_store: Any = None  # `rejected` without the columns that the contract drops

    def failure(self) -> Exception:
        if self.report.status == "error":
            return CheckError(str(self.report), self.report)
        return AssetFailed(self.report, self.rejected)


@dataclass(frozen=True)
class Gate:
    contract: Contract
    checks: AssetChecks
    schema: dg.TableSchema
    quarantine: bool
    options: Mapping[str, Any]  # of rg.check
    row_sample: int
    statistics: bool

    def call(self, returned: Any, refs: Mapping[str, Any]) -> Checked:
        """Outside a run. Nothing is written."""
        if (result := _as_result(returned)) is None:
            return Checked(value=None)
        verdict = self._judge(result.value, refs, None)
        if not verdict.report.ok:
            raise verdict.failure()
        checked = Checked(
            value=verdict.valid,
            metadata={
                **(result.metadata or {}),
                **self._about(verdict.valid, self._about_rejected(verdict.rejected, False), False),
            },
            check_results=[*verdict.results, *(result.check_results or ())],
            data_version=result.data_version,
            tags=result.tags,
        )
        checked.report, checked.rejected = verdict.report, verdict.rejected
        return checked

    def run(
        self, returned: Any, refs: Mapping[str, Any], context: dg.AssetExecutionContext, quarantine: Quarantine | None
    ) -> Iterator[Any]:
        if (result := _as_result(returned)) is None:
            context.log.info("The function returned None, so nothing was checked or written.")
            # Dagster wants an output for each check. These carry no result.
            yield from (dg.Output(None, name) for name in context.assets_def.check_specs_by_output_name)
            return
        verdict = self._judge(result.value, refs, context.run.run_id)
        report, results = verdict.report, [*verdict.results, *(result.check_results or ())]
        if report.ok:  # a failure has the report as its message
            (context.log.info if report.status == "passed" else context.log.warning)("%s", report)
        partitioned = context.assets_def.partitions_def is not None
        aside = self._about_rejected(verdict.rejected, partitioned)
        update = None
        if quarantine and verdict.rejected is not None:
            update = QuarantineUpdate(
                context,
                quarantine,
                verdict.rejected_to_store,
                get_metadata=lambda row_count: {**aside, _row_count(partitioned): row_count},
            )
        if not report.ok:
            if update:
                yield from update.append_rows()
            yield from results
            raise verdict.failure()
        if self.contract.sensitive:
            storage.mute_samples(context)
        metadata = self._about(verdict.valid, aside, partitioned)
        if quarantine:
            metadata["quarantine"] = dg.MetadataValue.asset(quarantine.spec.key)
        context.add_asset_metadata(metadata)  # which outranks the IO manager's, whose columns have no constraints
        output = result._replace(value=verdict.valid, check_results=results)
        if update:
            yield from update.replace_rows(output)
        else:
            yield output

    def _judge(self, returned: Any, refs: Mapping[str, Any], run_id: str | None) -> _Verdict:
        frame, valid, rejected = settled(returned, self.contract), None, None
        try:
            if self.quarantine:
                valid, rejected, report = rg.split(frame, self.contract, run_id=run_id, refs=refs, **self.options)
            else:
                report = rg.check(frame, self.contract, refs=refs, **self.options)
                valid = without_extras(frame, self.contract)
        except CheckError as error:
            if error.report is None:
                raise
            report = error.report
        (table,) = report.tables
        told_apart = rejected is not None and any(check.kind == "max_quarantined" for check in table.checks)
        rejected = self._in_one_shape(rejected) if told_apart else None
        return _Verdict(
            report,
            list(self.checks.results(table, types_of(frame, self.contract))),
            self._as_stored(valid) if report.ok else None,
            rejected,
            self._drop_extra_columns(rejected, input_columns=list(frame.columns)) if told_apart else None,
        )

    def _drop_extra_columns(self, rejected: Any, *, input_columns: list[Any]) -> Any:
        """Remove the input columns that the valid rows lose, which the quarantine must not expose either."""
        extra_columns, bookkeeping_columns = dropped_columns(input_columns, self.contract)
        # If the input is itself a quarantine, `rejected` has new bookkeeping columns under the same names.
        dropped = set(extra_columns) - set(bookkeeping_columns)
        if not dropped:
            return rejected
        indexes = [index for index, name in enumerate(rejected.columns) if name not in dropped]
        return rejected[:, indexes] if isinstance(rejected, pl.DataFrame) else rejected.iloc[:, indexes]

    def _in_one_shape(self, rejected: Any) -> Any:
        """Database IO managers insert by position, so the columns must not depend on how the rows were stored."""
        flags = [bookkeeping.FLAG_PREFIX + id for id in self.checks.row_checks]
        clear = pl.Series([False]).new_from_index(0, len(rejected))
        rejected = with_columns(rejected, pl.DataFrame({flag: clear for flag in flags if flag not in rejected.columns}))
        others = [name for name in rejected.columns if not str(name).startswith(bookkeeping.FLAG_PREFIX)]
        return self._as_stored(rejected[others + flags])

    def _as_stored(self, frame: Any) -> Any:
        """A column of nulls gets its type, or a database would make one up, and cast later runs to that."""
        frame, columns = in_contract_order(frame, self.contract), self.contract.columns
        untyped = [one for one in frame if one.dtype == pl.Null] if isinstance(frame, pl.DataFrame) else []
        declared = [(one, columns[one.name].type) for one in untyped if one.name in columns]
        typed = [one.cast(dtype_of(type)) for one, type in declared if type.kind not in ("any", *types.NESTED)]
        return frame.with_columns(typed) if typed else frame

    def _about(self, valid: Any, aside: Mapping[str, Any], partitioned: bool) -> dict[str, Any]:
        metadata: dict[str, Any] = {_row_count(partitioned): len(valid), COLUMN_SCHEMA: self.schema}
        if self.row_sample and (rows := first_rows(valid, self.contract, self.row_sample)):
            metadata["sample"] = as_table(rows)
        if self.statistics:
            metadata |= statistics(valid, self.contract)
        for name, value in aside.items():
            metadata["quarantined_rows" if name == _row_count(partitioned) else f"quarantine_{name}"] = value
        return metadata

    def _about_rejected(self, rejected: Any, partitioned: bool) -> dict[str, Any]:
        if rejected is None:
            return {}
        metadata: dict[str, Any] = {_row_count(partitioned): len(rejected)}
        if not len(rejected):
            return metadata
        failed = rejected[bookkeeping.FAILED]
        if isinstance(failed, pl.Series):
            counts = Counter(dict(failed.list.join(", ").value_counts().iter_rows()))
        else:
            counts = Counter(map(", ".join, failed))
        together = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))[:_MOST_COMBINATIONS]
        metadata["reasons"] = as_table({"failed together": ids, "rows": count} for ids, count in together)
        if self.row_sample:
            rows = first_rows(rejected, self.contract, self.row_sample)
            reasons = ({bookkeeping.FAILED: ", ".join(ids)} for ids in failed.head(self.row_sample))
            metadata["sample"] = as_table(reason | row for reason, row in zip(reasons, rows, strict=False))
        return metadata


def types_of(frame: Any, contract: Contract) -> dict[str, str]:
    """As its own library names them. Nothing, if it is not a frame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return {name: type_name(dtype, name in contract.sensitive) for name, dtype in frame.collect_schema().items()}
    if library_of(frame) != "pandas":
        return {}
    levels = {name: frame.index.get_level_values(name).dtype for name in frame.index.names if name is not None}
    return {str(name): str(dtype) for name, dtype in (*levels.items(), *frame.dtypes.items())}


def _as_result(returned: Any) -> dg.MaterializeResult[Any] | None:
    if returned is None:
        return None
    if isinstance(returned, dg.Output):
        returned = dg.MaterializeResult(
            value=returned.value, metadata=returned.metadata, data_version=returned.data_version, tags=returned.tags
        )
    result = returned if isinstance(returned, dg.MaterializeResult) else dg.MaterializeResult(value=returned)
    frame = result.value
    if library_of(frame) not in ("polars", "pandas") or not hasattr(type(frame), "columns"):
        given = "a MaterializeResult without a frame" if result is returned else f"a {type(returned).__name__}"
        raise ContractError(
            f"The function returned {given}. Return a Polars or pandas frame, or None to write nothing."
        )
    if isinstance(frame, pl.LazyFrame) or not bookkeeping.holds_text(frame.columns):
        return result
    raise ContractError("The function returned the quarantine of a text file. Parse it with rg.split first.")


def _row_count(partitioned: bool) -> str:
    return "dagster/partition_row_count" if partitioned else "dagster/row_count"
