"""Outputs that are computed in the memory of an input."""

import itertools
import os
import random

import numpy as np
import pytest

import heft
from helpers import assert_close, make_model, node, noise, open_heft, run_onnxruntime
from random_graphs import RandomGraph

EXECUTORS = ["linear", "dataflow", "parallel"]
GRAPHS = int(os.environ.get("HEFT_TEST_GRAPHS", "100"))
ROOM = 16384
CACHE = (1, 4, ROOM, 8)
CACHE_BYTES = 4 * 4 * ROOM * 8


def run_bound(session, feeds, shared):
    """`shared` gives, for some outputs, the input whose array they are written to."""
    binding = session.io_binding()
    for name, value in feeds.items():
        binding.bind_cpu_input(name, value)
    for port in session.get_outputs():
        if port.name in shared:
            value = heft.OrtValue.ortvalue_from_numpy(feeds[shared[port.name]])
            binding.bind_ortvalue_output(port.name, value)
        else:
            binding.bind_output(port.name)
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


def copies(feeds):
    return {name: value.copy() for name, value in feeds.items()}


def assert_unchanged(feeds, before, apart_from=()):
    for name in feeds.keys() - set(apart_from):
        np.testing.assert_array_equal(feeds[name], before[name], err_msg=name)


# ---- A caller's buffer ----


def update(op_type, data, result):
    """A node that changes position 5 of a cache, and its other inputs."""
    if op_type == "TensorScatter":
        where, new, attributes = np.array([5]), noise(1, 4, 1, 8, seed=1), {}
        return node(op_type, [data, "new", "where"], [result]), {"where": where, "new": new}
    if op_type == "ScatterND":
        where, new, attributes = np.array([[0, 2, 5]]), noise(1, 8, seed=1), {}
    else:
        where, new = np.full((1, 4, 1, 8), 5), noise(1, 4, 1, 8, seed=1)
        attributes = {"axis": 2, "reduction": "add"}
    step = node(op_type, [data, "where", "new"], [result], **attributes)
    return step, {"where": where, "new": new}


def cache_model(op_type, before=(), after=(), outputs=("present",)):
    step, feeds = update(op_type, "past", "present")
    feeds["past"] = noise(*CACHE)
    return make_model([*before, step, *after], feeds, list(outputs), opset=24), feeds


def check_shared(model, feeds, shared, **options):
    before = copies(feeds)
    expected = open_heft(model, optimize=False, force="reference").run(None, feeds)
    assert_unchanged(feeds, before)
    session = open_heft(model, **options)
    assert_close(run_bound(session, feeds, shared), expected)
    assert_unchanged(feeds, before, apart_from=shared.values())


