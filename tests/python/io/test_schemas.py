"""Every attribute, input and output is understood or refused by name, and none is ignored."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

import heft
from helpers import (
    ROOT,
    assert_close,
    make_graph,
    make_model,
    node,
    noise,
    open_heft,
    run_heft,
    run_onnxruntime,
)
from one_node import OneNode, ints


def known_operators():
    """Those that the manual lists, and those that are upgraded to them."""
    names = {("", "Scatter"), ("", "Upsample")}
    for section in (ROOT / "docs/operators.md").read_text().split("\n## ")[1:]:
        domain = section.split()[0]
        if domain == "heft":  # no file has these
            continue
        rows = re.findall(r"^\| (\w+) \| [a-z]", section, re.MULTILINE)
        names |= {("" if domain == "ai.onnx" else domain, name) for name in rows}
    return names


KNOWN = known_operators()
SOURCES = {
    "onnx": onnx.defs.get_all_schemas_with_history(),
    "onnxruntime": get_all_operator_schema(),
}
SCHEMAS = {
    f"{source}/{each.domain}.{each.name}-{each.since_version}": each
    for source, schemas in SOURCES.items()
    for each in schemas
    if (each.domain, each.name) in KNOWN
}
on_every_schema = pytest.mark.parametrize("name", sorted(SCHEMAS))

SAMPLES = {
    AttributeProto.INT: 1,
    AttributeProto.FLOAT: 1.0,
    AttributeProto.STRING: "a",
    AttributeProto.INTS: [1, 1],
    AttributeProto.FLOATS: [1.0, 1.0],
    AttributeProto.STRINGS: ["a", "b"],
    AttributeProto.TENSOR: onnx.numpy_helper.from_array(noise(2)),
    AttributeProto.GRAPH: make_graph([node("Constant", [], ["c"], value_float=1.0)]),
    AttributeProto.TYPE_PROTO: helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, []),
}

# Their specifications allow any other attribute.
OPEN = {"LayerNormalization", "SimplifiedLayerNormalization"}

# The attributes that heft accepts and does not read, with why they cannot change a result.
WITHOUT_EFFECT = {
    "chunk_size": "is a hint for speed",
    "consumed_inputs": "is a hint for memory",
    "is_packed_batching": "lifts a check on the length that heft does not make",
    "mask_index_type": "is for inferring shapes",
    "multi_class": "records how the model was trained",
    "nodes_hitrates": "is a hint for speed",
    "nodes_hitrates_as_tensor": "is a hint for speed",
    "output_sequence": "says whether an output may be left out",
}

# The inputs that an operator lost before opset 6, which heft refuses.
LOST_INPUTS = {("Tile", 1)}


def complaint(schema, inputs=None, outputs=None, **attributes):
    """What heft says on loading one node with made-up operands, or nothing."""
    inputs = [f"x{i}" for i in range(schema.min_input if inputs is None else inputs)]
    outputs = [f"y{i}" for i in range(outputs or max(schema.min_output, 1))]
    only = node(schema.name, inputs, outputs, domain=schema.domain, **attributes)
    opset = {schema.domain: schema.since_version}
    try:
        open_heft(make_model([only], dict.fromkeys(inputs, noise(2)), opset=opset))
    except heft.Error as error:
        return str(error)
    return ""


def samples(schema):
    return {name: SAMPLES[int(each.type)] for name, each in schema.attributes.items()}


def required(schema):
    """The attributes that became required inputs."""
    names = {"axes", "ends", "k", "paddings", "pads", "shape", "starts"}
    return {name: value for name, value in samples(schema).items() if name in names}


def needed(schema):
    """What the upgrade of Scan asks for before any attribute is refused."""
    return {"inputs": 2, "num_scan_inputs": 1} if schema.name == "Scan" else {}


def test_every_operator_has_a_schema():
    assert {(each.domain, each.name) for each in SCHEMAS.values()} == KNOWN


@on_every_schema
def test_all_that_a_schema_has_is_understood(name):
    schema = SCHEMAS[name]
    inputs = max(len(schema.inputs), schema.min_input)
    said = complaint(schema, inputs, len(schema.outputs), **samples(schema))
    refusal = re.search("does not know|the attribute '.*' (must|cannot) be", said)
    both_forms = schema.name == "Split" and schema.since_version == 1
    assert bool(refusal) == ((schema.name, schema.since_version) in LOST_INPUTS or both_forms), said


@on_every_schema
def test_what_a_schema_lacks_is_refused_by_name(name):
    schema = SCHEMAS[name]
    said = complaint(schema, novelty=1, **needed(schema))
    assert ("does not know the attribute 'novelty'" in said) == (schema.name not in OPEN), said
    if schema.max_input < 100:
        assert re.search(r"does not know input (\d+) \('x\1'\)", complaint(schema, inputs=30))
    if schema.max_output < 100 and (schema.name, schema.since_version) not in LOST_INPUTS:
        inputs = 5 if schema.name == "QLinearConcat" else None
        said = complaint(schema, inputs, outputs=30, **required(schema))
        assert "does not know output 29 ('y29')" in said


def test_every_attribute_is_read_or_cannot_matter():
    """A name in an entry's `attributes` alone would be accepted and then ignored."""
    paths = [
        *ROOT.glob("src/ops/**/*.c"),
        *ROOT.glob("src/io/onnx/upgrade*.c"),
        ROOT / "src/exec/control.c",
    ]
    text = re.sub(r"\.attributes = \{.*?\}", "", "".join(map(Path.read_text, paths)), flags=re.S)
    words = set(re.findall(r'"(\w+)"', text))
    # The readers of activations and of trees put names together.
    words.add("activation_params")
    trees = set(re.findall(r'"(\w+)"', (ROOT / "src/ops/ml/forest_read.c").read_text()))
    words |= {a + b + end for a in {"", *trees} for b in trees for end in ("", "_as_tensor")}
    names = {name for schema in SCHEMAS.values() for name in schema.attributes}
    assert names - words == WITHOUT_EFFECT.keys()


