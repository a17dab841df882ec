"""Denormal numbers count as zero inside products, where they are slow, and nowhere else."""

import ctypes
import platform
from contextlib import contextmanager

import numpy as np
import pytest
from onnx import TensorProto

from helpers import open_heft, run_heft
from on_device import GPU
from patterns import Builder

TINY = np.float32(1e-39)
ENGINES = {
    "simd": {"threads": 1},
    "threads": {"threads": 3},
    "dataflow": {"threads": 3, "executor": "dataflow"},
    "generic": {"isa": "generic"},
    "reference": {"force": "reference"},
    "dnnl": {"prefer": "dnnl"},
    "gpu": {"devices": GPU},
}
on_every_engine = pytest.mark.parametrize("options", ENGINES.values(), ids=ENGINES)


def check(g, feeds, expected, options):
    results = run_heft(g.model(feeds, list(expected)), feeds, **options)
    for result, (name, value) in zip(results, expected.items(), strict=True):
        np.testing.assert_allclose(result, value, rtol=1e-4, atol=0, err_msg=name)


@on_every_engine
def test_element_wise_operators_keep_them(options):
    g, shape = Builder(), (300, 300)
    feeds = {"tiny": np.full(shape, TINY), "low": np.full(shape, -90, np.float32)}
    flushing = g.MatMul("low", np.full((300, 300), 1 / 300, np.float32))
    expected = {
        g.Add("tiny", "tiny"): 2e-39,
        g.Mul("tiny", 1e30): 1e-9,
        g.Mul(g.Abs(flushing), 1e-41): 90 * float(np.float32(1e-41)),
        g.Div("tiny", g.Max("tiny", 1e-45)): 1,
        g.Log("tiny"): np.log(1e-39),
        g.Sqrt("tiny"): np.sqrt(1e-39),
        g.Relu("tiny"): 1e-39,
        g.Clip("low", TINY): 1e-39,
        g.Tanh("tiny"): 1e-39,
        g.Exp("low"): np.exp(-90),
        g.Sigmoid("low"): np.exp(-90),
        g.Softplus("low"): np.exp(-90),
        g.ReduceSum("tiny", [1]): 3e-37,
        g.ReduceMax("tiny"): 1e-39,
        g.Greater("tiny", 0): True,
        g.Cast("tiny", to=TensorProto.BOOL): True,
        g.Cast("tiny", to=TensorProto.DOUBLE): 1e-39,
        g.Log(g.Mul(1e-20, 1e-19)): np.log(1e-39),
    }
    check(g, feeds, expected, options)


@on_every_engine
@pytest.mark.parametrize(("shape", "axis"), [((5, 3), 1), ((5, 37), 1), ((4, 37), 0)])
def test_softmax_keeps_them(options, shape, axis):
    g, x = Builder(), np.full(shape, -90, np.float32)
    np.moveaxis(x, axis, 0)[:2] = [[0], [-1e4]]
    check(g, {"x": x}, {g.Softmax("x", axis=axis): np.exp(x.astype(np.float64))}, options)


def test_float64_keeps_them_even_in_products():
    g, feeds = Builder(), {"x": np.full((4, 4), 1e-310)}
    huge = np.full((4, 4), 1e300)
    expected = {g.MatMul("x", huge): 4e-10, g.Mul("x", huge): 1e-10, g.Log("x"): np.log(1e-310)}
    check(g, feeds, expected, {})


