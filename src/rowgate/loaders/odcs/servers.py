"""Where a server keeps an object's rows."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote as escaped

from rowgate.contract.base import Invalid, KeyPath
from rowgate.contract.reading import FileFormat
from rowgate.loaders.imported import at
from rowgate.wording import quote

_OBJECT = re.compile(r"\{(?:object|model|table)\}")
_OF_FILES = ("local", "s3", "azure", "gcs", "api", "custom")
_SYSTEMS = {"postgres": "postgresql", "postgresql": "postgresql", "mysql": "mysql"}
_FORMATS = {name: name for name in get_args(FileFormat)} | {"ndjson": "jsonl", "excel": "xlsx", "delta": None, "": None}


@dataclass(frozen=True)
class Location:
    source: str = field(repr=False)
    schema: tuple[str, ...] = ()
    read: Mapping[str, Any] = field(default_factory=dict)
    storage_options: Mapping[str, str] = field(default_factory=dict)
    shared: bool = False  # it is one table's, whichever object is asked for


def locate(server: Mapping[str, Any], path: KeyPath, name: str, folder: Path | None) -> Location:
    """`name` is the object's physical one. Without a `folder`, nothing is taken from the disk or the environment."""

    def text(key: str, needed: bool = True) -> str:
        if not (value := str(at(server, key, str, path))) and needed:
            raise Invalid((path, f"A server of type {kind} needs `{key}`."))
        return value

    kind = str(at(server, "type", str, path)).lower()
    if kind in _OF_FILES:
        place = text("path" if kind == "local" or (kind == "custom" and server.get("path")) else "location")
        source = _OBJECT.sub(lambda _: name, place)
        options = {"endpoint_url": endpoint} if (endpoint := text("endpointUrl", False)) else {}
        read = _read(server, path, source)
        return Location(_found(source, folder) if folder else source, (), read, options, source == place)
    if kind == "bigquery":
        return Location(f"bigquery://{text('project')}", (text("dataset"),))
    schema = (text("schema"),) if server.get("schema") else ()
    if kind == "duckdb":
        return Location(f"duckdb:///{_found(text('database'), folder) if folder else text('database')}", schema)
    if kind not in _SYSTEMS:
        known = ", ".join([*_OF_FILES, "postgres", "mysql", "duckdb", "bigquery"])
        raise Invalid(((*path, "type"), f"Rowgate cannot read a server of type {quote(kind)}. It reads {known}."))
    host = f"[{text('host')}]" if ":" in text("host") else escaped(text("host"), safe="${}")
    address = host + (f":{text('port')}" if server.get("port") else "")
    return Location(
        f"{_SYSTEMS[kind]}://{_login() if folder else ''}{address}/{escaped(text('database'), '${}')}", schema
    )


def _login() -> str:
    user, password = (escaped(os.environ.get(f"ROWGATE_DB_{key}", ""), safe="") for key in ("USER", "PASSWORD"))
    return f"{user}:{password}@" if user or password else ""


def _found(source: str, folder: Path) -> str:
    """Other tools take a relative path from the working directory."""
    fixed = re.split(r"[^/]*[*?[]", source)[0]
    if "://" in source or os.path.exists(folder / fixed) or not os.path.exists(fixed):
        return source
    return os.path.relpath(source, folder)


def _read(server: Mapping[str, Any], path: KeyPath, source: str) -> dict[str, Any]:
    named, delimiter = at(server, "format", str, path).lower(), at(server, "delimiter", str, path)
    if named not in _FORMATS:
        raise Invalid(((*path, "format"), f"Rowgate cannot read files of the format {quote(named)}."))
    format = "jsonl" if named == "json" and delimiter == "new_line" else _FORMATS[named]
    # Where the name tells the format, it does so more exactly: json may be JSON Lines.
    told = re.search(rf"(?i)\.(?:{'|'.join(filter(None, _FORMATS))})(?:\.\w+)?\Z", source) and format != "jsonl"
    read = {"format": None if told else format, "encoding": at(server, "encoding", str, path)}
    read["delimiter"] = delimiter if named in ("csv", "tsv") else None
    return {key: value for key, value in read.items() if value}
