"""Plain data as YAML that reads the same in versions 1.1 and 1.2."""

import io
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, SingleQuotedScalarString

from rowgate.contract.base import KeyPath
from rowgate.escaping import as_text

# What some YAML reader would take for a number, a date, a Boolean or a null.
_NOT_TEXT = re.compile(r"(?i)[-+.0-9].*|y|n|yes|no|on|off|true|false|null|~|=|<<|")
_MISREAD_INSIDE_BRACES = re.compile(r"[:?#]")


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _exact_number(representer: _Representer, number: Decimal) -> Any:
    digits = format(number, "f")
    return representer.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in digits else 'int'}", digits)


_Representer.add_representer(Decimal, _exact_number)


def as_yaml(
    data: Mapping[str, Any], on_one_line: Callable[[KeyPath, Any], bool], comments: Mapping[KeyPath, str]
) -> str:
    """A comment of one line follows its key's value. A longer one stands above the key."""

    def node(value: Any, path: KeyPath, inline: bool) -> Any:
        if isinstance(value, str):
            return _text(value, inline)
        if not isinstance(value, Mapping | list | tuple):
            return value
        inline = inline or on_one_line(path, value)
        if isinstance(value, Mapping):
            made: Any = CommentedMap((_text(k, True), node(item, (*path, k), inline)) for k, item in value.items())
            for key in (key for key in value if (*path, key) in comments and not inline):
                _annotate(made, key, comments[*path, key], 2 * len(path))
        else:
            made = CommentedSeq(node(item, (*path, at), inline) for at, item in enumerate(value))
        made.fa.set_flow_style() if inline else made.fa.set_block_style()
        return made

    writer = YAML(pure=True)
    writer.Representer, writer.width = _Representer, 2**30
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(node(data, (), False), text := io.StringIO())
    heading = "".join(f"# {as_text(line)}".rstrip() + "\n" for line in comments.get((), "").splitlines())
    return heading + text.getvalue()


def _annotate(mapping: CommentedMap, key: str, comment: str, indent: int) -> None:
    lines = list(map(as_text, comment.split("\n")))
    value = mapping[key]
    spans_lines = isinstance(value, LiteralScalarString) or (hasattr(value, "fa") and not value.fa.flow_style())
    if len(lines) > 1 or spans_lines:
        mapping.yaml_set_comment_before_after_key(key, before="\n".join(lines), indent=indent)
    else:
        mapping.yaml_add_eol_comment(f"# {lines[0]}", key, column=0)


def _text(text: str, inline: bool) -> Any:
    if as_text(text) != text:
        lines = text.split("\n")
        plain_lines = not inline and text[0].strip() and all(as_text(line) == line for line in lines)
        return LiteralScalarString(text) if plain_lines else DoubleQuotedScalarString(text)
    if _NOT_TEXT.fullmatch(text) or (inline and _MISREAD_INSIDE_BRACES.search(text)):
        return SingleQuotedScalarString(text)
    return text
