"""The files that ONNX Runtime's quantiser and optimisers write, made here with those tools."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi._pybind_state import get_all_opkernel_def
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.transformers.fusion_nhwc_conv import FusionNhwcConv
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_by_fusion

import heft
from helpers import (
    ROOT,
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    relative_error,
    run_heft,
    run_onnxruntime,
)
from operator_check import reference_steps

LEVELS = onnxruntime.GraphOptimizationLevel


def operators_of(model):
    return {f"{each.domain}.{each.op_type}".lstrip(".") for each in model.graph.node}


def steps_of(model, feeds):
    return [step["op"] for step in open_heft(model).explain(feeds)["steps"]]


def quantized(model, folder, **options):
    onnx.save(model, folder / "float.onnx")
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(folder / "float.onnx", folder / "bytes.onnx", extra_options=extra, **options)
    return onnx.load(folder / "bytes.onnx")


def optimized(model, folder, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return onnx.load(options.optimized_model_filepath)


def saved(rewritten, folder):
    rewritten.save_model_to_file(str(folder / "rewritten.onnx"))
    return onnx.load(folder / "rewritten.onnx")


# A reduced range keeps ONNX Runtime's sums from saturating on processors without VNNI.
on_every_quantization = pytest.mark.parametrize(
    "options",
    [
        {"weight_type": QuantType.QUInt8},
        {"weight_type": QuantType.QInt8, "reduce_range": True},
        {"weight_type": QuantType.QInt8, "reduce_range": True, "per_channel": True},
    ],
    ids=["unsigned", "signed", "per channel"],
)


@on_every_quantization
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_a_quantised_lstm(direction, options, tmp_path):
    count = 2 if direction == "bidirectional" else 1
    weights = {"w": noise(count, 96, 40) / 6, "r": noise(count, 96, 24) / 5, "b": noise(count, 192)}
    lstm = node("LSTM", ["x", *weights], ["y", "h", "c"], hidden_size=24, direction=direction)
    feeds = {"x": noise(9, 3, 40)}
    original = make_model([lstm], feeds, initializers=weights)
    model = quantized(original, tmp_path, **options)
    assert operators_of(model) == {"com.microsoft.DynamicQuantizeLSTM"}

    # Only ONNX Runtime rounds the activations. That must matter less than quantising does.
    results = run_heft(model, feeds), run_onnxruntime(model, feeds), run_heft(original, feeds)
    for ours, theirs, exact in zip(*results, strict=True):
        assert relative_error(ours, theirs) < relative_error(theirs, exact) < 0.03
    assert not reference_steps(model, feeds)
    assert "DequantizeLinear" not in steps_of(model, feeds)


def bert(hidden=32, heads=4):
    """One layer, as an exporter writes it, with the patterns that ONNX Runtime fuses."""
    text = """
        shape = Shape(ids)
        length = Gather<axis=0>(shape, one)
        ends = Unsqueeze(length, zeros)
        position_ids = Slice(counting, zeros, ends, ones)
        word_rows = Gather(words, ids)
        position_rows = Gather(positions, position_ids)
        segment_rows = Gather(kinds, segments)
        both = Add(word_rows, segment_rows)
        embedded = Add(both, position_rows)
        x = LayerNormalization<axis=-1, epsilon=1e-12>(embedded, gamma, beta)

        wide_mask = Unsqueeze(mask, ones)
        wider_mask = Unsqueeze(wide_mask, twos)
        real_mask = Cast<to=1>(wider_mask)
        hidden_keys = Sub(unit, real_mask)
        penalty = Mul(hidden_keys, lowest)
    """
    for part, order in {"q": "0, 2, 1, 3", "k": "0, 2, 3, 1", "v": "0, 2, 1, 3"}.items():
        text += f"""
            {part}_product = MatMul(x, {part}_weights)
            {part}_sum = Add({part}_product, {part}_bias)
            {part}_heads = Reshape({part}_sum, split)
            {part} = Transpose<perm=[{order}]>({part}_heads)
        """
    text += """
        scores = MatMul(q, k)
        scaled = Div(scores, root)
        masked = Add(scaled, penalty)
        shares = Softmax<axis=3>(masked)
        mixed = MatMul(shares, v)
        tokens = Transpose<perm=[0, 2, 1, 3]>(mixed)
        joined = Reshape(tokens, merge)
        o_product = MatMul(joined, o_weights)
        o_sum = Add(o_product, o_bias)
        residual = Add(o_sum, x)
        y = LayerNormalization<axis=-1, epsilon=1e-12>(residual, gamma, beta)
    """
    constants = {
        "one": np.array(1),
        "zeros": np.array([0]),
        "ones": np.array([1]),
        "twos": np.array([2]),
        "counting": np.arange(16)[None],
        "words": noise(50, hidden),
        "positions": noise(16, hidden),
        "kinds": noise(2, hidden),
        "gamma": 1 + noise(hidden) / 8,
        "beta": noise(hidden, seed=1) / 8,
        "unit": np.float32(1),
        "lowest": np.float32(-10000),
        "root": np.float32(np.sqrt(hidden / heads)),
        "split": np.array([0, 0, heads, hidden // heads]),
        "merge": np.array([0, 0, hidden]),
    }
    for seed, part in enumerate("qkvo"):
        constants[f"{part}_weights"] = noise(hidden, hidden, seed=seed) / 6
        constants[f"{part}_bias"] = noise(hidden, seed=seed + 2)
    nodes = list(onnx.parser.parse_graph(f"bert () => () {{ {text} }}").node)
    inputs = dict.fromkeys(["ids", "segments", "mask"], (np.int64, ["batch", "length"]))
    outputs = {"y": (np.float32, ["batch", "length", hidden])}
    return make_model(nodes, inputs, outputs, constants, opset=17)


@on_every_quantization
def test_an_optimised_and_quantised_bert(options, tmp_path):
    fused = optimize_by_fusion(bert(), "bert", num_heads=4, hidden_size=32)
    model = quantized(saved(fused, tmp_path), tmp_path, **options)
    written = {"com.microsoft.QAttention", "com.microsoft.QEmbedLayerNormalization"}
    assert written <= operators_of(model)

    random = np.random.default_rng(0)
    feeds = {
        "ids": random.integers(50, size=(2, 7)),
        "segments": random.integers(2, size=(2, 7)),
        "mask": np.arange(7) < np.array([[7], [4]]),
    }
    types = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
    feeds = {
        name: x.astype(onnx.helper.tensor_dtype_to_np_dtype(types[name]))
        for name, x in feeds.items()
    }
    # One activation that rounds to the next level would move the result by about this much.
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds), 1e-3)
    assert steps_of(model, feeds).count("IntegerMatMul") == 2
    assert reference_steps(model, feeds) <= {"Gather", "Range", "AttentionMask"}


def classifier():
    nodes = [
        node("Conv", ["x", "w", "b"], ["features"], pads=[1] * 4, kernel_shape=[3, 3]),
        node("MaxPool", ["features"], ["y"], kernel_shape=[2, 2], strides=[2, 2]),
    ]
    feeds = {"x": noise(1, 16, 12, 10)}
    weights = {"w": noise(32, 16, 3, 3), "b": noise(32)}
    return make_model(nodes, feeds, initializers=weights), feeds


def test_a_quantised_classifier_that_was_optimised_to_channels_last(tmp_path):
    random = np.random.default_rng(0)
    levels = ["scale", "zero"]
    conv_inputs = ["x", *levels, "w", "w_scale", "w_zero", *levels]
    nodes = [
        node("QLinearConv", conv_inputs, ["features"], pads=[1] * 4),
        node("MaxPool", ["features"], ["peaks"], kernel_shape=[2, 2], strides=[2, 2]),
        node("QLinearConv", ["peaks", *conv_inputs[1:]], ["y"]),
    ]
    constants = {
        "scale": np.float32(0.125),
        "zero": np.uint8(120),
        "w": random.integers(-64, 64, (16, 16, 3, 3), np.int8),
        "w_scale": np.float32(2**-9),
        "w_zero": np.int8(0),
    }
    feeds = {"x": random.integers(256, size=(1, 16, 12, 10), dtype=np.uint8)}
    original = make_model(nodes, feeds, initializers=constants)
    model = optimized(original, tmp_path, LEVELS.ORT_ENABLE_ALL)
    assert {"com.microsoft.QLinearConv", "com.microsoft.NhwcMaxPool"} <= operators_of(model)
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))
    assert steps_of(model, feeds) == steps_of(original, feeds)
    assert not reference_steps(model, feeds)


def test_a_convolution_that_was_rewritten_to_channels_last(tmp_path):
    original, feeds = classifier()
    rewritten = OnnxModel(classifier()[0])
    FusionNhwcConv(rewritten, update_weight=True).apply()
    model = saved(rewritten, tmp_path)
    assert "com.microsoft.NhwcConv" in operators_of(model)
    assert_close(run_heft(model, feeds), run_onnxruntime(original, feeds))
    assert not reference_steps(model, feeds)


def test_one_processors_layout_is_refused_with_a_remedy_that_works(tmp_path):
    original, feeds = classifier()
    model = optimized(original, tmp_path, LEVELS.ORT_ENABLE_ALL)
    if "com.microsoft.nchwc.Conv" not in operators_of(model):
        pytest.skip("ONNX Runtime has no such layout for this processor")
    with pytest.raises(heft.Error, match=r"one processor.*original model.*ORT_ENABLE_EXTENDED"):
        open_heft(model)
    model = optimized(original, tmp_path, LEVELS.ORT_ENABLE_EXTENDED)
    assert_close(run_heft(model, feeds), run_onnxruntime(original, feeds))


def is_unknown(domain, name):
    """A node that heft knows may fail too, since its operands are made up."""
    only = node(name, ["x"], ["y"], domain=domain)
    try:
        open_heft(make_model([only], {"x": noise(2)}))
    except heft.Error as error:
        return bool(re.search("does not know this operator|for one processor", str(error)))
    return False


def test_the_manual_lists_exactly_the_cpu_kernels_that_heft_lacks():
    kernels = {
        (each.domain, each.op_name)
        for each in get_all_opkernel_def()
        if each.provider == "CPUExecutionProvider"
    }
    lacking = {kernel for kernel in kernels if is_unknown(*kernel)}

    page = (ROOT / "docs/onnx.md").read_text()
    section = page.partition("### Kernels that heft lacks\n")[2].partition("\n#")[0]
    listed = {
        (domain, name)
        for domain, names in re.findall(r"^\| `([\w.]+)` \| (.*?) \| .+ \|$", section, re.MULTILINE)
        for name in names.split(", ")
    }
    assert listed == lacking
