"""The condition under which a row fails a check, with the joins that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from rowgate.checks.shapes import UniqueCheck
from rowgate.engines.sql.rows import Rows, named
from rowgate.engines.sql.translate import Hazard, Translator, connect
from rowgate.expressions.tree import Expr


@dataclass(frozen=True)
class Flag:
    fails: str
    hazards: Sequence[Hazard] = ()
    join: str | None = None
    count: str | None = None  # the query that counts the failing rows, if the main scan cannot
    surplus: str | None = None  # a key of one part, which is distinct if it has as many values as rows
    screen: str | None = None  # or else a query whose result is above 0 if `count` has to run
    twins: str | None = None  # how many rows share the row's key


@dataclass(frozen=True)
class Referred:
    """The other side of a foreign key, in the same database. The two keys have the same types."""

    rows: Rows
    key: tuple[Expr, ...]
    child_key: tuple[Expr, ...]


def predicate(fails: Expr, rows: Rows) -> Flag:
    translate = rows.translator()
    return Flag(translate(fails), translate.hazards)


def unique_flag(check: UniqueCheck, rows: Rows, alias: str) -> Flag:
    translate = rows.translator()
    key = [_translate_key_pair(translate, part, translate, part)[0] for part in check.key]
    parts = [f"k.c{at}" for at in range(len(key))]
    keys = f"(\n{rows.select(key, *_known(key))}\n) AS k"
    repeats = (
        f"SELECT {named(parts, 'c')}, COUNT(*) AS n\nFROM {keys}\nGROUP BY {', '.join(parts)}\nHAVING COUNT(*) > 1"
    )
    screen = rows.dialect.screen(keys, {name: part.type for name, part in zip(parts, check.key, strict=True)})
    return Flag(
        f"({alias}.n IS NOT NULL)",
        translate.hazards,
        join=f"LEFT JOIN (\n{repeats}\n) AS {alias} ON {_matching(key, alias)}",
        count=f"SELECT SUM({alias}.n) FROM (\n{repeats}\n) AS {alias}",
        surplus=key[0] if len(key) == 1 and not screen else None,
        screen=screen,
        twins=f"{alias}.n",
    )


def reference_flag(rows: Rows, parent: Referred, alias: str) -> tuple[Flag, Sequence[Hazard]]:
    """The flag, and the hazards in the parent's rows."""
    own, other = rows.translator(), parent.rows.translator()
    pairs = [
        _translate_key_pair(own, child_part, other, parent_part)
        for child_part, parent_part in zip(parent.child_key, parent.key, strict=True)
    ]
    key = [child_sql for child_sql, _ in pairs]
    known = parent.rows.select([parent_sql for _, parent_sql in pairs])
    join = f"LEFT JOIN (\n{known.replace('SELECT', 'SELECT DISTINCT', 1)}\n) AS {alias} ON {_matching(key, alias)}"
    fails = connect("AND", [*_known(key), f"{alias}.c0 IS NULL"])
    if rows.dialect.plans_anti_joins:
        absent = f"NOT EXISTS (SELECT 1 FROM (\n{known}\n) AS {alias} WHERE {_matching(key, alias)})"
        orphans = rows.clauses(*_known(key), absent)
    else:
        orphans = rows.clauses(fails, joins=[join])
    return Flag(fails, own.hazards, join, count=f"SELECT COUNT(*)\n{orphans}"), other.hazards


def beside_kept(flag: Flag, rows: Rows, kept: Referred, alias: str) -> tuple[Flag, Sequence[Hazard]]:
    """A unique key also fails if the kept rows have it. A self-reference passes if they do."""
    absent, hazards = reference_flag(rows, kept, alias)
    fails = f"({flag.fails} OR {alias}.c0 IS NOT NULL)" if flag.twins else f"({flag.fails} AND {absent.fails})"
    join = f"{flag.join}\n{absent.join}"
    count = f"SELECT COUNT(*)\n{rows.clauses(fails, joins=[join])}"
    return Flag(fails, [*flag.hazards, *absent.hazards], join, count, twins=flag.twins), hazards


def _translate_key_pair(
    left_translator: Translator, left: Expr, right_translator: Translator, right: Expr
) -> tuple[str, str]:
    """Translate two key parts for an equality test. Raw columns are preferred, since they can use an index."""
    left_field, right_field = left_translator.get_ordered_field(left), right_translator.get_ordered_field(right)
    if left_field and right_field and left_field.constant and left_field.order == right_field.order:
        return left_field.raw, right_field.raw
    in_nanoseconds = bool(left_translator.nanos(left) or right_translator.nanos(right))
    return (
        left_translator.key(left, in_nanoseconds=in_nanoseconds),
        right_translator.key(right, in_nanoseconds=in_nanoseconds),
    )


def _known(key: Sequence[str]) -> list[str]:
    return [f"{part} IS NOT NULL" for part in key]


def _matching(key: Sequence[str], alias: str) -> str:
    return " AND ".join(f"{alias}.c{at} = {part}" for at, part in enumerate(key))
