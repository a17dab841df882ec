"""Operators that move elements, in the cases that ONNX's own node tests leave out."""

import ml_dtypes
import numpy as np
import pytest
from onnx.numpy_helper import from_array

from helpers import (
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    run_heft,
    run_reference,
)
from one_node import OneNode, ints

MIN, MAX = np.iinfo(np.int64).min, np.iinfo(np.int64).max
ABSENT = np.zeros(0, np.int64)


def counting(*shape, dtype=np.float32):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return values.astype(str).astype(object) if dtype is object else values.astype(dtype)


@pytest.mark.parametrize(
    "dtype", [np.uint8, ml_dtypes.int4, np.float16, np.int32, np.float64, np.complex128, object]
)
def test_elements_of_every_size_move(dtype):
    x = counting(2, 3, dtype=dtype)
    zero = "" if dtype is object else 0
    padded = np.full((3, 4), zero, dtype)
    padded[1:, :3] = x
    upper = x.copy()
    upper[1, 0] = zero
    scattered = x.copy()
    scattered[1] = x[0]
    OneNode("Transpose", x).gives(x.T)
    OneNode("Concat", x, x, axis=1).gives(np.concatenate([x, x], 1))
    OneNode("Tile", x, ints(2, 3)).gives(np.tile(x, (2, 3)))
    OneNode("Gather", x, ints(-1, 0), axis=1).gives(x[:, [-1, 0]])
    OneNode("GatherND", x, [[1, -1]]).gives(x[[1], [-1]])
    OneNode("ScatterND", x, [[-1]], x[:1]).gives(scattered)
    OneNode("Pad", x, ints(1, 0, 0, 1)).gives(padded)
    OneNode("Trilu", x).gives(upper)
    OneNode("Compress", x, [False, True], axis=1).gives(x[:, 1:2])
    OneNode("Unique", np.concatenate([x, x]), axis=0).gives(x)


def random_view(random, x):
    """An operator, its other inputs, its attributes, and what NumPy makes of `x` with it."""
    axis = int(random.integers(x.ndim))
    match random.integers(6):
        case 0:
            order = random.permutation(x.ndim).tolist()
            return "Transpose", [], {"perm": order}, x.transpose(order)
        case 1:
            step = int(random.choice([-2, -1, 1, 2]))
            start, end = (MAX, MIN) if step < 0 else (int(x.shape[axis] > 2), MAX)
            result = x[(slice(None),) * axis + (slice(start, end, step),)]
            return "Slice", [ints(start), ints(end), ints(axis), ints(step)], {}, result
        case 2:
            first = int(random.choice([d for d in range(1, x.size + 1) if x.size % d == 0]))
            return "Reshape", [ints(first, 1, -1)], {}, x.reshape(first, 1, -1)
        case 3:
            return "Unsqueeze", [ints(axis)], {}, np.expand_dims(x, axis)
        case 4:
            shape = [2 if dim == 1 else dim for dim in x.shape]
            return "Expand", [ints(*shape)], {}, np.broadcast_to(x, shape)
        case _:
            return "Flatten", [], {"axis": axis}, x.reshape(np.prod(x.shape[:axis], dtype=int), -1)


@pytest.mark.parametrize("seed", range(60))
def test_views_of_views(seed):
    random = np.random.default_rng(seed)
    feeds = {"v0": counting(4, 1, 3, 6)}
    expected = feeds["v0"]
    nodes, constants = [], {}
    for i in range(5):
        op, inputs, attributes, expected = random_view(random, expected)
        named = {f"c{i}_{j}": value for j, value in enumerate(inputs)}
        constants |= named
        nodes.append(node(op, [f"v{i}", *named], [f"v{i + 1}"], **attributes))
    nodes.append(node("Neg", ["v5"], ["negated"]))
    model = make_model(nodes, feeds, ["v5", "negated"], constants)
    assert_close(run_heft(model, feeds), [expected, -expected], 0)


@pytest.mark.parametrize("step", [MIN, -3, -1, 1, 2, MAX])
def test_slice_with_extreme_bounds(step):
    bounds = [MIN, -6, -5, -1, 0, 2, 5, MAX]
    case = OneNode("Slice", counting(5, 2), ints(0), ints(0), ints(-2), ints(step))
    session, feeds = open_heft(case.model), case.feeds
    for start in bounds:
        for end in bounds:
            # Going backwards, ONNX clamps the start to 0, where Python would give nothing.
            expected = feeds["x0"][max(start, -5) : end : step]
            actual = session.run(None, feeds | {"x1": ints(start), "x2": ints(end)})
            assert_close(actual, [expected], 0, f"{start}:{end}")


@pytest.mark.parametrize("absent", [[], [None], [ABSENT]], ids=["left off", "unnamed", "empty"])
def test_optional_inputs_in_each_spelling(absent):
    x = counting(4, 1, 3, dtype=np.int64)
    OneNode("Squeeze", x, *absent).gives(x[:, 0])
    OneNode("Slice", x, ints(1), ints(3), *absent, *absent).gives(x[1:3])
    OneNode("Split", x, *absent, outputs=2, num_outputs=2).gives(x[:2], x[2:])
    OneNode("Trilu", x, *absent, upper=0).gives(np.tril(x))
    OneNode("Pad", x, ints(1, 1, 1, 1, 1, 1), *absent, *absent).gives(np.pad(x, 1))