@on_every_engine
@pytest.mark.parametrize("product", ["MatMul", "Conv"])
def test_what_follows_a_product_keeps_them(options, product):
    g, shape = Builder(), (1, 16, 16, 16)
    feeds = {"zero": np.zeros(shape, np.float32), "tiny": np.full(shape, TINY)}
    feeds["low"] = np.full(shape, -90, np.float32)

    def mean(x):
        weights = np.full((16, 16) if product == "MatMul" else (16, 16, 1, 1), 1 / 16, np.float32)
        return g.add(product, x, weights)

    bias = np.full((16,) if product == "MatMul" else (16, 1, 1), TINY)
    expected = {
        g.Add(mean("zero"), TINY): 1e-39,
        g.Clip(mean("zero"), TINY): 1e-39,
        g.Mul(mean("low"), 1e-41): -90 * float(np.float32(1e-41)),
        g.Sigmoid(mean("low")): np.exp(-90),
        g.Log(g.Add(mean("zero"), bias)): np.log(1e-39),
        g.Log(g.Relu(g.Add(mean("zero"), "tiny"))): np.log(1e-39),
        g.Div("tiny", g.Transpose(g.Add("tiny", mean("zero")))): 1,
        g.Log(g.Gather(g.Add(mean("zero"), bias), [1, 0], axis=1)): np.log(1e-39),
        g.Log(g.Split(g.Add(mean("zero"), bias), [4, 12], axis=1, outputs=2)[1]): np.log(1e-39),
        g.Log(g.ReduceSum(g.Add(mean("zero"), "tiny"), [1])): np.log(16e-39),
        g.Mul(g.Add(mean("zero"), "tiny"), 1e38): 0.1,
        g.Div(g.Add(mean("zero"), "tiny"), 1e-38): 0.1,
    }
    check(g, feeds, expected, options)


def test_a_product_takes_on_an_addition_that_a_norm_follows():
    g = Builder()
    feeds = {"x": g.noise(4, 16)}
    sums = g.Add(g.MatMul("x", g.noise(16, 16)), g.noise(16))
    squares = g.Sqrt(g.ReduceSum(g.Mul(sums, sums), [1]))
    sizes = g.Log(g.Add(g.ReduceSum(g.Abs(sums), [1]), 1e-6))
    steps = open_heft(g.model(feeds, [squares, sizes])).explain(feeds)["steps"]
    assert len(steps[0]["nodes"]) == 2


@pytest.mark.parametrize("engine", ["simd", "threads", "dataflow", "generic", "dnnl"])
def test_products_flush_them_on_every_thread(engine):
    g = Builder()
    feeds = {"x": np.full((1, 32, 64, 64), TINY), "steps": np.full((4, 64, 64), TINY)}

    def huge(*shape):
        return np.full(shape, 1e30, np.float32)

    outputs = [
        g.MatMul("x", huge(64, 64)),
        g.Conv("x", huge(32, 32, 1, 1)),
        g.Conv("x", huge(32, 32, 3, 3)),
        g.Conv("x", huge(32, 1, 3, 3), group=32),
        g.ConvTranspose("x", huge(32, 32, 2, 2)),
        g.MatMul(g.Softmax(g.MatMul("x", g.Transpose("x", perm=[0, 1, 3, 2]))), "x"),
        g.LSTM("steps", huge(1, 256, 64), huge(1, 256, 64), hidden_size=64),
    ]
    for name, result in zip(
        outputs, run_heft(g.model(feeds, outputs), feeds, **ENGINES[engine]), strict=True
    ):
        assert not result.view(np.uint32).any(), name
    assert TINY * np.float32(2) != 0


@contextmanager
def caller_flushes():
    """Sets this thread's mode as a library that was built with -ffast-math would."""
    libm, usual = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    flushing = type(usual)(*usual)
    flushing[7] |= 0x8040  # in MXCSR
    libm.fesetenv(flushing)
    try:
        yield
    finally:
        libm.fesetenv(usual)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the mode is set through x86's register")
def test_the_callers_mode_changes_nothing_and_is_kept():
    g, feeds = Builder(), {"x": np.zeros((300, 300), np.float32)}
    product = g.MatMul("x", np.ones((300, 300), np.float32))
    model = g.model(feeds, [g.Log(g.Add(product, g.Mul(1e-20, 1e-19)))])
    with caller_flushes():
        (result,) = open_heft(model, threads=3).run(None, feeds)
        assert TINY * np.float32(2) == 0
    np.testing.assert_allclose(result, np.log(1e-39), rtol=1e-6)
