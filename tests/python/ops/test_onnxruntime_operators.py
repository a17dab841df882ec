"""ONNX Runtime's own operators, one node at a time. NumPy judges those that its CPU lacks."""

import math

import numpy as np
import pytest

from helpers import assert_close, noise, run_onnxruntime
from one_node import OneNode, ints, strings
from operator_check import floats, reference_steps

# Their plain C is threaded, or makes only a mask or a list of positions.
LIGHT_WORK = {"Gather", "GatherND", "Range", "Trilu", "AttentionMask"}


def microsoft(name, *inputs, **keywords):
    return OneNode(f"com.microsoft.{name}", *inputs, **keywords)


def check_fast(case, expected=None, tolerance=1e-5):
    expected = run_onnxruntime(case.model, case.feeds) if expected is None else expected
    case.gives(*expected, tolerance=tolerance)
    assert reference_steps(case.model, case.feeds) <= LIGHT_WORK


def levels(dtype, *shape):
    """Signed ones have 7 bits, so that ONNX Runtime's sums do not saturate without VNNI."""
    low, high = (-64, 64) if dtype == np.int8 else (0, 256)
    return np.asarray(np.random.default_rng(shape).integers(low, high, shape), dtype)


def scales(size, *shape):
    return np.asarray(size * (1 + np.abs(noise(*shape))), np.float32)


on_both_bytes = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


# ---- Quantised layers ----


def lstm_weights(dtype, depth, settings_shape):
    zeros = np.full(settings_shape, 0 if dtype == np.int8 else 125, dtype)
    return levels(dtype, 2, depth, 20), scales(0.002, *settings_shape), zeros


def dequantized_gates(quantized, scale, zero):
    centred = quantized.astype(np.float32) - zero.reshape(2, 1, -1)
    return (centred * scale.reshape(2, 1, -1)).transpose(0, 2, 1).copy()


@on_both_bytes
@pytest.mark.parametrize("settings_shape", [(2,), (2, 20)])
@pytest.mark.parametrize("constants", [(), (1, 2, 8, 9, 10, 11)])
def test_a_quantised_lstm_is_the_lstm_of_its_weights(dtype, settings_shape, constants):
    w, r = lstm_weights(dtype, 7, settings_shape), lstm_weights(dtype, 5, settings_shape)
    x = noise(4, 3, 7)
    rest = noise(2, 40), np.int32([4, 1, 3]), noise(2, 3, 5), noise(2, 3, 5, seed=1), noise(2, 15)
    settings = {"outputs": 3, "hidden_size": 5, "direction": "bidirectional", "clip": 2.0}
    inputs = x, w[0], r[0], *rest, *w[1:], *r[1:]
    case = microsoft("DynamicQuantizeLSTM", *inputs, constants=constants, **settings)
    plain = OneNode("LSTM", x, dequantized_gates(*w), dequantized_gates(*r), *rest, **settings)
    assert_close(case.run(), plain.run())
    case.check(tolerance=0.02)  # ONNX Runtime rounds the activations to 8 bits


def test_a_quantised_lstm_may_give_only_its_last_state():
    w, r = lstm_weights(np.int8, 7, (2,)), lstm_weights(np.int8, 5, (2,))
    inputs = noise(4, 3, 7), w[0], r[0], *[None] * 5, *w[1:], *r[1:]
    settings = {"hidden_size": 5, "direction": "bidirectional"}
    _, last = microsoft("DynamicQuantizeLSTM", *inputs, outputs=2, **settings).run()
    microsoft("DynamicQuantizeLSTM", *inputs, outputs=["", "h"], **settings).gives(last)


@on_both_bytes
@pytest.mark.parametrize("columns", [(), (48,)])
@pytest.mark.parametrize("mask", [None, np.int32([5, 2]), np.int32([[1] * 5, [1, 1, 0, 1, 0]])])
def test_quantised_attention(dtype, columns, mask):
    operands = levels(np.uint8, 2, 5, 12), levels(dtype, 12, 48), noise(48)
    settings = np.float32(0.01), scales(0.003, *columns), mask, np.uint8(130)
    zeros = np.full(columns, 0 if dtype == np.int8 else 125, dtype)
    case = microsoft("QAttention", *operands, *settings, zeros, num_heads=2, constants=(1, 2, 4, 7))
    check_fast(case)