X = noise(2, 3)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (OneNode("ReduceSum", X, axes=[0], opset=13), "does not know the attribute 'axes'"),
        (OneNode("Clip", X, min=0.0, opset=11), "does not know the attribute 'min'"),
        (OneNode("Add", X, X, axis=0, opset=7), "does not know the attribute 'axis'"),
        (OneNode("Softmax", X, flatten=1), "does not know the attribute 'flatten'"),
        (OneNode("Resize", X, noise(2), nearest_mode="ceil", opset=10), "'nearest_mode'"),
        (OneNode("Relu", X, novelty=[SAMPLES[AttributeProto.TENSOR]]), "attribute 'novelty'"),
        (OneNode("LeakyRelu", X, alpha=2), "'alpha' must be a float"),
        (OneNode("Softmax", X, axis=[0, 1]), "'axis' must be an integer"),
        (OneNode("Transpose", X, perm=[1.0, 0.0]), "'perm' must be a list of integers"),
        (OneNode("LayerNormalization", X, noise(3), epsilon=1), "'epsilon' must be a float"),
        (OneNode("ReduceSum", X, ints(0), axes=[1], opset=11), r"input 1 \('x1'\)"),
        (OneNode("Resize", X, noise(2), noise(2), opset=10), r"input 2 \('x2'\)"),
    ],
)
def test_another_opsets_form_or_another_type_is_refused(case, message):
    case.fails(message)


def test_prepacked_weights_are_refused():
    operands = noise(1, 16), np.zeros((1, 1, 8), np.uint8), noise(1)
    sizes = {"K": 16, "N": 1, "block_size": 16}
    OneNode("com.microsoft.MatMulNBits", *operands, weight_prepacked=0, **sizes).check()
    OneNode("com.microsoft.MatMulNBits", *operands, weight_prepacked=1, **sizes).fails("prepacked")


def test_nodes_in_subgraphs_and_functions_are_checked_and_all_are_listed():
    inner = node("Relu", ["a"], ["b"], name="inner")
    inner.attribute.append(helper.make_attribute_ref("passed_on", AttributeProto.INT))
    inner.attribute[0].ref_attr_name = "given"
    opsets = [helper.make_opsetid("", 21)]
    function = helper.make_function("local", "f", ["a"], ["b"], [inner], opsets, ["given"])
    branch = make_graph([node("Neg", ["x"], ["z"], in_branch=1)])
    nodes = [
        node("f", ["x"], ["u"], domain="local", given=1),
        node("If", ["c"], ["v"], then_branch=branch, else_branch=branch),
    ]
    model = make_model(nodes, {"x": X, "c": np.array(True)}, ["u", "v"], functions=[function])
    with pytest.raises(heft.Error, match=r"(?s)3 nodes.*'passed_on'.*'in_branch'"):
        open_heft(model)


def test_a_reference_to_an_attribute_that_the_call_lacks_is_no_attribute():
    inner = node("Relu", ["a"], ["b"])
    inner.attribute.append(helper.make_attribute_ref("given", AttributeProto.INT))
    inner.attribute[0].ref_attr_name = "given"
    opsets = [helper.make_opsetid("", 21)]
    function = helper.make_function("local", "f", ["a"], ["b"], [inner], opsets, ["given"])
    model = make_model([node("f", ["x"], ["y"], domain="local")], {"x": X}, functions=[function])
    assert_close(run_heft(model, {"x": X}), run_onnxruntime(model, {"x": X}))


@pytest.mark.parametrize(
    "case",
    [
        OneNode("Relu", X, __origin="a tool's note"),
        OneNode("LayerNormalization", X, noise(3), anything=[1, 2], activation="Relu"),
        OneNode("SimplifiedLayerNormalization", X, noise(3), anything="else"),
        OneNode("Constant", value_float=1.0, __origin=1),
        OneNode("Dropout", X, ratio=0.3, opset=7),
        OneNode("BatchNormalization", X, *[np.abs(noise(3))] * 4, spatial=1, opset=7),
        OneNode("Relu", X, None, None, outputs=["y", ""]),
    ],
)
def test_what_cannot_matter_is_accepted(case):
    plain = onnx.ModelProto.FromString(case.model.SerializeToString())
    only = plain.graph.node[0]
    del only.input[len(case.feeds) :], only.output[1:]
    if only.op_type == "Constant":
        del only.attribute[0]
    assert_close(case.run(), run_onnxruntime(plain, case.feeds))
