"""Where rejected rows go: partitions, other IO managers, and places that are taken."""

import logging
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial

import dagster as dg
import dataframely as dy
import polars as pl
import pytest
from dagster_polars import PolarsParquetIOManager
from dagster_runs import PickleStore, error_of, evaluations, faults, materialized
from pydantic import BaseModel, Field

from rowgate.dagster import asset, quarantine_spec

CONTRACT = {"columns": {"id": "integer", "day": {"type": "date", "required": True}}}
ROWS = pl.DataFrame({"id": [1, 2, 3], "day": [date(2026, 3, 1), date(2026, 3, 1), None]})
DAYS = ["2026-03-01", "2026-03-02"]


def parcels(**options):
    return asset(CONTRACT, quarantine=True, **{"name": "parcels", **options})(lambda: ROWS)


@pytest.mark.parametrize("partitions", [dg.DailyPartitionsDefinition(DAYS[0]), dg.StaticPartitionsDefinition(DAYS)])
def test_each_partition_has_its_own_checks_and_quarantine(store, partitions):
    mended = []

    @asset(CONTRACT, quarantine=True, partitions_def=partitions, metadata={"partition_expr": "day"})
    def daily(context):
        day = date.fromisoformat(context.partition_key)
        return pl.DataFrame({"id": [1, 2, day.day * 10], "day": [day, day, day if mended else None]})

    node = quarantine_spec(daily)

    @dg.asset(partitions_def=partitions, deps=[daily], io_manager_key="memory")
    def looked_at(daily_quarantine: pl.DataFrame):
        return daily_quarantine["id"].to_list()

    def run(day):
        return store.run(daily, node, looked_at, partition_key=day, resources={"memory": dg.InMemoryIOManager()})

    for day in (*DAYS, DAYS[1]):
        result = run(day)
    assert {one.partition for one in evaluations(result).values()} == {DAYS[1]}
    assert (result.asset_value("looked_at"), store.read("daily_quarantine")["id"].to_list()) == ([20], [10, 20])
    mended.append(True)
    assert faults(run(DAYS[0])) == {}
    assert (store.read("daily_quarantine")["id"].to_list(), store.read("daily").height) == ([20], 5)
    key = dg.AssetCheckKey(daily.key, "day.required")
    latest = store.instance.event_log_storage.get_asset_check_partition_info([key])
    assert {one.partition_key: one.latest_execution_status.value for one in latest} == dict(
        zip(DAYS, ("SUCCEEDED", "FAILED"), strict=True)
    )


def test_a_limit_keeps_the_table_and_writes_the_quarantine(store):
    assert faults(store.run(parcels(max_quarantined=0))) == {"day.required": "WARN", "max_quarantined": "ERROR"}
    assert (store.read("parcels"), store.read("parcels_quarantine").height) == (None, 1)


def test_another_key_and_io_manager(warehouse, tmp_path):
    class Tools(dg.ConfigurableResource):
        pass

    @asset(CONTRACT, quarantine=True, quarantine_key=["bad", "rows"], quarantine_io_manager_key="files")
    def kept(tools: Tools):
        return ROWS

    assert warehouse.run(
        kept, resources={"files": PolarsParquetIOManager(base_dir=str(tmp_path)), "tools": Tools()}
    ).success
    assert (warehouse.read("kept").height, pl.read_parquet(tmp_path / "bad/rows.parquet").height) == (2, 1)


def test_the_quarantine_follows_a_prefix_and_never_takes_the_assets_place(parquet):
    written = {}

    class ByMetadata(dg.IOManager):
        def handle_output(self, context, value):
            written[context.definition_metadata.get("file", context.asset_key.to_user_string())] = value.height

        def load_input(self, context):
            raise AssertionError

    definition = parcels(metadata={"file": "the table"}, io_manager_def=dg.io_manager(lambda _: ByMetadata()))
    moved = definition.with_attributes(asset_key_replacements={definition.key: definition.key.with_prefix("mart")})
    assert parquet.run(moved).success
    assert written == {"mart/parcels_quarantine": 1, "the table": 2}


