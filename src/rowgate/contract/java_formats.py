"""Date formats as Java's DateTimeFormatter writes them, which ODCS follows."""

import re
from itertools import groupby

from rowgate.contract.spelling import DIRECTIVES, directives
from rowgate.wording import quote

# The first spelling of each directive is the one that is written.
_SPELLINGS = {
    "%Y": ("yyyy", "y", "uuuu", "u", "YYYY"),
    "%y": ("yy", "uu", "YY"),
    "%m": ("MM", "M", "LL", "L"),
    "%b": ("MMM", "LLL"),
    "%B": ("MMMM", "LLLL"),
    "%d": ("dd", "d"),
    "%j": ("DDD", "DD", "D"),
    "%a": ("EEE", "EE", "E"),
    "%A": ("EEEE",),
    "%H": ("HH", "H"),
    "%I": ("hh", "h"),
    "%M": ("mm", "m"),
    "%S": ("ss", "s"),
    "%f": ("SSSSSS", *("S" * digits for digits in range(1, 10)), "n"),
    "%p": ("a",),
    "%z": ("XXX", "X", "XX", "x", "xx", "xxx", "Z", "ZZ", "ZZZ", "ZZZZZ"),
    "%Z": ("z", "zz", "zzz"),
}
_DIRECTIVES = {spelling: directive for directive, spellings in _SPELLINGS.items() for spelling in spellings}
_ISO_TIME = r"HH:mm:ss(?:\.S+|\[\.S+\])?(?:[XxZ]+|'Z'|\[[XxZ]+\])?"
_ISO = re.compile(rf"(?:yyyy-MM-dd|uuuu-MM-dd|YYYY-MM-DD|YYYY-MM-dd)(?:(?:'T'|T| ){_ISO_TIME})?|{_ISO_TIME}")


def is_iso(java: str) -> bool:
    """Whether the standard spelling covers it."""
    return bool(_ISO.fullmatch(java))


def from_java(java: str) -> str:
    """Raises ValueError for what a contract's formats cannot say."""
    pieces = [found[0] for found in re.finditer(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", java, re.DOTALL)]
    has_month = any(piece.startswith("M") for piece in pieces)
    format = ""
    for piece in pieces:
        if piece == "DD" and has_month:  # as the standard's own text has it
            format += "%d"
        elif piece in _DIRECTIVES:
            format += _DIRECTIVES[piece]
        elif len(piece) > 1 and piece[0] == "'":
            format += (piece[1:-1].replace("''", "'") or "'").replace("%", "%%")
        elif piece == "T" or not re.match(r"[A-Za-z\[\]{}#']", piece):
            format += piece.replace("%", "%%")
        else:
            raise ValueError(f"Rowgate cannot read {quote(piece)} in the format {quote(java)}.")
    return format


def to_java(format: str) -> str | None:
    java = ""
    for is_directive, run in groupby(directives(format), lambda part: part in DIRECTIVES and part != "%%"):
        parts = list(run)
        if is_directive and not _SPELLINGS.keys() >= set(parts):
            return None
        if is_directive:
            java += "".join(_SPELLINGS[part][0] for part in parts)
            continue
        text = "".join(part[-1] for part in parts).replace("'", "''")
        java += f"'{text}'" if re.search(r"[A-Za-z\[\]{}#]", text) else text
    return java
