"""Standard streams, warnings and progress."""

import os
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from svmrs._progress import OnProgress, progress_bar
from svmrs.data_files._streams import File, check_writable

#: The seconds of work that go by before a progress bar appears.
PATIENCE = 0.5


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


def source(name: str) -> File:
    """The file that an argument names, where ``-`` is standard input."""
    return sys.stdin.buffer if name == "-" else name


def is_standard_output(name: str) -> bool:
    """Whether this is ``-``, or a name such as /dev/stdout."""
    try:
        return name == "-" or os.path.samestat(os.stat(name), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


def console_beside(model: str | None) -> TextIO:
    """Where to print results, so that they do not end up inside the model."""
    return sys.stderr if model and is_standard_output(model) else sys.stdout


def check_output(name: str, *inputs: str) -> None:
    """Fails at once if the file cannot be written, or if writing it would destroy an input."""
    if name == "-":
        raise ValueError(
            "only predictions can be written to standard output (-); name a file instead"
        )
    for given in inputs:
        if os.path.isfile(name) and os.path.isfile(given) and os.path.samefile(name, given):
            raise ValueError(
                f"{name} is also an input, and would be overwritten; name another output"
            )
    check_writable(name)


def counted[B](
    batches: Iterator[B], size: Callable[[B], int], output: str, *, quiet: bool
) -> Generator[B]:
    """The batches, with their samples counted on a terminal that `output` is not going to."""
    if quiet or not sys.stderr.isatty() or (is_standard_output(output) and sys.stdout.isatty()):
        yield from batches
        return
    from tqdm import tqdm

    with tqdm(desc="Predicting", unit=" samples", delay=PATIENCE, leave=False) as bar:
        for batch in batches:
            yield batch
            bar.update(size(batch))


@contextmanager
def solver_progress(title: str, *, quiet: bool) -> Iterator[OnProgress | None]:
    """A bar on a terminal. Quick work shows none, and so does not pay to import it."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    due = time.monotonic() + PATIENCE
    draw: OnProgress | None = None
    latest = 0.0, 0
    with ExitStack() as stack:

        def update(solved: int, problems: int, gap: float, fraction: float, vectors: int) -> None:
            nonlocal draw, latest
            if not draw and time.monotonic() >= due:
                draw = stack.enter_context(progress_bar(title, show=True))
            if draw:
                draw(solved, problems, gap, fraction, vectors)
                latest = gap, vectors

        yield update
        if draw:
            draw(1, 1, latest[0], 0.0, latest[1])
