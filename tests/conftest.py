import os

import pytest

# Set before NumPy, Prefect and the S3 client are imported.
os.environ.update(
    OPENBLAS_NUM_THREADS="1",
    OMP_NUM_THREADS="1",
    PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL",
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    # Until a test starts its own server, a stray S3 request finds nobody on loopback.
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
)
for name in ("FUSEBANK_STORE", "PREFECT_API_URL", "PREFECT_API_KEY", "PREFECT_PROFILE", "AWS_PROFILE"):
    os.environ.pop(name, None)


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    """Keep tests out of the user's own cache and Prefect history."""
    os.environ["FUSEBANK_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))


@pytest.fixture(scope="session")
def s3_server():
    """A real S3 server on loopback, which every client in this process and its children then uses."""
    from tests.s3 import S3Server

    with S3Server() as server:
        os.environ["AWS_ENDPOINT_URL"] = server.endpoint
        yield server


@pytest.fixture
def bucket(s3_server):
    return s3_server.new_store()


@pytest.fixture(params=["disk", "s3"])
def url(request, tmp_path):
    """The address of a new store, once on disk and once in a bucket."""
    return str(tmp_path / "store [1]") if request.param == "disk" else request.getfixturevalue("bucket")
