"""Writes batches as Parquet, CSV or JSON Lines."""

import codecs
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import BinaryIO, TextIO

import polars as pl

from rowgate.batches import get_rounded_flag, kind_of, map_distinct, streamed, text_of
from rowgate.contract.spelling import Spelling
from rowgate.errors import DestinationError
from rowgate.expressions import types
from rowgate.gate.columns import Outgoing
from rowgate.gate.values import as_spelt, require_held, require_no_rounding, texts_of, values_of
from rowgate.sources.cell_text import as_json, in_utc, spelt_text, standard_text, without_padding
from rowgate.sources.cells import typed_cells
from rowgate.wording import quote

_JSON_ESCAPE = "rowgate.json_escape"
_JSON_NUMBER = r"\A-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?\z"


def write_parquet(file: BinaryIO, schema: Mapping[str, pl.DataType], frames: Iterator[pl.DataFrame]) -> None:
    if hollow := next((name for name, dtype in schema.items() if "Struct({})" in str(dtype)), None):
        raise DestinationError(f"Parquet cannot hold {quote(hollow)}, whose objects have no keys. JSON Lines can.")
    with streamed(lambda: frames, schema) as rows:
        rows.sink_parquet(file)


def _escape_json(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end]).strip('"'), error.end


codecs.register_error(_JSON_ESCAPE, _escape_json)


def open_text_writer(file: BinaryIO, file_format: str, encoding: str, name: str) -> AbstractContextManager[TextIO]:
    """`encoding` is the contract's, which a CSV file is written in. JSON Lines is always UTF-8.

    Under another `encoding`, JSON Lines is limited to ASCII by JSON's escapes. That contract then reads the same text
    as a UTF-8 reader, and an append leaves a file in its one encoding.
    """
    if file_format == "jsonl" and encoding != "utf-8":
        return as_text(file, "ascii", name, errors=_JSON_ESCAPE)
    return as_text(file, encoding, name)


@contextmanager
def as_text(file: BinaryIO, encoding: str, name: str, errors: str = "strict") -> Iterator[TextIO]:
    text = io.TextIOWrapper(file, encoding, errors, newline="")
    try:
        yield text
    except UnicodeEncodeError:
        advice = "Publish with a contract whose read.encoding is utf-8."
        raise DestinationError(f"{name} is in {encoding}, which cannot hold all of the text. {advice}") from None
    finally:
        text.detach()


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    quote: str = '"'
    ending: str = "\n"
    comment: str | None = None
    space_after_delimiter: bool = False

    def header(self, names: Sequence[str]) -> str:
        return self.lines([pl.Series([name]) for name in names])

    def lines(self, texts: Sequence[pl.Series]) -> str:
        hidden = self.comment and texts[0].str.starts_with(self.comment).any()
        if self.space_after_delimiter:
            return self._format_spaced_lines(texts)
        return pl.DataFrame([column.alias(str(at)) for at, column in enumerate(texts)]).write_csv(
            include_header=False,
            quote_style="non_numeric" if hidden else "necessary",
            separator=self.delimiter,
            quote_char=self.quote,
            line_terminator=self.ending,
            null_value=self.quote * 2 if len(texts) == 1 else "",  # an empty line is no row
        )

    def _format_spaced_lines(self, texts: Sequence[pl.Series]) -> str:
        """Polars' writer takes only a one-byte separator."""
        special = [self.delimiter, self.quote, "\r", "\n", *filter(None, [self.comment])]
        cells = []
        for column in texts:
            cell = pl.lit(column).fill_null("")
            quoted = self.quote + cell.str.replace_all(self.quote, self.quote * 2, literal=True) + self.quote
            needs_quotes = cell.str.contains_any(special) | cell.str.starts_with(" ")
            cells.append(pl.when(needs_quotes).then(quoted).otherwise(cell))
        lines = pl.select(pl.concat_str(cells, separator=f"{self.delimiter} "))
        return lines.write_csv(include_header=False, quote_style="never", line_terminator=self.ending)


def csv_cells(batch: pl.DataFrame, column: Outgoing) -> pl.Series:
    texts, _ = texts_of(batch, column)
    if marker := next(iter(column.declared.missing_values), ""):
        texts = texts.fill_null(marker)
    # Polars would write "", which other readers take for an empty string and not for a missing value.
    return texts.replace("", None) if text_of(column.name) in batch else texts


