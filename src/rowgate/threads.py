"""Polars and NumPy let go of the interpreter lock, so threads can read ahead while earlier rows are checked."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from queue import Full, Queue
from threading import Event, Thread

import polars as pl

_MOST_WORKERS = 8


def run_ahead[T](jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Each job's result, in order. Only a few jobs run ahead, so memory stays bounded."""
    jobs = iter(jobs)
    first = list(islice(jobs, 2))
    if len(first) < 2:
        yield from (job() for job in first)
        return
    workers = min(pl.thread_pool_size(), _MOST_WORKERS)
    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for job in chain(first, jobs):
            running.append(pool.submit(job))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def batches_of(frame: pl.LazyFrame, rows: int | None = None) -> Iterator[pl.DataFrame]:
    """Like `collect_batches`, which takes a panic for the end of the rows, so that a damaged file could pass."""
    handed: Queue[pl.DataFrame | None] = Queue(1)
    failures: list[BaseException] = []
    abandoned = Event()

    def hand_over(batch: pl.DataFrame | None) -> bool:
        while not abandoned.is_set():
            with suppress(Full):
                handed.put(batch, timeout=0.05)
                break
        return abandoned.is_set()

    def run() -> None:
        try:
            frame.sink_batches(hand_over, chunk_size=rows, engine="streaming")
        except BaseException as error:
            failures.append(error)
        hand_over(None)

    (reader := Thread(target=run, daemon=True)).start()
    try:
        while (batch := handed.get()) is not None:
            yield batch
    except GeneratorExit:
        abandoned.set()
        reader.join()
        raise
    finally:
        abandoned.set()
    reader.join()
    if failures:
        raise failures[0]
