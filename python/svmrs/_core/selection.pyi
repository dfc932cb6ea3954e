from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from svmrs._params import Params

from . import Timers, _Floats, _Output, _Samples

type _Indices = NDArray[np.uint32]
# Samples, targets, sample weights and class weights.
type _Dataset = tuple[_Samples, _Floats, _Floats | None, Sequence[float] | None]
# The test set, the training set unless it is the rest, and class weights that replace the data's.
type _Fold = tuple[_Indices, _Indices | None, Sequence[float] | None]
type _OnProgress = Callable[[int, int, float, float, int], None]

def deal_folds(strata: _Floats, count: int, seed: int) -> list[_Indices]: ...
def cross_validate(
    data: _Dataset,
    candidates: Sequence[Params],
    folds: Sequence[_Fold],
    output: _Output,
    threads: int | None,
    on_progress: _OnProgress | None,
    timers: Timers | None = None,
) -> list[tuple[_Floats, int]]: ...
def leave_one_out(
    data: _Dataset,
    params: Params,
    class_weights: Sequence[Sequence[float]] | None,
    output: _Output,
    threads: int | None,
    on_progress: _OnProgress | None,
) -> tuple[_Floats, int]: ...
def decode(data: _Dataset, params: Params, decisions: _Floats, output: _Output) -> _Floats: ...
def scale_gamma(data: _Dataset, params: Params, threads: int | None) -> float: ...
def kernel_variance(data: _Dataset, params: Params, threads: int | None) -> float: ...
