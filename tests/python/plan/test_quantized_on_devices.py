"""A product with quantised weights runs on the CPU as it is, or on a GPU in floats."""

import numpy as np
import pytest

import patterns as p
from helpers import assert_close, noise, open_heft, run_heft
from on_device import GPU, in_new_process

FEEDS = {"x": noise(1, 4, 4, 32)}
PRODUCTS = {"Conv", "MatMul", "IntegerConv", "IntegerMatMul", "BlockMatMul"}
QUANTIZED = [("IntegerConv", "cpu"), ("IntegerMatMul", "cpu"), ("BlockMatMul", "cpu")]
FLOATS = [("Conv", GPU), ("MatMul", GPU), ("MatMul", GPU)]


def in_blocks(g, x, columns):
    levels = g.random.integers(0, 256, (columns, 1, 16), np.uint8)
    scales = np.full(columns, 0.05, np.float32)
    sizes = {"K": 32, "N": columns, "bits": 4, "block_size": 32}
    return g.MatMulNBits(x, levels, scales, domain="com.microsoft", **sizes)


def network():
    g = p.Builder()

    def rounded(x):
        return g.DequantizeLinear(g.QuantizeLinear(x, 0.05, np.int8(0)), 0.05, np.int8(0))

    def weights(*shape):
        return g.DequantizeLinear(g.random.integers(-128, 128, shape).astype(np.int8), 0.002)

    x = g.Relu(g.Conv(rounded("x"), weights(4, 4, 3, 3), pads=[1] * 4))
    x = g.Add(g.MatMul(rounded(x), weights(32, 32)), g.noise(32))
    return g.model(FEEDS, [in_blocks(g, x, 8)])


def products(session):
    steps = session.explain(FEEDS)["steps"]
    return [(step["op"], step["device"]) for step in steps if step["op"] in PRODUCTS]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"devices": f"cpu,{GPU}"}, QUANTIZED),
        ({"devices": GPU, "place": "cpu"}, QUANTIZED),
        ({"devices": "auto", "place": f"op:Add={GPU}"}, QUANTIZED),
        ({"devices": GPU}, FLOATS),
        # By their costs, these small products would go to the CPU.
        ({"devices": f"{GPU},cpu"}, FLOATS),
        ({"devices": GPU, "place": "op:Conv=cpu"}, QUANTIZED[:1] + FLOATS[1:]),
        ({"devices": "auto", "place": f"op:Conv={GPU}"}, FLOATS[:1] + QUANTIZED[1:]),
    ],
)
def test_the_cpu_never_gets_floats_for_quantised_weights(options, expected):
    session = open_heft(network(), deny="clblast", **options)
    assert products(session) == expected
    assert_close(session.run(None, FEEDS), run_heft(network(), FEEDS), 0.02)


@in_new_process(POCL_MEMORY_LIMIT="1")
def test_what_is_too_large_in_floats_stays_on_the_cpu():
    g = p.Builder()
    model = g.model(FEEDS, [in_blocks(g, g.Slice("x", [0, 0], [1, 1], [1, 2]), 7 << 20)])
    assert products(open_heft(model, devices=f"{GPU},cpu")) == [("BlockMatMul", "cpu")]
