"""What the kernel estimators and the linear ones share."""

from numbers import Integral
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin

from svmrs._data.checks import training_samples, training_targets, validate_spread, validate_weights
from svmrs._data.containers import pair_rows
from svmrs._data.labels import exact_array, for_scikit_learn
from svmrs._data.matrices import Samples, count_samples
from svmrs._data.sources import SpreadSamples
from svmrs._data.types import Features, Floats, KernelFunction, Predictor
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

    # The variables that a fit gives only once they are asked for.
    _learned_later: ClassVar[tuple[str, ...]] = ()

    if TYPE_CHECKING:
        kernel: str | KernelFunction
        preprocess: bool
        probability: bool
        random_state: int | np.random.RandomState | None
        verbose: bool | int
        n_features_in_: int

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

    def _offers_probability(self) -> bool:
        if not self._wants_probability():
            raise AttributeError(
                "predict_proba is not available when probability=False; pass probability=True, "
                "and fit again"
            )
        return True


def accuracy(classifier: Predictor, X: Features, y: ArrayLike, weights: ArrayLike | None) -> float:
    """Of its predictions, with labels compared exactly."""
    X, y, weights = pair_rows(X, y, weights)
    labels = for_scikit_learn(exact_array(y), classifier.predict(X))
    return float(accuracy_score(*labels, sample_weight=weights))
