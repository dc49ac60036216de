"""Compares the keys of new rows with those of the rows that stay in a destination table."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rowgate.checks.keys import comparable
from rowgate.checks.shapes import ReferenceCheck
from rowgate.databases.source import DatabaseSource
from rowgate.engines.findings import Finding
from rowgate.engines.sql import flags
from rowgate.engines.sql.flags import Referred
from rowgate.errors import DestinationError
from rowgate.expressions import tree, types
from rowgate.gate.columns import Outgoing, plain_column
from rowgate.gate.destination_keys import DestinationKey
from rowgate.gate.tables.place import TablePlace
from rowgate.gate.tables.planning import planned
from rowgate.run.parents import open_parent
from rowgate.tables import Table

if TYPE_CHECKING:
    import polars as pl

    from rowgate.engines.polars.parts import Parts

_POSITION = "rowgate_position"
_PAGE = 2**20  # positions that are fetched at a time


class RetainedKeys:
    def __init__(self, destination: TablePlace) -> None:
        self._destination, self._delivery = destination, destination.delivery

    def select_parent_rows(self, destination_key: DestinationKey, child: DatabaseSource) -> Referred:
        """The rows that stay, as the other side of a key. An index is searched only for the keys that the child has."""
        key, contract = destination_key.reference, self._delivery.contract
        with self._destination.writing():
            rows = self._destination.select_rows(destination_key.partition)
        if not self._delivery.append:
            rows = rows.where(
                tree.negate(tree.is_true(self._destination.match_partition(rows, self._delivery.partition)))
            )
        key = replace(key, key=tuple(self._destination.bind_columns(child, key.columns).values()))
        parent = open_parent(
            key,
            contract,
            Table(self._destination.name, self._destination.name, contract, lambda _: rows.source),
            in_report=False,
        )
        if isinstance(parent, Finding):
            raise DestinationError(f"Cannot compare keys with those in {self._destination.name}. {parent.error}")
        own, other = child.fields.get(key.columns[0]), rows.source.fields.get(key.parent_columns[0])
        kinds = ("integer", "date", *["string"] * rows.dialect.plans_anti_joins)
        if (
            own
            and other
            and not key.matches_null
            and own.type.kind == other.type.kind
            and own.type.kind in kinds
            and (own.type.kind != "string" or (own.constant and other.constant))
        ):
            rows = replace(
                rows, conditions=(*rows.conditions, f"{other.raw} IN (SELECT {own.raw} FROM {child.from_clause})")
            )
        return Referred(rows, parent.key, parent.child_key)

    def find_absent_keys(self, destination_key: DestinationKey, rows: Parts) -> pl.Series:
        """The keys go to the database, since the table may be far larger than they are."""
        import numpy as np
        import polars as pl

        from rowgate.batches import ROW, value_of
        from rowgate.engines.polars.parents import key_values
        from rowgate.engines.polars.parts import AT
        from rowgate.gate.tables.loading import loadable

        key, contract, writer = destination_key.reference, self._delivery.contract, self._destination.writer
        columns = [
            Outgoing(name, contract.columns[name], part) for name, part in zip(key.columns, key.key, strict=True)
        ]
        columns.append(plain_column(_POSITION, types.INTEGER))
        is_absent = np.zeros(rows.rows, dtype=bool)

        def select_complete_keys(part: pl.DataFrame) -> pl.DataFrame:
            values = [*key_values(part, key.key, plain=True), part[AT].cast(pl.Int64)]
            named = (value.alias(value_of(column.name)) for value, column in zip(values, columns, strict=True))
            complete_keys = pl.DataFrame([part[ROW], *named])
            if not key.matches_null:
                complete_keys = complete_keys.drop_nulls()
            is_absent[complete_keys[value_of(_POSITION)].to_numpy()] = True
            return loadable(complete_keys, columns, self._destination.name)

        with self._destination.writing():
            definitions = [planned(column, None, writer) for column in columns]
            table = writer.scratch(self._destination.table, definitions)
            writer.load(table, definitions, map(select_complete_keys, rows.numbered()))
            own = writer.rows(table, contract)
            absent, _ = flags.reference_flag(own, self.select_parent_rows(destination_key, own.source), "d")
            position, page = own.source.fields[_POSITION].raw, [-1] * _PAGE
            while len(page) == _PAGE:
                select = own.select(
                    [position], f"{position} > {page[-1]}", f"NOT {absent.fails}", joins=[absent.join or ""]
                )
                page = [int(index) for (index,) in writer.session.attempt(f"{select} ORDER BY 1 LIMIT {_PAGE}").rows]
                is_absent[page] = False
        return pl.Series(is_absent)

    def build_orphan_count_query(self, check: ReferenceCheck) -> str:
        """Return a query that counts the rows of the complete_keys table that fail the self-reference `check`."""
        rows = self._destination.select_rows(self._delivery.partition.select_columns(()))
        child_key, parent_key = comparable(
            list(self._destination.bind_columns(rows.source, check.columns).values()),
            list(self._destination.bind_columns(rows.source, check.parent_columns).values()),
        )
        flag, _ = flags.reference_flag(rows, Referred(rows, parent_key, child_key), "p")
        assert flag.count
        return flag.count
