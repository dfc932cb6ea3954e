"""argparse, taught LIBSVM's way of writing options."""

import argparse
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

_WEIGHT = re.compile(r"-w([+-]?[\d.]+)")


class Parser(argparse.ArgumentParser):
    """A command's options. A mistake in them raises a ValueError of one line."""

    def __init__(self, program: str, description: str | None) -> None:
        super().__init__(program, description=description, add_help=False, allow_abbrev=False)
        self.add_argument("--help", action="help", help="show this help")
        self.add_argument(
            "--threads",
            type=whole_number(1),
            metavar="N",
            help="the most threads to use (default: every core)",
        )

    def add_switch(self, flag: str, name: str, default: int, help: str) -> None:
        """LIBSVM's ``-b 0|1``, with ``--name`` and ``--no-name`` as its long forms."""
        self.add_argument(
            flag, dest=name, type=int, choices=(0, 1), default=default, metavar="0|1", help=help
        )
        self.add_argument(
            f"--{name}",
            action=argparse.BooleanOptionalAction,
            default=argparse.SUPPRESS,
            help=f"the same as {flag} 1, {flag} 0",
        )

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        if not arguments:
            self.print_help()
            self.exit(1)
        return self.parse_intermixed_args(list(_respell(arguments)))

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _respell(arguments: Sequence[str]) -> Iterator[str]:
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        if weight := _WEIGHT.fullmatch(argument):
            yield from ("-w", weight[1])
        elif argument == "-h" and not following.isdigit():
            # With a number it is LIBSVM's flag for shrinking.
            yield "--help"
        else:
            yield argument


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected a number such as 0.5 or 1e-3, not {text!r}"
        ) from None


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        value = number(text)
        if not (value.is_integer() and least <= value < 2**32):
            raise argparse.ArgumentTypeError(
                f"expected a whole number from {least} to 2^32 - 1, not {text}"
            )
        return int(value)

    return convert


def one_of(names: Sequence[str]) -> Callable[[str], str]:
    """A name, given as itself or as its place in `names`."""

    def convert(text: str) -> str:
        for place, name in enumerate(names):
            if text.replace("-", "_") in (str(place), name):
                return name
        raise argparse.ArgumentTypeError(f"expected one of {numbered(names)}; not {text!r}")

    return convert


def numbered(names: Sequence[str]) -> str:
    return ", ".join(f"{place} {name}" for place, name in enumerate(names))
