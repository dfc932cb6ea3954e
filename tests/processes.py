"""Running code in other processes."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

# Importing these takes seconds, so the fork server does it once. It leaves out svmrs, which reads
# the environment as it is imported.
_SLOW_IMPORTS = ["dask.array", "dask.dataframe", "distributed", "pytest", "sklearn.svm", "oracles"]
_SECONDS = 60


def run_python(code, **environment):
    """What a fresh interpreter prints. It can import the tests' modules."""
    path = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_in_child(code, status=0):
    """The same and quicker, in a process that starts with other libraries and their spare heap."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        child = start_method().Process(target=_execute, args=(textwrap.dedent(code), output))
        child.start()
        child.join(_SECONDS)
        child.kill()
        assert child.exitcode == status
        return output.read_text()


def _execute(code, output):
    with output.open("a") as file, redirect_stdout(file):
        exec(code, {})


@cache
def start_method():
    """The default context. Its fork server is started here, before Dask picks its imports."""
    context = multiprocessing.get_context()
    context.set_forkserver_preload(_SLOW_IMPORTS)
    (first := context.Process()).start()
    first.join()
    return context


@contextmanager
def local_cluster(workers):
    """Worker processes of one thread each, on loopback. A worker that dies is started again."""
    import dask
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    settings = {
        "distributed.worker.multiprocessing-method": start_method().get_start_method(),
        # Otherwise the cluster gives up a worker that is down 15 s after an earlier loss.
        "distributed.deploy.lost-worker-timeout": "1h",
    }
    with (
        # Starting a cluster sets OMP_NUM_THREADS here too.
        mock.patch.dict(os.environ),
        dask.config.set(settings),
        LocalCluster(n_workers=workers, **options) as cluster,
    ):
        yield cluster
