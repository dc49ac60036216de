"""Finds the parent tables of foreign keys in the schema of the destination table."""

from rowgate.access import Access
from rowgate.databases.relations import name_parts
from rowgate.gate.tables.place import TablePlace
from rowgate.tables import Table, data_table
from rowgate.wording import quote


def find_parent_table(name: str, *, destination: TablePlace, access: Access, notes: list[str]) -> Table:
    """Return the table that a foreign key calls `name`, and add its qualified name to `notes`."""
    writer, parts = destination.writer, name_parts(name)
    with destination.writing():
        if len(parts) == 1:
            in_destination_schema = writer.resolve((*destination.table[:-1], *parts))
            # An unqualified destination was found on the search path, so its parents can be found there too.
            is_qualified = len(destination.relation.name or ()) > 1
            if is_qualified or writer.sql_types(in_destination_schema):
                parts = in_destination_schema
        parts = writer.resolve(parts)
    note = f"Foreign keys to {quote(name)} refer to the table {'.'.join(parts)}."
    if note not in notes:
        notes.append(note)
    return data_table(destination.relation.sibling(parts), None, access)
