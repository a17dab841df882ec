"""Operators that only move or make up elements."""

import math
from collections.abc import Iterator

import numpy as np
from onnx import numpy_helper

from bench.operators.recipe import (
    ALL_TYPES,
    SINGLE,
    Case,
    Constant,
    Setting,
    graph,
    integers,
    node,
    recipe,
    scalar,
)

# One of each width.
WIDTHS = ("float32", "float16", "int64", "uint8")
AXES = {"inner": 2, "middle": 1, "outer": 0}


@recipe("Transpose", ALL_TYPES)
def transpose(ask: Setting) -> Iterator[Case]:
    batch, rows, columns = ask.cube
    x = ask.values(*ask.cube)
    yield node(ask, "last two", x, perm=[0, 2, 1])
    yield node(ask, "heads", x.reshape(batch, rows, -1, 32), perm=[0, 2, 1, 3])
    yield node(ask, "colours first", ask.values(rows * 2, columns, 3), perm=[2, 0, 1])
    yield node(ask, "colours last", ask.values(3, rows * 2, columns), perm=[1, 2, 0])


@recipe("Flatten Identity", SINGLE)
def unchanged(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube))


@recipe("Shape Size", SINGLE)
def shape(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube))


@recipe("Reshape Squeeze Unsqueeze", SINGLE)
def reshape(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube, 1), integers(-1))


