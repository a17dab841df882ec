"""Writes the model on which rules and plan files are fuzzed."""

from pathlib import Path

import numpy as np
import onnx

# Kernels that pack, branches that the made-up card can run, a fusion and a second segment.
TEXT = """
<ir_version: 10, opset_import: ["": 21]>
sample (float[1, 4, 4, 4] x) => (float[] y)
{
    [conv] a = Conv<pads = [1, 1, 1, 1]>(x, w)
    [relu] b = Relu(a)
    [product] c = MatMul(b, m)
    [sin] d = Sin(c)
    [cos] e = Cos(c)
    [join] f = MatMul(d, e)
    [most] g = ReduceMax<keepdims = 0>(f)
    [test] h = Cast<to = 9>(g)
    [choice] y = If(h) <
        then_branch = t () => (float[] p) { [tanh] p = Tanh(f) },
        else_branch = e () => (float[] q) { [negate] q = Neg(f) }>
}
"""

model = onnx.parser.parse_model(TEXT)
random = np.random.default_rng(0)
for name, shape in {"w": (4, 4, 3, 3), "m": (4, 4)}.items():
    weights = random.standard_normal(shape, np.float32) / 4
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
onnx.save(model, Path(__file__).with_name("model.onnx"))
