"""The core's tables of kernels and formulations, which begin with LIBSVM's in its order."""

from typing import NamedTuple

from svmrs import _core


class KernelTraits(NamedTuple):
    name: str
    #: Those of degree, gamma and coef0 that it reads.
    parameters: list[str]
    is_linear: bool
    #: Whether it is exp(-gamma * distance), as rbf, laplacian and chi2 are.
    is_gaussian: bool
    #: Whether the caller gives its values, so that the samples have no features.
    is_given: bool
    #: Whether it refuses negative values.
    is_non_negative: bool
    #: Whether LIBSVM and scikit-learn's SVMs have it too.
    is_in_libsvm: bool


class Formulation(NamedTuple):
    name: str
    title: str
    #: "classify", "regress" or "detect_novelty".
    purpose: str
    #: Those of C, nu and epsilon that define its problem.
    parameters: list[str]


KERNELS = {row[0]: KernelTraits(*row) for row in _core.kernels()}
FORMULATIONS = {row[0]: Formulation(*row) for row in _core.formulations()}
CLASSIFIERS = tuple(name for name, each in FORMULATIONS.items() if each.purpose == "classify")


def kernel_traits(kernel: object) -> KernelTraits:
    """Those of a `kernel` parameter. What has no name is a callable, or the core refuses it."""
    return KERNELS[kernel if isinstance(kernel, str) and kernel in KERNELS else "precomputed"]
