"""The benchmark's tables. Each is generated with a known number of faults of each kind."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Workload:
    name: str
    contract: dict
    make: Callable[[int, np.random.Generator], pl.DataFrame]
    faults: dict[str, pl.Expr]  # each check that is made to fail, and the cell that fails it
    bad_share: float = 0.001
    everywhere: tuple[str, ...] = ()  # the checks that every row fails
    parent: Callable[[int, np.random.Generator], pl.DataFrame] | None = None
    csv: dict = field(default_factory=dict)  # how it is written as CSV
    files: int = 1

    def generate(self, rows: int) -> tuple[pl.DataFrame, dict[str, int]]:
        """The table, and how many rows fail each check. A bad row has one fault."""
        rng = np.random.default_rng(rows)
        bad = rng.choice(rows, max(1, round(rows * self.bad_share)), replace=False)
        fault = np.full(rows, -1)
        fault[bad] = np.arange(len(bad)) % len(self.faults)
        table = self.make(rows, rng)
        for number, cell in enumerate(self.faults.values()):
            name = cell.meta.output_name()
            table = table.with_columns(pl.when(pl.Series(fault == number)).then(cell).otherwise(name).alias(name))
        counts = {id: int((fault == number).sum()) for number, id in enumerate(self.faults)}
        return table, {id: count for id, count in counts.items() if count} | dict.fromkeys(self.everywhere, rows)


def pick(options: list[str], rows: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(options).gather(rng.integers(0, len(options), rows))


def digits(numbers: np.ndarray, width: int = 0) -> pl.Series:
    return pl.Series(numbers).cast(pl.String).str.zfill(width)


_STATUSES = ["new", "paid", "shipped", "returned", "cancelled"]
_COUNTRIES = ["US", "DE", "FR", "GB", "JP", "BR", "IN", "CA", "AU", "NL"]


def _orders(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    customers, ordered, wait = (
        rng.integers(1, rows // 5 + 2, rows),
        rng.integers(19_700, 20_450, rows),
        rng.integers(0, 14, rows),
    )
    return pl.DataFrame(
        {
            "order_id": rng.permutation(rows) + 1,
            "customer_id": customers,
            "email": "user" + digits(customers) + "@example.com",
            "sku": "SKU-" + digits(rng.integers(0, 50_000, rows), 6),
            "status": pick(_STATUSES, rows, rng),
            "country": pick(_COUNTRIES, rows, rng),
            "quantity": rng.integers(1, 100, rows),
            "unit_price": rng.integers(1, 50_000, rows) / 100,
            "discount": rng.integers(0, 50, rows) / 100,
            "gift": rng.random(rows) < 0.1,
            "order_date": pl.Series(ordered).cast(pl.Date),
            "ship_date": pl.Series(ordered + wait).cast(pl.Date),
            "note": pl.Series(["no bell, knock at the back", None]).gather(np.minimum(wait, 1)),
        }
    )


ORDERS = Workload(
    "orders",
    {
        "columns": {
            "order_id": {"type": "integer"},
            "customer_id": {"type": "integer", "required": True, "minimum": 1},
            "email": {"type": "string", "required": True, "pattern": r"[^@ ]+@[^@ ]+\.[a-z]{2,}"},
            "sku": {"type": "string", "required": True, "pattern": "SKU-[0-9]{6}"},
            "status": {"type": "string", "required": True, "enum": _STATUSES},
            "country": {"type": "string", "required": True, "enum": _COUNTRIES},
            "quantity": {"type": "integer", "required": True, "minimum": 1, "maximum": 1000},
            "unit_price": {"type": "number", "required": True, "minimum": 0.01},
            "discount": {"type": "number", "minimum": 0, "maximum": 1},
            "gift": {"type": "boolean", "required": True},
            "order_date": {"type": "date", "required": True, "minimum": "2020-01-01"},
            "ship_date": {"type": "date"},
            "note": {"type": "string", "max_length": 200},
        },
        "primary_key": ["order_id"],
        "rules": {"ships_after_order": "ship_date >= order_date"},
    },
    _orders,
    {
        "customer_id.required": pl.lit(None).alias("customer_id"),
        "email.pattern": pl.col("email").str.replace("@", "."),
        "status.enum": pl.lit("mislaid").alias("status"),
        "quantity.minimum": pl.lit(-1).alias("quantity"),
        "discount.maximum": pl.lit(2.0).alias("discount"),
        "ships_after_order": pl.col("order_date").dt.offset_by("-3d").alias("ship_date"),
    },
)

_METHODS = ["GET", "POST", "PUT", "DELETE"]


def _requests(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    started = rng.integers(1_700_000_000, 1_730_000_000, rows) * 10**6
    return pl.DataFrame(
        {
            "request_id": "req_" + digits(rng.integers(0, 10**12, rows), 12) + digits(rng.permutation(rows), 9),
            "method": pick(_METHODS, rows, rng),
            "path": "/v2/items/" + digits(rng.integers(0, 10**6, rows)),
            "code": rng.choice([200, 201, 304, 404, 500], rows),
            "bytes": rng.integers(0, 2**33, rows),
            "load": rng.random(rows).round(4),
            "started": pl.Series(started).cast(pl.Datetime("us")),
            "ended": pl.Series(started + rng.integers(0, 30, rows) * 10**6).cast(pl.Datetime("us")),
        }
    )


REQUESTS = Workload(
    "requests",
    {
        "columns": {
            "request_id": {"type": "string", "max_length": 25},
            "method": {"type": "string", "required": True, "enum": _METHODS},
            "path": {"type": "string", "required": True, "pattern": "/v[0-9]/[a-z0-9/]+"},
            "code": {"type": "integer", "required": True, "minimum": 100, "maximum": 599},
            "bytes": {"type": "integer", "minimum": 0},
            "load": {"type": "number", "minimum": 0, "maximum": 1},
            "started": {"type": "datetime", "required": True},
            "ended": {"type": "datetime"},
        },
        "primary_key": ["request_id"],
        "rules": {"ends_after_start": "ended >= started"},
    },
    _requests,
    {
        "method.enum": pl.col("method").str.to_lowercase(),
        "path.pattern": pl.col("path") + "?q=1",
        "code.maximum": pl.lit(999).alias("code"),
        "started.required": pl.lit(None).alias("started"),
        "ends_after_start": pl.col("started").dt.offset_by("-1s").alias("ended"),
    },
)
