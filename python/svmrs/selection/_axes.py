"""A grid's axes, and following the best point past their ends. It needs only NumPy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from svmrs._data.types import Floats

type Point = dict[str, float | str]
#: A parameter's values, or how many to spread over its default range.
type Axis = int | ArrayLike | None
#: A point's number on each axis. Those that extend an axis come before 0 or after its last.
type _Place = tuple[int, ...]

# An axis is extended by at most this factor at each end.
_FURTHEST = 1000.0
# A step that raises the score by less than this share of it has reached a plateau.
_LEAST_GAIN = 2e-4


class GridEdgeWarning(UserWarning):
    """The best point of a search is on the edge of its grid, so a better one may lie beyond."""


class DefaultRange(NamedTuple):
    """A number of values, and the powers of ten that they span in the data's units."""

    size: int
    low: float
    high: float


@dataclass(frozen=True)
class GridAxis:
    """The values that a search starts with for one parameter."""

    values: list[float | str]
    #: The factor between neighbours, if the axis may be extended.
    ratio: float | None = None

    def value(self, place: int) -> float | str:
        if self.ratio is None or 0 <= place < len(self.values):
            return self.values[place]
        return float(float(self.values[0]) * self.ratio**place)

    def reaches(self, place: int) -> bool:
        steps = max(-place, place + 1 - len(self.values))
        return steps <= 0 or (self.ratio is not None and self.ratio**steps < 1.001 * _FURTHEST)


def make_axis(name: str, given: Axis, default: DefaultRange, unit: Callable[[], float]) -> GridAxis:
    """The values that were given, or else some from the default range. Only None is extended."""
    wanted = default.size if given is None else given
    if isinstance(wanted, int | np.integer):
        low, high = default.low, default.high
        powers = np.linspace(low, high, max(wanted, 0)) if wanted != 1 else (low + high) / 2
        wanted = unit() * 10.0 ** np.atleast_1d(powers)
    values = np.atleast_1d(np.asarray(wanted, dtype=object))
    if values.ndim != 1 or not len(values):
        raise ValueError(f"the grid for {name} needs a positive count or a list of values")
    ratio = 10 ** ((default.high - default.low) / (default.size - 1))
    return GridAxis(values.tolist(), ratio if given is None else None)


class Edge(NamedTuple):
    """A parameter whose best value is the "lowest" or the "highest" that was tried."""

    name: str
    end: str
    value: float

    def __str__(self) -> str:
        beyond = "lower" if self.end == "lowest" else "higher"
        return (
            f"The best {self.name}, {self.value:g}, is the {self.end} that was tried, so a "
            f"{beyond} one may score better."
        )


class Explored(NamedTuple):
    """The points in the order of scikit-learn's grids, with their scores by split."""

    points: list[Point]
    scores: Floats
    merits: Floats
    best: int
    edges: list[Edge]


def mean_score(points: Sequence[Point], scores: Floats) -> Floats:
    means: Floats = scores.mean(axis=1)
    return means


def explore(
    axes: Mapping[str, GridAxis],
    score: Callable[[list[Point]], Floats],
    merit: Callable[[Sequence[Point], Floats], Floats] = mean_score,
) -> Explored:
    """Scores the grid, and then the best point's neighbours for as long as it is on an edge.

    `score` gives a row for each point, and the best point is the one with the highest `merit`.
    """
    grid = _Grid(axes)
    scores: dict[_Place, Floats] = {}
    new = list(product(*(range(len(axis.values)) for axis in axes.values())))
    while new:
        points = [grid.point(place) for place in new]
        found = score(points)
        scores.update(zip(new, found, strict=True))
        merits = merit(points, found)
        grid.merits.update(zip(new, np.where(np.isnan(merits), -np.inf, merits), strict=True))
        best = grid.best()
        new = grid.beyond(best)
    places = sorted(scores)
    return Explored(
        [grid.point(place) for place in places],
        np.array([scores[place] for place in places]),
        np.array([grid.merits[place] for place in places]),
        places.index(best),
        list(grid.edges(best)),
    )


