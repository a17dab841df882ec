"""The limits that docs/onnx.md states, memory_limit, and sizes at the edge of arithmetic."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import heft
from helpers import assert_close, make_graph, make_model, node, noise, open_heft, run_heft
from one_node import ints

X = {"x": noise(2, 3)}
ONE = np.float32([1])
MIB = 1 << 20
INT32_MAX, INT64_MAX = (1 << 31) - 1, (1 << 63) - 1


def assert_refused(model, message, **options):
    with pytest.raises(heft.Error, match=message):
        open_heft(model, **options)


# ---- Files ----


def test_nodes():
    """Each is two bytes, and a message's fields may come in any order."""
    nodes = b"\x0a\x00" * (1 << 21)
    model = make_model([node("Neg", ["x"], ["y"])], X)
    graph = model.graph.SerializeToString() + nodes
    length = bytes((len(graph) >> shift) & 0x7F | 0x80 for shift in (0, 7, 14, 21)) + b"\0"
    model.ClearField("graph")
    with pytest.raises(heft.Error, match="2097153 nodes are over heft's limit of 2097152"):
        heft.InferenceSession(model.SerializeToString() + b"\x3a" + length + graph)


def test_attributes():
    def with_attributes(count):
        return make_model([node("Neg", ["x"], ["y"], **{f"__a{i}": i for i in range(count)})], X)

    assert_close(run_heft(with_attributes(256), X), [-X["x"]])
    assert_refused(with_attributes(257), "257 attributes are over heft's limit of 256")


def test_opsets():
    model = make_model([node("Neg", ["x"], ["y"])], X, opset={f"d{i}": 1 for i in range(1024)})
    assert_refused(model, "1025 opsets are over heft's limit of 1024")


def test_operands_of_einsum():
    product = node("Einsum", ["x"] * 257, ["y"], equation=",".join(["ij"] * 257))
    assert_refused(make_model([product], X), "257 operands are over heft's limit of 256")


def function(name, nodes, attributes=()):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("f", 1)]
    return helper.make_function("f", name, ["a"], ["b"], nodes, opsets, attributes)


def referring(call, kind, **names):
    call.attribute.extend(
        helper.AttributeProto(name=own, ref_attr_name=other, type=kind)
        for own, other in names.items()
    )
    return call


