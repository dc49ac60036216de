import os

import buckets
import pytest
import servers


@pytest.fixture(autouse=True)
def _no_real_cloud(monkeypatch, tmp_path):
    for name in os.environ:
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="session")
def moto():
    with servers.moto() as address:
        yield address


@pytest.fixture(scope="session")
def azurite():
    with servers.azurite() as address:
        yield address


@pytest.fixture(scope="session")
def gcs_emulator():
    with servers.gcs_emulator() as address:
        yield address


@pytest.fixture
def s3(moto):
    return buckets.S3(moto)


@pytest.fixture
def azure(azurite):
    return buckets.Azure(azurite)


@pytest.fixture
def gcs(gcs_emulator):
    return buckets.Gcs(gcs_emulator)


@pytest.fixture(params=["s3", "azure", "gcs"])
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["s3", "azure"])
def strict_bucket(request):
    """Google's emulator honours no conditions on writes, and lacks the API that deltalake speaks."""
    return request.getfixturevalue(request.param)
