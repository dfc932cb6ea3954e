"""Some rows of a table, and where each came from."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class Batch(NamedTuple):
    #: The cells as they are in the file: all text, unless it `is_typed`.
    table: pa.Table
    #: Each row's number, as a spreadsheet would show it.
    rows: NDArray[np.int64]
    file: str
    #: What parts the cells. Parquet has none.
    delimiter: str | None

    @property
    def is_typed(self) -> bool:
        return self.delimiter is None

    def error(self, row: int, name: str, cause: str) -> ValueError:
        return ValueError(f"{self.file}: row {self.rows[row]}, column {name!r}: {cause}")

    def filter(self, kept: NDArray[np.bool_]) -> Batch:
        return self._replace(table=self.table.filter(kept), rows=self.rows[kept])


def join(batches: Sequence[Batch]) -> Batch:
    table = pa.concat_tables([batch.table for batch in batches])
    return batches[0]._replace(table=table, rows=np.concatenate([each.rows for each in batches]))


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", text.strip("\ufeff\u200b")).split())


def column_names(header: Sequence[str]) -> list[str]:
    """The header, tidied. A column without a name has "", which may repeat."""
    names = [tidy(name) for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"two columns are named {repeated[0]!r}; rename one of them")
    return names
