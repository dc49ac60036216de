"""What Rowgate asks of a bucket, and its client's errors in plain words."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any, ClassVar

from rowgate.errors import RowgateError
from rowgate.stores.urls import ObjectUrl
from rowgate.wording import MASK, first_line, shorten

MARK = "rowgate"  # the name, in an object's metadata, of the token of the upload that made it
OVERTAKEN = "another writer changed it during this run. Publish again"
_SECRET_NAMES = ("key", "secret", "token", "connection_string")


class StoreFailed(OSError):
    def __init__(self, words: str, status: int | None = None) -> None:
        super().__init__(None, words)
        self.status = status


class Changed(StoreFailed):
    """The object is not the one that a write was meant to replace."""


@dataclass(frozen=True)
class Stored:
    key: str
    size: int
    version: str = ""
    mark: str | None = None


class Store:
    """One bucket. A subclass fills in the private methods, which may raise whatever its client does."""

    credentials_advice: ClassVar[str]

    def __init__(self, url: ObjectUrl, options: Mapping[str, Any]) -> None:
        self.url, self.options = url, options
        with self.translating():
            self._connect()

    def close(self) -> None:
        """Leave a caller's client as it was."""

    def find(self, key: str) -> Stored | None:
        try:
            with self.translating():
                return self._find(key) if key else None
        except StoreFailed as failure:
            if failure.status != 404:
                raise
        return None

    def below(self, prefix: str) -> Iterator[Stored]:
        """The objects whose keys start so, without their versions and marks."""
        with self.translating():
            yield from self._below(prefix)

    def holds_any(self, prefix: str) -> bool:
        return next(self.below(prefix), None) is not None

    def download(self, key: str, file: IO[bytes]) -> None:
        """One version of the object, whole."""
        with self.translating():
            self._download(key, file)

    def upload(self, key: str, file: IO[bytes], mark: str, replacing: Stored | None) -> None:
        """It becomes visible whole, and only if the key still has what `replacing` says. Otherwise raises Changed."""
        file.seek(0)
        try:
            with self.translating():
                self._upload(key, file, {MARK: mark}, replacing.version if replacing else None)
        except StoreFailed as failure:
            with suppress(StoreFailed):  # it may have arrived, and only the answer been lost
                if (found := self.find(key)) and found.mark == mark:
                    return
            if failure.status in (409, 412) or (replacing and failure.status == 404):
                raise Changed(OVERTAKEN) from None
            raise

    def delete(self, key: str) -> None:
        with self.translating():
            self._delete(key)

    def for_delta(self, key: str) -> tuple[str, dict[str, str]]:
        """The URL and the options by which deltalake and Polars reach the same place as the same user."""
        with self.translating():
            url, options = self._for_delta(key)
        plain = any(str(value).startswith("http://") for value in options.values())
        return url, {name: str(value) for name, value in {**options, "allow_http": "true" * plain}.items() if value}

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Clients' exceptions are dropped, not chained: they can hold signed URLs and keys."""
        try:
            yield
        except StoreFailed, RowgateError:
            raise
        except Exception as error:
            status, words = self._explain(error)
            advice = f". {self.credentials_advice}" if status in (401, 403) else ""
            raise StoreFailed(self.scrubbed(words or type(error).__name__) + advice, status) from None

    def scrubbed(self, text: str) -> str:
        secrets = [value for name, value in self.options.items() if any(part in name for part in _SECRET_NAMES)]
        for secret in secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        text = re.sub(r"(?is)header value.*", "header value. A credential may hold a line break or a space", text)
        return shorten(first_line(re.sub(r"\?[\w-]+=[^\s'\")]*", "", text)).rstrip(". "), 400)

    def _connect(self) -> None:
        raise NotImplementedError

    def _explain(self, error: Exception) -> tuple[int | None, str]:
        """The HTTP status that it stands for, and its words."""
        raise NotImplementedError

    def _find(self, key: str) -> Stored:
        raise NotImplementedError

    def _below(self, prefix: str) -> Iterator[Stored]:
        raise NotImplementedError

    def _download(self, key: str, file: IO[bytes]) -> None:
        raise NotImplementedError

    def _upload(self, key: str, file: IO[bytes], metadata: dict[str, str], version: str | None) -> None:
        raise NotImplementedError

    def _delete(self, key: str) -> None:
        raise NotImplementedError

    def _for_delta(self, key: str) -> tuple[str, dict[str, Any]]:
        raise NotImplementedError
