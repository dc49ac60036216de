"""Finds the records in a block of CSV, and proves which of them are regular, without a loop over its bytes.

Polars reads CSV quickly, but pads short rows and misreads stray quotes without a word. So it is given only
regular records: the right number of cells, with quotes at the edges of cells alone. The proof works on
bitmaps that have one bit for each byte, 64 to a word.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rowgate import limits

_Bits = NDArray[np.uint64]
_Numbers = NDArray[np.int64]
_ONE = np.uint64(1)
_LF, _CR = b"\n\r"
_PIECE = 2**18  # bytes; a piece stays in the processor's cache while each mark is looked for in it


@dataclass(frozen=True)
class Syntax:
    delimiter: int
    quote: int
    width: int
    double_quote: bool = True
    skip_initial_space: bool = False
    comment: int | None = None  # the first byte of a comment
    suspects: bytes = b""  # a record that holds one of these is never regular


@dataclass(frozen=True)
class Records:
    """The records of a block, each with its line end. An irregular one may turn out to end elsewhere."""

    data: bytes
    starts: _Numbers
    ends: _Numbers
    lines: _Numbers  # how many lines come before each record, and then the total
    regular: NDArray[np.bool_]
    empty: NDArray[np.bool_]

    def content(self, chosen: NDArray[np.bool_]) -> bytes:
        """The chosen records, each ending in LF or CRLF."""
        array = np.frombuffer(self.data, np.uint8)
        last_bytes = self.ends - 1
        if (array[last_bytes] == _CR).any():
            array = array.copy()
            array[last_bytes] = _LF
        elif chosen.all():
            return self.data
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        if len(edges) > len(chosen) // 8:
            return array[np.repeat(chosen, self.ends - self.starts)].tobytes()
        runs = zip(self.starts[edges[::2]].tolist(), self.ends[edges[1::2] - 1].tolist(), strict=True)
        return b"".join(array.data[start:end] for start, end in runs)


def scan(data: bytes, syntax: Syntax) -> Records:
    """`data` starts at the start of a record, and ends with a line end."""
    array = np.frombuffer(data, np.uint8)

    quotes, delimiters, feeds, returns = _bitmaps(data, bytes([syntax.quote, syntax.delimiter, _LF, _CR]))
    line_ends = feeds | (returns & ~_before(feeds)) if returns.any() else feeds

    def misplaced(quoted: _Bits) -> _Bits:
        """The quotes that open or close anywhere but at the edge of a cell, or as one of a doubled pair."""
        cell_edges = delimiters | feeds | returns
        neighbours = cell_edges | quotes if syntax.double_quote else cell_edges
        fitting: _Bits = (quoted & _after(neighbours, first=1)) | (~quoted & _before(neighbours))
        return quotes & ~fitting

    quoted = _running_parity(quotes) if quotes.any() else quotes
    stray = misplaced(quoted) if quotes.any() else quotes.copy()
    if stray.any():
        # One stray quote turns the rest of the block inside out, so judge each line by itself.
        ends = _positions(line_ends) + 1
        unbalanced = _bits_at(ends[_count_between(quotes, ends) % 2 == 1] - 1, len(quotes))
        quoted = _running_parity(quotes ^ unbalanced)
        stray = misplaced(quoted) | unbalanced
    last = _bits_at(np.array([len(array) - 1]), len(quotes))
    stray |= last & quoted
    for suspects in _bitmaps(data, syntax.suspects):
        stray |= suspects
    if not _is_utf8(data):
        stray |= _bits_at(np.flatnonzero(array >= 0x80), len(quotes))
    if syntax.skip_initial_space:  # spaces are stripped after reading, when quoted ones look like any other
        stray |= quotes & quoted & _before(_bitmaps(data, b" ")[0])

    ends = _positions((line_ends & ~quoted) | last) + 1
    starts = np.concatenate(([0], ends[:-1]))
    first_bytes = array[starts]
    empty = (first_bytes == _LF) | (first_bytes == _CR)
    regular = (_count_between(delimiters & ~quoted, ends) == syntax.width - 1) & ~empty
    regular &= ends - starts <= limits.CELL_CHARACTERS
    if syntax.comment is not None:
        regular &= first_bytes != syntax.comment
    if stray.any():
        regular &= _count_between(stray, ends) == 0
    lines = (
        np.concatenate(([0], _count_before(line_ends, ends)))
        if (line_ends & quoted).any()
        else np.arange(len(ends) + 1)
    )
    return Records(data, starts, ends, lines, regular, empty)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(len(pl.Series([data]).cast(pl.String)))  # several times as quick as `decode`
    except pl.exceptions.PolarsError:
        return False


def _bitmaps(data: bytes, marks: bytes) -> list[_Bits]:
    """Where each of the marks stands."""
    array = np.frombuffer(data, np.uint8)
    bitmaps = {mark: np.zeros(len(data) // 64 + 1, np.uint64) for mark in marks}
    present = [mark for mark in bitmaps if mark in data]
    for start in range(0, len(data), _PIECE):
        for mark in present:
            packed = np.packbits(array[start : start + _PIECE] == mark, bitorder="little")
            bitmaps[mark].view(np.uint8)[start // 8 : start // 8 + len(packed)] = packed
    return [bitmaps[mark] for mark in marks]


def _after(bits: _Bits, first: int = 0) -> _Bits:
    """The bytes that come right after a marked one."""
    moved = bits << _ONE
    moved[1:] |= bits[:-1] >> 63
    moved[0] |= first
    return moved


def _before(bits: _Bits) -> _Bits:
    """The bytes that come right before a marked one."""
    moved = bits >> _ONE
    moved[:-1] |= bits[1:] << 63
    return moved


def _running_parity(bits: _Bits) -> _Bits:
    """The bytes up to which, inclusive, an odd number are marked: those inside quotes."""
    parity = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        parity ^= parity << shift
    carry = np.bitwise_xor.accumulate(parity >> 63)
    parity[1:] ^= -carry[:-1]
    return parity


def _positions(bits: _Bits) -> _Numbers:
    """Each round takes the lowest bit of every word that has one left."""
    marked = np.flatnonzero(bits != 0)
    words, offsets = bits[marked], marked * 64
    counts = np.bitwise_count(words)
    slots = np.cumsum(counts, dtype=np.int64) - counts
    positions = np.empty(int(counts.sum()), np.int64)
    while len(words):
        below = words - _ONE
        positions[slots] = offsets + np.bitwise_count(below & ~words)
        left = np.flatnonzero((words := words & below) != 0)
        words, offsets, slots = words[left], offsets[left], slots[left] + 1
    return positions


def _bits_at(positions: _Numbers, words: int) -> _Bits:
    bits = np.zeros(words, np.uint64)
    np.bitwise_or.at(bits, positions >> 6, _ONE << (positions & 63).astype(np.uint64))
    return bits


def _count_before(bits: _Bits, positions: _Numbers) -> _Numbers:
    words = positions >> 6
    from_here_on = np.bitwise_count(bits[words] >> (positions & 63).astype(np.uint64))
    counts: _Numbers = np.cumsum(np.bitwise_count(bits), dtype=np.int64)[words] - from_here_on
    return counts


def _count_between(bits: _Bits, ends: _Numbers) -> _Numbers:
    return np.diff(_count_before(bits, ends), prepend=0)
