"""A table or a query in a database, matched with a contract."""

import re
from collections.abc import Mapping
from typing import Any

from rowgate.access import Absent
from rowgate.contract.model import Contract
from rowgate.databases.dialect import Field, Native
from rowgate.databases.relations import Relation
from rowgate.databases.session import QueryFailed, Session
from rowgate.errors import SourceError
from rowgate.header import match_header
from rowgate.layout import Layout, Stored
from rowgate.wording import quote


class DatabaseSource:
    def __init__(self, session: Session, relation: Relation, contract: Contract) -> None:
        self.session, self.relation = session, relation
        self._before = session.statistics()
        try:
            described = session.describe(relation)
        except QueryFailed as failure:
            # What is absent may be a table behind a view.
            named = (re.search(rf"(?i)(?<!\w){re.escape(part)}(?!\w)", str(failure)) for part in relation.name or ())
            if failure.cause == "absent" and any(named):
                raise Absent(f"There is no table {quote(relation)} in {session}.") from None
            explained = failure.explain(bool(contract.sensitive))
            raise SourceError(f"Cannot read {relation} in {session}. {explained}") from None

        dialect = session.dialect
        alias = dialect.identifier("this")
        self.from_clause = f"{described.source} AS {alias}{described.after_alias}"
        self.notes = session.notes + described.notes
        self.labels = [column.name for column in described.columns]

        def raw(native: Native) -> str:
            return f"{alias}.{dialect.identifier(native.alias or native.name)}"

        renamed = [
            f"{raw(column)} AS {dialect.identifier(column.name)}" for column in described.columns if column.alias
        ]
        self.all_columns = ", ".join(renamed) or f"{alias}.*"  # under their own names
        header = match_header(self.labels, contract, text=False)
        natives = {name: described.columns[at] for name, at in header.positions.items()}
        natives |= {column.name: column for column in described.hidden}
        self.natives, self.table_sql = natives, described.source
        self.fields: dict[str, Field] = {}
        stored = []
        for name, native in natives.items():
            declared = contract.columns[name].type if name in contract.columns else None
            field = self.fields[name] = dialect.field(raw(native), native, declared)
            stored.append(Stored(name, field.type, native.type, field.loose, hidden=native in described.hidden))
        self.layout = Layout(tuple(stored), header.faults, untyped=not dialect.types_columns, in_database=True)

    def as_records(self) -> list[dict[str, Any]]:
        """All of its rows. It is for the quarantine of a text source, whose cells only the parsers can read."""
        if not self.session.gives_rows:
            raise SourceError(
                f"{self.relation} is the quarantine of a text file, and {self.session} cannot parse its cells."
                " Pass the quarantine's path instead."
            )
        try:
            rows = self.session.fetch(f"SELECT * FROM {self.from_clause}").rows
        except QueryFailed as failure:
            raise SourceError(f"Cannot read {self.relation} in {self.session}. {failure.explain(True)}") from None
        return [dict(zip(self.labels, row, strict=True)) for row in rows]

    @property
    def read(self) -> Mapping[str, Any]:
        used = {name: total - self._before[name] for name, total in self.session.statistics().items()}
        return {"format": self.session.dialect.name, **used}
