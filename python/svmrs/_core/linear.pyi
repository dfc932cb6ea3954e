from collections.abc import Mapping, Sequence
from typing import TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray
from svmrs._data.sources import SpreadSamples
from svmrs._progress import OnProgress

from . import Model, Timers, _Floats, _Matrix

@type_check_only
class _LinearParts(TypedDict):
    # For each feature in turn, its weight in each function.
    weights: _Floats
    intercepts: _Floats
    labels: list[float]
    is_multilabel: bool
    sigmoids: list[tuple[float, float]]

# Targets one output after another, the number of outputs, sample weights and class weights.
type _Targets = tuple[_Floats, int | None, _Floats | None, Sequence[float] | None]
# Training weights, class weights and test samples.
type _Fold = tuple[_Floats, Sequence[float] | None, NDArray[np.uint32]]
# Why it stopped, its iterations, its objective and its relative duality gap.
type _Report = tuple[str, int, float, float]

def fit(
    samples: _Matrix,
    targets: _Targets,
    params: Mapping[str, object],
    *,
    earlier: _LinearParts | None = None,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
    timers: Timers | None = None,
) -> tuple[_LinearParts, list[_Report]]: ...
def fit_shards(
    shards: SpreadSamples,
    features: int,
    targets: _Targets,
    params: Mapping[str, object],
    *,
    earlier: _LinearParts | None = None,
    on_progress: OnProgress | None = None,
) -> tuple[_LinearParts, list[_Report]]: ...
def cross_validate(
    samples: _Matrix,
    targets: _Targets,
    params: Mapping[str, object],
    costs: Sequence[float],
    folds: Sequence[_Fold],
    *,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> list[list[tuple[_Floats, list[_Report]]]]: ...
def decisions(
    samples: _Matrix, weights: _Floats, intercepts: _Floats, threads: int | None
) -> _Floats: ...
def probabilities(samples: _Matrix, parts: _LinearParts, threads: int | None) -> _Floats: ...
def to_model(parts: _LinearParts) -> Model: ...
def from_model(model: Model) -> _LinearParts: ...
def liblinear_text(parts: _LinearParts, params: Mapping[str, object]) -> bytes: ...
