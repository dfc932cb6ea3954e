"""What the cross-validated estimators share: the search, its results and the refit."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import Field, dataclass, field, fields
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin, MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from svmrs._data.checks import validate_weights
from svmrs._data.containers import pair_rows
from svmrs._data.labels import exact_array, for_scikit_learn
from svmrs._data.types import Features, Labels
from svmrs.estimators._base import BaseSVM
from svmrs.estimators._docs import with_method_docs
from svmrs.selection._axes import Axis, Explored, GridEdgeWarning
from svmrs.selection._cross_validation import CrossValidation
from svmrs.selection._prepared import Prepared, warn_of_unconverged
from svmrs.selection._routing import Metadata, route
from svmrs.selection._scoring import Scoring, list_splits


class Splitter(Protocol):
    """One of scikit-learn's cross-validators."""

    @property
    def split(self) -> Callable[..., Iterable[tuple[ArrayLike, ArrayLike]]]: ...


_SEARCHED = ("C", "gamma", "epsilon")
# The plain estimator's parameters that mean nothing to many fits at once.
_FOR_ONE_FIT = ("warm_start",)


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSearch(AutoRequestMixin, BaseEstimator):
    """Predictions come from `best_estimator_`."""

    cv: int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None = None
    scoring: str | Callable[..., float] | None = None
    refit: bool = True

    _estimator_class: ClassVar[type[BaseSVM]]
    _prepared_class: ClassVar[type[Prepared]] = Prepared
    # What routes metadata in place of a `scoring` of None, if the estimator has no `score`.
    _default_scoring: ClassVar[str | None] = None
    # The splitter requests them, if it uses them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    if TYPE_CHECKING:
        best_estimator_: BaseSVM = field(init=False)

        # `with_estimator_parameters` adds fields that a type checker cannot see.
        def __init__(self, **parameters: object) -> None: ...

    @with_method_docs
    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: object,
    ) -> Self:
        """Score the grid, and train on all of X at its best point.

        If this fails or is interrupted, the estimator stays as it was. Inside
        ``joblib.parallel_config(backend="dask")``, the grid is scored on the cluster's workers.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The samples; with ``kernel="precomputed"``, their square kernel matrix.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels or regression targets.
        {fit_metadata}

        Returns
        -------
        self
            The fitted search.
        """
        params |= {"sample_weight": sample_weight, "groups": groups}
        X, y, *values = pair_rows(X, y, *params.values())
        validation = self._prepare(X, y, self.scoring, dict(zip(params, values, strict=True)))
        found = validation.explore(self._axes())
        self._adopt(validation, found)
        return self

    def _axes(self) -> dict[str, Axis]:
        return {name: getattr(self, f"{name}s", None) for name in _SEARCHED}

    def _prepare(
        self,
        X: Features,
        y: ArrayLike,
        scoring: str | Callable[..., float] | None,
        metadata: Metadata,
        is_trained_on: NDArray[np.bool_] | None = None,
    ) -> CrossValidation:
        """Checks the parameters and the data, and makes the splits."""
        if not isinstance(self.refit, bool | np.bool_):
            raise ValueError(f"refit must be True or False; got {self.refit!r}")
        if isinstance(scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one name or one callable; got {scoring!r}")
        estimator = self._plain_estimator()
        scorer = check_scoring(estimator, scoring)
        routed = route(self, "fit", scorer, metadata)
        weights = routed.sample_weight
        if is_trained_on is not None and not is_trained_on.all():
            given = validate_weights(weights, len(is_trained_on))
            weights = is_trained_on * (1.0 if given is None else given)
        job = self._prepared_class(estimator, X, y, weights)
        if "groups" in routed.splitter:
            routed.splitter["groups"] = exact_array(routed.splitter["groups"], "groups")
        if (given := routed.scorer.get("sample_weight")) is not None:
            checked = job.weights if given is weights else validate_weights(given, job.count)
            routed.scorer["sample_weight"] = checked
        (labels,) = for_scikit_learn(job.y)
        splitter = check_cv(self.cv, labels, classifier=not is_regressor(self))
        splits = list_splits(splitter.split(job.X, labels, **routed.splitter), job.count)
        own_score = "r2" if is_regressor(self) else "accuracy" if is_classifier(self) else None
        is_default = scoring in (None, own_score) and routed.scorer.keys() <= {"sample_weight"}
        scored = Scoring(scorer, routed.scorer, is_default)
        return CrossValidation(type(self).__name__, X, job, splits, scored)

    def _adopt(self, validation: CrossValidation, found: Explored, **attributes: object) -> None:
        """Warns and refits, and only then replaces the fitted attributes."""
        results, job, best = _tabulate(found), validation.job, found.points[found.best]
        warn_of_unconverged(validation.unconverged, stacklevel=4)
        for edge in found.edges:
            is_given = self._axes()[edge.name] is not None
            remedy = f"Extend {edge.name}s, or leave it as None to have the search do so."
            if not is_given:
                remedy = f"Scale the features, or pass {edge.name}s that go further."
            warnings.warn(f"{edge} {remedy}", GridEdgeWarning, stacklevel=3)
        if self.refit:
            estimator = job.fit(self._plain_estimator().set_params(**best), validation.X)
            attributes |= {"best_estimator_": estimator, "n_iter_": estimator.n_iter_}
        known = {**job.inputs, **vars(job.estimator)}
        names = known.keys() & {"classes_", "n_features_in_", "feature_names_in_"}
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.update({name: known[name] for name in names}, **attributes)
        self.cv_results_, self.scorer_ = results, validation.scoring.scorer
        self.n_splits_, self.best_index_, self.best_params_ = (
            len(validation.splits),
            found.best,
            best,
        )
        self.best_score_ = float(results["mean_test_score"][found.best])

    def _plain_estimator(self) -> BaseSVM:
        """An unfitted one, with the parameters that are not searched."""
        names = [each.name for each in _shared_fields(self._estimator_class)]
        return self._estimator_class(**{name: getattr(self, name) for name in names})

    def _wants_probability(self) -> bool:
        return self._plain_estimator()._wants_probability()

    def _best(self) -> BaseSVM:
        check_is_fitted(self)
        if not hasattr(self, "best_estimator_"):
            raise AttributeError(
                "the search has no model to predict with, because refit=False; fit it again with "
                "refit=True"
            )
        return self.best_estimator_

    @property
    def coef_(self) -> Any:
        """With the linear kernel, the features' weights in `best_estimator_`."""
        return self._best().coef_

    @property
    def intercept_(self) -> Any:
        """The intercepts of `best_estimator_`."""
        return self._best().intercept_

    @property
    def support_(self) -> Any:
        """The indices in X of the support vectors of `best_estimator_`."""
        return self._best().support_

    @with_method_docs
    def predict(self, X: Features) -> Labels:
        """Predict with `best_estimator_`.

        {samples}

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels or regression values.
        """
        predictions: Labels = self._best().predict(X)
        return predictions

    @with_method_docs
    def score(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> float:
        """Score `best_estimator_` by `scoring`: by default, accuracy or R^2.

        {samples}
        y : array-like of shape (n_samples,)
            The true labels or targets.
        {score_metadata}

        Returns
        -------
        float
            The score; higher is better.
        """
        estimator = self._best()
        X, y, sample_weight = pair_rows(X, y, sample_weight)
        routed = route(self, "score", self.scorer_, params | {"sample_weight": sample_weight})
        return float(self.scorer_(estimator, X, exact_array(y), **routed.scorer))

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe what the fits, the splitter and the scorer request.

        `set_fit_request` and `set_score_request` stand for those of the plain estimator.

        Returns
        -------
        MetadataRouter
        """
        estimator, own = self._plain_estimator(), self._get_metadata_request()
        estimator._metadata_request = own
        to_scorer = MethodMapping().add(caller="fit", callee="score")
        scoring = self._default_scoring if self.scoring is None else self.scoring
        # A search that declines weights in `score` declines them for any scorer.
        if self.scoring is None or own.score.requests.get("sample_weight") is not False:
            to_scorer.add(caller="score", callee="score")
        return (
            MetadataRouter(owner=self)
            .add(
                estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
            )
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(scorer=check_scoring(estimator, scoring), method_mapping=to_scorer)
        )

    def save(self, path: str | PathLike[str], format: Literal["svmrs", "libsvm"] = "svmrs") -> None:
        """Save `best_estimator_`. To keep the scores too, pickle the search.

        Parameters
        ----------
        path : str or path-like
            The file, for `svmrs.load`.
        format : {"svmrs", "libsvm"}, default="svmrs"
            As for `SVC.save`.
        """
        self._best().save(path, format)

    def to_sklearn(self) -> Any:
        """Convert `best_estimator_` to an estimator of ``sklearn.svm``.

        Returns
        -------
        SVC, SVR or OneClassSVM of scikit-learn
            Fitted, with the same decision function.
        """
        return self._best().to_sklearn()

    def to_onnx(self) -> Any:
        """Convert `best_estimator_` to an ONNX graph.

        Returns
        -------
        onnx.ModelProto
            As from `SVC.to_onnx`.
        """
        return self._best().to_onnx()

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = self._plain_estimator().__sklearn_tags__()
        return tags


def with_estimator_parameters[S: BaseSearch](search: type[S]) -> type[S]:
    """Makes a search a dataclass that also takes its plain estimator's parameters."""
    shared = _shared_fields(search._estimator_class)
    # Assigned, since a change in place would not reach the class's lazy annotations.
    search.__annotations__ = search.__annotations__ | {each.name: each.type for each in shared}
    for each in shared:
        setattr(search, each.name, each.default)
    return dataclass(kw_only=True, repr=False, eq=False)(search)


def _shared_fields(estimator: type[BaseSVM]) -> list[Field[object]]:
    return [each for each in fields(estimator) if each.name not in _SEARCHED + _FOR_ONE_FIT]


def _tabulate(found: Explored) -> dict[str, Any]:
    """The scores by point and split, in the layout of ``GridSearchCV.cv_results_``."""
    points, scores = found.points, found.scores
    means = scores.mean(axis=1)
    if np.isnan(means).all():
        raise ValueError(
            "every grid point's score is NaN, so none is best: the scorer is undefined on some "
            "fold. Use fewer folds or more samples, or another scoring"
        )
    results: dict[str, Any] = {}
    for name in points[0]:
        values = [point[name] for point in points]
        dtype = object if any(isinstance(value, str) for value in values) else float
        results[f"param_{name}"] = np.ma.array(values, dtype=dtype, mask=False)
    results["params"] = points
    results |= {f"split{split}_test_score": column for split, column in enumerate(scores.T)}
    ranks = rankdata(-found.merits, method="min").astype(np.int32)
    return results | {
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": ranks,
    }
