"""Reads database URLs, and keeps their passwords out of everything that is shown."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from rowgate.credentials import require_no_login
from rowgate.databases import systems
from rowgate.errors import ContractError
from rowgate.wording import MASK

_SCHEME = re.compile(r"(\w+)(?:\+\w+)?://")
_ADDRESS = r"(?:\[[^]]*\]|[^:,\[]*)(?::[0-9]*)?"
_ADDRESSES = rf"{_ADDRESS}(?:,{_ADDRESS})*"


def is_database(data: object) -> bool:
    """Whether it is a database's URL, or the name of a database file."""
    if not isinstance(data, str | os.PathLike):
        return False
    return _system_of(str(os.fspath(data))) is not None


def _system_of(text: str) -> str | None:
    if not (scheme := _SCHEME.match(text)):
        return None if "://" in text else systems.FILE_SUFFIXES.get(Path(text).suffix.lower())
    system = systems.ALIASES.get(scheme[1].lower(), scheme[1].lower())
    return system if system in systems.names() and systems.session_class(system).url_names else None


@dataclass(frozen=True)
class DatabaseUrl:
    system: str
    path: str  # a database's name, or a file's
    address: str = ""  # the host and port, as written
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    settings: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def parse(cls, text: str) -> DatabaseUrl:
        """`text` is one for which `is_database` holds."""
        system = _system_of(text)
        assert system
        if not (scheme := _SCHEME.match(text)):
            require_no_login(text)
            return cls(system, text)
        named, rest = systems.session_class(system).url_names, text[scheme.end() :]
        if named == "file":
            path = rest.removeprefix("/").partition("?")[0]
            require_no_login(path, allows_url=False)
            return cls(system, path)
        location, _, query = rest.partition("?")
        authority, _, path = location.partition("/")
        login, _, address = authority.rpartition("@")
        # Either may be a piece of a password, which would then be shown as a host, a database or a setting.
        if "@" in path + query or (named == "server" and not re.fullmatch(_ADDRESSES, address)):
            raise ContractError(
                "Write a database URL like user:password@host:5432/name. In a password or a setting, write / as %2F,"
                " ? as %3F and @ as %40."
            )
        user, _, password = login.partition(":")
        pairs = [setting.partition("=") for setting in query.split("&") if setting]
        if any(not re.fullmatch(r"\w+", name) for name, _, _ in pairs):
            raise ContractError("A database URL ends in ?name=value&name=value. Write a password's ? as %3F.")
        settings = tuple((name, unquote(value)) for name, _, value in pairs)
        return cls(system, unquote(path), address, unquote(user), unquote(password), settings)

    def __str__(self) -> str:
        return f"{self.system}://{self.address}/{self.path}".removesuffix("/")

    def below(self, folder: Path) -> DatabaseUrl:
        """A relative file is taken from `folder`."""
        return replace(self, path=str(folder / self.path)) if self.is_file else self

    @property
    def is_file(self) -> bool:
        return systems.session_class(self.system).url_names == "file"

    @property
    def file(self) -> Path:
        """Three slashes start a relative path and four an absolute one, but three are often written for both."""
        path = Path(self.path)
        rooted = Path("/") / path
        to_be_made = not os.path.isdir(path.parent) and os.path.isdir(rooted.parent)
        return rooted if not os.path.exists(path) and (os.path.isfile(rooted) or to_be_made) else path

    def scrubbed(self, text: str) -> str:
        secrets = [self.password, *(value for name, value in self.settings if "password" in name.lower())]
        for secret in filter(None, secrets):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", MASK, text)
        return text
