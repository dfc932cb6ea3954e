import os
from unittest import mock

import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def client():
    """Three worker processes on loopback. A worker that dies is started again."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        # Starting a cluster sets OMP_NUM_THREADS here too.
        mock.patch.dict(os.environ),
        # Otherwise the cluster gives up a worker that is down 15 s after an earlier loss.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=3, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
