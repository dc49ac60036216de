"""Times contestants in turns in one process, and prints the rows of the table of results."""

import statistics
import sys
import time
from collections.abc import Callable

from cases import Faults

Contestant = Callable[[], Faults]


def race(
    contestants: dict[str, tuple[Contestant, Faults]], rounds: int, before: Callable = lambda: None
) -> dict[str, float]:
    """Each one's median time, taken in turns after a run that warms it up and checks its answer."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    for name, (run, truth) in contestants.items():
        before()
        if (found := run()) != truth:
            sys.exit(f"{name} found {found}, but the faults are {truth}")
    for _ in range(rounds):
        for name, (run, _) in contestants.items():
            before()
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken) for name, taken in times.items()}


def shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.2f} ms"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def line(work: str, times: dict[str, float]) -> str:
    own = times.pop("rowgate")
    others = ", ".join(f"{name} {shown(taken)}" for name, taken in times.items()) or "no peer is installed"
    return row(work, shown(own), others, f"{min(times.values()) / own:.1f}x" if times else "")
