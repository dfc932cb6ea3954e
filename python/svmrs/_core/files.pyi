from os import PathLike
from typing import Literal

from . import Model

def load(path: str | PathLike[str], *, zero_based: bool = False) -> tuple[Model, str | None]:
    """Column 0 of a LIBSVM model is index 1, unless the model uses index 0 or `zero_based`."""

def save(
    model: Model,
    path: str | PathLike[str],
    *,
    format: Literal["svmrs", "libsvm"],
    formulation: str,
    metadata: str | None = None,
    zero_based: bool | None = None,
) -> None:
    """`zero_based` says whether column 0 is index 0 in text files; None keeps the model's."""
