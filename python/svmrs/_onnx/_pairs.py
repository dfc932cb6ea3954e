"""One-vs-one: from the values of the pairs of classes to votes, scores and probabilities.

Each function follows its namesake in the core's `model/decoder.rs` or `model/probability.rs`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from svmrs._data.types import Floats
from svmrs._onnx._graph import MATRIX, Tensor, join

_LEAST_PROBABILITY = 1e-7


def _square(classes: int) -> tuple[NDArray[np.int64], Floats]:
    """For each two classes their pair's place, and +1 if the row's class is its first, or -1."""
    places = np.zeros((classes, classes), np.int64)
    places[np.triu_indices(classes, 1)] = np.arange(classes * (classes - 1) // 2)
    order = np.arange(classes, dtype=np.float64)
    return places + places.T, np.sign(order - order[:, None])


def _votes(signed: Tensor, wins_at_zero: NDArray[np.bool_]) -> Tensor:
    wins = (signed > 0.0).apply("Or", (signed >= 0.0).apply("And", wins_at_zero))
    return wins.cast().sum(2)


def winner(values: Tensor, order: Sequence[int]) -> Tensor:
    """The place of the class with the most votes. A tie goes to the earliest in `order`."""
    (places, signs), ranks = _square(len(order)), np.argsort(order)
    votes = _votes(values.columns(places) * signs, ranks[:, None] > ranks)
    return (votes - ranks / len(order)).apply("ArgMax", axis=1, keepdims=0)


def class_scores(values: Tensor, classes: int) -> Tensor:
    places, signs = _square(classes)
    signed = values.columns(places) * signs
    confidence = signed.sum(2)
    return _votes(signed, signs > 0) + confidence / ((confidence.apply("Abs") + 1.0) * 3.0)


def platt(values: Tensor, slopes: Floats, offsets: Floats) -> Tensor:
    """Each function's probability of its positive side."""
    wins = 1.0 / ((values * slopes + offsets).apply("Exp") + 1.0)
    return wins.apply("Max", _LEAST_PROBABILITY).apply("Min", 1 - _LEAST_PROBABILITY)


def couple(wins: Tensor, classes: int, live: Sequence[int], *, always_iterate: bool) -> Tensor:
    """Each class's probability from the pairs', which is 0 unless it is `live`."""
    size, graph = len(live), wins.graph
    places, signs = (each[np.ix_(live, live)] for each in _square(classes))
    # The probability that the row's class beats the column's, and 0 on the diagonal.
    beats = wins.columns(places) * signs + (signs < 0).astype(np.float64)
    if size == 1:
        shares = beats.sum(2) + 1.0
    elif size == 2 and not always_iterate:
        shares = beats.sum(2)
    else:
        shares = _iterate(beats, size)
    padded = join([shares, shares.column_range(0, 1) * 0.0], graph)
    return padded.columns([live.index(each) if each in live else size for each in range(classes)])


def _iterate(beats: Tensor, size: int) -> Tensor:
    """LIBSVM's coordinate descent. It stops well short of the limit, so no formula can stand in."""
    graph, identity = beats.graph, np.eye(size)
    diagonal = (beats * beats).sum(1)
    Q = diagonal.with_axis(2) * identity - beats * beats.apply("Transpose", perm=[0, 2, 1])
    rows = Q.apply("Transpose", perm=[1, 0, 2])

    def sweep(_count: Tensor, _going: Tensor, p: Tensor) -> list[Tensor]:
        Qp = (Q * p.with_axis(1)).sum(2)
        level = (p * Qp).sum(1, keep=True)
        error = (Qp - level).apply("Abs").apply("ReduceMax", [1])
        is_moving = (error >= 0.005 / size).cast()

        def step(p: Tensor, Qp: Tensor, level: Tensor, row: Tensor, unit: Tensor) -> list[Tensor]:
            own, curvature = (Qp * unit).sum(1, keep=True), (row * unit).sum(1, keep=True)
            length = is_moving * (level - own) / curvature
            growth = length + 1.0
            level = (level + length * (length * curvature + own * 2.0)) / (growth * growth)
            return [(p + length * unit) / growth, (Qp + length * row) / growth, level]

        body = graph.body(step, [MATRIX] * 4 + [(np.float64, 1)], [MATRIX] * 3)
        p, *_ = graph.nodes("Scan", 3, p, Qp, level, rows, identity, body=body, num_scan_inputs=2)
        return [is_moving.apply("ReduceSum", keepdims=0) > 0.0, p]

    body = graph.body(sweep, [(np.int64, 0), (np.bool_, 0), MATRIX], [(np.bool_, 0), MATRIX])
    return graph.node("Loop", max(size, 100), True, diagonal * 0.0 + 1 / size, body=body)
