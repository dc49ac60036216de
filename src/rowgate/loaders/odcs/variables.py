"""Fills in ${NAME} and ${NAME:-default} from the environment."""

import os
import re
from typing import Any

from rowgate.contract.base import Invalid, KeyPath
from rowgate.loaders.odcs.keys import is_descriptive
from rowgate.loaders.odcs.queries import PLACEHOLDERS

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


def filled_in(value: Any, path: KeyPath, trusted: bool) -> Any:
    def fill(variable: re.Match[str]) -> str:
        name, default = variable[1], variable[2]
        if name in PLACEHOLDERS and path[-1] == "query":
            return variable[0]
        if not trusted:
            raise Invalid((path, f"This reads {name} from the environment. Pass --trust to let Rowgate do so."))
        if (found := os.environ.get(name) or default) is None:
            raise Invalid((path, f"The environment variable {name} is not set."))
        return str(found)

    if isinstance(value, dict):
        return {k: item if is_descriptive(k) else filled_in(item, (*path, k), trusted) for k, item in value.items()}
    if isinstance(value, list):
        return [filled_in(item, (*path, at), trusted) for at, item in enumerate(value)]
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value


def variables_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        return variables_in([item for key, item in value.items() if not is_descriptive(key)])
    if isinstance(value, list):
        return list(dict.fromkeys(name for item in value for name in variables_in(item)))
    return [found[0] for found in _VARIABLE.finditer(str(value)) if found[1] not in PLACEHOLDERS]