def test_few_calls_of_a_large_function():
    table = node("Constant", [], ["b"], value_floats=[1.0] * (MIB // 4))
    functions = [function("F10", [table])] + [
        function(f"F{i}", [node(f"F{i + 1}", [a], [b], domain="f") for a, b in ("ac", "cb")])
        for i in range(10)
    ]
    model = make_model([node("F0", ["x"], ["y"], domain="f")], X, functions=functions)
    assert_refused(model, r"functions expand to more than \d+ bytes, heft's limit")


def test_a_subgraph_that_functions_repeat():
    """Each call takes a graph, which holds the next call, for both branches of an If."""
    choice = node("If", ["a"], ["b"])
    referring(choice, helper.AttributeProto.GRAPH, then_branch="g", else_branch="g")
    call = node("Constant", [], ["y"], value_floats=[1.0] * (MIB // 4))
    for _ in range(12):
        call = node("Twice", ["x"], ["y"], domain="f", g=make_graph([call]))
    model = make_model([call], X, functions=[function("Twice", [choice], ["g"])])
    assert_refused(model, r"functions expand to more than \d+ bytes")


def test_sparse_tensors_together():
    model = make_model([node("Neg", ["x"], ["y"])], X)
    for name, length in (("a", 1), ("b", 1 << 30)):
        values, indices = numpy_helper.from_array(ONE, name), numpy_helper.from_array(ints(0))
        model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [length]))
    assert_refused(model, "tensor 'b'.*limit of 4 GiB")


# ---- Constant folding ----


def in_a_branch_not_taken(nodes, **constants):
    """Gives x at once, unless loading computes the nodes."""
    nodes = [*nodes, node("Cast", [nodes[-1].output[0]], ["p"], to=1)]
    taken = make_graph([node("Identity", ["x"], ["q"])])
    feeds = X | {"c": np.array(False)}
    choice = node("If", ["c"], ["y"], then_branch=make_graph(nodes), else_branch=taken)
    return make_model([choice], feeds, initializers={"one": ONE} | constants), feeds


def filled(name, shape="shape"):
    return node("Expand", ["one", shape], [name])


COSTLY = {
    "a huge view": ([filled("a"), node("ReduceSum", ["a"], ["b"])], {"shape": ints(1 << 39)}),
    "a huge view as a result": ([filled("a")], {"shape": ints(1 << 39)}),
    "views that each grow a little": (
        [node("Expand", [f"v{i}", f"s{i}"], [f"v{i + 1}"]) for i in range(9)],
        {"v0": ONE} | {f"s{i}": ints(*[16] * (i + 1)) for i in range(9)},
    ),
    "tensors that double": (
        [node("Concat", [f"v{i}"] * 2, [f"v{i + 1}"], axis=0) for i in range(38)],
        {"v0": ONE},
    ),
    "strings that double": (
        [node("StringConcat", [f"v{i}"] * 2, [f"v{i + 1}"]) for i in range(38)],
        {"v0": np.array(["1"], object)},
    ),
    "a product": ([filled("a"), node("MatMul", ["a", "a"], ["b"])], {"shape": ints(2000, 2000)}),
    "a long sum": (
        [filled("a"), filled("b", "turned"), node("Sum", ["a", "b"] * 5000, ["s"])],
        {"shape": ints(2000, 1), "turned": ints(1, 2000)},
    ),
    "a wide window": (
        [filled("a"), node("LRN", ["a"], ["b"], size=MIB)],
        {"shape": ints(1, MIB)},
    ),
    "the windows of an empty image": (
        [node("Conv", ["image", "filter"], ["a"])],
        {
            "image": np.empty((1, 0, 1 << 21), np.float32),
            "filter": np.empty((1, 0, MIB), np.float32),
        },
    ),
}


@pytest.mark.parametrize("name", COSTLY)
def test_costly_constants_are_left_to_the_run(name):
    nodes, constants = COSTLY[name]
    model, feeds = in_a_branch_not_taken(nodes, **constants)
    assert_close(run_heft(model, feeds, memory_limit="300M", threads=1), [X["x"]])


def test_subgraphs_share_one_budget():
    fill = node("ConstantOfShape", ["shape"], ["p"])
    branch = make_graph([fill], initializers={"shape": ints(4 * MIB)})
    choices = [
        node("If", ["c"], [f"y{i}"], then_branch=branch, else_branch=branch) for i in range(20)
    ]
    open_heft(
        make_model(choices, {"c": np.array(True)}, [f"y{i}" for i in range(20)]),
        memory_limit="300M",
    )


def test_what_is_not_folded_is_still_computed():
    nodes = [filled("a"), node("MatMul", ["a", "a"], ["b"]), node("ReduceMax", ["b"], ["y"])]
    session = open_heft(make_model(nodes, initializers={"one": ONE, "shape": ints(600, 600)}))
    assert_close(session.run(None, {}), [np.float32([[600]])])
    assert "MatMul" in [step["op"] for step in session.explain({})["steps"]]


# ---- Sizes ----

IMAGE = noise(1, 1, 2, 2)
TOO_LARGE = r"too large: heft's limit is 2\^40 elements"


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("ConstantOfShape", [ints(1 << 32, 1 << 32)], {}, TOO_LARGE),
        ("ConstantOfShape", [ints(0, 1 << 32, 1 << 32)], {}, TOO_LARGE),
        ("ConstantOfShape", [ints(1 << 39)], {}, "out of memory"),
        ("Expand", [ONE, ints(INT64_MAX, 2)], {}, TOO_LARGE),
        ("Tile", [noise(4), ints(1 << 62)], {}, "cannot be repeated"),
        ("Tile", [IMAGE, ints(1, 1, 1 << 31, 1 << 31)], {}, TOO_LARGE),
        ("Pad", [ONE, ints(INT64_MAX, INT64_MAX)], {}, "cannot pad"),
        ("Range", [ints(-INT64_MAX), ints(INT64_MAX), ints(1)], {}, "too many elements"),
        ("OneHot", [ints(0, 1, 2, 3), ints(1 << 62), noise(2)], {}, TOO_LARGE),
        ("Resize", [IMAGE, None, None, ints(1, 1, 1 << 32, 1 << 32)], {}, TOO_LARGE),
        ("Resize", [IMAGE, None, np.float32([1, 1, 1, 1e38])], {}, "scales holds"),
        ("Reshape", [noise(0), ints(1 << 32, 1 << 32)], {}, TOO_LARGE),
        ("Conv", [IMAGE, IMAGE], {"pads": [INT32_MAX] * 4}, TOO_LARGE),
        ("MaxPool", [IMAGE], {"kernel_shape": [1, 1], "pads": [1 << 62] * 4}, "pads holds"),
        ("ConvTranspose", [IMAGE, IMAGE], {"strides": [INT32_MAX] * 2}, TOO_LARGE),
        ("ConvTranspose", [IMAGE, IMAGE], {"output_shape": [INT64_MAX, 1]}, "output_shape holds"),
        ("Col2Im", [noise(1, 1, 1), ints(1 << 32, 1 << 32), ints(1, 1)], {}, TOO_LARGE),
        ("DFT", [noise(1, 2, 1), np.int64(INT64_MAX)], {}, TOO_LARGE),
        ("HannWindow", [np.int64(1 << 62)], {}, TOO_LARGE),
        ("RandomUniform", [], {"shape": [1 << 32, 1 << 32]}, TOO_LARGE),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalnum() else "",
)
def test_sizes_that_would_overflow(op, inputs, attributes, message):
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    only = [node(op, names, ["y"], **attributes)]
    with pytest.raises(heft.Error, match=message):
        run_heft(make_model(only, feeds), feeds)
    with pytest.raises(heft.Error, match=message):
        run_heft(make_model(only, initializers=feeds), {})


def test_windows_far_larger_than_the_image():
    far = {"pads": [INT32_MAX] * 4, "strides": [INT32_MAX] * 2}
    expected = np.zeros((1, 1, 3, 3), np.float32)
    expected[0, 0, 1, 1] = IMAGE[0, 0, 0, 0]
    feeds, weights = {"x": IMAGE}, {"w": ONE.reshape(1, 1, 1, 1)}
    conv = node("Conv", ["x", "w"], ["y"], **far)
    pool = node("AveragePool", ["x"], ["y"], kernel_shape=[1, 1], **far)
    for only in conv, pool:
        assert_close(run_heft(make_model([only], feeds, None, weights), feeds), [expected])


def test_a_long_transposed_stride_is_not_walked_while_planning():
    feeds = {"x": noise(1, 1, 2)}
    spread = node("ConvTranspose", ["x", "w"], ["y"], strides=[100_000])
    session = open_heft(make_model([spread], feeds, None, {"w": ONE.reshape(1, 1, 1)}))
    assert_close([session.run(None, feeds)[0][..., ::100_000]], [feeds["x"]])
    assert "conv_unpadded" not in [step.get("kernel") for step in session.explain(feeds)["steps"]]


def test_an_empty_tensor_takes_no_time():
    feeds = {"x": np.empty((1 << 28, 4096, 0), np.float32)}
    (y,) = run_heft(make_model([node("Unique", ["x"], ["y"], axis=1)], feeds), feeds)
    assert y.shape == (1 << 28, 1, 0)


def test_endless_work_on_little_memory():
    nodes = [filled("a"), node("MatMul", ["a", "a"], ["y"])]
    model = make_model(nodes, initializers={"one": ONE, "shape": ints(MIB, MIB)})
    with pytest.raises(heft.Error, match=r"MatMul.*limit for a node is 2\^52"):
        run_heft(model, {})


# ---- memory_limit ----

PAST_THE_LIMIT = r"out of memory.*memory_limit is 8388608 bytes, and the model needs at least \d+"


def sum_of_ones():
    """ReduceProd is not fused with Neg, so the elements are written out."""
    nodes = [filled("a"), node("Neg", ["a"], ["b"]), node("ReduceProd", ["b"], ["product"])]
    nodes += [node("Abs", ["product"], ["size"]), node("Neg", ["size"], ["y"])]
    return make_model(nodes, {"shape": ints(1)}, initializers={"one": ONE})


def test_a_run_past_the_limit_leaves_the_model_usable():
    session = open_heft(sum_of_ones(), memory_limit="8M")
    for _ in range(2):
        with pytest.raises(heft.Error, match=PAST_THE_LIMIT):
            session.run(None, {"shape": ints(2 * MIB)})
        assert_close(session.run(None, {"shape": ints(MIB)}), [-ONE])


def test_what_is_freed_counts_no_more():
    session = open_heft(sum_of_ones(), memory_limit="8M")
    for length in (int(1.3**power) for power in range(52)):
        assert_close(session.run(None, {"shape": ints(length)}), [-ONE])


def test_each_model_has_its_own_limit():
    sessions = [open_heft(sum_of_ones(), memory_limit="8M") for _ in range(3)]
    for session in sessions:
        assert_close(session.run(None, {"shape": ints(MIB)}), [-ONE])
    assert_close(run_heft(sum_of_ones(), {"shape": ints(4 * MIB)}), [-ONE])


def test_loading_counts():
    model = make_model([node("Neg", ["w"], ["y"])])
    values, indices = numpy_helper.from_array(ONE, "w"), numpy_helper.from_array(ints(0))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [1 << 29]))
    assert_refused(model, PAST_THE_LIMIT, memory_limit="8M")


