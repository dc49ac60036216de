"""Amazon S3 and its likes, through boto3."""

from collections.abc import Iterator
from typing import IO, Any

from rowgate.extras import library
from rowgate.stores.base import MARK, Store, Stored

_LOGIN = {name: f"aws_{name}" for name in ("access_key_id", "secret_access_key", "session_token")}
_SESSION = {**_LOGIN, "region": "region_name", "profile": "profile_name"}
_LAST_STEPS = [f"before-parameter-build.s3.{step}" for step in ("PutObject", "CompleteMultipartUpload")]


class S3(Store):
    credentials_advice = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass storage options"

    def _connect(self) -> None:
        boto3, options = library("boto3", "s3"), self.options
        from boto3.s3.transfer import TransferConfig
        from botocore import UNSIGNED
        from botocore.config import Config

        login = {argument: options.get(name) for name, argument in _SESSION.items()}
        self._session = options.get("session") or boto3.Session(**login)
        config = Config(max_pool_connections=32, signature_version=UNSIGNED if options.get("skip_signature") else None)
        self._client = options.get("client") or self._session.client(
            "s3", endpoint_url=options.get("endpoint_url"), config=config
        )
        self._transfer = TransferConfig(preferred_transfer_client="classic")  # the other has no hook for conditions
        self._conditions: dict[tuple[str, str], dict[str, str]] = {}
        for event in _LAST_STEPS:
            self._client.meta.events.register(event, self._add_condition)

    def close(self) -> None:
        for event in _LAST_STEPS:
            self._client.meta.events.unregister(event, self._add_condition)

    def _add_condition(self, params: dict[str, Any], **_: object) -> None:
        """boto3's managed upload takes no conditions, so they join the request that makes the object visible."""
        params.update(self._conditions.get((params["Bucket"], params["Key"]), {}))

    def _explain(self, error: Exception) -> tuple[int | None, str]:
        answer = getattr(error, "response", None) or {}
        status = answer.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return 401 if "Credentials" in type(error).__name__ else status, answer.get("Error", {}).get("Message") or str(
            error
        )

    def _find(self, key: str) -> Stored:
        found = self._client.head_object(Bucket=self.url.bucket, Key=key)
        marks = {name.lower(): value for name, value in found["Metadata"].items()}
        return Stored(key, found["ContentLength"], found["ETag"], marks.get(MARK))

    def _below(self, prefix: str) -> Iterator[Stored]:
        for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self.url.bucket, Prefix=prefix):
            yield from (Stored(found["Key"], found["Size"]) for found in page.get("Contents", ()))

    def _download(self, key: str, file: IO[bytes]) -> None:
        self._client.download_fileobj(self.url.bucket, key, file, Config=self._transfer)

    def _upload(self, key: str, file: IO[bytes], metadata: dict[str, str], version: str | None) -> None:
        self._conditions[self.url.bucket, key] = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        try:
            self._client.upload_fileobj(file, self.url.bucket, key, {"Metadata": metadata}, Config=self._transfer)
        finally:
            del self._conditions[self.url.bucket, key]

    def _delete(self, key: str) -> None:
        self._client.delete_object(Bucket=self.url.bucket, Key=key)

    def _for_delta(self, key: str) -> tuple[str, dict[str, Any]]:
        endpoint = self._client.meta.endpoint_url
        options: dict[str, Any] = {"aws_region": self._region()}
        options["aws_endpoint_url"] = None if endpoint.endswith(".amazonaws.com") else endpoint
        if self.options.get("skip_signature") or not (found := self._session.get_credentials()):
            options["aws_skip_signature"] = "true"
        else:
            login = found.get_frozen_credentials()
            options |= zip(_LOGIN.values(), (login.access_key, login.secret_key, login.token), strict=True)
        return f"s3://{self.url.bucket}/{key}", options

    def _region(self) -> str:
        """boto3 follows a bucket to its region, and deltalake does not."""
        answer = self._client.list_objects_v2(Bucket=self.url.bucket, Prefix=self.url.as_folder, MaxKeys=1)
        found = answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
        return str(found or self._client.meta.region_name)


STORE = S3
