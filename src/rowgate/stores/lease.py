"""A lock that is an object. Its holder rewrites it every few seconds, so one that stands still is a dead run's."""

import io
import secrets
import threading
import time
from contextlib import suppress

from rowgate.stores.base import Changed, Store, Stored, StoreFailed

DEAD_SECONDS = 20.0
_RENEWALS = 5  # in that time
_POLL_SECONDS = 0.25


class Lease:
    def __init__(self, store: Store, key: str) -> None:
        self._store, self._key, self._holder = store, key, secrets.token_hex(8)
        self._writing, self._done = threading.Lock(), threading.Event()
        self._renewer = threading.Thread(target=self._keep_alive, daemon=True)

    def __enter__(self) -> Lease:
        """Waits for as long as another run holds it. Only this machine's clock is read, so clocks need not agree."""
        seen, since = None, time.monotonic()
        while True:
            if (found := self._store.find(self._key)) != seen:
                seen, since = found, time.monotonic()
            if found is None or time.monotonic() - since > DEAD_SECONDS:
                with suppress(Changed):
                    self._write(found)
                    break
            time.sleep(_POLL_SECONDS)
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._renewer.join()
        with suppress(StoreFailed):
            if self._own():
                self._store.delete(self._key)

    def renew(self) -> None:
        """Raises Changed if another run has taken this one for dead."""
        with self._writing:
            if (found := self._own()) is None:
                raise Changed("this run stood still for so long that another took its turn. Publish again")
            self._write(found)

    def _own(self) -> Stored | None:
        found = self._store.find(self._key)
        return found if found and (found.mark or "").startswith(self._holder) else None

    def _write(self, replacing: Stored | None) -> None:
        mark = self._holder + secrets.token_hex(8)  # S3's version of an object is a hash of its content
        self._store.upload(self._key, io.BytesIO(mark.encode()), mark, replacing)

    def _keep_alive(self) -> None:
        while not self._done.wait(DEAD_SECONDS / _RENEWALS):
            with suppress(StoreFailed):
                self.renew()