@pytest.mark.parametrize("constants", [(), (1, 2, 4)])
def test_quantised_attention_with_a_past_and_no_zero_points(constants):
    operands = levels(np.uint8, 2, 3, 12), levels(np.int8, 12, 48), noise(48)
    inputs = *operands, np.float32(0.01), np.float32(0.003), None, None, None, noise(2, 2, 2, 4, 8)
    settings = {"num_heads": 2, "unidirectional": 1, "scale": 0.2}
    microsoft("QAttention", *inputs, outputs=2, constants=constants, **settings).check()


def embedding_inputs(dtype, segmented=True, mask=None):
    weights = [levels(dtype, *shape) for shape in [(9, 8), (5, 8), (2, 8), (8,)]]
    weights.append(weights[-1][::-1].copy())
    steps = [np.float32(0.01 * i) for i in range(1, 6)]
    zeros = [dtype(10 * i) for i in range(1, 6)]
    segments = np.int32([[0, 0, 1], [0, 1, 1]])
    if not segmented:
        segments = weights[2] = steps[2] = zeros[2] = None
    return [np.int32([[8, 0, 3], [2, 2, 7]]), segments, *weights, mask, *steps, *zeros]


@on_both_bytes
@pytest.mark.parametrize("segmented", [False, True])
@pytest.mark.parametrize("mask", [None, np.int32([[1, 1, 1], [1, 0, 0]])])
def test_quantised_embedding(dtype, segmented, mask):
    inputs = embedding_inputs(dtype, segmented, mask)
    check_fast(microsoft("QEmbedLayerNormalization", *inputs, outputs=2, epsilon=0.01))


def test_a_product_of_16_bit_integers():
    a, b = (np.int16(noise(*shape) * 5000) for shape in [(2, 3, 8), (8, 5)])
    check_fast(microsoft("MatMulInteger16", a, b))


# ---- Channels last ----


