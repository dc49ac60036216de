"""An append with a committed run id is `repeated` only if these same rows are in the destination."""

import shutil
import stat
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from publish_targets import (
    CONTRACT,
    CONTRACT_WITHOUT_KEY,
    DATABASE_KINDS,
    UNPARTITIONED_KINDS,
    build_orders,
    create_target,
)
from pydantic import BaseModel, Field

import rowgate as rg
from rowgate.gate.row_hashes import hash_rows

APPEND = {"mode": "append", "run_id": "r1"}


@pytest.fixture(params=UNPARTITIONED_KINDS)
def target(request):
    return create_target(request, request.param)


@pytest.fixture(params=DATABASE_KINDS)
def table_target(request):
    return create_target(request, request.param)


def test_retry_with_rows_and_columns_in_another_order_is_repeated(target):
    target.publish(build_orders(1, 2, -3), quarantine=True, **APPEND)

    table = target.publish(build_orders(-3, 2, 1).select("amount", "day", "id"), quarantine=True, **APPEND)

    assert table.published.status == "repeated"
    assert table.published.inserted_rows == 0
    assert target.read_ids() == [1, 2]
    assert target.read_quarantined_ids() == [3]


def test_retry_with_the_same_rows_from_a_file_is_repeated(target, write):
    target.publish(build_orders(1, 2), **APPEND)

    assert target.publish(write("in.csv", build_orders(1, 2).write_csv()), **APPEND).published.status == "repeated"


OTHER_INPUTS = {
    "subset": build_orders(1, -3),
    "rows of another run": build_orders(1, 9, -3),
    "other rejected row": build_orders(1, 2, -4),
    "duplicated row": build_orders(1, 2, 2, -3),
    "swapped cells": build_orders(1, 2, -3).with_columns(amount=pl.Series([2, 1, -3])),
}


@pytest.mark.parametrize("difference", OTHER_INPUTS)
def test_retry_with_other_rows_is_refused(target, difference):
    target.publish(build_orders(9), CONTRACT_WITHOUT_KEY)
    target.publish(build_orders(1, 2, -3), CONTRACT_WITHOUT_KEY, quarantine=True, **APPEND)

    with pytest.raises(rg.DestinationError, match="with different input rows"):
        target.publish(OTHER_INPUTS[difference], CONTRACT_WITHOUT_KEY, quarantine=True, **APPEND)

    assert target.read_ids() == [1, 2, 9]
    assert target.read_quarantined_ids() == [3]


def test_retry_from_a_table_with_other_rows_is_refused(table_target):
    load = table_target.database.load
    table_target.publish(load(build_orders(1, 2, -3)), quarantine=True, **APPEND)

    for frame in OTHER_INPUTS.values():
        with pytest.raises(rg.DestinationError, match="with different input rows"):
            table_target.publish(load(frame), quarantine=True, **APPEND)


def test_retry_through_the_other_engine_is_compared_by_its_rows(table_target):
    table_target.publish(table_target.database.load(build_orders(1, 2)), **APPEND)

    assert table_target.publish(build_orders(2, 1), **APPEND).published.status == "repeated"
    for ids in ([1], [1, 3], [1, 2, 3]):
        with pytest.raises(rg.DestinationError, match="already appended"):
            table_target.publish(build_orders(*ids), **APPEND)


def test_retry_with_other_text_in_an_unparsed_cell_is_refused(write):
    options = {"to": "out.parquet", "quarantine": True, **APPEND}
    rg.publish(write("in.csv", "id,day,amount\n1,mon,1\n2,mon,x\n"), CONTRACT, **options)

    with pytest.raises(rg.DestinationError, match="with different input rows"):
        rg.publish(write("in.csv", "id,day,amount\n1,mon,1\n2,mon,y\n"), CONTRACT, **options)


def test_retry_after_one_of_its_rows_was_deleted_is_refused(target):
    target.publish(build_orders(1, 2), **APPEND)
    target.delete_row(2)

    with pytest.raises(rg.DestinationError, match="has only 1 of the input's 2 valid rows"):
        target.publish(build_orders(1, 2), **APPEND)


def test_retry_after_its_only_inserted_row_was_deleted_is_refused(target):
    """The row that the run rejected as a duplicate is still in the destination."""
    target.publish(build_orders(1))
    target.publish(build_orders(1, 2), quarantine=True, **APPEND)
    assert target.publish(build_orders(1, 2), quarantine=True, **APPEND).published.status == "repeated"
    target.delete_row(2)

    with pytest.raises(rg.DestinationError, match="already appended"):
        target.publish(build_orders(1, 2), quarantine=True, **APPEND)


def test_retry_after_all_rows_were_deleted_is_written(target):
    target.publish(build_orders(1), **APPEND)
    target.delete_row(1)

    statuses = [target.publish(build_orders(1), **APPEND).published.status for _ in range(2)]

    assert statuses == ["written", "repeated"]