def other(key):
    return dg.asset(key=key)(lambda: ROWS)


@pytest.mark.parametrize(
    ("assets", "words"),
    [
        ([parcels(), other("parcels_quarantine")], "the asset parcels_quarantine"),
        ([parcels(), other("Parcels_Quarantine")], "the asset Parcels_Quarantine"),
        ([parcels(), dg.AssetSpec("parcels_quarantine")], "the asset parcels_quarantine"),
        ([parcels(quarantine_key="parcels")], "the asset parcels"),
        ([parcels(quarantine_key="bad"), parcels(name="boxes", quarantine_key="bad")], "the quarantine of boxes"),
    ],
)
def test_a_place_that_is_taken_is_refused(store, assets, words):
    result = store.run(*assets, selection=["parcels"])
    assert f"would overwrite {words}" in error_of(result)
    assert store.read("parcels") is None


def test_two_keys_for_one_table_are_refused(warehouse):
    assets = [parcels(key_prefix="mart"), other(["staging", "parcels_quarantine"])]
    assert warehouse.run(*assets).success
    result = warehouse.run(*assets, resources={"io_manager": warehouse.manager(schema="one")})
    assert "would overwrite the asset staging/parcels_quarantine" in error_of(result)


def test_an_asset_of_another_code_location_is_not_overwritten(store):
    store.run(other("parcels_quarantine"))
    assert "another asset, by its history" in error_of(store.run(parcels()))
    assert store.read("parcels_quarantine").equals(ROWS)


def test_a_quarantine_of_another_code_location_is_not_overwritten(store):
    assert store.run(parcels()).success
    result = store.run(parcels(name="boxes", quarantine_key="parcels_quarantine"))
    assert "the quarantine of parcels, by its history" in error_of(result)


def test_a_job_sees_the_assets_that_it_does_not_select(parquet):
    job = dg.define_asset_job("one", ["parcels"])
    definitions = dg.Definitions(
        [parcels(), other("parcels_quarantine")], jobs=[job], resources={"io_manager": parquet.manager()}
    )
    result = definitions.resolve_job_def("one").execute_in_process(raise_on_error=False, instance=parquet.instance)
    assert "would overwrite" in error_of(result)


SIZE_CONTRACT = {"columns": {"id": "integer", "size": {"type": "integer", "minimum": 0}}, "max_quarantined": 1}
DROP_CONTRACT = {**SIZE_CONTRACT, "extra_columns": "drop"}
SECRET = "4111-secret"


class SizeSchema(dy.Schema):
    id = dy.Int64()
    size = dy.Int64(min=0)


class SizeModel(BaseModel):
    id: int
    size: int = Field(ge=0)


class FailingIOManager(dg.IOManager):
    def handle_output(self, context, obj):
        raise OSError("No space left on device")

    def load_input(self, context):
        raise FileNotFoundError


def build_rows(*rejected_ids, **columns):
    """One valid row, and one rejected row per id. More than one rejected row fails SIZE_CONTRACT."""
    rows = pl.DataFrame({"id": [0, *rejected_ids], "size": [1] + [-1] * len(rejected_ids)})
    return rows.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def run_asset(store, rows, *, contract=SIZE_CONTRACT, partition_key=None, resources=None, **options):
    definition = asset(contract, name="parcels", quarantine=True, **options)(lambda: rows)
    return store.run(definition, quarantine_spec(definition), partition_key=partition_key, resources=resources)


def read_quarantined_ids(store):
    return sorted(store.read("parcels_quarantine")["id"])


def get_warnings(store, result):
    entries = store.instance.all_logs(result.run_id)
    return "\n".join(entry.user_message for entry in entries if entry.level == logging.WARNING)


@pytest.fixture(params=["unpartitioned", "daily", "static"])
def run_rows(request, store):
    """`run_asset` on `store`, with each kind of partitions definition."""
    if request.param == "unpartitioned":
        return partial(run_asset, store)
    if request.param == "daily":
        partitions_def = dg.DailyPartitionsDefinition(DAYS[0])
    else:
        partitions_def = dg.StaticPartitionsDefinition(DAYS)
    # A constant expression, since these rows have no date column.
    metadata = {"partition_expr": f"'{DAYS[0]}'"}
    return partial(run_asset, store, partitions_def=partitions_def, partition_key=DAYS[0], metadata=metadata)


