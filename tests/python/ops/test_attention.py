"""com.microsoft's attention operators, and the edges of ONNX's own."""

import numpy as np
import pytest

import heft
from helpers import assert_close, declare, noise, run_reference
from one_node import OneNode, ints
from operator_check import check, run

GROUPED = "com.microsoft.GroupQueryAttention"
MULTI_HEAD = "com.microsoft.MultiHeadAttention"
SELF = "com.microsoft.Attention"
HEADS = {"num_heads": 4, "kv_num_heads": 2}
ANGLES = np.cos(noise(12, 8)), np.sin(noise(12, 8))


def int32(*values):
    return np.array(values, np.int32)


def key_mask(*shape):
    return (noise(*shape) > -0.5).astype(np.int32)


@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize(
    "mask", [None, int32(5, 3), int32(5, 4, 0, 1), key_mask(2, 5), key_mask(2, 3, 5)]
)
def test_attention_with_its_projections(mask, causal):
    operands = noise(2, 3, 6), noise(6, 24) / 3, noise(24), mask, noise(2, 2, 2, 2, 4)
    check("com.microsoft.Attention", *operands, outputs=2, num_heads=2, unidirectional=causal)


def test_values_of_another_size():
    operands = noise(2, 3, 6), noise(6, 20) / 3, noise(20), None, None, noise(1, 2, 3, 3)
    check("com.microsoft.Attention", *operands, num_heads=2, qkv_hidden_sizes=[8, 8, 4], scale=0.3)


@pytest.mark.parametrize("past", [0, 2])
@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention(past, causal):
    operands = [noise(2, 3, 8, seed=seed) for seed in range(3)]
    operands += [noise(24), int32(3 + past, 2 + past), noise(2, 1, 3, 3 + past)]
    operands += [noise(2, 2, past, 4), noise(2, 2, past, 4, seed=1)]
    check(MULTI_HEAD, *operands, outputs=3, num_heads=2, unidirectional=causal)


def test_cross_attention_on_keys_that_are_already_in_heads():
    check(MULTI_HEAD, noise(2, 1, 8), noise(2, 2, 5, 4), noise(2, 2, 5, 4, seed=1), num_heads=2)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("queries", [1, 3])
@pytest.mark.parametrize("shape", [(2, 2, 5, 4), (2, 5, 8)])
def test_only_keys_and_values_that_are_not_in_heads_get_the_bias(shape, queries, unidirectional):
    operands = noise(2, queries, 8), noise(*shape), noise(*shape, seed=1), noise(24)
    check(MULTI_HEAD, *operands, num_heads=2, unidirectional=unidirectional)


@pytest.mark.parametrize("first", [0, 1])
def test_packed_operands_give_what_separate_ones_do(first):
    parts = [noise(2, 3, 8, seed=seed) for seed in range(3)]
    packed = np.stack([part.reshape(2, 3, 2, 4) for part in parts[first:]], axis=3)
    operands = [*parts[:first], packed, None, None][:3]
    rest = noise(24), int32(3, 2)
    expected = run(MULTI_HEAD, *parts, *rest, num_heads=2, outputs=3)
    assert_close(run(MULTI_HEAD, *operands, *rest, num_heads=2, outputs=3), expected)


def test_the_scores_of_multi_head_attention():
    operands = [noise(2, 3, 8, seed=seed) for seed in range(3)]
    case = OneNode(MULTI_HEAD, *operands, None, None, noise(1, 2, 3, 3), outputs=4, num_heads=2)
    case.model.graph.output[3].CopyFrom(declare("y3", (np.float32, None)))
    case.check()


@pytest.mark.parametrize("beams", [None, (noise(2, 2, 6) > 0).astype(np.int32)])
def test_a_past_with_room_for_the_present(beams):
    new = [noise(4, 1, 8, seed=seed) for seed in range(3)]
    past = [noise(4, 2, 6, 4, seed=seed) for seed in range(2)]
    for each in past:
        each[:, :, 3:] = 0
    check(MULTI_HEAD, *new, noise(24), None, None, *past, int32(3), beams, outputs=3, num_heads=2)


# ONNX Runtime has the next three only for GPUs, so each is compared with a form that it does run.


def test_a_stacked_past_with_room_for_the_present():
    operands = noise(2, 2, 6), noise(6, 24) / 3, noise(24), key_mask(2, 5)
    past = noise(2, 2, 2, 7, 4)
    settings = {"outputs": 2, "num_heads": 2, "unidirectional": 1}
    y, present = run(SELF, *operands, past, None, int32(3), past_present_share_buffer=1, **settings)
    assert present.shape == past.shape
    assert_close([y, present[:, :, :, :5]], run(SELF, *operands, past[:, :, :, :3], **settings))


def test_a_mask_with_a_row_for_every_position():
    operands = noise(2, 2, 6), noise(6, 24) / 3, noise(24)
    mask, past = key_mask(2, 1, 8, 8), noise(2, 2, 2, 3, 4)
    expected = run(SELF, *operands, mask[:, 0, 3:5, :5], past, outputs=2, num_heads=2)
    assert_close(run(SELF, *operands, mask, past, outputs=2, num_heads=2), expected)


@pytest.mark.parametrize("rotated", [32, 64])
def test_rotation_inside_attention(rotated):
    x, weights, past = noise(2, 3, 6), noise(6, 384) / 3, noise(2, 2, 2, 4, 64)
    q, k, v = np.split(x @ weights, 3, axis=2)
    angles = np.outer(np.arange(7), 10000 ** -(np.arange(0, rotated, 2) / rotated))
    tables = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    sizes = {"num_heads": 2, "rotary_embedding_dim": rotated}
    q, k = (run("com.microsoft.RotaryEmbedding", t, ints(4), *tables, **sizes)[0] for t in (q, k))
    y, *present = run(MULTI_HEAD, q, k, v, None, None, None, *past, outputs=3, num_heads=2)
    actual = run(SELF, x, weights, None, None, past, outputs=2, do_rotary=1, **sizes)
    assert_close(actual, [y, np.stack(present)])


def grouped_operands(batch, length, past):
    new = noise(batch, length, 64), noise(batch, length, 32), noise(batch, length, 32, seed=1)
    cache = noise(batch, 2, past, 16), noise(batch, 2, past, 16, seed=1)
    total = past + length
    return [*new, *cache, int32(*[total - 1] * batch), np.array(total, np.int32)]


@pytest.mark.parametrize(("batch", "length", "past"), [(2, 5, 0), (2, 1, 5), (1, 3, 4)])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.1},
        {"local_window_size": 2, "softcap": 1.5},
        {"smooth_softmax": 1},
        {"causal": 0},
        {"causal": 0, "do_rotary": 1},
    ],
)
def test_grouped_attention(batch, length, past, attributes):
    angles = ANGLES if "do_rotary" in attributes else ()
    operands = *grouped_operands(batch, length, past), *angles
    check(GROUPED, *operands, outputs=3, **HEADS, **attributes)


def test_packed_heads_with_a_bias_and_sinks():
    operands = [noise(2, 1, 128), None, None, *grouped_operands(2, 1, 5)[3:], *ANGLES]
    operands += [ints([7], [2]), noise(2, 1, 1, 6), noise(4)]
    check(GROUPED, *operands, outputs=3, do_rotary=1, **HEADS)


def test_sequences_of_different_lengths_share_a_cache():
    operands = grouped_operands(2, 1, 5)
    operands[5] = int32(5, 2)
    check(GROUPED, *operands, *ANGLES, outputs=3, do_rotary=1, **HEADS)


@pytest.mark.parametrize("positions", [ints(4), ints([3, 1, 7], [0, 11, 2])])
@pytest.mark.parametrize("shape", [(2, 3, 32), (2, 2, 3, 16)])
def test_rotary_embedding(positions, shape):
    check("com.microsoft.RotaryEmbedding", noise(*shape), positions, *ANGLES)


def test_rotary_embedding_of_a_packed_batch():
    operands = noise(1, 14, 32), np.arange(14).reshape(1, 14) % 7, *ANGLES
    check("com.microsoft.RotaryEmbedding", *operands, is_packed_batching=1)


# Long enough for the fused kernel to work in blocks, and to skip those that are masked.
@pytest.mark.parametrize(("queries", "keys"), [(6, 6), (7, 3), (150, 200)])
@pytest.mark.parametrize(("left", "right"), [(1, -1), (0, 0), (-1, 2), (40, 3), (2**40, -1)])
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("cache", ["none", "past", "outside"])
def test_sliding_windows(queries, keys, left, right, causal, cache):
    operands = [noise(2, 4, queries, 8), noise(2, 2, keys, 8), noise(2, 2, keys, 8, seed=1), None]
    if cache == "past":
        operands += [noise(2, 2, 3, 8), noise(2, 2, 3, 8, seed=1)]
    if cache == "outside":
        operands += [None, None, ints(keys, keys - 2)]
    window = {"left_window_size": left, "right_window_size": right, "is_causal": causal}
    check("Attention", *operands, opset=25, oracle=run_reference, **window)


def test_a_query_that_sees_no_key_gives_zeros():
    q, k, v = (noise(1, 2, 3, 4, seed=seed) for seed in range(3))
    mask = np.array([[False] * 3, [True] * 3, [True] * 3])
    (expected,) = run("Attention", q, k, v, opset=23)
    expected[:, :, 0] = 0
    assert_close(run("Attention", q, k, v, mask, opset=23), [expected])


def test_an_empty_batch():
    none = noise(0, 3, 8)
    assert run(MULTI_HEAD, none, none, none, num_heads=2)[0].shape == (0, 3, 8)


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        ((MULTI_HEAD, *[noise(1, 3, 8)] * 3), {"num_heads": 3}, r"3 \* size"),
        ((MULTI_HEAD, noise(1, 3, 2, 6, 4)), {"num_heads": 2}, "Squeeze"),
        (("Attention", *[noise(1, 2, 3, 4)] * 3), {"opset": 25, "left_window_size": -2}, "is -2"),
        (("Attention", *[noise(1, 2, 3, 4)] * 3, noise(2, 3)), {"opset": 23}, "broadcasts to"),
        (("com.microsoft.RotaryEmbedding", noise(1, 3, 16), ints(10), *ANGLES), {}, "is 12"),
        ((GROUPED, *grouped_operands(1, 1, 2)[:5], int32(9), int32(3)), HEADS, "expected 0 to"),
    ],
)
def test_bad_operands_are_named(operands, attributes, message):
    with pytest.raises(heft.Error, match=message):
        run(*operands, **attributes)
