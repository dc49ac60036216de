"""An asset with a quarantine and statistics, as a contestant. It needs test-dagster and dagster-dataframely."""

from collections.abc import Callable

import dagster as dg
import peers
from cases import Case, in_memory

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize(case: Case, tool: str) -> Callable[[], int]:
    """The work gives the rows that were written."""
    schema, table = peers.dataframely_schema(case.contract), in_memory(case)
    if tool == "rowgate":
        from rowgate.dagster import asset

        decorate = asset(schema, name="table", quarantine=True)
    else:
        import dagster_dataframely

        decorate = dagster_dataframely.asset(schema, name="table", filter=True)

    @decorate
    def definition():
        return table

    def work() -> int:
        result = dg.materialize([definition], resources={"io_manager": dg.InMemoryIOManager()}, run_config=QUIET)
        (event,) = (one for one in result.get_asset_materialization_events() if one.asset_key == definition.key)
        return event.materialization.metadata["dagster/row_count"].value

    return work
