"""GroupQueryAttention's kinds of cache, and its optional inputs and outputs."""

import ml_dtypes
import numpy as np
import pytest

from helpers import assert_close, noise, run_onnxruntime
from one_node import OneNode, ints

INPUTS = [
    *["query", "key", "value", "past_key", "past_value", "seqlens_k", "total", "cos", "sin"],
    *["positions", "bias", "sinks", "k_scale", "v_scale", "q_norm", "k_norm", "query_seqlens"],
]
ROTARY = {"do_rotary": 1, "cos": np.cos(noise(40, 8)), "sin": np.sin(noise(40, 8))}


def grouped(lengths, chunk, capacity, outputs=3, **named):
    """A step after which the sequences have these lengths. Keywords are inputs or attributes."""
    batch = len(lengths)
    operands = {
        "query": noise(batch, chunk, 64),
        "key": noise(batch, chunk, 32),
        "value": noise(batch, chunk, 32, seed=1),
        "past_key": noise(batch, 2, capacity, 16),
        "past_value": noise(batch, 2, capacity, 16, seed=1),
        "seqlens_k": np.array(lengths, np.int32) - 1,
        "total": np.array(max(lengths), np.int32),
    }
    inputs = [named.pop(name, operands.get(name)) for name in INPUTS]
    operator = "com.microsoft.GroupQueryAttention"
    return OneNode(operator, *inputs, outputs=outputs, num_heads=4, kv_num_heads=2, **named)


def assert_rows_agree(case, queries, keys):
    """Compares with ONNX Runtime the rows of each sequence that the operator defines."""
    ours, theirs = case.run(), run_onnxruntime(case.model, case.feeds)
    assert [each.shape for each in ours] == [each.shape for each in theirs]
    for i, (query_count, key_count) in enumerate(zip(queries, keys, strict=True)):
        assert_close(ours[0][i, :query_count], theirs[0][i, :query_count])
        for side in 1, 2:
            assert_close(ours[side][i, :, :key_count], theirs[side][i, :, :key_count])


def test_attention_in_both_directions_over_padded_prompts():
    assert_rows_agree(grouped([5, 3], 5, 0, causal=0), [5, 3], [5, 3])


@pytest.mark.parametrize("stage", [1, 2])
@pytest.mark.parametrize("settings", [{}, {"softcap": 0.5, "bias": noise(1, 4, 2, 5)}])
def test_the_scores_are_an_output(stage, settings):
    case = grouped([5], 2, 8, outputs=4, qk_output=stage, local_window_size=3, **settings)
    assert_close(case.run()[3], run_onnxruntime(case.model, case.feeds)[3])


def test_a_first_prompt_counts_on_from_its_first_position():
    grouped([3, 3], 3, 0, positions=ints([4, 9, 2], [7, 0, 1]), **ROTARY).check()


def test_a_later_chunk_takes_every_position():
    grouped([5], 3, 2, positions=ints([4, 9, 2]), **ROTARY).check()


@pytest.mark.parametrize("settings", [{}, ROTARY])
def test_a_layer_without_keys_of_its_own_reads_all_the_cache(settings):
    grouped([5], 2, 5, key=noise(1, 0, 32), value=noise(1, 0, 32), **settings).check()


@pytest.mark.parametrize(
    "settings",
    [{}, ROTARY, {"local_window_size": 2}, {"positions": ints(*[[5, 1, 3, 2]] * 3), **ROTARY}],
)
def test_padded_chunks(settings):
    added, lengths = [4, 2, 0], [6, 2, 5]
    key = noise(3, 4, 32)
    key[1, 2:] = np.nan
    case = grouped(lengths, 4, 10, key=key, query_seqlens=np.int32(added), **settings)
    assert_rows_agree(case, added, lengths)


