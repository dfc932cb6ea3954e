"""The command line: LIBSVM's programs and a few more.

Work on LIBSVM's files loads neither scikit-learn nor SciPy, so that it starts quickly.
"""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from svmrs import __version__
from svmrs.commands._console import warn
from svmrs.commands._parser import Parser

__all__ = ["main", "predict_main", "scale_main", "train_main"]

# Each is a module with `declare(parser)` and `run(options)`, imported only when it is chosen.
_COMMANDS = {
    "train": "train a model or cross-validate, like svm-train",
    "train-linear": "train a linear SVM, like LIBLINEAR's train",
    "predict": "apply a model to a data file, like svm-predict",
    "scale": "scale a data file's features, like svm-scale",
    "tune": "choose C, gamma, epsilon or nu by cross-validation",
    "inspect": "describe a model, and diagnose it on its training data",
    "export": "convert a model to ONNX",
    "scaling": "time a fit on this machine's cores, and project it to more",
}
# The extra that brings each optional library.
_EXTRAS = {"pyarrow": "tables", "onnx": "onnx"}
# What a shell reports for a program that SIGINT or SIGPIPE ends.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run ``svmrs COMMAND ...``.

    Parameters
    ----------
    arguments : sequence of str, default=None
        The words after the program's name; by default, those of ``sys.argv``.

    Returns
    -------
    int
        The exit status.
    """
    first, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if first in _COMMANDS:
        return _run(first, f"svmrs {first}", rest)
    listing = "".join(f"  {name:14}{summary}\n" for name, summary in _COMMANDS.items())
    usage = (
        f"usage: svmrs COMMAND ...\n\n{listing}\nsvmrs COMMAND --help lists a command's options."
    )
    if first in ("-h", "--help", "--version"):
        print(f"svmrs {__version__}" if first == "--version" else usage)
        return 0
    unknown = f"svmrs: there is no command {first!r}; choose from {', '.join(_COMMANDS)}"
    print(unknown if first else usage, file=sys.stderr)
    return 1


def train_main(arguments: Sequence[str] | None = None) -> int:
    """Run ``svmrs-train``.

    Parameters
    ----------
    arguments : sequence of str, default=None
        As for `main`.

    Returns
    -------
    int
        The exit status.
    """
    return _run("train", "svmrs-train", arguments)


def predict_main(arguments: Sequence[str] | None = None) -> int:
    """Run ``svmrs-predict``.

    Parameters
    ----------
    arguments : sequence of str, default=None
        As for `main`.

    Returns
    -------
    int
        The exit status.
    """
    return _run("predict", "svmrs-predict", arguments)


def scale_main(arguments: Sequence[str] | None = None) -> int:
    """Run ``svmrs-scale``.

    Parameters
    ----------
    arguments : sequence of str, default=None
        As for `main`.

    Returns
    -------
    int
        The exit status.
    """
    return _run("scale", "svmrs-scale", arguments)


def _run(name: str, program: str, arguments: Sequence[str] | None) -> int:
    try:
        command = import_module(f"{__name__}._{name.replace('-', '_')}")
        parser = Parser(program, command.__doc__)
        command.declare(parser)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                command.run(parser.read(sys.argv[1:] if arguments is None else arguments))
        finally:
            _flush_output()
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        print(f"{program}: this needs {error.name}; install svmrs[{extra}]", file=sys.stderr)
        return 1
    except (OSError, ValueError, MemoryError) as error:
        print(f"{program}: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Otherwise Python tries again as it exits, and prints a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "out of memory" if isinstance(error, MemoryError) else str(error)
