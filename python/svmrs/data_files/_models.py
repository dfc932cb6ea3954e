"""The core's model files, compressed by their names."""

from typing import Any

from svmrs import _core
from svmrs.data_files._streams import Path, compression_of, reading, writing


def load_model(path: Path, *, zero_based: bool) -> tuple[_core.Model, str | None]:
    """As `_core.files.load`."""
    contents = None
    if compression := compression_of(path):
        with open(path, "rb") as raw:
            # Version 0.1.0 wrote plain models under any name.
            if raw.peek().startswith(compression.signature):
                with reading(path) as stream:
                    contents = stream.read()
    return _core.files.load(path, zero_based=zero_based, contents=contents)


def save_model(model: _core.Model, path: Path, **options: Any) -> None:
    """As `_core.files.save`."""
    if compression_of(path):
        with writing(path) as stream:
            _core.files.save(model, path, take=stream.write, **options)
    else:
        _core.files.save(model, path, **options)
