"""What a table's cells mean: numbers, categories or missing values."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from svmrs._data.types import Floats
from svmrs.data_files.tables._batch import Batch, tidy
from svmrs.data_files.tables._dialect import Dialect

_MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
# Among words, these may be categories.
_MISSING_NUMBERS = ("None", "none", "na", "Null", "NAN", "?", "-", "--", ".", "\u2013", "\u2014")
_TRUTHS = ("false", "true")
_SPACERS = " '\u2019\xa0\u202f\u2009"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACERS}]\d{{3}})+)"
    return rf"^[-+\x{{2212}}]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_ANY_NUMBER = "|".join(_NUMBERS.values())
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})([ T].*)?$|^\d\d?:\d\d"
_WITH_UNIT = rf"^[-+(]?\p{{Sc}}?[\s\xa0]?-?\d[\d.,{_SPACERS}]*(%|\p{{Sc}}|\)|-)?$"


class Cells:
    """Reads the columns of one file's batches, with one decimal mark for all of them."""

    def __init__(self, dialect: Dialect) -> None:
        self._decimal = dialect.decimal
        given = dialect.missing
        self._missing = {"", *(_MISSING if given is None else given)}
        marks = _MISSING_NUMBERS if given is None else ()
        self._missing_numbers = pa.array([*self._missing, *marks])

    def holds_numbers(self, batch: Batch, name: str) -> bool:
        """Whether a column is numeric. One that is neither that nor plain text is refused."""
        column = batch.table[name]
        if batch.is_typed:
            if pa.types.is_temporal(column.type):
                raise _refusal(batch, name, "dates or times")
            return _has_number_type(column)
        cells = self._number_cells(column)
        with suppress(pa.ArrowInvalid):
            pc.cast(cells.slice(0, 100), pa.float64())
            pc.cast(cells, pa.float64())
            return True
        counted = pc.value_counts(pc.drop_null(cells))
        values, counts = counted.field("values"), counted.field("counts").to_numpy()

        def share(pattern: str) -> float:
            return float(np.average(_matching(values, pattern), weights=counts))

        if share(_ANY_NUMBER) > 0.5 or _matching(values, "(?i)^(true|false)$").all():
            return True
        if share(_DATE) > 0.5:
            raise _refusal(batch, name, f"dates or times, such as {_first(values, _DATE)!r}")
        if share(_WITH_UNIT) > 0.5:
            example = values.filter(~_matching(values, _ANY_NUMBER))[0].as_py()
            raise _refusal(batch, name, f"numbers with units or other signs, such as {example!r}")
        return False

    def numbers(self, batch: Batch, names: Sequence[str]) -> dict[str, Floats]:
        """These columns, with NaN for a missing value."""
        written = {
            name: self._number_cells(_as_text(batch, name))
            for name in names
            if not _has_number_type(batch.table[name])
        }
        self._decimal = self._decimal or _find_decimal(batch, written)
        columns = {}
        for name in names:
            cells = (
                self._parse(batch, name, written[name]) if name in written else batch.table[name]
            )
            columns[name] = pc.cast(cells, pa.float64(), safe=False).to_numpy()
            if (is_infinite := np.isinf(columns[name])).any():
                cause = "the value is infinite; correct it, or leave it empty"
                raise batch.error(int(is_infinite.argmax()), name, cause)
        return columns

    def _number_cells(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        cells = pc.utf8_trim_whitespace(column)
        is_missing = pc.is_in(cells, self._missing_numbers)
        return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells

    def _parse(self, batch: Batch, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        decimal = self._decimal or "."
        if decimal == ".":
            with suppress(pa.ArrowInvalid):
                return pc.cast(cells, pa.float64())
        truths = pc.index_in(pc.utf8_lower(cells), pa.array(_TRUTHS))
        cells = pc.coalesce(pc.cast(truths, pa.string()), cells)
        is_number = pc.match_substring_regex(cells, _NUMBERS[decimal])
        if (row := pc.index(is_number, False).as_py()) >= 0:
            value = cells[row].as_py()
            if _matching(pa.array([value]), _ANY_NUMBER)[0]:
                cause = f"{value!r} does not have the decimal mark {decimal!r} of the other numbers"
                raise batch.error(row, name, f"{cause}; write them all alike, or pass --decimal")
            raise batch.error(
                row,
                name,
                f"{value!r} is not a number, but the column is numeric. Correct it; or pass it to "
                "--missing if it marks a missing value; or train with --categorical if these are "
                "categories",
            )
        cells = pc.replace_substring_regex(cells, rf"[^-\d{decimal}eE\x{{2212}}]", "")
        return pc.replace_substring(pc.replace_substring(cells, decimal, "."), "\u2212", "-")

    def categories(self, batch: Batch, name: str, known: Sequence[str] = ()) -> pa.DictionaryArray:
        """A column as text, with "" for a missing value. `known` ones keep their spelling."""
        encoded = pc.fill_null(_as_text(batch, name), "").combine_chunks().dictionary_encode()
        exact, spellings = set(known), {self._meaning(each): each for each in known}

        def category(text: str) -> str:
            if text in exact:
                return text
            if (text := tidy(text)) in self._missing:
                return ""
            return spellings.get(self._meaning(text), text) if known else text

        levels = pa.array(map(category, encoded.dictionary.to_pylist()), pa.string())
        merged = levels.dictionary_encode()
        return pa.DictionaryArray.from_arrays(
            merged.indices.take(encoded.indices), merged.dictionary
        )

    def _meaning(self, text: str) -> object:
        """What is left of a category when 1, 1.0, True and TRUE are all the same."""
        text = tidy(text)
        with suppress(ValueError):
            return int(text)
        with suppress(ValueError):
            return float(text.replace(self._decimal or ".", "."))
        return _TRUTHS.index(text.lower()) if text.lower() in _TRUTHS else text


def _has_number_type(column: pa.ChunkedArray) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(column.type) for test in tests)


def _as_text(batch: Batch, name: str) -> pa.ChunkedArray:
    try:
        return pc.cast(batch.table[name], pa.string())
    except pa.ArrowException:
        raise ValueError(
            f"{batch.file}: column {name!r} holds {batch.table[name].type}, which is neither "
            "numbers nor text; leave it out with --ignore"
        ) from None


def _matching(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.fill_null(pc.match_substring_regex(cells, pattern), False), bool)


def _first(cells: pa.Array, pattern: str) -> str:
    return str(cells[int(_matching(cells, pattern).argmax())].as_py())


def _refusal(batch: Batch, name: str, contents: str) -> ValueError:
    return ValueError(
        f"{batch.file}: column {name!r} holds {contents}. Rewrite it as plain numbers, leave it "
        "out with --ignore, or pass it to --categorical if each value is a category"
    )


def _find_decimal(batch: Batch, columns: dict[str, pa.ChunkedArray]) -> str | None:
    """The decimal mark that the numbers show, or None if none of them has one."""

    def occurs(mark: str) -> bool:
        return any(pc.any(pc.match_substring(each, mark)).as_py() for each in columns.values())

    # Semicolons part the cells where 1.234 is a thousand and more.
    if batch.delimiter != ";" and not occurs(","):
        return "." if occurs(".") else None
    balance, doubt = 0, None
    for name, cells in columns.items():
        with_point, with_comma = (_matching(cells, _NUMBERS[mark]) for mark in ".,")
        balance += int(with_point.sum()) - int(with_comma.sum())
        if not doubt and (either := with_point & with_comma & _matching(cells, "[.,]")).any():
            doubt = int(either.argmax()), name
    if balance:
        return "." if balance > 0 else ","
    if doubt:
        value = columns[doubt[1]][doubt[0]].as_py()
        cause = f"the mark in {value!r} could be a decimal mark or a thousands separator"
        raise batch.error(
            *doubt, f"{cause}; pass --decimal . or --decimal , to name the decimal mark"
        )
    return None
