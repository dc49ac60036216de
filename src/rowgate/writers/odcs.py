"""Contracts as one document of the Open Data Contract Standard, version 3.1."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from rowgate.access import is_url, without_secrets
from rowgate.contract.model import Contract
from rowgate.contract.rules import ForeignKey
from rowgate.databases.urls import DatabaseUrl, is_database
from rowgate.writers.losses import Loss, is_firm
from rowgate.writers.native import column_keys, keys_of, plain
from rowgate.writers.odcs_names import with_own_keys
from rowgate.writers.odcs_properties import ONLY_ROWGATE, odcs_property
from rowgate.writers.odcs_rules import quality_rule, severity

_IN_A_REFERENCE = "[A-Za-z_][A-Za-z0-9_]*"
_PORTS = {"postgresql": 5432, "mysql": 3306}
_FILE_SERVERS = {"s3": "s3", "az": "azure", "abfs": "azure", "abfss": "azure"}


def odcs(contracts: Sequence[Contract], lost: list[Loss]) -> dict[str, Any]:
    name = (contracts[0].name if len(contracts) == 1 else None) or "tables"
    document: dict[str, Any] = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": name, "name": name}
    document |= {"version": "1.0.0", "status": "draft"}
    if server := _server(contracts, lost):
        document["servers"] = [{"server": "default", **server}]
    objects = []
    for contract in contracts:
        own: list[Loss] = []
        objects.append(_object(contract, own))
        prefix = f"{contract.name}." * (len(contracts) > 1)
        lost += [Loss(prefix + loss.subject, loss.reason) for loss in own]
    return document | {"schema": objects}


def _object(contract: Contract, lost: list[Loss]) -> dict[str, Any]:
    keys, name = keys_of(contract), contract.name or "table"
    entry: dict[str, Any] = {"name": name, "logicalType": "object", "description": contract.description}
    properties = {
        column: odcs_property(
            column, contract.spelt(column), column_keys(contract.columns[column], contract), column, lost
        )
        for column in contract.columns
    }
    if contract.primary_key and is_firm(contract.primary_key):
        del keys["primary_key"]
        for position, column in enumerate(contract.primary_key.columns, 1):
            properties[column] = _with_key(properties[column], position)
    quality = [{"id": "empty", "metric": "rowCount", "mustBeGreaterThan": 0}] * (not contract.allow_empty)
    for key in (key for key in contract.unique_keys if not key.tolerance):
        quality.append(
            {"metric": "duplicateValues", "arguments": {"properties": list(key.columns)}, "mustBe": 0, **severity(key)}
        )
    quality += [quality_rule(id, rule, lost) for id, rule in contract.rules.items()]
    relationships = [(key, _relationship(key, name)) for key in contract.foreign_keys]
    keys["unique_keys"] = [plain(key) for key in contract.unique_keys if key.tolerance]
    keys["foreign_keys"] = [plain(key) for key, written in relationships if not written]
    said = ("name", "description", "source", "columns", "rules", "allow_empty")
    own = {key: value for key, value in keys.items() if key not in said and (value != [] or not key.endswith("_keys"))}
    read = {key: value for key, value in own.pop("read", {}).items() if key != "keep_empty_text"}
    lost += [Loss(key, ONLY_ROWGATE) for key in (*["read"] * bool(read), *own)]
    read |= {} if contract.read.keep_empty_text else {"keep_empty_text": False}
    own |= {"read": read} if read else {}
    entry |= {"properties": list(properties.values()), "quality": quality}
    entry["relationships"] = [written for _, written in relationships if written]
    return with_own_keys({key: value for key, value in entry.items() if value}, own)


def _with_key(entry: dict[str, Any], position: int) -> dict[str, Any]:
    start = {key: entry[key] for key in ("name", "logicalType") if key in entry}
    return start | {"primaryKey": True, "primaryKeyPosition": position} | entry


def _relationship(key: ForeignKey, own_name: str) -> dict[str, Any] | None:
    table = key.references.table or own_name
    names = (own_name, table, *key.columns, *key.parent_columns)
    if not is_firm(key) or not all(re.fullmatch(_IN_A_REFERENCE, name) for name in names):
        return None
    children, parents = (
        [f"{own_name}.{name}" for name in key.columns],
        [f"{table}.{name}" for name in key.parent_columns],
    )
    return {"from": children, "to": parents} if len(children) > 1 else {"from": children[0], "to": parents[0]}


def _server(contracts: Sequence[Contract], lost: list[Loss]) -> dict[str, Any] | None:
    sources = {contract.source for contract in contracts}
    if len(contracts) > 1:  # one server has them all if their paths differ by their names alone
        sources = {
            c.source and re.sub(rf"{re.escape(c.name or '')}(?=\.[^/]*\Z|\Z)", "{model}", c.source) for c in contracts
        }
    source = next(iter(sources))
    if len(sources) > 1 or (source and len(contracts) > 1 and "{model}" not in source and not is_database(source)):
        lost.append(Loss("source", "One server cannot name these paths, so they are left out.", False))
        return None
    if source is None:
        return None
    if is_database(source):
        return _database(DatabaseUrl.parse(source), lost)
    if without_secrets(source) != source:
        lost.append(Loss("source", "The URL's login and query are left out.", False))
    suffix = PurePath(re.sub(r"(?i)\.(?:gz|zip)\Z", "", without_secrets(source))).suffix[1:].lower()
    format = contracts[0].read.format or {"jsonl": "json", "ndjson": "json"}.get(suffix, suffix)
    if not is_url(source) and format:
        return {"type": "local", "path": source, "format": format}
    kind = _FILE_SERVERS.get(source.partition("://")[0], "custom") if format else "custom"
    return {"type": kind, "location" if is_url(source) else "path": without_secrets(source)} | (
        {"format": format} if format else {}
    )


def _database(url: DatabaseUrl, lost: list[Loss]) -> dict[str, Any]:
    if url.user or url.password or url.settings:
        lost.append(Loss("source", "The URL's login and settings are left out.", False))
    if url.system == "duckdb":
        return {"type": "duckdb", "database": url.path}
    address = re.fullmatch(r"([\w.-]+)(?::([0-9]+))?", url.address)
    if url.system not in _PORTS or not address:
        return {"type": "custom", "location": str(url)}
    server = {
        "type": url.system,
        "host": address[1],
        "port": int(address[2] or _PORTS[url.system]),
        "database": url.path,
    }
    return server | ({"schema": "public"} if url.system == "postgresql" else {})
