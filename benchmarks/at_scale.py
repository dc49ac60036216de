"""Time and peak memory of each engine as the `orders` table grows. Each run is a process of its own."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

CHUNK_ROWS = 1_000_000
IN_MEMORY_ROWS = 10_000_000
ENGINES = ("frame", "parquet", "csv", "delta", "duckdb", "spark", "publish", "half bad, check", "half bad, publish")


def generate(folder: Path, rows: int) -> None:
    """In chunks, so that the tables can be larger than memory."""
    import duckdb
    import polars as pl
    import tables

    (folder / "contract.json").write_text(json.dumps({**tables.ORDERS.contract, "max_quarantined": "60%"}))
    for name, workload in (("orders", tables.ORDERS), ("half", replace(tables.ORDERS, bad_share=0.5))):
        chunk, faults = workload.generate(min(rows, CHUNK_ROWS))
        starts = range(0, rows, chunk.height)
        whole = pl.concat(chunk.lazy().with_columns(pl.col("order_id") + start) for start in starts)
        whole.sink_csv(folder / f"{name}.csv")
        (folder / f"{name}.json").write_text(json.dumps({id: count * len(starts) for id, count in faults.items()}))
        if name == "orders":
            whole.sink_parquet(parquet := folder / "orders.parquet")
            whole.sink_delta(folder / "orders.delta")
            with duckdb.connect(folder / "orders.duckdb") as connection:
                connection.read_parquet(str(parquet)).create("orders")


def run(folder: Path, engine: str) -> None:
    import rowgate as rg

    name, contract = "half" if "half" in engine else "orders", folder / "contract.json"
    data = folder / f"{name}.{engine if engine in ('parquet', 'delta') else 'csv'}"
    if engine == "frame":
        import polars as pl

        data = pl.read_parquet(folder / "orders.parquet")
    elif engine == "duckdb":
        data = rg.table(folder / "orders.duckdb", "orders")
    elif engine == "spark":
        sys.path.append(str(Path(__file__).parents[1] / "tests"))
        import spark_sessions

        data = spark_sessions.start("local[2]", folder).read.parquet(str(folder / "orders.parquet"))
    start = time.perf_counter()
    if "publish" in engine:
        report = rg.publish(data, contract, to=folder / "out.parquet", quarantine=True)
    else:
        report = rg.check(data, contract)
    seconds = time.perf_counter() - start
    found = Counter({check.id: check.failed_rows for check in report.tables[0].checks})
    if +found != (truth := json.loads((folder / f"{name}.json").read_text())):
        sys.exit(f"{engine} found {+found}, but the faults are {truth}")
    print(seconds)


def measure(*arguments: object) -> tuple[str, int]:
    """What a step prints, and its peak memory in MB."""
    with subprocess.Popen([sys.executable, __file__, "--step", *map(str, arguments)], stdout=subprocess.PIPE) as step:
        printed = step.stdout.read().decode()
        _, status, used = os.wait4(step.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return printed, used.ru_maxrss * 1024 // 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 1_000_000, 10_000_000, 50_000_000])
    parser.add_argument("--only", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--step", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        step, folder, detail = options.step
        return generate(Path(folder), int(detail)) if step == "generate" else run(Path(folder), detail)
    cells: dict[str, list[str]] = {engine: [] for engine in options.only}
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            measure("generate", folder, rows)
            os.sync()
            for engine in options.only:
                if engine == "frame" and rows > IN_MEMORY_ROWS:
                    cells[engine].append("")
                    continue
                printed, peak = measure("run", folder, engine)
                cells[engine].append(f"{float(printed):.1f} s" + f", {peak:,} MB" * (engine != "spark"))
                print(rows, engine, cells[engine][-1], file=sys.stderr)
    for row in (["Rows", *(f"{rows:,}" for rows in options.rows)], *([name, *each] for name, each in cells.items())):
        print(f"| {' | '.join(row)} |")
    return None


if __name__ == "__main__":
    main()
