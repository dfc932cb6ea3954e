import pytest
from distributed import Client
from processes import local_cluster


@pytest.fixture(scope="module")
def client():
    with local_cluster(3) as cluster, Client(cluster, set_as_default=False) as client:
        yield client
