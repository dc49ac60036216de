"""A pattern that proves a line of JSON to have the contract's types, so that Polars, which is lax, can decode it.

The pattern need not prove that the line is JSON, since the decoder refuses what is not.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from rowgate.contract.model import Column

_SPACE = r"[ \t]*"
_STRING = r'"(?:[^"\\]|\\[^u]|\\u(?:[^dD]|[dD][0-7]|[dD][89abAB]..\\u[dD][c-fC-F]))*"'  # without lone surrogates
_SHORT_FRACTION = r"-?[0-9]{1,7}(?:\.[0-9]{1,8})?"  # a float gives its digits back
# Numbers that a float preserves: at most 17 significant digits below 2^53, and at most 15 with a positive exponent.
_FLOAT = "-?(?:{})".format(
    "|".join(
        [
            r"[0-9]{1,15}",
            r"0\.0{1,20}[0-9]{1,17}",
            r"0\.[0-9]{17}",
            *(rf"[0-9]{{{digit_count}}}\.[0-9]{{1,{17 - digit_count}}}" for digit_count in range(1, 16)),
            r"[0-9](?:\.[0-9]{1,16})?[eE]-[0-9]{1,2}",
            r"[0-9](?:\.[0-9]{1,14})?[eE]\+?[0-9]{1,2}",
        ]
    )
)
_SCALARS: dict[str, tuple[str, Any]] = {
    "integer": ("-?[0-9]{1,18}", pl.Int64),
    "float": (_FLOAT, pl.Float64),
    "decimal": (_SHORT_FRACTION, pl.Float64),
    "boolean": ("true|false", pl.Boolean),
    **dict.fromkeys(("string", "date", "time", "datetime", "duration"), (_STRING, pl.String)),
}
_DECODED_BYTES = 2**19
_FREE_DEPTH = 3  # of a value that the contract does not describe


def record_pattern(columns: Mapping[Any, Column], samples: Sequence[Any], exact: Collection[Any]) -> str:
    """Keys come in the order that the samples have them. In the `exact` columns every digit of a number counts."""
    shortened = {key: Column(type="decimal(15,8)") for key in exact if columns[key].type.kind == "float"}
    return rf"\A{_SPACE}{_object({**columns, **shortened}, samples)}{_SPACE}\z"


def canonical_pattern(column: Column) -> str | None:
    """For a value in the one spelling, with the declared parts and no others. None if the contract leaves some open."""

    def sample(part: Column) -> Any:
        return (
            [sample(part.items)]
            if part.items
            else {key: sample(inner) for key, inner in sorted((part.columns or {}).items())}
        )

    spelt = any(part.decimal_char != "." for _, _, part, _ in column.descendants(""))
    return None if spelt or decoded_type(column) is None else rf"\A{_value(column, [sample(column)])}\z"


def decode_json(texts: pl.Series, dtype: Any, refused_as_null: bool = False) -> pl.Series:
    """In small pieces, which take Polars a third of the time."""
    step = max(1, len(texts) * _DECODED_BYTES // max(1, int(texts.str.len_bytes().cast(pl.Int64).sum())))
    pieces = [pl.Series(texts.name, dtype=dtype)]
    for piece in (texts.slice(start, step) for start in range(0, len(texts), step)):
        try:
            values = piece.str.json_decode(dtype)
            if len(values) != len(piece):  # Polars joins the texts with commas, so `{},{}` decodes as two values
                raise pl.exceptions.ComputeError("a text is not one JSON value")
            pieces.append(values)
        except pl.exceptions.PolarsError:
            if not refused_as_null:
                raise
            pieces.append(pieces[0].clear(len(piece)))
    return pl.concat(pieces)


def decoded_type(column: Column) -> pl.DataType | None:
    """None if the contract leaves some part of the value open."""
    if column.type.name == "array" and column.items:
        inner = decoded_type(column.items)
        return inner and pl.List(inner)
    if column.type.name == "object" and column.columns:
        fields = {name: decoded_type(part) for name, part in column.columns.items()}
        whole = column.min_length or column.max_length or column.enum or column.json_schema  # these see its other keys
        return None if whole or None in fields.values() else pl.Struct(fields)  # type: ignore[arg-type]
    dtype: pl.DataType | None = _SCALARS[column.type.kind][1]() if column.type.kind in _SCALARS else None
    return dtype


def _value(column: Column | None, samples: Sequence[Any]) -> str:
    if column is None or decoded_type(column) is None:
        return _anything(_FREE_DEPTH)
    if column.items:
        items = [item for sample in samples if isinstance(sample, list) for item in sample[:10]]
        return f"(?:null|{_array(_value(column.items, items))})"
    return f"(?:null|{_object(column.columns, samples) if column.columns else _SCALARS[column.type.kind][0]})"


def _object(columns: Mapping[Any, Column], samples: Sequence[Any]) -> str:
    objects = [sample for sample in samples if isinstance(sample, dict)]
    pairs = []
    for key in key_order(objects):
        spellings = "|".join({pl.escape_regex(json.dumps(key, ensure_ascii=ascii)) for ascii in (True, False)})
        value = _value(columns.get(key), [sample.get(key) for sample in objects])
        pairs.append(f"(?:(?:{spellings}){_SPACE}:{_SPACE}{value}[ \\t,]*)?")
    return rf"\{{{_SPACE}{''.join(pairs)}\}}"


def key_order(objects: Sequence[Mapping[str, Any]]) -> list[str]:
    """A key that only some have goes after the one that it follows there."""
    order: list[str] = []
    for keys in dict.fromkeys(map(tuple, objects)):
        known = set(order)
        for before, key in zip((None, *keys), keys, strict=False):
            if key not in known:
                order.insert(
                    0 if before is None else len(order) if before == order[-1] else order.index(before) + 1, key
                )
    return order


def _array(item: str) -> str:
    return (
        rf"\[{_SPACE}(?:{item}(?:[ \t,]+{item})*{_SPACE})?\]" if len(item) < 60 else rf"\[{_SPACE}(?:{item}[ \t,]*)*\]"
    )


def _anything(depth: int) -> str:
    scalar = f"{_STRING}|[-+.0-9eE]+|true|false|null"
    if not depth:
        return f"(?:{scalar})"
    return rf"(?:{scalar}|[\[{{](?:{_anything(depth - 1)}|[ \t,:])*[\]}}])"
