"""The scoring requests of examples/scoring, their native contract, and the quickest usual way to validate them."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import ValidationError

sys.path.append(str(Path(__file__).parents[1] / "examples/scoring"))
from scoring import FEATURES, Request

_INTEGERS = {"type": "array", "required": True, "items": {"type": "integer", "required": True}}
_FEATURE = {"type": "integer", "required": True, "minimum": 0, "maximum": FEATURES - 1}
NATIVE = {
    "columns": {
        "input_data": {
            "type": "object",
            "required": True,
            "columns": {
                "columns": _INTEGERS | {"min_length": FEATURES, "max_length": FEATURES, "items": _FEATURE},
                "index": _INTEGERS,
                "data": _INTEGERS | {"items": _INTEGERS},
            },
        }
    }
}


def write(path: Path, count: int) -> int:
    """Returns how many are bad: one in a thousand has a cell that is text, or a column too few."""
    rng = np.random.default_rng(count)
    with path.open("w") as file:
        for at in range(count):
            data = rng.integers(-2, 90_000, (2, FEATURES)).tolist()
            data[1][4] = "n/a" if at % 2000 == 999 else data[1][4]
            columns = list(range(FEATURES - (at % 2000 == 1999)))
            print(json.dumps({"input_data": {"columns": columns, "index": [0, 1], "data": data}}), file=file)
    return count // 1000


def by_validate_json(path: Path) -> int:
    bad = 0
    with path.open("rb") as file:
        for line in file:
            try:
                Request.model_validate_json(line)
            except ValidationError:
                bad += 1
    return bad


def work(path: Path, way: str) -> Callable[[], int]:
    if way == "model_validate_json":
        return lambda: by_validate_json(path)
    import rowgate as rg

    contract = rg.load(Request if way == "model" else NATIVE)
    return lambda: rg.check(path, contract).tables[0].bad_rows
