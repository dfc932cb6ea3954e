"""What svmrs will use on this machine."""

from numbers import Integral

from svmrs import _core


def show_config() -> None:
    """Print the version, the SIMD level in use and the default number of threads.

    The variable ``SVMRS_SIMD`` caps the level, and ``OMP_NUM_THREADS`` the threads.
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