@pytest.fixture
def pickle_store(tmp_path, instance):
    return PickleStore(tmp_path, instance)


@pytest.fixture
def failing_output():
    """Options for `run_asset` under which the asset's IO manager fails and the quarantine's works."""
    return {
        "io_manager_key": "failing",
        "quarantine_io_manager_key": "io_manager",
        "resources": {"failing": FailingIOManager()},
    }


@pytest.mark.parametrize("contract", [DROP_CONTRACT, SizeSchema], ids=["extra_columns", "dataframely"])
def test_quarantine_with_dropped_column_excludes_it_from_storage_and_events(store, run_rows, contract):
    result = run_rows(build_rows(1, card=SECRET), contract=contract)
    assert read_quarantined_ids(store) == [1]
    assert "card" not in store.read("parcels_quarantine").columns
    assert SECRET not in store.events(result)


def test_quarantine_after_failed_run_excludes_dropped_column(store, run_rows):
    result = run_rows(build_rows(1, 2, card=SECRET), contract=DROP_CONTRACT)
    assert read_quarantined_ids(store) == [1, 2]
    assert "card" not in store.read("parcels_quarantine").columns
    assert SECRET not in store.events(result)


@pytest.mark.parametrize("contract", [SIZE_CONTRACT, SizeModel], ids=["keep", "pydantic"])
def test_quarantine_with_extra_column_that_the_asset_stores_includes_it(store, contract):
    run_asset(store, build_rows(1, note="fragile"), contract=contract)
    assert store.read("parcels")["note"].to_list() == ["fragile"]
    assert store.read("parcels_quarantine")["note"].to_list() == ["fragile"]


def test_quarantine_with_resubmitted_rows_keeps_bookkeeping_columns(store):
    run_asset(store, build_rows(1), contract=DROP_CONTRACT)
    resubmitted = store.read("parcels_quarantine").with_columns(id=pl.lit(2, pl.Int64), card=pl.lit(SECRET))
    result = run_asset(store, resubmitted, contract=DROP_CONTRACT)
    assert store.read("parcels_quarantine")["_run_id"][-1] == result.run_id
    assert "card" not in store.read("parcels_quarantine").columns


def test_direct_call_with_dropped_column_returns_it_in_rejected():
    definition = asset(DROP_CONTRACT, name="parcels", quarantine=True)(lambda: build_rows(1, card=SECRET))
    assert definition().rejected["card"].to_list() == [SECRET]


@pytest.mark.parametrize("store", ["warehouse"], indirect=True)
def test_quarantine_table_with_dropped_column_is_refused_until_altered(store, run_rows):
    run_rows(build_rows(1, card=SECRET))
    result = run_rows(build_rows(2, card=SECRET), contract=DROP_CONTRACT)
    assert "do not have: card. Remove them with ALTER TABLE" in error_of(result)
    assert read_quarantined_ids(store) == [1]
    assert store.read("parcels").height == 1

    for table in ("parcels", "parcels_quarantine"):
        store.execute_sql(f"ALTER TABLE public.{table} DROP COLUMN card")
    assert run_rows(build_rows(2, card=SECRET), contract=DROP_CONTRACT).success
    assert read_quarantined_ids(store) == [2]


def test_empty_quarantine_table_with_dropped_column_is_refused(warehouse):
    run_asset(warehouse, build_rows(1, card=SECRET))
    run_asset(warehouse, build_rows(card=SECRET))
    result = run_asset(warehouse, build_rows(2, card=SECRET), contract=DROP_CONTRACT)
    assert "do not have: card." in error_of(result)