EMPTY = np.zeros((2, 0, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "shape"),
    [
        ("Reshape", [EMPTY, ints(-1, 6)], {}, (0, 6)),
        ("Reshape", [EMPTY, ints(0, 0, -1)], {}, (2, 0, 3)),
        ("Reshape", [EMPTY, ints(0, 5)], {"allowzero": 1}, (0, 5)),
        ("Flatten", [EMPTY], {"axis": 2}, (0, 3)),
        ("Transpose", [EMPTY], {}, (3, 0, 2)),
        ("Slice", [EMPTY, ints(-1), ints(MIN), ints(1), ints(-1)], {}, (2, 0, 3)),
        ("Expand", [EMPTY, ints(4, 1, 1, 1)], {}, (4, 2, 0, 3)),
        ("Tile", [EMPTY, ints(2, 2, 2)], {}, (4, 0, 6)),
        ("Tile", [noise(2, 3), ints(0, 2)], {}, (0, 6)),
        ("Gather", [noise(2, 3), ABSENT], {}, (0, 3)),
        ("Concat", [EMPTY, np.zeros((2, 1, 3), np.float32), EMPTY], {"axis": 1}, (2, 1, 3)),
        ("Pad", [EMPTY, ints(0, 1, 0, 0, 1, 0)], {}, (2, 2, 3)),
        ("TopK", [EMPTY, ints(0)], {"axis": 1, "outputs": 2}, (2, 0, 3)),
        ("Compress", [noise(2, 3), [False, False]], {"axis": 0}, (0, 3)),
        ("Unique", [EMPTY], {}, (0,)),
        ("Unique", [EMPTY], {"axis": 0}, (1, 0, 3)),
        ("ScatterND", [np.zeros(3, np.float32), ABSENT[:, None], EMPTY.ravel()], {}, (3,)),
    ],
)
def test_empty_tensors(op, inputs, attributes, shape):
    assert_close(OneNode(op, *inputs, **attributes).run()[0], np.zeros(shape, np.float32))


def test_nothing_found_and_then_something():
    nodes = [
        node("NonZero", ["x"], ["where"]),
        node("Transpose", ["where"], ["indices"]),
        node("GatherND", ["x", "indices"], ["y"]),
    ]
    session = open_heft(make_model(nodes, {"x": (np.float32, ["n", 3])}))
    for x in [np.zeros((2, 3), np.float32), noise(40, 3).clip(0), np.zeros((0, 3), np.float32)]:
        assert_close(session.run(None, {"x": x}), [x[x != 0]], 0)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_crops_and_then_pads(mode):
    random = np.random.default_rng(0)
    x = counting(3, 4, 5)
    case = OneNode("Pad", x, ints(0, 0, 0, 0), None, ints(-1, 0), mode=mode)
    session, feeds = open_heft(case.model), case.feeds
    for pads in random.integers(-1, 8, (60, 4)):
        crop, grow = np.maximum(-pads, 0), np.maximum(pads, 0)
        kept = x[crop[1] : 3 - crop[3], :, crop[0] : 5 - crop[2]]
        expected = np.pad(kept, [grow[1::2], (0, 0), grow[::2]], mode)
        assert_close(session.run(None, feeds | {"x1": pads}), [expected], 0, str(pads))


@pytest.mark.parametrize("pads", [(-5, 6), (6, -5)])
def test_pad_may_shift_everything_out(pads):
    OneNode("Pad", counting(3), ints(*pads), np.float32(7)).gives(np.full(4, 7, np.float32))


def test_range_spans_all_of_int64():
    OneNode("Range", MIN, MAX, MAX).gives(ints(MIN, -1, MAX - 1))
    OneNode("Range", MAX, MIN, MIN).gives(ints(MAX, -1))
    OneNode("Range", 3, 1, 1).gives(ABSENT)


def test_extreme_diagonals():
    x = counting(2, 3)
    assert_close(OneNode("Trilu", x, MIN).run() + OneNode("Trilu", x, MAX, upper=0).run(), [x, x])
    assert_close(
        OneNode("Trilu", x, MAX).run() + OneNode("EyeLike", x, k=MIN).run(), [0 * x, 0 * x]
    )