@recipe("Slice", WIDTHS)
def slices(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube)
    end = x.shape[2]
    forms = {"half": (0, end // 2, 1), "every other": (0, end, 2), "reversed": (-1, -end - 1, -1)}
    for label, (start, stop, step) in forms.items():
        yield node(ask, label, x, integers(start), integers(stop), integers(2), integers(step))


@recipe("Split", WIDTHS)
def split(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube)
    for label, axis in AXES.items():
        yield node(ask, label, x, outputs=2, axis=axis, num_outputs=2)
    yield node(ask, "columns of 4", x.reshape(-1, 4), outputs=4, axis=1, num_outputs=4)


@recipe("Concat", ALL_TYPES)
def concat(ask: Setting) -> Iterator[Case]:
    batch, rows, columns = ask.cube
    halves = [ask.values(batch // 2, rows, columns) for _ in range(2)]
    for label, axis in AXES.items():
        yield node(ask, label, *halves, axis=axis)
    yield node(ask, "4 columns", *(ask.values(rows * columns, 1) for _ in range(4)), axis=1)


@recipe("Expand", WIDTHS)
def expand(ask: Setting) -> Iterator[Case]:
    batch, rows, columns = ask.cube
    yield node(ask, "inner", ask.values(batch, rows, 1), integers(*ask.cube))
    yield node(ask, "outer", ask.values(columns), integers(*ask.cube))


@recipe("Tile", WIDTHS)
def tile(ask: Setting) -> Iterator[Case]:
    x = ask.values(1, *ask.cube[1:])
    yield node(ask, "outer", x, integers(8, 1, 1))
    yield node(ask, "inner", x, integers(1, 2, 4))
    yield node(ask, "each element", x.reshape(-1, 1), integers(1, 4))


@recipe("Pad", WIDTHS)
def pad(ask: Setting) -> Iterator[Case]:
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield node(ask, mode, ask.values(*ask.picture), integers(0, 0, 2, 2, 0, 0, 2, 2), mode=mode)


@recipe("CenterCropPad", ["float32", "uint8"])
def crop(ask: Setting) -> Iterator[Case]:
    side = ask.pick(16, 512)
    yield node(ask, "", ask.values(side + 8, side - 4, 3), integers(side, side), axes=[0, 1])


@recipe("DepthToSpace SpaceToDepth", WIDTHS)
def blocks(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.picture), blocksize=2)
    if ask.op == "DepthToSpace":
        yield node(ask, "CRD", ask.values(*ask.picture), blocksize=2, mode="CRD")


@recipe("Gather", ALL_TYPES)
def gather(ask: Setting) -> Iterator[Case]:
    batch, rows, columns = ask.cube
    x = ask.values(*ask.cube)
    if ask.type != "string":  # of which ONNX Runtime copies only the first in each row
        table = Constant(ask.values(batch * rows * 4, columns))
        yield node(ask, "embedding", table, ask.indices(len(table.array), batch, rows))
        yield node(ask, "middle", x, ask.indices(rows, rows), axis=1)
    yield node(ask, "inner", x, ask.indices(columns, columns), axis=2)
    yield node(ask, "elements", x[0].ravel(), ask.indices(rows * columns, rows, columns))


@recipe("GatherElements", WIDTHS)
def gather_elements(ask: Setting) -> Iterator[Case]:
    for label, axis in AXES.items():
        indices = ask.indices(ask.cube[axis], *ask.cube)
        yield node(ask, label, ask.values(*ask.cube), indices, axis=axis)


def places(ask: Setting, shape: tuple[int, ...], count: int) -> np.ndarray:
    """Distinct coordinates, a row for each."""
    chosen = ask.random.permutation(math.prod(shape))[:count]
    return np.stack(np.unravel_index(chosen, shape), axis=-1).astype(np.int64)


@recipe("GatherND", WIDTHS)
def gather_nd(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube)
    yield node(ask, "rows", x, places(ask, x.shape[:2], x.size // x.shape[2]))
    yield node(ask, "elements", x, places(ask, x.shape, x.size // 8))


@recipe("ScatterND", WIDTHS)
def scatter_nd(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube)
    _, rows, columns = x.shape
    some_rows = places(ask, x.shape[:2], rows), ask.values(rows, columns)
    yield node(ask, "rows", x, *some_rows)
    yield node(ask, "add rows", x, *some_rows, reduction="add")
    yield node(ask, "elements", x, places(ask, x.shape, x.size // 8), ask.values(x.size // 8))


@recipe("ScatterElements", WIDTHS)
def scatter_elements(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube)
    for label, axis in AXES.items():
        indices = ask.random.random(x.shape).argsort(axis)
        yield node(ask, label, x, indices, ask.values(*x.shape), axis=axis)
    # The messages of a graph network, summed at their nodes.
    nodes, edges = ask.pick((16, 32), (2500, 10_000))
    targets = ask.indices(nodes, edges, 1).repeat(64, axis=1)
    yield node(ask, "add", ask.values(nodes, 64), targets, ask.values(edges, 64), reduction="add")


@recipe("TensorScatter", ["float32", "float16"])
def update_cache(ask: Setting) -> Iterator[Case]:
    cache = ask.values(1, 8, ask.pick(8, 1024), 64)
    yield node(ask, "", cache, ask.values(1, 8, 1, 64), np.array([5], np.int64))


@recipe("OneHot", ["float32", "int64"])
def one_hot(ask: Setting) -> Iterator[Case]:
    batch, rows, depth = ask.cube
    inputs = ask.indices(depth, batch, rows), scalar(depth, "int64")
    for label, axis in {"inner": -1, "outer": 0}.items():
        yield node(ask, label, *inputs, Constant(np.array([0, 1], ask.type)), axis=axis)


@recipe("Trilu", ["float32", "int64", "bool"])
def triangle(ask: Setting) -> Iterator[Case]:
    side = ask.pick(32, 1024)
    yield node(ask, "", ask.values(side, side), upper=0)


@recipe("EyeLike", SINGLE)
def identity_matrix(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.pick((32, 32), (1024, 1024))))


@recipe("ReverseSequence", ["float32", "int64"])
def reverse(ask: Setting) -> Iterator[Case]:
    lengths = ask.indices(ask.cube[1], ask.cube[0]) + 1
    yield node(ask, "", ask.values(*ask.cube), lengths, batch_axis=0, time_axis=1)


@recipe("ConstantOfShape", WIDTHS)
def fill(ask: Setting) -> Iterator[Case]:
    value = numpy_helper.from_array(np.ones(1, ask.type))
    yield node(ask, "", np.array(ask.cube, np.int64), value=value)


@recipe("Range", ["float32", "int64", "int32"])
def count(ask: Setting) -> Iterator[Case]:
    limit = np.array(math.prod(ask.cube), ask.type)
    yield node(ask, "", scalar(0, ask.type), limit, scalar(1, ask.type))


@recipe("NonZero", ["float32", "int64", "bool"])
def nonzero(ask: Setting) -> Iterator[Case]:
    for label, share in {"half": 0.5, "few": 0.01}.items():
        yield node(ask, label, (ask.random.random(ask.cube) < share).astype(ask.type))


@recipe("Compress", WIDTHS)
def compress(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube)
    yield node(ask, "rows", x, ask.values(x.shape[1], type="bool"), axis=1)
    yield node(ask, "elements", x, ask.values(x.size, type="bool"))


@recipe("SplitToSequence", SINGLE)
def sequence(ask: Setting) -> Iterator[Case]:
    text = "parts = SplitToSequence<axis = 1>(x)\ny = ConcatFromSequence<axis = 0>(parts)"
    yield graph("and ConcatFromSequence", text, x=ask.values(*ask.cube))


@recipe("com.microsoft.GatherBlockQuantized", ["float32", "float16"])
def gather_blocks(ask: Setting) -> Iterator[Case]:
    levels = Constant(ask.indices(256, 4096, 384).astype(np.uint8))
    indices = ask.indices(4096, 1, ask.pick(1, 1280))
    yield node(ask, "", levels, indices, Constant(ask.values(4096, 24)), block_size=32)


@recipe("RotaryEmbedding", ["float32", "float16"])
def rotary(ask: Setting) -> Iterator[Case]:
    heads, length = ask.pick((8, 1), (32, 256))
    angles = [Constant(ask.values(512, 32, low=-1, high=1)) for _ in range(2)]
    yield node(ask, "", ask.values(1, heads, length, 64), *angles, ask.indices(512, 1, length))
