"""Where a fit's time goes, and what more cores would make of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from svmrs import _core

active_timers: ContextVar[_core.Timers | None] = ContextVar("active_timers", default=None)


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
    memory_traffic : dict of str to float
        On one thread, the bytes that each phase moves to and from memory, if none stay in a cache.
    """

    seconds: float = 0.0
    phases: dict[str, float] = field(default_factory=dict)
    regions: list[tuple[int, int, float]] = field(default_factory=list)
    memory_traffic: dict[str, float] = field(default_factory=dict)
    _tasks: bytes = field(default=_core.Timers().tasks()[0], repr=False)

    @property
    def serial_share(self) -> float:
        """The share of the time that was outside every parallel region."""
        return 1 - sum(seconds for _, _, seconds in self.regions) / self.seconds

    def projected_speedup(self, cores: int) -> float:
        """Project a timing on one thread to more cores.

        Every task takes as long as it did, and goes to the first thread that is free. Starting a
        thread and handing a task over cost what they do on this machine, and memory moves at most
        300 GB a second. Any time outside such work on one thread stays as it was.

        Parameters
        ----------
        cores : int
            The number of cores.

        Returns
        -------
        float
            The time on one core over the projected time.
        """
        return self.seconds / sum(self.projected_phases(cores).values())

    def projected_phases(self, cores: int) -> dict[str, float]:
        """The projection of `projected_speedup`, as the seconds in each phase.

        Parameters
        ----------
        cores : int
            At least 1.

        Returns
        -------
        dict of str to float
            Phases that run at the same time share it, so these add up to the whole.
        """
        if cores < 1:
            raise ValueError(f"cores must be at least 1; got {cores}")
        recorded, phases = _core.Timers.project(self._tasks, cores)
        seconds = dict(phases)
        return seconds | {"other": seconds.get("other", 0) + self.seconds - recorded}

    def __str__(self) -> str:
        rest = self.seconds - sum(self.phases.values())
        rows = {**self.phases, **({"other": rest} if rest > 0 else {}), "whole": self.seconds}
        traffic = {name: f"{it / 1e9:9.2f} GB" for name, it in self.memory_traffic.items() if it}
        lines = [
            f"{name:9}{part:9.4f} s{part / self.seconds:7.1%}{traffic.get(name, '')}"
            for name, part in rows.items()
        ]
        count = sum(count for _, count, _ in self.regions)
        mean = (1 - self.serial_share) * self.seconds / max(count, 1)
        lines.append(f"parallel regions: {count}, of {mean * 1e3:.2f} ms on average")
        return "\n".join([*lines, f"outside them: {self.serial_share:.1%}"])


@contextmanager
def time_phases() -> Iterator[Timing]:
    """Time the phases of the estimators' fits that this thread makes inside a ``with`` block.

    Fit with ``n_jobs=1`` to learn how much of the work more cores could share. That works for
    searches, a kernel SVM's predictions and `read_svmlight` too.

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
        timing._tasks, traffic = timers.tasks()
        timing.memory_traffic = dict(traffic)
        active_timers.reset(token)
