"""Orders a run's write to the quarantine so that a failed run removes none of its rows."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dagster as dg
import polars as pl

from rowgate import bookkeeping
from rowgate.dagster import storage
from rowgate.dagster.concatenation import ConcatenationError, concatenate_frames
from rowgate.dagster.quarantine import Quarantine
from rowgate.errors import DestinationError
from rowgate.gate.cutting import library_of


class _LoadError(Exception):
    """The quarantine may have rows, but its IO manager did not return them."""


class QuarantineUpdate:
    """Writes a run's rejected rows, with either `append_rows` or `replace_rows`.

    `get_metadata` returns the materialization's metadata, given the quarantine's row count after the write.
    """

    def __init__(
        self,
        context: dg.AssetExecutionContext,
        quarantine: Quarantine,
        rejected: Any,
        *,
        get_metadata: Callable[[int], Mapping[str, Any]],
    ) -> None:
        self._context = context
        self._quarantine = quarantine
        self._rejected = quarantine.add_partition_column(rejected)
        self._get_metadata = get_metadata
        self._manager = storage.manager_of(context, quarantine.manager_key)
        self._name = quarantine.spec.key.to_user_string()

    def append_rows(self) -> list[storage.AssetEvent]:
        """For a failed run. Logs a warning and writes nothing if the stored rows cannot be preserved."""
        if len(self._rejected) == 0:
            return []
        if self._is_append_mode():
            return self._write_rows(self._rejected)
        try:
            stored = self._load_rows()
            rows = self._rejected if stored is None else self._merge_rows(stored)
        except (_LoadError, ConcatenationError, DestinationError) as error:
            self._log_skipped_append(reason=str(error))
            return []
        try:
            return self._write_rows(rows)
        except Exception as error:
            if stored is None:
                raise
            # The IO manager may have deleted the stored rows before it failed.
            self._write_rows(stored)
            self._log_skipped_append(reason=f"Its IO manager raised {type(error).__name__} in handle_output.")
            return []

    def replace_rows(self, output: dg.MaterializeResult[Any]) -> Iterator[Any]:
        """For a passing run. Yields the asset's `output`, and removes the stored rows only after Dagster stores it."""
        if len(self._rejected) > 0 and self._is_known_empty():
            # No row can be lost, and a failure of this write leaves the asset unchanged.
            yield from self._write_rows(self._rejected)
            yield output
            return
        storage.register_output_error_callback(self._context, self.append_rows)
        yield output  # Dagster resumes the generator only if the IO manager stored the value
        yield from self._write_rows(self._rejected)

    def _write_rows(self, rows: Any) -> list[storage.AssetEvent]:
        return self._quarantine.write(rows, self._get_metadata(len(rows)))

    def _is_known_empty(self) -> bool:
        try:
            stored = self._load_rows()
        except _LoadError:
            return False
        return stored is None or len(stored) == 0

    def _log_skipped_append(self, *, reason: str) -> None:
        self._context.log.warning(
            f"The quarantine {self._name} is unchanged, and does not include this run's rejected rows. {reason}"
        )

    def _merge_rows(self, stored: Any) -> Any:
        # A step retry has the same run id, and its rows replace those of the previous attempt.
        run_id = self._context.run.run_id
        if isinstance(stored, pl.DataFrame):
            stored = stored.filter(stored[bookkeeping.RUN_ID].ne_missing(run_id))
        else:
            stored = stored[~stored[bookkeeping.RUN_ID].isin([run_id])]
        return concatenate_frames(stored, self._rejected, fixed_schema=storage.is_database_manager(self._manager))

    def _is_append_mode(self) -> bool:
        """A Delta Lake IO manager with `mode="append"` keeps the stored rows, so a rewrite would duplicate them."""
        mode = self._quarantine.spec.metadata.get("mode") or getattr(self._manager, "mode", None)
        return bool(getattr(mode, "value", mode) == "append")

    def _load_rows(self) -> Any:
        """Returns None if nothing is stored. Raises DestinationError for a table with different columns."""
        quarantine = self._quarantine
        try:
            stored = storage.load_value(self._context, quarantine.spec, quarantine.manager_key, type(self._rejected))
        except (Exception, pl.exceptions.PanicException) as error:
            if storage.is_missing_value_error(error, self._manager):
                return None
            # The error's message can contain cell values or credentials.
            raise _LoadError(f"Its IO manager raised {type(error).__name__} in load_input.") from None
        if not isinstance(stored, type(self._rejected)):
            raise _LoadError(
                f"Its IO manager loaded a {type(stored).__name__}, not a {library_of(self._rejected)} DataFrame."
            )
        if len(stored.columns) == 0:
            return None
        if storage.is_database_manager(self._manager):
            self._require_same_columns(stored)
        if bookkeeping.RUN_ID not in stored.columns:
            raise _LoadError(f"Its IO manager loaded a DataFrame without the column {bookkeeping.RUN_ID}.")
        return stored

    def _require_same_columns(self, stored: Any) -> None:
        table_columns = [str(name).casefold() for name in stored.columns]
        rejected_columns = [str(name).casefold() for name in self._rejected.columns]
        if table_columns == rejected_columns:
            return
        surplus = [name for name in table_columns if name not in rejected_columns]
        if [name for name in table_columns if name not in surplus] == rejected_columns:
            raise DestinationError(
                f"The quarantine table {self._name} has columns that the rejected rows do not have: "
                f"{', '.join(surplus)}. Remove them with ALTER TABLE ... DROP COLUMN, or drop the table."
            )
        raise DestinationError(
            f"The quarantine table {self._name} has the columns ({', '.join(table_columns)}), but the rejected rows "
            f"have ({', '.join(rejected_columns)}). Rename or drop the table, so that the next run creates it."
        )
