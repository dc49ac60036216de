"""Everything that leans on Dagster's private API: storing and loading a second value, and wrapping an IO manager."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import dagster as dg
from dagster._core.execution.plan.outputs import StepOutputHandle
from dagster._core.execution.plan.utils import build_resources_for_manager
from dagster._core.storage.db_io_manager import DbIOManager
from dagster._core.types.dagster_type import resolve_dagster_type

# IO managers put rows and statistics in these.
_REVEALING = (dg.TableMetadataValue, dg.MarkdownMetadataValue, dg.JsonMetadataValue)
_OUTPUT = "result"
# Dagster defines no exception for a value that was never stored. These are DuckDB's, Delta Lake's and BigQuery's.
_MISSING_TABLE_ERRORS = ("CatalogException", "TableNotFoundError", "NotFound")

type AssetEvent = dg.AssetMaterialization | dg.AssetObservation


def manager_of(context: dg.AssetExecutionContext, key: str) -> Any:
    return getattr(context.get_step_execution_context().scoped_resources_builder.build({key}), key)


def all_assets(context: dg.AssetExecutionContext) -> list[Any]:
    """The nodes of the whole code location, and not only the job's."""
    graph: Any = context.job_def.asset_layer.asset_graph
    while getattr(graph, "source_asset_graph", graph) is not graph:
        graph = graph.source_asset_graph
    return list(graph.asset_nodes)


def place_in(manager: Any, spec: dg.AssetSpec) -> tuple[str, ...]:
    """Equal for two assets that the manager stores in one place. Databases and some file systems ignore case."""
    path = list(spec.key.path)
    if isinstance(manager, DbIOManager):
        path = [spec.metadata.get("schema") or manager._schema or ["public", *path][-2], path[-1]]
    return tuple(str(part).casefold() for part in path)


def is_database_manager(manager: Any) -> bool:
    """Such a manager deletes rows, then inserts by position into the existing table, without a transaction."""
    return isinstance(manager, DbIOManager)


def write_as(context: dg.AssetExecutionContext, spec: dg.AssetSpec, manager_key: str, value: Any) -> Mapping[str, Any]:
    """Store a value as that asset's, in the partition of the running one. Returns the manager's harmless metadata."""
    output = _build_output_context(context, spec, manager_key)
    returned = manager_of(context, manager_key).handle_output(output, value)
    if inspect.isgenerator(returned):
        list(returned)
    return _harmless(output.consume_logged_metadata())


def load_value(context: dg.AssetExecutionContext, spec: dg.AssetSpec, manager_key: str, value_type: type) -> Any:
    """Load what `write_as` stored for `spec` in the run's partitions. Raises whatever the IO manager raises."""
    output = _build_output_context(context, spec, manager_key)
    partitions_subset = None
    if spec.partitions_def is not None:
        partitions_subset = spec.partitions_def.subset_with_partition_keys(context.partition_keys)
    input_context = dg.InputContext(
        name=output.name,
        job_name=context.job_name,
        op_def=context.op_def,
        upstream_output=output,
        dagster_type=resolve_dagster_type(value_type),
        log_manager=context.log,
        resource_config=output.resource_config,
        resources=output.resources,
        step_context=context.get_step_execution_context(),
        asset_key=spec.key,
        partition_key=context.partition_key if context.has_partition_key else None,
        asset_partitions_subset=partitions_subset,
        asset_partitions_def=spec.partitions_def,
        instance=context.instance,
    )
    return manager_of(context, manager_key).load_input(input_context)


def is_missing_value_error(error: BaseException, manager: Any) -> bool:
    """Whether `error`, raised by `load_value`, means that `manager` has stored nothing there."""
    if isinstance(manager, dg.InMemoryIOManager):
        return isinstance(error, KeyError)
    return isinstance(error, FileNotFoundError) or type(error).__name__ in _MISSING_TABLE_ERRORS


def _build_output_context(context: dg.AssetExecutionContext, spec: dg.AssetSpec, manager_key: str) -> dg.OutputContext:
    step = context.get_step_execution_context()
    # The class's method, because `mute_samples` overrides the instance's with one whose result cannot be copied.
    output: dg.OutputContext = copy.copy(type(step).get_output_context(step, StepOutputHandle(step.step.key, _OUTPUT)))
    output._asset_key, output._asset_spec, output._definition_metadata = spec.key, spec, spec.metadata
    output._name = f"{_OUTPUT}_quarantine"  # some managers store by the output's name
    output._dagster_type = resolve_dagster_type(None)
    output._resource_config = step.resolved_run_config.resources[manager_key].config
    output._resources = build_resources_for_manager(manager_key, step)
    return output


def register_output_error_callback(
    context: dg.AssetExecutionContext, callback: Callable[[], Iterable[AssetEvent]]
) -> None:
    """If the IO manager fails to store the asset's value, call `callback` and log its events before the step fails.

    Dagster does not raise that error inside the asset's generator, and skips failure hooks under `raise_on_error`.
    """
    step: Any = context.get_step_execution_context()
    get_io_manager = step.get_io_manager

    def get_wrapped_io_manager(handle: StepOutputHandle) -> SimpleNamespace:
        def handle_output(output: dg.OutputContext, value: Any) -> Iterator[Any]:
            try:
                returned = get_io_manager(handle).handle_output(output, value)
                if inspect.isgenerator(returned):
                    yield from returned
                elif returned:
                    yield returned
            except Exception:
                for event in callback():
                    output.log_event(event)
                yield from output.consume_events()
                raise

        return SimpleNamespace(handle_output=handle_output)

    step.get_io_manager = get_wrapped_io_manager


def mute_samples(context: dg.AssetExecutionContext) -> None:
    """Keep the IO manager's own samples and statistics out of this step's events, since they are not masked."""
    step: Any = context.get_step_execution_context()
    make = step.get_output_context

    def muted(*arguments: Any, **options: Any) -> dg.OutputContext:
        output = make(*arguments, **options)
        consume = output.consume_logged_metadata
        output.consume_logged_metadata = lambda: _harmless(consume())
        return output  # type: ignore[no-any-return]

    step.get_output_context = muted


def _harmless(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if not isinstance(value, _REVEALING)}
