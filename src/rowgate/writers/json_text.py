"""Plain data as JSON, with decimals as numbers."""

import json
import re
import secrets
from typing import Any

from rowgate.escaping import json_as_text


def as_json(data: Any) -> str:
    mark = secrets.token_hex(8)  # the library writes a number only by way of a float
    text = json.dumps(data, indent=2, default=lambda number: f"{mark}{number:f}")
    return json_as_text(re.sub(f'"{mark}([^"]*)"', r"\1", text)) + "\n"
