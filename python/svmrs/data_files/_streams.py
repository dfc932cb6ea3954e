"""Opening files: compressed by their names, and written so that a failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO

from svmrs import _core

Path = str | os.PathLike[str]
File = Path | IO[bytes]

# Imported on use, since Python can be built without them.
_COMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


def name_of(file: File) -> str:
    """What messages call a file."""
    if isinstance(file, str | os.PathLike):
        return os.fspath(file)
    return str(getattr(file, "name", "<stream>"))


@contextmanager
def _through_compressor(raw: IO[bytes], path: Path, mode: str) -> Iterator[IO[bytes]]:
    module = _COMPRESSORS.get(os.path.splitext(path)[1].lower())
    if module is None:
        yield raw
        return
    with import_module(module).open(raw, mode) as stream:
        yield stream


@contextmanager
def reading(file: File) -> Iterator[IO[bytes]]:
    """A file's bytes. A fault in its contents becomes a ValueError that names it."""
    try:
        if isinstance(file, str | os.PathLike):
            with open(file, "rb") as raw, _through_compressor(raw, file, "rb") as stream:
                yield stream
        else:
            yield file
    except ValueError as error:
        raise ValueError(f"{name_of(file)}: {error}") from None
    except Exception as error:
        if not _is_from_decompressor(error):
            raise
        message = f"{name_of(file)}: it is damaged, or not compressed as its name says ({error})"
        raise ValueError(message) from None


def _is_from_decompressor(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno is None
    return isinstance(error, EOFError) or type(error).__module__ in ("zlib", "_lzma")


def check_writable(path: Path) -> None:
    """Raises the error that writing would, before any work is spent."""
    _core.files.Replacement(path).discard()


@contextmanager
def writing(file: File) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace the file only if the block completes."""
    if isinstance(file, str | os.PathLike):
        with (
            _core.files.Replacement(file) as draft,
            open(draft, "wb") as named,
            # Without the draft's name, which gzip would record.
            open(named.fileno(), "wb", closefd=False) as raw,
            _through_compressor(raw, file, "wb") as stream,
        ):
            yield stream
    else:
        yield file
        file.flush()
