"""Runs a task's work so that a signal can stop it."""

import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from rowgate.cancellation import Cancellation

_PAUSE_SECONDS = 0.1
_GRACE_SECONDS = 3  # Airflow kills the process after five


def stoppably[T](work: Callable[[], T], cancellation: Cancellation) -> T:
    """Python handles signals in the main thread, and not while a driver's C code waits. So the work gets its own."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name="rowgate", daemon=True).start()
    try:
        while not outcome.done() and not cancellation.requested:
            wait([outcome], _PAUSE_SECONDS)
    finally:
        deadline = time.monotonic() + _GRACE_SECONDS
        while not outcome.done() and time.monotonic() < deadline:
            cancellation.cancel()  # again and again, since an interrupt is lost between two statements
            wait([outcome], _PAUSE_SECONDS)
    if not outcome.done():
        cancellation.raise_if_requested()
    return outcome.result()
