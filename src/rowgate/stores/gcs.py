"""Google Cloud Storage, through google-cloud-storage."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from rowgate.extras import library
from rowgate.stores.base import MARK, Store, Stored

_SCOPES = ["https://www.googleapis.com/auth/devstorage.read_write"]
_CHUNK_BYTES = 2**24  # by default an upload holds 100 MB at a time


class Gcs(Store):
    credentials_advice = "Run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS"

    def _connect(self) -> None:
        storage, options = library("google.cloud.storage", "gcs"), self.options
        self._credentials = options.get("credentials")
        if not (client := options.get("client")):
            self._credentials = self._credentials or self._login()
            endpoint = {"api_endpoint": options.get("endpoint_url")}
            client = storage.Client(project=None, credentials=self._credentials, client_options=endpoint)
        self._bucket = client.bucket(self.url.bucket)

    def _login(self) -> Any:
        auth, options = library("google.auth", "gcs"), self.options
        if "service_account" in options or "service_account_key" in options:
            described = json.loads(options.get("service_account_key") or Path(options["service_account"]).read_bytes())
            account = library("google.oauth2.service_account", "gcs").Credentials
            return account.from_service_account_info(described, scopes=_SCOPES)
        if options.get("skip_signature") or os.environ.get("STORAGE_EMULATOR_HOST"):
            return library("google.auth.credentials", "gcs").AnonymousCredentials()
        return auth.default(scopes=_SCOPES)[0]

    def _explain(self, error: Exception) -> tuple[int | None, str]:
        status = 401 if type(error).__module__.startswith("google.auth") else getattr(error, "code", None)
        return status if isinstance(status, int) else None, str(error)

    def _find(self, key: str) -> Stored:
        (blob := self._bucket.blob(key)).reload()
        return Stored(key, blob.size, str(blob.generation), (blob.metadata or {}).get(MARK))

    def _below(self, prefix: str) -> Iterator[Stored]:
        return (Stored(blob.name, blob.size) for blob in self._bucket.list_blobs(prefix=prefix))

    def _download(self, key: str, file: IO[bytes]) -> None:
        # The service unpacks an object that is marked as packed, which is wanted only if its name does not say so.
        self._bucket.blob(key).download_to_file(file, raw_download=key.lower().endswith((".gz", ".gzip")))

    def _upload(self, key: str, file: IO[bytes], metadata: dict[str, str], version: str | None) -> None:
        blob, size = self._bucket.blob(key, chunk_size=_CHUNK_BYTES), file.seek(0, os.SEEK_END)
        blob.metadata = metadata
        blob.upload_from_file(file, rewind=True, size=size, if_generation_match=int(version or 0))

    def _delete(self, key: str) -> None:
        self._bucket.delete_blob(key)

    def _for_delta(self, key: str) -> tuple[str, dict[str, Any]]:
        credentials = self._credentials or self._login()
        if not credentials.valid:
            credentials.refresh(library("google.auth.transport.requests", "gcs").Request())
        return f"gs://{self.url.bucket}/{key}", {
            "google_bearer_token": credentials.token,
            "google_skip_signature": "true" * (not credentials.token),
            "google_base_url": self.options.get("endpoint_url") or os.environ.get("STORAGE_EMULATOR_HOST"),
        }


STORE = Gcs
