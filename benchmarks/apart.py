"""Runs each contestant in a process of its own, so that its memory can be told. They take turns."""

import gc
import os
import pickle
import re
import resource
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

_SECONDS_A_TURN = 0.2  # quick work is repeated for this long
_FEWEST_TURNS, _MOST_TURNS, _SECONDS_FOR_ALL = 3, 7, 4


class Entry(NamedTuple):
    function: str  # module.name, of a function that returns the work
    arguments: tuple
    truth: object
    python: str = sys.executable


class Result(NamedTuple):
    seconds: float  # the median
    megabytes: float


def race(entries: dict[str, Entry]) -> dict[str, Result]:
    with ExitStack() as running:
        workers = {}
        for name, entry in entries.items():
            command = [entry.python, "-W", "ignore", __file__]
            workers[name] = running.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            if (found := _ask(workers[name], (entry.function, entry.arguments))) != entry.truth:
                sys.exit(f"{name} found {found}, but the faults are {entry.truth}")
        turns: dict[str, list[Result]] = {name: [] for name in entries}
        start = time.monotonic()
        for turn in range(_MOST_TURNS):
            if turn < _FEWEST_TURNS or time.monotonic() - start < _SECONDS_FOR_ALL:
                for name, worker in workers.items():
                    turns[name].append(Result(*_ask(worker, None)))
    return {
        name: Result(statistics.median(each.seconds for each in taken), max(each.megabytes for each in taken))
        for name, taken in turns.items()
    }


def _ask(worker: subprocess.Popen, question: object) -> object:
    pickle.dump(question, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def _peak_megabytes() -> float:
    """This process's since it was last reset or, if the work is a command, that command's."""
    own = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    return max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 1024


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    function, arguments = pickle.load(sys.stdin.buffer)
    module, _, name = function.rpartition(".")
    work = getattr(import_module(module), name)(*arguments)
    pickle.dump(work(), answers)
    while sys.stdin.buffer.peek(1):
        pickle.load(sys.stdin.buffer)
        gc.collect()
        Path("/proc/self/clear_refs").write_text("5")
        times: list[float] = []
        while sum(times) < _SECONDS_A_TURN:
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        pickle.dump((statistics.median(times), _peak_megabytes()), answers)
    os._exit(0)


if __name__ == "__main__":
    _serve()
