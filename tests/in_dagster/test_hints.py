"""Hints that Python evaluates late, and type aliases."""

from typing import TYPE_CHECKING

import dagster as dg
import polars as pl
import pytest
from pydantic import BaseModel

import rowgate as rg
from rowgate.dagster import asset, asset_checks

if TYPE_CHECKING:
    from dagster import AssetCheckExecutionContext, AssetExecutionContext
    from polars import DataFrame

CONTRACT = {"columns": {"id": "integer"}}
type Lazy = pl.LazyFrame


@dg.asset
def raw() -> pl.DataFrame:
    return pl.DataFrame({"id": [1, 2, 3]})


def test_the_context_and_the_result_may_be_hinted_for_type_checkers_alone(parquet):
    @asset(CONTRACT)
    def kept(context: AssetExecutionContext, raw: pl.DataFrame) -> DataFrame:
        assert context.asset_key.path == ["kept"]
        return raw

    def rows(context: AssetCheckExecutionContext) -> DataFrame:
        return pl.DataFrame({"id": [1]})

    assert parquet.run(raw, kept, asset_checks(CONTRACT, raw, rows)).success
    assert parquet.read("kept").height == 3


def test_aliases_and_local_classes_reach_dagster(parquet):
    class Row(BaseModel):
        id: Id

    class Limit(dg.ConfigurableResource):
        rows: int

    class Start(dg.Config):
        at: int = 1

    type Id = int
    type Settings = Start

    @asset(Row)
    def kept(raw: Lazy, config: Settings, limit: "Limit") -> Lazy:  # noqa: UP037
        return raw.slice(config.at, limit.rows).collect().lazy()

    assert parquet.run(raw, kept, resources={"limit": Limit(rows=1)}).success
    assert parquet.read("kept")["id"].to_list() == [2]


def test_a_hint_that_dagster_needs_must_be_there():
    with pytest.raises(rg.ContractError, match=r"hint of raw in kept .*'DataFrame'.*outside TYPE_CHECKING"):

        @asset(CONTRACT)
        def kept(raw: DataFrame):
            return raw
