"""What a destination records of each append that has a caller's run id."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import Any

_CHECKSUM_MODULUS = 2**62


class FingerprintEngine(IntEnum):
    """The two engines hash rows differently, so only fingerprints of one engine can be compared."""

    LOCAL = 0
    SQL = 1


@dataclass(frozen=True)
class RunRecord:
    """Both fields are None in a run log that stores only run ids."""

    fingerprint: int | None = None  # of all input rows, including the rejected rows
    inserted_rows: int | None = None


RunLog = Mapping[str, RunRecord]


def build_fingerprint(checksum: int, engine: FingerprintEngine) -> int:
    """Return a non-negative int64, which every run log can store. Its lowest bit is `engine`."""
    return checksum % _CHECKSUM_MODULUS * 2 + engine


def get_fingerprint_engine(fingerprint: int) -> FingerprintEngine:
    return FingerprintEngine(fingerprint % 2)


def serialize_records(run_log: RunLog) -> dict[str, Any]:
    return {run_id: asdict(record) for run_id, record in run_log.items() if record.fingerprint is not None}


def parse_run_log(run_ids: Iterable[Any], records: Mapping[str, Any]) -> dict[str, RunRecord]:
    """Raise TypeError or AttributeError if `records` is not a result of `serialize_records`."""
    return {str(run_id): RunRecord(**records.get(run_id, {})) for run_id in run_ids}
