"""Checks of the path that a call takes, and that it changes nothing but time and memory."""

from contextlib import contextmanager
from pathlib import Path

from numpy.testing import assert_array_equal
from oracles import dense, values_of
from svmrs import _core


@contextmanager
def asserting(*events, without=(), **forced):
    """Forces strategies, and checks what the calls inside did and did not do."""
    with _core.Experiment(**forced) as experiment:
        yield
    assert set(events) <= experiment.trace.keys()
    assert not set(without) & experiment.trace.keys()


def assert_identical(first, second, X):
    assert_array_equal(first.support_, second.support_)
    assert_array_equal(dense(first.dual_coef_), dense(second.dual_coef_))
    assert_array_equal(first.intercept_, second.intercept_)
    assert_array_equal(values_of(first, X), values_of(second, X))


def peak_growth(work):
    """The MiB by which the resident memory's peak rises while `work` runs, on Linux."""

    def megabytes(field):
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    work()
    return megabytes("VmHWM") - before
