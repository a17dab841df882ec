"""What recent opsets and ONNX Runtime's releases added to operators, beyond ONNX's own cases."""

import numpy as np
import pytest

from helpers import assert_close, noise, run_heft, run_reference
from one_node import OneNode, ints
from operator_check import check, floats, run


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_the_mean_of_scattered_integers_is_exact(dtype):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    x, updates = (random.integers(limits.min, limits.max, n, dtype, True) for n in (9, 60))
    updates[:4] = limits.min, limits.max, limits.max, limits.min
    indices = random.integers(8, size=60)
    groups = [[int(x[i]), *map(int, updates[indices == i])] for i in range(9)]
    expected = np.array([sum(group) // len(group) for group in groups], dtype)
    OneNode("ScatterElements", x, indices, updates, reduction="mean", opset=29).gives(expected)


def test_the_mean_of_scattered_floats_does_not_overflow():
    x, indices = np.array([1e308, 1, 1, 5]), ints([0], [0], [1], [2], [2])
    updates = np.array([1e308, 1e308, np.inf, np.inf, -np.inf])
    (y,) = run("ScatterND", x, indices, updates, reduction="mean", opset=29)
    np.testing.assert_allclose(y, [1e308, np.inf, np.nan, 5])


@pytest.mark.parametrize(("radix", "size"), [(2, 62), (3, 5), (3, 39), (7, 1), (256, 7)])
@pytest.mark.parametrize("words", [2, 12])
def test_codes_are_packed_and_unpacked(radix, size, words):
    codes = np.random.default_rng(0).integers(radix, size=(2, 131, 3)).astype(np.uint8)
    settings = {"radix": radix, "group_size": size, "axis": 1, "opset": 29}
    packing = OneNode("Pack", codes, output_type=words, **settings)
    packing.check(run_reference)
    OneNode("Unpack", packing.result(), np.int64(131), **settings).gives(codes)


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        (("Pack", np.uint8([8])), {"bits": 3}, "a code is 8; expected 0 to 7"),
        (("Pack", np.uint8([0])), {"bits": 3, "radix": 8}, "either bits"),
        (("Pack", np.uint8([0])), {"radix": 2, "group_size": 63}, "does not fit"),
        (("Unpack", np.uint8([0]), np.int64(3)), {"bits": 3}, "3 codes take 2 words"),
        (("GroupedMatMul", noise(1, 2), noise(3, 2, 2), ints([3])), {}, "holds 3; expected 0 to 2"),
        (("CausalConvWithState", noise(1, 1, 2), noise(1, 1, 3)), {"dilation": 0}, "dilation is 0"),
        (("CausalConvWithState", noise(1, 1, 2), noise(1, 1, 3)), {"dilation": 2**62}, "longer"),
    ],
)
def test_bad_operands_are_named(operands, attributes, message):
    OneNode(*operands, opset=29, **attributes).fails(message)


@pytest.mark.parametrize("shape", [(4,), (4, 3), (2, 4, 3)])
@pytest.mark.parametrize("constants", [(), (1, 2)])
def test_gemm_transposes_a_of_any_rank(shape, constants):
    operands = noise(*shape), noise(5, 4), noise(5)
    settings = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0, "constants": constants}
    check("Gemm", *operands, opset=29, oracle=run_reference, **settings)


def test_the_hamming_window_changed_in_opset_29():
    OneNode("HammingWindow", np.int64(2), opset=17).gives(floats(4 / 46, 1))
    OneNode("HammingWindow", np.int64(2), opset=29).gives(floats(0.08, 1))


@pytest.mark.parametrize("across", [0, 1])
@pytest.mark.parametrize("scales", [0, 1])
def test_the_first_mean_variance_normalization(across, scales):
    settings = {"across_channels": across, "normalize_variance": scales}
    check("MeanVarianceNormalization", noise(2, 3, 4, 5), opset=8, **settings)


def test_mean_variance_normalization_over_an_empty_list_takes_every_axis():
    x = noise(2, 3, 4)
    case = OneNode("MeanVarianceNormalization", x, axes=[0], epsilon=0.5, opset=29)
    del case.model.graph.node[0].attribute[0].ints[:]
    case.gives((x - x.mean()) / (x.std() + 0.5))


