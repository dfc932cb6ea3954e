"""Writing a table, a batch at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from svmrs.data_files._streams import File, writing

type Write = Callable[[Mapping[str, NDArray[Any]]], None]

# What a spreadsheet would run: a sign that starts a formula, unless it is alone or starts a number.
_FORMULA = re.compile(r"\s*(?![-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\Z)[-+=@].", re.DOTALL)


@contextmanager
def writing_table(file: File, format: str) -> Iterator[Write]:
    """A function that appends columns. They replace the file only if the block completes."""
    with writing(file) as stream, ExitStack() as stack:
        if format == "parquet":
            yield _parquet_writer(stream, stack)
        else:
            yield _text_writer(stream, "\t" if format == "tsv" else ",")


def _parquet_writer(stream: IO[bytes], stack: ExitStack) -> Write:
    writer = None

    def write(columns: Mapping[str, NDArray[Any]]) -> None:
        nonlocal writer
        table = pa.table(dict(columns))
        writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(stream, table.schema))
        writer.write_table(table.cast(writer.schema))

    return write


def _text_writer(stream: IO[bytes], delimiter: str) -> Write:
    has_header = False

    def write(columns: Mapping[str, NDArray[Any]]) -> None:
        nonlocal has_header
        writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n")
        if not has_header:
            writer.writerow(map(_as_text, columns))
            has_header = True
        cells = (
            each.tolist() if each.dtype.kind in "biuf" else map(_as_text, each.tolist())
            for each in columns.values()
        )
        writer.writerows(zip(*cells, strict=True))
        stream.write(text.getvalue().encode())

    return write


@lru_cache(maxsize=1024)
def _as_text(value: object) -> str:
    """A leading apostrophe makes a spreadsheet show a formula as text."""
    text = "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) else text
