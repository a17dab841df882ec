"""Writes custom_ops.onnx, whose operators are in tests/c/support/custom_ops.c."""

from pathlib import Path

import onnx

TEXT = """
<ir_version: 10, opset_import: ["": 18, "org.test": 1, "local": 1]>
custom (float[n] x, float[1] gain = {2}) => (
    float[n] scaled, float[n] counted, float[1] from_constants, float[n] called, float[n] looped,
    int64[m] positive, float16[n] half
) <float[1] one = {1}, int64 trips = {3}, bool yes = {1}>
{
    twice = org.test.Scale<factor = 2.0>(x)
    again = org.test.Scale<factor = 2.0>(x)
    sum = Add(twice, again)
    scaled = Mul(sum, gain)

    [first] a = org.test.Count(x)
    b = org.test.Count(x)
    counted = Add(a, b)
    unused = org.test.Count(x)

    three = org.test.Scale<factor = 3.0>(one)
    from_constants = org.test.Count(three)

    inner = local.Counted(x)
    called = local.Counted(inner)

    looped = Loop(trips, yes, x) <
    body = body (int64 i, bool go, float[n] v) => (bool more, float[n] w) {
        more = Identity(go)
        w = org.test.Count(v)
    }>

    [finder] positive = org.test.Positive(x)

    narrow = Cast<to = 10>(x)
    half = org.test.Count(narrow)
}

<domain: "local", opset_import: ["org.test": 1]>
Counted (x) => (y) { y = org.test.Count(x) }

<domain: "org.test", opset_import: ["": 18]>
Scale <factor> (x) => (y) { y = Neg(x) }
"""

onnx.save(onnx.parser.parse_model(TEXT), Path(__file__).with_name("custom_ops.onnx"))
