"""What each database declares of a table: keys, NOT NULL, ENUM types and comments."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from rowgate.databases.source import DatabaseSource
from rowgate.drafting.profiles import Declared


def declared_for(source: DatabaseSource) -> Declared:
    """Raises QueryFailed. A query and a Spark frame declare nothing."""
    declared = Declared()
    if source.relation.name and (read := _CATALOGUES.get(source.session.dialect.sqlglot)):
        read(source, source.relation.name, declared)
    return declared


def written(parts: Sequence[str]) -> str:
    """A table's name, as `rg.table` takes it."""
    return ".".join('"' + part.replace('"', '""') + '"' if re.search('[."`]', part) else part for part in parts)


def _add_columns(declared: Declared, rows: Sequence[Sequence[Any]]) -> None:
    """Each row has a name, whether it is NOT NULL, and a comment."""
    declared.required = {name for name, required, _ in rows if required}
    declared.descriptions = {name: comment for name, _, comment in rows if comment}


def _add_enums(declared: Declared, rows: Sequence[Sequence[Any]]) -> None:
    """Each row has a name, and a type that may be written like ENUM('a', 'it''s')."""
    for name, type in rows:
        if re.fullmatch(r"(?is)enum\(.*\)", type):
            declared.enums[name] = [label.replace("''", "'") for label in re.findall("'((?:[^']|'')*)'", type)]


def _add_key(declared: Declared, primary: bool, columns: Sequence[str]) -> None:
    if primary:
        declared.primary_key = list(columns)
    elif list(columns) not in declared.unique_keys:
        declared.unique_keys.append(list(columns))


def _add_reference(declared: Declared, columns: Sequence[str], table: Sequence[str], referred: Sequence[str]) -> None:
    """`table` is empty for the table itself."""
    references: dict[str, Any] = {"table": written(table)} if table else {}
    if list(referred) != list(columns) or not table:
        references["columns"] = list(referred)
    declared.foreign_keys.append({"columns": list(columns), "references": references})


def _postgresql(source: DatabaseSource, name: Sequence[str], declared: Declared) -> None:
    run = source.session.attempt
    table = f"CAST({source.session.dialect.string(source.table_sql)} AS regclass)"

    def named(numbers: str, owner: str) -> str:
        return (
            f"ARRAY(SELECT CAST(attname AS text) FROM unnest({numbers}) WITH ORDINALITY AS k (number, place)"
            f" JOIN pg_attribute ON attrelid = {owner} AND attnum = number ORDER BY place)"
        )

    declared.description = run(f"SELECT obj_description({table}, 'pg_class')").rows[0][0]
    columns = "SELECT attname, attnotnull, col_description(attrelid, attnum) FROM pg_attribute"
    _add_columns(declared, run(f"{columns} WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped").rows)
    for column, label in run(
        "SELECT attname, enumlabel FROM pg_attribute JOIN pg_enum ON enumtypid = atttypid"
        f" WHERE attrelid = {table} ORDER BY enumsortorder"
    ).rows:
        declared.enums.setdefault(column, []).append(label)
    for primary, key in run(
        f"SELECT indisprimary, {named('(CAST(indkey AS int2[]))[0:indnkeyatts - 1]', 'indrelid')} FROM pg_index"
        f" WHERE indrelid = {table} AND indisunique AND indpred IS NULL AND indexprs IS NULL ORDER BY indexrelid"
    ).rows:
        _add_key(declared, primary, key)
    for key, referred, itself, beside, schema, parent in run(
        f"SELECT {named('conkey', 'conrelid')}, {named('confkey', 'confrelid')}, confrelid = conrelid,"
        " relnamespace = connamespace, nspname, relname FROM pg_constraint AS c"
        " JOIN pg_class AS p ON p.oid = confrelid JOIN pg_namespace AS n ON n.oid = relnamespace"
        f" WHERE conrelid = {table} AND contype = 'f' AND NOT p.relispartition ORDER BY c.oid"
    ).rows:
        _add_reference(declared, key, [] if itself else [parent] if beside else [schema, parent], referred)


def _mysql(source: DatabaseSource, name: Sequence[str], declared: Declared) -> None:
    text = source.session.dialect.string
    schema = text(name[-2]) if len(name) > 1 else "DATABASE()"

    def listed(view: str, items: str, more: str = "") -> Sequence[Sequence[Any]]:
        where = f"table_schema = {schema} AND table_name = {text(name[-1])}"
        return source.session.attempt(f"SELECT {items} FROM information_schema.{view} WHERE {where} {more}").rows

    comments = listed("tables", "table_comment", "AND table_type <> 'VIEW'")
    declared.description = comments[0][0] if comments else None
    _add_columns(declared, listed("columns", "column_name, is_nullable = 'NO', column_comment"))
    _add_enums(declared, listed("columns", "column_name, CAST(column_type AS char)"))
    # MySQL escapes some characters in a label, and shows those beyond the Basic Multilingual Plane as "?".
    declared.enums = {name: labels for name, labels in declared.enums.items() if not {*"\\?"} & {*"".join(labels)}}
    indexes = listed("statistics", "index_name, column_name", "AND non_unique = 0 ORDER BY index_name, seq_in_index")
    for index, parts in groupby(indexes, key=lambda row: row[0]):
        if all(key := [column for _, column in parts]):  # an expression has no name
            _add_key(declared, index == "PRIMARY", key)
    links = listed(
        "key_column_usage",
        "constraint_name, table_schema, referenced_table_schema, referenced_table_name, column_name,"
        " referenced_column_name",
        "AND referenced_table_name IS NOT NULL ORDER BY constraint_name, ordinal_position",
    )
    for (_, own, other, parent), parts in groupby(links, key=lambda row: tuple(row[:4])):
        key, referred = zip(*(row[4:] for row in parts), strict=True)  # type: ignore[assignment]
        _add_reference(declared, key, [other, parent] if own != other else [parent] * (parent != name[-1]), referred)


