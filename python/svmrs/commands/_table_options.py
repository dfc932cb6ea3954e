"""The options for data in tables, and whether the data is one. This needs no pyarrow."""

import codecs
from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from typing import Literal

from svmrs.commands._parser import Parser, whole_number
from svmrs.data_files.tables._dialect import Dialect, format_of

# Any of these says that a file with some other name is a table.
_OF_TABLES = (
    *("target", "ignore", "categorical", "preprocess", "keep", "search_rows"),
    *("delimiter", "decimal", "encoding", "header_row", "missing"),
)


def declare_tables(parser: Parser, use: Literal["training", "prediction", "inspection"]) -> None:
    group = parser.add_argument_group("tables (CSV, TSV or Parquet)")

    def columns(flag: str, help: str) -> None:
        group.add_argument(flag, action="append", metavar="NAME", help=f"{help}; may be repeated")

    usual = "the last" if use == "training" else "as in training"
    columns("--target", f"the column to predict (default: {usual})")
    columns("--ignore", "a column to leave out")
    if use == "training":
        columns("--categorical", "a column whose values are categories, even if they are numbers")
        group.add_argument(
            "--preprocess",
            action=BooleanOptionalAction,
            help="standardise numbers, encode categories and fill missing values (default: yes)",
        )
    elif use == "prediction":
        columns("--keep", "a column to copy to the output, such as an identifier")
    group.add_argument(
        "--format",
        choices=("csv", "tsv", "parquet", "libsvm"),
        help="the data's format (default: by the ending of its name)",
    )
    group.add_argument("--delimiter", type=_delimiter, help="the character between cells, or tab")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark")
    group.add_argument("--encoding", type=_encoding, help="the text's encoding (default: utf-8)")
    header = group.add_mutually_exclusive_group()
    header.add_argument(
        "--header-row", type=whole_number(1), metavar="N", help="the row that names the columns"
    )
    header.add_argument(
        "--no-header",
        dest="header_row",
        action="store_const",
        const=0,
        help="every row is data, and the columns are named 1, 2, 3 and so on",
    )
    group.add_argument(
        "--missing",
        action="append",
        metavar="TEXT",
        help="what marks a missing value, instead of NA and the like; may be repeated",
    )


def _delimiter(text: str) -> str:
    character = "\t" if text in ("tab", "\\t") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise ArgumentTypeError(f"expected one character such as ';', or tab; not {text!r}")
    return character


def _encoding(text: str) -> str:
    try:
        "".encode(text)
        return codecs.lookup(text).name
    except LookupError:
        raise ArgumentTypeError(f"there is no encoding {text!r}; try cp1252 or utf-16") from None


def table_dialect(options: Namespace) -> Dialect | None:
    """How the data is written if it is a table, or None if it is in LIBSVM's format."""
    given = [name for name in _OF_TABLES if getattr(options, name, None) is not None]
    format = options.format or format_of(options.data) or ("csv" if given else "libsvm")
    if format == "libsvm":
        if given:
            raise ValueError(f"--{given[0].replace('_', '-')} applies only to tables")
        return None
    return Dialect(
        format,
        options.encoding or "utf-8",
        options.delimiter,
        options.decimal,
        options.header_row,
        options.missing,
    )