@on_both_bytes
@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("image", [(9,), (7, 6)])
@pytest.mark.parametrize("group", [1, 4])
def test_quantised_convolution(dtype, channels_last, image, group):
    x = levels(dtype, 2, *image, 4) if channels_last else levels(dtype, 2, 4, *image)
    w = levels(np.int8, 8, 4 // group, *[3] * len(image)), 2 ** floats(*[-7, -8] * 4), np.int8(0)
    inputs = x, floats(0.5), dtype(9), *w, floats(1), dtype(100), np.int32(noise(8) * 99)
    settings = {"group": group, "channels_last": channels_last, "strides": [2] * len(image)}
    check_fast(microsoft("QLinearConv", *inputs, constants=range(1, 9), **settings))


@on_both_bytes
@pytest.mark.parametrize(
    "window",
    [
        {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1},
        {"kernel_shape": [3, 3], "pads": [1, 0, 1, 2]},
        {"kernel_shape": [3, 2], "auto_pad": "SAME_UPPER"},
    ],
)
def test_max_pool(dtype, window):
    check_fast(microsoft("NhwcMaxPool", levels(dtype, 2, 7, 8, 5), **window))


@pytest.mark.parametrize("group", [1, 2])
def test_float_convolution(group):
    x, w, bias = noise(2, 4, 7, 6), noise(6, 4 // group, 3, 2), noise(6)
    settings = {"group": group, "pads": [1, 0, 1, 1], "strides": [2, 1], "constants": (1, 2)}
    plain = OneNode("Conv", x, w, bias, **settings)
    x, w, y = (np.moveaxis(a, 1, -1) for a in (x, w, *run_onnxruntime(plain.model, plain.feeds)))
    check_fast(microsoft("NhwcConv", x, w, bias, **settings), [y])


# ---- Diffusion models ----


def group_norm(x, gamma, beta, activation):
    """Of two groups, with the channels last."""
    groups = x.reshape(len(x), -1, 2, x.shape[-1] // 2)
    mean, variance = groups.mean((1, 3), keepdims=True), groups.var((1, 3), keepdims=True)
    y = ((groups - mean) / np.sqrt(variance + np.float32(0.1))).reshape(x.shape) * gamma + beta
    return y / (1 + np.exp(-y)) if activation else y


@pytest.mark.parametrize("activation", [0, 1])
@pytest.mark.parametrize("channels_last", [0, 1])
def test_group_norm(activation, channels_last):
    x, gamma, beta = noise(2, 5, 3, 6), noise(6), noise(6, seed=1)
    y = group_norm(x, gamma, beta, activation)
    if not channels_last:
        x, y = np.moveaxis(x, -1, 1), np.moveaxis(y, -1, 1)
    settings = {"activation": activation, "channels_last": channels_last, "epsilon": 0.1}
    check_fast(microsoft("GroupNorm", x, gamma, beta, groups=2, **settings), [y])


def test_group_norm_of_halves_with_float_weights():
    x, gamma, beta = noise(2, 5, 3, 6, dtype=np.float16), noise(6), noise(6, seed=1)
    y = np.float16(group_norm(np.float32(x), gamma, beta, 1))
    case = microsoft("GroupNorm", x, gamma, beta, groups=2, activation=1, epsilon=0.1)
    check_fast(case, [y], tolerance=1e-3)


@pytest.mark.parametrize("skip_shape", [(2, 5, 3, 6), (2, 1, 1, 6), (2, 6)])
@pytest.mark.parametrize("bias", [None, noise(6, seed=2)])
def test_skip_group_norm(skip_shape, bias):
    x, gamma, beta, skip = noise(2, 5, 3, 6), noise(6), noise(6, seed=1), noise(*skip_shape, seed=3)
    total = x + (skip[:, None, None] if skip.ndim == 2 else skip) + (0 if bias is None else bias)
    settings = {"groups": 2, "activation": 1, "epsilon": 0.1}
    case = microsoft("SkipGroupNorm", x, gamma, beta, skip, bias, outputs=2, **settings)
    check_fast(case, [group_norm(total, gamma, beta, 1), total])


def test_bias_split_gelu():
    x, bias = noise(2, 3, 10), noise(10)
    left, right = np.split(x + bias, 2, axis=-1)
    gelu = right * (1 + np.vectorize(math.erf)(right / math.sqrt(2))) / 2
    check_fast(microsoft("BiasSplitGelu", x, bias), [np.float32(left * gelu)])


def test_bias_add():
    x, bias, skip = noise(2, 3, 10), noise(10), noise(2, 3, 10, seed=1)
    check_fast(microsoft("BiasAdd", x, bias, skip), [x + bias + skip])


# ---- Language models ----


@pytest.mark.parametrize("name", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
def test_all_the_outputs_of_the_skip_layer_norms(name):
    inputs = noise(2, 3, 8) + 1, noise(2, 3, 8, seed=1), noise(8), noise(8, seed=1)
    check_fast(microsoft(name, *inputs, outputs=4, epsilon=0.1))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 2e-3)])
def test_gated_layers(dtype, tolerance):
    x, other = noise(2, 3, 8, dtype=dtype), noise(2, 3, 8, dtype=dtype, seed=1)
    scale = noise(4, dtype=dtype)
    for case in [
        microsoft("GatedAdd", x, other, noise(2, 3, 1, dtype=dtype)),
        microsoft("GatedRMSNorm", x, scale, other),
        microsoft("GatedRMSNorm", x, scale, other, activation="sigmoid", epsilon=0.1),
        microsoft("ScaledSiLU", x, alpha=0.3),
        microsoft("ScaledSiLU", x, np.float32(1.7), alpha=0.3),
        microsoft("LinearAttentionGate", x, noise(8), noise(8, seed=1)),
        microsoft("LinearAttentionGate", x, noise(8), noise(8, seed=1), other, outputs=2),
    ]:
        check_fast(case, tolerance=tolerance)


def test_a_projected_gate():
    x, y, gate, weights = noise(3, 8), noise(3, 8, seed=1), noise(3, 5), noise(5, 1)
    check_fast(microsoft("GatedAdd", x, y, gate, weights), [x + y / (1 + np.exp(-gate @ weights))])


on_both_forms_of_streams = pytest.mark.parametrize(
    ("streams", "form"), [(noise(2, 5, 3, 4), {}), (noise(2, 5, 12), {"num_branches": 3})]
)


@on_both_forms_of_streams
@pytest.mark.parametrize("scale", [None, noise(12), noise(3, 4), noise(4)])
def test_branchwise_norm(streams, form, scale):
    check_fast(microsoft("BranchwiseRMSNorm", streams, scale, epsilon=0.1, **form))


@on_both_forms_of_streams
@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 5, 3, 1), (2, 5, 3, 4)])
def test_hyper_connections(streams, form, shape):
    mix, block = noise(*shape, seed=1), noise(2, 5, 4)
    check_fast(microsoft("HyperConnectionPreMix", streams, mix, reduction_scale=0.3, **form))
    for stream_mix in None, noise(2, 5, 3, 3):
        check_fast(microsoft("HyperConnectionPostMix", streams, block, mix, stream_mix, **form))


