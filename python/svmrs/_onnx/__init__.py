"""A fitted estimator as an ONNX graph.

The graph is made of standard operators in float64. ONNX's own SVM operators compute in float32,
which changes labels near a boundary, and they know only four kernels.
"""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError("exporting to ONNX needs onnx; install svmrs[onnx]", name="onnx")

from svmrs._onnx._export import to_onnx

__all__ = ["to_onnx"]
