"""Data Package and Data Resource descriptors, versions 1 and 2."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any, get_args

from rowgate.access import Absent
from rowgate.contract.model import Contract
from rowgate.contract.reading import FileFormat
from rowgate.errors import ContractError, SourceError
from rowgate.layout import Fault
from rowgate.loaders.descriptor_keys import InvalidDescriptor, expect, idle_keys
from rowgate.loaders.documents import UnreadableDocument
from rowgate.loaders.table_schema import table_schema
from rowgate.wording import quote, suggestion

_FORMATS = {name: name for name in get_args(FileFormat)} | {"ndjson": "jsonl", "xlsm": "xlsx", "tab": "tsv"}
_MEDIA_TYPES = {"text/csv": "csv", "text/tab-separated-values": "tsv", "application/json": "json"}
_ALWAYS_TABLES = ("csv", "tsv", "xlsx", "xls", "xlsb", "ods")
_LISTS = ("licenses", "sources", "contributors", "keywords")
_TEXTS = ("name", "title", "description", "homepage", "version", "created", "image", "id")


@dataclass(frozen=True)
class Resource:
    name: str
    contract: Contract | None = None  # None if it is not a table, or its descriptor cannot be used
    paths: tuple[str, ...] = ()
    data: Any = None
    hash: str | None = None
    bytes: int | None = None
    faults: tuple[Fault, ...] = ()


@dataclass(frozen=True)
class Package:
    resources: tuple[Resource, ...]
    faults: tuple[Fault, ...] = ()


def is_package(descriptor: Any) -> bool:
    """Whether it describes a package, or one resource."""
    return isinstance(descriptor, dict) and bool(descriptor.keys() & {"resources", "path", "data"})


def read_package(descriptor: Any, fetch: Callable[[str], Any]) -> Package:
    """`fetch` reads a schema or a dialect that stands in a file of its own."""
    if is_package(descriptor) and "resources" not in descriptor:
        descriptor = {"resources": [descriptor]}
    listed = descriptor.get("resources") if isinstance(descriptor, dict) else None
    if not isinstance(listed, list) or not listed:
        return Package((), (Fault("descriptor", 'A Data Package needs "resources": an array of at least one.'),))
    resources = [_resource(entry, number, fetch) for number, entry in enumerate(listed, 1)]
    warnings = [*idle_keys(descriptor, "package", "the package"), *_metadata_warnings(descriptor, "the package")]
    faults = _warned(warnings)
    for name, count in Counter(resource.name for resource in resources).items():
        faults += (Fault("descriptor", f"{count} resources are named {quote(name)}."),) * (count > 1)
    by_name = {resource.name: resource for resource in resources}
    return Package(tuple(_with_references_checked(resource, by_name) for resource in resources), faults)


def _warned(messages: list[str]) -> tuple[Fault, ...]:
    return tuple(Fault("descriptor", message, status="warned") for message in messages)


def _metadata_warnings(descriptor: dict[str, Any], subject: str) -> Iterator[str]:
    for keys, kind, noun in ((_LISTS, list, "an array"), (_TEXTS, str, "a string")):
        for key in keys:
            if descriptor.get(key) is not None and not isinstance(descriptor[key], kind):
                yield f"{quote(key)} in {subject} should be {noun}."
    for licence in descriptor["licenses"] if isinstance(descriptor.get("licenses"), list) else ():
        if not isinstance(licence, dict) or not licence.keys() & {"name", "path"}:
            yield f'A licence in {subject} should have a "name" or a "path".'
    if isinstance(created := descriptor.get("created"), str) and not re.match(r"\d{4}-\d\d-\d\d", created):
        yield f'"created" in {subject} should be a datetime, like 2024-01-31T13:30:00Z.'


def _resource(entry: Any, number: int, fetch: Callable[[str], Any]) -> Resource:
    named = isinstance(entry, dict) and isinstance(entry.get("name"), str) and entry["name"]
    name = named or f"resource {number}"
    try:
        entry = _with_stats(expect(entry, dict, "A resource"))
        field_count = entry.pop("fields") if isinstance(entry.get("fields"), int) else None
        warnings = [*idle_keys(entry, "resource", "the resource"), *_metadata_warnings(entry, "the resource")]
        warnings += ['The resource should have a "name".'] * (not named)
        warnings += ['The count of "fields" in the resource is not enforced.'] * isinstance(field_count, int)
        paths, data = _location(entry)
        size = entry.get("bytes")
        return Resource(
            name,
            _contract(entry, name, paths, fetch),
            paths,
            data,
            expect(entry.get("hash") or "", str, '"hash"') or None,
            None if size in (None, "") else expect(int(size) if str(size).isdecimal() else size, int, '"bytes"'),
            _warned(warnings),
        )
    except (InvalidDescriptor, UnreadableDocument, Absent) as error:
        return Resource(name, faults=(Fault("descriptor", str(error)),))
    except (SourceError, ContractError) as error:
        return Resource(name, faults=(Fault("descriptor", str(error), status="error"),))


def _with_stats(entry: dict[str, Any]) -> dict[str, Any]:
    """frictionless may keep a file's hash, size and counts in a section of their own."""
    stats = entry["stats"] if isinstance(entry.get("stats"), dict) else {}
    lifted = {key: stats[key] for key in ("hash", "bytes", "rows", "fields") if key in stats}
    if algorithm := next((name for name in ("sha256", "md5") if stats.get(name)), None):
        lifted["hash"] = f"{algorithm}:{stats[algorithm]}"
    return lifted | entry


