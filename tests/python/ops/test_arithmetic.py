"""Element-wise operators, casts and reductions, where ONNX's node tests do not look."""

import operator

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from helpers import assert_close, make_model, node, noise, open_heft, run_reference
from one_node import OneNode

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
UNSIGNED = INTEGERS[4:]
SPECIAL = np.float32([-np.inf, -1e30, -100, -1.5, -0.0, 0, 0.5, 2.5, 100, 1e30, np.inf, np.nan])


def extremes(dtype):
    """The ends of the type's range, their neighbours, and a few small numbers."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = {low, low + 1, -7, -1, 0, 1, 2, 7, high // 2 + 1, high - 1, high}
    return np.array(sorted(x for x in values if x >= low), dtype)


def wrapped(values, dtype):
    return np.array(np.array(values, object) % 2**64, np.uint64).astype(dtype)


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize(
    ("name", "attributes", "function"),
    [
        ("Add", {}, operator.add),
        ("Sub", {}, operator.sub),
        ("Mul", {}, operator.mul),
        ("Div", {}, truncated_quotient),
        ("Mod", {}, operator.mod),
        ("Mod", {"fmod": 1}, lambda a, b: a - b * truncated_quotient(a, b)),
        ("Min", {}, min),
        ("Max", {}, max),
        ("PRelu", {}, lambda a, b: a * b if a < 0 else a),
        ("BitwiseXor", {}, operator.xor),
    ],
)
def test_integer_arithmetic_is_exact_and_wraps(name, attributes, function, dtype):
    x = extremes(dtype)
    right = x[x != 0] if name in ("Div", "Mod") else x
    expected = [[function(a, b) for b in right.tolist()] for a in x.tolist()]
    rows = np.repeat(x[:, None], len(right), 1)
    OneNode(name, rows, right, **attributes).gives(wrapped(expected, dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_unary_integer_operators_are_exact(dtype):
    x = extremes(dtype)
    OneNode("Abs", x).gives(np.abs(x))
    OneNode("Neg", x).gives(-x)
    OneNode("Sign", x).gives(np.sign(x))
    OneNode("Relu", x).gives(np.maximum(x, 0))
    OneNode("BitwiseNot", x).gives(~x)
    OneNode("Clip", x, x[1], x[-2]).gives(np.clip(x, x[1], x[-2]))


@pytest.mark.parametrize("x", [extremes(np.int64), extremes(np.uint64), SPECIAL])
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("Equal", np.equal),
        ("Less", np.less),
        ("LessOrEqual", np.less_equal),
        ("Greater", np.greater),
        ("GreaterOrEqual", np.greater_equal),
        ("Min", np.minimum),
        ("Max", np.maximum),
    ],
)
def test_order_is_exact_and_nan_is_unordered(name, function, x):
    OneNode(name, x[:, None], x).gives(function(x[:, None], x))


@pytest.mark.parametrize("dtype", UNSIGNED)
def test_wide_shifts_give_zero(dtype):
    x, places = extremes(dtype), np.array([0, 1, 7, 8, 31, 32, 63, 64, 65, 255], dtype)
    for direction, shift in [("LEFT", operator.lshift), ("RIGHT", operator.rshift)]:
        expected = [[shift(a, b) for b in places.tolist()] for a in x.tolist()]
        OneNode("BitShift", x[:, None], places, direction=direction).gives(wrapped(expected, dtype))


def test_integer_powers_are_exact():
    base, exponent = (
        np.int64([3, -3, 2, -1, -1, 1, 0, 0]),
        np.int32([39, 39, -1, -3, -2, -5, 0, -1]),
    )
    OneNode("Pow", base, exponent).gives(np.int64([3**39, -(3**39), 0, -1, 1, 1, 1, 0]))


@pytest.mark.parametrize(
    "name", ["Sigmoid", "Tanh", "Softplus", "Softsign", "Mish", "Elu", "Selu", "Celu", "Gelu"]
)
def test_activations_do_not_overflow(name):
    for value in [-1e4, -100, 100, 1e4]:
        result = OneNode(name, np.float32([value])).result()
        assert np.isfinite(result).all()
    OneNode(name, np.linspace(-80, 80, 641, dtype=np.float32)).check()


def test_clip_bounds_may_be_absent_empty_or_crossed():
    x, nothing = np.float32([-2, 0, 2, np.nan]), np.float32([])
    OneNode("Clip", x, None, np.float32(1)).gives(np.float32([-2, 0, 1, np.nan]))
    OneNode("Clip", x, np.float32([-1]), nothing).gives(np.float32([-1, 0, 2, np.nan]))
    OneNode("Clip", x, np.float32(1), np.float32(-1)).gives(np.float32([-1, -1, -1, np.nan]))


@pytest.mark.parametrize("name", ["Sum", "Mean", "Min", "Max"])
def test_a_later_input_may_widen_the_result(name):
    OneNode(name, noise(3), noise(1), noise(2, 1, 1), noise(4, 3)).check()


@pytest.mark.parametrize("dtype", [bool, np.float16, np.int64, np.complex128, object])
def test_where_broadcasts_all_three_inputs(dtype):
    condition = noise(2, 1, 3) > 0
    a, b = np.arange(4).reshape(4, 1), np.arange(3)
    a, b = (x.astype(str if dtype is object else dtype).astype(dtype) for x in (a, b))
    OneNode("Where", condition, a, b).gives(np.where(condition, a, b))


@pytest.mark.parametrize("source", INTEGERS)
def test_casts_between_integers_keep_the_low_bits(source):
    x = extremes(source)
    for to, dtype in [
        ("INT8", np.int8),
        ("INT64", np.int64),
        ("UINT64", np.uint64),
        ("BOOL", bool),
    ]:
        OneNode("Cast", x, to=getattr(TensorProto, to)).gives(x.astype(dtype))


def test_casts_from_floats_truncate():
    OneNode("Cast", np.float32([-1.9, -0.5, 2.9]), to=TensorProto.INT32).gives(np.int32([-1, 0, 2]))
    OneNode("Cast", SPECIAL, to=TensorProto.BOOL).gives(SPECIAL != 0)


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [1, 2, 2, 4]), ("down", [1, 1, 1, 2]), ("nearest", [1, 1, 2, 4])]
)
def test_rounding_to_powers_of_two(mode, expected):
    x = np.float32([1, 1.25, 1.5, 3.5])
    cast = OneNode("Cast", x, to=TensorProto.FLOAT8E8M0, round_mode=mode, opset=25)
    cast.gives(np.array(expected, ml_dtypes.float8_e8m0fnu))


@pytest.mark.parametrize(
    ("x", "to"),
    [
        (extremes(np.int64), TensorProto.INT64),
        (extremes(np.uint64), TensorProto.UINT64),
        (np.append(SPECIAL, noise(50)), TensorProto.FLOAT),
        (noise(50, dtype=np.float64), TensorProto.DOUBLE),
    ],
)
def test_numbers_survive_being_strings(x, to):
    text = OneNode("Cast", x, to=TensorProto.STRING).result()
    OneNode("Cast", text, to=to).gives(x, tolerance=0)


def test_the_spelling_of_numbers():
    OneNode("Cast", np.float32([1, 0.25, 100, np.inf, -np.inf, np.nan]), to=8).check()
    text = np.array(["1E3", "+INF", "-inf", "nan", " 2.5 "], object)
    OneNode("Cast", text, to=TensorProto.FLOAT).gives(
        np.float32([1e3, np.inf, -np.inf, np.nan, 2.5])
    )
    OneNode("Cast", np.array(["100.5", "1e3"], object), to=6).gives(np.int32([100, 1000]))


REDUCTIONS = ["Sum", "Mean", "Prod", "Min", "Max", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("axes", [None, [], [0, 2], [-1, 1], [1, 1], [3, 0, 1]])
def test_reductions_over_any_axes(name, axes):
    x = np.abs(noise(2, 3, 1, 5)) + 0.5
    axes = axes if axes is None else np.int64(axes)
    for keepdims in (0, 1):
        OneNode(f"Reduce{name}", x, axes, keepdims=keepdims).check()


def test_reducing_no_axes_still_applies_the_function():
    x = noise(2, 3)
    OneNode("ReduceL1", x, noop_with_empty_axes=1).gives(np.abs(x))
    OneNode("ReduceSumSquare", x, np.int64([]), noop_with_empty_axes=1).gives(x * x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_reductions_are_exact(dtype):
    x, nothing = extremes(dtype), np.zeros(0, dtype)
    OneNode("ReduceSum", x, keepdims=0).gives(x.sum(dtype=dtype))
    OneNode("ReduceMax", x[:-1], keepdims=0).gives(x[-2])
    OneNode("ReduceMin", x[1:], keepdims=0).gives(x[1])
    OneNode("ReduceMax", nothing, keepdims=0).gives(x[0])
    OneNode("ReduceMin", nothing, keepdims=0).gives(x[-1])
    OneNode("ArgMax", x, keepdims=0).gives(np.int64(len(x) - 1))
    OneNode("ArgMin", x[::-1].copy(), keepdims=0).gives(np.int64(len(x) - 1))
    OneNode("CumSum", x, np.int64(0)).gives(x.cumsum(dtype=dtype))


def test_log_sum_exp_of_huge_and_infinite_numbers():
    x = np.float32([[1e4, 1e4], [-np.inf, -np.inf], [-np.inf, 3], [np.inf, 0], [np.nan, 0]])
    expected = np.float32([1e4 + np.log(2), -np.inf, 3, np.inf, np.nan])
    OneNode("ReduceLogSumExp", x, np.int64([1]), keepdims=0).gives(expected)


def test_half_precision_sums_do_not_stall():
    OneNode("ReduceSum", np.ones(5000, np.float16), keepdims=0).gives(np.float16(5000))


def test_arg_max_treats_nan_as_numpy_does():
    x = np.float32([[1, np.nan, 3, np.nan], [-np.inf] * 4])
    for last in (0, 1):
        OneNode("ArgMax", x, axis=1, select_last_index=last).check(run_reference)


@pytest.mark.parametrize("name", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("attributes", [{}, {"axis": 0}, {"axis": -2}])
def test_softmax_flattens_only_before_opset_13(name, opset, attributes):
    OneNode(name, noise(2, 3, 4), opset=opset, **attributes).check()


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty_tensors(shape):
    x = np.zeros(shape, np.float32)
    for name in ["Exp", "Gelu", "Clip", "Softmax", "Hardmax", "Sum", "Dropout"]:
        OneNode(name, x).gives(x)
    OneNode("Add", x, noise(2, 1, 1)).gives(np.zeros((2, *shape), np.float32))
    OneNode("Where", x > 0, x, np.float32(1)).gives(x)
    OneNode("Cast", x, to=TensorProto.STRING).gives(x.astype(object))
    OneNode("CumSum", x, np.int64(1)).gives(x)
    OneNode("ReduceProd", x, np.int64([1]), keepdims=0).gives(x.prod(1))
    OneNode("ArgMax", x, axis=shape.index(3), keepdims=0).gives(np.int64([]))


def test_totals_start_afresh_in_each_run():
    nodes = [
        node("ReduceSum", ["x"], ["total"]),
        node("LpNormalization", ["x"], ["unit"], p=1, axis=0),
    ]
    session = open_heft(make_model(nodes, {"x": (np.float64, ["n"])}, ["total", "unit"]))
    for length in (5, 0, 5, 5, 2):
        x = noise(length, dtype=np.float64)
        assert_close(session.run(None, {"x": x}), [x.sum(keepdims=True), x / np.abs(x).sum()])


def test_determinants():
    x = np.float32([[[0, 1, 0], [1, 0, 0], [0, 0, 2]], [[1, 2, 3], [2, 4, 6], [0, 1, 5]]])
    OneNode("Det", x).gives(np.float32([-2, 0]))
    OneNode("Det", noise(2, 3, 9, 9)).check()
    OneNode("Det", noise(2, 0, 0)).gives(np.float32([1, 1]))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (OneNode("Add", noise(2, 3), noise(4)), r"\[2, 3\] and \[4\] do not broadcast"),
        (OneNode("Add", noise(2), np.int64([1])), "is float but .* is int64"),
        (OneNode("And", noise(2), noise(2)), "cannot be of type float"),
        (OneNode("Where", noise(2), noise(2), noise(2)), "expected bool"),
        (OneNode("Clip", noise(2), noise(2)), "expected 1 element"),
        (OneNode("Gelu", noise(2), approximate="fast"), "approximate"),
        (OneNode("BitShift", np.uint8(1), np.uint8(1)), "'direction' is missing"),
        (OneNode("Cast", noise(2)), "'to' is missing"),
        (OneNode("Cast", noise(2), to=TensorProto.COMPLEX64), "cannot convert to complex64"),
        (OneNode("Cast", np.array(["2 cats"], object), to=1), "'2 cats' is not a number"),
        (OneNode("BitCast", noise(2), to=TensorProto.INT64, opset=26), "32 bits but int64 has 64"),
        (OneNode("Softmax", noise(2, 3), axis=2), "axis 2 is out of range for rank 2"),
        (OneNode("ReduceSum", noise(2, 3), np.int64([-3])), "axis -3 is out of range"),
        (OneNode("CumSum", noise(2), np.int64(1)), "axis 1 is out of range"),
        (OneNode("CumSum", noise(2), np.int64([])), "expected 1 element"),
        (OneNode("ArgMax", noise(0, 2)), "no element to choose"),
        (OneNode("Det", noise(2, 3)), "expected square matrices"),
        (OneNode("NegativeLogLikelihoodLoss", noise(1, 3), np.int64([3])), "target 3 is out of"),
        (OneNode("SoftmaxCrossEntropyLoss", noise(2, 3), np.int64([0])), r"expected \[2\]"),
    ],
)
def test_mistakes_are_named(case, message):
    case.fails(message)
