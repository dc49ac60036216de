"""Decides which files and URLs a descriptor or a contract may read."""

from __future__ import annotations

import posixpath
import re
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from rowgate.credentials import URL_SCHEME, may_contain_credentials
from rowgate.errors import SourceError
from rowgate.stores.urls import ObjectUrl, is_object, is_plain_object
from rowgate.wording import MASK, quote

if TYPE_CHECKING:
    from rowgate.databases.connecting import Sessions
    from rowgate.databases.relations import Relation
    from rowgate.databases.session import Session
    from rowgate.stores.base import Store
    from rowgate.stores.connecting import Stores

_TIMEOUT_SECONDS = 60


class Absent(SourceError):
    """There is nothing at the path or URL."""


def is_url(reference: str) -> bool:
    return bool(URL_SCHEME.match(reference))


def without_secrets(reference: str) -> str:
    """A URL without its user, password and query, which may hold credentials. A mistyped URL is masked entirely."""
    if not is_url(reference):
        return MASK if may_contain_credentials(reference) else reference
    if is_plain_object(reference):
        return reference
    return re.sub(r"(?<=://).*@|[?#].*", "", reference, flags=re.DOTALL)


def beside(url: str | None, reference: str) -> str:
    """What a reference stands for, in a document that came from `url` if it was downloaded."""
    if not url or is_url(reference) or not is_object(url):
        return urljoin(url, reference) if url else reference
    document = ObjectUrl.parse(url)
    return str(document.at(posixpath.normpath(posixpath.join("/", document.key, "..", reference)).lstrip("/")))


@dataclass(frozen=True)
class Access:
    """`root` is the folder that an untrusted file must stay in. Downloads live as long as `scratch`."""

    scratch: ExitStack
    root: Path | None = None
    databases: Sessions | None = None
    stores: Stores | None = None

    def within(self, root: Path | None) -> Access:
        return replace(self, root=root)

    def session(self, relation: Relation) -> Session:
        if self.root or self.databases is None:
            raise SourceError(f"{relation.database} is a database. Pass --trust to let Rowgate connect to it.")
        return self.databases.reading(relation)

    def locate(self, reference: str, folder: Path) -> Path:
        """The local path of a file that is named from within `folder`."""
        if not is_url(reference):
            return self.allowed(folder / reference, reference)
        self._require_trust(reference)
        return self.download(ObjectUrl.parse(reference)) if is_object(reference) else self._fetch(reference)

    def store(self, url: ObjectUrl) -> Store:
        self._require_trust(str(url))
        assert self.stores
        return self.stores.of(url)

    def download(self, url: ObjectUrl) -> Path:
        """A copy, so that every pass over an object sees one version of it."""
        path = self._scratch_file("download" + "".join(Path(url.name).suffixes[-2:])[-40:])
        try:
            with path.open("wb") as copy:
                self.store(url).download(url.key, copy)
        except OSError as error:
            failure = Absent if getattr(error, "status", None) == 404 else SourceError
            raise failure(f"Cannot fetch {url}: {error.strerror}.") from None
        return path

    def _require_trust(self, url: str) -> None:
        if self.root:
            raise SourceError(f"{without_secrets(url)} is a URL. Pass --trust to let Rowgate fetch it.")

    def allowed(self, path: Path, reference: str | None = None) -> Path:
        if "\0" in str(path):
            raise Absent(f"{quote(reference or path)} cannot be the name of a file.")
        if self.root is None:
            return path
        try:
            parts = path.resolve().relative_to(self.root.resolve()).parts
        except ValueError, RuntimeError:
            where = f"outside {self.root.resolve().name or self.root}/"
        else:
            # A checkout keeps tokens in files like .git/config and .env.
            if not any(part.startswith(".") for part in parts):
                return path
            where = "a hidden file, or in a hidden folder"
        raise SourceError(f"{quote(reference or path)} is {where}. Pass --trust to let Rowgate read it.")

    def spool(self, stream: IO[bytes], name: str) -> Path:
        """Keep what can be read only once, because a table is read more than once."""
        path = self._scratch_file(name)
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path

    def _scratch_file(self, name: str) -> Path:
        return Path(self.scratch.enter_context(tempfile.TemporaryDirectory())) / name

    def _fetch(self, url: str) -> Path:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import urlopen

        shown = without_secrets(url)
        if not url.lower().startswith(("http://", "https://")):
            raise SourceError(f"Cannot read {shown}: Rowgate reads files, and http, https, s3, gs and az URLs.")
        try:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                path = self.spool(response, "download" + "".join(Path(urlsplit(url).path).suffixes[-2:]))
                if response.length:
                    raise SourceError(f"Cannot fetch {shown}: the connection closed before the end.")
                return path
        except HTTPError as error:
            failure = Absent if error.code in (404, 410) else SourceError
            raise failure(f"Cannot fetch {shown}: the server answered {error.code}.") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            raise SourceError(
                f"Cannot fetch {shown}: {getattr(cause, 'strerror', None) or type(cause).__name__}."
            ) from None
