"""The graph's inputs, and their preprocessing."""

from collections.abc import Sequence

import numpy as np

from svmrs._onnx._graph import Graph, Tensor, join
from svmrs._preprocessing import Preprocessor


def features(
    graph: Graph, width: int, names: Sequence[str] | None, preprocessor: Preprocessor | None
) -> Tensor:
    """The features as a float64 matrix, from one input X, or from an input for each column."""
    categories = preprocessor.categories if preprocessor else {}
    if names is None and not categories:
        return _standardised(graph.input("X", np.float32, width).cast(), preprocessor)
    names = [f"x{position}" for position in range(width)] if names is None else names
    inputs = [
        graph.input(name, object if position in categories else np.float64)
        for position, name in enumerate(names)
    ]
    parts = [_indicators(inputs[position], levels) for position, levels in categories.items()]
    if numbers := [it.with_axis(1) for at, it in enumerate(inputs) if at not in categories]:
        parts.insert(0, _standardised(join(numbers, graph), preprocessor))
    return join(parts, graph)


def _standardised(numbers: Tensor, preprocessor: Preprocessor | None) -> Tensor:
    if not preprocessor:
        return numbers
    filled = numbers.apply("IsNaN").where(preprocessor.means, numbers)
    return (filled - preprocessor.offsets) / preprocessor.scales


def _indicators(text: Tensor, levels: Sequence[str]) -> Tensor:
    codes = text.apply(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=levels,
        values_int64s=list(range(len(levels))),
        default_int64=-1,
    )
    return codes.with_axis(1).apply("Equal", np.arange(len(levels))).cast()
