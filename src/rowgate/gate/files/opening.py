"""Tells the format of a destination outside a database, and opens it."""

from pathlib import Path, PurePath

from rowgate.access import Access
from rowgate.errors import DestinationError
from rowgate.gate.destinations import FORMATS_BY_SUFFIX, Delivery, Destination, Quarantine
from rowgate.gate.files.place import Place
from rowgate.sources.delta_folders import is_table, table_around
from rowgate.stores.urls import ObjectUrl


def open_destination(to: Path | ObjectUrl, format: str | None, delivery: Delivery, access: Access) -> Destination:
    place = _place(to, format, "parquet" if delivery.partition else None, delivery, access)
    if place.format == "delta":
        from rowgate.gate.delta.destination import DeltaDestination

        return DeltaDestination(place, delivery)
    from rowgate.gate.files.destination import FileDestination

    return FileDestination(place, delivery)


def open_quarantine(
    to: Path | ObjectUrl | None, destination: Destination, delivery: Delivery, access: Access
) -> Quarantine:
    """Without `to`, it lies beside the destination and has its format."""
    beside: Place | None = getattr(destination, "place", None)
    if to is None:
        assert beside
        place = _place(beside.sibling("_quarantine"), beside.format, None, delivery, access)
    else:
        usual = beside.format if beside else "parquet"
        place = _place(to, None, usual if delivery.partition or usual == "delta" else None, delivery, access)
    if place.format == "delta":
        from rowgate.gate.delta.quarantine import DeltaQuarantine

        return DeltaQuarantine(place, delivery)
    from rowgate.gate.files.quarantine import FileQuarantine

    return FileQuarantine(place, delivery)


def _place(to: Path | ObjectUrl, format: str | None, usual: str | None, delivery: Delivery, access: Access) -> Place:
    if "\0" in str(to) or not (to.name or isinstance(to, Path)):
        raise DestinationError(f"Rowgate cannot write {to}. Name a file or a folder.")
    try:
        is_delta = is_table(to, access)
        if table := table_around(to, access):
            raise DestinationError(f"{to} is inside the Delta table {table}, whose VACUUM would delete it.")
    except OSError as error:
        raise DestinationError(f"Cannot write {to}: {error.strerror}.") from None
    if is_delta and format not in (None, "delta"):
        raise DestinationError(f"{to} is a Delta table, so it cannot be written as {format}.")
    format = "delta" if is_delta else format or FORMATS_BY_SUFFIX.get(PurePath(to.name).suffix.lower(), usual)
    if format is None:
        raise DestinationError(
            f"Rowgate cannot write {to}. End its name in .parquet, .csv, .tsv, .jsonl or .delta, or pass --to-format."
        )
    if isinstance(to, ObjectUrl):
        from rowgate.gate.files.in_store import StorePlace

        return StorePlace(to, format, delivery.partition, access)
    from rowgate.gate.files.on_disk import DiskPlace

    return DiskPlace(to, format, delivery.partition, access)