def test_quarantine_table_with_dropped_column_is_unchanged_by_failed_run(warehouse):
    run_asset(warehouse, build_rows(1, card=SECRET))
    result = run_asset(warehouse, build_rows(2, 3, card=SECRET), contract=DROP_CONTRACT)
    assert "max_quarantined" in error_of(result)
    assert "do not have: card." in get_warnings(warehouse, result)
    assert read_quarantined_ids(warehouse) == [1]


def test_quarantine_table_without_new_column_is_refused(warehouse):
    run_asset(warehouse, build_rows(1))
    assert "Rename or drop the table" in error_of(run_asset(warehouse, build_rows(2, note="fragile")))
    assert read_quarantined_ids(warehouse) == [1]


def test_quarantine_file_with_dropped_column_gains_no_value_in_it(parquet):
    run_asset(parquet, build_rows(1, card="earlier"))
    run_asset(parquet, build_rows(2, 3, card=SECRET), contract=DROP_CONTRACT)
    assert parquet.read("parcels_quarantine")["card"].to_list() == ["earlier", None, None]
    run_asset(parquet, build_rows(4, card=SECRET), contract=DROP_CONTRACT)
    assert "card" not in parquet.read("parcels_quarantine").columns


def test_quarantine_is_appended_by_failed_runs_and_replaced_by_passing_run(store, run_rows):
    run_rows(build_rows(1))
    earlier = store.read("parcels_quarantine")
    assert not run_rows(build_rows(2, 3)).success
    assert store.read("parcels_quarantine").head(1).equals(earlier)
    run_rows(build_rows(4, 5))
    assert read_quarantined_ids(store) == [1, 2, 3, 4, 5]
    assert run_rows(build_rows(6)).success
    assert read_quarantined_ids(store) == [6]


def test_quarantine_materialization_after_failed_run_counts_all_stored_rows(store):
    run_asset(store, build_rows(1))
    result = run_asset(store, build_rows(2, 3))
    assert materialized(result)["parcels_quarantine"].metadata["dagster/row_count"].value == 3


def test_quarantine_after_failed_run_without_rejected_rows_is_unchanged(store, run_rows):
    contract = {**SIZE_CONTRACT, "rules": {"total": "SUM(size) < 5"}}
    run_rows(build_rows(1), contract=contract)
    assert faults(run_rows(build_rows(size=9), contract=contract)) == {"total": "ERROR"}
    assert read_quarantined_ids(store) == [1]


@pytest.mark.parametrize(("rejected_ids", "expected_ids"), [([], [1]), ([2], [1, 2])])
def test_quarantine_when_asset_io_manager_fails_keeps_earlier_and_new_rows(
    store, run_rows, failing_output, rejected_ids, expected_ids
):
    run_rows(build_rows(1))
    result = run_rows(build_rows(*rejected_ids), **failing_output)
    assert "No space left on device" in error_of(result)
    assert read_quarantined_ids(store) == expected_ids
    assert ("parcels_quarantine" in materialized(result)) == bool(rejected_ids)


def test_quarantine_with_step_retries_holds_each_row_once(store, failing_output):
    run_asset(store, build_rows(1))
    result = run_asset(store, build_rows(2), retry_policy=dg.RetryPolicy(max_retries=2), **failing_output)
    assert result.retry_attempts_for_node("parcels") == 2
    assert read_quarantined_ids(store) == [1, 2]


def test_quarantine_when_output_type_check_fails_keeps_earlier_rows(store):
    run_asset(store, build_rows(1))
    dagster_type = dg.DagsterType(type_check_fn=lambda _context, _value: False, name="Rejecting")
    assert "Type check failed" in error_of(run_asset(store, build_rows(2), dagster_type=dagster_type))
    assert read_quarantined_ids(store) == [1]


def test_asset_when_first_quarantine_write_fails_is_not_stored(store):
    resources = {"failing": FailingIOManager()}
    result = run_asset(store, build_rows(1), quarantine_io_manager_key="failing", resources=resources)
    assert "No space left on device" in error_of(result)
    assert store.read("parcels") is None


