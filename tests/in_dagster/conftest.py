import dagster as dg
import pytest
from dagster_runs import DuckDB, Parquet


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        yield instance


@pytest.fixture
def parquet(tmp_path, instance):
    return Parquet(tmp_path, instance)


@pytest.fixture
def warehouse(tmp_path, instance):
    return DuckDB(tmp_path, instance)


@pytest.fixture(params=["parquet", "warehouse"])
def store(request):
    return request.getfixturevalue(request.param)
