"""Writing an ONNX graph as ordinary expressions."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper
from onnx.numpy_helper import from_array

from svmrs import __version__

type Operand = Tensor | ArrayLike
#: A tensor's type and its number of dimensions.
type Kind = tuple[DTypeLike, int]

MATRIX: Kind = (np.float64, 2)

# Old enough for the runtimes in use, and new enough for every operator here.
_OPSETS = {"": 18, "ai.onnx.ml": 2}
_IR_VERSION = 8
# Protocol buffers cannot hold 2 GiB.
_MOST_BYTES = 2**31 - 2**24


def check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise ValueError(
            f"the model needs {size / 2**30:.1f} GiB as dense arrays, and an ONNX file holds under "
            "2 GiB; make it smaller with svmrs.compress, or use a linear model"
        )


class Tensor:
    """A value in a graph."""

    # So that `array * tensor` comes here, and not to NumPy.
    __array_ufunc__ = None

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def apply(self, operator: str, *others: Operand, **attributes: Any) -> Tensor:
        return self.graph.node(operator, self, *others, **attributes)

    def __add__(self, other: Operand) -> Tensor:
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> Tensor:
        return self.apply("Sub", other)

    def __rsub__(self, other: Operand) -> Tensor:
        return self.graph.node("Sub", other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return self.apply("Mul", other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.apply("Div", other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return self.graph.node("Div", other, self)

    def __matmul__(self, other: Operand) -> Tensor:
        return self.apply("MatMul", other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.apply("Greater", other)

    def __ge__(self, other: Operand) -> Tensor:
        return self.apply("GreaterOrEqual", other)

    def cast(self, dtype: DTypeLike = np.float64) -> Tensor:
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def sum(self, axis: int, *, keep: bool = False) -> Tensor:
        return self.apply("ReduceSum", [axis], keepdims=keep)

    def columns(self, places: ArrayLike) -> Tensor:
        """As ``self[:, places]``."""
        return self.apply("Gather", np.asarray(places, np.int64), axis=1)

    def column_range(self, start: int, stop: int) -> Tensor:
        return self.apply("Slice", [start], [stop], [1])

    def with_axis(self, axis: int) -> Tensor:
        return self.apply("Unsqueeze", [axis])

    def where(self, then: Operand, otherwise: Operand) -> Tensor:
        return self.apply("Where", then, otherwise)


def join(parts: Sequence[Operand], graph: Graph, axis: int = 1) -> Tensor:
    return graph.node("Concat", *parts, axis=axis)


class Graph:
    """A graph under construction. The first dimension of each input and output is the rows."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []
        self._size = 0
        self._numbers = count()
        self._names: set[str] = set()

    def _claim(self, name: str) -> str:
        """A name that nothing has, since a user's column can have any."""
        while name in self._names or not name:
            name += "_"
        self._names.add(name)
        return name

    def _new_tensor(self) -> Tensor:
        return Tensor(self, self._claim(f"svmrs/{next(self._numbers)}"))

    def input(self, name: str, dtype: DTypeLike, *widths: int) -> Tensor:
        self._inputs.append(_describe(name := self._claim(name), dtype, ["rows", *widths]))
        return Tensor(self, name)

    def output(self, name: str, value: Tensor, dtype: DTypeLike, *widths: int) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name := self._claim(name)]))
        self._outputs.append(_describe(name, dtype, ["rows", *widths]))

    def constant(self, value: ArrayLike) -> Tensor:
        array, tensor = np.asarray(value), self._new_tensor()
        self._size += array.nbytes
        check_size(self._size)
        self._constants.append(from_array(array, tensor.name))
        return tensor

    def node(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        return self.nodes(operator, 1, *operands, **attributes)[0]

    def nodes(
        self, operator: str, results: int, *operands: Operand, **attributes: Any
    ) -> list[Tensor]:
        """An operator with several results."""
        names = [(it if isinstance(it, Tensor) else self.constant(it)).name for it in operands]
        outputs = [self._new_tensor() for _ in range(results)]
        self._nodes.append(
            helper.make_node(operator, names, [it.name for it in outputs], **attributes)
        )
        return outputs

    def body(
        self,
        compute: Callable[..., Sequence[Tensor]],
        inputs: Sequence[Kind],
        outputs: Sequence[Kind],
    ) -> GraphProto:
        """The body of a Scan or a Loop. It may use any value that exists already."""
        outer, self._nodes = self._nodes, []
        arguments = [self._new_tensor() for _ in inputs]
        results = [result.apply("Identity") for result in compute(*arguments)]
        nodes, self._nodes = self._nodes, outer
        ins, outs = (
            [
                _describe(tensor.name, dtype, [None] * rank)
                for tensor, (dtype, rank) in zip(tensors, kinds, strict=True)
            ]
            for tensors, kinds in ((arguments, inputs), (results, outputs))
        )
        return helper.make_graph(nodes, self._new_tensor().name, ins, outs)

    def finish(self, title: str, metadata: dict[str, str]) -> ModelProto:
        model = helper.make_model(
            helper.make_graph(self._nodes, title, self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="svmrs",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return model


def _describe(name: str, dtype: DTypeLike, shape: Sequence[int | str | None]) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
