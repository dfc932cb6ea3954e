"""What the kernel estimators and the linear ones share."""

from dataclasses import fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin

from svmrs._data.checks import (
    training_samples,
    training_targets,
    validate_spread,
    validate_weights,
)
from svmrs._data.containers import pair_rows
from svmrs._data.frames import naming_columns
from svmrs._data.matrices import Samples, count_samples
from svmrs._data.sources import SpreadSamples
from svmrs._data.types import Features, Floats, KernelFunction
from svmrs._preprocessing import Preprocessor, read_training_columns


class TrainingData(NamedTuple):
    """X as checked and preprocessed, and then everything as the core takes it."""

    X: Features
    samples: Samples | SpreadSamples
    targets: Floats
    weights: Floats | None
    class_weights: list[float] | None


class CommonSVM(AutoRequestMixin, BaseEstimator):
    """A fit works on a copy, so that the estimator stays as it was if the fit fails."""

    _formulation: ClassVar[str]
    # The variables that a fit gives only once they are asked for.
    _learned_later: ClassVar[tuple[str, ...]] = ()

    if TYPE_CHECKING:
        kernel: str | KernelFunction
        preprocess: bool
        probability: bool
        random_state: int | np.random.RandomState | None
        warm_start: bool
        verbose: bool | int
        n_features_in_: int

    def fit(self, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None = None) -> Self:
        """Train on X. If this fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; with ``kernel="precomputed"``, their square kernel matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels or regression targets. For a classifier, several columns are labels that
            a sample can have together, with 1 where it has one and 0 where it does not.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k is the same as k copies of the sample, and a weight of 0 leaves it out.

        Returns
        -------
        self
        """
        X, y, sample_weight = pair_rows(X, y, sample_weight)
        draft = object.__new__(type(self))
        draft.__dict__ = self._unlearned()
        given = set(vars(draft))
        with naming_columns(draft, X, y):
            draft._train(X, y, sample_weight, self if self.warm_start else None)
        draft._mark_learned(given)
        self.__dict__ = draft.__dict__
        return self

    def _train(
        self, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None, last: Self | None
    ) -> None:
        """Sets every fitted attribute, starting from the solution of `last` if it has one."""
        raise NotImplementedError

    @classmethod
    def _kind(cls) -> type[Any]:
        """The one of svmrs's estimators that this class is, or extends."""
        return next(base for base in reversed(cls.__mro__) if "_formulation" in vars(base))

    def _parameters(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self._kind())}

    def _unlearned(self) -> dict[str, object]:
        """The parameters, and whatever else was set on the estimator from outside."""
        learned = vars(self).get("_learned_names", ())
        return {name: value for name, value in vars(self).items() if name not in learned}

    def _mark_learned(self, given: set[str]) -> None:
        """Notes that every variable but those `given` came from the fit, and goes with it."""
        self._learned_names = {*vars(self), *self._learned_later, "_learned_names"} - given

    def _training_data(
        self, X: Features, y: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> TrainingData:
        """Sets the attributes that describe X and y."""
        preprocessor = None
        if self.preprocess:
            columns = read_training_columns(X, self.kernel)
            sample_weight = validate_weights(sample_weight, columns.count)
            preprocessor = Preprocessor.learn(columns, sample_weight, self.kernel)
            X = preprocessor.transform(columns)
        samples: Samples | SpreadSamples
        if isinstance(X, SpreadSamples):
            validate_spread(self, samples := X)
        else:
            X, samples = training_samples(self, X)
        targets, weights, factors = training_targets(self, y, sample_weight, count_samples(X))
        if preprocessor:
            if is_regressor(self):
                preprocessor = preprocessor.with_targets(targets, weights)
                targets = preprocessor.scale_targets(targets)
            self.__dict__.update(preprocessor.input_attributes())
        return TrainingData(X, samples, targets, weights, factors)

    def _encode_targets(
        self, y: ArrayLike | None, count: int, weights: Floats | None
    ) -> tuple[Floats, list[float] | None]:
        """The targets as floats, and each class's factor."""
        raise NotImplementedError

    def _check_switches(self) -> None:
        """Checks the parameters that the core never sees."""
        for name in ("preprocess", "warm_start", "break_ties"):
            if not isinstance(value := getattr(self, name, False), bool | np.bool_):
                raise ValueError(f"{name} must be True or False; got {value!r}")
        if not isinstance(self.verbose, Integral | np.bool_):
            raise ValueError(f"verbose must be True, False or an integer; got {self.verbose!r}")

    def _seed(self) -> int:
        if self._wants_probability() or not isinstance(self.random_state, int | None):
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        return 0

    def _wants_probability(self) -> bool:
        # The string is scikit-learn's default, which comes along when parameters are copied over.
        return bool(self.probability) and str(self.probability) != "deprecated"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = bool(self.preprocess)
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags
