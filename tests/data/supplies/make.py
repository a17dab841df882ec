"""Writes model.onnx and model.data: weights of every kind and place, for tests that supply them."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TEXT = """
<ir_version: 10, opset_import: ["": 21, "local": 1], doc_string: "with a note">
supplies (float[2] preset) => (
    float[2] from_inner, float[2] from_outer, float[2] from_absent, float[2] from_preset,
    float[2] from_sparse, float[2] from_branch, float[2] from_constant, float[2] from_function,
    float[3] from_nibbles, string[2] from_words, float[300] from_long)
<float[2] inner = {1, 2}, float[2] outer = {3, 4}, float[2] absent = {0, 0},
 float[2] preset = {5, 6}, bool flag = {1}, string[2] words = {"a", "bc"}, float one = {1}>
{
    from_inner = Neg(inner)
    from_outer = Neg(outer)
    from_absent = Neg(absent)
    from_preset = Neg(preset)
    from_sparse = Neg(sparse)
    from_branch = If(flag) <
        then_branch = t () => (float[2] p) <float[2] nested = {7, 8}> { p = Neg(nested) },
        else_branch = e () => (float[2] q) { q = Neg(inner) }>
    constant = Constant<value = float[2] {9, 10}>()
    from_constant = Neg(constant)
    from_function = local.Make()
    from_nibbles = DequantizeLinear(nibbles, one)
    from_words = Identity(words)
    from_long = Neg(long)
}
<domain: "local", opset_import: ["": 21]>
Make () => (r) {
    k = Constant<value = float[2] {11, 12}>()
    r = Neg(k)
}
"""

model = onnx.parser.parse_model(TEXT)
graph = model.graph
graph.node[0].doc_string = "a field that heft does not read"
graph.initializer.append(helper.make_tensor("nibbles", TensorProto.INT4, [3], [1, -2, 3]))
graph.initializer.append(numpy_helper.from_array(np.arange(300, dtype=np.float32), "long"))
values = helper.make_tensor("sparse", TensorProto.FLOAT, [1], [13])
indices = helper.make_tensor("", TensorProto.INT64, [1], [1])
graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2]))
data = bytearray()


def move_out(tensor, location="model.data"):
    tensor.raw_data = numpy_helper.to_array(tensor).tobytes()
    onnx.external_data_helper.set_external_data(tensor, location, len(data), len(tensor.raw_data))
    data.extend(tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.ClearField("float_data")


named = {tensor.name: tensor for tensor in graph.initializer}
move_out(named["outer"])
move_out(named["absent"], "absent.data")
move_out(named["long"])
move_out(graph.node[5].attribute[0].g.initializer[0])
move_out(graph.node[6].attribute[0].t)
move_out(model.functions[0].node[0].attribute[0].t)
move_out(graph.sparse_initializer[0].values)
Path(__file__).with_name("model.onnx").write_bytes(model.SerializeToString())
Path(__file__).with_name("model.data").write_bytes(data)

# One weight that is large enough to be dropped once it is packed. The tests supply it.
PRODUCT = """
<ir_version: 10, opset_import: ["": 21]>
product (float[n, 1024] x) => (float[n, 1024] y) { y = MatMul(x, w) }
"""
product = onnx.parser.parse_model(PRODUCT)
weight = product.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[1024, 1024])
weight.data_location = TensorProto.EXTERNAL
weight.external_data.add(key="location", value="w.data")
Path(__file__).with_name("product.onnx").write_bytes(product.SerializeToString())