def resident(length, capacity, window):
    at_once = capacity - window + 1
    return length - at_once * max(0, -((capacity - length) // at_once))


@pytest.mark.parametrize("capacity", [3, 5])
@pytest.mark.parametrize(
    ("lengths", "chunk"), [([2], 2), ([9], 9), ([11], 4), ([20], 8), ([6, 2, 13], 1)]
)
def test_a_cache_that_holds_only_the_window(lengths, chunk, capacity):
    settings = {"sliding_window_cache": 1, "local_window_size": 3, **ROTARY}
    case = grouped(lengths, chunk, capacity, bias=noise(1, 4, chunk, max(lengths)), **settings)
    kept = [resident(length, capacity, 3) for length in lengths]
    assert_rows_agree(case, [chunk] * len(lengths), kept)


def test_padded_chunks_in_a_cache_that_holds_only_the_window():
    added, lengths = [4, 1, 0], [12, 7, 9]
    settings = {"sliding_window_cache": 1, "local_window_size": 3}
    case = grouped(lengths, 4, 5, query_seqlens=np.int32(added), **settings)
    assert_rows_agree(case, added, [resident(length, 5, 3) for length in lengths])


def quantised(past, kind, scale):
    names = ["past_key", "past_value", "k_quant_type", "v_quant_type", "k_scale", "v_scale"]
    return dict(zip(names, [past, past[:, ::-1], kind, kind, scale, 2 * scale], strict=True))


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.int8), (4, np.uint8)])
@pytest.mark.parametrize(("kind", "shape"), [("PER_TENSOR", [1]), ("PER_CHANNEL", [1, 2, 1, 16])])
def test_a_quantised_cache(bits, dtype, kind, shape):
    past = np.random.default_rng(0).integers(256, size=(1, 2, 3, 2 * bits)).astype(dtype)
    scale = (1 + np.abs(noise(*shape))) / 2 ** (bits - 1)
    grouped([5], 2, 3, kv_cache_bit_width=bits, **quantised(past, kind, scale)).check()


# ONNX Runtime has the next two only for GPUs, so each is compared with a form that it does run.


def test_a_cache_of_float8():
    def stored(x, scale):
        return (x / scale).astype(ml_dtypes.float8_e4m3fn).astype(np.float32) * scale

    past = noise(1, 2, 3, 16).astype(ml_dtypes.float8_e4m3fn)
    case = grouped([5], 2, 3, **quantised(past, "PER_TENSOR", np.float32([0.5])))
    plain = grouped(
        [5],
        2,
        3,
        key=stored(noise(1, 2, 32), 0.5),
        value=stored(noise(1, 2, 32, seed=1), 1),
        past_key=past.astype(np.float32) / 2,
        past_value=past[:, ::-1].astype(np.float32),
    )
    y, key, value = run_onnxruntime(plain.model, plain.feeds)
    case.gives(y, (2 * key).astype(past.dtype), value.astype(past.dtype), tolerance=1e-5)


def test_queries_and_keys_are_normalised_before_they_are_rotated():
    def normalised(x, weight, epsilon):
        heads = x.reshape(1, 2, -1, 16)
        size = np.sqrt(np.square(heads).mean(-1, keepdims=True) + epsilon)
        return (heads / size * weight).reshape(x.shape)

    weights = {"q_norm": noise(16), "k_norm": noise(16, seed=1)}
    case = grouped([5], 2, 3, qk_norm_epsilon=0.5, k_norm_epsilon=2.0, **weights, **ROTARY)
    query = normalised(noise(1, 2, 64), weights["q_norm"], 0.5)
    key = normalised(noise(1, 2, 32), weights["k_norm"], 2.0)
    plain = grouped([5], 2, 3, query=query, key=key, **ROTARY)
    case.gives(*run_onnxruntime(plain.model, plain.feeds), tolerance=1e-5)


SLIDING = {"sliding_window_cache": 1, "local_window_size": 3}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"causal": 0, "local_window_size": 2}, "must be -1 when causal is 0"),
        ({"local_window_size": 0}, "leaves no key"),
        ({"sliding_window_cache": 1}, "needs a positive local_window_size"),
        (SLIDING | {"local_window_size": 9}, "holds 8 keys; expected at least the window's 9"),
        (SLIDING | {"outputs": 4, "qk_output": 1}, "output_qk is not supported with sliding"),
        ({"outputs": 4}, "qk_output is 0"),
        ({"query_seqlens": np.int32([3])}, "query_seqlens holds 3; expected 0 to 2"),
        ({"q_norm": noise(16)}, "both q_norm_weight and k_norm_weight"),
        ({"k_quant_type": "PER_TENSOR"}, "k_quant_type needs a scale"),
        ({"k_quant_type": "PER_TENSOR", "k_scale": noise(1)}, "a cache of float"),
    ],
)
def test_bad_settings_are_named(settings, message):
    grouped([5], 2, 8, **settings).fails(message)