UPDATES = ["ScatterND", "ScatterElements", "TensorScatter"]
NO_ROOM_FOR_A_COPY = {"memory_limit": CACHE_BYTES // 2}


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize("op_type", UPDATES)
def test_a_cache_is_updated_where_it_lies(op_type, executor):
    reader = node("ReduceMax", ["present"], ["most"])
    model, feeds = cache_model(op_type, after=[reader], outputs=["present", "most"])
    check_shared(model, feeds, {"present": "past"}, executor=executor, **NO_ROOM_FOR_A_COPY)
    with pytest.raises(heft.Error, match="memory_limit"):
        open_heft(model, **NO_ROOM_FOR_A_COPY).run(None, feeds)


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize("op_type", UPDATES)
def test_so_is_one_that_is_updated_several_times(op_type, executor):
    names = ["past", "a", "b", "present"]
    steps = [update(op_type, *pair)[0] for pair in itertools.pairwise(names)]
    feeds = update(op_type, "", "")[1] | {"past": noise(*CACHE)}
    model = make_model(steps, feeds, opset=24)
    check_shared(model, feeds, {"present": "past"}, executor=executor, **NO_ROOM_FOR_A_COPY)


def test_and_grouped_query_attentions():
    feeds = {name: noise(1, 1, 32, seed=seed) for seed, name in enumerate("qkv")}
    feeds |= {"past_k": noise(1, 4, 64, 8, seed=4), "past_v": noise(1, 4, 64, 8, seed=5)}
    feeds |= {"lengths": np.array([9], np.int32), "total": np.array(10, np.int32)}
    for name in ("past_k", "past_v"):  # a copy has zeros past its last token
        feeds[name][:, :, 10:] = 0
    attention = node(
        "GroupQueryAttention",
        list(feeds),
        ["y", "present_k", "present_v"],
        domain="com.microsoft",
        num_heads=4,
        kv_num_heads=4,
    )
    check_shared(
        make_model([attention], feeds), feeds, {"present_k": "past_k", "present_v": "past_v"}
    )


LATER_READERS = {
    "a step": [node("Sub", ["present", "past"], ["y"])],
    "a view": [node("Flatten", ["past"], ["flat"]), node("Neg", ["flat"], ["y"])],
    "an output": [node("Identity", ["past"], ["y"])],
    "a later segment": [
        node("NonZero", ["where"], ["some"]),
        node("Cast", ["some"], ["floats"], to=1),
        node("ReduceSum", ["floats"], ["sum"], keepdims=0),
        node("Add", ["past", "sum"], ["y"]),
    ],
    "a node between segments": [node("Compress", ["past", "all"], ["y"], axis=0)],
}


@pytest.mark.parametrize("executor", EXECUTORS)
@pytest.mark.parametrize("reader", LATER_READERS)
def test_a_later_reader_still_sees_the_old_value(reader, executor):
    truth = node("Constant", [], ["one"], value_ints=[1]), node("Cast", ["one"], ["all"], to=9)
    model, feeds = cache_model("ScatterND", truth, LATER_READERS[reader], ["present", "y"])
    check_shared(model, feeds, {"present": "past"}, executor=executor)


def test_a_buffer_that_is_two_inputs_is_not_updated_during_the_run():
    step, feeds = update("ScatterND", "past", "present")
    feeds["past"] = feeds["twin"] = noise(*CACHE)
    model = make_model([step, node("Sub", ["present", "twin"], ["y"])], feeds, ["present", "y"])
    expected = run_onnxruntime(model, copies(feeds))
    assert_close(run_bound(open_heft(model), feeds, {"present": "past"}), expected)


def test_an_update_may_go_to_another_inputs_buffer():
    step, feeds = update("ScatterND", "past", "present")
    feeds |= {"past": noise(*CACHE), "other": noise(*CACHE, seed=2)}
    model = make_model([step, node("Sub", ["present", "other"], ["y"])], feeds, ["present", "y"])
    check_shared(model, feeds, {"present": "other"})


def test_a_failed_run_changes_only_what_the_updates_name():
    feeds = {"past": noise(6, 3), "where": np.array([[1], [9]]), "new": noise(2, 3, seed=1)}
    session = open_heft(make_model([node("ScatterND", list(feeds), ["present"])], feeds))
    expected = feeds["past"].copy()
    with pytest.raises(heft.Error, match="out of range"):
        run_bound(session, feeds, {"present": "past"})
    np.testing.assert_array_equal(np.delete(feeds["past"], 1, 0), np.delete(expected, 1, 0))

    feeds["where"][1] = 4
    run_bound(session, feeds, {"present": "past"})
    expected[[1, 4]] = feeds["new"]
    np.testing.assert_array_equal(feeds["past"], expected)


def test_a_constant_is_never_updated():
    feeds = {"where": np.array([[1]]), "new": noise(1, 3, seed=1)}
    nodes = [
        node("ScatterND", ["table", "where", "new"], ["a"], reduction="add"),
        node("Neg", ["a"], ["y"]),
    ]
    model = make_model(nodes, feeds, initializers={"table": noise(6, 3)})
    session = open_heft(model)
    for _ in range(2):
        assert_close(session.run(None, feeds), run_onnxruntime(model, feeds))


# ---- The arena ----


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_value_that_dies_gives_its_memory_to_the_result(executor):
    first, feeds = update("ScatterND", "a", "b")
    nodes = [node("Neg", ["x"], ["a"]), first, node("Neg", ["b"], ["y"])]
    feeds["x"] = noise(*CACHE)
    model = make_model(nodes, feeds)
    session = open_heft(model, executor=executor)
    assert_close(session.run(None, feeds), run_onnxruntime(model, feeds))
    assert CACHE_BYTES <= session.explain(feeds)["arena_bytes"] < 1.5 * CACHE_BYTES


@pytest.mark.parametrize("executor", EXECUTORS)
def test_one_plan_serves_shapes_with_and_without_broadcasting(executor):
    nodes = [
        node("Abs", ["x"], ["a"]),
        node("Add", ["a", "z"], ["b"]),
        node("Softsign", ["b"], ["c"]),
        node("Softmax", ["c"], ["y"]),
    ]
    model = make_model(nodes, {"x": (np.float32, ["m", 70]), "z": (np.float32, ["n", 70])})
    session = open_heft(model, executor=executor, optimize=False)
    for m, n in [(2, 2), (1, 3), (3, 1), (1, 1), (1, 2), (3, 3)]:
        feeds = {"x": noise(m, 70), "z": noise(n, 70, seed=1)}
        assert_close(session.run(None, feeds), run_onnxruntime(model, feeds))


# ---- Random graphs ----


def random_updates(seed):
    """Steps on square matrices, most of which could be done in place, with shared inputs."""
    r = random.Random(seed)
    names, nodes = ["x0", "x1"], []
    for index in range(r.randint(1, 10)):
        a, b, c = (r.choice(names[-2:] if r.random() < 0.6 else names) for _ in range(3))
        result = [f"v{index}"]
        choices = [
            node("ScatterND", [a, "rows", "new"], result, reduction=r.choice(["none", "add"])),
            node("ScatterND", [a, "every_row", b], result),
            node("ScatterElements", [a, "places", "new"], result, reduction="add"),
            node("TensorScatter", [a, "column", "starts"], result, axis=1),
            node(r.choice(["Add", "Sub", "Max"]), [a, r.choice([b, "bias"])], result),
            node("Sub", ["bias", a], result),
            node(r.choice(["Sum", "Min", "Mean"]), [a, b, c], result),
            node("Where", ["mask", a, b], result),
            node(r.choice(["Neg", "Tanh", "Relu", "Trilu", "Softmax"]), [a], result),
            node("Transpose", [a], result),
        ]
        nodes.append(r.choice(choices))
        names += result
    outputs = {names[-1], *r.sample(names, r.randint(0, 2))}
    return nodes, sorted(outputs)


def square_feeds(n, seed):
    rng = np.random.default_rng(seed)
    shapes = {"x0": (n, n), "x1": (n, n), "new": (1, n), "column": (n, 1), "bias": (n,)}
    feeds = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    shapes = {"rows": (1, 1), "places": (1, n), "starts": (n,)}
    feeds |= {name: rng.integers(0, n, shape) for name, shape in shapes.items()}
    return feeds | {"every_row": rng.permutation(n)[:, None], "mask": rng.random((n, n)) < 0.5}


def evaluate(nodes, feeds):
    """A model for each node, so that nothing can be done in place."""
    values = dict(feeds)
    for each in nodes:
        given = {name: values[name] for name in each.input}
        session = open_heft(make_model([each], given, opset=24), threads=1)
        (values[each.output[0]],) = session.run(None, given)
    return values


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_random_updates(seed):
    r = random.Random(seed)
    nodes, outputs = random_updates(seed)
    declared = {name: (x.dtype, [None] * x.ndim) for name, x in square_feeds(2, 0).items()}
    model = make_model(nodes, declared, outputs, opset=24)
    options = r.choice([{}, {}, {"optimize": False}, {"force": "reference"}])
    session = open_heft(model, executor=r.choice(EXECUTORS), threads=2, **options)
    for n in r.sample([1, 2, 3, 17, 20, 24], 3):
        feeds = square_feeds(n, seed)
        before = copies(feeds)
        values = evaluate(nodes, before)
        shared = dict(zip(r.sample(outputs, len(outputs)), r.sample(["x0", "x1"], 2), strict=False))
        assert_close(session.run(None, feeds), [values[name] for name in outputs])
        assert_unchanged(feeds, before)
        assert_close(run_bound(session, feeds, shared), [values[name] for name in outputs])
        assert_unchanged(feeds, before, apart_from=shared.values())


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_executors_agree_on_random_graphs_and_leave_the_inputs_alone(seed):
    graph = RandomGraph(seed)
    sessions = [open_heft(graph.model, executor=each) for each in ["linear", "parallel"]]
    for _ in range(3):
        feeds = graph.feeds()
        before = copies(feeds)
        assert_close(*(each.run(None, feeds) for each in sessions))
        assert_unchanged(feeds, before)
