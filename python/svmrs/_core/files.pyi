from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Literal, final

from . import Model

@final
class Replacement:
    """Gives a path to append to, which replaces the file if the ``with`` block completes.

    For a name such as /dev/stdout it gives the descriptor instead.
    """

    def __new__(cls, name: str | PathLike[str]) -> Replacement: ...
    def __enter__(self) -> Path | int: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...
    def discard(self) -> None: ...

def check_plain_name(path: str | PathLike[str]) -> None: ...
def load(
    path: str | PathLike[str], *, zero_based: bool = False, contents: bytes | None = None
) -> tuple[Model, str | None]:
    """Column 0 of a LIBSVM model is index 1, unless the model uses index 0 or `zero_based`."""

def save(
    model: Model,
    path: str | PathLike[str],
    *,
    format: Literal["svmrs", "libsvm"],
    formulation: str,
    metadata: str | None = None,
    zero_based: bool | None = None,
    take: Callable[[bytes], object] | None = None,
) -> None:
    """`zero_based` says whether column 0 is index 0 in text files; None keeps the model's."""
