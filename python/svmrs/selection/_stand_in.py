"""An estimator that answers from held-out values, so that any scorer can be given those."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

from svmrs import _core
from svmrs._data.types import Features, Floats
from svmrs.estimators._base import BaseSVM

if TYPE_CHECKING:
    from svmrs._core import _Output, _Purpose

_PRIVATE_RESULTS = ("_gamma", "_sparse", "_is_calibrated")


def stand_in(
    template: BaseSVM,
    changes: Mapping[str, object],
    purpose: _Purpose,
    test_set: Features,
    look_up: Callable[[_Output], Floats | None],
    fit: Callable[[], BaseSVM],
) -> BaseSVM:
    """A copy of `template` with some variables changed, which seems to be fitted.

    Its output for `test_set` comes from `look_up`. If that gives None, or if it is asked for a
    fitted attribute or about other samples, it turns to the estimator that `fit` returns.
    """
    kind: type = type(template)
    estimator: BaseSVM = object.__new__(_stand_in_class(kind))
    estimator.__dict__.update(vars(template), **changes)
    estimator.__dict__.update(_test_set=test_set, _look_up=look_up, _fit_on_fold=fit)
    estimator.__dict__["_model"] = _DeferredModel(purpose, lambda: fit()._fitted_model())
    return estimator


class _StandIn:
    _test_set: Features
    _look_up: Callable[[_Output], Floats | None]
    _fit_on_fold: Callable[[], BaseSVM]

    def _apply(self, X: Features, output: _Output) -> Floats:
        if X is self._test_set and (values := self._look_up(output)) is not None:
            return values
        fitted = self._fit_on_fold()
        values = fitted._apply(X, output)
        # The caller looks for a preprocessor among the stand-in's own variables, and finds none.
        preprocessor = vars(fitted).get("preprocessor_")
        return preprocessor.restore_targets(values) if preprocessor else values

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __getattr__(self, name: str) -> object:
        if (name.endswith("_") and not name.endswith("__")) or name in _PRIVATE_RESULTS:
            return getattr(self._fit_on_fold(), name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class _DeferredModel:
    """It knows enough of a model to shape its predictions, and makes it for anything else."""

    def __init__(self, purpose: _Purpose, make: Callable[[], _core.Model]) -> None:
        self.purpose, self._make = purpose, make
        self.has_outputs = purpose in ("one_vs_rest", "multilabel", "multi_regress")

    def __getattr__(self, name: str) -> object:
        return getattr(self._make(), name)


@cache
def _stand_in_class(base: type) -> type:
    return type(base.__name__, (_StandIn, base), {})
