"""Reads `storage_options`. The names are those of Polars and deltalake, with or without their cloud's prefix."""

import re
from collections.abc import Mapping
from typing import Any

from rowgate.errors import ContractError
from rowgate.wording import quote

_COMMON = ("endpoint_url", "skip_signature", "allow_http", "client")
NAMES = {
    "s3": ("access_key_id", "secret_access_key", "session_token", "region", "profile", "session", *_COMMON),
    "azure": (
        *("account_name", "account_key", "sas_token", "connection_string"),
        *("tenant_id", "client_id", "client_secret", *_COMMON),
    ),
    "gcs": ("service_account", "service_account_key", "credentials", *_COMMON),
}
_PREFIXES = {"aws": "s3", "azure": "azure", "google": "gcs"}
_SYNONYMS = {
    "endpoint": "endpoint_url",
    "default_region": "region",
    "access_key": "account_key",
    "sas_key": "sas_token",
    "service_account_path": "service_account",
    "application_credentials": "service_account",
}
_SWITCHES = ("skip_signature", "allow_http")
_OBJECTS = ("client", "session", "credentials")


def by_cloud(given: Mapping[str, Any] | None) -> dict[str, dict[str, Any]]:
    """Each cloud's options. One with a prefix is that cloud's alone, and comes before one without."""
    if not isinstance(given, Mapping | None):
        raise ContractError('`storage_options` is a dict, like {"region": "eu-north-1"}.')
    options: dict[str, dict[str, Any]] = {cloud: {} for cloud in NAMES}
    for written, value in (given or {}).items():
        parts = re.fullmatch(rf"(?s)(?:({'|'.join(_PREFIXES)})_(?:storage_)?)?(.*)", str(written).lower())
        assert parts
        prefix, name = parts[1], _SYNONYMS.get(parts[2], parts[2])
        clouds = [cloud for cloud in ([_PREFIXES[prefix]] if prefix else NAMES) if name in NAMES[cloud]]
        if not clouds:
            raise ContractError(f"There is no storage option {quote(written)}. {_known()}")
        for cloud in clouds if value not in (None, "") else ():
            if prefix or name not in options[cloud]:
                options[cloud][name] = _value(name, value)
    return options


def _value(name: str, value: Any) -> Any:
    if name in _SWITCHES:
        if str(value).lower() not in ("true", "false", "1", "0"):
            raise ContractError(f"The storage option {name} is true or false.")
        return str(value).lower() in ("true", "1")
    if name in _OBJECTS and isinstance(value, str):
        raise ContractError(f"The storage option {name} takes an object of the cloud's own library, not text.")
    return value if name in _OBJECTS else str(value)


def _known() -> str:
    own = {cloud: ", ".join(name for name in names if name not in _COMMON) for cloud, names in NAMES.items()}
    return f"All take {', '.join(_COMMON)}. S3 takes {own['s3']}; Azure {own['azure']}; Google {own['gcs']}."
