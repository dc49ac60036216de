"""The inputs and publish options behind the fixtures. The script that writes them and the tests share these."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import rowgate as rg

TABLE_NAME = "orders"
PARTITION_CITY = "New York"  # needs escaping in a directory name
LOGGED_RUN_ID = "run-1"
KILLED_RUN_ID = "killed-run"


class Order(NamedTuple):
    id: int
    city: str
    amount: int
    note: str


# A negative amount is rejected. The notes cover non-ASCII text and a cell that a CSV quarantine escapes.
LOGGED_ORDERS = [
    Order(id=1, city=PARTITION_CITY, amount=10, note="naïve"),
    Order(id=2, city=PARTITION_CITY, amount=-20, note="café, 5 €"),
    Order(id=3, city=PARTITION_CITY, amount=-30, note="=1+A1"),
    Order(id=4, city=PARTITION_CITY, amount=40, note="plain"),
]
OTHER_PARTITION_ORDERS = [
    Order(id=5, city="Oslo", amount=50, note="blå"),
    Order(id=6, city="Oslo", amount=-60, note="grønn"),
]
KILLED_ORDERS = [Order(id=7, city=PARTITION_CITY, amount=70, note="killed")]


class Source(Enum):
    FRAME = auto()
    CSV = auto()
    SQL = auto()


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    source: Source
    format: str | None = None  # None for a database table
    encoding: str = "utf-8"
    partitioned: bool = False

    @property
    def contract(self) -> dict[str, Any]:
        # Without a primary key, only the run-id log can prevent a second append.
        columns = {"id": "integer", "city": "string", "amount": {"type": "integer", "minimum": 0}, "note": "string"}
        if self.encoding == "utf-8":
            return {"columns": columns}
        return {"columns": columns, "read": {"encoding": self.encoding}}

    @property
    def stored_orders(self) -> list[Order]:
        """The input of every completed run, valid or not."""
        if self.partitioned:
            return LOGGED_ORDERS + OTHER_PARTITION_ORDERS
        return LOGGED_ORDERS

    @property
    def suffix(self) -> str:
        if self.format == "delta" or (self.format == "parquet" and self.partitioned):
            return ""
        return f".{self.format}"


PARQUET = Case(name="parquet_from_frame", source=Source.FRAME, format="parquet")
PARTITIONED_PARQUET = Case(name="parquet_partitioned", source=Source.FRAME, format="parquet", partitioned=True)
FILE_CASES = [
    PARQUET,
    PARTITIONED_PARQUET,
    Case(name="parquet_from_text", source=Source.CSV, format="parquet"),
    Case(name="csv", source=Source.CSV, format="csv"),
    Case(name="csv_cp1252", source=Source.CSV, format="csv", encoding="cp1252"),
    Case(name="csv_partitioned", source=Source.CSV, format="csv", partitioned=True),
    Case(name="tsv", source=Source.CSV, format="tsv"),
    Case(name="jsonl", source=Source.FRAME, format="jsonl"),
    Case(name="jsonl_cp1252", source=Source.CSV, format="jsonl", encoding="cp1252"),
    Case(name="delta_from_frame", source=Source.FRAME, format="delta"),
    Case(name="delta_from_text", source=Source.CSV, format="delta"),
    Case(name="delta_partitioned", source=Source.FRAME, format="delta", partitioned=True),
]
PARQUET_CASES = [PARQUET, PARTITIONED_PARQUET]  # also stored in S3, and with a killed run
TABLE_CASES = [
    Case(name="from_frame", source=Source.FRAME),
    Case(name="from_text", source=Source.CSV),
    Case(name="from_sql", source=Source.SQL),
    Case(name="partitioned", source=Source.FRAME, partitioned=True),
]


def build_input(case: Case, orders: list[Order], *, input_directory: Path, database: Any = None) -> Any:
    if case.source is Source.SQL:
        selects = [
            f"SELECT {order.id} AS id, '{order.city}' AS city, {order.amount} AS amount, '{order.note}' AS note"
            for order in orders
        ]
        return rg.query(database, " UNION ALL ".join(selects))
    frame = pl.DataFrame(orders, schema=Order._fields, orient="row")
    if case.source is Source.FRAME:
        return frame
    path = input_directory / "input.csv"
    path.write_text(frame.write_csv(), encoding=case.encoding)
    return path


def append_input(case: Case, data: Any, *, to: Any, run_id: str, city: str = PARTITION_CITY, **options: Any) -> str:
    """Returns `published.status`. `city` is the partition, if the case has partitions."""
    report = rg.publish(
        data,
        case.contract,
        to=to,
        to_format=case.format,
        mode="append",
        partition={"city": city} if case.partitioned else None,
        run_id=run_id,
        **{"quarantine": True, **options},
    )
    return report.tables[0].published.status