@pytest.mark.parametrize(("shape", "axis"), [((3, 5), 1), ((3, 37), 1), ((37, 11), 0)])
@pytest.mark.parametrize("options", [{}, {"force": "reference"}])
def test_the_log_of_a_probability_near_one_keeps_its_precision(shape, axis, options):
    x = noise(*shape)
    np.moveaxis(x, axis, 0)[2] = 25
    rest = np.delete(np.exp(x.astype(np.float64) - 25), 2, axis).sum(axis)
    case = OneNode("LogSoftmax", x, axis=axis)
    (y,) = run_heft(case.model, case.feeds, **options)
    np.testing.assert_allclose(y.take(2, axis), -rest, rtol=1e-5)


@pytest.mark.parametrize("shape", [(2, 7, 3), (2, 6, 5, 3)])
def test_quantised_pools_with_their_channels_last(shape):
    x = np.random.default_rng(0).integers(256, size=shape).astype(np.uint8)
    operands = x, np.float32(0.1), np.uint8(120), np.float32(0.0713), np.uint8(100)
    window = {"kernel_shape": [3] * (len(shape) - 2)}
    check("com.microsoft.QLinearAveragePool", *operands, channels_last=1, **window)
    check("com.microsoft.QLinearGlobalAveragePool", *operands, channels_last=1)


def test_the_statistics_of_the_simplified_layer_norms():
    x = noise(2, 3, 8) + 1
    check("SimplifiedLayerNormalization", x, noise(3, 8), outputs=2, axis=1, epsilon=0.1)
    check("com.microsoft.SkipSimplifiedLayerNormalization", x, noise(2, 3, 8), noise(8), outputs=4)


@pytest.mark.parametrize("opset", [11, 13, 18, 19, 22])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scales", [(0.5, 0.5), (1.7, 0.3), (1.02, 2.5)])
def test_corners_align_with_those_of_the_whole_output(opset, mode, scales):
    operands = noise(1, 8, 33, 17), floats(), floats(1, 1, *scales)
    settings = {"mode": mode, "coordinate_transformation_mode": "align_corners"}
    check("Resize", *operands, opset=opset, constants=[1, 2], **settings)
    x, (y,) = operands[0], run("Resize", *operands, opset=opset, **settings)
    assert_close(y[..., -1, -1], x[..., -1, -1])


def test_a_crop_ends_at_the_last_whole_output():
    operands = noise(1, 1, 9, 9), floats(0, 0, 0.1, 0.2, 1, 1, 0.9, 0.7), floats(1, 1, 0.7, 1.5)
    check("Resize", *operands, mode="linear", coordinate_transformation_mode="tf_crop_and_resize")


@pytest.mark.parametrize("name", ["Div", "Mod"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
@pytest.mark.parametrize("constants", [(), (1,), (0, 1)])
def test_dividing_an_integer_by_zero_is_an_error(name, dtype, constants):
    operands = np.array([[4], [5]], dtype), np.array([2, 0], dtype)
    OneNode(name, *operands, constants=constants).fails("an integer is divided by zero")


def test_a_floored_remainder_of_zero_has_the_sign_of_the_divisor():
    (y,) = run("Mod", floats(0, -0.0, -4), floats(-2, 2, 2), opset=28)
    assert np.signbit(y).tolist() == [True, False, False]


@pytest.mark.parametrize("most", [-1, 0, 1])
def test_strings_split_at_any_white_space(most):
    texts = ["\u3000a\u00a0b\u2009 c\u0085", "é\u200bè\tz", " \u2028"]
    tokens, counts = run("StringSplit", np.array(texts, object), outputs=2, maxsplit=most)
    expected = [text.strip().split(None, most) for text in texts]
    assert [row[:count].tolist() for row, count in zip(tokens, counts, strict=True)] == expected


@pytest.mark.parametrize(
    ("locale", "upper", "lower"),
    [("en_US", "IIÉÉ", "iiéé"), ("tr_TR.UTF-8", "İIÉÉ", "i\u0131éé"), ("C", "IIéÉ", "iiéÉ")],
)
def test_case_follows_the_locale(locale, upper, lower):
    for action, expected in ("UPPER", upper), ("LOWER", lower):
        settings = {"case_change_action": action, "locale": locale}
        assert run("StringNormalizer", np.array(["iIéÉ"], object), **settings)[0] == [expected]
