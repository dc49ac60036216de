"""Users' text as text, wherever it is shown."""

import re


def as_visible(text: str) -> str:
    """With escapes in place of what cannot be seen: control characters, newlines, marks of direction."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else letter.encode("unicode_escape").decode() for letter in text)


def as_text(text: str) -> str:
    """With nothing left in it that a terminal or a CI runner would obey."""
    return re.sub(r"^(\s*:):|(#)#(?=\w*\[)", lambda match: f"{match[1]}\\:" if match[1] else "#\\#", as_visible(text))


def json_as_text(text: str) -> str:
    """CI runners obey ##[ and ##vso[ anywhere in a line."""
    return re.sub(r"##(?=\w*\[)", r"#\\u0023", text)


def as_markdown(text: str) -> str:
    """As it is if nothing in it could be markup, a link or a mention, and else as code."""
    line = as_text(text)
    if not re.search(r"[\\`*\[\]<&~|$@#]|:\S|www\.|\b_|_\b|^\W|^\d+[.)]", line):
        return line
    fence = backticks(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def enclosed(text: str, mark: str) -> str:
    """As standard SQL quotes a name or a text: between two marks, with each mark inside it doubled."""
    return mark + text.replace(mark, mark * 2) + mark


def backticks(text: str, fewest: int) -> str:
    """A fence that the text cannot close."""
    return "`" * max(fewest, max(map(len, re.findall("`+", text)), default=0) + 1)
