"""Time one fit on more and more threads, show where its time goes, and project it to more cores.
It takes the options of svmrs train, and writes no model."""

from argparse import Namespace

from svmrs import _core
from svmrs._timing import Timing, active_timers, time_phases
from svmrs.commands._parser import Parser
from svmrs.commands._problem import TUNABLE, Problem, declare_training

_PROJECTED = (16, 64)
# Fits are repeated for this long, and the quickest counts.
_SECONDS = 2.0


def declare(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] data"
    declare_training(parser)


def run(options: Namespace) -> None:
    problem = Problem(options)
    problem.choose({name: getattr(options, name) for name in TUNABLE})
    problem.params["probability"] = bool(options.probability)
    most = options.threads or _core.default_threads()
    measured = {*(2**power for power in range(most.bit_length())), most}
    alone = _time(problem, 1)
    print(f"On one thread:\n{alone}\n\nthreads   seconds  measured  projected")
    for threads in sorted({*measured, *_PROJECTED}):
        found = " " * 20
        if threads in measured:
            seconds = (_time(problem, threads) if threads > 1 else alone).seconds
            found = f"{seconds:10.3f}{alone.seconds / seconds:9.2f}x"
        print(f"{threads:7}{found}{alone.projected_speedup(threads):10.1f}x", flush=True)


def _time(problem: Problem, threads: int) -> Timing:
    timings: list[Timing] = []
    while sum(timing.seconds for timing in timings) < _SECONDS:
        with time_phases() as timing:
            _core.fit(
                problem.samples,
                problem.targets,
                problem.params,
                class_weights=problem.class_weights,
                threads=threads,
                timers=active_timers.get(),
            )
        timings.append(timing)
    return min(timings, key=lambda timing: timing.seconds)
