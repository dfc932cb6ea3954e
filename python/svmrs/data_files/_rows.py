"""A data file's samples in the core's form, whole or a block at a time. Needs no SciPy."""

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrs import _core
from svmrs._timing import active_timers
from svmrs.data_files._streams import File, name_of, reading

if TYPE_CHECKING:
    from svmrs._core import _Csr

# A large block has work for many threads. A stream saves memory.
_BLOCK_BYTES = 1 << 23
_STREAM_BYTES = 1 << 22


class Rows(NamedTuple):
    """Labelled samples, and where each came from."""

    samples: _Csr
    labels: NDArray[np.float64]
    lines: NDArray[np.uint64]
    file: str

    def error(self, row: int | np.integer, cause: str) -> ValueError:
        return ValueError(f"{self.file}: line {self.lines[row]}: {cause}")

    def first_row_with(self, entries: NDArray[np.bool_]) -> int:
        """The first row that holds one of the marked entries."""
        return int(np.searchsorted(self.samples[2], np.uintp(entries.argmax()), side="right")) - 1


def _feed(reader: _core.svmlight.Reader, file: File, size: int) -> Iterator[None]:
    """Parses the file, pausing after each block."""
    with reading(file) as stream:
        while block := stream.read(size):
            if isinstance(block, str):
                raise TypeError("the file is open as text; open it in binary mode, with 'rb'")
            reader.feed(block, active_timers.get())
            yield
        reader.feed(b"", active_timers.get())
        yield


def read_rows(file: File, *, zero_based: bool, threads: int | None) -> Rows:
    """All the samples."""
    reader = _core.svmlight.Reader(zero_based, threads)
    # A pipe or the caller's stream may block, and Ctrl-C interrupts only this thread's reading.
    if isinstance(file, str | os.PathLike) and os.path.isfile(file):
        with reading(file) as stream:
            reader.feed_all(partial(stream.read, _BLOCK_BYTES), active_timers.get())
    else:
        for _ in _feed(reader, file, _BLOCK_BYTES):
            pass
    return Rows(*reader.take(), name_of(file))


def stream_rows(file: File, *, zero_based: bool, threads: int | None) -> Iterator[Rows]:
    """The samples in batches of bounded size, each as wide as its own largest index."""
    reader = _core.svmlight.Reader(zero_based, threads)
    for _ in _feed(reader, file, _STREAM_BYTES):
        rows = Rows(*reader.take(), name_of(file))
        if len(rows.labels):
            yield rows
