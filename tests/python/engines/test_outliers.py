"""A NaN reaches each result that depends on it, and no outlier reaches any other, on any engine."""

import numpy as np
import pytest

from helpers import make_model, open_heft, run_heft
from on_device import GPU
from patterns import Builder, batch_norm, gelu_torch, silu

ENGINES = {
    "simd": {"threads": 3},
    "generic": {"isa": "generic"},
    "dnnl": {"prefer": "dnnl"},
    "gpu": {"devices": GPU, "prefer": "gpu"},
    "clblast": {"devices": GPU, "prefer": "clblast"},
}
OUTLIERS = [np.nan, np.inf, -3.4028235e38, 1e20, -9999]
SHAPE = (2, 16, 12, 16)
PLACES = [(0, 0, 0, 0), (0, 9, 5, 7), (1, 15, 11, 15)]

ACTIVATIONS = [
    lambda g, x: x,
    lambda g, x: g.Relu(x),
    lambda g, x: g.Clip(x, -1, 1),
    lambda g, x: g.LeakyRelu(x),
    lambda g, x: g.Sigmoid(x),
    lambda g, x: g.Tanh(x),
    lambda g, x: g.HardSigmoid(x),
    lambda g, x: g.HardSwish(x),
    silu,
    gelu_torch,
]
UNARY = "Abs Neg Floor Ceil Round Sign Exp Erf Elu Selu Celu Mish Softplus Softsign Atan"


def element_wise(g):
    yield from (activate(g, "x") for activate in ACTIVATIONS[1:])
    yield from (g.add(name, "x") for name in UNARY.split())
    for name in ["Max", "Min", "PRelu", "Mean"]:
        yield g.add(name, "x", g.noise(16))
    yield from (g.add(name, g.noise(16), "x") for name in ["Max", "Min"])
    yield g.Clip("x", g.ReduceMin("finite", keepdims=0), g.ReduceMax("finite", keepdims=0))


def activated_products(g):
    for activate in ACTIVATIONS:
        yield activate(g, g.MatMul("x", g.noise(16, 24) / 4))
        yield activate(g, g.MatMul("x", g.Transpose("finite", perm=[0, 1, 3, 2])))
        yield activate(g, g.Conv("x", g.noise(24, 16, 3, 3) / 12, g.noise(24), pads=[1] * 4))


def convolutions(g):
    depthwise = g.Relu(g.Conv("x", g.noise(16, 1, 3, 3) / 3, group=16, pads=[1] * 4))
    yield g.Relu(g.Conv(depthwise, g.noise(20, 16, 1, 1) / 4))
    yield g.Relu(g.Conv("x", g.noise(16, 1, 5, 5) / 5, group=16, strides=[2, 2]))
    yield g.Relu(g.Conv("x", g.noise(12, 4, 3, 3) / 6, group=4, dilations=[2, 2]))
    yield g.Conv(g.Slice("x", [0], [3], [1]), g.noise(8, 3, 3, 3) / 5, strides=[2, 2])
    yield g.Relu(g.Add(g.Conv("x", g.noise(16, 16, 3, 3) / 12, pads=[1] * 4), "finite"))
    yield g.Relu(g.Conv(g.Reshape("x", [2, 16, -1]), g.noise(2, 16, 5) / 9))
    yield g.Relu(g.Conv(g.Reshape("x", [2, 16, 3, 4, 16]), g.noise(8, 16, 2, 2, 3) / 14))
    yield g.ConvTranspose("x", g.noise(16, 8, 3, 3) / 6, strides=[2, 2])
    yield g.ConvTranspose("x", g.noise(16, 1, 4, 4) / 2, strides=[2, 2], group=16)


def windows(g):
    yield g.MaxPool("x", kernel_shape=[3, 3], pads=[1] * 4)
    yield g.MaxPool("x", kernel_shape=[2, 2], strides=[2, 2], outputs=2)[0]
    yield g.AveragePool("x", kernel_shape=[3, 2], pads=[1] * 4)
    yield g.GlobalMaxPool("x")
    yield g.GlobalAveragePool("x")
    yield g.MaxRoiPool("x", np.float32([[0, 0, 0, 9, 9]]), pooled_shape=[2, 2])
    yield g.RoiAlign("x", np.float32([[0, 0, 9, 9]]), [0], mode="max")
    for mode in ["nearest", "linear", "cubic"]:
        yield g.Resize("x", "", np.float32([1, 1, 2, 2]), mode=mode)


def along_axes(g):
    for axis in [1, 3]:
        for name in ["Max", "Min", "Sum", "Mean", "L2", "LogSumExp"]:
            yield g.add(f"Reduce{name}", "x", [axis])
        yield g.Softmax("x", axis=axis)
        yield g.LogSoftmax("x", axis=axis)
    yield g.LayerNormalization("x", g.noise(16))
    yield g.InstanceNormalization("x", g.noise(16), g.noise(16))
    yield batch_norm(g, "x", 16)


