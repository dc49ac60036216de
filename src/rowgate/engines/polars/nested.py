"""Operations on arrays and objects, which are Polars' own nested types or, from text sources, JSON text."""

import json
from collections.abc import Callable

import polars as pl

from rowgate.batches import map_distinct
from rowgate.errors import CheckError
from rowgate.expressions.values import canonical_json


def size(values: pl.Series) -> pl.Series:
    if isinstance(values.dtype, pl.List):
        return values.list.len().cast(pl.Int64)
    return map_distinct(json_text(values), lambda text: len(json.loads(text)), pl.Int64())


def json_text(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String:
        return values
    return pl.Series(
        [None if value is None else canonical_json(_present(value)) for value in values.to_list()], dtype=pl.String
    )


def _present(value: object) -> object:
    """A struct has every field in every row. One that is null stands for a key that the object lacks."""
    if isinstance(value, dict):
        return {key: _present(item) for key, item in value.items() if item is not None}
    return [_present(item) for item in value] if isinstance(value, list) else value


def schema_test(schema_text: str) -> Callable[[pl.Series], pl.Series]:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = json.loads(schema_text)
    # With an empty registry, a $ref to a URL is never fetched.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def fits(text: str) -> bool:
        try:
            return bool(validator.is_valid(json.loads(text)))
        except Unresolvable, RecursionError:
            raise CheckError("Its JSON Schema has a $ref that leads nowhere. URLs are never fetched.") from None

    return lambda texts: map_distinct(texts, fits, pl.Boolean())