# ---- Classical machine learning ----


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
@pytest.mark.parametrize("constants", [(), (1,)])
def test_distances(dtype, metric, constants):
    a, b = noise(5, 7, dtype=dtype), noise(9, 7, dtype=dtype)
    check_fast(microsoft("CDist", a, b, metric=metric, constants=constants))


def test_the_distance_from_a_row_to_itself_is_a_number():
    a = noise(50, 7) * 100
    assert (microsoft("CDist", a, a, metric="euclidean").result() >= 0).all()


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("seed", [0, 42, -1])
def test_murmur_hash(positive, seed):
    words = strings([["", "a", "ab", "abc"], ["abcd", "abcde", "naïve", "日本語のテキスト"]])
    types = np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float64
    for keys in words, *(np.int64(noise(3, 5) * 1e6).astype(each) for each in types):
        microsoft("MurmurHash3", keys, positive=positive, seed=seed).check()


# ---- Older forms of standard operators ----

IMAGE = noise(2, 3, 6, 7)


def experimental(name, *inputs, **attributes):
    return OneNode(name, IMAGE, *inputs, opset=9, **attributes)


def name_of(case):
    return case.model.graph.node[0].op_type if isinstance(case, OneNode) else ""


@pytest.mark.parametrize(
    "case",
    [
        experimental("Affine", alpha=0.3, beta=-2.0),
        experimental("Scale", scale=0.3),
        experimental("ScaledTanh", alpha=1.7, beta=0.6),
        experimental("ParametricSoftplus", alpha=0.2, beta=50.0),
        experimental("ImageScaler", scale=0.3, bias=[1.0, -2.0, 3.0]),
        experimental("Crop", border=[1, 2, 3, 0]),
        experimental("Crop", border=[2, 1, 0, 0], scale=[3, 5]),
        experimental("DynamicSlice", ints(1, -4), ints(99, -1), ints(1, 3)),
        experimental("DynamicSlice", np.int32([1]), np.int32([2])),
        OneNode("MemcpyFromHost", IMAGE),
        OneNode("MemcpyToHost", IMAGE),
        microsoft("ExpandDims", IMAGE, np.int32(-2)),
        microsoft("ExpandDims", strings(["a", "b"]), np.int32(1), constants=[1]),
        microsoft("GatherND", IMAGE, np.int32([[1, 2], [0, 1]])),
        microsoft("GridSample", IMAGE, noise(2, 4, 5, 2)),
        microsoft("GridSample", IMAGE, noise(2, 4, 5, 2), mode="bilinear", padding_mode="border"),
        microsoft("GridSample", IMAGE, noise(2, 4, 5, 2), mode="bicubic", align_corners=1),
        microsoft("Pad", noise(2, 3), ints([0, 1, 2, 1]), floats(1.5)),
        microsoft("Pad", noise(2, 3), ints(0, 1, 1, 2), mode="reflect"),
        microsoft("Range", np.int32(2), np.int32(7)),
        microsoft("Range", floats(2), floats(-1), floats(-0.5)),
        microsoft("SampleOp", IMAGE),
        microsoft("TransposeMatMul", IMAGE, noise(6, 4), transA=1, alpha=0.5),
        microsoft("Trilu", IMAGE, np.int64(1), upper=0),
        microsoft("Unique", floats(2, 1, 1, 3, 4, 3), outputs=3),
    ],
    ids=name_of,
)
def test_older_forms(case):
    case.check()


@pytest.mark.parametrize(
    "settings", [{}, {"output_padding": [1, 0], "dilations": [1, 2]}, {"auto_pad": "SAME_UPPER"}]
)
def test_a_transposed_convolution_with_its_pads_as_an_input(settings):
    inputs = IMAGE, noise(3, 4, 3, 3), ints(1, 0, 2, 1), noise(4)
    settings = {"strides": [2, 2], "constants": (1, 3), **settings}
    check_fast(microsoft("ConvTransposeWithDynamicPads", *inputs, **settings))


