"""Python values as JSON and back. Only the types listed here are ever built, so no code runs.

None, booleans, integers, finite floats, strings and lists stand for themselves. Anything else is
an object with one key, its tag. SciPy and pandas load only for their own types.
"""

import math
import re
from collections.abc import Callable
from datetime import date, datetime
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Strings have no stated width, so that a file cannot claim more memory than it fills.
_DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|str|bytes|object|\w+64\[\w+\]")
_TWISTER_WORDS = 624


def encode(value: Any) -> object:
    """`value` as what `json.dumps` takes. TypeError if it has no such form."""
    match value:
        case np.generic():
            return {"scalar": _encode_array(np.asarray(value))}
        case float() if not math.isfinite(value):
            return {"float": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(item) for item in value]
        case tuple() | set() | frozenset():
            tag = "tuple" if isinstance(value, tuple) else "set"
            return {tag: encode(list(value))}
        case dict():
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        case bytes():
            return {"bytes": value.hex()}
        case date():
            return {"datetime" if isinstance(value, datetime) else "date": value.isoformat()}
        case np.ndarray():
            return {"array": _encode_array(value)}
        case np.random.RandomState():
            return {"random_state": encode(list(value.get_state()))}
    from svmrs._preprocessing import Preprocessor

    if isinstance(value, Preprocessor):
        return {"preprocessor": encode(value.to_dict())}
    if import_module("scipy.sparse").issparse(value):
        value = value.tocsr()
        return {"csr": encode([value.data, value.indices, value.indptr, value.shape])}
    if type(value).__module__.partition(".")[0] == "pandas":
        if value.ndim == 1:
            return {"series": encode(value.to_numpy())}
        return {"frame": encode({name: column.to_numpy() for name, column in value.items()})}
    raise TypeError(f"a model file cannot hold a {type(value).__name__}")


def _encode_array(array: NDArray[Any]) -> dict[str, object]:
    dtype = {"U": "str", "T": "object", "S": "bytes"}.get(array.dtype.kind, array.dtype.name)
    if not _DTYPES.fullmatch(dtype):
        raise TypeError(f"a model file cannot hold an array of {array.dtype}")
    items = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return {"dtype": dtype, "shape": list(array.shape), "items": encode(items.ravel().tolist())}


def decode(value: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag in ("array", "scalar"):
        array = _decode_array(**content)
        return array if tag == "array" else array[()]
    return _BUILDERS[tag](decode(content))


def _decode_array(dtype: str, shape: list[int], items: list[object]) -> NDArray[Any]:
    if not _DTYPES.fullmatch(dtype):
        raise ValueError(f"there is no dtype {dtype!r}")
    if dtype == "object":
        return np.fromiter(decode(items), object).reshape(shape)
    return np.array(decode(items), dtype).reshape(shape)


def _random_state(state: list[Any]) -> np.random.RandomState:
    # NumPy uses the position as an index without checking it.
    if not 0 <= state[2] <= _TWISTER_WORDS:
        raise ValueError("the random state's position is out of range")
    generator = np.random.RandomState(0)
    generator.set_state(tuple(state))
    return generator


def _csr(parts: list[Any]) -> object:
    from svmrs._data.containers import to_csr

    matrix = to_csr(tuple(parts[:3]), parts[3])
    matrix.check_format(full_check=True)
    return matrix


def _preprocessor(values: dict[str, Any]) -> object:
    from svmrs._preprocessing import Preprocessor

    return Preprocessor.from_dict(values)


_BUILDERS: dict[str, Callable[[Any], object]] = {
    "float": float,
    "tuple": tuple,
    "set": frozenset,
    "dict": dict,
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "random_state": _random_state,
    "csr": _csr,
    "preprocessor": _preprocessor,
    "series": lambda values: import_module("pandas").Series(values),
    "frame": lambda columns: import_module("pandas").DataFrame(columns),
}
