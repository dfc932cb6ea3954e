"""What svmrs tune prints."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svmrs._data.types import Floats
from svmrs.commands._console import console_beside, warn
from svmrs.commands._problem import TUNABLE
from svmrs.selection._axes import Point


class GridReport(NamedTuple):
    points: Sequence[Point]
    scores: Floats
    metric: str
    best_index: int

    @property
    def best(self) -> Point:
        return self.points[self.best_index]

    def show(self, options: Namespace) -> None:
        for name, (flags, *_) in TUNABLE.items():
            if getattr(options, name) and name not in self.best:
                warn(f"{flags[0]} is ignored, since it is not searched for this type and kernel")
        chosen = " ".join(
            f"{TUNABLE[name][0][0]} {np.format_float_positional(float(value), trim='-')}"
            for name, value in self.best.items()
        )
        table = () if options.quiet else self._table()
        print(*table, chosen, sep="\n", file=console_beside(options.model))

    def _table(self) -> Iterator[str]:
        scores = [f"{100 * s:g}%" if self.metric == "accuracy" else f"{s:g}" for s in self.scores]
        yield "".join(f"{name:<13}" for name in self.best) + self.metric
        for point, score in zip(self.points, scores, strict=True):
            yield "".join(f"{value:<13g}" for value in point.values()) + score
        yield f"Best {self.metric} = {scores[self.best_index]}, with:"