@pytest.mark.parametrize("mmap", ["on", "off"])
def test_packed_weights_count_and_files_do_not(save, mmap):
    weights, feeds = {"w": np.ones((2048, 2048), np.float32)}, {"x": ints(1)}
    lookup = save(make_model([node("Gather", ["w", "x"], ["y"])], feeds, None, weights))
    assert_close(run_heft(lookup, feeds, memory_limit="8M", mmap=mmap), [weights["w"][:1]])
    feeds = {"x": noise(1, 2048)}
    product = save(make_model([node("MatMul", ["x", "w"], ["y"])], feeds, None, weights), "p.onnx")
    with pytest.raises(heft.Error, match=PAST_THE_LIMIT):
        run_heft(product, feeds, memory_limit="8M", mmap=mmap)


def test_a_loop_that_grows_for_ever():
    ports = {"i": np.array(0), "c": np.array(True)}
    body = make_graph([node("Neg", ["x"], ["o"])], ports, ["c", "o"])
    feeds = {"x": noise(1000)}
    model = make_model([node("Loop", ["", ""], ["y"], body=body)], feeds)
    with pytest.raises(heft.Error, match=PAST_THE_LIMIT):
        run_heft(model, feeds, memory_limit="8M")


@pytest.mark.parametrize("roots_on_caller", ["on", "off"])
def test_scratch_counts_on_any_thread(roots_on_caller):
    feeds = {"x": np.zeros((1, MIB), np.float32)}
    nodes = [node("TopK", ["x", "k"], [f"y{i}", ""], largest=i) for i in range(2)]
    model = make_model(nodes, feeds, ["y0", "y1"], {"k": ints(1)})
    options = {"executor": "parallel", "threads": 2, "roots_on_caller": roots_on_caller}
    with pytest.raises(heft.Error, match=PAST_THE_LIMIT):
        run_heft(model, feeds, memory_limit="8M", **options)


def test_tuning_counts():
    feeds = {"x": np.zeros(MIB, np.float32)}
    session = open_heft(make_model([node("Relu", ["x"], ["y"])], feeds), memory_limit="8M")
    with pytest.raises(heft.Error, match=PAST_THE_LIMIT):
        session.tune(feeds)


@pytest.mark.parametrize("value", ["0", "-1", "1.5G", "1T", "1GB", "M", "", f"{1 << 34}G", 1 << 64])
def test_bad_memory_limits(value):
    assert_refused(sum_of_ones(), "memory_limit cannot be.*K, M or G", memory_limit=value)
