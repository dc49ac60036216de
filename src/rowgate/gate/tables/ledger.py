"""Records the runs that were appended to a table, in a table beside it that commits with the rows."""

from contextlib import suppress

from rowgate.contract.model import Contract
from rowgate.databases.session import QueryFailed
from rowgate.engines.sql.rows import Rows
from rowgate.expressions import tree, types
from rowgate.gate.run_log import RunRecord
from rowgate.gate.tables.place import TablePlace
from rowgate.gate.tables.writer import Held

_RUN_ID, _PARTITION = "run_id", "partition_label"
_RECORD_COLUMNS = ("fingerprint", "inserted_rows")
_CONTRACT = Contract(columns={_RUN_ID: "string", _PARTITION: "string"})


class Ledger:
    """Use it while the place is locked."""

    def __init__(self, place: TablePlace) -> None:
        self._writer, self._delivery = place.writer, place.delivery
        self._table = place.writer.beside(place.table, "_{}_runs")
        self._column_names = set(self._writer.sql_types(self._table))
        self.exists = bool(self._column_names)
        self._destination = place.table

    def _rows(self, **wanted: str) -> Rows:
        rows = self._writer.rows(self._table, _CONTRACT)
        return rows.where(having(wanted)) if wanted else rows

    def find_record(self) -> RunRecord | None:
        """Return the record of this run id in this partition, if there is one."""
        if not self.exists:
            return None
        items = [
            self._writer.refer_to_column(name) if name in self._column_names else "NULL" for name in _RECORD_COLUMNS
        ]
        rows = self._rows(**{_RUN_ID: self._delivery.run_id, _PARTITION: self._delivery.partition.label})
        for fingerprint, inserted_rows in self._writer.session.attempt(rows.select(items)).rows:
            return RunRecord(fingerprint=fingerprint, inserted_rows=inserted_rows)
        return None

    def remove_records(self, *, of_all_partitions: bool) -> None:
        """Remove the records of the run's partition or table, whose rows are gone and may be appended again."""
        if not self.exists:
            return
        partition = self._delivery.partition
        self._writer.remove(
            self._rows(**{_PARTITION: partition.label}) if partition and not of_all_partitions else self._rows()
        )

    def add_record(self, record: RunRecord) -> None:
        writer, dialect = self._writer, self._writer.session.dialect
        text_type, integer_type = writer.type_for(types.STRING) or "", writer.type_for(types.INTEGER) or ""
        values = {
            Held(_RUN_ID, text_type): dialect.string(self._delivery.run_id),
            Held(_PARTITION, text_type): dialect.string(self._delivery.partition.label),
        }
        for name, number in zip(_RECORD_COLUMNS, (record.fingerprint, record.inserted_rows), strict=True):
            column = Held(name, integer_type)
            if not self.exists or name in self._column_names or self._try_add_column(column):
                values[column] = str(number)
        if not self.exists:
            writer.create(self._table, list(values))
            writer.permit_like(self._table, self._destination)
        writer.change(f"{writer.insert_into(self._table, list(values))} VALUES ({', '.join(values.values())})")

    def _try_add_column(self, column: Held) -> bool:
        """Migrate a log that has only run ids. A role that may not alter it still records its run id."""
        with suppress(QueryFailed):
            definition = self._writer.definitions([column])[1:-1]
            self._writer.session.attempt(
                f"ALTER TABLE {self._writer.session.qualified(self._table)} ADD COLUMN {definition}"
            )
            return True
        return False


def having(texts: dict[str, str]) -> tree.Expr:
    return tree.all_of(
        *(tree.compare("eq", tree.column(name, types.STRING), tree.literal(text)) for name, text in texts.items())
    )
