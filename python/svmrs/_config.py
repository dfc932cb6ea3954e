"""What svmrs will use on this machine."""

import os
import sys
from itertools import pairwise
from numbers import Integral

from svmrs import _core


def _is_capped_by_dask() -> bool:
    """Whether ``OMP_NUM_THREADS=1`` is only left over from starting a local Dask cluster.

    Dask adds it for its workers straight after another variable, unless the user had set it.
    """
    if "distributed.nanny" not in sys.modules or sys.modules["multiprocessing"].parent_process():
        return False
    added = ("MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS") in pairwise(os.environ)
    return added and os.environ["OMP_NUM_THREADS"] == "1"


def fix_default_threads() -> None:
    """Has the core read ``OMP_NUM_THREADS``, which it does only once."""
    hidden = {"OMP_NUM_THREADS": os.environ.pop("OMP_NUM_THREADS")} if _is_capped_by_dask() else {}
    _core.default_threads()
    os.environ.update(hidden)


def show_config() -> None:
    """Print the version, the SIMD level in use and the default number of threads.

    The variable ``SVMRS_SIMD`` caps the level. ``OMP_NUM_THREADS``, as it was when svmrs was
    imported, caps the threads.
    """
    chosen, available = _core.simd_levels()
    print(f"svmrs {_core.__version__}")
    print(f"SIMD: {chosen}")
    print(f"SIMD levels available: {', '.join(available)}")
    print(f"threads: {_core.default_threads()}")


def thread_count(n_jobs: object) -> int | None:
    """The threads that `n_jobs` asks for, by joblib's rule that -2 is all cores but one."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a non-zero integer or None; got {n_jobs!r}")
    count = int(n_jobs)
    return min(count, 2**31) if count > 0 else max(1, _core.default_threads() + 1 + count)
