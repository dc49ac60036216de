"""Times Rowgate and pandera's PySpark validation on the same rules, and counts the Spark jobs of each.

pandera says which checks fail, and not in how many rows, so that is what it is held to. It cannot split a frame:
beside `split` and the writing of both parts, it validates and the frame is written whole. Writes go to no storage.
It runs on its own PySpark backend, which starts fewer jobs than its Narwhals one, and which needs pandas 2.
"""

import argparse
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path

import pandera.pyspark as pa
import peers
import timing
from pyspark.sql import DataFrame, SparkSession, types
from tables import ORDERS, REQUESTS, Workload

import rowgate as rg

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import spark_sessions

_TYPES = {
    "integer": types.LongType(),
    "number": types.DoubleType(),
    "string": types.StringType(),
    "boolean": types.BooleanType(),
    "date": types.DateType(),
    "datetime": types.TimestampNTZType(),
}


def pandera(contract: dict) -> Callable[[DataFrame], set[str]]:
    columns = {
        name: pa.Column(
            _TYPES[column["type"]],
            peers.pandera_checks(pa, name, column),
            nullable=not column.get("required") and name not in contract["primary_key"],
        )
        for name, column in contract["columns"].items()
    }
    rules = [
        pa.Check(lambda frame, rule=rule: frame.where(f"NOT ({rule})").isEmpty(), error=id)
        for id, rule in contract["rules"].items()
    ]
    schema = pa.DataFrameSchema(columns, checks=rules, unique=contract["primary_key"])

    def check(frame: DataFrame) -> set[str]:
        kinds = schema.validate(frame).pandera.errors.values()
        errors = [error for reasons in kinds for found in reasons.values() for error in found]
        return {f"{e['column']}.required" if e["check"] == "not_nullable" else e["check"] for e in errors}

    return check


def faults(report: rg.Report) -> peers.Faults:
    return {check.id: check.failed_rows for check in report.tables[0].checks if check.status != "passed"}


def discard(frame: DataFrame) -> None:
    frame.write.format("noop").mode("overwrite").save()


def jobs(spark: SparkSession, work: Callable[[], object]) -> int:
    context = spark.sparkContext
    context.setJobGroup(group := uuid.uuid4().hex, "counted")
    work()
    context._jsc.sc().listenerBus().waitUntilEmpty()
    context.setLocalProperty("spark.jobGroup.id", None)
    return len(context.statusTracker().getJobIdsForGroup(group))


def compare(spark: SparkSession, workload: Workload, rows: int, rounds: int, folder: Path) -> None:
    table, truth = workload.generate(rows)
    table.write_parquet(path := folder / f"{workload.name}-{rows}.parquet")
    del table
    frame, contract, validate = spark.read.parquet(str(path)), rg.load(workload.contract), pandera(workload.contract)

    def split() -> peers.Faults:
        valid, rejected, report = rg.split(frame, contract)
        discard(valid)
        discard(rejected)
        return faults(report)

    def validate_and_write() -> set[str]:
        found = validate(frame)
        discard(frame)
        return found

    def race(work: str, own: Callable, other: Callable) -> None:
        times = timing.race({"rowgate": (own, truth), "pandera": (other, set(truth))}, rounds, spark._jvm.System.gc)
        label = f"{work}, {workload.name}, {rows:,} rows"
        print(f"{timing.line(label, times)} {jobs(spark, own)} | {jobs(spark, other)} |", flush=True)

    checks = (lambda: faults(rg.check(frame, contract)), lambda: validate(frame))
    race("Check Parquet", *checks)
    race("Split Parquet and write", split, validate_and_write)
    frame.cache().count()  # as pandera's manual advises
    race("Check a cached frame", *checks)
    frame.unpersist(blocking=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 2_000_000])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--master", default="local[2]")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        spark = spark_sessions.start(options.master, folder, **{"spark.driver.memory": "6g"})
        spark.sparkContext.setLogLevel("ERROR")
        print(timing.row("Work", "Rowgate", "Peer", "Speed-up", "Rowgate's jobs", "pandera's jobs"))
        print(timing.row(*["---"] * 6))
        for rows in options.rows:
            for workload in (ORDERS, REQUESTS):
                compare(spark, workload, rows, options.rounds, Path(folder))
        spark.stop()


if __name__ == "__main__":
    main()
