"""Local nested values on their way to a database's own array and struct types, which convert without a word."""

from collections.abc import Sequence
from itertools import batched

import polars as pl

from rowgate.batches import map_distinct, value_of
from rowgate.gate.columns import Outgoing
from rowgate.gate.json_columns import without_null_keys
from rowgate.gate.tables.writer import Held, Writer
from rowgate.gate.values import require_held, values_of
from rowgate.sources.cell_text import standard_text

_AT_ONCE = 2_000


def for_native(
    batch: pl.DataFrame, targets: Sequence[tuple[Outgoing, Held]], writer: Writer, holder: str
) -> pl.DataFrame:
    """The batch with those columns in the database's own text, once it has given each value back unchanged."""
    for column, target in targets:
        texts = standard_text(values_of(batch, column))
        distinct = texts.drop_nulls().unique().to_list()
        written = {text: writer.nested_text(text) for text in distinct}
        changed = []
        for given in batched(distinct, _AT_ONCE, strict=False):
            kept = writer.held_as_json([written[text] for text in given], target)
            changed += [
                text
                for text, back in zip(given, kept, strict=True)
                if without_null_keys(back) != without_null_keys(text)
            ]
        require_held(
            batch, column, texts.is_in(changed).fill_null(False), holder, f"The column is {target.sql_type} there."
        )
        batch = batch.with_columns(map_distinct(texts, written.get, pl.String()).alias(value_of(column.name)))
    return batch
