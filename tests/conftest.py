import os

import pytest

# Set before NumPy, Prefect and the S3 client are imported.
os.environ.update(
    OPENBLAS_NUM_THREADS="1",
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
)
for name in ("FUSEBANK_STORE", "PREFECT_API_URL", "PREFECT_API_KEY", "PREFECT_PROFILE", "AWS_PROFILE"):
    os.environ.pop(name, None)


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    """Keep tests out of the user's own cache and Prefect history."""
    os.environ["FUSEBANK_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["PREFECT_HOME"] = str(tmp_path_factory.mktemp("prefect"))
