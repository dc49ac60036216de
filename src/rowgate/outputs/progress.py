"""A progress bar on standard error, which appears only once a run turns out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_PATIENCE_SECONDS = 0.7


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, float | None], None]]:
    started = time.monotonic()
    bar: Any = None
    with ExitStack() as running:

        def update(table: str, rows: int, share: float | None) -> None:
            nonlocal bar
            if time.monotonic() - started < _PATIENCE_SECONDS:
                return
            from rowgate.escaping import as_text

            bar = bar or running.enter_context(_bar())
            total = None if share is None else 1
            bar.update(bar.task_ids[0], description=as_text(table), rows=rows, completed=share or 0, total=total)

        yield update


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    bar = Progress(
        TextColumn("Checking {task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[rows]:,} rows"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=None, rows=0)
    return bar
