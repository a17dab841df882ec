"""Every fusion happens, stays right when its parts are needed elsewhere, and is not too eager."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
from onnx import TensorProto

import heft
import patterns as p
from fusion_check import check, steps_of
from helpers import assert_close, make_graph, node, noise, open_heft


@dataclass
class Case:
    build: object  # from a Builder and the inputs' names to the result
    shapes: list  # of the inputs; a letter is a free dimension
    steps: list  # the operators that should be left

    def start(self):
        g = p.Builder()
        inputs = {f"x{i}": (np.float32, shape) for i, shape in enumerate(self.shapes)}
        return g, inputs, self.build(g, *inputs)

    def feeds(self, **lengths):
        lengths = {"n": 2, "s": 5, "m": 2, "t": 5} | lengths
        return {
            f"x{i}": noise(*[lengths.get(dim, dim) for dim in shape], seed=i)
            for i, shape in enumerate(self.shapes)
        }


def conv(g, x, **attributes):
    return g.Conv(x, g.noise(4, 4, 3, 3), **{"pads": [1, 1, 1, 1]} | attributes)


def matmul(g, x):
    return g.MatMul(x, g.noise(8, 8))


def linear(g, x):
    """As GPT-2 is exported."""
    return g.Reshape(g.Gemm(g.Reshape(x, [-1, 8]), g.noise(8, 8), g.noise(8)), g.Shape(x))


def on_image(build, *steps, others=()):
    return Case(build, [["n", 4, "s", 4], *others], list(steps))


def on_rows(build, *steps, others=()):
    return Case(build, [["n", "s", 8], *others], list(steps))


def norm(spelling, *steps, axes=(-1,), shape=(8,), **options):
    build = functools.partial(spelling, axes=list(axes), shape=shape, **options)
    return Case(build, [["n", 3, 8] if 1 in axes else ["n", "s", 8]], list(steps))


def activated(product, activation):
    return lambda g, x: activation(g, product(g, x))


SPATIAL = [0, 0, 1, 2, 0, 0, 0, 1]
LAYER = "LayerNormalization"

FUSIONS = {
    "batch norm": on_image(lambda g, x: p.batch_norm(g, conv(g, x), 4), "Conv"),
    "batch norm, transposed": on_image(
        lambda g, x: p.batch_norm(g, g.ConvTranspose(x, g.noise(4, 3, 2, 2), group=2), 6),
        "ConvTranspose",
    ),
    "channel arithmetic": on_image(
        lambda g, x: g.Sub(
            g.Div(g.Add(g.noise(1, 4, 1, 1), g.Mul(conv(g, x), g.noise(4, 1, 1))), 3), 2
        ),
        "Conv",
    ),
    "pad": on_image(lambda g, x: conv(g, g.Pad(x, SPATIAL), strides=[2, 1]), "Conv"),
    "pad by axes": on_image(lambda g, x: conv(g, g.Pad(x, [1, 2], 0, [-1])), "Conv"),
    "residual block": on_image(
        lambda g, x, z: g.Relu(g.Add(z, p.batch_norm(g, conv(g, x), 4))),
        "Conv",
        others=[["m", 4, "t", 4]],
    ),
    "whole product": on_rows(
        lambda g, x, z: g.Tanh(g.Sum(g.Add(g.Div(matmul(g, x), 4), g.noise(1, 1, 8)), z)),
        "MatMul",
        others=[["m", "t", 8]],
    ),
    "scaled operands": on_rows(
        lambda g, x: g.MatMul(g.Mul(0.5, x), g.Div(g.Transpose(x, perm=[0, 2, 1]), 3)), "MatMul"
    ),
    "idle cast": on_rows(lambda g, x: g.Relu(g.Cast(matmul(g, x), to=TensorProto.FLOAT)), "MatMul"),
    **{
        f"gather at {index}": on_rows(
            lambda g, x, index=index: g.Relu(g.Gather(x, np.int64(index), axis=-2)), "Relu"
        )
        for index in (0, 3, -1, -2)
    },
    "linear layer": on_rows(
        lambda g, x, z: p.gelu_gpt2(g, g.Add(linear(g, x), z)), "MatMul", others=[["m", "t", 8]]
    ),
    **{f"conv {i}": on_image(activated(conv, f), "Conv") for i, f in enumerate(p.ACTIVATIONS)},
    **{f"dot {i}": on_rows(activated(matmul, f), "MatMul") for i, f in enumerate(p.ACTIVATIONS)},
    **{f.__name__: on_rows(f, fused) for f, fused in p.GATES.items()},
    **{f.__name__: norm(f, fused) for f, fused in p.NORMS.items()},
    "norm over two axes": norm(p.layer_norm_torch, LAYER, axes=(1, 2), shape=(3, 8)),
    "norm over channels": norm(p.layer_norm_torch, LAYER, axes=(1,), shape=(3, 1)),
    "norm of magika": norm(p.layer_norm_flax, LAYER, axes=(1,), shape=(3, 1), restored=[1, 8]),
}

# Each names an operator that must stay.
NEAR_MISSES = {
    "scale by column": on_image(lambda g, x: g.Mul(conv(g, x), g.noise(4)), "Mul"),
    "shift to a higher rank": on_image(
        lambda g, x: g.Add(conv(g, x), g.noise(4, 1, 1, 1, 1)), "Add"
    ),
    "subtracted from": on_image(lambda g, x: g.Sub(1, conv(g, x)), "Sub"),
    "divided by zero": on_image(lambda g, x: g.Div(conv(g, x), 0), "Div"),
    "norm after activation": on_image(
        lambda g, x: p.batch_norm(g, g.Relu(conv(g, x)), 4), "BatchNormalization"
    ),
    "pad with ones": on_image(lambda g, x: conv(g, g.Pad(x, SPATIAL, 1)), "Pad"),
    "pad by reflection": on_image(lambda g, x: conv(g, g.Pad(x, SPATIAL, mode="reflect")), "Pad"),
    "pad the batch": on_image(lambda g, x: conv(g, g.Pad(x, [1, 0], 0, [0])), "Pad"),
    "crop": on_image(lambda g, x: conv(g, g.Pad(x, [-1, 0], 0, [3])), "Pad"),
    "pad, then same": on_image(
        lambda g, x: conv(g, g.Pad(x, SPATIAL), pads=None, auto_pad="SAME_UPPER"), "Pad"
    ),
    "pad, then pool": on_image(
        lambda g, x: g.MaxPool(g.Pad(x, SPATIAL), kernel_shape=[2, 2]), "Pad"
    ),
    "gather of a list": on_rows(lambda g, x: g.Gather(x, [1], axis=1), "Gather"),
    "bias by row": on_rows(lambda g, x: g.Add(matmul(g, x), g.noise(5, 1)), "Add"),
    "bias that widens": on_rows(lambda g, x: g.Add(matmul(g, x), g.noise(3, 1, 1, 8)), "Add"),
    "bias of a vector": on_rows(lambda g, x: g.Add(g.MatMul(x, g.noise(8)), g.noise(5)), "Add"),
    "scale after bias": on_rows(lambda g, x: g.Mul(g.Add(matmul(g, x), g.noise(8)), 2), "Mul"),
    "scale to a higher rank": on_rows(lambda g, x: g.Mul(matmul(g, x), g.noise(1, 1, 1, 1)), "Mul"),
    "reciprocal": on_rows(lambda g, x: g.Div(2, g.MatMul(g.Abs(x), g.noise(8, 8) ** 2)), "Div"),
    "residual after activation": on_rows(lambda g, x: g.Add(g.Relu(matmul(g, x)), x), "Add"),
    "two activations": on_rows(lambda g, x: g.Tanh(g.Relu(matmul(g, x))), "Tanh"),
    "gelu, rough root": on_rows(functools.partial(p.gelu_torch, root=1.4142), "Erf"),
    "gelu, rough cubic": on_rows(functools.partial(p.gelu_gpt2, cubic=0.0447), "Tanh"),
    "gate of another value": on_rows(lambda g, x: g.Mul(x, g.Sigmoid(g.Neg(x))), "Sigmoid"),
    "gate to a higher rank": on_rows(
        lambda g, x: g.Mul(p.silu(g, x), np.ones((1, 1, 1, 1), np.float32)), "Mul"
    ),
    "hard swish, other slope": on_rows(functools.partial(p.hard_swish_torch, alpha=0.2), "Mul"),
    "hard swish, other top": on_rows(functools.partial(p.hard_swish_paddle, top=4), "Clip"),
    "norm, mixed axes": norm(p.layer_norm_torch, "Sub", variance_axes=[1]),
    "norm, other power": norm(p.layer_norm_torch, "Pow", power=4),
    "norm, wrong count": norm(p.layer_norm_flax, "ReduceSum", count=9),
    "norm, scale by row": norm(p.layer_norm_torch, "Mul", shape=(5, 1)),
    "norm, scattered axes": norm(p.layer_norm_torch, "Div", axes=(0, 2)),
    "norm, misplaced axes": Case(
        lambda g, x: p.layer_norm_flax(g, x, [1], (8, 1), restored=[8, 1]), [["n", 8, 8]], ["Sqrt"]
    ),
}

fusions = pytest.mark.parametrize("case", FUSIONS.values(), ids=FUSIONS)


@fusions
def test_fuses_and_follows_other_shapes(case):
    g, inputs, y = case.start()
    later = [
        {"n": 3, "m": 3, "s": 7, "t": 7},
        {"m": 1},
        {"t": 1},
        {"n": 1, "t": 1},
        {"n": 1, "m": 1},
    ]
    all_feeds = [case.feeds(), *[case.feeds(**lengths) for lengths in later], case.feeds()]
    assert check(g.model(inputs, [y]), *all_feeds) == case.steps


@fusions
def test_fuses_with_fixed_shapes(case):
    g, _, y = case.start()
    assert check(g.model(case.feeds(), [y]), case.feeds()) == case.steps


def read_in_a_subgraph(g, value):
    branch = make_graph([node("Neg", [value], ["inner"])], [], {"inner": (np.float32, None)})
    condition = g.Less(g.ReduceMin("x0", keepdims=0), 99)
    return g.If(condition, then_branch=branch, else_branch=branch)


@fusions
@pytest.mark.parametrize(
    "need",
    [lambda g, value: value, lambda g, value: g.Neg(value), read_in_a_subgraph],
    ids=["output", "second reader", "subgraph"],
)
def test_intermediate_needed_elsewhere(case, need):
    for each in case.start()[0].nodes[:-1]:
        if each.op_type not in ("Shape", "Concat"):
            g, inputs, y = case.start()
            check(g.model(inputs, [y, need(g, each.output[0])]), case.feeds())


@pytest.mark.parametrize("case", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_miss(case):
    g, inputs, y = case.start()
    assert case.steps[0] in check(g.model(inputs, [y]), case.feeds())


def test_shared_weights_stay_as_they_were():
    g, feeds = p.Builder(), {"x": noise(1, 16, 5, 5)}
    w, bias = g.constant(g.noise(16, 16, 3, 3)), g.constant(g.noise(16))
    results = [p.batch_norm(g, g.Conv("x", w, bias, strides=[i, i]), 16) for i in (1, 2)]
    assert check(g.model(feeds, [*results, w, bias]), feeds).count("BatchNormalization") == 0


def test_residual_with_as_many_elements_but_another_shape():
    g = p.Builder()
    inputs = {"x": (np.float32, ["n", "s", 8]), "z": (np.float32, ["m", "t", 8])}
    model = g.model(inputs, [g.Add(linear(g, "x"), "z")])
    check(model, *[{"x": noise(1, 4, 8), "z": z} for z in (noise(1, 4, 8), noise(4, 1, 8))])


@pytest.mark.parametrize("index", [5, -6])
def test_gather_past_the_end_of_a_later_input(index):
    case = on_rows(lambda g, x: g.Gather(x, np.int64(index), axis=1))
    g, inputs, y = case.start()
    session = open_heft(g.model(inputs, [y]))
    assert steps_of(session, case.feeds(s=6)) == []
    with pytest.raises(heft.Error, match=f"Gather.*{index}"):
        session.run(None, case.feeds(s=5))


def test_sum_is_a_mean_at_one_length_only():
    g = p.Builder()
    y = g.Div("x", g.Sqrt(g.Add(g.Div(g.ReduceSum(g.Mul("x", "x"), [-1]), 1), 0.01)))
    model = g.model({"x": (np.float32, [2, "s"])}, [y])
    assert check(model, {"x": noise(2, 1)}, {"x": noise(2, 7)}) == ["RMSNormalization"]


def test_fused_step_names_all_its_nodes():
    case = FUSIONS["residual block"]
    g, inputs, y = case.start()
    steps = open_heft(g.model(inputs, [y])).explain(case.feeds())["steps"]
    (fused,) = [step for step in steps if step["op"] == "Conv"]
    assert fused["nodes"] == [each.name for each in g.nodes]


def test_half_precision_is_computed_in_float():
    g, feeds = p.Builder(), {"x": noise(3, 8, dtype=np.float16)}
    first, second = g.noise(2, 8, 8).astype(np.float16)
    hidden = g.Relu(g.MatMul("x", first))
    y = g.MatMul(g.Reshape(hidden, [3, 1, 8]), second)
    session = open_heft(g.model(feeds, [hidden, g.Cast(y, to=TensorProto.FLOAT)]))
    assert sorted(steps_of(session, feeds)) == ["Cast", "Cast", "MatMul", "MatMul"]
    exact = np.maximum(feeds["x"].astype(np.float32) @ first, 0)
    assert_close(session.run(None, feeds), [exact.astype(np.float16), exact[:, None] @ second])


def test_deliberate_rounding_stays():
    g, feeds = p.Builder(), {"x": noise(3, 8), "h": noise(8, 8, dtype=np.float16)}
    rounded = g.Cast(g.Cast("x", to=TensorProto.FLOAT16), to=TensorProto.FLOAT)
    y, _ = open_heft(g.model(feeds, [rounded, g.MatMul("h", "h")])).run(None, feeds)
    assert_close(y, feeds["x"].astype(np.float16).astype(np.float32), 0)


def test_magika(test_data):
    session = open_heft(test_data / "models" / "magika_standard_v3_3.onnx")
    steps = steps_of(session, {"bytes": np.zeros((2, 2048), np.int32)})
    assert steps.count(LAYER) == 2
    assert "Tanh" not in steps