def test_large_fills():
    value = from_array(np.array([3], np.int16))
    OneNode("ConstantOfShape", ints(7, 9001), value=value).gives(np.full((7, 9001), 3, "i2"))
    OneNode("Tile", counting(1, 7), ints(3, 1001)).check(tolerance=0)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_indices_smaller_than_the_data(axis, reduction):
    x = counting(4, 5, 6, dtype=np.int64) + 2**55
    indices = np.random.default_rng(0).integers(-4, 4, (3, 1, 4), np.int32)
    updates = counting(3, 1, 4, dtype=np.int64) % 3
    OneNode("GatherElements", x, indices, axis=axis).check(tolerance=0)
    OneNode("ScatterElements", x, indices, updates, axis=axis, reduction=reduction).check(
        tolerance=0
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize(("axis", "k"), [(0, 1), (1, 7), (1, 50), (-1, 2)])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_breaks_ties_by_position(dtype, axis, k, largest):
    x = (noise(3, 50, 4) * 3).round().astype(dtype)
    OneNode("TopK", x, ints(k), outputs=2, axis=axis, largest=largest).check(tolerance=0)


def test_top_k_orders_extremes():
    floats = np.array([0, np.nan, -np.inf, np.inf, -1], np.float32)
    assert_close(OneNode("TopK", floats, ints(5), outputs=2).run()[1], ints(1, 3, 0, 4, 2))
    large = np.array([2**64 - 2, 1, 2**64 - 1], np.uint64)
    assert_close(OneNode("TopK", large, ints(3), outputs=2).run()[1], ints(2, 0, 1))


@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}])
@pytest.mark.parametrize("ordered", [0, 1])
def test_unique(axis, ordered):
    x = np.random.default_rng(0).integers(-1, 1, (2, 30, 2))
    OneNode("Unique", x, outputs=4, sorted=ordered, **axis).check(tolerance=0)


def test_one_hot_ignores_indices_out_of_range():
    OneNode("OneHot", ints(MIN, -4, -3, 2, 3, MAX), 3, np.array([5, 7], np.float32), axis=0).check(
        tolerance=0
    )


def test_circular_cache_wraps():
    cache, update = counting(2, 2, 4, 3), -counting(2, 2, 3, 3)
    OneNode("TensorScatter", cache, update, ints(3, 6), mode="circular", opset=24).check(
        oracle=run_reference, tolerance=0
    )


X = counting(2, 3)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Reshape", [X, ints(4, -1)], {}, r"cannot reshape \[2, 3\] to \[4, -1\]"),
        ("Reshape", [X, ints(-1, -1)], {}, "only one dimension"),
        ("Reshape", [X, ints(2, 3, 0)], {}, "input lacks"),
        ("Reshape", [X, ints(2**32, 2**32, -1)], {}, "too large"),
        ("Squeeze", [X, ints(0)], {}, "cannot squeeze axis 0"),
        ("Unsqueeze", [X, ints(1, -3)], {}, "listed twice"),
        ("Unsqueeze", [X, np.arange(9)], {}, "rank 11"),
        ("Flatten", [X], {"axis": MIN}, "out of range"),
        ("Transpose", [X], {"perm": [0, 0]}, "perm has 0"),
        ("Transpose", [X], {"perm": [0, 2, 1]}, "expected rank 3"),
        ("Slice", [X, ints(0), ints(1), ints(0), ints(0)], {}, "step along axis 0 is 0"),
        ("Slice", [X, ints(0, 0), ints(1)], {}, "expected 2 elements"),
        ("Split", [X, ints(MAX, MAX)], {"outputs": 2}, "do not add up"),
        ("Split", [X, ints(-1, 3)], {"outputs": 2}, "negative length"),
        ("Expand", [X, ints(3, 3)], {}, "do not broadcast"),
        ("ConstantOfShape", [ints(-1)], {}, "negative dimension"),
        ("Range", [0, 5, 0], {}, "too many elements"),
        ("Range", [0.0, np.nan, 1.0], {}, "too many elements"),
        ("Concat", [X, X.T], {"axis": 0}, "only axis 0 may differ"),
        ("Tile", [X, ints(MAX, 1)], {}, "cannot be repeated"),
        ("Pad", [X, ints(MAX, 0, MAX, 0)], {}, "cannot pad axis 0"),
        ("Pad", [X, ints(-2, 0, 1, 0)], {"mode": "edge"}, "no element to repeat"),
        ("Gather", [X, ints(2)], {}, "index 2 is out of range for a length of 2"),
        ("Gather", [X, ints(MIN)], {}, f"index {MIN} is out of range"),
        ("Gather", [X, X], {}, "expected integers"),
        ("GatherElements", [X, np.zeros((2, 4), np.int64)], {}, "exceed data"),
        ("GatherND", [X, [[0, -4]]], {}, "index -4"),
        ("GatherND", [X, [[0, 0, 0]]], {}, "3 coordinates"),
        ("ScatterND", [X, [[0]], X], {}, r"expected \[1, 3\]"),
        ("ScatterElements", [X, [[2]], X[:1, :1]], {}, "index 2"),
        (
            "TensorScatter",
            [X, X[:, :2], ints(0, 2)],
            {"axis": 1, "opset": 24},
            "cannot write 2 positions at 2",
        ),
        ("ReverseSequence", [X, ints(1, 2, 3)], {}, "length 3; expected 0 to 2"),
        ("DepthToSpace", [counting(1, 6, 1, 1)], {"blocksize": 2}, "do not divide"),
        ("TopK", [X, ints(4)], {"outputs": 2}, "k is 4; expected 0 to 3"),
        ("Compress", [X, [False, False, True]], {"axis": 0}, "index 2"),
    ],
)
def test_bad_operands_are_named(op, inputs, attributes, message):
    OneNode(op, *inputs, **attributes).fails(message)
