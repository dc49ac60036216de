"""The `read` section of a contract: how a file is laid out."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rowgate.contract.base import Part, Text
from rowgate.contract.spelling import Character
from rowgate.wording import quote

COMPRESSIONS = {".gz": "gz", ".gzip": "gz", ".zip": "zip"}  # by the suffix of a file's name

FileFormat = Literal["csv", "tsv", "parquet", "xlsx", "xls", "xlsb", "ods", "json", "jsonl"]


def _known_encoding(name: str) -> str:
    try:
        "".encode(name) + b"a".decode(name, "ignore").encode()
    except LookupError, ValueError:
        raise ValueError(f"Unknown encoding {quote(name)}. Common ones are utf-8, cp1252 and utf-16.") from None
    return codecs.lookup(name).name


def _as_rows(rows: Any) -> Any:
    if rows is None or isinstance(rows, list | tuple):
        return rows
    return () if str(rows).lower() in ("false", "0") else (rows,)


Rows = Annotated[
    tuple[Annotated[int, Field(gt=0, lt=2**40)], ...],
    BeforeValidator(_as_rows, json_schema_input_type=list[int] | int | bool),
]
Mark = Annotated[str, Field(min_length=1), AfterValidator(lambda mark: "\t" if mark in (r"\t", "tab") else mark)]


class Read(Part):
    """How a file is laid out. What is not set is worked out from the contract's column names."""

    format: FileFormat | None = Field(default=None, description="The file's format, if its extension does not say.")
    compression: Literal["gz", "zip"] | None = Field(
        default=None, description="Its compression, if the extension does not say."
    )
    member: str | None = Field(default=None, description="The one file in a zip archive to read.")
    encoding: Annotated[str, AfterValidator(_known_encoding)] = Field(default="utf-8", description="The text encoding.")
    strict: bool = Field(
        default=False, description="Take the layout as declared: do not look for the header or forgive it."
    )
    ignore_case: bool | None = Field(
        default=None, description="Match column names in any letter case. On unless strict."
    )

    header_row: Rows | None = Field(
        default=None, description="The header's row number, or several; false if there is none."
    )
    header_join: str = Field(default=" ", description="What joins the labels of a header that has several rows.")
    skip_rows: Rows = Field(default=(), description="The numbers of rows that hold no data, such as a row of units.")
    footer_rows: int = Field(
        default=0, ge=0, lt=2**31, description="How many rows at the end hold no data, such as totals."
    )
    footer_label: Text | None = Field(
        default=None,
        min_length=1,
        description="The footer starts at a row whose first filled cell is this. Without one, all rows are data.",
    )
    comment_char: Mark | None = Field(default=None, description="Rows that start with this are skipped.")

    delimiter: Mark | None = Field(default=None, description="What separates the cells of a CSV row.")
    quote_char: Character = Field(default='"', description="What a CSV cell is quoted with.")
    double_quote: bool = Field(default=True, description="Whether two quotes inside a quoted cell stand for one.")
    escape_char: Character | None = Field(
        default=None, description="What makes the next character of a CSV cell literal."
    )
    skip_initial_space: bool | None = Field(default=None, description="Whether spaces after a delimiter are ignored.")
    line_terminator: Mark | None = Field(default=None, description="What ends a CSV row, if it is not a line end.")

    sheet: int | str | None = Field(default=None, description="A workbook sheet's name, or its number from 1.")
    property: str | None = Field(default=None, description="The key of a JSON object under which the rows lie.")
    keep_empty_text: bool = Field(default=False, description='In JSON and dicts, which have a null, "" is a value.')
    item_keys: tuple[Text, ...] | None = Field(default=None, description="The only keys to read from each JSON record.")

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        marks = [mark for mark in (self.delimiter, self.quote_char, self.escape_char) if mark not in (None, "")]
        if self.escape_char == self.quote_char:
            marks.pop()
        if len(set(marks)) < len(marks) or any(set(mark or "") & set("\r\n") for mark in marks):
            raise ValueError("delimiter, quote_char and escape_char must differ from each other and from line ends.")
        if self.skip_initial_space and " " in (self.quote_char, self.escape_char):
            raise ValueError("With skip_initial_space, a space cannot be the quote_char or the escape_char.")
        return self
