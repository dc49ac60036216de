"""Real IO managers, and what a run of Dagster left in them and in its event log."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import duckdb
import polars as pl
from dagster_duckdb_polars import DuckDBPolarsIOManager
from dagster_polars import PolarsParquetIOManager


@dataclass
class Store:
    folder: Path
    instance: dg.DagsterInstance

    def run(self, *assets, resources=None, **options):
        resources = {"io_manager": self.manager(), **(resources or {})}
        return dg.materialize(assets, resources=resources, instance=self.instance, raise_on_error=False, **options)

    def events(self, result):
        """Everything that the run logged, as text."""
        return "".join(map(dg.serialize_value, self.instance.all_logs(result.run_id)))


class Parquet(Store):
    def manager(self):
        return PolarsParquetIOManager(base_dir=str(self.folder))

    def read(self, name):
        files = [*self.folder.glob(f"{name}.parquet"), *sorted(self.folder.glob(f"{name}/**/*.parquet"))]
        return pl.concat(map(pl.read_parquet, files)) if files else None


class PickleStore(Store):
    """Dagster's default IO manager, which also stores pandas frames."""

    def manager(self):
        return dg.FilesystemIOManager(base_dir=str(self.folder))

    def read(self, name):
        return pickle.loads((self.folder / name).read_bytes())


class DuckDB(Store):
    def manager(self, **options):
        return DuckDBPolarsIOManager(database=str(self.folder / "shop.duckdb"), **options)

    def read(self, name):
        with duckdb.connect(self.folder / "shop.duckdb") as connection:
            try:
                return connection.sql(f"FROM {name.replace('/', '.') if '/' in name else f'public.{name}'}").pl()
            except duckdb.CatalogException:
                return None

    def execute_sql(self, statement):
        with duckdb.connect(self.folder / "shop.duckdb") as connection:
            connection.execute(statement)


def evaluations(result, asset=None):
    found = result.get_asset_check_evaluations()
    return {one.check_name: one for one in found if asset in (None, one.asset_key.to_user_string())}


def faults(result, asset=None):
    return {name: one.severity.value for name, one in evaluations(result, asset).items() if not one.passed}


def materialized(result):
    events = result.get_asset_materialization_events()
    return {event.asset_key.to_user_string(): event.materialization for event in events}


def records(table):
    return [dict(record.data) for record in table.records]


def error_of(result):
    """The message of the first step that failed, with its causes."""
    return result.get_step_failure_events()[0].step_failure_data.error.to_string()
