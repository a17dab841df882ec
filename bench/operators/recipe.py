"""A recipe makes an operator's cases for one element type and one size."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.harness.runtimes import Array, Feeds

FLOATS = ("float32", "float16", "float64")
INTEGERS = ("int64", "int32", "uint8")
NUMBERS = FLOATS + INTEGERS
ALL_TYPES = (*NUMBERS, "bool", "string")
SINGLE = ("float32",)
SIZES = ("small", "large")

USUAL_OPSET = 21
OPERATOR_TABLE = Path(__file__).parents[2] / "docs/operators.md"

T = TypeVar("T")


@dataclass(frozen=True)
class Setting:
    """What a recipe is asked for, and the means to make inputs for it."""

    op: str
    type: str
    size: str
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def pick(self, small: T, large: T) -> T:
        return large if self.size == "large" else small

    @property
    def cube(self) -> tuple[int, int, int]:
        """A batch of sequences: about a thousand elements, or about a million."""
        return self.pick((4, 8, 32), (8, 32, 96) if self.type == "string" else (8, 160, 768))

    @property
    def picture(self) -> tuple[int, int, int, int]:
        return self.pick((1, 8, 12, 12), (1, 64, 112, 112))

    def values(self, *shape: int, low: float = -3, high: float = 3, type: str = "") -> Array:
        """Integers span thirty times the range, so that few of them are equal."""
        type = type or self.type
        numbers = self.random.uniform(low, high, shape)
        if type == "bool":
            return np.asarray(numbers > (low + high) / 2)
        if type == "string":
            return np.asarray(np.char.mod("word%d", numbers * 30), object)
        if type.startswith("uint"):
            numbers = np.abs(numbers)
        return np.asarray(numbers * 30 if "int" in type else numbers).astype(type)

    def indices(self, limit: int, *shape: int) -> Array:
        return self.random.integers(0, limit, shape, np.int64)


@dataclass(frozen=True)
class Constant:
    """An input that the model holds."""

    array: Array


def integers(*values: int) -> Constant:
    return Constant(np.array(values, np.int64))


def scalar(value: float, type: str) -> Constant:
    return Constant(np.array(value, type))


Input = Array | Constant | None


@dataclass(frozen=True)
class Case:
    label: str
    model: onnx.ModelProto
    feeds: Feeds
    other_feeds: Sequence[Feeds] = ()  # which are timed in turn with the first


def element_type(array: Array) -> int:
    return int(helper.np_dtype_to_tensor_dtype(array.dtype))


def make_case(
    label: str,
    nodes: Sequence[onnx.NodeProto],
    inputs: dict[str, Input],
    outputs: Sequence[str],
    opset: int = USUAL_OPSET,
) -> Case:
    feeds = {name: x for name, x in inputs.items() if isinstance(x, np.ndarray)}
    graph = helper.make_graph(
        nodes,
        label or "case",
        [
            helper.make_tensor_value_info(name, element_type(x), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [
            numpy_helper.from_array(x.array, name)
            for name, x in inputs.items()
            if isinstance(x, Constant)
        ],
    )
    versions = {"": opset, "ai.onnx.ml": 5, "com.microsoft": 1}
    domains = {"", *(each.domain for each in nodes)}
    opsets = [helper.make_opsetid(domain, versions[domain]) for domain in sorted(domains)]
    return Case(label, helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds)


def opset_for(name: str) -> int:
    """The usual one, or the first that has the operator."""
    schemas = onnx.defs.get_all_schemas_with_history()
    versions = (each.since_version for each in schemas if each.name == name and not each.domain)
    return max(USUAL_OPSET, min(versions, default=0))


def node(ask: Setting, label: str, /, *inputs: Input, outputs: int = 1, **attributes: Any) -> Case:
    """A model of one node, of the operator that is asked for."""
    domain, _, name = ask.op.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    only = helper.make_node(name, names, results, domain=domain, **attributes)
    opset = USUAL_OPSET if domain else opset_for(name)
    return make_case(label, [only], dict(zip(names, inputs, strict=True)), results, opset)


def graph(label: str, text: str, **inputs: Input) -> Case:
    """A model in ONNX's syntax for nodes. Its outputs are the values whose names start with y."""
    nodes = list(onnx.parser.parse_graph(f"nodes () => () {{ {text} }}").node)
    outputs = [name for each in nodes for name in each.output if name.startswith("y")]
    return make_case(label, nodes, inputs, outputs)


Maker = Callable[[Setting], Iterable[Case]]


@dataclass(frozen=True)
class Recipe:
    op: str
    types: Sequence[str]
    make: Maker
    is_random: bool  # so that only the shapes of its outputs can be compared

    def cases(self, type: str, size: str) -> Iterator[Case]:
        yield from self.make(Setting(self.op, type, size))


RECIPES: dict[str, Recipe] = {}


def recipe(ops: str, types: Sequence[str], is_random: bool = False) -> Callable[[Maker], Maker]:
    """Registers a function for operators, whose names have spaces between them."""

    def register(make: Maker) -> Maker:
        for op in ops.split():
            RECIPES[op] = Recipe(op, types, make, is_random)
        return make

    return register


def operator_table() -> dict[str, list[str]]:
    """The cells of each operator that a file can name, from the page that heft generates."""
    table = {}
    for section in OPERATOR_TABLE.read_text().split("\n## ")[1:]:
        domain = section.split()[0]
        for name, cells in re.findall(r"^\| (\w+) \|(.*)\|$", section, re.MULTILINE)[1:]:
            if domain != "heft":
                full_name = name if domain == "ai.onnx" else f"{domain}.{name}"
                table[full_name] = [cell.strip() for cell in cells.split("|")]
    return table
