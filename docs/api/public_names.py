"""What is public: the `__all__` of svmrs, and of each module in it without a leading underscore."""

import pkgutil
from importlib import import_module

import svmrs


def public_names() -> dict[str, list[str]]:
    """Each module's classes and functions, without those that svmrs itself offers."""
    children = [child.name for child in pkgutil.iter_modules(svmrs.__path__)]
    names = {"svmrs": [name for name in svmrs.__all__ if callable(getattr(svmrs, name))]}
    offered = [getattr(svmrs, name) for name in names["svmrs"]]
    for child in children:
        if child.startswith("_"):
            continue
        module = import_module(f"svmrs.{child}")
        if own := [name for name in module.__all__ if getattr(module, name) not in offered]:
            names[module.__name__] = own
    return names