def climb(
    axes: Mapping[str, GridAxis], start: Point, score: Callable[[Point], float]
) -> tuple[list[Point], Floats]:
    """Moves from `start` along one axis at a time, for as long as a neighbour scores better.

    Returns the points that it scored, in order, with their scores.
    """
    grid = _Grid(axes)

    def merit(place: _Place) -> float:
        if place not in grid.merits:
            grid.merits[place] = score(grid.point(place))
        return grid.merits[place]

    def is_better(place: _Place, than: _Place) -> bool:
        is_on_grid = all(axis.reaches(at) for axis, at in zip(grid.axes, place, strict=True))
        return is_on_grid and merit(place) - merit(than) > _LEAST_GAIN * abs(merit(than))

    best, before = tuple(axis.values.index(start[name]) for name, axis in axes.items()), None
    merit(best)
    while best != before:
        before = best
        for at, step in product(range(len(best)), (1, -1)):
            while is_better(neighbour := _moved(best, at, step), best):
                best = neighbour
    places = sorted(grid.merits)
    return [grid.point(place) for place in places], np.array([merit(place) for place in places])


class _Grid:
    """The merit of each point that has been scored."""

    def __init__(self, axes: Mapping[str, GridAxis]) -> None:
        self.names, self.axes = list(axes), list(axes.values())
        self.merits: dict[_Place, float] = {}

    def point(self, place: _Place) -> Point:
        return {name: self.axes[at].value(place[at]) for at, name in enumerate(self.names)}

    def best(self) -> _Place:
        """Of equals, the one on the fewest edges that could be extended, and then the first."""
        top = max(self.merits.values())
        equals = (place for place, merit in self.merits.items() if merit == top)
        return min(equals, key=lambda place: (len(self._open_sides(place)), place))

    def _open_sides(self, place: _Place) -> list[tuple[int, int]]:
        """Each axis and direction in which the next point has yet to be scored."""
        return [
            (at, step)
            for (at, axis), step in product(enumerate(self.axes), (-1, 1))
            if axis.ratio and _moved(place, at, step) not in self.merits
        ]

    def _rising_sides(self, place: _Place) -> Iterator[tuple[int, int]]:
        merit = float(self.merits[place])
        for at, step in self._open_sides(place):
            behind = float(self.merits.get(_moved(place, at, -step), -np.inf))
            if merit - behind > _LEAST_GAIN * abs(merit):
                yield at, step

    def beyond(self, best: _Place) -> list[_Place]:
        """The new neighbours on the sides where the score is still rising.

        Whole rows of the grid would cost far more, at the end that is furthest from the best.
        """
        sides = [
            (at, best[at] + step)
            for at, step in self._rising_sides(best)
            if self.axes[at].reaches(best[at] + step)
        ]

        def nearby(at: int) -> list[int]:
            known = {place[at] for place in self.merits} | {to for own, to in sides if own == at}
            return [to for to in sorted(known) if abs(to - best[at]) < 2 or not self.axes[at].ratio]

        return [
            place
            for place in product(*map(nearby, range(len(best))))
            if place not in self.merits and any(place[at] == to for at, to in sides)
        ]

    def edges(self, best: _Place) -> Iterator[Edge]:
        """Where the search could not follow the best point, or was not to."""
        rising = dict(self._rising_sides(best))
        for at, (name, value) in enumerate(self.point(best).items()):
            axis = self.axes[at]
            numbers = {float(each) for each in axis.values if isinstance(each, Real)}
            # Nothing lies beyond an epsilon of 0 or an infinite C.
            if not isinstance(value, Real) or len(numbers) < 2 or value in (0, np.inf):
                continue
            is_given = axis.ratio is None
            if value == min(numbers) if is_given else rising.get(at) == -1:
                yield Edge(name, "lowest", float(value))
            elif value == max(numbers) if is_given else rising.get(at) == 1:
                yield Edge(name, "highest", float(value))


def _moved(place: _Place, at: int, step: int) -> _Place:
    return (*place[:at], place[at] + step, *place[at + 1 :])
