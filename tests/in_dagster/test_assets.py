"""What the decorated function may take and return, and how its checks are declared."""

import asyncio
import inspect
from datetime import date, time, timedelta
from decimal import Decimal

import dagster as dg
import dataframely as dy
import pandas as pd
import polars as pl
import pytest
from dagster_runs import error_of, evaluations, faults, materialized, records
from pydantic import BaseModel, Field, field_validator

import rowgate as rg
from rowgate.dagster import AssetFailed, asset

CONTRACT = {"columns": {"id": "integer", "size": {"type": "integer", "minimum": 0}}, "primary_key": "id"}
GOOD = pl.DataFrame({"id": [1, 2, 3], "size": [5, 6, 7]})
ONE_BAD = GOOD.with_columns(size=pl.Series([5, -6, 7]))


class Parcel(BaseModel):
    id: int
    size: int = Field(ge=0)

    @field_validator("id")
    @classmethod
    def is_known(cls, id):
        assert id < 10
        return id


class Parcels(dy.Schema):
    id = dy.Int64(primary_key=True)
    size = dy.Int64(min=0)


def giving(value, contract=CONTRACT, name="parcels", **options):
    return asset(contract, name=name, **options)(lambda: value)


def test_the_parameters_are_dagsters():
    theirs, ours = (inspect.signature(decorator).parameters for decorator in (dg.asset, asset))
    differing = {name for name in theirs if name not in ours or ours[name].default != theirs[name].default}
    assert differing == {"compute_fn", "output_required"}
    own = {"contract", "refs", "skip", "granularity", "samples", "row_sample", "statistics", "allow_empty"}
    assert {name for name in ours.keys() - theirs.keys() if "quarantine" not in name} == own


@pytest.mark.parametrize("contract", [CONTRACT, rg.Contract(**CONTRACT), Parcel, Parcels])
@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.lazy, pl.DataFrame.to_pandas])
def test_any_contract_on_any_frame(instance, contract, form):
    manager = dg.InMemoryIOManager()
    definition = giving(form(ONE_BAD), contract, quarantine=True)
    result = dg.materialize([definition], resources={"io_manager": manager}, instance=instance)
    assert faults(result) == {"size.minimum": "WARN"}
    assert list(evaluations(result)) == [spec.name for spec in definition.check_specs]
    rejected, valid = manager.values.values()
    assert type(valid) is type(rejected) is (pd.DataFrame if form is pl.DataFrame.to_pandas else pl.DataFrame)
    assert (list(valid["id"]), list(rejected["id"]), list(rejected["failed__size.minimum"])) == ([1, 3], [2], [True])


def test_inputs_resources_config_and_a_result(parquet):
    class Scale(dg.ConfigurableResource):
        factor: int

    class Extra(dg.Config):
        size: int = 1

    @dg.asset
    def source() -> pl.DataFrame:
        return GOOD

    @asset(
        CONTRACT, key_prefix="mart", check_specs=[dg.AssetCheckSpec("own", asset=["mart", "scaled"])], owners=["team:a"]
    )
    def scaled(context: dg.AssetExecutionContext, source: pl.LazyFrame, scale: Scale, config: Extra) -> pl.LazyFrame:
        """Larger."""
        return dg.MaterializeResult(
            value=source.select(pl.col("size") * scale.factor + config.size, "id"),
            metadata={"by": context.asset_key.to_user_string()},
            check_results=[dg.AssetCheckResult(check_name="own", passed=True)],
            data_version=dg.DataVersion("7"),
        )

    result = parquet.run(source, scaled, resources={"scale": Scale(factor=10)})
    assert parquet.read("mart/scaled").rows() == [(1, 51), (2, 61), (3, 71)]
    written = materialized(result)["mart/scaled"]
    assert (written.metadata["by"].value, written.tags["dagster/data_version"]) == ("mart/scaled", "7")
    assert evaluations(result)["own"].passed
    assert evaluations(result)["columns"].target_materialization_data.run_id == result.run_id
    assert (scaled.get_asset_spec().description, scaled.get_asset_spec().owners) == ("Larger.", ["team:a"])


def test_hints_in_text(parquet):
    @asset(Parcels)
    def typed(parcels: pl.LazyFrame) -> dy.LazyFrame[Parcels]:
        assert isinstance(parcels, pl.LazyFrame)
        return parcels

    assert parquet.run(giving(GOOD), typed).success


def test_an_async_function(parquet):
    @asset(CONTRACT)
    async def parcels():
        await asyncio.sleep(0)
        return ONE_BAD

    assert faults(parquet.run(parcels)) == {"size.minimum": "ERROR"}
    assert parquet.read("parcels") is None


