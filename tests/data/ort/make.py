"""Writes the tiny models on which ONNX Runtime's C interface is tested."""

from pathlib import Path

import onnx

HEADER = """<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "test": 1],
producer_name: "maker", domain: "somewhere", model_version: 7, doc_string: "of the model",
metadata_props: ["rate": "16000"]>"""

SCALED = """
scaled (float[rows, 2] x, float gain) => (float[rows, 2] y, float[rows, 2] negated)
<float gain = {2}, float[2] shift = {10, 20}>
{
    product = Mul(x, gain)
    y = Add(product, shift)
    negated = Neg(x)
}
"""

KINDS = """
kinds (seq(float[]) parts, map(int64, float[]) table, string[n] words, int4[3] levels)
    => (seq(float[]) longer, seq(map(int64, float[])) scores, string[n] doubled, int4[3] same)
<float half = {0.5}, int4 zero = {0}>
{
    row = ai.onnx.ml.DictVectorizer<int64_vocabulary = [5, 6]>(table)
    longer = SequenceInsert(parts, row)
    scores = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 8]>(row)
    doubled = StringConcat(words, words)
    reals = DequantizeLinear(levels, half)
    negated = Neg(reals)
    same = QuantizeLinear(negated, half, zero)
}
"""

COUNTING = """
counting (int64 limit) => (int64 total)
<int64 zero = {0}, int64 one = {1}>
{
    total = Loop(limit, "", zero) <body = b (int64 i, bool on, int64 sum)
        => (bool again, int64 next) {
        again = Identity(on)
        next = Add(sum, one)
    }>
}
"""

CUSTOM = """
custom (float[n] x) => (float[m] y, string[1] label)
{
    [repeater] y, label = test.Repeat<times = 2, factors = [1.0, -1.0], note = "said">(x)
}
"""

for text in SCALED, KINDS, COUNTING, CUSTOM:
    model = onnx.parser.parse_model(HEADER + text)
    onnx.save(model, Path(__file__).with_name(f"{model.graph.name}.onnx"))