@pytest.mark.parametrize("is_multi_dimensional", [False, True])
def test_quarantine_after_failed_run_changes_only_its_partition(store, is_multi_dimensional):
    partitions_def, partition_expr, keys = dg.DailyPartitionsDefinition(DAYS[0]), "day", DAYS
    if is_multi_dimensional:
        dimensions = {"day": partitions_def, "region": dg.StaticPartitionsDefinition(["eu"])}
        partitions_def = dg.MultiPartitionsDefinition(dimensions)
        partition_expr = {"day": "day", "region": "region"}
        keys = [dg.MultiPartitionKey({"day": day, "region": "eu"}) for day in DAYS]

    def run_partition(index, *rejected_ids):
        rows = build_rows(*rejected_ids, day=date.fromisoformat(DAYS[index]), region="eu")
        options = {"partitions_def": partitions_def, "metadata": {"partition_expr": partition_expr}}
        run_asset(store, rows, partition_key=keys[index], **options)

    run_partition(0, 1)
    run_partition(1, 2, 3)
    run_partition(0, 4, 5)
    assert read_quarantined_ids(store) == [1, 2, 3, 4, 5]
    run_partition(0, 6)
    assert read_quarantined_ids(store) == [2, 3, 6]


def test_quarantine_file_that_cannot_be_loaded_is_unchanged_by_failed_run(parquet, tmp_path):
    run_asset(parquet, build_rows(1))
    path = tmp_path / "parcels_quarantine.parquet"
    truncated = path.read_bytes()[:-8]
    path.write_bytes(truncated)
    result = run_asset(parquet, build_rows(2, 3))
    assert path.read_bytes() == truncated
    assert "The quarantine parcels_quarantine is unchanged" in get_warnings(parquet, result)
    assert "max_quarantined" in error_of(result)

    assert run_asset(parquet, build_rows(4)).success
    assert read_quarantined_ids(parquet) == [4]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [(7, "7"), (2**53 + 1, 0.5), (datetime(2026, 3, 1), datetime(2026, 3, 1, tzinfo=UTC))],
    ids=["string", "float", "time_zone"],
)
def test_quarantine_with_incompatible_type_is_unchanged_by_failed_run(store, earlier, later):
    run_asset(store, build_rows(1, note=earlier))
    result = run_asset(store, build_rows(2, 3, note=later))
    assert store.read("parcels_quarantine")["note"].to_list() == [earlier]
    assert "column 'note' have incompatible types" in get_warnings(store, result)


@pytest.mark.parametrize(
    "value",
    [
        pl.Series(["a"], dtype=pl.Enum(["a", "b"])),
        pl.Series(["a"], dtype=pl.Categorical),
        pl.Series([datetime(2026, 3, 1, 12)]).dt.replace_time_zone("Asia/Tokyo"),
        pl.Series([Decimal("1.50")]),
        pl.Series([float("nan")]),
        pl.Series([None]),
        pl.Series([{"tags": ["a"]}]),
    ],
    ids=lambda value: str(value.dtype.base_type()),
)
def test_quarantine_with_type_that_storage_converts_is_appended(store, value):
    def build_typed_rows(*rejected_ids):
        return build_rows(*rejected_ids).with_columns(note=value.new_from_index(0, len(rejected_ids) + 1))

    run_asset(store, build_typed_rows(1))
    earlier = store.read("parcels_quarantine")["note"]
    run_asset(store, build_typed_rows(2, 3))
    assert store.read("parcels_quarantine")["note"].equals(earlier.new_from_index(0, 3))


def test_quarantine_file_with_narrower_type_is_widened(parquet):
    run_asset(parquet, build_rows(1, note=7))
    run_asset(parquet, build_rows(2, 3, note=2**40))
    assert parquet.read("parcels_quarantine")["note"].to_list() == [7, 2**40, 2**40]


def test_quarantine_table_with_narrower_type_is_unchanged_by_failed_run(warehouse):
    run_asset(warehouse, build_rows(1, note=7))
    run_asset(warehouse, build_rows(2, 3, note=0.5))
    assert warehouse.read("parcels_quarantine")["note"].to_list() == [7]