def _location(entry: dict[str, Any]) -> tuple[tuple[str, ...], Any]:
    path, data = entry.get("path", entry.get("url")), entry.get("data")
    if (path is None) == (data is None):
        raise InvalidDescriptor('A resource needs either "path" or "data", and not both.')
    if path is None:
        return (), data
    paths = path if isinstance(path, list) else [path]
    paths = paths + entry["extrapaths"] if isinstance(entry.get("extrapaths"), list) else paths
    if not paths or not all(isinstance(part, str) and part for part in paths):
        raise InvalidDescriptor('"path" must be a string, or an array of strings.')
    return tuple(paths), None


def _contract(entry: dict[str, Any], name: str, paths: tuple[str, ...], fetch: Callable[[str], Any]) -> Contract | None:
    suffixes = (
        [suffix[1:] for suffix in PurePosixPath(re.sub("[?#].*", "", paths[0]).lower()).suffixes] if paths else []
    )
    media_type = str(entry.get("mediatype", "")).partition(";")[0].strip().lower()
    claims = (str(entry.get("format", "")).lower().lstrip("."), *reversed(suffixes[-2:]))
    format = next((_FORMATS[claim] for claim in claims if claim in _FORMATS), _MEDIA_TYPES.get(media_type))
    schema = entry.get("schema")
    schema = fetch(schema) if isinstance(schema, str) else schema
    declared_table = entry.get("type") == "table" or "tabular" in str(entry.get("profile", ""))
    if not schema and not declared_table and format not in _ALWAYS_TABLES:
        return None
    if format is None and claims[0] not in ("", "txt", "text", "dat", "psv", "inline", "zip", "gz"):
        raise SourceError(f"Rowgate cannot check a table in the format {quote(entry['format'])}.")
    compression = {"gzip": "gz", "no": None, "none": None, "": None}.get(
        str(entry.get("compression")), entry.get("compression")
    )
    if compression not in (None, "gz", "zip"):
        raise SourceError(f"Rowgate cannot unpack {quote(compression)}. It reads gz and zip.")
    dialect = entry.get("dialect")
    return table_schema(
        schema or None,
        name=name,
        rows=None if entry.get("rows") is None else expect(entry["rows"], int, '"rows"'),
        dialect=fetch(dialect) if isinstance(dialect, str) else dialect,
        read={
            "format": format,
            "compression": compression,
            "member": entry.get("innerpath") or None,
            "encoding": (paths and entry.get("encoding")) or "utf-8",
        },
    )


def _with_references_checked(resource: Resource, by_name: dict[str, Resource]) -> Resource:
    problems = []
    for key in resource.contract.foreign_keys if resource.contract else ():
        table = key.references.table or resource.name
        if table not in by_name:
            problems.append(
                f"A foreign key refers to {quote(table)}, which is no resource.{suggestion(table, by_name)}"
            )
        elif (parent := by_name[table].contract) and parent.columns:
            unknown = [name for name in key.parent_columns if name not in parent.columns]
            problems += [
                f"A foreign key refers to {quote(name)}, which is no field of {quote(table)}." for name in unknown
            ]
    faults = tuple(Fault("descriptor", problem) for problem in problems)
    return replace(resource, contract=None, faults=resource.faults + faults) if faults else resource
