"""Checks on tables that something else wrote."""

from datetime import date

import dagster as dg
import dataframely as dy
import duckdb
import polars as pl
import pytest
from dagster_runs import error_of, evaluations, faults, records

import rowgate as rg
from rowgate.dagster import asset_checks, collection_checks, column_schema

CONTRACT = {"columns": {"day": "date", "size": {"type": "integer", "minimum": 0, "maximum": 9}}}
ROWS = pl.DataFrame({"day": [date(2026, 3, 1), date(2026, 3, 2)], "size": [5, -6]})


@dg.asset(metadata={"dagster/column_schema": column_schema(CONTRACT)})
def parcels():
    return ROWS


@dg.asset(deps=[parcels])
def after():
    return ROWS


def test_a_table_is_loaded_by_its_io_manager(store):
    result = store.run(parcels, asset_checks(CONTRACT, parcels), after)
    assert (faults(result), store.read("after")) == ({"size.minimum": "ERROR"}, None)


def test_a_foreign_key_to_another_asset(store):
    known = dg.asset(name="known")(lambda: ROWS.head(1))
    contract = {"columns": {"day": "date"}, "foreign_keys": [{"columns": "day", "references": {"table": "days"}}]}
    result = store.run(parcels, known, asset_checks(contract, parcels, refs={"days": known}))
    assert faults(result) == {"day.foreign_key": "ERROR"}


def test_one_check_can_run_alone(store):
    store.run(parcels)
    selection = dg.AssetSelection.checks(dg.AssetCheckKey(parcels.key, "size.maximum"))
    result = store.run(parcels, asset_checks(CONTRACT, parcels), selection=selection)
    assert (result.success, list(evaluations(result))) == (True, ["size.maximum"])


def test_a_warehouse_table_is_checked_in_sql_for_each_partition(parquet, postgresql):
    days = dg.DailyPartitionsDefinition("2026-03-01")
    written = dg.asset(name="loaded", partitions_def=days)(lambda: dg.MaterializeResult())
    checks = asset_checks(CONTRACT, written, postgresql.load(ROWS), partition_column="day")
    results = [parquet.run(written, checks, partition_key=f"2026-03-0{day}") for day in (1, 2, 3)]
    assert list(map(faults, results)) == [{}, {"size.minimum": "ERROR"}, {"empty": "ERROR"}]
    assert evaluations(results[1])["size.minimum"].partition == "2026-03-02"
    assert "s3cret" not in parquet.events(results[1])
    with pytest.raises(rg.ContractError, match="partition_column"):
        asset_checks(CONTRACT, written, postgresql.load(ROWS))


@pytest.mark.parametrize(("wall_clock", "day"), [(True, "2026-03-02"), (False, "2026-03-01")])
def test_partitions_in_a_time_zone(parquet, sqlite, wall_clock, day):
    days = dg.DailyPartitionsDefinition("2026-03-01", timezone="America/New_York")
    written = dg.asset(name="loaded", partitions_def=days)(lambda: dg.MaterializeResult())
    given = ({"columns": {"at": "datetime"}}, written, sqlite.load(pl.select(at=pl.datetime(2026, 3, 2, 2))))
    checks = asset_checks(*given, partition_column="at", wall_clock=wall_clock)
    assert [key for key in ("2026-03-01", "2026-03-02") if parquet.run(written, checks, partition_key=key).success] == [
        day
    ]
    with pytest.raises(rg.ContractError, match="wall_clock"):
        asset_checks(*given, partition_column="at")


def test_a_function_can_open_the_table_with_a_resource(warehouse):
    class Database(dg.ConfigurableResource):
        path: str

    def table(context, database: Database):
        with duckdb.connect(database.path) as connection:
            context.log.info("opened")
            yield rg.table(connection, "public.parcels")

    resources = {"database": Database(path=str(warehouse.folder / "shop.duckdb"))}
    result = warehouse.run(parcels, asset_checks(CONTRACT, parcels, table), resources=resources)
    assert faults(result) == {"size.minimum": "ERROR"}
    assert "DuckDB" not in error_of(result)


def test_a_check_that_could_not_run_fails_its_step(parquet):
    contract = {"columns": {"absent": {"type": "integer", "minimum": 0}}}
    selection = dg.AssetSelection.checks(dg.AssetCheckKey(parcels.key, "absent.minimum"))
    parquet.run(parcels)
    result = parquet.run(parcels, asset_checks(contract, parcels), selection=selection)
    assert (evaluations(result), result.success) == ({}, False)
    assert "absent" in error_of(result)


class Keys(dy.Schema):
    id = dy.Int64(primary_key=True)


class Shipments(dy.Collection):
    sent: dy.LazyFrame[Keys]
    received: dy.LazyFrame[Keys]

    @dy.filter()
    def both_ends(self):
        return self.sent.join(self.received, on="id")


def test_a_collections_filters(store):
    ids = {"sent": [1, 2, 3], "received": [1, 2]}
    members = {name: dg.asset(name=name)(lambda context: pl.DataFrame({"id": ids[context.op.name]})) for name in ids}
    result = store.run(*members.values(), collection_checks(Shipments, members))
    assert (faults(result, "sent"), faults(result, "received")) == ({"Shipments.both_ends": "ERROR"}, {})
    assert records(evaluations(result, "sent")["Shipments.both_ends"].metadata["samples"]) == [{"id": 3}]