def test_none_writes_nothing_and_claims_nothing(store):
    assert store.run(giving(ONE_BAD, quarantine=True)).success
    after = [dg.asset(name="loads")(lambda parcels: GOOD), dg.asset(name="follows", deps=["parcels"])(lambda: GOOD)]
    result = store.run(giving(None, quarantine=True), *after)
    assert (result.success, materialized(result), evaluations(result)) == (True, {}, {})
    assert (store.read("parcels").height, store.read("parcels_quarantine").height) == (2, 1)


@pytest.mark.parametrize("value", [[{"id": 1}], "a.csv", GOOD["id"], dg.MaterializeResult(metadata={"a": 1})])
def test_other_values_are_refused(parquet, value):
    assert "Return a Polars or pandas frame" in error_of(parquet.run(giving(value)))


def test_a_direct_call():
    @asset(CONTRACT, quarantine=True)
    def parcels(context, source):
        return source

    checked = parcels(dg.build_asset_context(), ONE_BAD)
    assert (checked.value["id"].to_list(), checked.rejected["id"].to_list()) == ([1, 3], [2])
    assert [result.check_name for result in checked.check_results if not result.passed] == ["size.minimum"]
    assert (checked.report.status, giving(GOOD)().value.equals(GOOD), giving(None)().value) == ("warned", True, None)
    with pytest.raises(AssetFailed, match=r"size\.minimum") as failure:
        giving(ONE_BAD)()
    assert isinstance(failure.value, rg.DataFailed)
    assert failure.value.report.tables[0].bad_rows == 1


def test_bad_data_is_not_retried_and_stops_what_is_downstream(parquet):
    @dg.asset(deps=["parcels"])
    def after():
        raise AssertionError

    result = parquet.run(giving(ONE_BAD, retry_policy=dg.RetryPolicy(2)), after)
    assert (result.retry_attempts_for_node("parcels"), result.get_failed_step_keys()) == (0, {"parcels"})


def test_warnings_and_tolerances_publish_every_row(parquet):
    size = {"type": "integer", "minimum": {"value": 0, "tolerance": 1}, "maximum": {"value": 6, "on_fail": "warn"}}
    definition = giving(ONE_BAD, {"columns": {"size": size}, "extra_columns": "drop"})
    result = parquet.run(definition)
    assert (faults(result), evaluations(result)["size.minimum"].metadata["failed_rows"].value) == (
        {"size.maximum": "WARN"},
        1,
    )
    assert parquet.read("parcels").equals(ONE_BAD.select("size"))
    assert {spec.name for spec in definition.check_specs if not spec.blocking} == {"size.maximum"}


@pytest.mark.parametrize("contract", [CONTRACT, Parcels])
def test_no_rows_replace_a_table_only_if_allowed(parquet, contract):
    assert faults(parquet.run(giving(GOOD.clear(), contract))) == {"empty": "ERROR"}
    assert parquet.run(giving(GOOD.clear(), contract, allow_empty=True, quarantine=True)).success


def test_a_check_that_cannot_run_writes_nothing(parquet):
    rules = {"broken": {"query": "SELECT nothing FROM this", "equals": 0}}
    result = parquet.run(giving(GOOD, {**CONTRACT, "rules": rules}, quarantine=True))
    assert (faults(result), parquet.read("parcels")) == ({"broken": "ERROR"}, None)
    assert parquet.run(giving(GOOD, {**CONTRACT, "rules": rules}, skip="broken")).success


def test_one_check_for_each_column(parquet):
    contract = {
        **CONTRACT,
        "rules": {"few": "COUNT(*) < 9"},
        "columns": {"id": "integer", "size": {"type": "integer", "minimum": 0, "maximum": 6}},
    }
    result = parquet.run(giving(ONE_BAD, contract, granularity="column"))
    assert list(evaluations(result)) == ["columns", "empty", "column.id", "column.size", "primary_key", "few"]
    assert faults(result) == {"column.size": "ERROR"}
    listed = records(evaluations(result)["column.size"].metadata["checks"])
    assert [(row["check"], row["failed_rows"]) for row in listed] == [("size.minimum", 1), ("size.maximum", 1)]


def test_any_column_name():
    names = ["Unit price (€)", "Unit price [$]", "^a.*$", "*", "a.b", "a_b", "价格", "![x](y)", "columns"]
    contract = {
        "columns": {name: {"type": "integer", "minimum": 0} for name in names},
        "rules": {"columns": "COUNT(*) > 0", "a_b_minimum": "a_b < 9"},
    }
    frame = pl.DataFrame({name: [1, 1, -1] for name in names})
    definition = giving(frame, contract, quarantine=True)
    result = dg.materialize([definition], resources={"io_manager": (manager := dg.InMemoryIOManager())})
    rejected, valid = manager.values.values()
    assert (len(faults(result)), valid.columns, rejected.columns[: len(names)]) == (len(names), names, names)
    fewer = giving(frame, {"columns": {names[1]: contract["columns"][names[1]]}})
    assert {spec.name for spec in fewer.check_specs} < {spec.name for spec in definition.check_specs}
    assert "`![x](y): at least 0`" in [spec.description for spec in definition.check_specs]


