"""Quantisation, and products of quantised tensors."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

from helpers import noise, run_reference
from one_node import OneNode


def levels(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, True)


def scales(*shape, seed=0):
    return np.abs(noise(*shape, seed=seed)) / np.float32(50) + np.float32(0.01)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((1,), {}),
        ((7,), {}),
        ((3,), {"axis": 0}),
        ((5,), {"axis": -1}),
        ((3, 2, 5), {"block_size": 4}),
        ((3, 7, 3), {"block_size": 2, "axis": -1}),
    ],
)
def test_each_granularity(dtype, shape, attributes):
    settings = scales(*shape), levels(dtype, *shape)
    OneNode("QuantizeLinear", noise(3, 7, 5) * 2, *settings, **attributes).check()
    OneNode("DequantizeLinear", levels(dtype, 3, 7, 5), *settings, **attributes).check()


def test_halves_round_to_even_before_the_zero_point_is_added():
    x = np.float32([-1.5, -0.5, 0.5, 1.5, 2.5, 1e30, np.inf, -np.inf])
    expected = np.int8([-1, 1, 1, 3, 3, 127, 127, -128])
    OneNode("QuantizeLinear", x, np.float32(1), np.int8(1)).gives(expected)


def test_four_bit_weights_in_blocks():
    x = (levels(np.int8, 5, 40) >> 4).astype(ml_dtypes.int4)
    OneNode("DequantizeLinear", x, scales(5, 3), block_size=16, constants=[0]).check(run_reference)


def test_the_microsoft_domain_has_the_same_operators():
    settings = np.float32(0.001), np.int16(-3)
    OneNode("com.microsoft.QuantizeLinear", noise(9), *settings).check()
    OneNode("com.microsoft.DequantizeLinear", levels(np.int16, 9), *settings).check()


@pytest.mark.parametrize("x", [noise(2000), np.abs(noise(9)), -np.abs(noise(9)), noise(4) * 0])
def test_dynamic_quantization(x):
    OneNode("DynamicQuantizeLinear", x, outputs=3).check(tolerance=0)


def test_extreme_products_do_not_saturate():
    a, b = np.full((3, 1024), 255, np.uint8), np.full((1024, 2), 127, np.int8)
    expected = np.full((3, 2), 255 * 127 * 1024, np.int32)
    OneNode("MatMulInteger", a, b).gives(expected)
    OneNode("MatMulInteger", a, b, None, np.int8(-128)).gives(expected // 127 * 255)
    OneNode("ConvInteger", a[..., None], b.T[..., None].copy()).gives(expected[..., None])


@pytest.mark.parametrize("constants", [(), (1, 2, 3)])
@pytest.mark.parametrize(
    ("batch", "a_shape", "b_shape"), [((), (), ()), ((), (4,), (4,)), ((2,), (2, 4, 1), (2, 1, 4))]
)
def test_zero_points_for_each_row_and_column(batch, a_shape, b_shape, constants):
    a, b = levels(np.uint8, *batch, 4, 4), levels(np.int8, *batch, 4, 4, seed=1)
    a_zero, b_zero = levels(np.uint8, *a_shape, seed=2), levels(np.int8, *b_shape, seed=3)
    per_row = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    expected = (a.astype(np.int32) - per_row) @ (b.astype(np.int32) - b_zero)
    OneNode("MatMulInteger", a, b, a_zero, b_zero, constants=constants).gives(expected)


@pytest.mark.parametrize("per_column", [(), (6,)])
def test_qlinear_matmul(per_column):
    a = levels(np.uint8, 2, 30, 9), np.float32(0.02), np.uint8(121)
    b = levels(np.uint8, 9, 6), scales(*per_column), levels(np.uint8, *per_column, seed=1)
    OneNode("QLinearMatMul", *a, *b, np.float32(0.2), np.uint8(131)).check()


def test_qlinear_matmul_of_eight_bit_floats():
    def operand(values):
        dtype = ml_dtypes.float8_e4m3fn
        return np.array(values, dtype), np.float32(2), np.array(0, dtype)

    expected, *settings = operand([[1.5]])
    OneNode("QLinearMatMul", *operand([[0.5, 0.25]]), *operand([[1], [1]]), *settings).gives(
        expected
    )


@pytest.mark.parametrize("constants", [(), range(1, 9)])
@pytest.mark.parametrize("per_filter", [(), (6,)])
@pytest.mark.parametrize("rank", [1, 2])
def test_qlinear_conv_pads_with_the_zero_point(rank, per_filter, constants):
    x = levels(np.uint8, 2, 4, *[6] * rank), np.float32(0.02), np.uint8(121)
    w = levels(np.uint8, 6, 2, *[3] * rank), scales(*per_filter), np.full(per_filter, 130, np.uint8)
    inputs = [*x, *w, np.float32(0.3), np.uint8(131), levels(np.int16, 6).astype(np.int32)]
    OneNode("QLinearConv", *inputs, group=2, pads=[1] * 2 * rank, constants=constants).check()


def test_conv_integer_with_a_zero_point_for_each_filter():
    inputs = levels(np.uint8, 1, 3, 7, 7), levels(np.int8, 3, 3, 3, 3)
    zero_points = np.uint8(9), np.int8([-128, 0, 127])
    OneNode("ConvInteger", *inputs, *zero_points, strides=[2, 1], pads=[1, 0, 2, 1]).check(
        run_reference
    )


def test_empty_tensors():
    x, y = np.zeros((0, 3), np.float32), np.zeros((0, 3), np.uint8)
    OneNode("QuantizeLinear", x, scales(3)).gives(y)
    OneNode("DequantizeLinear", y, scales(3), np.uint8([])).gives(x)
    OneNode("DynamicQuantizeLinear", x, outputs=3).gives(y, np.float32(1), np.uint8(0))
    OneNode("MatMulInteger", y.T.copy(), y).gives(np.zeros((3, 3), np.int32))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (OneNode("QuantizeLinear", noise(2, 3), scales(2)), r"expected \[3\]"),
        (OneNode("QuantizeLinear", noise(3), scales(3)), "axis 1 is out of range"),
        (OneNode("QuantizeLinear", noise(2, 3), scales(3), np.uint8(0)), "expected 3 elements"),
        (OneNode("QuantizeLinear", noise(2, 5), scales(2, 2), block_size=2), r"expected \[2, 3\]"),
        (OneNode("QuantizeLinear", noise(2), scales(), block_size=-1), "block_size is -1"),
        (OneNode("QuantizeLinear", noise(2), scales(), noise()), "float is not a quantised type"),
        (
            OneNode(
                "QuantizeLinear", noise(2), scales(), np.int8(0), output_dtype=TensorProto.UINT8
            ),
            "the zero point is int8",
        ),
        (OneNode("DequantizeLinear", np.int8([1]), scales(), np.uint8(0)), "must match"),
        (OneNode("MatMulInteger", levels(np.int8, 2, 3), levels(np.int8, 2, 3)), "cannot multiply"),
    ],
)
def test_mistakes_are_named(case, message):
    case.fails(message)
