"""Turns what a user names as the destination and the quarantine into places."""

import os
from pathlib import Path
from typing import Any

from rowgate.access import Access, is_url, without_secrets
from rowgate.credentials import require_no_login
from rowgate.databases.relations import Relation, name_parts
from rowgate.databases.urls import is_database
from rowgate.errors import ContractError, DestinationError
from rowgate.gate.destinations import FORMATS_BY_SUFFIX, Delivery, Destination, Quarantine
from rowgate.stores.urls import ObjectUrl, is_object
from rowgate.tables import Table, in_url

_SUFFIX = "_quarantine"


def target(to: Any, to_table: str | None, table: Table) -> Path | ObjectUrl | Relation:
    if to is None and to_table is None:
        raise ContractError("Name the destination, with --to PATH or --to-table NAME.")
    if to_table is not None:
        name_parts(to_table)
    if is_database(to):
        return in_url(to, Path(), to_table or table.name)
    if to is None and to_table is not None and table.relation:
        return table.relation.sibling(name_parts(to_table))
    if to_table is not None:
        raise ContractError("A destination table needs a database. Name it with --to URL.")
    if isinstance(to, Relation) and to.name:
        return to
    if not isinstance(to, str | os.PathLike):
        raise ContractError("The destination is a path or rg.table(...).")
    require_no_login(to)
    if is_object(to):
        return ObjectUrl.parse(str(to))
    if is_url(os.fspath(to)):
        raise DestinationError(
            f"Cannot write {without_secrets(os.fspath(to))}: Rowgate writes files, databases, and s3, gs and az URLs."
        )
    return Path(to)


def open_places(
    to: Path | ObjectUrl | Relation, format: str | None, aside: Any, table: Table, delivery: Delivery, access: Access
) -> tuple[Destination, Quarantine | None]:
    """`aside` is False for no quarantine, True for the usual one, or its path or table."""
    if format is not None and (isinstance(to, Relation) or format not in FORMATS_BY_SUFFIX.values()):
        raise ContractError(f"The format of a path is one of {', '.join(dict.fromkeys(FORMATS_BY_SUFFIX.values()))}.")
    if aside is not True and aside is not False:
        named_table = (
            isinstance(to, Relation) and isinstance(aside, str) and not is_database(aside) and not _is_path(aside)
        )
        aside = name_parts(aside) if named_table else target(aside, None, table)
    if isinstance(to, Relation):
        from rowgate.gate.tables.destination import TableDestination
        from rowgate.gate.tables.place import open_writer

        destination: Destination = TableDestination(to, open_writer(to, access, delivery), delivery)
    else:
        from rowgate.gate.files.opening import open_destination

        destination = open_destination(to, format, delivery, access)
    resent = (
        _SUFFIX in table.source
        and not delivery.append
        and _quarantine(True, destination, delivery, access).is_read_by(table)
    )
    if resent and destination.count_existing_rows() != 0:
        raise DestinationError(
            f"The input is the quarantine of {destination.name}, and would replace its good rows. Use --mode append."
        )
    return destination, None if aside is False else _quarantine(aside, destination, delivery, access)


def _quarantine(aside: Any, destination: Any, delivery: Delivery, access: Access) -> Quarantine:
    relation: Relation | None = getattr(destination, "relation", None)
    if relation and not isinstance(aside, Path | ObjectUrl | Relation):
        *schema, name = destination.table[-len(relation.name or ()) :]
        parts = (name + _SUFFIX,) if aside is True else aside
        aside = relation.sibling((*schema, *parts) if len(parts) == 1 else parts)
    if isinstance(aside, Relation):
        from rowgate.gate.tables.place import open_writer
        from rowgate.gate.tables.quarantine import TableQuarantine

        shared = relation and relation.identity == aside.identity
        return TableQuarantine(aside, destination.writer if shared else open_writer(aside, access, delivery), delivery)
    from rowgate.gate.files.opening import open_quarantine

    return open_quarantine(None if aside is True else aside, destination, delivery, access)


def _is_path(text: str) -> bool:
    return os.sep in text or text.lower().endswith(tuple(FORMATS_BY_SUFFIX))
