"""What LinearSVC and LinearSVR share: fitting, the weights, and applying them."""

import warnings
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svmrs import _core
from svmrs._config import thread_count
from svmrs._data.checks import prediction_samples
from svmrs._data.containers import from_matrix, is_sparse
from svmrs._data.frames import column_labels, name_the_column
from svmrs._data.matrices import Matrix, to_matrix
from svmrs._data.sources import SpreadSamples
from svmrs._data.types import Features, Floats
from svmrs._progress import progress_bar
from svmrs._timing import active_timers
from svmrs.estimators._common import CommonSVM
from svmrs.linear._path import core_targets

if TYPE_CHECKING:
    from svmrs._core import _Output
    from svmrs._core.linear import _LinearParts, _Report


def _flat(values: Floats) -> Floats:
    """By columns. An array that has come from another process may not be aligned."""
    flat = np.asarray(values, float).ravel("F")
    return flat if flat.flags.aligned else flat.copy()


@dataclass(kw_only=True, repr=False, eq=False)
class BaseLinear(CommonSVM):
    """Predictions come from `coef_` and `intercept_`, as they are at the time."""

    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    preprocess: bool = False
    tol: float = 1e-4
    dual: bool | str = "auto"
    random_state: int | np.random.RandomState | None = None
    max_iter: int = -1
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool | int = False

    # Not a parameter: the checks of X and the preprocessing ask for it.
    kernel = "linear"

    def _train(
        self, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None, last: Self | None
    ) -> None:
        params = self._core_params()
        data = self._training_data(X, y, sample_weight)
        targets = core_targets(data.targets, data.weights, data.class_weights)
        earlier = last._parts() if last is not None and "coef_" in vars(last) else None
        with progress_bar(type(self).__name__, show=bool(self.verbose), has_vectors=False) as draw:
            if isinstance(shards := data.samples, SpreadSamples):
                parts, reports = _core.linear.fit_shards(
                    shards, shards.shape[1], targets, params, earlier=earlier, on_progress=draw
                )
            else:
                parts, reports = _core.linear.fit(
                    cast("Matrix", data.samples),
                    targets,
                    params,
                    earlier=earlier,
                    threads=thread_count(self.n_jobs),
                    on_progress=draw,
                    timers=active_timers.get(),
                )
            self._adopt(parts)
            self._adopt_reports(reports)
            if draw:
                draw(int(not self.fit_status_), 1, self.duality_gap_, 0, 0)
        if self.fit_status_:
            warnings.warn(self._shortfall(reports), ConvergenceWarning, stacklevel=3)

    def _core_params(self) -> dict[str, object]:
        """The parameters for the core, which checks those that it reads."""
        self._check_switches()
        if not (isinstance(self.dual, bool | np.bool_) or self.dual == "auto"):
            raise ValueError(f"dual must be 'auto', True or False; got {self.dual!r}")
        return {**vars(self), "seed": self._seed()}

    def _adopt(self, parts: _LinearParts) -> None:
        """Sets the attributes that hold a model."""
        intercepts = parts["intercepts"]
        self.coef_: Any = parts["weights"].reshape(-1, len(intercepts)).T
        self.intercept_: Any = intercepts if self.fit_intercept or intercepts.any() else 0.0

    def _adopt_reports(self, reports: list[_Report]) -> None:
        stops, iterations, objectives, gaps = zip(*reports, strict=True)
        self.n_iter_: int = max(iterations)
        self.objective_: float = sum(objectives)
        self.duality_gap_: float = max(gaps)
        self.fit_status_ = int(set(stops) != {"converged"})

    def _shortfall(self, reports: list[_Report]) -> str:
        stop, _, _, gap = max((it for it in reports if it[0] != "converged"), key=lambda it: it[3])
        reason = (
            "float64 cannot resolve a smaller gap at this problem's scale. Scale the features, "
            "as preprocess=True does, lower C, or raise tol"
        )
        if stop in ("max_iter", "max_time"):
            reason = (
                f"it reached {stop}={getattr(self, stop)}. Raise {stop}, or fit again with "
                "warm_start=True to continue"
            )
        return (
            f"The solver stopped early with a relative duality gap of {gap:.3g} (tol={self.tol}): "
            f"{reason}."
        )

    def _weights(self) -> tuple[Floats, Floats]:
        """For each feature in turn, its weight in each function; and each function's intercept."""
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        coef, intercepts = self.coef_, self.intercept_
        if type(coef) is not np.ndarray:
            coef = coef.toarray() if is_sparse(coef) else np.asarray(coef)
        count = len(coef) if coef.ndim == 2 else 1
        if type(intercepts) is not np.ndarray or intercepts.shape != (count,):
            intercepts = np.full(count, intercepts)
        return _flat(coef), _flat(intercepts)

    def _parts(self) -> _LinearParts:
        """The model, with each class's place as its label."""
        weights, intercepts = self._weights()
        return {
            "weights": weights,
            "intercepts": intercepts,
            "labels": [],
            "is_multilabel": False,
            "sigmoids": [],
        }

    def _samples(self, X: Features) -> Matrix:
        variables = self.__dict__
        if "n_features_in_" not in variables:
            # The weights were set by hand.
            self.n_features_in_ = np.shape(self.coef_)[-1]
        if "_any_width" not in variables:
            return cast("Matrix", prediction_samples(self, X, None, any_width=False)[1])
        # A LIBLINEAR model has no weights for the features that its data lacked.
        table = from_matrix(cast("Matrix", prediction_samples(self, X, None, any_width=True)[1]))
        table = table[:, : self.n_features_in_]
        if is_sparse(table):
            cast("Any", table).resize(table.shape[0], self.n_features_in_)
        return to_matrix(table)

    def _decide(self, X: Features) -> Floats:
        """A row of decision values for each sample."""
        weights, intercepts = self._weights()
        threads = None if self.n_jobs is None else thread_count(self.n_jobs)
        values = _core.linear.decisions(self._samples(X), weights, intercepts, threads)
        return values.reshape(-1, len(intercepts))

    def _apply(self, X: Features, output: _Output) -> Floats:
        """Every prediction comes through here, so that a search can give held-out values."""
        try:
            return self._probabilities(X) if output == "probabilities" else self._decide(X)
        except ValueError as error:
            name_the_column(error, self, column_labels(X))
            raise

    def _probabilities(self, X: Features) -> Floats:
        raise NotImplementedError

    def save(
        self, path: str | PathLike[str], format: Literal["svmrs", "liblinear"] = "svmrs"
    ) -> None:
        """Write the fitted estimator to a file, for `svmrs.load`.

        If that fails or the process is killed, an earlier file at `path` stays whole.

        Parameters
        ----------
        path : str or path-like
            The file to write. A name that ends in ``.gz``, ``.bz2``, ``.xz`` or ``.zst`` is
            compressed.
        format : {"svmrs", "liblinear"}, default="svmrs"
            "svmrs" holds everything. "liblinear" is LIBLINEAR's text at full precision. It refuses
            labels other than integers, several outputs, probabilities, preprocessing and feature
            names.
        """
        from svmrs.linear._exchange import save

        save(self, path, format)

    def to_sklearn(self) -> Any:
        """Convert to a fitted estimator of ``sklearn.svm``. Those have no probabilities.

        Returns
        -------
        LinearSVC or LinearSVR of scikit-learn
        """
        from svmrs.linear._exchange import to_sklearn

        return to_sklearn(self)

    def to_onnx(self, n_features: int | None = None) -> Any:
        """Convert to an ONNX graph, with any preprocessing. It needs the extra ``onnx``.

        Parameters
        ----------
        n_features : int, default=None
            The data's number of features. It is needed only for a model from a LIBLINEAR file,
            which may have fewer.

        Returns
        -------
        onnx.ModelProto
            Its first output is what `predict` gives.
        """
        from svmrs.linear._exchange import to_kernel_estimator

        return to_kernel_estimator(self).to_onnx(n_features)
