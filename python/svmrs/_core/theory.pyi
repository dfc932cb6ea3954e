from collections.abc import Sequence
from typing import TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray
from svmrs._params import Params

from . import Model, _Floats, _Samples

@type_check_only
class _Training(TypedDict):
    count: int
    # The primal and dual objectives, and the KKT gap.
    certificate: tuple[float, float, float] | None
    margin_error_weight: float
    support_weight: float
    bounded: float | None
    is_offset_pinned: bool
    isolated: float
    radius_margin_ratio: float | None
    # Each is a dimension and a value.
    margin_bound: tuple[float, float] | None
    dimension_bound: tuple[float, float] | None

@type_check_only
class _Findings(TypedDict):
    pair: tuple[int, int]
    samples: NDArray[np.uint32]
    values: _Floats
    slack: _Floats | None
    roles: NDArray[np.uint8] | None
    epsilon: float | None
    support_vectors: int
    weight_norm: float | None
    margin: float | None
    error: float | None
    radius: float | None
    training: _Training | None

@type_check_only
class _Diagnosis(TypedDict):
    functions: list[_Findings]
    predictions: _Floats
    is_indefinite: bool
    # The widest feature, and how many times the median one it is.
    scales: tuple[int, float] | None

def examine(
    model: Model,
    params: Params | None,
    samples: _Samples,
    among: _Samples,
    targets: _Floats,
    *,
    weights: _Floats | None,
    class_weights: Sequence[float] | None,
    delta: float,
    radius: bool,
    known_radius: float | None = None,
    most_radii: int | None = None,
    threads: int | None,
) -> _Diagnosis: ...
