"""What the five estimators share: parameters, fitting, and the fitted attributes."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from svmrs import _core
from svmrs._config import thread_count
from svmrs._data.checks import prediction_samples
from svmrs._data.containers import from_matrix, from_vectors, take, to_csr
from svmrs._data.frames import column_labels, name_the_column
from svmrs._data.matrices import count_samples
from svmrs._data.sources import SpreadSamples
from svmrs._data.types import Features, Floats, KernelFunction
from svmrs._names import kernel_traits
from svmrs._params import Params, select_params
from svmrs._progress import progress_bar
from svmrs._state import STATE_VERSION, FittedState, check_version, learned_attributes
from svmrs._timing import active_timers
from svmrs.estimators._common import CommonSVM
from svmrs.estimators._convergence import warn_if_unconverged
from svmrs.estimators._degeneracy import warn_if_degenerate
from svmrs.exchange._files import save_state
from svmrs.exchange._sklearn import state_to_sklearn

if TYPE_CHECKING:
    from svmrs._core import _Output, _Parts, _Reports


# The attributes that describe the training samples, and not their targets.
_OF_X = {"feature_names_in_", "n_features_in_", "preprocessor_", "shape_fit_"}


class _Pickled(TypedDict):
    version: int
    variables: dict[str, object]
    fitted: FittedState | None


def _decision_sign(classes: int) -> float:
    """A positive value means the first class to LIBSVM, but the second of two to scikit-learn."""
    return -1.0 if classes == 2 else 1.0


# A dataclass writes the constructor that scikit-learn expects: one that only stores its arguments.
@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVM(CommonSVM):
    """Predictions come from an immutable model in the core; the fitted attributes are copies."""

    kernel: str | KernelFunction = "rbf"
    degree: int = 3
    gamma: str | float = "scale"
    coef0: float = 0.0
    preprocess: bool = False
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = _core.DEFAULT_CACHE_SIZE
    probability: bool = False
    random_state: int | np.random.RandomState | None = None
    max_iter: int = -1
    max_time: float | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    verbose: bool | int = False

    _learned_later: ClassVar[tuple[str, ...]] = ("estimators_", "support_vectors_")

    if TYPE_CHECKING:
        # The checks of X set it.
        n_features_in_: int = field(init=False)

    def _train(
        self, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None, last: Self | None
    ) -> None:
        params = self._core_params()
        X, samples, targets, weights, class_weights = self._training_data(X, y, sample_weight)
        count = count_samples(X)
        with progress_bar(type(self).__name__, show=bool(self.verbose)) as on_progress:
            model = _core.fit(
                samples,
                targets,
                params,
                weights=weights,
                class_weights=class_weights,
                earlier=None if last is None else vars(last).get("_model"),
                threads=thread_count(self.n_jobs),
                on_progress=on_progress,
                timers=active_timers.get(),
            )
            self.shape_fit_ = getattr(X, "shape", (count,))
            self._adopt(model)
            if on_progress:
                on_progress(int(not self.fit_status_), 1, self.kkt_gap_, 0, len(self.support_))
        weighted = count if weights is None else int(np.count_nonzero(weights))
        # That gamma gives a typical pair of rows a kernel value far from 0, whatever their scale.
        if self.gamma != "scale":
            warn_if_degenerate(model, X, self.support_, weighted, is_scaled=self.preprocess)
        if callable(self.kernel):
            self._callable = self.kernel, take(X, self.support_)
        if self.fit_status_:
            at_hand = self.support_vectors_ if isinstance(X, SpreadSamples) else X
            warn_if_unconverged(self, model.reports(), at_hand)

    def _core_params(self) -> Params:
        """The parameters for the core, which checks those that it reads."""
        self._check_switches()
        params = select_params(vars(self))
        params["formulation"], params["seed"] = self._formulation, self._seed()
        if not self._wants_probability():
            params["probability"] = False
        return params

    def _adopt(self, model: _core.Model) -> None:
        """Sets the attributes that derive from a model."""
        parts, reports = model.parts(), model.reports()
        sign = _decision_sign(len(parts["labels"]))
        lines = len(parts["intercepts"]) if model.has_outputs else max(len(parts["labels"]) - 1, 1)
        self._model = model
        self._sparse = model.is_sparse
        self._gamma = parts["gamma"]
        self._is_linear = parts["kernel"] == "linear"
        self._is_calibrated = parts["calibration"] is not None
        self.support_ = parts["support"].astype(np.int32)
        self.n_support_ = np.array(parts["counts"], dtype=np.int32)
        self.dual_coef_ = sign * parts["coefficients"].reshape(lines, len(self.support_))
        if self._sparse:
            self.dual_coef_ = to_csr(self.dual_coef_)
        self.intercept_ = sign * parts["intercepts"] + 0.0
        # A model that another program trained has no reports.
        self.kkt_gap_, self.objective_, self.fit_status_ = np.nan, np.nan, 0
        self.n_iter_: int | NDArray[np.int64] = 0
        if model.has_reports:
            self.kkt_gap_ = float(reports["gap"].max())
            self.objective_ = float(reports["objective"].sum())
            self.fit_status_ = int((reports["stop"] != "converged").any())
            self.n_iter_ = int(reports["steps"][0])
        self._adopt_particulars(parts, reports)

    def _adopt_particulars(self, parts: _Parts, reports: _Reports) -> None:
        """Sets the attributes that only this kind of estimator has."""
        raise NotImplementedError

    def _fitted_model(self) -> _core.Model:
        if "_model" not in self.__dict__:
            check_is_fitted(self, "_model")
        return self._model

    def _apply(self, X: Features, output: _Output) -> Floats:
        model = self._fitted_model()
        _, samples = prediction_samples(self, X, self.__dict__.get("_callable"), model.any_width)
        try:
            return model.apply(samples, output, thread_count(self.n_jobs), active_timers.get())
        except ValueError as error:
            name_the_column(error, self, column_labels(X))
            raise

    def _probabilities(self, X: Features) -> Floats:
        self._fitted_model()
        if not self._is_calibrated:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False, or when the "
                "fit warned that it could not calibrate; pass probability=True, and fit again"
            )
        return self._apply(X, "probabilities")

    @cached_property
    def support_vectors_(self) -> Any:
        """The support vectors' features."""
        return from_vectors(self._fitted_model().vectors())

    @cached_property
    def estimators_(self) -> list[Self]:
        """With several outputs or one-vs-rest, each function as a fitted estimator of its own."""
        if not self._fitted_model().has_outputs:
            raise AttributeError(
                "estimators_ exists only after a fit on several columns of y, or on more than "
                "two classes with multi_class='ovr'"
            )
        whole, order = self._fitted_state(), np.argsort(self.support_)
        estimators = []
        for index in range(len(self.intercept_)):
            model, function = self._model.output(index), whole["callable"]
            if function:
                places = np.searchsorted(self.support_, model.parts()["support"], sorter=order)
                function = function[0], take(function[1], order[places])
            attributes = {name: whole["attributes"][name] for name in _OF_X & set(vars(self))}
            parameters, own = self._output_particulars(index)
            estimator = object.__new__(type(self))
            estimator.__dict__ = self._unlearned() | parameters
            estimator._restore(
                {"model": model, "attributes": attributes | own, "callable": function}
            )
            estimators.append(estimator)
        return estimators

    def _output_particulars(self, index: int) -> tuple[dict[str, object], dict[str, object]]:
        """The parameters and the attributes in which one of `estimators_` differs from this."""
        raise NotImplementedError

    @property
    def coef_(self) -> Any:
        """With the linear kernel, each decision function's weights. Changing them has no effect."""
        if self.kernel != "linear" or not vars(self).get("_is_linear", True):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = from_matrix(self._fitted_model().weights(thread_count(self.n_jobs)))
        weights = weights * _decision_sign(len(self.n_support_))
        if isinstance(weights, np.ndarray):
            weights.flags.writeable = False
        return weights

    def save(self, path: str | PathLike[str], format: Literal["svmrs", "libsvm"] = "svmrs") -> None:
        """Write the fitted estimator to a file, for `svmrs.load`.

        If that fails or the process is killed, an earlier file at `path` stays whole.

        Parameters
        ----------
        path : str or path-like
            The file to write. A name that ends in ``.gz``, ``.bz2``, ``.xz`` or ``.zst`` is
            compressed.
        format : {"svmrs", "libsvm"}, default="svmrs"
            "svmrs" holds everything but a callable kernel, which is passed again to `svmrs.load`.
            "libsvm" is LIBSVM's text at full precision. It has no training parameters, and refuses
            what LIBSVM lacks: other kernels, labels other than integers, several outputs,
            one-vs-rest, preprocessing, `break_ties` and feature names.
        """
        save_state(self._fitted_state(), self._formulation, self._parameters(), path, format)

    def to_sklearn(self, n_features: int | None = None) -> Any:
        """Convert to a fitted estimator of ``sklearn.svm``, for exporters such as skl2onnx.

        Parameters
        ----------
        n_features : int, default=None
            The data's number of features. It is needed only for a model from a LIBSVM file, which
            may have fewer.

        Returns
        -------
        SVC, NuSVC, SVR, NuSVR or OneClassSVM of scikit-learn
        """
        state, parameters = self._fitted_state(), self.get_params(deep=False)
        return state_to_sklearn(state, self._kind().__name__, parameters, n_features)

    def to_onnx(self, n_features: int | None = None) -> Any:
        """Convert to an ONNX graph, with any preprocessing. It needs the extra ``onnx``.

        Parameters
        ----------
        n_features : int, default=None
            The data's number of features. It is needed only for a model from a LIBSVM file, which
            may have fewer.

        Returns
        -------
        onnx.ModelProto
            A model that was fitted on an array takes one float32 matrix, ``X``, and one that was
            fitted on a table takes each column by its name. The outputs are ``prediction`` and, if
            the estimator has them, ``decision_values`` and ``probabilities``.
        """
        from svmrs._onnx import to_onnx

        return to_onnx(self, n_features)

    def _knows_training_parameters(self) -> bool:
        """False if it came from a LIBSVM file, and so has defaults in their place."""
        return self._fitted_model().has_reports or hasattr(self, "shape_fit_")

    def _fitted_state(self) -> FittedState:
        return {
            "model": self._fitted_model(),
            "attributes": learned_attributes(vars(self)),
            "callable": vars(self).get("_callable"),
        }

    def _restore(self, state: FittedState) -> None:
        """Makes an unfitted estimator the fitted one that had this state."""
        given = set(vars(self))
        # Before `_adopt`, which reads the preprocessor, and after it, to take precedence.
        self.__dict__.update(state["attributes"])
        self._adopt(state["model"])
        self.__dict__.update(state["attributes"])
        if state["callable"]:
            self._callable = state["callable"]
        self._mark_learned(given)

    def __getstate__(self) -> _Pickled:
        fitted = self._fitted_state() if "_model" in vars(self) else None
        return {"version": STATE_VERSION, "variables": self._unlearned(), "fitted": fitted}

    def __setstate__(self, state: _Pickled) -> None:
        check_version(state["version"], "this pickle")
        self.__dict__.update(state["variables"])
        if state["fitted"]:
            self._restore(state["fitted"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.positive_only = kernel_traits(self.kernel).is_non_negative
        return tags