def test_quarantine_table_that_refuses_the_insert_keeps_earlier_rows(warehouse):
    run_asset(warehouse, build_rows(1, note="fragile"))
    warehouse.execute_sql("ALTER TABLE public.parcels_quarantine ALTER note SET NOT NULL")
    result = run_asset(warehouse, build_rows(2, 3, note=None))
    assert "raised ConstraintException in handle_output" in get_warnings(warehouse, result)
    assert read_quarantined_ids(warehouse) == [1]


def test_quarantine_without_spec_in_single_run_backfill_is_appended(warehouse):
    def run_backfill(*rejected_ids):
        definition = asset(
            SIZE_CONTRACT,
            name="parcels",
            quarantine=True,
            partitions_def=dg.DailyPartitionsDefinition(DAYS[0]),
            backfill_policy=dg.BackfillPolicy.single_run(),
            metadata={"partition_expr": "day"},
        )(lambda: build_rows(*rejected_ids, day=date.fromisoformat(DAYS[1])))
        tags = {"dagster/asset_partition_range_start": DAYS[0], "dagster/asset_partition_range_end": DAYS[1]}
        warehouse.run(definition, tags=tags)

    run_backfill(1)
    run_backfill(2, 3)
    assert read_quarantined_ids(warehouse) == [1, 2, 3]


def test_quarantine_with_append_mode_io_manager_holds_each_row_once(parquet):
    class AppendingIOManager(PolarsParquetIOManager):
        mode: str = "append"

        def write_df_to_path(self, context, df, path):
            stored = [pl.read_parquet(path)] if path.exists() else []
            pl.concat([*stored, df]).write_parquet(path)

    resources = {"io_manager": AppendingIOManager(base_dir=str(parquet.folder))}
    for rejected_ids in ([1], [2, 3], [4]):
        run_asset(parquet, build_rows(*rejected_ids), resources=resources)
    assert read_quarantined_ids(parquet) == [1, 2, 3, 4]


def test_quarantine_written_after_asset_with_sensitive_column_keeps_io_manager_metadata(parquet):
    contract = {"columns": {**SIZE_CONTRACT["columns"], "card": {"type": "string", "sensitive": True}}}
    run_asset(parquet, build_rows(1, card=SECRET), contract=contract)
    result = run_asset(parquet, build_rows(2, card=SECRET), contract=contract)
    assert materialized(result)["parcels_quarantine"].metadata["path"].value.endswith("parcels_quarantine.parquet")
    assert SECRET not in parquet.events(result)


def test_pandas_quarantine_after_failed_run_is_appended_without_dropped_column(pickle_store):
    for rejected_ids in ([1], [2, 3]):
        run_asset(pickle_store, build_rows(*rejected_ids, card=SECRET).to_pandas(), contract=DROP_CONTRACT)
    assert read_quarantined_ids(pickle_store) == [1, 2, 3]
    assert "card" not in pickle_store.read("parcels_quarantine").columns


@pytest.mark.parametrize(
    ("earlier", "later_columns", "expected_ids"),
    [(7, {"note": 0.5}, [1, 2, 3]), (7, {"note": "7"}, [1]), (2**53 + 1, {"note": 0.5}, [1]), (2**53 + 1, {}, [1])],
)
def test_pandas_quarantine_with_different_dtype_is_appended_only_if_lossless(
    pickle_store, earlier, later_columns, expected_ids
):
    run_asset(pickle_store, build_rows(1, note=earlier).to_pandas())
    run_asset(pickle_store, build_rows(2, 3, **later_columns).to_pandas())
    assert read_quarantined_ids(pickle_store) == expected_ids
    assert pickle_store.read("parcels_quarantine")["note"].tolist()[0] == earlier


def test_quarantine_stored_by_another_frame_library_is_unchanged_by_failed_run(pickle_store):
    run_asset(pickle_store, build_rows(1).to_pandas())
    result = run_asset(pickle_store, build_rows(2, 3))
    assert read_quarantined_ids(pickle_store) == [1]
    assert "not a polars DataFrame" in get_warnings(pickle_store, result)