def test_retry_after_a_backup_was_restored_is_refused(write):
    rg.publish(build_orders(1), CONTRACT, to="out.parquet")
    shutil.copy("out.parquet", "backup.parquet")
    rg.publish(build_orders(2), CONTRACT, to="out.parquet", **APPEND)
    shutil.copy("backup.parquet", "out.parquet")

    with pytest.raises(rg.DestinationError, match="has only 0 of"):
        rg.publish(build_orders(2), CONTRACT, to="out.parquet", **APPEND)


def test_retry_after_a_delta_overwrite_with_a_predicate_is_refused(write):
    rg.publish(build_orders(1, 2), CONTRACT, to="out.delta", **APPEND)
    changed_row = build_orders(2).with_columns(amount=pl.lit(7, pl.Int64))
    changed_row.write_delta("out.delta", mode="overwrite", delta_write_options={"predicate": "id = 2"})

    with pytest.raises(rg.DestinationError, match="has only 1 of"):
        rg.publish(build_orders(1, 2), CONTRACT, to="out.delta", **APPEND)


def test_retry_after_a_publish_in_place_is_repeated(target):
    target.publish(build_orders(1, 2), CONTRACT_WITHOUT_KEY, **APPEND)
    target.publish(target.location, CONTRACT_WITHOUT_KEY)

    assert target.publish(build_orders(1, 2), CONTRACT_WITHOUT_KEY, **APPEND).published.status == "repeated"


def test_retry_with_a_model_that_has_a_default_factory_compares_the_input(target):
    class Order(BaseModel):
        id: int
        token: str = Field(default_factory=lambda: uuid.uuid4().hex)

    statuses = [target.publish([{"id": 1}], Order, **APPEND).published.status for _ in range(2)]

    assert statuses == ["written", "repeated"]
    with pytest.raises(rg.DestinationError, match="with different input rows"):
        target.publish([{"id": 1, "token": "given"}], Order, **APPEND)


def test_retry_whose_rejected_row_became_valid_is_refused_with_that_cause(write):
    contract = CONTRACT | {"foreign_keys": [{"columns": "id", "references": {"table": "parents"}}]}
    options = {"to": "out.parquet", "quarantine": True, **APPEND}
    rg.publish(build_orders(1, 2), contract, refs={"parents": build_orders(1)}, **options)

    with pytest.raises(rg.DestinationError, match="rejected are valid now"):
        rg.publish(build_orders(1, 2), contract, refs={"parents": build_orders(1, 2)}, **options)


def test_run_log_has_the_permissions_of_its_destination(write):
    rg.publish(build_orders(1), CONTRACT, to="out.parquet")
    Path("out.parquet").chmod(0o600)

    rg.publish(build_orders(2), CONTRACT, to="out.parquet", **APPEND)

    assert stat.S_IMODE(Path(".out.parquet.rowgate-runs").stat().st_mode) == 0o600


TYPED_ROWS = pl.DataFrame(
    {
        "integer": [-(2**63), None],
        "number": [0.1 + 0.2, 1e300],
        "decimal(20,2)": pl.Series([Decimal("1234567890123456.70"), None], dtype=pl.Decimal(20, 2)),
        "boolean": [True, False],
        "string": ['a,"b\n|=é', ""],
        "date": [date(1, 1, 1), None],
        "time": [time(1, 2, 3, 400), time()],
        "datetime": [datetime(2026, 1, 31, 1, 2, 3, 4, UTC), None],
        "duration": [timedelta(days=-2, microseconds=500_000), timedelta()],
        "array": [[1, 2], []],
    }
)


def test_retry_with_every_type_is_repeated(target):
    frame = TYPED_ROWS.drop("time", "duration") if "delta" in str(target.location) else TYPED_ROWS
    contract = {"columns": {name: name for name in frame.columns}}
    frame = frame.with_columns(undeclared=pl.Series([1.0, None]))

    statuses = [target.publish(frame, contract, **APPEND).published.status for _ in range(2)]

    assert statuses == ["written", "repeated"]


def test_retry_from_a_table_with_every_type_is_repeated(table_target):
    source, contract = table_target.database.load(TYPED_ROWS), {"columns": {name: name for name in TYPED_ROWS.columns}}

    statuses = [table_target.publish(source, contract, **APPEND).published.status for _ in range(2)]

    assert statuses == ["written", "repeated"]


def test_hash_rows_is_stable_because_run_logs_store_it():
    assert hash_rows(TYPED_ROWS, TYPED_ROWS.height).tolist() == [423830291954445744, 8819548432018980372]


def test_publish_command_with_committed_run_id_and_other_rows_exits_with_2(rowgate, write):
    options = ["-c", write("c.json", CONTRACT), "--to", "out.csv", "--mode", "append", "--run-id", "r1"]
    inputs = [write(f"{index}.csv", build_orders(order_id).write_csv()) for index, order_id in enumerate([1, 1, 2])]

    assert [rowgate("publish", path, *options).code for path in inputs] == [0, 0, 2]
