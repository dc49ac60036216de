"""Lets one thread stop the work of another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rowgate.errors import SourceError


class Cancellation:
    """Pass it to `check` or `publish`, and call `cancel` from another thread."""

    def __init__(self) -> None:
        self.requested = False
        self._interrupts: list[Callable[[], object]] = []

    def cancel(self) -> None:
        """Stop the running queries. The work raises a SourceError at its next step, and publishes nothing."""
        self.requested = True
        for interrupt in tuple(self._interrupts):
            with suppress(Exception):  # its connection may have closed
                interrupt()

    @contextmanager
    def calling(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Within the block, `cancel` calls `interrupt`."""
        self._interrupts.append(interrupt)
        try:
            self.raise_if_requested()
            yield
        finally:
            self._interrupts.remove(interrupt)

    def raise_if_requested(self) -> None:
        if self.requested:
            raise SourceError("The work was cancelled.")
