"""Names that load on first use, since scikit-learn and SciPy are slow to import."""

from collections.abc import Callable
from importlib import import_module


def on_first_use(package: str, **homes: str) -> Callable[[str], object]:
    """A package's ``__getattr__``, given the module that holds each name, relative to it."""

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f".{homes[name]}", package), name)

    return find
