"""From Airflow connections to `storage_options`. Each provider's hook signs in as it does for its own operators."""

from collections.abc import Callable, Iterable
from typing import Any

from airflow.sdk import BaseHook

from rowgate.errors import ContractError
from rowgate.stores.urls import ObjectUrl, is_object
from rowgate.wording import quote


def _aws(conn_id: str) -> dict[str, Any]:
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook

    hook = S3Hook(aws_conn_id=conn_id)
    return {"aws_client": hook.get_conn(), "aws_session": hook.get_session(hook.region_name)}


def _azure(conn_id: str) -> dict[str, Any]:
    from airflow.providers.microsoft.azure.hooks.wasb import WasbHook

    return {"azure_client": WasbHook(wasb_conn_id=conn_id).get_conn()}


def _google(conn_id: str) -> dict[str, Any]:
    from airflow.providers.google.cloud.hooks.gcs import GCSHook

    hook = GCSHook(gcp_conn_id=conn_id)
    return {"google_client": hook.get_conn(), "google_credentials": hook.get_credentials()}


_KINDS: dict[str, tuple[str, str, Callable[[str], dict[str, Any]]]] = {
    "aws": ("s3", "amazon", _aws),
    "wasb": ("azure", "microsoft-azure", _azure),
    **dict.fromkeys(("google_cloud_platform", "gcpbigquery"), ("gcs", "google", _google)),
}


def holds_objects_only(conn_id: str) -> bool:
    return BaseHook.get_connection(conn_id).conn_type in ("aws", "wasb")


def options_of(conn_ids: Iterable[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for conn_id in conn_ids:
        if (kind := BaseHook.get_connection(conn_id).conn_type) not in _KINDS:
            raise ContractError(f"The connection {quote(conn_id)} is of type {kind}, not one of {', '.join(_KINDS)}.")
        _, provider, sign_in = _KINDS[kind]
        try:
            own = sign_in(conn_id)
        except ImportError:
            raise ContractError(f"The connection {quote(conn_id)} needs apache-airflow-providers-{provider}.") from None
        if own.keys() & options.keys():
            raise ContractError(f"The connection {quote(conn_id)} is a second one to its cloud. A task takes one.")
        options |= own
    return options


def serves(conn_id: str, places: Iterable[object]) -> bool:
    """Whether the connection is to the cloud of one of these URLs."""
    clouds = {ObjectUrl.parse(str(place)).cloud for place in places if is_object(place)}
    return bool(clouds) and _KINDS.get(BaseHook.get_connection(conn_id).conn_type or "", [None])[0] in clouds
