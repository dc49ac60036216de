"""Tables of awkward shapes, and the files that hold them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from cases import Case
from tables import ORDERS, REQUESTS, Workload, digits, pick

_WIDE = 500
_KINDS = [
    {"type": "integer", "required": True, "minimum": 0},
    {"type": "number", "minimum": 0, "maximum": 1},
    {"type": "string", "required": True, "enum": ["red", "green", "blue"]},
    {"type": "date", "minimum": "2020-01-01"},
    {"type": "string", "max_length": 12},
]


def _wide(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    makers = [
        lambda: rng.integers(0, 10**6, rows),
        lambda: rng.random(rows).round(3),
        lambda: pick(_KINDS[2]["enum"], rows, rng),
        lambda: pl.Series(rng.integers(19_000, 20_000, rows)).cast(pl.Date),
        lambda: "id-" + digits(rng.integers(0, 10**6, rows)),
    ]
    return pl.DataFrame({f"c{at}": makers[at % len(makers)]() for at in range(_WIDE)})


WIDE = Workload(
    f"{_WIDE} columns",
    {"columns": {f"c{at}": _KINDS[at % len(_KINDS)] for at in range(_WIDE)}, "rules": {}},
    _wide,
    {"c0.minimum": pl.lit(-1).alias("c0"), "c252.enum": pl.lit("pink").alias("c252")},
)


def _reviews(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    words = np.array(["the", "parcel", "came", "late,", "but", '"fine"', "für", "größe", "again.\n", "would", "buy"])
    texts = [" ".join(rng.choice(words, rng.integers(100, 600))) for _ in range(2_000)]
    return pl.DataFrame({"id": np.arange(rows), "text": pick(texts, rows, rng) + digits(np.arange(rows))})


LONG_TEXT = Workload(
    "long text",
    {
        "columns": {"id": {"type": "integer"}, "text": {"type": "string", "required": True, "max_length": 5_000}},
        "primary_key": ["id"],
        "rules": {},
    },
    _reviews,
    {"text.max_length": pl.lit("ü" * 5_001).alias("text"), "text.required": pl.lit(None).alias("text")},
)
ALL_BAD = replace(ORDERS, name="all rows bad", bad_share=1)


def _paired(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    return ORDERS.make(rows, rng).with_columns((pl.col("order_id") - 1) // 2)


DUPLICATED = replace(ORDERS, name="every key duplicated", make=_paired, everywhere=("primary_key",))


def _stock(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    number = rng.permutation(rows)
    return pl.DataFrame(
        {
            "warehouse": "warehouse-" + digits(number % 40),
            "sku": "SKU-" + digits(number // 400, 7),
            "lot": "lot " + digits(number // 40 % 10),
            "count": rng.integers(0, 500, rows),
        }
    )


COMPOSITE = Workload(
    "a key of three strings",
    {
        "columns": {name: {"type": "string"} for name in ("warehouse", "sku", "lot")}
        | {"count": {"type": "integer", "minimum": 0}},
        "primary_key": ["warehouse", "sku", "lot"],
        "rules": {},
    },
    _stock,
    {"count.minimum": pl.lit(-1).alias("count")},
)


def _payments(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    return pl.DataFrame({"account": rng.integers(0, rows, rows) * 7919, "amount": rng.integers(1, 10**5, rows) / 100})


FOREIGN_KEY = Workload(
    "a foreign key to as many rows",
    {
        "columns": {"account": {"type": "integer", "required": True}, "amount": {"type": "number", "minimum": 0}},
        "foreign_keys": [{"columns": ["account"], "references": {"table": "parent"}}],
        "rules": {},
    },
    _payments,
    {"account.foreign_key": pl.lit(-1).alias("account"), "amount.minimum": pl.lit(-1.0).alias("amount")},
    parent=lambda rows, rng: pl.DataFrame({"account": rng.permutation(rows) * 7919}),
)
QUOTED = replace(ORDERS, name="every cell quoted", csv={"quote_style": "always"})
_MOMENT = "%d/%m/%Y %H:%M:%S"
DATE_FORMATS = replace(
    REQUESTS,
    name="custom date formats",
    contract=REQUESTS.contract
    | {
        "columns": {
            name: column | ({"format": _MOMENT} if column["type"] == "datetime" else {})
            for name, column in REQUESTS.contract["columns"].items()
        }
    },
    csv={"datetime_format": _MOMENT},
)
SMALL_FILES = replace(ORDERS, name="1,000 files", files=1_000)

_WRITERS = {
    "frame": lambda table, path, _: table.write_ipc(path),
    "pandas": lambda table, path, _: table.write_ipc(path),
    "Parquet": lambda table, path, _: table.write_parquet(path),
    "CSV": lambda table, path, options: table.write_csv(path, **options),
    "xlsx": lambda table, path, _: table.write_excel(path),
}


def cases(workload: Workload, rows: int, sources: list[str], folder: Path) -> dict[str, Case]:
    """The same table as each kind of source."""
    table, truth = workload.generate(rows)
    parent = None
    if workload.parent:
        workload.parent(rows, np.random.default_rng(0)).write_ipc(parent := folder / "parent.arrow")
    made = {}
    for source in sources:
        path = folder / f"table.{source.lower()}"
        if workload.files == 1:
            _WRITERS[source](table, path, workload.csv)
        else:
            (path := folder / source).mkdir()
            for number, part in enumerate(table.iter_slices(-(-rows // workload.files))):
                _WRITERS[source](part, path / f"{number:04}.{source.lower()}", workload.csv)
        made[source] = Case(workload.contract, truth, rows, source, path, parent, folder)
    return made
