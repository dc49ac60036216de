"""A new bucket in each cloud's emulator, and its objects as that cloud's own client sees them."""

import itertools

from servers import PASSWORD

_NUMBERS = itertools.count()


class Bucket:
    def __init__(self):
        self.name = f"bucket{next(_NUMBERS)}"

    def url(self, key=""):
        return f"{self.scheme}://{self.name}/{key}"

    def write(self, key, content):
        self.put(key, content.encode() if isinstance(content, str) else content)
        return self.url(key)


class S3(Bucket):
    scheme = "s3"

    def __init__(self, address):
        import boto3

        super().__init__()
        login = {"aws_access_key_id": "shop", "aws_secret_access_key": PASSWORD}
        self.options = {**login, "aws_endpoint_url": address, "aws_region": "us-east-1"}
        self.environment = {name.upper(): value for name, value in self.options.items()}
        self.client = boto3.client("s3", endpoint_url=address, region_name="us-east-1", **login)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def read(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def names(self):
        return sorted(found["Key"] for found in self.client.list_objects_v2(Bucket=self.name).get("Contents", ()))


class Azure(Bucket):
    scheme = "az"

    def __init__(self, address):
        from azure.storage.blob import ContainerClient

        super().__init__()
        self.options, self.environment = {"connection_string": address}, {"AZURE_STORAGE_CONNECTION_STRING": address}
        self.settings = dict(part.split("=", 1) for part in address.split(";") if part)
        self.client = ContainerClient.from_connection_string(address, self.name)
        self.client.create_container()

    def put(self, key, content):
        self.client.upload_blob(key, content, overwrite=True)

    def read(self, key):
        return self.client.download_blob(key).readall()

    def names(self):
        return sorted(self.client.list_blob_names())


class Gcs(Bucket):
    scheme = "gs"

    def __init__(self, address):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud import storage

        super().__init__()
        self.options = {"endpoint_url": address, "skip_signature": "true"}
        self.environment = {"STORAGE_EMULATOR_HOST": address}
        client = storage.Client("shop", AnonymousCredentials(), client_options={"api_endpoint": address})
        self.client = client.create_bucket(self.name)

    def put(self, key, content):
        self.client.blob(key).upload_from_string(content)

    def read(self, key):
        return self.client.blob(key).download_as_bytes()

    def names(self):
        return sorted(blob.name for blob in self.client.list_blobs())
