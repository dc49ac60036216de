"""Azure Blob Storage and Data Lake Storage, through azure-storage-blob."""

import os
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import urlsplit

from rowgate.errors import ContractError
from rowgate.extras import library
from rowgate.stores.base import MARK, Store, Stored

_VARIABLES = {
    "connection_string": ("AZURE_STORAGE_CONNECTION_STRING",),
    "account_name": ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"),
    "account_key": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"),
    "sas_token": ("AZURE_STORAGE_SAS_TOKEN",),
    "endpoint_url": ("AZURE_STORAGE_ENDPOINT",),
}
_LOGINS = {"connection_string", "account_key", "sas_token", "client_secret", "skip_signature"}
_SCOPE = "https://storage.azure.com/.default"
# By default, a server that is not there is tried for over a minute.
_PATIENCE = {"initial_backoff": 1, "increment_base": 2}
_THREADS = 4


class Azure(Store):
    credentials_advice = "Run az login, or set AZURE_STORAGE_CONNECTION_STRING, or pass storage options"

    def _connect(self) -> None:
        self.options = {**self._from_environment(), **self.options}
        service = self.options.get("client") or self._service(library("azure.storage.blob", "azure").BlobServiceClient)
        if self.url.host and service.account_name != (named := self.url.host.partition(".")[0]):
            raise ContractError(f"The URL names the account {named}, but the credentials are {service.account_name}'s.")
        self._address, self._container = service.url, service.get_container_client(self.url.bucket)

    def _from_environment(self) -> dict[str, str]:
        """It does not override a login or an account that the options name."""
        found = {
            name: os.environ[each] for name, all in _VARIABLES.items() for each in all[::-1] if os.environ.get(each)
        }
        given = {name for name, value in self.options.items() if value}
        ignored = (
            _LOGINS if given & _LOGINS else {"connection_string"} if given & {"account_name", "endpoint_url"} else ()
        )
        return {name: value for name, value in found.items() if name not in ignored}

    def _service(self, client: Any) -> Any:
        options = self.options
        if "connection_string" in options:
            return client.from_connection_string(options["connection_string"], **_PATIENCE)
        account = self.url.host.partition(".")[0] or options.get("account_name")
        if not account and "endpoint_url" not in options:
            raise ContractError(
                f"{self.url} names no storage account. Set AZURE_STORAGE_ACCOUNT_NAME or"
                " AZURE_STORAGE_CONNECTION_STRING, or pass the storage option account_name."
            )
        host = self.url.host.replace(".dfs.", ".blob.") or f"{account}.blob.core.windows.net"
        return client(options.get("endpoint_url", f"https://{host}"), self._credential(account), **_PATIENCE)

    def _credential(self, account: str | None) -> Any:
        options = self.options
        if "account_key" in options:
            return (
                {"account_name": account, "account_key": options["account_key"]} if account else options["account_key"]
            )
        if "sas_token" in options or options.get("skip_signature"):
            return options.get("sas_token")
        identity = library("azure.identity", "azure")
        if "client_secret" in options:
            return identity.ClientSecretCredential(*map(options.get, ("tenant_id", "client_id", "client_secret")))
        return identity.DefaultAzureCredential()

    def _explain(self, error: Exception) -> tuple[int | None, str]:
        unknown = type(error).__name__ == "ClientAuthenticationError"
        return getattr(error, "status_code", None) or (401 if unknown else None), str(error)

    def _find(self, key: str) -> Stored:
        found = self._container.get_blob_client(key).get_blob_properties()
        return Stored(key, found.size, found.etag, found.metadata.get(MARK))

    def _below(self, prefix: str) -> Iterator[Stored]:
        for found in self._container.list_blobs(name_starts_with=prefix or None, include=["metadata"]):
            if (found.metadata or {}).get("hdi_isfolder") != "true":  # Data Lake Storage lists its folders too
                yield Stored(found.name, found.size)

    def _download(self, key: str, file: IO[bytes]) -> None:
        self._container.download_blob(key, max_concurrency=_THREADS, decompress=False).readinto(file)

    def _upload(self, key: str, file: IO[bytes], metadata: dict[str, str], version: str | None) -> None:
        from azure.core import MatchConditions

        condition = {"overwrite": True, "etag": version, "match_condition": MatchConditions.IfNotModified}
        self._container.upload_blob(
            key, file, metadata=metadata, max_concurrency=_THREADS, **condition if version else {}
        )

    def _delete(self, key: str) -> None:
        self._container.delete_blob(key)

    def _for_delta(self, key: str) -> tuple[str, dict[str, Any]]:
        credential, address = self._container.credential, urlsplit(self._address)
        login = {
            "account_key": getattr(credential, "account_key", None),
            "sas_token": getattr(credential, "signature", None) or address.query,
            "token": hasattr(credential, "get_token") and credential.get_token(_SCOPE).token,
        }
        options = {
            **login,
            "account_name": self._container.account_name,
            "endpoint": address._replace(query="").geturl().rstrip("/"),
        }
        named = {f"azure_storage_{name}": value for name, value in options.items()}
        return f"az://{self.url.bucket}/{key}", {**named, "azure_skip_signature": "true" * (not any(login.values()))}


STORE = Azure
