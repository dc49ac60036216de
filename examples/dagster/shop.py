"""A shop's orders, behind a gate and behind a quarantine.

Install dagster-webserver, and start it with: dagster dev -f shop.py
To see a fault, set the `delivery` of `raw_orders` in the launchpad.
"""

from datetime import date
from typing import Literal

import dagster as dg
import polars as pl

from rowgate.dagster import asset, quarantine_spec

NUMBER = pl.col("order_id")
FAULTS = {
    "clean": [],
    "wrong type": [pl.col("quantity").cast(pl.String)],
    "some bad": [
        pl.when(NUMBER == 7).then(pl.lit("no address")).otherwise("email").alias("email"),
        pl.when(NUMBER.is_in([7, 42])).then(0).otherwise("quantity").alias("quantity"),
        pl.when(NUMBER == 99).then(date(2026, 2, 1)).otherwise("ship_date").alias("ship_date"),
    ],
    "all bad": [-pl.col("unit_price")],
}


class Supplier(dg.Config):
    delivery: Literal["clean", "wrong type", "some bad", "all bad"] = "clean"


@dg.asset(io_manager_key="landing")
def raw_orders(config: Supplier) -> pl.DataFrame:
    """200 made-up orders."""
    orders = pl.select(order_id=pl.int_range(1, 201)).with_columns(
        customer_id=NUMBER % 37 + 1,
        email=pl.format("customer{}@example.com", NUMBER % 37 + 1),
        sku=pl.format("SKU-{}", (NUMBER * 613 % 1000).cast(pl.String).str.zfill(6)),
        status=pl.lit(pl.Series(["new", "paid", "shipped"])).gather(NUMBER % 3),
        country=pl.lit(pl.Series(["DE", "FR", "NO", "PT"])).gather(NUMBER % 4),
        quantity=NUMBER % 9 + 1,
        unit_price=(NUMBER * 37 % 400 + 100) / 20,
        discount=NUMBER % 4 / 20,
        gift=NUMBER % 10 == 0,
        order_date=pl.date(2026, 3, NUMBER % 20 + 1),
        ship_date=pl.date(2026, 3, NUMBER % 20 + 3),
        note=pl.when(NUMBER % 25 == 0).then(pl.lit("Leave it at the door.")),
    )
    return orders.with_columns(FAULTS[config.delivery])


@asset("orders.yaml")
def orders(raw_orders: pl.DataFrame) -> pl.DataFrame:
    """For the accounts: one bad row, and the last good table stays."""
    return raw_orders


@asset("orders.yaml", quarantine=True)
def usable_orders(raw_orders: pl.DataFrame) -> pl.DataFrame:
    """For the dashboards: bad rows are set aside."""
    return raw_orders


@dg.asset
def revenue(usable_orders: pl.DataFrame) -> pl.DataFrame:
    gross = pl.col("quantity") * pl.col("unit_price")
    return usable_orders.group_by("country").agg(orders=pl.len(), gross=gross.sum())


ASSETS = [raw_orders, orders, usable_orders, quarantine_spec(usable_orders), revenue]
defs = dg.Definitions(ASSETS, resources={"landing": dg.FilesystemIOManager()})
