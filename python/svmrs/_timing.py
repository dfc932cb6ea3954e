"""Where a fit's time goes, and what more cores would make of it."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from svmrs import _core

active_timers: ContextVar[_core.Timers | None] = ContextVar("active_timers", default=None)

# An allowance for each doubling of the threads that a region has to wake and join.
_SECONDS_PER_DOUBLING = 5e-6


@dataclass
class Timing:
    """What `time_phases` measured. Printing it gives a table.

    Attributes
    ----------
    seconds : float
        The whole time.
    phases : dict of str to float
        The seconds in each phase of the solver. With several threads, class pairs run side by
        side, so these can add up to more than the whole.
    regions : list of (int, int, float)
        The parallel regions, as (tasks in each, number of regions, their seconds).
    """

    seconds: float = 0.0
    phases: dict[str, float] = field(default_factory=dict)
    regions: list[tuple[int, int, float]] = field(default_factory=list)

    @property
    def serial_share(self) -> float:
        """The share of the time that was outside every parallel region."""
        return 1 - sum(seconds for _, _, seconds in self.regions) / self.seconds

    def projected_speedup(self, cores: int) -> float:
        """Project a timing on one thread to more cores.

        Each region's tasks count as equal, and memory as never the limit.

        Parameters
        ----------
        cores : int
            The number of cores.

        Returns
        -------
        float
            The time on one core over the projected time.
        """
        shared = (
            seconds * math.ceil(tasks / cores) / tasks
            + count * _SECONDS_PER_DOUBLING * math.log2(min(tasks, cores))
            for tasks, count, seconds in self.regions
        )
        return self.seconds / (self.serial_share * self.seconds + sum(shared))

    def __str__(self) -> str:
        rest = self.seconds - sum(self.phases.values())
        rows = {**self.phases, **({"other": rest} if rest > 0 else {}), "whole": self.seconds}
        lines = [f"{name:9}{part:9.4f} s{part / self.seconds:7.1%}" for name, part in rows.items()]
        count = sum(count for _, count, _ in self.regions)
        mean = (1 - self.serial_share) * self.seconds / max(count, 1)
        lines.append(f"parallel regions: {count}, of {mean * 1e3:.2f} ms on average")
        return "\n".join([*lines, f"outside them: {self.serial_share:.1%}"])


@contextmanager
def time_phases() -> Iterator[Timing]:
    """Time the phases of the estimators' fits that this thread makes inside a ``with`` block.

    Fit with ``n_jobs=1`` to learn how much of the work more cores could share.

    Yields
    ------
    Timing
        It is filled in when the block ends.

    Examples
    --------
    >>> import svmrs
    >>> model = svmrs.SVC(n_jobs=1)
    >>> with svmrs.time_phases() as timing:
    ...     model = model.fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> 0 < timing.phases["solve"] < timing.seconds
    True
    """
    timing, timers = Timing(), _core.Timers()
    token, start = active_timers.set(timers), time.perf_counter()
    try:
        yield timing
    finally:
        timing.seconds = time.perf_counter() - start
        timing.phases, timing.regions = dict(timers.phases()), timers.regions()
        active_timers.reset(token)
