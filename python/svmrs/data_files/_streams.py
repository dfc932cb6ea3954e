"""Opening files: compressed by their names, and written so that a failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import IO, NamedTuple

from svmrs import _core

Path = str | os.PathLike[str]
File = Path | IO[bytes]


class Compression(NamedTuple):
    #: Imported on use, since Python can be built without it.
    module: str
    #: The bytes that a file starts with.
    signature: bytes


_COMPRESSIONS = {
    ".gz": Compression("compression.gzip", b"\x1f\x8b"),
    ".bz2": Compression("compression.bz2", b"BZh"),
    ".xz": Compression("compression.lzma", b"\xfd7zXZ"),
    ".zst": Compression("compression.zstd", b"\x28\xb5\x2f\xfd"),
}
# The modules that define their errors.
_DECOMPRESSORS = ("zlib", "_lzma", "compression.zstd")


def compression_of(path: Path) -> Compression | None:
    return _COMPRESSIONS.get(os.path.splitext(path)[1].lower())


def name_of(file: File) -> str:
    """What messages call a file."""
    if isinstance(file, str | os.PathLike):
        return os.fspath(file)
    return str(getattr(file, "name", "<stream>"))


@contextmanager
def _through_compressor(raw: IO[bytes], path: Path, mode: str) -> Iterator[IO[bytes]]:
    compression = compression_of(path)
    if compression is None:
        yield raw
        return
    with import_module(compression.module).open(raw, mode) as stream:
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
    return isinstance(error, EOFError) or type(error).__module__ in _DECOMPRESSORS


def _replacement(path: Path) -> _core.files.Replacement:
    if not compression_of(path):
        _core.files.check_plain_name(path)
    return _core.files.Replacement(path)


def check_writable(path: Path) -> None:
    """Raises the error that writing would, before any work is spent."""
    _replacement(path).discard()


@contextmanager
def writing(file: File) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace the file only if the block completes."""
    if isinstance(file, str | os.PathLike):
        with (
            _replacement(file) as draft,
            # A descriptor stays open, and at its position.
            (
                open(draft, "wb", closefd=False) if isinstance(draft, int) else open(draft, "ab")
            ) as named,
            # Without the draft's name, which gzip would record.
            open(named.fileno(), "wb", closefd=False) as raw,
            _through_compressor(raw, file, "wb") as stream,
        ):
            yield stream
    else:
        yield file
        file.flush()
