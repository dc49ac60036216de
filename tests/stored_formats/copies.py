"""Writable copies of the fixtures. They are read and edited without Rowgate, as a user's own tools would."""

import csv
import io
import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
from deltalake import DeltaTable
from stored_formats import cases
from stored_formats.cases import TABLE_NAME, Case, Order

import rowgate as rg

FIXTURE_DIRECTORY = Path(__file__).parent / "0.1.0"


def parse_orders(rows: Iterable[tuple[Any, ...]]) -> list[Order]:
    """A quarantine of a text source holds its integers as text."""
    return sorted(Order(id=int(id), city=city, amount=int(amount), note=note) for id, city, amount, note in rows)


class FixtureCopy(ABC):
    destination: Any
    quarantine: Any
    connection: Any = None
    storage_options: dict[str, str] | None = None

    def __init__(self, case: Case, temporary_directory: Path) -> None:
        self.case = case
        self._input_directory = temporary_directory / "input"
        self._input_directory.mkdir()

    def append_orders(self, orders: list[Order], *, run_id: str) -> str:
        data = cases.build_input(self.case, orders, input_directory=self._input_directory, database=self.connection)
        return cases.append_input(
            self.case, data, to=self.destination, run_id=run_id, storage_options=self.storage_options
        )

    @abstractmethod
    def read_destination(self) -> list[Order]: ...


class FileCopy(FixtureCopy):
    def __init__(self, case: Case, temporary_directory: Path, *, group: str = "files") -> None:
        super().__init__(case, temporary_directory)
        self.directory = shutil.copytree(FIXTURE_DIRECTORY / group / case.name, temporary_directory / "output")
        self.destination = self.directory / f"{TABLE_NAME}{case.suffix}"
        self.quarantine = self.directory / f"{TABLE_NAME}_quarantine{case.suffix}"
        self._delimiter = "\t" if case.format == "tsv" else ","

    def read_destination(self) -> list[Order]:
        return self._read_orders(self.destination)

    def read_quarantine(self) -> list[Order]:
        orders = self._read_orders(self.quarantine)
        if self.case.format in ("csv", "tsv"):  # these escape a formula with an apostrophe
            return [order._replace(note=order.note.removeprefix("'")) for order in orders]
        return orders

    def negate_quarantined_amounts(self) -> None:
        if self.case.format == "delta":
            DeltaTable(self.quarantine).update({"amount": "-CAST(amount AS BIGINT)"})
            return
        for path in self._list_data_files(self.quarantine):
            if self.case.format == "parquet":
                frame = pl.read_parquet(path.read_bytes())
                negated = -frame["amount"].cast(pl.Int64)
                frame.with_columns(negated.cast(frame["amount"].dtype)).write_parquet(path)
                continue
            content = path.read_bytes()
            for order in self.case.stored_orders:
                content = content.replace(b"%d" % order.amount, b"%d" % abs(order.amount))
            path.write_bytes(content)

    def _list_data_files(self, path: Path) -> list[Path]:
        return sorted(path.glob(f"*/*.{self.case.format}")) if path.is_dir() else [path]

    def _read_orders(self, path: Path) -> list[Order]:
        if self.case.format == "delta":
            records = pl.read_delta(str(path)).to_dicts()
        else:
            records = [record for file in self._list_data_files(path) for record in self._read_records(file)]
        return parse_orders(tuple(record[name] for name in Order._fields) for record in records)

    def _read_records(self, path: Path) -> list[dict[str, Any]]:
        content = path.read_bytes()
        if self.case.format == "parquet":
            return pl.read_parquet(content).to_dicts()
        if self.case.format != "jsonl":
            return list(csv.DictReader(io.StringIO(content.decode(self.case.encoding)), delimiter=self._delimiter))
        # Version 0.1.0 wrote JSON Lines in the contract's encoding. A file in two encodings fails the comparison.
        try:
            text = content.decode("utf-8")
        except UnicodeDecodeError:
            text = content.decode(self.case.encoding)
        return [json.loads(line) for line in text.splitlines()]


class S3Copy(FixtureCopy):
    def __init__(self, case: Case, temporary_directory: Path, *, bucket: Any) -> None:
        super().__init__(case, temporary_directory)
        directory = FIXTURE_DIRECTORY / "object_store" / case.name
        for key, metadata in json.loads((directory / "metadata.json").read_text()).items():
            bucket.client.put_object(
                Bucket=bucket.name, Key=key, Body=(directory / key).read_bytes(), Metadata=metadata
            )
        self._bucket = bucket
        self.destination = bucket.url(f"{TABLE_NAME}{case.suffix}")
        self.storage_options = bucket.options

    def read_destination(self) -> list[Order]:
        keys = [key for key in self._bucket.names() if key.partition("/")[0] == f"{TABLE_NAME}{self.case.suffix}"]
        return parse_orders(row for key in keys for row in pl.read_parquet(self._bucket.read(key)).rows())


class TableCopy(FixtureCopy):
    def __init__(self, case: Case, temporary_directory: Path, *, database: Any) -> None:
        super().__init__(case, temporary_directory)
        system = database.name.lower()
        self._database = database
        self.connection = database.url
        unique_name = f"stored_{database.new_name()}"
        self._table_name = f"mart.{unique_name}" if system == "bigquery" else unique_name
        self.destination = rg.table(self.connection, self._table_name)
        self.quarantine = rg.table(self.connection, f"{self._table_name}_quarantine")
        dump = (FIXTURE_DIRECTORY / "tables" / system / f"{case.name}.sql").read_text(encoding="utf-8")
        database.sql(*dump.replace(TABLE_NAME, unique_name).removesuffix(";\n").split(";\n"))

    def read_destination(self) -> list[Order]:
        return self._read_orders(self._table_name)

    def read_quarantine(self) -> list[Order]:
        return self._read_orders(f"{self._table_name}_quarantine")

    def negate_quarantined_amounts(self) -> None:
        corrected = "REPLACE(amount, '-', '')" if self.case.source is cases.Source.CSV else "-amount"
        self._database.sql(f"UPDATE {self._table_name}_quarantine SET amount = {corrected} WHERE TRUE")

    def _read_orders(self, table_name: str) -> list[Order]:
        return parse_orders(self._database.sql(f"SELECT {', '.join(Order._fields)} FROM {table_name}"))
