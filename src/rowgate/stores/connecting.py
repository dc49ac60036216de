"""Opens each bucket of a run once. Its cloud's library is loaded only then."""

from collections.abc import Mapping
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING, Any

from rowgate.stores.options import by_cloud
from rowgate.stores.urls import ObjectUrl

if TYPE_CHECKING:
    from rowgate.stores.base import Store


class Stores:
    def __init__(self, options: Mapping[str, Any] | None, cleanup: ExitStack) -> None:
        self._options, self._cleanup = by_cloud(options), cleanup
        self._open: dict[tuple[str, str, str], Store] = {}

    def default_to(self, options: Mapping[str, Any]) -> None:
        """A contract's own options, which give way to the user's."""
        self._options = {cloud: own | self._options[cloud] for cloud, own in by_cloud(options).items()}

    def of(self, url: ObjectUrl) -> Store:
        """Raises OSError, as the store's methods do."""
        if (bucket := (url.cloud, url.host, url.bucket)) not in self._open:
            self._open[bucket] = import_module(f"rowgate.stores.{url.cloud}").STORE(url, self._options[url.cloud])
            self._cleanup.callback(self._open[bucket].close)
        return self._open[bucket]
