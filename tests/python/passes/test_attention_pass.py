"""Attention becomes one step on the CPU, in each exporter's spelling and under each rule."""

import numpy as np
import pytest
from onnx import TensorProto

import patterns as p
from helpers import (
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    open_onnxruntime,
    run_onnxruntime,
)

LOWEST = np.finfo(np.float32).min
INPUTS = {
    "q": (np.float32, ["batch", "queries", 2, "size"]),
    "k": (np.float32, ["batch", "keys", 2, "size"]),
    "v": (np.float32, ["batch", "keys", 2, "size"]),
    "bias": (np.float32, ["batch", 1, 1, "keys"]),
    "seen": (np.bool_, ["rows", "keys"]),
}


def feeds(queries=6, keys=7, size=8, batch=2, rows=None):
    """The first query sees no key."""
    return {
        "q": noise(batch, queries, 2, size, seed=1),
        "k": noise(batch, keys, 2, size, seed=2),
        "v": noise(batch, keys, 2, size, seed=3),
        "bias": noise(batch, 1, 1, keys, seed=4),
        "seen": np.tri(rows or queries, keys, -1, dtype=np.bool_),
    }


# The same plan serves the first three. In the last, the mask is taller than the scores.
ALL_FEEDS = [feeds(), feeds(9, 12), feeds(size=12), feeds(1, 40), feeds(70, 70), feeds(1, rows=3)]


def root_of_size(g):
    return g.Sqrt(g.Cast(g.Slice(g.Shape("q"), [-1], [4]), to=TensorProto.FLOAT))


def weights_eager(g, q, k):
    return g.Softmax(g.Add(g.Div(g.MatMul(q, k), 3), "bias"))


def weights_sdpa(g, q, k):
    """TorchScript works the scale out from a shape, and gives half of it to each operand."""
    half = g.Sqrt(g.Div(1, root_of_size(g)))
    return g.Softmax(g.Add(g.MatMul(g.Mul(q, half), g.Mul(k, half)), "bias"))


def weights_guarded(g, q, k):
    scores = g.MatMul(g.Mul(q, 0.5), g.Mul(k, 0.5))
    weights = g.Softmax(g.Add(scores, g.Where("seen", 0, -np.inf)))
    return g.Where(g.IsNaN(weights), 0, weights)


def weights_gpt2(g, q, k):
    scores = g.Div(g.MatMul(q, k), root_of_size(g))
    return g.Softmax(g.Add(g.Where("seen", scores, LOWEST), "bias"))


def weights_masked_fill(g, q, k):
    return g.Softmax(g.Where(g.Not("seen"), LOWEST, g.Add("bias", g.MatMul(q, k))))


def weights_cast(g, q, k):
    scores = g.Cast(g.MatMul(q, k), to=TensorProto.FLOAT)
    return g.Cast(g.Softmax(scores, axis=3), to=TensorProto.FLOAT)


def weights_keras(g, q, k):
    penalty = g.Mul(g.Sub(1, g.Cast("seen", to=TensorProto.FLOAT)), -1e9)
    return g.Softmax(g.Add(g.MatMul(g.Mul(q, 0.35), k), penalty))


SPELLINGS = [
    weights_eager,
    weights_sdpa,
    weights_guarded,
    weights_gpt2,
    weights_masked_fill,
    weights_cast,
    weights_keras,
]


def guard(g, weights, fill=0, tested=None):
    return g.Where(g.IsNaN(tested or weights), fill, weights)


NEAR_MISSES = {
    "a mild fill": lambda g, q, k: g.Softmax(g.Where("seen", g.MatMul(q, k), -3)),
    "two biases": lambda g, q, k: g.Softmax(g.Add(g.Add(g.MatMul(q, k), "bias"), "bias")),
    "a scaled bias": lambda g, q, k: g.Softmax(g.Mul(g.Add(g.MatMul(q, k), "bias"), 2)),
    "a scale for each key": lambda g, q, k: g.Softmax(g.Mul(g.MatMul(q, k), "bias")),
    "a reciprocal": lambda g, q, k: g.Softmax(g.Div(1, g.MatMul(g.Abs(q), g.Abs(k)))),
    "down columns": lambda g, q, k: g.Softmax(g.MatMul(q, k), axis=2),
    "a guard of ones": lambda g, q, k: guard(g, g.Softmax(g.MatMul(q, k)), fill=1),
    "another's guard": lambda g, q, k: guard(g, g.Softmax(g.MatMul(q, k)), tested=g.Sqrt("bias")),
}


def spell(weights):
    g = p.Builder()
    q, v = (g.Transpose(name, perm=[0, 2, 1, 3]) for name in "qv")
    mixed = g.MatMul(weights(g, q, g.Transpose("k", perm=[0, 2, 3, 1])), v)
    return g, g.Neg(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1]))


def steps_of(session, given):
    return [step["op"] for step in session.explain(given)["steps"]]


def check(model, *all_feeds):
    """Runs one session on each of the feeds, and gives the steps for the first."""
    session, oracle = open_heft(model), open_onnxruntime(model)
    steps = steps_of(session, all_feeds[0])
    for given in all_feeds:
        assert_close(session.run(None, given), oracle.run(None, given), 2e-5)
    return steps


@pytest.mark.parametrize("weights", SPELLINGS)
def test_fuses_and_follows_other_shapes(weights):
    g, y = spell(weights)
    steps = check(g.model(INPUTS, [y]), *ALL_FEEDS)
    assert steps[-2:] == ["FusedAttention", "Neg"]
    assert not {"MatMul", "Softmax", "Reorder"} & set(steps)


@pytest.mark.parametrize("weights", SPELLINGS)
def test_intermediate_needed_elsewhere(weights):
    for each in spell(weights)[0].nodes[:-1]:
        g, y = spell(weights)
        check(g.model(INPUTS, [y, each.output[0]]), feeds())


@pytest.mark.parametrize("weights", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_miss(weights):
    g, y = spell(weights)
    assert "FusedAttention" not in check(g.model(INPUTS, [y]), feeds())


def test_a_scale_that_later_has_several_elements():
    g, y = spell(lambda g, q, k: g.Softmax(g.Mul(g.MatMul(q, k), "bias")))
    assert "FusedAttention" in check(g.model(INPUTS, [y]), feeds(keys=1, batch=1), feeds(keys=2))


@pytest.mark.parametrize(
    ("options", "fuses"),
    [
        ({"deny": "op:Conv=reference"}, True),
        ({"prefer": "simd"}, True),
        ({"deny": "attention"}, False),
        ({"deny": "simd"}, False),
        ({"prefer": "op:Softmax=reference"}, False),
        ({"force": "op:MatMul=simd"}, False),
        ({"optimize": "off"}, False),
    ],
)
def test_rules_keep_their_nodes(options, fuses):
    g, y = spell(weights_eager)
    session = open_heft(g.model(INPUTS, [y]), **options)
    assert ("FusedAttention" in steps_of(session, feeds())) == fuses


def test_grouped_causal_attention_operator():
    given = {"q": noise(2, 4, 9, 8), "k": noise(2, 2, 9, 8, seed=1), "v": noise(2, 2, 9, 8, seed=2)}
    model = make_model([node("Attention", list(given), ["y"], is_causal=1)], given, ["y"], opset=23)
    session = open_heft(model)
    assert steps_of(session, given) == ["Attention"]
    assert_close(session.run(None, given), run_onnxruntime(model, given))

    unfused = open_heft(model, deny="attention")
    assert "Softmax" in steps_of(unfused, given)
    assert_close(unfused.run(None, given), run_onnxruntime(model, given))