def test_sensitive_values_reach_no_event(store):
    secret = {"type": "string", "sensitive": True, "unique": True, "max_length": 12}
    contract = {"columns": {"email": secret, "pay": {"type": "integer", "sensitive": True}}, "primary_key": "email"}
    emails = ["top-secret-1", "top-secret-2", "top-secret-too-long"]
    frame = pl.DataFrame({"email": emails, "pay": [987654321] * 3, "unchecked": ["top-secret"] * 3})
    for options in ({"quarantine": True}, {}):
        logged = store.events(store.run(giving(frame, contract, **options)))
        assert "***" in logged
        assert "top-secret" not in logged
        assert "987654321" not in logged
    assert store.read("parcels_quarantine")["email"].to_list() == emails[2:]


def test_every_type_has_a_sample_and_statistics(parquet):
    row = {"d": Decimal("1.5"), "x": float("nan"), "n": 2**62, "t": time(1), "span": timedelta(1), "day": date.max}
    row |= {"list": [1], "struct": {"a": 1}, "bytes": b"\xff", "nothing": None, "text": "\0"}
    frame = pl.DataFrame([row, dict.fromkeys(row)]).with_columns(category=pl.lit("a", pl.Categorical))
    contract = {"columns": dict.fromkeys(frame.columns, "any") | {"d": "decimal(3,1)"}}
    result = dg.materialize([giving(frame, contract)], resources={"io_manager": dg.InMemoryIOManager()})
    metadata = materialized(result)["parcels"].metadata
    assert evaluations(result)["d.type"].passed
    assert records(metadata["sample"])[0]["n"] == str(2**62)
    groups = {
        name: [row["column"] for row in records(table)] for name, table in metadata.items() if "statistics" in name
    }
    assert groups == {
        "numeric_statistics": ["d", "x", "n"],
        "temporal_statistics": ["t", "span", "day"],
        "string_statistics": ["text", "category"],
        "other_statistics": ["list", "struct", "bytes", "nothing"],
    }


def test_the_median_of_a_long_table_is_near():
    frame = pl.select(id=pl.int_range(1_000_001), size=pl.int_range(1_000_001))
    figures = records(giving(frame)().metadata["numeric_statistics"])[0]
    assert figures["median (approximate)"] == pytest.approx(500_000, rel=0.02)


def test_a_column_of_nulls_does_not_decide_the_tables_type(warehouse):
    for code in (None, "007"):
        assert warehouse.run(giving(pl.DataFrame({"code": [code]}), {"columns": {"code": "string"}})).success
    assert warehouse.read("parcels").item() == "007"


def test_settings_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("ROWGATE_DAGSTER_STATISTICS", "false")
    monkeypatch.setenv("ROWGATE_DAGSTER_ROW_SAMPLE", "0")
    assert set(giving(GOOD)().metadata) == {"dagster/row_count", "dagster/column_schema"}
    assert len(giving(GOOD, row_sample=1)().metadata["sample"].records) == 1
    monkeypatch.setenv("ROWGATE_DAGSTER_SAMPLES", "true")
    with pytest.raises(rg.ContractError, match="ROWGATE_DAGSTER_SAMPLES is a whole number"):
        giving(GOOD)


@pytest.mark.parametrize("how", ["input", "asset", "data"])
def test_foreign_keys(parquet, how):
    @dg.asset
    def known():
        return pl.DataFrame({"id": [1, 2]})

    contract = {**CONTRACT, "foreign_keys": [{"columns": "id", "references": {"table": "known"}}]}
    refs = {"input": None, "asset": {"known": known}, "data": {"known": known()}}[how]
    function = (lambda known: GOOD) if how == "input" else lambda: GOOD
    result = parquet.run(known, asset(contract, name="parcels", refs=refs, quarantine=True)(function))
    assert (faults(result), parquet.read("parcels").height) == ({"id.foreign_key": "WARN"}, 2)
    with pytest.raises(rg.ContractError, match="Take it as an input"):
        giving(GOOD, contract)


def test_the_code_version_follows_the_contract():
    versions = [giving(GOOD, contract).get_asset_spec().code_version for contract in (CONTRACT, CONTRACT, Parcels)]
    assert versions[0] == versions[1] != versions[2]
