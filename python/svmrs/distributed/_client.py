"""Finding a cluster to run on."""

from collections.abc import Iterator
from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def current_or_local() -> Iterator[Client]:
    """The current client, or one of a new cluster on loopback that ends with the block."""
    try:
        current = Client.current()
    except ValueError:
        current = None
    if current:
        yield current
        return
    # The workers are threads, so a script needs no guard against being imported again.
    with (
        LocalCluster(
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        yield client
