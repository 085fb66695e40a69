"""The ONNX back end: running a forward function on symbols records it as a graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from models.backends.ops import Tensor

OPSET, IR_VERSION = 17, 8  # old enough for the runtimes that robots' computers ship with


def _operator(kind: str, reflected: bool = False) -> Callable[["Symbol", Tensor], "Symbol"]:
    return lambda self, other: self.graph.node(kind, *((other, self) if reflected else (self, other)))


def _unary(kind: str, **attributes: Any) -> Callable[["Graph", Tensor], "Symbol"]:
    return lambda self, x: self.node(kind, x, **attributes)


class Symbol:
    """A tensor of the graph being recorded."""

    __array_ufunc__ = None  # makes `array * symbol` come to us

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __matmul__ = _operator("MatMul")

    def __neg__(self) -> "Symbol":
        return self.graph.node("Neg", self)

    def __getitem__(self, index: tuple[slice, slice]) -> "Symbol":
        columns = index[1]
        stop = np.iinfo(np.int32).max if columns.stop is None else columns.stop
        return self.graph.node("Slice", self, *map(self.graph.integer, (columns.start or 0, stop, 1)))


class Graph:
    """Implements `Ops`."""

    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, size: int) -> Symbol:
        self._inputs.append(_declare(name, size))
        return Symbol(self, name)

    def node(self, kind: str, *inputs: Tensor, **attributes: Any) -> Symbol:
        symbols = [x if isinstance(x, Symbol) else self._constant(np.asarray(x, np.float32)) for x in inputs]
        name = f"{kind.lower()}_{len(self._nodes)}"
        # Nodes are named too: ONNX Runtime 1.19 refuses a graph in which it fuses two groups of nameless slices.
        self._nodes.append(helper.make_node(kind, [x.name for x in symbols], [name], name, **attributes))
        return Symbol(self, name)

    def integer(self, value: int) -> Symbol:
        return self._constant(np.array([value], np.int64))

    def _constant(self, value: np.ndarray) -> Symbol:
        self._constants.append(numpy_helper.from_array(value, f"constant_{len(self._constants)}"))
        return Symbol(self, self._constants[-1].name)

    def model(self, outputs: Mapping[str, tuple[Symbol, int]]) -> onnx.ModelProto:
        """The checked model, given each output's symbol and size."""
        named = [helper.make_node("Identity", [x.name], [name]) for name, (x, _) in outputs.items()]
        declared = [_declare(name, size) for name, (_, size) in outputs.items()]
        graph = helper.make_graph(self._nodes + named, "policy", self._inputs, declared, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="trotline")
        onnx.checker.check_model(model, full_check=True)
        return model

    tanh, relu, elu, sigmoid = _unary("Tanh"), _unary("Relu"), _unary("Elu"), _unary("Sigmoid")
    exp, sin, cos, abs = _unary("Exp"), _unary("Sin"), _unary("Cos"), _unary("Abs")
    floor, log_softmax = _unary("Floor"), _unary("LogSoftmax", axis=1)
    sqrt = _unary("Sqrt")

    def clip(self, x: Tensor, low: Tensor, high: Tensor) -> Symbol:
        return self.node("Min", self.node("Max", x, low), high)

    def concat(self, parts: Sequence[Tensor]) -> Symbol:
        return self.node("Concat", *parts, axis=1)

    def gather(self, x: Tensor, columns: np.ndarray) -> Symbol:
        return self.node("Gather", x, self._constant(columns.astype(np.int32)), axis=1)

    def rows(self, table: np.ndarray, numbers: Tensor) -> Symbol:
        return self.reshape(
            self.node("Gather", table, self.node("Cast", numbers, to=TensorProto.INT32)), table.shape[1]
        )

    def reshape(self, x: Tensor, columns: int) -> Symbol:
        return self.node("Reshape", x, self._constant(np.array([-1, columns], np.int64)))

    def sum(self, x: Tensor) -> Symbol:
        return self.node("ReduceSum", x, self.integer(1))

    def argmax(self, x: Tensor) -> Symbol:
        return self.node("Cast", self.node("ArgMax", x, axis=1), to=TensorProto.FLOAT)


def _declare(name: str, size: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size])
