"""Models as ONNX Runtime's tools quantise them, and the integer steps that heft makes of them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.float16 import convert_float_to_float16

import patterns as p
from helpers import (
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    open_onnxruntime,
    relative_error,
    run_heft,
    run_onnxruntime,
)

IMAGE = (1, 3, 20, 20)


def conv(g, x, channels, filters, taps, **attributes):
    weights = g.noise(filters, channels, taps, taps) / (channels * taps**2) ** 0.5
    return g.Conv(x, weights, g.noise(filters) / 4, pads=[taps // 2] * 4, **attributes)


def classifier():
    g = p.Builder()
    x = g.MaxPool(g.Relu(conv(g, "x", 3, 16, 5)), kernel_shape=[3, 3], strides=[2, 2])
    inner = g.Clip(conv(g, x, 16, 40, 1), 0, 6)
    inner = g.Clip(conv(g, inner, 1, 40, 3, group=40), 0, 6)
    x = g.Relu(g.Add(conv(g, inner, 40, 16, 1), x))
    features = g.Flatten(g.GlobalAveragePool(g.Sigmoid(conv(g, x, 16, 24, 3, group=1))))
    y = g.Gemm(features, g.noise(10, 24), g.noise(10), transB=1)
    return g.model({"x": (np.float32, IMAGE)}, {y: (np.float32, [1, 10])})


def encoder():
    g = p.Builder()
    hidden = p.gelu_torch(g, g.Add(g.MatMul("x", g.noise(24, 70) / 5), g.noise(70)))
    y = g.Add(g.Add(g.MatMul(hidden, g.noise(70, 24) / 8), g.noise(24)), "x")
    return g.model({"x": (np.float32, [1, "n", 24])}, {y: (np.float32, [1, "n", 24])})


class Samples(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.feeds = ({"x": noise(*shape, seed=seed)} for seed in range(8))

    def get_next(self):
        return next(self.feeds, None)


def operators(model, feeds, **options):
    steps = open_heft(model, **options).explain(feeds)["steps"]
    assert not [step for step in steps if step["engine"] == "reference"]
    return [step["op"] for step in steps if step["op"] != "Reorder"]


def assert_as_close_as_under_onnxruntime(original, path, shape):
    """Its unfused run is the oracle, since its integer kernels saturate on some processors."""
    sessions = [open_heft(path), open_onnxruntime(path), open_onnxruntime(original)]
    feeds = [{"x": noise(*shape, seed=seed)} for seed in range(100, 120)]
    ours, theirs, exact = ([s.run(None, feed)[0] for feed in feeds] for s in sessions)
    assert relative_error(ours, exact) <= 1.1 * relative_error(theirs, exact)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel"),
    [
        (QuantType.QInt8, QuantType.QInt8, False),
        (QuantType.QUInt8, QuantType.QInt8, True),
        (QuantType.QUInt8, QuantType.QUInt8, True),
    ],
)
def test_static_quantisation(form, activations, weights, per_channel, save, tmp_path):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(
        save(classifier()),
        path,
        Samples(IMAGE),
        form,
        per_channel=per_channel,
        activation_type=activations,
        weight_type=weights,
    )
    assert_as_close_as_under_onnxruntime(classifier(), path, IMAGE)
    feeds = {"x": noise(*IMAGE)}
    assert_close(run_heft(path, feeds), run_heft(path, feeds, optimize=False), 0.01)
    in_bytes = ["IntegerConv", "MaxPool", "IntegerConv", "IntegerConv", "IntegerConv"]
    found = operators(path, feeds)
    assert found[:7] == ["QuantizeLinear", *in_bytes, "IntegerConv"]
    assert "IntegerMatMul" in found


@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantisation(weights, per_channel, save, tmp_path):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(save(encoder()), path, None, per_channel, weight_type=weights)
    assert_as_close_as_under_onnxruntime(encoder(), path, (1, 9, 24))
    session = open_heft(path)
    for length in (9, 1, 50):
        feeds = {"x": noise(1, length, 24)}
        assert_close(session.run(None, feeds), run_heft(path, feeds, optimize=False), 1e-3)
    assert operators(path, feeds) == ["DynamicQuantizeLinear", "IntegerMatMul"] * 2


def test_dynamically_quantised_convolutions(save, tmp_path):
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(save(classifier()), path, weight_type=QuantType.QUInt8)
    assert_as_close_as_under_onnxruntime(classifier(), path, IMAGE)
    found = operators(path, {"x": noise(*IMAGE)})
    assert found[:3] == ["DynamicQuantizeLinear", "IntegerConv", "MaxPool"]


def test_weights_that_the_model_quantises_itself():
    """As training with fake quantisation exports them."""
    g = p.Builder()

    def rounded(x, scale, zero, **attributes):
        levels = g.QuantizeLinear(x, scale, zero, **attributes)
        return g.DequantizeLinear(levels, scale, zero, **attributes)

    scales = np.linspace(0.02, 0.03, 5, dtype=np.float32)
    weights = rounded(g.noise(5, 12), scales, np.zeros(5, np.int8), axis=0)
    y = g.MatMul(rounded("x", 0.03, np.int8(3)), g.Transpose(weights, perm=[1, 0]))
    feeds = {"x": noise(2, 7, 12)}
    model = g.model(feeds, [y])
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))
    assert operators(model, feeds) == ["QuantizeLinear", "IntegerMatMul"]


def test_a_residual_that_broadcasts_later_is_still_right():
    g = p.Builder()
    weights = g.random.integers(-128, 128, (6, 4)).astype(np.int8)
    x = g.DequantizeLinear(g.QuantizeLinear("x", 0.03, np.uint8(99)), 0.03, np.uint8(99))
    y = g.Add(g.MatMul(x, g.DequantizeLinear(weights, 0.01)), "z")
    model = g.model({"x": (np.float32, ["n", 6]), "z": (np.float32, ["m", 4])}, [y])
    session = open_heft(model)
    for rows in [(3, 3), (3, 1), (1, 3)]:
        feeds = {"x": noise(rows[0], 6), "z": noise(rows[1], 4)}
        assert_close(session.run(None, feeds), run_onnxruntime(model, feeds))


def levels(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 128, shape).astype(np.uint8)


S, Z = np.float32(0.05), np.uint8(60)
X = [levels(2, 3, 4, 4), S, Z]
Y = [levels(2, 3, 4, 4, seed=1), np.float32(0.03), np.uint8(9)]
W = [levels(4, 5, seed=2).astype(np.int8) - 64, np.linspace(0.01, 0.02, 5, dtype=np.float32)]
SOFT = [np.float32(1 / 256), np.uint8(0)]


@pytest.mark.parametrize(
    ("name", "operands", "attributes"),
    [
        ("QLinearAdd", [*X, *Y, S, Z], {}),
        ("QLinearMul", [*X, *Y, S, Z], {}),
        ("QLinearSigmoid", [*X, *SOFT], {}),
        ("QLinearLeakyRelu", [*X, S, Z], {"alpha": 0.2}),
        ("QLinearAveragePool", [*X, S, Z], {"kernel_shape": [3, 3]}),
        ("QLinearGlobalAveragePool", [*X, S, Z], {}),
        ("QLinearSoftmax", [*X, *SOFT], {"axis": 1, "opset": 13}),
        ("QLinearSoftmax", [*X, *SOFT], {"axis": 2, "opset": 11}),
        ("QLinearConcat", [S, Z, *X, *Y], {"axis": 1}),
        ("QLinearWhere", [X[0] > 60, *X, *Y, S, Z], {}),
        (
            "QGemm",
            [levels(3, 4), S, Z, *W, np.zeros(5, np.int8), np.arange(5, dtype=np.int32) * 99],
            {"alpha": 0.5},
        ),
        ("MatMulIntegerToFloat", [X[0], W[0], S, W[1], Z, np.ones(5, np.int8), noise(5)], {}),
        ("DynamicQuantizeMatMul", [noise(3, 4), *W, np.zeros(5, np.int8), noise(5)], {}),
    ],
)
def test_onnxruntimes_own_operators(name, operands, attributes):
    named = {f"i{index}": operand for index, operand in enumerate(operands)}
    feeds = {key: value for key, value in named.items() if key == "i0" and value.ndim}
    only = node(name, list(named), ["y"], domain="com.microsoft", **attributes)
    model = make_model([only], feeds, initializers={k: named[k] for k in named.keys() - feeds})
    (ours,), (theirs,) = run_heft(model, feeds), run_onnxruntime(model, feeds)
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(
        ours.astype(float), theirs, atol=1 if ours.dtype == np.uint8 else 1e-5
    )


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_blocks_of_weights_are_read_packed(bits, dtype):
    weights = np.random.default_rng(0).integers(256, size=(70, 3, 4 * bits)).astype(np.uint8)
    constants = {"w": weights, "scales": noise(210, dtype=dtype) / 2**bits}
    sizes = {"N": 70, "K": 96, "bits": bits, "block_size": 32}
    only = node("MatMulNBits", ["x", *constants], ["y"], domain="com.microsoft", **sizes)
    model = make_model([only], {"x": (dtype, ["n", 96])}, initializers=constants)
    session = open_heft(model)
    for rows in (1, 7):
        feeds = {"x": noise(rows, 96, dtype=dtype)}
        expected = run_heft(model, feeds, optimize=False)
        assert_close(session.run(None, feeds), expected, 1e-5 if dtype == np.float32 else 2e-3)
    assert "BlockMatMul" in operators(model, feeds)


def test_a_float16_model_is_fused_as_its_original_is(save):
    g = p.Builder()
    hidden = p.gelu_torch(g, g.MatMul("x", g.noise(24, 8) / 5))
    hides = g.Cast(g.Sub(1, g.Cast("mask", to=TensorProto.FLOAT)), to=TensorProto.BOOL)
    y = g.Where(hides, -1, hidden)
    feeds = {"x": noise(5, 24), "mask": np.arange(8) % 2}
    original = g.model(feeds, {y: (np.float32, [5, 8])})
    halved = convert_float_to_float16(onnx.load(save(original)), keep_io_types=True)
    assert_close(run_heft(halved, feeds), run_heft(original, feeds), 1e-3)
    assert "Erf" not in operators(halved, feeds)


def test_a_pool_that_has_no_kernel_for_bytes_stays_in_float():
    g = p.Builder()
    pooled = g.MaxPool(g.DequantizeLinear("x", S, Z), kernel_shape=[2])
    feeds = {"x": levels(1, 3, 9)}
    model = g.model(feeds, [g.QuantizeLinear(pooled, S, Z)])
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))
    assert operators(model, feeds) == ["DequantizeLinear", "MaxPool", "QuantizeLinear"]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("name", ["QLinearSigmoid", "QLinearLeakyRelu"])
def test_a_large_activation_gives_the_levels_of_a_small_one(name, dtype):
    """A large one is looked up in a table."""
    every = np.arange(256).astype(dtype)
    constants = {"s": S, "z": dtype(60), "t": np.float32(1 / 200), "u": dtype(3)}
    only = node(name, ["x", *constants], ["y"], domain="com.microsoft")
    model = make_model([only], {"x": (dtype, ["n"])}, initializers=constants)
    places = np.random.default_rng(0).integers(256, size=70_001)
    (results,) = run_heft(model, {"x": every})
    assert len(set(results)) > 20
    np.testing.assert_array_equal(run_heft(model, {"x": every[places]})[0], results[places])


@pytest.mark.parametrize("rows", [1, 7, 130])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("scales", [(), (200,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_floats_times_dequantised_bytes_keep_the_bytes(dtype, scales, is_transposed, rows):
    random = np.random.default_rng(0)
    levels = random.integers(0, 256, (200, 336), np.uint8).view(dtype)
    scale = random.uniform(0.01, 0.02, scales).astype(np.float32)
    zero = random.integers(0, 256, scales, np.uint8).view(dtype)
    x, bias = noise(rows, 336), noise(200, seed=1)
    nodes = [
        node("DequantizeLinear", ["w", "scale", "zero"], ["b"], axis=0 if is_transposed else 1),
        node("Gemm", ["x", "b", "bias"], ["y"], transB=int(is_transposed)),
    ]
    w = levels if is_transposed else levels.T.copy()
    model = make_model(nodes, {"x": x}, None, {"w": w, "scale": scale, "zero": zero, "bias": bias})
    assert "BlockMatMul" in str(operators(model, {"x": x}))
    expected = x @ ((levels.T.astype(float) - zero) * scale) + bias
    assert relative_error(run_heft(model, {"x": x})[0], expected.astype(np.float32)) < 2e-6
