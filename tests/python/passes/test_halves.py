"""float16 and bfloat16 are computed in float32, and stay halves where they are only moved."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from backend_cases import FAILURES, data_sets_of, load_cases, model_of
from helpers import (
    assert_close,
    make_graph,
    make_model,
    node,
    noise,
    open_heft,
    run_heft,
    run_onnxruntime,
)

HALVES = [np.float16, ml_dtypes.bfloat16]
HALF, FLOAT = TensorProto.FLOAT16, TensorProto.FLOAT
BOTH_WAYS = pytest.mark.parametrize("options", [{}, {"optimize": "off"}], ids=["", "unoptimised"])


def cast(source, result, to):
    return node("Cast", [source], [result], to=to)


def steps_of(model, feeds):
    return open_heft(model).explain(feeds)["steps"]


# ---- Every operator ----

# What these give depends on the type itself, or they take no halves in. They are tested below.
TYPED = {
    "Cast",
    "CastLike",
    "BitCast",
    "IsInf",
    "Constant",
    "ConstantOfShape",
    "If",
    "Loop",
    "Scan",
}
RANDOM = {"Bernoulli", "Multinomial", "RandomNormalLike", "RandomUniformLike"}


def half_inputs(schema, count):
    """For each of so many inputs, whether it may be a float16 tensor."""
    formal = [schema.inputs[min(index, len(schema.inputs) - 1)] for index in range(count)]
    return ["tensor(float16)" in each.types for each in formal]


def takes_halves(schema):
    ports = [*schema.inputs, *schema.outputs]
    holds_tensors = all(name.startswith("tensor") for port in ports for name in port.types)
    is_plain = holds_tensors and not schema.deprecated and schema.name not in TYPED | RANDOM
    return is_plain and any(half_inputs(schema, len(schema.inputs)))


OPERATORS = {
    schema.name: schema
    for schema in onnx.defs.get_all_schemas()
    if schema.domain == "" and takes_halves(schema)
}


def one_node(name, *inputs, opset=21, **attributes):
    feeds = {f"x{index}": value for index, value in enumerate(inputs)}
    return make_model([node(name, list(feeds), ["y"], **attributes)], feeds, opset=opset), feeds


def find_examples():
    """Up to four of ONNX's own cases in float32 for each operator, and ours where it has none."""
    found = {name: [] for name in OPERATORS}
    for name, case in sorted(load_cases().items()):
        if not name.startswith("node/") or name in FAILURES:
            continue
        model = model_of(case)
        first = model.graph.node[0]
        if len(model.graph.node) == 1 and first.op_type in found:
            inputs = zip(model.graph.input, data_sets_of(case)[0][0], strict=False)
            feeds = {port.name: value for port, value in inputs}
            if {v.dtype.name for v in feeds.values() if "float" in v.dtype.name} == {"float32"}:
                found[first.op_type].append((model, feeds))
    image, region = noise(1, 2, 6, 6), np.float32([[0, 1, 1, 4, 4]])
    for model, feeds in [
        one_node("GlobalLpPool", image),
        one_node("MaxRoiPool", image, region, pooled_shape=[2, 2]),
        one_node("NonZero", image),
        one_node("EyeLike", noise(3, 3)),
        one_node("Equal", image, image),
        one_node("CumSum", image, np.array(2)),
        one_node("CumProd", image, np.array(2), opset=26),
        one_node("Einsum", image, image, equation="bcij,bcjk->ik"),
        one_node("Trilu", image),
    ]:
        found[model.graph.node[0].op_type].append((model, feeds))
    return {name: each[:: max(len(each) // 3, 1)][:4] for name, each in found.items()}


@pytest.fixture(scope="module")
def examples():
    return find_examples()


def in_halves(model, feeds, dtype):
    """The model with each float input as the sum of two halves, which no one half could hold, and
    with its outputs cast to float32. Also its feeds, and those of the same value for `model`."""
    (only,) = model.graph.node
    allowed = half_inputs(OPERATORS[only.op_type], len(only.input))
    nodes, narrow, wide = [], dict(feeds), dict(feeds)
    for name in dict.fromkeys(np.array(only.input)[allowed].tolist()):
        if name and feeds[name].dtype == np.float32:
            value = narrow.pop(name)
            high = np.clip(value, -6e4, 6e4).astype(dtype)
            low = np.asarray(value - high.astype(np.float32)).astype(dtype)
            narrow |= {name + "_high": np.asarray(high), name + "_low": low}
            wide[name] = np.asarray(high.astype(np.float32) + low.astype(np.float32))
            nodes.append(node("Add", [name + "_high", name + "_low"], [name]))
    nodes.append(only)
    outputs = [port.name for port in model.graph.output]
    for port in model.graph.output:
        is_float = port.type.tensor_type.elem_type == FLOAT
        reader = ("Max", [port.name] * 2) if is_float else ("Identity", [port.name])
        nodes.append(node(*reader, [port.name + "_read"]))
        nodes.append(cast(port.name + "_read", port.name + "_float", FLOAT))
    opset = model.opset_import[0].version
    return (
        make_model(nodes, narrow, [name + "_float" for name in outputs], opset=opset),
        narrow,
        wide,
    )


@pytest.mark.parametrize("name", sorted(OPERATORS))
@pytest.mark.parametrize("dtype", HALVES)
@BOTH_WAYS
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_operator_gives_what_it_would_in_float(examples, name, dtype, options):
    assert examples[name]
    for model, feeds in examples[name]:
        halves, narrow, wide = in_halves(model, feeds, dtype)
        expected = [output.astype(np.float32) for output in run_heft(model, wide)]
        assert_close(run_heft(halves, narrow, **options), expected, 2e-6)


@pytest.mark.parametrize("name", sorted(OPERATORS))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_operator_has_the_kernels_that_it_would_in_float(examples, name):
    def slow_steps(model, feeds):
        steps = steps_of(model, feeds)
        return {step["op"] for step in steps if step.get("engine") == "reference"} - {"Cast", "Max"}

    for model, feeds in examples[name]:
        halves, narrow, wide = in_halves(model, feeds, np.float16)
        assert slow_steps(halves, narrow) <= slow_steps(model, wide)


# ---- Values beyond float16's range, on their way from one operator to another ----

X = np.float16([[800, -3, 0.5], [1, 2, -700]])
SQUARE = node("Mul", ["x", "x"], ["square"])
ROOT = node("Sqrt", ["moved"], ["y"])


@BOTH_WAYS
@pytest.mark.parametrize("constant", [False, True])
def test_a_norm_does_not_overflow(options, constant):
    nodes = [
        SQUARE,
        node("ReduceMean", ["square"], ["mean"]),
        node("Sqrt", ["mean"], ["root"]),
        node("Div", ["x", "root"], ["y"]),
    ]
    feeds, constants = ({}, {"x": X}) if constant else ({"x": X}, {})
    exact = X / np.sqrt(np.mean(X.astype(float) ** 2))
    actual = run_heft(make_model(nodes, feeds, None, constants), feeds, **options)
    assert_close(actual, [exact.astype(np.float16)], 0)


def branch(nodes):
    return make_graph(nodes, name="branch")


def loop(inputs, outputs, nodes, carried, results):
    """Three turns of `nodes`."""
    nodes = [*nodes, node("Identity", ["go"], ["again"])]
    body = make_graph(nodes, ["turn", "go", *carried], ["again", *results])
    return node("Loop", ["turns", "", *inputs], outputs, body=body)


def either(result, nodes):
    return node("If", ["yes"], [result], then_branch=branch(nodes), else_branch=branch(nodes))


ADD_SQUARE = [node("Mul", ["x", "x"], ["more"]), node("Add", ["sum", "more"], ["next"])]
SCAN_BODY = make_graph(
    [node("Add", ["sum", "row"], ["next"]), node("Neg", ["next"], ["less"])],
    ["sum", "row"],
    ["next", "less"],
)
SUBGRAPHS = {
    "within a branch": [either("y", [SQUARE, node("Sqrt", ["square"], ["root"])])],
    "into a branch": [SQUARE, either("y", [node("Sqrt", ["square"], ["root"])])],
    "into a nested branch": [
        SQUARE,
        either("y", [either("inner", [node("Sqrt", ["square"], ["root"])])]),
    ],
    "out of a branch": [either("moved", [SQUARE]), ROOT],
    "carried by a loop": [loop(["x"], ["moved"], ADD_SQUARE, ["sum"], ["next"]), ROOT],
    "carried through a branch": [
        loop(["x"], ["moved"], [either("chosen", ADD_SQUARE)], ["sum"], ["chosen"]),
        ROOT,
    ],
    "stacked by a loop": [loop([], ["moved"], [SQUARE], [], ["square"]), ROOT],
    "scanned": [
        SQUARE,
        node("Gather", ["square", "zero"], ["start"]),
        node("Scan", ["start", "square"], ["all", "each"], body=SCAN_BODY, num_scan_inputs=1),
        node("Sub", ["all", "each"], ["moved"]),
        ROOT,
    ],
    "through a function": [node("Square", ["x"], ["moved"], domain="local"), ROOT],
    "joined to an input": [SQUARE, node("Concat", ["ones", "square"], ["moved"], axis=0), ROOT],
}
FUNCTION = helper.make_function(
    "local", "Square", ["x"], ["square"], [SQUARE], [helper.make_opsetid("", 21)]
)


@BOTH_WAYS
@pytest.mark.parametrize("case", SUBGRAPHS)
@pytest.mark.parametrize("constants", [(), ("x",), ("yes", "turns")])
def test_a_value_keeps_its_range(case, constants, options):
    def prepare(dtype):
        feeds = {"x": X.astype(dtype), "ones": np.ones((1, 3), dtype), "yes": np.array(True)}
        feeds |= {"turns": np.array(3), "zero": np.array(0)}
        fixed = {name: feeds.pop(name) for name in constants}
        opsets = {"local": 1}
        return make_model(SUBGRAPHS[case], feeds, None, fixed, opsets, functions=[FUNCTION]), feeds

    (expected,) = run_heft(*prepare(np.float32))
    assert 700 < expected.max() < 2000
    assert_close(run_heft(*prepare(np.float16), **options), [expected.astype(np.float16)], 0)


def test_a_loop_of_no_turns_gives_what_it_was_given():
    declared = [helper.make_tensor_value_info(name, HALF, X.shape) for name in ("next", "more")]
    nodes = [
        loop(["x"], ["y", "stack"], ADD_SQUARE, ["sum"], declared),
        node("Neg", ["stack"], ["z"]),
    ]
    feeds = {"x": X, "turns": np.array(0)}
    actual = run_heft(make_model(nodes, feeds, ["y", "z"]), feeds)
    assert_close(actual, [X, np.zeros((0, *X.shape), np.float16)], 0)


def test_a_scatter_sums_in_float():
    feeds = {
        "x": np.float16([2048]),
        "at": np.zeros(100, np.int64),
        "ones": np.ones(100, np.float16),
    }
    model = make_model([node("ScatterElements", list(feeds), ["y"], reduction="add")], feeds)
    assert run_heft(model, feeds)[0].tolist() == [2148]


# ---- What depends on the type ----

NARROWED = cast("f", "h", HALF)
AS_ONNXRUNTIME = {
    "a cast there and back rounds": [NARROWED, cast("h", "y", FLOAT)],
    "so it does after a move": [NARROWED, node("Transpose", ["h"], ["t"]), cast("t", "y", FLOAT)],
    "and on the way to integers": [NARROWED, cast("h", "y", TensorProto.DOUBLE)],
    "arithmetic does not see a cast": [
        NARROWED,
        node("Add", ["h", "h"], ["sum"]),
        cast("sum", "y", FLOAT),
    ],
    "a result is cast unrounded": [SQUARE, cast("square", "y", TensorProto.INT64)],
    "infinity is that of the type": [SQUARE, node("IsInf", ["square"], ["y"])],
    "a factor of a gate is itself elsewhere": [node("Equal", ["sixths", "sixth"], ["y"])],
    "a sequence holds halves": [
        SQUARE,
        node("SequenceConstruct", ["square", "x"], ["y"]),
    ],
    "scales may be halves": [
        node("QuantizeLinear", ["x", "sixth"], ["levels"]),
        node("DequantizeLinear", ["levels", "sixth"], ["y"]),
    ],
}


@BOTH_WAYS
@pytest.mark.parametrize("case", AS_ONNXRUNTIME)
def test_rounding_is_that_of_onnxruntime(case, options):
    feeds = {"x": X, "f": np.float32([1.0001, 1e5, 3.14159]), "sixths": np.float16([1 / 6, 1])}
    model = make_model(AS_ONNXRUNTIME[case], feeds, None, {"sixth": np.float16(1 / 6)})
    assert_close(run_heft(model, feeds, **options), run_onnxruntime(model, feeds), 0)


def test_the_bits_of_a_result_are_those_of_a_half():
    nodes = [node("Sin", ["x"], ["sine"]), node("BitCast", ["sine"], ["y"], to=TensorProto.UINT16)]
    expected = np.sin(X.astype(float)).astype(np.float16).view(np.uint16)
    assert_close(run_heft(make_model(nodes, {"x": X}, opset=26), {"x": X}), [expected])


def test_a_result_that_names_its_type_has_it():
    nodes = [
        node("Abs", ["x"], ["chance"]),
        node("Bernoulli", ["chance"], ["drawn"], dtype=HALF),
        node("Add", ["drawn", "x"], ["y"]),
    ]
    feeds = {"x": np.float16([0, -1, 1])}
    assert_close(run_heft(make_model(nodes, feeds), feeds), [np.float16([0, 0, 2])], 0)


def test_a_uniform_draw_like_a_result_stays_below_its_bound():
    nodes = [
        node("Neg", ["x"], ["like"]),
        node("RandomUniformLike", ["like"], ["drawn"], seed=1.0),
        node("Abs", ["drawn"], ["y"]),
    ]
    feeds = {"x": np.zeros(100_000, np.float16)}
    assert 0.99 < run_heft(make_model(nodes, feeds), feeds)[0].max() < 1


# ---- What is only moved ----

CACHE = noise(1, 2, 500, 16, dtype=np.float16)


@pytest.mark.parametrize("dtype", HALVES)
def test_where_chooses_among_halves_as_they_are(dtype):
    feeds = {"mask": noise(3, 70) > 0, "a": noise(3, 70, dtype=dtype), "b": noise(70, dtype=dtype)}
    model = make_model([node("Where", list(feeds), ["y"])], feeds)
    assert_close(run_heft(model, feeds), [np.where(*feeds.values())], 0)
    assert [step["engine"] for step in steps_of(model, feeds)] == ["simd"]


def sizes_of_casts(model, feeds):
    steps = steps_of(model, feeds)
    casts = [step for step in steps if "Cast" in step.get("operators", [step["op"]])]
    return [np.prod(step["shapes"][0]) for step in casts]


def largest_cast(model, feeds):
    return max(sizes_of_casts(model, feeds))


@pytest.mark.parametrize("in_loop", [False, True])
def test_a_cache_that_is_only_extended_is_not_cast(in_loop):
    nodes = [node("Tanh", ["x"], ["new"]), node("Concat", ["past", "new"], ["present"], axis=2)]
    feeds = {"x": CACHE[:, :, :1], "cache" if in_loop else "past": CACHE, "turns": np.array(3)}
    if in_loop:
        nodes = [loop(["cache"], ["y"], nodes, ["past"], ["present"])]
    assert largest_cast(make_model(nodes, feeds), feeds) == feeds["x"].size


def test_attention_extends_its_cache_in_halves():
    new = noise(1, 1, 32, dtype=np.float16)
    feeds = {"x": new, "keys": CACHE, "values": CACHE}
    feeds |= {"last": np.int32([500]), "total": np.array(501, np.int32)}
    attention = node(
        "GroupQueryAttention",
        ["new"] * 3 + list(feeds)[1:],
        ["y", "all_keys", "all_values"],
        domain="com.microsoft",
        num_heads=2,
        kv_num_heads=2,
    )
    model = make_model([node("Tanh", ["x"], ["new"]), attention], feeds)
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds), 2e-3)
    assert sum(size >= CACHE.size for size in sizes_of_casts(model, feeds)) == 0


@pytest.mark.parametrize("quantised", [False, True])
def test_a_table_is_not_widened_for_the_rows_that_are_picked(quantised):
    rows = (noise(16384, 64) * 20).astype(np.int8)
    nodes = [node("Gather", ["table", "ids"], ["picked"]), node("Tanh", ["picked"], ["y"])]
    constants = {"table": rows.astype(np.float16) / 32}
    if quantised:
        nodes.insert(0, node("DequantizeLinear", ["rows", "scale"], ["table"]))
        constants = {"rows": rows, "scale": np.float16(1 / 32)}
    feeds = {"ids": np.array([5, 9000])}
    model = make_model(nodes, feeds, None, constants)
    actual = run_heft(model, feeds, memory_limit=rows.size * 7 // 2)
    assert_close(actual, [np.tanh(rows[feeds["ids"]] / 32).astype(np.float16)], 1e-3)
