"""After a publish, the whole destination passes the keys of its contract."""

from pathlib import Path

import polars as pl
import pytest
from publish_targets import CONTRACT, PARTITIONED_KINDS, TableTarget, build_orders, create_target

import rowgate as rg

TREE_CONTRACT = {
    "columns": {"id": "integer", "day": "string", "parent": "integer"},
    "foreign_keys": [{"columns": "parent", "references": {"columns": "id"}}],
}


def build_tree(day, parents_by_id):
    rows = [(row_id, day, parent) for row_id, parent in parents_by_id.items()]
    return pl.DataFrame(rows, schema={"id": pl.Int64, "day": pl.String, "parent": pl.Int64}, orient="row")


@pytest.mark.parametrize("mode", ["replace", "append"])
@pytest.mark.parametrize("kind", PARTITIONED_KINDS)
def test_partition_publish_with_key_of_another_partition_fails(request, kind, mode):
    target = create_target(request, kind)
    target.publish(build_orders(1), partition={"day": "mon"})

    with pytest.raises(rg.DataFailed, match="The destination has it already"):
        target.publish(build_orders(1, 2, day="tue"), partition={"day": "tue"}, mode=mode)

    assert target.read_ids() == [1]


@pytest.mark.parametrize("kind", PARTITIONED_KINDS)
def test_key_with_the_partition_column_is_checked_within_the_partition(request, kind):
    target, contract = create_target(request, kind), CONTRACT | {"primary_key": ["id", "day"]}
    target.publish(build_orders(1), contract, partition={"day": "mon"})
    target.publish(build_orders(1, day="tue"), contract, partition={"day": "tue"}, mode="append")
    target.publish(build_orders(1, day="tue"), contract, partition={"day": "tue"})

    with pytest.raises(rg.DataFailed, match="primary_key"):
        target.publish(build_orders(1, day="tue"), contract, partition={"day": "tue"}, mode="append")

    assert target.read_ids() == [1, 1]


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_key_with_the_partition_column_reads_no_other_partition(write, mode):
    write("lake/day=mon/part-0.parquet", "not Parquet")
    contract = CONTRACT | {"primary_key": ["id", "day"]}

    for order_id in (1, 2):
        report = rg.publish(build_orders(order_id, day="tue"), contract, to="lake", partition={"day": "tue"}, mode=mode)

    assert report.tables[0].published.status == "written"


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_partition_publish_with_key_in_a_file_of_another_tool_fails(write, mode):
    build_orders(1).write_parquet("lake", partition_by="day")

    with pytest.raises(rg.DataFailed, match="primary_key"):
        rg.publish(build_orders(1, day="tue"), CONTRACT, to="lake", partition={"day": "tue"}, mode=mode)


@pytest.mark.parametrize("name", ["part-0.parquet", "000000_0"])
def test_partition_publish_with_unreadable_file_in_another_partition_is_refused(write, name):
    rg.publish(build_orders(1, day="wed"), CONTRACT, to="lake", partition={"day": "wed"})
    write(f"lake/day=mon/{name}", "unknown content")

    with pytest.raises(rg.DestinationError, match="Cannot compare keys"):
        rg.publish(build_orders(2, day="tue"), CONTRACT, to="lake", partition={"day": "tue"})

    assert not Path("lake/day=tue").exists()


@pytest.mark.parametrize("kind", PARTITIONED_KINDS)
def test_partition_replace_that_orphans_rows_of_another_partition_is_refused(request, kind):
    target = create_target(request, kind)
    target.publish(build_tree("mon", {1: None, 2: None}), TREE_CONTRACT, partition={"day": "mon"})
    target.publish(build_tree("tue", {3: 1}), TREE_CONTRACT, partition={"day": "tue"})
    target.publish(build_tree("mon", {1: None}), TREE_CONTRACT, partition={"day": "mon"})

    with pytest.raises(rg.DestinationError, match=r"would then fail parent\.foreign_key"):
        target.publish(build_tree("mon", {2: None}), TREE_CONTRACT, partition={"day": "mon"})

    assert rg.check(target.location, TREE_CONTRACT).ok


@pytest.mark.parametrize("kind", PARTITIONED_KINDS)
def test_unique_key_in_which_null_is_a_value_is_checked_against_other_partitions(request, kind):
    import dataframely as dy

    class Order(dy.Schema):
        id = dy.Int64(unique=True, nullable=True)
        day = dy.String()

    def publish_order(order_id, day):
        frame = pl.DataFrame({"id": [order_id], "day": day}, schema={"id": pl.Int64, "day": pl.String})
        return target.publish(frame, Order, partition={"day": day})

    target = create_target(request, kind)
    publish_order(None, "mon")
    publish_order(0, "tue")

    for order_id in (None, 0):
        with pytest.raises(rg.DataFailed, match=r"id\.unique"):
            publish_order(order_id, "wed")


@pytest.mark.parametrize("source_kind", ["query", "table", "frame"])
@pytest.mark.parametrize("kind", ["postgresql", "duckdb", "mariadb"])
def test_foreign_key_is_resolved_in_the_schema_of_the_destination(request, kind, source_kind):
    database = request.getfixturevalue(kind)
    schema, parent = database.new_name(), database.new_name()
    database.sql(
        f"CREATE SCHEMA {schema}",
        f"CREATE TABLE {schema}.{parent} AS SELECT 1 AS id",
        f"CREATE TABLE {parent} AS SELECT 2 AS id",
    )
    contract = CONTRACT | {"foreign_keys": [{"columns": "id", "references": {"table": parent}}]}
    target = TableTarget(database)
    target.location = rg.table(database.url, f"{schema}.orders")
    data = build_orders(1, 2)
    if source_kind != "frame":
        data = database.load(data)
    if source_kind == "query":
        data = rg.query(database.url, f"SELECT * FROM {data}")

    table = target.publish(data, contract, quarantine=True)

    assert database.sql(f"SELECT id FROM {schema}.orders") == [(1,)]
    assert f"{schema}.{parent}" in table.notes[-1]
