"""How a table is written, as far as its name or the user says."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from svmrs.data_files._streams import compression_of

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet"}


@dataclass(frozen=True)
class Dialect:
    """None leaves a setting to be found from the file."""

    #: "csv", "tsv" or "parquet".
    format: str = "csv"
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    #: Counted from 1. It is 0 if there is no header.
    header_row: int | None = None
    #: What marks a missing value, besides an empty cell.
    missing: Sequence[str] | None = None


def format_of(path: str) -> str | None:
    """The kind of table that a name stands for, if any."""
    plain = os.path.splitext(path)[0] if compression_of(path) else path
    return _FORMATS.get(os.path.splitext(plain)[1].lower())