def sequences(g):
    steps = g.Reshape("x", [4, -1, 16])
    yield g.LSTM(steps, g.noise(1, 32, 16), g.noise(1, 32, 8), hidden_size=8)
    yield g.GRU(steps, g.noise(1, 24, 16), g.noise(1, 24, 8), hidden_size=8)
    for name in ["Relu", "HardSigmoid"]:
        yield g.RNN(steps, g.noise(1, 8, 16), g.noise(1, 8, 8), hidden_size=8, activations=[name])


def attention(g):
    for query, key, value in np.where(np.eye(3), "x", "finite").tolist():
        scores = g.MatMul(query, g.Transpose(key, perm=[0, 1, 3, 2]))
        yield g.MatMul(g.Softmax(scores), value)


def dynamic_quantisation(g):
    def levels(*shape):
        return g.random.integers(-60, 60, shape).astype(np.int8)

    for activate in ACTIVATIONS[:3]:
        for product, weights in ("MatMulInteger", (16, 8)), ("ConvInteger", (8, 16, 1, 1)):
            x, scale, zero = g.DynamicQuantizeLinear("x", outputs=3)
            sums = g.Cast(g.add(product, x, levels(*weights), zero), to=1)
            yield activate(g, g.Mul(sums, g.Mul(scale, 0.01)))
    yield g.DequantizeLinear(*g.DynamicQuantizeLinear("x", outputs=3))
    yield g.DynamicQuantizeMatMul("x", levels(16, 8), 0.01, domain="com.microsoft")


def planted(feeds, place, value):
    x = feeds["x"].copy()
    x[place] = value
    return feeds | {"x": x}


def reach_of_nan(model, feeds, place):
    """Which results depend on the place, by the reference kernels."""
    return [np.isnan(y) for y in run_heft(model, planted(feeds, place, np.nan), force="reference")]


def build(family):
    g = Builder()
    feeds = {"x": g.noise(*SHAPE), "finite": g.noise(*SHAPE)}
    outputs = list(family(g))
    return make_model(g.nodes, feeds, outputs, g.constants, opset=18), feeds, outputs


