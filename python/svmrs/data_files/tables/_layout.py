"""Finding a text table's delimiter and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from svmrs.data_files.tables._batch import column_names
from svmrs.data_files.tables._dialect import Dialect

# Of two that fit equally well the earlier is taken, since a comma may be a decimal mark.
_DELIMITERS = "\t;|,"
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    #: The lines of text above the first row of data, and the rows that they make.
    lines_above: int
    rows_above: int


class _Record(NamedTuple):
    cells: list[str]
    number: int
    last_line: int
    lines: int

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_layout(lines: Sequence[str], dialect: Dialect) -> Layout:
    delimiter = dialect.delimiter or _find_delimiter(lines, dialect)
    if not (records := _records(lines, delimiter)):
        raise ValueError("it is empty")
    if dialect.header_row == 0:
        names = [str(number + 1) for number in range(len(records[0].cells))]
        return Layout(delimiter, names, 0, 0)
    if dialect.header_row is None:
        header = _find_header(records)
    elif found := [record for record in records if record.number == dialect.header_row]:
        (header,) = found
    else:
        raise ValueError(f"row {dialect.header_row} is empty or too far down to be the header")
    return Layout(delimiter, column_names(header.cells), header.last_line, header.number)


def _records(lines: Sequence[str], delimiter: str) -> list[_Record]:
    """Those that are not empty."""
    reader, records, above = csv.reader(lines, delimiter=delimiter), [], 0
    try:
        for number, cells in enumerate(reader, 1):
            records.append(_Record(cells, number, reader.line_num, reader.line_num - above))
            above = reader.line_num
    except csv.Error:
        # Under the wrong delimiter a wide row is one overlong cell. What came before still counts.
        pass
    return [record for record in records if record.filled]


def _find_delimiter(lines: Sequence[str], dialect: Dialect) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreement(delimiter: str) -> int:
        widths = Counter[int]()
        for record in _records(lines, delimiter):
            widths[len(record.cells)] += record.lines
        width, count = max(widths.items(), key=lambda each: each[::-1], default=(1, 0))
        return count if width > 1 else 0

    scores = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else "\t" if dialect.format == "tsv" else ","


def _find_header(records: Sequence[_Record]) -> _Record:
    """The first row that fills most of the columns. Titles and notes above it fill few."""
    fullest = max(record.filled for record in records)
    usual = Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]
    place = next(at for at, each in enumerate(records) if 2 * each.filled > min(fullest, usual))
    header, body = records[place], records[place + 1 :]
    numeric = [
        name.strip()
        for column, name in enumerate(header.cells)
        if name.strip() and _is_numeric_column(body, column)
    ]
    # pandas names the columns of a bare array 0, 1, 2 and so on.
    is_numbering = len(numeric) > 2 and numeric[:3] == ["0", "1", "2"]
    if (
        2 * sum(bool(_NUMBER.fullmatch(name)) for name in numeric) > len(numeric)
        and not is_numbering
    ):
        raise ValueError(
            f"row {header.number} should name the columns, but holds numbers like the rows below "
            f"it; pass --no-header if it is data, or --header-row {header.number} if it is names"
        )
    return header


def _is_numeric_column(records: Sequence[_Record], column: int) -> bool:
    cells = [cell for record in records for cell in record.cells[column : column + 1] if cell]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
