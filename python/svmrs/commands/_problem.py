"""svm-train's options and a data file, as a problem for the core."""

from argparse import ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from svmrs import _core
from svmrs._data.types import Floats
from svmrs._names import CLASSIFIERS, FORMULATIONS, KERNELS
from svmrs._params import Params, with_values
from svmrs.commands._console import warn
from svmrs.commands._parser import Parser, number, numbered, one_of, whole_number
from svmrs.commands._samples import features, read_data, training_kernel, uses_index_zero
from svmrs.data_files._rows import Rows
from svmrs.selection._grid import Data

if TYPE_CHECKING:
    from svmrs._core import _Matrix

#: The parameters that can be tuned: their options, LIBSVM's default and their meaning.
TUNABLE = {
    "C": (("-c", "--cost"), 1.0, "the cost of an error, for c_svc, epsilon_svr and nu_svr"),
    "gamma": (("-g", "--gamma"), 0.0, "the kernel's gamma"),
    "nu": (("-n", "--nu"), 0.5, "nu, for nu_svc, one_class and nu_svr"),
    "epsilon": (("-p", "--epsilon"), 0.1, "the largest error that costs nothing, for epsilon_svr"),
}
_USUAL_GAMMA = "1 / the largest index; for a table, 1 / (features * their variance)"
_USUAL_TYPE = "c_svc, or epsilon_svr for a table whose target is continuous"
_LIBSVM_CACHE_SIZE = 100.0


def declare_training(parser: Parser, declare_tunable: Callable[[str], None] | None = None) -> None:
    """svm-train's options, but for -v. By default each tunable parameter takes one value."""

    def one_value(name: str) -> None:
        flags, default, meaning = TUNABLE[name]
        help = f"{meaning} (default: {default or _USUAL_GAMMA})"
        parser.add_argument(*flags, dest=name, type=number, default=default, metavar="X", help=help)

    def option(flags: str, convert: Callable[[str], object], default: object, help: str) -> None:
        short, long, value = flags.split()
        help += "" if default is None else " (default: %(default)s)"
        parser.add_argument(short, long, type=convert, default=default, metavar=value, help=help)

    parser.add_argument("data", help="the training data, or - for standard input")
    types, kernels = tuple(FORMULATIONS), tuple(KERNELS)
    option("-s --type TYPE", one_of(types), None, f"{numbered(types)} (default: {_USUAL_TYPE})")
    option("-t --kernel KERNEL", one_of(kernels), "rbf", numbered(kernels))
    for name in TUNABLE:
        (declare_tunable or one_value)(name)
    option("-d --degree N", whole_number(0), 3, "the poly kernel's degree")
    option("-r --coef0 X", number, 0.0, "the constant in the poly and sigmoid kernels")
    declare_weights(parser)
    option("-e --tol X", number, 1e-3, "the stopping tolerance, on the KKT gap")
    option("-m --cache-size MIB", number, None, "the most memory to use for cached kernel values")
    parser.add_switch(
        "-h",
        "shrinking",
        1,
        "use the shrinking heuristic, which changes only the time (default: 1)",
    )
    parser.add_switch("-b", "probability", 0, "fit probabilities too (default: 0)")
    parser.add_argument(
        "--seed",
        type=whole_number(0),
        default=0,
        metavar="N",
        help="the random seed for the folds (default: 0)",
    )
    parser.add_argument(
        "-q", "--quiet", action="store_true", help="print only results and warnings"
    )


def declare_weights(parser: Parser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--class-weight",
        choices=("balanced",),
        help="give every class the same total weight, however few rows it has",
    )
    group.add_argument(
        "-w",
        "--weight",
        action="append",
        nargs=2,
        default=[],
        metavar=("LABEL", "FACTOR"),
        help="multiply one class's cost, for c_svc; also written as in -w-1 5",
    )


def checked_factor(label: str, text: str) -> float:
    if not 0 <= (factor := _weight_number(text)) < np.inf:
        raise ValueError(f"the factor for -w{label} must be finite and at least 0")
    return factor


def _weight_number(text: str) -> float:
    try:
        return number(text)
    except ArgumentTypeError as error:
        raise ValueError(f"argument -w/--weight: {error}") from None


def class_factors(
    labels: list[float], targets: Floats, options: Namespace, formulation: str
) -> list[float]:
    """Each class's factor, from -w or --class-weight. The `targets` are labels."""
    if options.class_weight:
        if not labels:
            warn("--class-weight is ignored, since it applies only to a classifier")
        counts = Counter(targets.tolist())
        return [len(targets) / (len(counts) * max(counts[label], 1)) for label in labels]
    factors = dict.fromkeys(labels, 1.0)
    for name, text in options.weight:
        label, factor = _weight_number(name), checked_factor(name, text)
        if formulation != "c_svc":
            warn(f"-w{label:g} is ignored, since weights apply only to c_svc")
        elif label in factors:
            factors[label] *= factor
        else:
            warn(f"class label {label:g} specified in weight is not found")
    return list(factors.values())


class Problem:
    """The arguments of `_core.fit`, and what it takes to save the result as LIBSVM would."""

    def __init__(self, options: Namespace) -> None:
        rows = read_data(options.data, options.threads)
        self.formulation: str = options.type or "c_svc"
        self.threads: int | None = options.threads
        self.zero_based = uses_index_zero(rows)
        self.largest_index = rows.samples[3] - 1
        self.default_gamma = 1 / max(self.largest_index, 1)
        #: With a precomputed kernel, each sample's place among the kernel's columns, from 0.
        self.places = None
        self.samples: _Matrix
        if options.kernel == "precomputed":
            self.samples, self.places = training_kernel(rows)
        else:
            self.samples = features(rows, zero_based=self.zero_based)
        #: The classes in LIBSVM's order. The targets are places in this list.
        self.labels: list[float] = []
        self.targets = rows.labels
        if self.formulation in CLASSIFIERS:
            self.labels, self.targets = encode_classes(rows, "-s 3 or -s 4")
        factors = class_factors(self.labels, rows.labels, options, self.formulation)
        self.class_weights = factors or None
        self.params = Params(
            formulation=self.formulation,
            kernel=options.kernel,
            degree=options.degree,
            coef0=options.coef0,
            tol=options.tol,
            cache_size=_LIBSVM_CACHE_SIZE if options.cache_size is None else options.cache_size,
            shrinking=bool(options.shrinking),
            seed=options.seed,
        )
        self.choose({name: default for name, (_, default, _) in TUNABLE.items()})

    @property
    def data(self) -> Data:
        """The training set, for cross-validation."""
        return Data(self.samples, self.targets, None, self.class_weights)

    def choose(self, values: Mapping[str, object]) -> None:
        """Sets tunable parameters. A gamma of 0 stands for LIBSVM's default."""
        self.params = with_values(self.params, values)
        self.params["gamma"] = self.params["gamma"] or self.default_gamma


def encode_classes(rows: Rows, regression_flags: str) -> tuple[list[float], _core._Floats]:
    """The labels by first appearance, but +1 before -1, and each sample's place among them."""
    wrong = (rows.labels % 1 != 0) | (rows.labels < -(2**31)) | (rows.labels >= 2**31)
    if wrong.any():
        row = wrong.argmax()
        raise rows.error(
            row,
            f"the class label {rows.labels[row]} is not an integer of 32 bits; number the "
            f"classes, or use {regression_flags} for regression",
        )
    labels, firsts, codes = np.unique(rows.labels, return_index=True, return_inverse=True)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else firsts.argsort()
    return (labels[order] + 0.0).tolist(), order.argsort()[codes].astype(np.float64)