FAMILIES = [
    element_wise,
    activated_products,
    convolutions,
    windows,
    along_axes,
    sequences,
    attention,
    dynamic_quantisation,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_reference_passes_nan_on(family):
    model, feeds, outputs = build(family)
    for name, reach in zip(outputs, reach_of_nan(model, feeds, PLACES[0]), strict=True):
        assert reach.any(), name


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("family", FAMILIES)
def test_an_outlier_reaches_only_what_depends_on_it(family, engine):
    model, feeds, outputs = build(family)
    session = open_heft(model, **ENGINES[engine])
    clean = session.run(None, feeds)
    wrong = set()
    for place in PLACES:
        reaches = reach_of_nan(model, feeds, place)
        for value in OUTLIERS:
            results = session.run(None, planted(feeds, place, value))
            for name, y, usual, reach in zip(outputs, results, clean, reaches, strict=True):
                if not np.allclose(y[~reach], usual[~reach], rtol=1e-4, atol=1e-4):
                    wrong.add(f"{value:g} spreads in {name}")
                if np.isnan(value) and not np.isnan(y[reach]).all():
                    wrong.add(f"NaN is lost in {name}")
    assert not wrong, sorted(wrong)


@pytest.mark.parametrize("isa", ["auto", "generic"])
@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize("form", ["Where", "Add", "guarded"])
def test_what_a_mask_hides_takes_no_part(form, queries, isa):
    g = Builder()
    feeds = {"q": g.noise(2, queries, 8), "k": g.noise(2, 8, 40), "v": g.noise(2, 40, 8)}
    visible = g.random.random((queries, 40)) < 0.5
    visible[:, [0, -1]], visible[0, 20] = True, False
    scores = g.MatMul("q", "k")
    if form == "Add":
        weights = g.Softmax(g.Add(scores, np.where(visible, 0, -np.inf).astype(np.float32)))
    else:
        weights = g.Softmax(g.Where(visible, scores, -np.inf))
    if form == "guarded":
        weights = g.Where(g.IsNaN(weights), 0, weights)
    session = open_heft(g.model(feeds, [g.MatMul(weights, "v")]), isa=isa)
    assert "attention" in [step["kernel"] for step in session.explain(feeds)["steps"]]
    (clean,), blind = session.run(None, feeds), ~visible[:, 20]
    for name, place in ("k", np.s_[0, :, 20]), ("v", np.s_[0, 20]):
        for value in OUTLIERS:
            spoilt = feeds[name].copy()
            spoilt[place] = value
            (y,) = session.run(None, feeds | {name: spoilt})
            np.testing.assert_allclose(y[0, blind], clean[0, blind], atol=1e-5)
            np.testing.assert_array_equal(y[1], clean[1])
            if np.isnan(value) and form != "guarded":
                assert np.isnan(y[0, ~blind]).all()


def test_the_reference_of_fused_attention_hides_as_its_kernels_do():
    g = Builder()
    feeds = {"q": g.noise(4, 8), "k": g.noise(8, 4), "v": g.noise(4, 8)}
    causal = np.triu(np.full((4, 4), -np.inf, np.float32), 1)
    model = g.model(feeds, [g.FusedAttention("q", "k", "v", causal, domain="heft")])
    (expected,) = run_heft(model, feeds)
    expected[2:] = feeds["k"][:, 2] = feeds["v"][3] = np.nan
    np.testing.assert_allclose(run_heft(model, feeds, force="reference")[0], expected, atol=1e-5)


@pytest.mark.parametrize("attributes", [{}, {"softcap": 5.0}, {"smooth_softmax": 1}])
def test_a_key_reaches_no_earlier_query(attributes):
    g = Builder()
    feeds = {name: g.noise(1, 6, 16) for name in ["q", "x", "v"]}
    inputs = ["q", "x", "v", "", "", np.int32([5]), np.int32([6])]
    heads = {"num_heads": 2, "kv_num_heads": 2}
    result = g.GroupQueryAttention(*inputs, domain="com.microsoft", **heads, **attributes)
    session = open_heft(g.model(feeds, [result]))
    (expected,) = session.run(None, feeds)
    expected[0, 4:, :8] = np.nan
    (y,) = session.run(None, planted(feeds, (0, 4, 0), np.nan))
    np.testing.assert_allclose(y, expected, atol=1e-5)


@pytest.mark.parametrize("kernel", ["conv_winograd2", "conv_winograd4"])
def test_a_patch_with_an_outlier_gets_the_whole_epilogue(kernel):
    g = Builder()
    feeds = {"x": g.noise(*SHAPE), "residual": g.noise(2, 21, 12, 16)}
    sums = g.Conv("x", g.noise(21, 16, 3, 3) / 12, g.noise(21), pads=[1] * 4)
    model = g.model(feeds, [g.Tanh(g.Add(sums, "residual"))])
    feeds = planted(feeds, PLACES[1], np.inf)
    expected = run_heft(model, feeds, force="reference")
    result = run_heft(model, feeds, force=f"op:Conv={kernel}")
    np.testing.assert_allclose(result, expected, atol=1e-5)


@pytest.mark.parametrize(("scale", "no_data"), [(1e-3, 255), (1e-6, -1), (1e-12, 1e-3)])
@pytest.mark.parametrize("area", [np.s_[9:10, 13:14], np.s_[:, :17]], ids=["pixel", "most"])
def test_an_outlier_is_judged_by_the_scale_of_its_image(scale, no_data, area):
    g = Builder()
    x = g.noise(2, 32, 24, 24)
    x[1] *= scale
    model = g.model({"x": x}, [g.Conv("x", g.noise(16, 32, 3, 3) / 17, pads=[1] * 4)])
    session = open_heft(model, force="op:Conv=conv_winograd4")
    place = (1, slice(None), *area)
    outside = ~reach_of_nan(model, {"x": x}, place)[0][1]
    (clean,), (y,) = (session.run(None, f) for f in ({"x": x}, planted({"x": x}, place, no_data)))
    np.testing.assert_allclose(y[1][outside], clean[1][outside], atol=1e-4 * scale)


@pytest.mark.parametrize("scale", [1e-6, 1, 1000])
def test_sparse_activations_are_not_taken_for_outliers(scale):
    """In a patch that is not convolved directly, a column leaves its rounding errors in the windows
    that lack it."""
    g = Builder()
    x = scale * np.maximum(g.noise(1, 32, 24, 24) - 1, 0)
    if scale <= 1:
        x[..., :7, :], x[..., 7:10, :] = 0, x[..., 7:10, :] * 1e-7
    model = g.model({"x": x}, [g.Conv("x", g.noise(16, 32, 3, 3), pads=[1] * 4)])
    session = open_heft(model, force="op:Conv=conv_winograd4")
    (y,), (other,) = (session.run(None, {"x": x * np.float32([k, 1, 1, 1] * 6)}) for k in (1, 1.1))
    by_patch = (y != other)[0, :, 4:, 2::4].reshape(16, 5, 4, 6)
    assert by_patch.any(axis=(0, 2)).all()