@pytest.mark.parametrize("activation", ["ScaledTanh", "ParametricSoftplus"])
def test_experimental_activations_that_were_fused_with_a_product(activation):
    settings = {"activation": activation, "activation_alpha": 1.7, "activation_beta": 0.6}
    check_fast(microsoft("FusedGemm", noise(3, 4), noise(4, 5), noise(5), **settings))


# ---- Bad input ----


def changed(inputs, index, value):
    return [value if i == index else x for i, x in enumerate(inputs)]


W, R = lstm_weights(np.uint8, 7, (2,)), lstm_weights(np.uint8, 5, (2,))
LSTM = [noise(4, 3, 7), W[0], R[0], *[None] * 5, *W[1:], *R[1:]]
ATTENTION = [levels(np.uint8, 2, 5, 12), levels(np.int8, 12, 48), noise(48), floats(1), floats(1)]
EMBEDDING = embedding_inputs(np.uint8)
NORM = [IMAGE, noise(7), noise(7)]


def lstm_with(index, value):
    inputs = changed(LSTM, index, value)
    return microsoft("DynamicQuantizeLSTM", *inputs, hidden_size=5, direction="bidirectional")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (lstm_with(10, None), "input 10 is required"),
        (lstm_with(8, floats(1, 2, 3)), r"\[3, 1, 1\] do not broadcast"),
        (lstm_with(1, levels(np.uint8, 2, 20, 7)), r"expected \[2, 20, 7\]"),
        (lstm_with(1, levels(np.uint8, 7, 20)), "expected rank 3"),
        (microsoft("QAttention", *ATTENTION), "num_heads"),
        (microsoft("QAttention", *ATTENTION, num_heads=5), r"5 \* size"),
        (
            microsoft("QAttention", *changed(ATTENTION, 0, noise(2, 5, 12)), num_heads=2),
            "type float",
        ),
        (microsoft("QEmbedLayerNormalization", *changed(EMBEDDING, 10, None)), "input 10 is req"),
        (
            microsoft("QEmbedLayerNormalization", *changed(EMBEDDING, 0, EMBEDDING[0] + 9)),
            "index 17",
        ),
        (
            microsoft("NhwcMaxPool", levels(np.uint8, 4), kernel_shape=[2]),
            "expected rank 2 or more",
        ),
        (microsoft("NhwcConv", IMAGE, noise(4, 3, 3, 3)), "expected 3 channels"),
        (microsoft("GroupNorm", *NORM, activation=0), "groups is 0; expected 1 or more"),
        (microsoft("GroupNorm", *NORM, groups=1, activation=2), "activation is 2; expected 0"),
        (microsoft("GroupNorm", *NORM, groups=2, activation=0), "7 channels do not divide into 2"),
        (microsoft("BiasSplitGelu", noise(2, 3, 3), noise(3)), "do not add up"),
        (microsoft("GatedRMSNorm", IMAGE, noise(2), IMAGE), "cannot reshape"),
        (microsoft("GatedRMSNorm", IMAGE, noise(0), IMAGE), "divided by zero"),
        (
            microsoft("GatedRMSNorm", IMAGE, noise(7), IMAGE, activation="tanh"),
            "activation is 'tanh'",
        ),
        (microsoft("LinearAttentionGate", *NORM, outputs=2), "input 3 is required"),
        (microsoft("BranchwiseRMSNorm", IMAGE, num_branches=-1), "num_branches is -1"),
        (microsoft("BranchwiseRMSNorm", IMAGE, num_branches=2), "cannot reshape"),
        (microsoft("CDist", noise(2, 3), noise(2, 3), metric="cosine"), "metric is 'cosine'"),
        (microsoft("CDist", noise(2, 3), noise(2, 4)), "cannot multiply"),
        (microsoft("MurmurHash3", np.int8([1])), "int8; expected strings, or numbers of 32 or 64"),
        (experimental("ScaledTanh", alpha=1.0), "'alpha' and 'beta' are required"),
        (experimental("ImageScaler", bias=[1.0, 2.0]), "expected 3 elements"),
        (experimental("Crop", border=[1, 2]), "border has 2 values"),
        (experimental("Crop", border=[4, 0, 4, 0]), "negative length"),
        (experimental("Crop", border=[0, 2, 0, 0], scale=[5, 1]), "do not add up"),
    ],
    ids=name_of,
)
def test_bad_input_is_refused(case, message):
    case.fails(message)
