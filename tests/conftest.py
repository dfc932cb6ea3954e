import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

# A shell's background jobs ignore Ctrl-C, and so would these tests and the processes they start.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Without cached bytecode, each process that a test starts compiles SciPy and scikit-learn again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _oracles_on_one_thread():
    """LIBSVM's and BLAS's threads spin as they wait, which is very slow when cores are busy."""
    with threadpool_limits(1):
        yield
