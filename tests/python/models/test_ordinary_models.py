"""Faults that runtimes show on ordinary models, and that belong to no one operator or pass."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from helpers import (
    assert_close,
    declare,
    make_model,
    node,
    noise,
    open_heft,
    open_onnxruntime,
    run_heft,
    run_onnxruntime,
)
from patterns import Builder


def operators_of(session, feeds):
    steps = [step for step in session.explain(feeds)["steps"] if step["op"] != "Reorder"]
    return [name for step in steps for name in step.get("operators", [step["op"]])]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("side", [0, 1])
def test_a_transposed_factor_keeps_its_own_order(order, side):
    g, feeds = Builder(), {"x": noise(4, 4, 4), "z": noise(4, 4, 4, seed=1)}
    factors = ["x", "z"]
    factors[side] = g.Transpose(factors[side], perm=order)
    model = g.model(feeds, [g.Transpose(g.MatMul(*factors), perm=order)])
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))


def test_a_cache_of_length_zero_fills_up():
    g = Builder()
    keys = g.Concat("past", "x", axis=1)
    weights = g.Softmax(g.MatMul("x", g.Transpose(keys, perm=[0, 2, 1])))
    only_past = g.MatMul(g.MatMul("x", g.Transpose("past", perm=[0, 2, 1])), "past")
    inputs = {"x": noise(2, 1, 8), "past": (np.float32, [2, "n", 8])}
    model = g.model(inputs, [keys, g.MatMul(weights, keys), only_past])
    session, oracle = open_heft(model), open_onnxruntime(model)
    for _ in range(2):
        past = noise(2, 0, 8)
        for step in range(6):
            feeds = {"x": noise(2, 1, 8, seed=step), "past": past}
            results = session.run(None, feeds)
            assert_close(results, oracle.run(None, feeds))
            past = results[0]


def test_declared_shapes_do_not_fold():
    nodes = [
        node("Concat", ["x", "z"], ["both"], axis=0),
        node("Shape", ["both"], ["shape"]),
        node("Equal", ["shape", "claimed"], ["as_claimed"]),
        node("Neg", ["both"], ["y"]),
    ]
    inputs = {"x": (np.float32, ["n", -1]), "z": (np.float32, ["n", "n"])}
    outputs = {"y": (np.float32, [1]), "as_claimed": (bool, [5, 5])}
    model = make_model(nodes, inputs, outputs, {"claimed": np.int64([4, 2])})
    model.graph.value_info.append(declare("both", (np.float32, [4, 2])))
    session = open_heft(model)
    for x, z in (noise(2, 2), noise(2, 2)), (noise(1, 3), noise(5, 3)):
        both = np.concatenate([x, z])
        assert_close(session.run(None, {"x": x, "z": z}), [-both, np.equal(both.shape, [4, 2])])


def test_defaults_fold_unless_they_are_replaced():
    g, x = Builder(), {"x": noise(1, 4, 5, 5)}
    w, scale, shape = map(g.constant, [g.noise(4, 4, 1, 1), g.noise(4, 1, 1), [4, -1]])
    y = g.Reshape(g.Mul(g.Conv("x", g.Sin(w)), g.Exp(scale)), shape)
    model = g.model(x | g.constants, [y])
    session, oracle = open_heft(model), open_onnxruntime(model)
    for replaced, left in [
        ({}, {"Conv"}),
        ({scale: noise(4, 1, 1)}, {"Conv", "Exp", "Mul"}),
        ({shape: np.int64([-1, 5])}, {"Conv"}),
        ({w: noise(4, 4, 1, 1)}, {"Sin", "Conv", "Mul"}),
        ({w: noise(4, 4, 1, 1, seed=1)}, {"Sin", "Conv", "Mul"}),
        ({}, {"Conv"}),
    ]:
        assert_close(session.run(None, x | replaced), oracle.run(None, x | replaced))
        assert set(operators_of(session, x | replaced)) == left


def test_a_shape_is_stored_outside_the_model(tmp_path):
    g, feeds = Builder(), {"x": noise(2, 6)}
    model = g.model(feeds, [g.Slice(g.Reshape("x", [3, 4]), [1], [3])])
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    assert all(each.data_location == TensorProto.EXTERNAL for each in model.graph.initializer)
    assert_close(run_heft(tmp_path / "model.onnx", feeds), [feeds["x"].reshape(3, 4)[1:]])


@pytest.mark.parametrize("isa", ["auto", "generic"])
@pytest.mark.parametrize("weight", [127, -128])
def test_extreme_bytes_do_not_saturate(isa, weight):
    g, feeds = Builder(), {"x": np.full((1, 64, 9, 64), 255, np.uint8)}
    matrix = np.full((64, 64), weight, np.int8)
    sums = [g.MatMulInteger("x", matrix), g.ConvInteger("x", matrix[..., None, None])]
    unit, step = np.float32(1), np.float32(255 * 64)
    scaled = [
        g.add(op, "x", unit, np.uint8(0), w, unit, np.int8(0), step, np.uint8(128))
        for op, w in [("QLinearMatMul", matrix), ("QLinearConv", matrix[..., None, None])]
    ]
    exact = np.full(feeds["x"].shape, 255 * 64 * weight, np.int32)
    rounded = np.full(feeds["x"].shape, 128 + weight, np.uint8)
    results = run_heft(g.model(feeds, sums + scaled), feeds, isa=isa)
    assert_close(results, [exact, exact, rounded, rounded])


@pytest.mark.parametrize("isa", ["auto", "generic"])
def test_denormal_halves_are_ordinary_floats(isa):
    g, halves = Builder(), np.arange(1, 1024, dtype=np.uint16).view(np.float16)
    feeds = {"half": halves, "single": halves.astype(np.float32)}
    outputs = [
        g.Cast("half", to=TensorProto.FLOAT),
        g.Cast(halves, to=TensorProto.FLOAT),
        g.Cast("single", to=TensorProto.FLOAT16),
        g.Add("half", "half"),
    ]
    expected = [feeds["single"], feeds["single"], halves, halves + halves]
    assert_close(run_heft(g.model(feeds, outputs), feeds, isa=isa), expected, 0)