def _duckdb(source: DatabaseSource, name: Sequence[str], declared: Declared) -> None:
    *outer, table = (f"lower({source.session.dialect.string(part)})" for part in name)
    database, schema = "lower(database_name)", "lower(schema_name)"
    places = [
        "database_name IN (current_database(), 'temp') AND schema_name = current_schema()",
        f"(database_name = current_database() AND {schema} = {{0}} OR {database} = {{0}} AND schema_name = 'main')",
        f"{database} = {{0}} AND {schema} = {{1}}",
    ]

    def listed(view: str, items: str) -> Sequence[Sequence[Any]]:
        where = f"lower(table_name) = {table} AND {places[len(outer)].format(*outer)}"
        return source.session.attempt(f"SELECT {items} FROM duckdb_{view}() WHERE {where}").rows

    declared.description = next((comment for (comment,) in listed("tables", "comment")), None)
    _add_columns(declared, listed("columns", "column_name, NOT is_nullable, comment"))
    _add_enums(declared, listed("columns", "column_name, data_type"))
    items = "constraint_type, constraint_column_names, referenced_table, referenced_column_names"
    for kind, key, parent, referred in listed("constraints", items):
        if kind == "FOREIGN KEY":
            _add_reference(declared, key, [parent] * (parent.lower() != name[-1].lower()), referred)
        elif kind in ("PRIMARY KEY", "UNIQUE"):
            _add_key(declared, kind == "PRIMARY KEY", key)


def _sqlite(source: DatabaseSource, name: Sequence[str], declared: Declared) -> None:
    identifier = source.session.dialect.identifier

    def listed(pragma: str, subject: str) -> Sequence[Sequence[Any]]:
        return source.session.attempt(
            f"PRAGMA {'.'.join([*map(identifier, name[:-1]), pragma])}({identifier(subject)})"
        ).rows

    def primary_key(table: str) -> list[str]:
        return [row[1] for row in sorted(listed("table_xinfo", table), key=lambda row: row[5]) if row[5]]

    _add_columns(declared, [(row[1], row[3], None) for row in listed("table_xinfo", name[-1])])
    declared.primary_key = primary_key(name[-1])
    for _, index, unique, origin, partial in reversed(listed("index_list", name[-1])):
        if unique and origin != "pk" and not partial and all(key := [row[2] for row in listed("index_info", index)]):
            _add_key(declared, False, key)
    links = sorted(listed("foreign_key_list", name[-1]), key=lambda row: (-row[0], row[1]))
    for (_, parent), group in groupby(links, key=lambda row: (row[0], row[2])):
        parts = list(group)
        spelt = {row[1].lower(): row[1] for row in listed("table_xinfo", parent)}
        referred = [spelt.get(row[4].lower(), row[4]) for row in parts if row[4]] or primary_key(parent)
        if len(referred) == len(parts):
            _add_reference(
                declared, [row[3] for row in parts], [parent] * (parent.lower() != name[-1].lower()), referred
            )


def _bigquery(source: DatabaseSource, name: Sequence[str], declared: Declared) -> None:
    session: Any = source.session
    with session.translating():
        table = session.connection.get_table(own := session.table_id(name), timeout=session.seconds_left())
    declared.description = getattr(table, "description", None)
    _add_columns(declared, [(column.name, column.mode == "REQUIRED", column.description) for column in table.schema])
    if not (keys := getattr(table, "table_constraints", None)):
        return
    declared.primary_key = list(keys.primary_key.columns) if keys.primary_key else []
    for key in keys.foreign_keys or ():
        parent, pairs = str(key.referenced_table), key.column_references
        beside = parent.removeprefix(own.rpartition(".")[0] + ".")
        referred = [pair.referenced_column for pair in pairs]
        _add_reference(
            declared, [pair.referencing_column for pair in pairs], beside.split(".") * (parent != own), referred
        )


_CATALOGUES: dict[str, Callable[[DatabaseSource, Sequence[str], Declared], None]] = {
    "postgres": _postgresql,
    "mysql": _mysql,
    "duckdb": _duckdb,
    "sqlite": _sqlite,
    "bigquery": _bigquery,
}
