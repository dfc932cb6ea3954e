"""What the cross-validated estimators share: the search, its results and the refit."""

from collections.abc import Callable, Iterable
from dataclasses import Field, dataclass, fields
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin, MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from svmrs._data.checks import validate_weights
from svmrs._data.containers import pair_rows
from svmrs._data.labels import exact_array, for_scikit_learn
from svmrs._data.types import Features, Floats, Labels
from svmrs.estimators._base import BaseSVM
from svmrs.selection._cluster import cluster_threads, score_on_cluster
from svmrs.selection._grid import Axis, Point, grid_points, make_grid
from svmrs.selection._prepared import Prepared, warn_of_unconverged
from svmrs.selection._routing import route
from svmrs.selection._scoring import GridScorer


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

    Cs: Axis = None
    gammas: Axis = None
    cv: int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None = None
    scoring: str | Callable[..., float] | None = None
    refit: bool = True

    _estimator_class: ClassVar[type[BaseSVM]]
    # The splitter requests them, if it uses them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    if TYPE_CHECKING:
        # `with_estimator_parameters` adds fields that a type checker cannot see.
        def __init__(self, **parameters: object) -> None: ...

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
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for training, and for scoring if the scorer takes them.
        groups : array-like of shape (n_samples,), default=None
            For a splitter that keeps groups together, such as ``GroupKFold``.
        **params : dict
            With metadata routing enabled, whatever else the splitter or the scorer requests.

        Returns
        -------
        self
            The fitted search.
        """
        if not isinstance(self.refit, bool | np.bool_):
            raise ValueError(f"refit must be True or False; got {self.refit!r}")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one name or one callable; got {self.scoring!r}")
        estimator = self._plain_estimator()
        scorer = check_scoring(estimator, self.scoring)
        params |= {"sample_weight": sample_weight, "groups": groups}
        X, y, *values = pair_rows(X, y, *params.values())
        routed = route(self, "fit", scorer, dict(zip(params, values, strict=True)))
        job = Prepared(estimator, X, y, routed.sample_weight)
        axes = {name: getattr(self, f"{name}s", None) for name in _SEARCHED}
        points = grid_points(make_grid(job.data, job.params, axes, job.threads))
        (labels,) = for_scikit_learn(job.decode(job.data.targets))
        if "groups" in routed.splitter:
            routed.splitter["groups"] = exact_array(routed.splitter["groups"], "groups")
        if "sample_weight" in routed.scorer:
            weights = routed.scorer["sample_weight"]
            is_shared = weights is routed.sample_weight
            weights = job.data.weights if is_shared else validate_weights(weights, job.count)
            routed.scorer["sample_weight"] = weights
        splitter = check_cv(self.cv, labels, classifier=is_classifier(self))
        with job.progress(type(self).__name__) as on_progress:
            splits = splitter.split(job.X, labels, **routed.splitter)
            grid = GridScorer(job, X, points, splits, on_progress)
            # joblib keeps the tasks in this process unless two can run at once.
            if (threads := cluster_threads()) > 1:
                scores, unconverged = score_on_cluster(grid, scorer, routed.scorer, threads)
            else:
                scores, unconverged = grid.scores(scorer, routed.scorer), grid.unconverged
        warn_of_unconverged(unconverged)
        results = _tabulate(points, scores)
        best = int(results["rank_test_score"].argmin())
        if self.refit:
            estimator.set_params(**points[best]).fit(X, y, routed.sample_weight)

        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(job.estimator, name):
                setattr(self, name, getattr(job.estimator, name))
        self.cv_results_, self.scorer_, self.n_splits_ = results, scorer, scores.shape[1]
        self.best_index_, self.best_params_ = best, points[best]
        self.best_score_ = float(results["mean_test_score"][best])
        if self.refit:
            self.best_estimator_, self.n_iter_ = estimator, estimator.n_iter_
        return self

    def _plain_estimator(self) -> BaseSVM:
        """An unfitted one, with the parameters that are not searched."""
        names = [field.name for field in _shared_fields(self._estimator_class)]
        return self._estimator_class(**{name: getattr(self, name) for name in names})

    def _best(self) -> BaseSVM:
        check_is_fitted(self)
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("there is no model to predict with, as refit was False")
        return self.best_estimator_

    def predict(self, X: Features) -> Labels:
        """Predict with `best_estimator_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, kernel values against the training set.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels or regression values.
        """
        predictions: Labels = self._best().predict(X)
        return predictions

    def score(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> float:
        """Score `best_estimator_` by `scoring`: by default, accuracy or R^2.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            With ``kernel="precomputed"``, kernel values against the training set.
        y : array-like of shape (n_samples,)
            The true labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The samples' weights in the score, if the scorer takes them.
        **params : dict
            With metadata routing enabled, whatever else the scorer requests.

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
        # A search that declines weights in `score` declines them for any scorer.
        if self.scoring is None or own.score.requests.get("sample_weight") is not False:
            to_scorer.add(caller="score", callee="score")
        return (
            MetadataRouter(owner=self)
            .add(
                estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit")
            )
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
            .add(scorer=check_scoring(estimator, self.scoring), method_mapping=to_scorer)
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
        SVC or SVR of scikit-learn
            Fitted, with the same decision function.
        """
        return self._best().to_sklearn()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._plain_estimator().__sklearn_tags__().input_tags
        return tags


def with_estimator_parameters[S: BaseSearch](search: type[S]) -> type[S]:
    """Makes a search a dataclass that also takes its plain estimator's parameters."""
    shared = _shared_fields(search._estimator_class)
    # Assigned, since a change in place would not reach the class's lazy annotations.
    search.__annotations__ = search.__annotations__ | {field.name: field.type for field in shared}
    for field in shared:
        setattr(search, field.name, field.default)
    return dataclass(kw_only=True, repr=False, eq=False)(search)


def _shared_fields(estimator: type[BaseSVM]) -> list[Field[object]]:
    return [field for field in fields(estimator) if field.name not in _SEARCHED + _FOR_ONE_FIT]


def _tabulate(points: list[Point], scores: Floats) -> dict[str, Any]:
    """The scores by point and split, in the layout of ``GridSearchCV.cv_results_``."""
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
    ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min").astype(np.int32)
    return results | {
        "mean_test_score": means,
        "std_test_score": scores.std(axis=1),
        "rank_test_score": ranks,
    }
