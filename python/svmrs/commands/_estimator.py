"""svm-train's options as an estimator. This loads scikit-learn, so is imported only on use."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from svmrs.commands._console import warn
from svmrs.commands._problem import checked_factor
from svmrs.estimators._base import BaseSVM
from svmrs.estimators._kinds import KINDS


def make_estimator(options: Namespace, formulation: str, **values: object) -> BaseSVM:
    """An unfitted one with the options that are never tuned, and those `values` that it has."""
    estimator = KINDS[formulation]()
    values = {
        "kernel": options.kernel,
        "degree": options.degree,
        "coef0": options.coef0,
        "tol": options.tol,
        "cache_size": options.cache_size,
        "shrinking": bool(options.shrinking),
        "probability": bool(options.probability),
        "random_state": options.seed,
        "n_jobs": options.threads,
        "verbose": not options.quiet and sys.stderr.isatty(),
    } | values
    names = estimator.get_params().keys()
    estimator.set_params(**{k: v for k, v in values.items() if k in names and v is not None})
    return estimator


def class_weight(options: Namespace, classes: Sequence[Any]) -> dict[Any, float] | str | None:
    """The estimator's parameter, from --class-weight or from the -w options."""
    if not classes and (options.weight or options.class_weight):
        warn("class weights are ignored, since they apply only to a classifier of one target")
    if not (classes and options.weight):
        return options.class_weight if classes else None
    named = {
        str(label).lower() if isinstance(label, bool) else str(label): label for label in classes
    }
    factors = dict.fromkeys(classes, 1.0)
    for name, factor in options.weight:
        if name not in named:
            raise ValueError(f"-w names the class {name!r}, but the classes are {list(named)}")
        factors[named[name]] *= checked_factor(name, factor)
    return factors
