"""Whether a data file numbers its features as a model or a range file does."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from svmrs.commands._console import warn
from svmrs.commands._parser import Parser
from svmrs.commands._samples import uses_index_zero
from svmrs.data_files._rows import Rows

#: The index of the data's first feature, or that indices match as written. By default they match
#: as written too, and that is checked.
type Numbering = Literal[0, 1, "same"] | None

# How many of the data's first entries are looked up among the known indices.
_SAMPLED_ENTRIES = 100_000
# How many times fewer of them a shift must leave unknown, to suggest a mismatch.
_IMPROVEMENT = 10


def declare_numbering(parser: Parser, reference: str) -> None:
    """The options that set `numbering`."""
    group = parser.add_mutually_exclusive_group()
    for flag, value, help in (
        ("--zero-based", 0, f"the data's index 0 is the {reference}'s first feature"),
        ("--one-based", 1, f"the data's index 1 is the {reference}'s first feature"),
        ("--same-indices", "same", "match indices as they are written, with no check"),
    ):
        group.add_argument(flag, dest="numbering", action="store_const", const=value, help=help)


class NumberingCheck:
    """Compares the indices of a data file, a batch at a time, with those that are `known`.

    `known` is numbered as the data is taken to be, and may have repeats.
    """

    def __init__(self, known: NDArray[Any], reference: str, numbering: Numbering) -> None:
        self._known, self._reference, self._numbering = known, reference, numbering
        self._knows_zero, self._last_known = not known.all(), int(known.max(initial=0))
        self._file = ""
        self._uses_zero, self._last = False, -1
        self._always_one_past = True
        self._sample: NDArray[np.int64] = np.empty(0, np.int64)

    def check(self, rows: Rows) -> None:
        """Judges a whole file."""
        self.add(rows)
        self.conclude()

    def add(self, rows: Rows) -> None:
        _, indices, _, width = rows.samples
        self._file = rows.file
        self._uses_zero = self._uses_zero or uses_index_zero(rows)
        self._last = max(self._last, width - 1)
        if self._always_one_past:
            past = np.count_nonzero(indices == self._last_known + 1)
            self._always_one_past = bool(past == len(rows.labels))
        self._sample = np.append(self._sample, indices[: _SAMPLED_ENTRIES - len(self._sample)])

    @property
    def is_mismatch(self) -> bool:
        """Whether the batches so far would be refused."""
        if self._numbering is not None or not len(self._known):
            return False
        if self._knows_zero:
            return not self._uses_zero and self._is_one_past and self._always_one_past
        return self._uses_zero and self._last < self._last_known

    def conclude(self) -> None:
        """Refuses an evident mismatch, and warns of a likely one."""
        if self.is_mismatch:
            raise ValueError(self._describe())
        if not len(self._known):
            return
        if self._numbering is None and self._is_doubtful():
            warn(self._describe())
        elif self._numbering == 0 and self._is_one_past:
            warn(
                f"{self._file} goes one index past the {self._reference}'s last feature; "
                f"omit --zero-based if it counts as the {self._reference} does"
            )

    @property
    def _is_one_past(self) -> bool:
        return self._last == self._last_known + 1

    def _is_doubtful(self) -> bool:
        if self._knows_zero:
            return not self._uses_zero and self._is_one_past
        # A file whose first feature is always zero counts from 0 without using that index.
        return self._uses_zero or (
            (unknown := self._count_unknown(0)) >= _IMPROVEMENT
            and unknown >= _IMPROVEMENT * self._count_unknown(1)
        )

    def _count_unknown(self, shift: int) -> int:
        return int(np.count_nonzero(np.isin(self._sample + shift, self._known, invert=True)))

    def _describe(self) -> str:
        first, flag = (1, "--one-based") if self._knows_zero else (0, "--zero-based")
        if self._uses_zero:
            sign = f"it has index 0, which the {self._reference} lacks"
        elif self._knows_zero:
            sign = f"it lacks index 0, which the {self._reference} has"
        else:
            sign = f"its indices fit the {self._reference}'s only if 1 is added"
        if self._last != self._last_known:
            sign += f", and it ends at index {self._last} instead of {self._last_known}"
        return (
            f"{self._file} seems to count its features from {first}, and the {self._reference} "
            f"from {1 - first}: {sign}; pass {flag} if so, or --same-indices if they count alike"
        )
