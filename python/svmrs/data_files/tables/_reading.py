"""A table's cells, a batch of bounded size at a time."""

import codecs
import io
import shutil
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from svmrs.data_files._streams import File, name_of, reading
from svmrs.data_files.tables._batch import Batch, column_names, join
from svmrs.data_files.tables._dialect import Dialect
from svmrs.data_files.tables._layout import Layout, find_layout

_BLOCK_CHARACTERS = 1 << 22
_BLOCK_CELLS = 1 << 20
# The lines from which the delimiter and the header are found.
_FIRST_LINES = 100
_LONGEST_LINE = 1 << 26


def read_table(file: File, dialect: Dialect) -> Batch:
    """All the rows."""
    return join(list(stream_table(file, dialect)))


def stream_table(file: File, dialect: Dialect) -> Generator[Batch]:
    """The rows that are not empty. There must be some."""
    read = _parquet_batches if dialect.format == "parquet" else _text_batches
    count = 0
    with reading(file) as stream:
        for batch in read(stream, name_of(file), dialect):
            if len(batch.rows):
                count += len(batch.rows)
                yield batch
        if not count:
            raise ValueError("it has no rows of data")


def _parquet_batches(stream: IO[bytes], file: str, dialect: Dialect) -> Iterator[Batch]:
    with ExitStack() as stack:
        # Parquet is read from its end, which a pipe or a decompressor cannot go back from.
        if not (isinstance(stream, io.BufferedReader) and stream.seekable()):
            shutil.copyfileobj(stream, copy := stack.enter_context(tempfile.TemporaryFile()))
            stream = copy
        try:
            source = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
            # pandas stores its index under a name of this form.
            header = source.schema_arrow.names
            names = column_names(["" if it.startswith("__index_level_") else it for it in header])
            first = 1
            for part in source.iter_batches(_BLOCK_CELLS // len(names) + 1, use_threads=False):
                table = pa.Table.from_batches([part]).rename_columns(names)
                yield Batch(table, np.arange(first, first := first + len(part)), file, None)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"it is damaged, or not a Parquet file ({error})") from None


def _text_batches(stream: IO[bytes], file: str, dialect: Dialect) -> Iterator[Batch]:
    is_utf8 = codecs.lookup(dialect.encoding).name == "utf-8"
    text = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else dialect.encoding)
    try:
        lines = list(islice(iter(lambda: _read_line(text), ""), _FIRST_LINES))
        if any("\0" in line for line in lines):
            raise ValueError(
                "it has NUL characters, so it is not plain text; remove them, or pass --encoding "
                "utf-16 if that is its encoding"
            )
        layout = find_layout(lines, dialect)
        block, rows_above = "".join(lines[layout.lines_above :]), layout.rows_above
        while block := _to_end_of_row(block + text.read(_BLOCK_CHARACTERS), text):
            table, rows, rows_above = _parse(block, layout, rows_above)
            batch = Batch(table, rows, file, layout.delimiter)
            if '"' in block:
                _refuse_open_quotes(batch, layout.delimiter)
            yield batch.filter(~_are_empty(table))
            block = ""
    except UnicodeError:
        raise ValueError(
            f"it is not text in {dialect.encoding}; save it as CSV in UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        ) from None
    finally:
        text.detach()


def _read_line(text: IO[str]) -> str:
    line = text.readline(_LONGEST_LINE)
    if len(line) == _LONGEST_LINE:
        raise ValueError("a line is longer than the limit of 64 MiB")
    return line


def _to_end_of_row(block: str, text: IO[str]) -> str:
    """The block and the rest of its last row, whose quoted cells may hold line breaks."""
    parts, quotes, added = [block], block.count('"'), 0
    while line := _read_line(text):
        parts.append(line)
        quotes, added = quotes + line.count('"'), added + len(line)
        if quotes % 2 == 0 or added > _BLOCK_CHARACTERS:
            break
    return "".join(parts)


def _parse(block: str, layout: Layout, rows_above: int) -> tuple[pa.Table, NDArray[np.int64], int]:
    """A block's cells, the numbers of its rows, and the number of the last."""
    blank: list[int] = []
    faults: list[str] = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(layout.delimiter, "").strip(" \t\x1a\xa0"):
            blank.append(row.number - 1)
            return "skip"
        faults.append(
            f"row {rows_above + row.number} has {row.actual_columns} cell(s) where the header has "
            f"{row.expected_columns}: {row.text[:60]!r}. Remove it if it is a note; otherwise "
            "check its delimiters and quotes, or pass --delimiter or --header-row"
        )
        return "error"

    contents, places = block.encode(), [str(place) for place in range(len(layout.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(contents),
            pyarrow.csv.ReadOptions(
                column_names=places, use_threads=False, block_size=len(contents) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(places, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(faults[0] if faults else str(error)) from None
    count = len(table) + len(blank)
    rows = rows_above + 1 + np.delete(np.arange(count), blank)
    return table.rename_columns(layout.names), rows, rows_above + count


def _refuse_open_quotes(batch: Batch, delimiter: str) -> None:
    """A quote that is not closed takes whole rows into one cell."""
    per_row = batch.table.num_columns - 1
    for column in batch.table.columns if per_row else ():
        for row in pc.indices_nonzero(pc.match_substring(column, "\n")).to_pylist():
            cell = column[row].as_py().rstrip("\n")
            if cell.count(delimiter) == per_row * cell.count("\n") > 0:
                raise ValueError(
                    f"row {batch.rows[row]} opens a quote that is not closed, so the rows below "
                    "it would be read as one cell; close it, or remove it"
                )


def _are_empty(table: pa.Table) -> NDArray[np.bool_]:
    are_empty = np.ones(len(table), bool)
    for column in table.columns:
        are_empty &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if not are_empty.any():
            break
    return are_empty
