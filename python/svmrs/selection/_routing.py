"""Which of a search's metadata goes to its fits, its splitter and its scorer."""

import warnings
from collections.abc import Callable
from inspect import signature
from typing import Any, NamedTuple

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import process_routing

type Metadata = dict[str, Any]


class Routed(NamedTuple):
    """The weights for training, and the keyword arguments of the splitter and of the scorer."""

    sample_weight: ArrayLike | None
    splitter: Metadata
    scorer: Metadata


def route(
    search: BaseEstimator, method: str, scorer: Callable[..., float], metadata: Metadata
) -> Routed:
    """Divides the metadata of `search.fit` or `search.score`, by the rules of ``GridSearchCV``."""
    metadata = {name: value for name, value in metadata.items() if value is not None}
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(search, method, **metadata)
        own = dict(routed["estimator"].get("fit", {}))
        # What is left is `groups`, if the search itself requests them.
        weights = own.pop("sample_weight", None)
        return Routed(
            weights, own | routed["splitter"].get("split", {}), routed["scorer"].get("score", {})
        )
    if unknown := metadata.keys() - {"sample_weight", "groups" if method == "fit" else None}:
        raise TypeError(
            f"{type(search).__name__}.{method} got the unexpected argument {min(unknown)!r}; to "
            "route it to the scorer or the splitter, call "
            "sklearn.set_config(enable_metadata_routing=True)"
        )
    weights = metadata.pop("sample_weight", None)
    return Routed(weights, metadata, {} if weights is None else _offer_weights(scorer, weights))


def _offer_weights(scorer: Callable[..., float], weights: ArrayLike) -> Metadata:
    # scikit-learn's scorers all have the parameter, whether or not their metric does.
    asks = getattr(scorer, "_accept_sample_weight", None)
    if asks() if asks else "sample_weight" in signature(scorer).parameters:
        return {"sample_weight": weights}
    warnings.warn(f"{scorer} takes no sample_weight, so the scores are unweighted", stacklevel=5)
    return {}