def json_lines(batch: pl.DataFrame, columns: Sequence[Outgoing]) -> str:
    keys = as_json(pl.Series([column.name for column in columns], dtype=pl.String))
    cells = pl.DataFrame([_json_cells(batch, column).alias(str(at)) for at, column in enumerate(columns)])
    pairs = [
        part
        for at, key in enumerate(keys)
        for part in (pl.lit(f"{',' * bool(at)}{key}:"), pl.nth(at).fill_null("null"))
    ]
    lines = cells.select(pl.concat_str(pl.lit("{"), *pairs, pl.lit("}")))
    return lines.write_csv(include_header=False, quote_style="never")


def _json_cells(batch: pl.DataFrame, column: Outgoing) -> pl.Series:
    values, type = values_of(batch, column), column.type
    if column.declared.type == types.ANY and kind_of(column.name) in batch:
        kinds = batch[kind_of(column.name)].fill_null("")
        bare = kinds.is_in(["boolean", "array", "object"]) | (
            kinds.str.ends_with("number") & values.str.contains(_JSON_NUMBER)
        )
        return values.zip_with(bare.fill_null(False), as_json(values))
    if isinstance(values.dtype, pl.Decimal) and column.declared.type.name == "number":
        return without_padding(standard_text(values), values.dtype)
    if values.dtype.is_float():  # JSON has no NaN
        texts = standard_text(values).zip_with(values.is_finite().fill_null(True), as_json(standard_text(values)))
        if get_rounded_flag(column.name) in batch:
            return batch[text_of(column.name)].zip_with(_find_verbatim_numbers(batch, column), texts)
        return texts
    if (
        values.dtype.is_numeric()
        or values.dtype == pl.Boolean
        or (type.kind in types.NESTED and type.name != "geopoint")
    ):
        return as_spelt(values, column) if type.name in ("array", "object") else standard_text(values)
    return as_json(as_spelt(values, column))


def _find_verbatim_numbers(batch: pl.DataFrame, column: Outgoing) -> pl.Series:
    """True for each rounded float whose text is that number in JSON, so that all of its digits can be written."""
    texts, values = batch[text_of(column.name)], values_of(batch, column)
    is_json = texts.str.contains(_JSON_NUMBER) & (texts.cast(values.dtype, strict=False) == values)
    return batch[get_rounded_flag(column.name)] & is_json.fill_null(False)


def require_all_digits(batch: pl.DataFrame, column: Outgoing, file_format: str, holder: str) -> None:
    """Raise DestinationError for a rounded value, unless its input text is written in its place."""
    if get_rounded_flag(column.name) not in batch:
        return
    rounded, is_float = batch[get_rounded_flag(column.name)], values_of(batch, column).dtype.is_float()
    if file_format == "jsonl":
        if is_float:
            rounded = rounded & ~_find_verbatim_numbers(batch, column)
        require_no_rounding(batch, column, rounded, holder)
    elif not is_float:
        is_respelled = csv_cells(batch, column).ne_missing(batch[text_of(column.name)])
        require_no_rounding(batch, column, rounded & is_respelled, holder)


def require_encodable(batch: pl.DataFrame, column: Outgoing, texts: pl.Series, encoding: str, holder: str) -> None:
    """Some codecs substitute characters without an error: Shift JIS reads a yen sign back as a backslash."""

    def is_changed(text: str) -> bool:
        return text.encode(encoding, "replace").decode(encoding, "replace") != text

    if is_changed(texts.str.join("\n").item()):
        cause = f"The file is in {encoding}. Publish with a contract whose read.encoding is utf-8."
        require_held(batch, column, map_distinct(texts, is_changed, pl.Boolean()), holder, cause)


def require_legible(batch: pl.DataFrame, column: Outgoing, *, required: bool, json: bool, holder: str) -> None:
    """What the contract's spelling would read back as another value, such as seconds in a format without them."""
    declared, values = column.declared, values_of(batch, column)
    as_written = not json and text_of(column.name) in batch and kind_of(column.name) not in batch
    custom = declared.model_fields_set & Spelling.model_fields.keys() or declared.type.name == "list"
    native = json and declared.type.kind not in ("string", *types.TEMPORAL)
    if as_written or native or not (custom or (required and declared.type.kind == "string")):
        return
    texts = spelt_text(values, declared) if json else csv_cells(batch, column).fill_null("")
    cells = typed_cells(texts, None, declared, strict=False)
    back, values = cells.values, in_utc(values)
    if back.dtype == pl.String:
        values = standard_text(values)
        values = values if required or "" not in declared.missing_values else values.replace("", None)
    changed = back.cast(values.dtype, strict=False).ne_missing(values)
    require_held(
        batch,
        column,
        changed if cells.unparsed is None else changed | cells.unparsed,
        holder,
        "By the contract's format, delimiter or missing_values, its text would read back as another value.",
    )
