"""Hashes of local rows. Run logs store their sum, so they must not change between releases, as Polars' hashes may."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import numpy.typing as npt
import polars as pl

from rowgate.batches import LEFTOVER, RAW, ROW, flag_of, get_rounded_flag, text_of, value_of
from rowgate.checks.shapes import INVALID
from rowgate.gate.columns import Outgoing
from rowgate.gate.local_stage import LocalStage
from rowgate.gate.run_log import FingerprintEngine, build_fingerprint
from rowgate.gate.values import values_of
from rowgate.sources.cell_text import standard_text
from rowgate.sources.parsers.syntax import only_where

Hashes = npt.NDArray[np.uint64]
_NANOSECONDS_PER_UNIT = {"ms": 10**6, "us": 10**3, "ns": 1}


def hash_rows(columns: Iterable[pl.Series], row_count: int) -> Hashes:
    """Return a hash of each row that ignores the order of `columns`, the width of numbers and null cells."""
    total = np.ones(row_count, dtype=np.uint64)
    for column in columns:
        if column.null_count() == row_count:
            continue
        salt = _mix_bits(np.array([zlib.crc32(column.name.encode())], dtype=np.uint64))
        cell_hashes = _mix_bits(_encode_values(column) + salt)
        if column.has_nulls():
            cell_hashes[column.is_null().to_numpy()] = 0
        total += cell_hashes
    return _mix_bits(total)


def hash_frames(frames: Iterable[pl.DataFrame], names: Sequence[str]) -> Hashes:
    """Return a hash of the columns `names` for each row of `frames`."""
    hashes = [hash_rows((frame[name] for name in names if name in frame), frame.height) for frame in frames]
    return np.concatenate([np.empty(0, dtype=np.uint64), *hashes])


def count_common_rows(first: Hashes, second: Hashes) -> int:
    """Return the size of the intersection of two multisets of row hashes."""
    distinct, first_counts = np.unique(first, return_counts=True)
    ordered = np.sort(second)
    second_counts = ordered.searchsorted(distinct, side="right") - ordered.searchsorted(distinct, side="left")
    return int(np.minimum(first_counts, second_counts).sum())


def compute_stage_fingerprint(stage: LocalStage, columns: Sequence[Outgoing], *, include_records: bool) -> int:
    """Return a fingerprint of `columns` in all staged rows, valid or rejected, that ignores the order of rows.

    With `include_records`, it covers the input record of every row, and not only of those that a model rejected.
    """
    names = {ROW, LEFTOVER, RAW, INVALID}
    for column in columns:
        flags = [flag for flag in _list_inexact_flags(column) if flag in stage.dtypes]
        names |= {value_of(column.name), *flags}
        if flags:
            names.add(text_of(column.name))
    checksum = 0
    for batch in stage.read_all_rows(names):
        checksum += int(hash_rows(_select_input_cells(batch, columns, include_records), batch.height).sum())
    return build_fingerprint(checksum, FingerprintEngine.LOCAL)


def _select_input_cells(batch: pl.DataFrame, columns: Sequence[Outgoing], include_records: bool) -> Iterable[pl.Series]:
    """Yield the parsed values, and the original text of whatever has no exact parsed value."""
    for column in columns:
        values = values_of(batch, column).alias(value_of(column.name))
        if column.declared.type.kind == "float" and values.dtype.is_numeric():
            values = values.cast(pl.Float64)
        yield values
        for flag in _list_inexact_flags(column):
            if flag in batch and text_of(column.name) in batch:
                yield only_where(batch[text_of(column.name)], batch[flag].fill_null(False)).alias(flag)
    if LEFTOVER in batch:
        yield batch[LEFTOVER]
    if RAW in batch and include_records:
        yield batch[RAW]
    elif RAW in batch and INVALID in batch:
        yield only_where(batch[RAW], batch[INVALID].is_not_null()).alias(RAW)


def _list_inexact_flags(column: Outgoing) -> list[str]:
    return [flag_of("unparsed", column.name), get_rounded_flag(column.name)]


def _encode_values(values: pl.Series) -> Hashes:
    """Return 64 bits for each value. They are arbitrary for a null."""
    dtype = values.dtype
    if dtype.is_float():
        return values.cast(pl.Float64).fill_null(0).to_numpy().view(np.uint64)
    if isinstance(dtype, pl.Datetime):
        return _encode_values(values.to_physical()) * np.uint64(_NANOSECONDS_PER_UNIT[dtype.time_unit])
    if dtype in (pl.Date, pl.Boolean) or (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)):
        return values.to_physical().fill_null(strategy="zero").to_numpy().astype(np.uint64)
    encoded = standard_text(values).cast(pl.Binary).fill_null(b"").to_list()
    return np.fromiter(map(zlib.crc32, encoded), dtype=np.uint64, count=len(encoded))


def _mix_bits(numbers: Hashes) -> Hashes:
    """Apply the finalizer of SplitMix64, so that differences in two cells do not cancel in a sum."""
    numbers = (numbers ^ (numbers >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> np.uint64(31))
