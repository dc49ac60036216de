"""rg.split gives in Spark what it gives for a local frame, and what is written is what was checked."""

import gc
import time

import polars as pl
import pytest
from gate.test_split import CONTRACT, FRAME
from helpers import statuses

import rowgate as rg

LATER = {
    "none_negative": "MIN(n) >= 0",
    "six": "COUNT(*) = 6",
    "three": {"query": "SELECT COUNT(*) FROM this", "equals": 3},
}
TOLERANT = {"a": {"type": "integer", "minimum": 0}, "b": {"type": "integer", "required": {"tolerance": "10%"}}}
POSITIVE = {"columns": {"n": {"type": "integer", "minimum": 0}}}
CASES = {
    "keys and warnings": (FRAME.with_columns(n=pl.Series([9, -1, 9, -2, 1, 1])), CONTRACT),
    "clean": (FRAME[[0, 4]], CONTRACT),
    "empty": (FRAME.clear(), CONTRACT),
    "rules on the remainder": (FRAME, CONTRACT | {"rules": LATER, "extra_columns": "drop"}),
    "a percentage of the remainder": (
        pl.DataFrame({"a": [-1, *[1] * 9], "b": [*[1] * 9, None]}),
        {"columns": TOLERANT},
    ),
    "a key tolerated at first": (
        pl.DataFrame({"n": [-1, -1, 1, 1, 2, 3, 4, 5, 6, 7]}),
        {"columns": {"n": {"type": "integer", "minimum": 0, "unique": {"tolerance": "40%"}}}},
    ),
    "every row bad": (pl.DataFrame({"n": [-1, -1]}), POSITIVE | {"rules": {"some": "COUNT(*) > 0"}}),
    "a column of the wrong type": (FRAME.with_columns(pl.col("n").cast(pl.String)), CONTRACT),
    "a quarantine sent again": (rg.split(FRAME, CONTRACT).rejected.with_columns(id=pl.int_range(3)), CONTRACT),
}


def rows(frame):
    return sorted(map(list, frame.rows() if isinstance(frame, pl.DataFrame) else frame.collect()), key=repr)


def assert_same_split(local, in_spark):
    for wanted, got in zip(local[:2], in_spark[:2], strict=True):
        assert (got.columns, rows(got)) == (wanted.columns, rows(wanted))
    wanted, got = local.report.tables[0], in_spark.report.tables[0]
    assert (statuses(got), got.rows, got.bad_rows) == (statuses(wanted), wanted.rows, wanted.bad_rows)


@pytest.mark.parametrize("name", CASES)
def test_the_same_parts_as_a_local_split(name, contrary, load):
    frame, contract = CASES[name]
    assert_same_split(rg.split(frame, contract, run_id="r"), rg.split(load(frame, contrary), contract, run_id="r"))


def test_a_foreign_key_is_a_join_and_its_outcome_is_kept(any_client, load, tmp_path):
    contract = CONTRACT | {"foreign_keys": [{"columns": "id", "references": {"table": "known", "columns": "id"}}]}
    contract["max_quarantined"] = "100%"
    parent = any_client.range(2, 200_000)  # more keys than may travel
    parts = rg.split(frame := load(FRAME, any_client), contract, refs={"known": parent}, run_id="r")
    for file in tmp_path.iterdir():
        file.unlink()
    assert type(parts.valid) is type(parts.rejected) is type(frame)
    assert_same_split(rg.split(FRAME, contract, refs={"known": pl.DataFrame({"id": range(2, 9)})}, run_id="r"), parts)


def test_a_frame_that_differs_each_time_is_computed_once(any_client):
    frame = any_client.range(0, 1_000, 1, 7).selectExpr(
        "id AS place", "INT(JAVA_METHOD('java.lang.Math', 'random') * 10D) - 2 AS n"
    )
    valid, rejected, report = rg.split(frame.where("place NOT BETWEEN 140 AND 439"), POSITIVE)
    good, bad = valid.collect(), rejected.collect()
    assert (valid.collect(), len(bad)) == (good, report.tables[0].bad_rows)
    assert min(row.n for row in good) == 0 > max(row.n for row in bad)
    places = sorted(row.place for row in good + bad)
    assert places == [*range(140), *range(440, 1_000)]
    assert [places[row["_row"]] for row in bad] == [row.place for row in bad]


def test_a_stream_splits_each_batch_and_keeps_nothing(spark, tmp_path):
    def held():
        return {storage.id() for storage in spark.sparkContext._jsc.sc().getRDDStorageInfo()}

    (inbox := tmp_path / "inbox").mkdir()
    for number in range(3):
        pl.DataFrame({"n": [number, -1, 5, 9, 5, 6]}).write_parquet(inbox / f"{number}.parquet")
    contract = POSITIVE | {"foreign_keys": [{"columns": "n", "references": {"table": "known", "columns": "id"}}]}
    spark.range(-200_000, 9).createOrReplaceTempView("known_outside")
    known, before = spark.table("known_outside"), held()

    def gate(batch, number):
        valid, rejected, report = rg.split(batch, contract, refs={"known": known}, run_id=str(number))
        report.raise_if_failed()
        valid.write.mode("append").parquet(str(tmp_path / "valid"))
        rejected.write.mode("append").parquet(str(tmp_path / "rejected"))

    stream = spark.readStream.schema("n long").option("maxFilesPerTrigger", 1).parquet(str(inbox))
    with pytest.raises(rg.ContractError, match="foreachBatch"):
        rg.check(stream, contract)
    writer = stream.writeStream.foreachBatch(gate).option("checkpointLocation", str(tmp_path / "offsets"))
    writer.trigger(availableNow=True).start().awaitTermination()

    assert sorted(pl.read_parquet(tmp_path / "valid/*.parquet")["n"]) == [0, 1, 2, *[5] * 6, 6, 6, 6]
    rejected = pl.read_parquet(tmp_path / "rejected/*.parquet").sort("_run_id", "_row")
    reasons = [(1, ["n.minimum"]), (3, ["n.foreign_key"])]
    assert rejected.select("_run_id", "_row", "_failed").rows() == [(run, *why) for run in "012" for why in reasons]
    assert not spark.sql("SHOW VIEWS IN global_temp LIKE 'rowgate*'").collect()
    for _ in range(40):
        gc.collect()
        spark._jvm.System.gc()
        if held() <= before:
            break
        time.sleep(0.25)
    assert held() <= before


def test_what_is_refused(spark, load, tmp_path):
    frame = load(FRAME)
    for data, to in ((frame, tmp_path / "out.parquet"), (FRAME, rg.table(spark, "out"))):
        with pytest.raises(rg.ContractError, match=r"Call rg\.split"):
            rg.publish(data, CONTRACT, to=to)
    with pytest.raises(rg.ContractError, match='"_row"'):
        rg.split(frame.selectExpr("*", "1 AS _row"), CONTRACT)
    with pytest.raises(rg.CheckError, match="cannot be cast"):
        rg.split(frame, {"columns": {"note": "string"}, "rules": {"r": "CAST(note AS INTEGER) > 0"}})
    with pytest.raises(rg.ContractError, match=r"toDF\(\)"):
        rg.check(frame.rdd, CONTRACT)
    with pytest.raises(rg.ContractError, match="needs a contract"):
        rg.check(frame)
    with pytest.raises(rg.SourceError, match="quarantine's path"):
        rg.check(spark.sql("SELECT '1' AS n, 1 AS _row, '' AS _failed, '' AS _run_id, '' AS _extra_cells"), POSITIVE)
