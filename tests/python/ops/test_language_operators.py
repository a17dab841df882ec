"""The operators that the exporters of language models write, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import heft
from helpers import assert_close, noise, open_heft, run_heft, run_onnxruntime
from one_node import OneNode


def codes(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape).astype(np.uint8)


def one_node(name, operands, fed, outputs=1, **attributes):
    """The operands at the places in `fed` are inputs, and the others constants."""
    given = {index for index, x in enumerate(operands) if x is not None}
    constants = sorted(given - set(fed))
    case = OneNode(
        f"com.microsoft.{name}", *operands, outputs=outputs, constants=constants, **attributes
    )
    return case.model, case.feeds


def check(model, feeds, tolerance=1e-5):
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds), tolerance)


# ---- MatMulNBits with bytes for activations ----


def block_product(x, bits=4, size=32, has_zeros=False, level=4, columns=70):
    blocks = -(-x.shape[-1] // size)
    zeros = codes(columns, -(-blocks * bits // 8), seed=1) if has_zeros else None
    scales = noise(columns, blocks) / 2**bits
    operands = [x, codes(columns, blocks, size * bits // 8), scales, zeros]
    sizes = {"N": columns, "K": x.shape[-1], "bits": bits, "block_size": size}
    return one_node("MatMulNBits", operands, [0], accuracy_level=level, **sizes)


@pytest.mark.parametrize("rows", [1, 13])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("bits", "size"), [(4, 16), (4, 32), (4, 128), (8, 32)])
def test_an_accuracy_level_of_4_rounds_as_onnxruntime_does(bits, size, has_zeros, rows):
    model, feeds = block_product(noise(rows, 256, seed=2), bits, size, has_zeros)
    (exact,) = run_heft(*block_product(feeds["x0"], bits, size, has_zeros, level=0))
    (ours,), (theirs,) = run_heft(model, feeds), run_onnxruntime(model, feeds)
    error = np.linalg.norm(ours - exact) / np.linalg.norm(exact)
    assert 1e-3 < error < 1e-2
    # On some processors it keeps float32.
    if not np.allclose(theirs, exact, atol=1e-4):
        assert np.linalg.norm(ours - theirs) < np.linalg.norm(ours - exact) / 5


@pytest.mark.parametrize("special", [np.nan, np.inf, 0, 1e-38])
def test_rounding_keeps_a_row_to_itself(special):
    x = noise(8, 64, seed=2)
    (usual,) = run_heft(*block_product(x))
    x[3, :32] = special
    (y,) = run_heft(*block_product(x))
    np.testing.assert_array_equal(np.delete(y, 3, 0), np.delete(usual, 3, 0))
    assert np.all(np.isfinite(y[3]) == np.isfinite(special))


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_a_long_prompt_at_level_0_gives_what_its_rows_give_apart(bits, has_zeros):
    x = noise(270, 1216, seed=2)
    x[5], x[6, 3] = 0, 1e9
    (whole,) = run_heft(*block_product(x, bits, 32, has_zeros, level=0, columns=200))
    parts = [block_product(rows, bits, 32, has_zeros, 0, 200) for rows in np.split(x, 3)]
    apart = np.concatenate([run_heft(*part)[0] for part in parts])
    assert np.all(np.linalg.norm(whole - apart, axis=1) <= 2e-6 * np.linalg.norm(apart, axis=1))


# ---- Tables ----


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_rows_are_gathered_from_packed_bytes(bits, has_zeros, dtype):
    zeros = codes(9, -(-3 * bits // 8), seed=1) if has_zeros else None
    indices = np.array([[0, 8, -9], [4, 4, -1]])
    operands = [codes(9, 12 * bits), indices, noise(9, 3, dtype=dtype), zeros]
    check(*one_node("GatherBlockQuantized", operands, [1], bits=bits, block_size=32), 1e-3)


@pytest.mark.parametrize("kind", [TensorProto.INT4, TensorProto.UINT4])
@pytest.mark.parametrize(("gather_axis", "quantize_axis"), [(0, 2), (1, 1), (2, 0), (-1, -1)])
def test_nibbles_are_gathered_along_any_axis(kind, gather_axis, quantize_axis):
    dtype = helper.tensor_dtype_to_np_dtype(kind)
    shape = [20, 18, 34]
    blocks = list(shape)
    blocks[quantize_axis] = -(-shape[quantize_axis] // 16)
    data, zeros = ((codes(*each) % 8).astype(dtype) for each in (shape, blocks))
    operands = [data, np.array([17, 0, -2], np.int32), noise(*blocks), zeros]
    axes = {"gather_axis": gather_axis, "quantize_axis": quantize_axis}
    check(*one_node("GatherBlockQuantized", operands, [1], block_size=16, **axes))


def test_an_index_outside_the_table_gives_zeros():
    operands = [codes(9, 16), np.array([9, 1, -10, 2**62]), noise(9, 1)]
    (y,) = run_heft(*one_node("GatherBlockQuantized", operands, [1], block_size=32))
    assert list(y.any(axis=1)) == [False, True, False, False]


def test_scales_must_fit_the_table():
    operands = [codes(9, 32), np.array([1]), noise(9, 3)]
    with pytest.raises(heft.Error, match=r"\[9, 2\]"):
        run_heft(*one_node("GatherBlockQuantized", operands, [1], block_size=32))


@pytest.mark.parametrize("kind", [0, 1])
def test_bitsandbytes_codes(kind):
    def product(x, **more):
        sizes = {"N": 21, "K": 35, "block_size": 64, "quant_type": kind}
        return one_node("MatMulBnb4", [x, codes(368), noise(12)], [0], **sizes, **more)

    check(*product(noise(2, 3, 35)))
    # ONNX Runtime's result without the transposition is not that of its own manual.
    (weights,) = run_onnxruntime(*product(np.eye(35, dtype=np.float32)))
    x = noise(4, 21)
    assert_close(run_heft(*product(x, transB=0)), [x @ weights.T])


# ---- Mixtures of experts ----

EXPERTS, HIDDEN, INNER = 5, 64, 128
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
CLIPPED = SWIGLU | {"swiglu_limit": 0.7, "activation_alpha": 1.702, "activation_beta": 1.0}


def float_experts(attributes, tokens=(2, 7)):
    inner = INNER * (2 if "swiglu_fusion" in attributes else 1)
    first = [noise(EXPERTS, inner, HIDDEN, seed=2) / 8, noise(EXPERTS, inner, seed=3)]
    second = [noise(EXPERTS, HIDDEN, INNER, seed=4) / 8, noise(EXPERTS, HIDDEN, seed=5)]
    return [noise(*tokens, HIDDEN), noise(np.prod(tokens), EXPERTS, seed=1), *first, *second]


@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize(
    "attributes",
    [{}, *({"activation_type": name} for name in ("gelu", "silu", "identity")), SWIGLU, CLIPPED],
)
def test_experts(attributes, normalizes):
    settings = attributes | {"k": 2, "normalize_routing_weights": normalizes}
    check(*one_node("MoE", float_experts(attributes), [0, 1], **settings), 1e-4)


def test_gates_may_be_interleaved_in_halves_or_apart():
    x, scores, both, bias, *second = float_experts(SWIGLU, (9,))
    expected = run_onnxruntime(*one_node("MoE", [x, scores, both, bias, *second], [0, 1], **SWIGLU))
    gate, linear = ([both[:, i::2].copy(), bias[:, i::2].copy()] for i in (0, 1))
    halves = [np.concatenate(pair, 1) for pair in zip(gate, linear, strict=True)]
    for layers, fusion in (([*halves, *second], 2), ([*gate, *second, *linear], 0)):
        settings = SWIGLU | {"swiglu_fusion": fusion}
        actual = run_heft(*one_node("MoE", [x, scores, *layers], [0, 1], **settings))
        assert_close(actual, expected, 1e-4)


def quantized_layer(rows, depth, bits, size, has_zeros, seed):
    blocks = (depth // size,) if size else ()
    *outer, last = (EXPERTS, rows, *blocks)
    zeros = codes(*outer, -(-last * bits // 8), seed=seed) if has_zeros else None
    scales = np.abs(noise(EXPERTS, rows, *blocks, seed=seed)) / 2 ** (bits + 1)
    return [codes(EXPERTS, rows, depth * bits // 8, seed=seed), scales, noise(EXPERTS, rows)], zeros


@pytest.mark.parametrize("routing", ["plain", "normalized", "weights", "normalized weights"])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("bits", "size"), [(4, 0), (4, 32), (8, 0), (8, 32)])
def test_quantized_experts(bits, size, has_zeros, routing):
    first, first_zeros = quantized_layer(2 * INNER, HIDDEN, bits, size, has_zeros, 2)
    second, second_zeros = quantized_layer(HIDDEN, INNER, bits, size, has_zeros, 3)
    weights = np.abs(noise(9, EXPERTS, seed=4)) if "weights" in routing else None
    operands = [noise(9, HIDDEN), noise(9, EXPERTS, seed=1), *first, *second, None, None, None]
    operands += [first_zeros, second_zeros, None, weights]
    settings = (
        CLIPPED | {"k": 3, "expert_weight_bits": bits} | ({"block_size": size} if size else {})
    )
    settings["normalize_routing_weights"] = int("normalized" in routing)
    model, feeds = one_node("QMoE", operands, [0, 1, 14], **settings)
    # ONNX Runtime always rounds the activations for blocks of 8 bits.
    check(model, feeds, 3e-2 if bits == 8 and size else 1e-4)
    kernels = [step["kernel"] for step in open_heft(model).explain(feeds)["steps"]]
    assert kernels.count("matmul_block_experts") == 2


def test_experts_of_other_kinds_are_refused_by_name():
    with pytest.raises(heft.Error, match="use_sparse_mixer"):
        run_heft(*one_node("MoE", float_experts({}), [0, 1], k=2, use_sparse_mixer=1))


# ---- Layers with a state ----


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize("has_past", [False, True])
def test_causal_convolution(has_past, channels_last):
    def laid_out(x):
        return x.transpose(0, 2, 1).copy() if channels_last else x

    past = laid_out(noise(2, 6, 4, seed=3)) if has_past else None
    operands = [laid_out(noise(2, 6, 5)), noise(6, 1, 3, seed=1), noise(6, seed=2), past]
    settings = {"activation": "silu", "dilation": 2, "channels_last": channels_last}
    check(*one_node("CausalConvWithState", operands, [0, 3], 2, **settings))


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize(("heads", "value_heads"), [(2, 2), (4, 2), (2, 4)])
def test_linear_attention(heads, value_heads, rule):
    query, key = noise(2, 5, heads * 8), noise(2, 5, min(heads, value_heads) * 8, seed=1) / 3
    decay = -np.abs(noise(2, 5, value_heads, seed=4)) if "gated" in rule else None
    rate = np.abs(noise(2, 5, value_heads, seed=5)) / 2 if "delta" in rule else None
    value, past = noise(2, 5, value_heads * 6, seed=2), noise(2, value_heads, 8, 6, seed=3)
    settings = {"q_num_heads": heads, "kv_num_heads": value_heads, "update_rule": rule}
    operands = [query, key, value, past, decay, rate]
    check(*one_node("LinearAttention", operands, range(6), 2, **settings))
