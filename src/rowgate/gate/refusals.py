"""Runs that could lose rows, or judge the wrong ones, are refused before anything is read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rowgate.contract.model import Contract
from rowgate.contract.reading import Read
from rowgate.errors import ContractError, DestinationError
from rowgate.gate.columns import Outgoing
from rowgate.gate.destinations import Destination, Quarantine
from rowgate.tables import Table, in_database
from rowgate.wording import listing, quote

if TYPE_CHECKING:
    from pydantic import BaseModel

    from rowgate.gate.local_stage import LocalStage
    from rowgate.tables import Source

_LEAVING_OUT = ("skip_rows", "footer_rows", "comment_char", "item_keys")
_NOT_COPIED = ("header_row", "property", "double_quote", "escape_char", "line_terminator")


def require_apart(table: Table, destination: Destination, quarantine: Quarantine | None) -> None:
    if quarantine and quarantine.identity == destination.identity:
        raise DestinationError(
            f"The quarantine, {quarantine.name}, is the destination. Name another with --quarantine-to."
        )
    if quarantine and quarantine.is_read_by(table):
        raise DestinationError(f"The quarantine, {quarantine.name}, is the input. Name another with --quarantine-to.")
    if quarantine:
        quarantine.require_quarantine()
    for name, rule in table.contract.rules.items() if table.contract else ():
        if rule.query and destination.is_named_in(rule.query):
            raise ContractError(
                f"The rule {quote(name)} reads {destination.name}, so it would judge the old rows."
                " Write `this` for the new ones."
            )


def require_defaults(source: Source, contract: Contract) -> None:
    """A model fills in its defaults only on records."""
    if not contract.model or not in_database(source):
        return
    from rowgate.models.describing import describe

    for name, place in describe(contract.model).parts.items():
        if name not in source.fields and not place.none_by_default:
            raise ContractError(
                f"The rows lack {quote(name)}, and a model's default is not filled in by a database. Select it."
            )


def require_stated_mode(destination: Destination) -> None:
    """Raise ContractError if the default mode would replace existing rows with only those that match `where`."""
    if destination.count_existing_rows() != 0:
        raise ContractError(
            f"`where` selects part of the input, and {destination.name} already has rows. State what happens to them:"
            ' --mode append (mode="append") keeps them, --partition COLUMN=VALUE replaces one partition,'
            ' and --mode replace (mode="replace") deletes them all.'
        )


def require_no_unnamed_values(source: Source, contract: Contract) -> None:
    """Raise DestinationError if `source`, which has been read, has values in a column that cannot be published."""
    if not in_database(source) and source.has_unnamed_values and contract.extra_columns != "drop":  # type: ignore[union-attr]
        raise DestinationError(
            "The input has values in a column with a blank header, which would not be published."
            " Name the column, or set extra_columns: drop to omit the columns that the contract does not declare."
        )


def require_whole_copy(
    source: Source, contract: Contract, destination: Destination, columns: Sequence[Outgoing]
) -> None:
    """Raise DestinationError if replacing `destination`, which is the input, would erase more than rejected rows."""
    written_names = {column.name for column in columns if column.present}
    erased_names = [name for name in destination.list_stored_columns() if name not in written_names]
    if erased_names:
        raise DestinationError(
            f"{destination.name} is also the input, and would lose the values of {listing(map(quote, erased_names))}."
            " Publish to another destination, or keep those columns: select them, and set extra_columns: keep."
        )
    if in_database(source) or not (source.layout.text or source.layout.validated):
        return
    plain = Read(header_row=(1,))
    lost = [
        name
        for name in (*_LEAVING_OUT, *_NOT_COPIED)
        if getattr(contract.read, name) not in (None, getattr(plain, name))
    ]
    if lost or getattr(source, "unnamed", False):
        what = f"the layout that read.{lost[0]} describes" if lost else "a column that has no name"
        raise DestinationError(f"{destination.name} is also the input, and would lose {what}. Publish to another path.")


def require_no_unknown_keys(stage: LocalStage, model: type[BaseModel], destination: Destination) -> None:
    """Raise DestinationError if `model` would erase a nested key from `destination`, which is the input."""
    from rowgate.batches import RAW
    from rowgate.gate.rejects import raw_records
    from rowgate.models.describing import describe
    from rowgate.models.ignored_keys import find_unknown_keys

    root = describe(model)
    records = (record for batch in stage.read_all_rows({RAW}) for record in raw_records(batch))
    for key in (key for record in records for key in find_unknown_keys(record, root)):
        raise DestinationError(
            f"{destination.name} is also the input, and would lose the values of {quote(key.model.id(key.name))}."
            ' Publish to another destination, or keep them with a field or extra="allow" in the model.'
        )


def require_all_rows_selected(destination: Destination, selected_count: int) -> None:
    """Raise DestinationError if `destination`, which is the input, has more rows than the run selected."""
    existing_count = destination.count_existing_rows()
    if existing_count is None:
        raise DestinationError(
            f"{destination.name} is also the input, and its rows cannot be counted. Publish to another destination."
        )
    if selected_count < existing_count:
        raise DestinationError(
            f"{destination.name} is also the input, and only {selected_count:,} of its {existing_count:,} rows were"
            " picked. Replacing it would lose the others."
        )
