"""The example project, through both IO managers, and the examples in the docs."""

import re
import runpy
import shutil
from pathlib import Path

import dagster as dg
import pytest
from dagster_runs import evaluations, faults, materialized, records

ROOT = Path(__file__).parents[2]
SHOP = runpy.run_path(str(ROOT / "examples/dagster/shop.py"))


def deliver(store, delivery):
    config = {"ops": {"raw_orders": {"config": {"delivery": delivery}}}}
    return store.run(*SHOP["ASSETS"], resources={"landing": dg.InMemoryIOManager()}, run_config=config)


@pytest.fixture
def good(store):
    """The table that a clean run wrote."""
    assert deliver(store, "clean").success
    return store.read("orders")


def test_a_clean_run(store):
    result = deliver(store, "clean")
    assert (result.success, faults(result), store.read("orders").shape) == (True, {}, (200, 13))
    assert list(evaluations(result, "orders")) == [spec.name for spec in SHOP["orders"].check_specs]
    assert next(iter(evaluations(result, "orders"))) == "columns"
    metadata = materialized(result)["orders"].metadata
    assert metadata["dagster/row_count"].value == 200
    assert metadata["dagster/column_schema"].schema == SHOP["orders"].get_asset_spec().metadata["dagster/column_schema"]
    assert [(row["order_id"], row["email"]) for row in records(metadata["sample"])] == [(n, "***") for n in range(1, 6)]
    assert records(metadata["boolean_statistics"]) == [
        {"column": "gift", "count": 200, "nulls": 0, "true": 20, "false": 180, "share true": 0.1}
    ]
    assert records(metadata["numeric_statistics"])[0]["median"] == 100.5
    assert records(metadata["temporal_statistics"])[0]["span"] == "19 days, 0:00:00"


def test_it_runs_as_it_is_defined(instance):
    assert SHOP["defs"].resolve_implicit_global_asset_job_def().execute_in_process(instance=instance).success


def test_a_wrong_column_type(store, good):
    result = deliver(store, "wrong type")
    assert (result.success, list(materialized(result))) == (False, ["raw_orders"])
    for name in ("orders", "usable_orders"):
        assert faults(result, name) == {"columns": "ERROR"}
        assert "quantity.minimum" not in evaluations(result, name)
        first = records(evaluations(result, name)["columns"].metadata["columns"])[0]
        assert (first["column"], first["expected"], first["actual"]) == ("quantity", "integer", "String")
        assert store.read(name).equals(good)


def test_a_blocked_run_leaves_the_last_good_table(store, good):
    result = deliver(store, "some bad")
    assert faults(result, "orders") == dict.fromkeys(
        ("email.pattern", "quantity.minimum", "ships_after_order"), "ERROR"
    )
    assert (result.success, "orders" in materialized(result)) == (False, False)
    assert store.read("orders").equals(good)
    metadata = evaluations(result, "orders")["quantity.minimum"].metadata
    assert (metadata["expression"].value, metadata["failed_rows"].value) == ("at least 1", 2)
    assert [(row["row"], row["key"]) for row in records(metadata["samples"])] == [
        (6, "order_id = 7"),
        (41, "order_id = 42"),
    ]


def test_a_quarantined_run(store, good):
    result = deliver(store, "some bad")
    assert faults(result, "usable_orders") == dict.fromkeys(
        ("email.pattern", "quantity.minimum", "ships_after_order"), "WARN"
    )
    aside = store.read("usable_orders_quarantine")
    assert aside.select("order_id", "failed__email.pattern", "failed__quantity.minimum").rows() == [
        (7, True, True),
        (42, False, True),
        (99, False, False),
    ]
    assert (aside["email"][0], set(aside["_run_id"])) == ("no address", {result.run_id})
    assert (store.read("usable_orders").height, store.read("revenue")["orders"].sum()) == (197, 197)
    written = materialized(result)
    assert written["usable_orders_quarantine"].metadata["dagster/row_count"].value == 3
    assert {"failed together": "email.pattern, quantity.minimum", "rows": 1} in records(
        written["usable_orders"].metadata["quarantine_reasons"]
    )

    assert deliver(store, "clean").success
    assert store.read("usable_orders_quarantine").height == 0


def test_a_run_where_every_row_is_bad(store, good):
    result = deliver(store, "all bad")
    assert faults(result, "usable_orders") == {"unit_price.exclusive_minimum": "WARN", "max_quarantined": "ERROR"}
    assert (result.success, set(materialized(result))) == (False, {"raw_orders", "usable_orders_quarantine"})
    assert store.read("usable_orders").equals(good)
    assert store.read("usable_orders_quarantine").height == 200


def test_the_columns_tab_is_full_before_the_first_run():
    dg.Definitions.validate_loadable(SHOP["defs"])
    schema = SHOP["orders"].get_asset_spec().metadata["dagster/column_schema"]
    columns = {column.name: column for column in schema.columns}
    assert len(columns) == 13
    assert columns["order_id"] == dg.TableColumn(
        "order_id", "integer", "The shop's order number.", dg.TableColumnConstraints(False, True, ["primary key"])
    )
    assert columns["quantity"].constraints.other == ["at least 1", "at most 100 (warns)"]
    assert columns["country"].constraints.nullable
    assert (columns["email"].tags, columns["unit_price"].tags) == ({"sensitive": "true"}, {"unit": "EUR"})
    assert schema.constraints.other == ["primary key (order_id)", "ships_after_order: ship_date >= order_date"]


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/dagster*.md")), ids=lambda page: page.stem)
def test_the_docs_run(page, write):
    shutil.copytree(ROOT / "examples", "examples")
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    assert blocks
    runpy.run_path(write("page.py", "\n".join(blocks)))
