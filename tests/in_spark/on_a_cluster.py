"""Checks and splits the benchmark's orders on two executors. A process can have one Spark context, so this is apart."""

import sys
import time
from pathlib import Path

import polars as pl
import pytest

import rowgate as rg

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "benchmarks")]
import spark_sessions
from tables import ORDERS

folder = Path(sys.argv[1])
table, truth = ORDERS.generate(100_000)
(folder / "orders").mkdir()
for number, part in enumerate(table.iter_slices(25_000)):
    part.write_parquet(folder / f"orders/{number}.parquet")

settings = {f"spark.{role}.extraJavaOptions": spark_sessions.JVM_OPTIONS for role in ("driver", "executor")}
spark = spark_sessions.start("local-cluster[2,1,1024]", folder, **settings)
while spark.sparkContext._jsc.sc().getExecutorIds().size() < 2:
    time.sleep(0.2)

frame = spark.read.parquet(str(folder / "orders"))
valid, rejected, report = rg.split(frame, ORDERS.contract)
for each in (rg.check(frame, ORDERS.contract), report):
    assert {check.id: check.failed_rows for check in each.tables[0].checks if check.status != "passed"} == truth
valid.write.parquet(str(folder / "valid"))
local = rg.split(table, ORDERS.contract)
assert pl.read_parquet(folder / "valid/*.parquet").sort("order_id").equals(local.valid.sort("order_id"))
assert sorted(map(list, rejected.select("order_id", "_failed").collect())) == sorted(
    map(list, local.rejected.select("order_id", "_failed").rows())
)
spark.stop()

with pytest.raises(rg.SourceError, match="Cannot go on with Spark"):
    rg.check(frame, ORDERS.contract)
