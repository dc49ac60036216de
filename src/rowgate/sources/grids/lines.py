"""A text file as whole lines of UTF-8, whatever its encoding and its line ends."""

import codecs
import io
import re

from rowgate import limits
from rowgate.errors import SourceError
from rowgate.sources.files import Unpacked

LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)")
PIECE_BYTES = 2**15
_UNDECODED = re.compile("[\udc80-\udcff]")


def decoded(data: bytes) -> str:
    """Bytes that are not in the file's encoding become lone surrogates, so that their rows can be named."""
    return data.decode(errors="surrogateescape")


def is_undecoded(text: str) -> bool:
    return not text.isascii() and bool(_UNDECODED.search(text))


class Lines:
    def __init__(self, stream: Unpacked, name: str, encoding: str) -> None:
        self._stream, self._name = stream, name
        self._bytes: io.BufferedIOBase = io.BufferedReader(stream, PIECE_BYTES)
        self._text = None if encoding == "utf-8" else io.TextIOWrapper(self._bytes, encoding, "surrogateescape", "")
        self.undecodable = False
        self._partial_line = self._read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        self._ahead, self._at = b"", 0

    def block(self, size: int) -> bytes:
        """Whole lines, of about this many bytes. Empty at the end of the file."""
        ahead, self._ahead, self._at = self._ahead[self._at :], b"", 0
        return self._up_to_line_end([ahead, self._partial_line, self._read(size)])

    def peek(self) -> bytes:
        if self._at == len(self._ahead):
            self._ahead = self.block(0)
        match = LINE.match(self._ahead, self._at)
        return match[0] if match else b""

    def line(self) -> bytes:
        line = self.peek()
        self._at += len(line)
        return line

    def everything(self) -> bytes:
        """The rest, as it is. What is left to read can then be set with `replace`."""
        content = self._ahead[self._at :] + self._partial_line + self._read(-1)
        self.replace(b"")
        return content

    def replace(self, content: bytes) -> None:
        self._bytes, self._text = io.BytesIO(content), None
        self._partial_line, self._ahead, self._at = b"", b"", 0

    def _read(self, size: int) -> bytes:
        if self._text is None:
            return self._bytes.read(size)
        try:
            return b"" if self.undecodable else self._text.read(size).encode(errors="surrogatepass")
        except UnicodeError:
            self.undecodable = True
            return b""

    def _up_to_line_end(self, parts: list[bytes]) -> bytes:
        self._partial_line, length = b"", 0
        while piece := self._read(PIECE_BYTES):
            # A CR at the very end may be the first half of a CRLF.
            if cut := max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1:
                self._partial_line = piece[cut:]
                return b"".join([*parts, piece[:cut]])
            parts.append(piece)
            if (length := length + len(piece)) > limits.LINE_BYTES:
                raise SourceError(f"{self._name} has a line of over {limits.LINE_BYTES:,} bytes, which is the limit.")
        data = b"".join(parts)
        if not data or data.endswith((b"\n", b"\r")):
            return data
        # The last line gets its line end. But if the file is cut short, that line is only part of a row.
        cut_short = self.undecodable or self._stream.damaged
        return data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1] if cut_short else data + b"\n"
