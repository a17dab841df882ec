"""Graphs of any number of small nodes, in shapes that could take a planner quadratic time."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 72  # too many elements to be computed while binding


class Builder:
    """Every input is a float matrix of one row, and every node has a name of its own."""

    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="scaling")
        self.random = np.random.default_rng(0)

    def input(self, width: int = WIDTH) -> str:
        name = f"x{len(self.graph.input)}"
        self.graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]))
        return name

    def constant(self, array: Any) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(self.random.uniform(-1, 1, shape).astype(np.float32))

    def many(self, op: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        name = f"n{len(self.graph.node)}"
        outputs = [f"{name}.{i}" for i in range(count)]
        node = self.graph.node.add(op_type=op, name=name, input=inputs, output=outputs)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        return outputs

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.many(op, inputs, 1, **attributes)[0]

    def model(self, *outputs: str) -> onnx.ModelProto:
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        opsets = [helper.make_opsetid("", 21)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=10)


def chain(size: int) -> onnx.ModelProto:
    """Nodes that nothing fuses."""
    graph = Builder()
    x = graph.input()
    for _, op in zip(range(size), cycle(["Softmax", "Neg"])):
        x = graph.add(op, x)
    return graph.model(x)


def layers(size: int) -> onnx.ModelProto:
    """Products, each with weights of its own, a bias, a residual and an activation to fuse."""
    graph = Builder()
    x = graph.input(4)
    for _ in range(size // 4):
        product = graph.add("MatMul", x, graph.weights(4, 4))
        x = graph.add("Relu", graph.add("Add", graph.add("Add", product, graph.weights(4)), x))
    return graph.model(x)


def one_fusion(size: int) -> onnx.ModelProto:
    """A product that takes in every node after it."""
    graph = Builder()
    x = graph.add("MatMul", graph.input(), graph.weights(WIDTH, WIDTH))
    minus_one = graph.constant(np.float32(-1))
    for _ in range(size - 1):
        x = graph.add("Mul", x, minus_one)
    return graph.model(x)


def views(size: int) -> onnx.ModelProto:
    graph = Builder()
    x = graph.input()
    for _ in range(size - 1):
        x = graph.add("Transpose", x)
    return graph.model(graph.add("Neg", x))


def segments(size: int) -> onnx.ModelProto:
    """Every tenth node has a shape that depends on data."""
    graph = Builder()
    x = graph.input()
    keep = graph.constant([True])
    for i in range(size):
        x = graph.add("Compress", x, keep, axis=0) if i % 10 == 9 else graph.add("Neg", x)
    return graph.model(x)


def conditions(size: int) -> onnx.ModelProto:
    """Ifs, each of whose conditions is constant once the one before has given way to its branch."""
    graph = Builder()
    x, truth = graph.input(), graph.constant(True)
    for i in range(size // 20):
        branches = {}
        for name in ("then_branch", "else_branch"):
            nodes = [helper.make_node("Or", [truth, truth], [f"{name}{i}"])]
            outputs = [onnx.ValueInfoProto(name=f"{name}{i}")]
            branches[name] = helper.make_graph(nodes, name, [], outputs)
        truth = graph.add("If", truth, **branches)
        for _ in range(17):
            x = graph.add("Neg", x)
    return graph.model(x, truth)


def fan(size: int) -> onnx.ModelProto:
    """Branches from one input, all alive until one node joins them."""
    graph = Builder()
    x = graph.input()
    branches = [graph.add("Neg", graph.add("Add", x, graph.weights(1))) for _ in range(size // 2)]
    return graph.model(graph.add("Concat", *branches, axis=0))


def split(size: int) -> onnx.ModelProto:
    """The same from one node's outputs."""
    graph = Builder()
    lengths = graph.constant(np.full(size, WIDTH))
    parts = graph.many("Split", [graph.input(WIDTH * size), lengths], size, axis=1)
    return graph.model(graph.add("Sum", *(graph.add("Abs", part) for part in parts)))


def twins(size: int) -> onnx.ModelProto:
    """Equal nodes, which are merged."""
    graph = Builder()
    x = graph.input()
    return graph.model(graph.add("Max", *(graph.add("Neg", x) for _ in range(size))))


def ports(size: int) -> onnx.ModelProto:
    """An input and an output for each branch, of different shapes."""
    graph = Builder()
    axes = graph.constant([1])
    branches = (graph.add("Neg", graph.input()) for _ in range(size // 2))
    return graph.model(*[graph.add("ReduceMax", branch, axes) for branch in branches])


def skips(size: int) -> onnx.ModelProto:
    """A chain whose second half reads each value of its first, in reverse."""
    graph = Builder()
    values = [graph.input()]
    for _ in range(size // 2):
        values.append(graph.add("Neg", values[-1]))
    x = values.pop()
    for earlier in reversed(values):
        x = graph.add("Add", x, earlier)
    return graph.model(x)


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    make.__name__: make
    for make in (
        chain,
        layers,
        one_fusion,
        views,
        segments,
        conditions,
        fan,
        split,
        twins,
        ports,
        skips,
    )
}


def feeds_for(model: onnx.ModelProto) -> dict[str, Any]:
    random = np.random.default_rng(1)
    return {
        port.name: random.random((1, port.type.tensor_type.shape.dim[1].dim_value), np.float32)
        for port in model.graph.input
    }
