"""Very long and very wide graphs give right answers. The scaling benchmark shows their cost."""

import numpy as np
import pytest

from bench.models.scaling_graphs import GRAPHS, feeds_for
from helpers import assert_close, make_model, node, noise, open_heft, run_heft
from on_device import GPU

# More steps than any of them looks back over.
SIZE = 9000


def only_input(model):
    feeds = feeds_for(model)
    return feeds, feeds["x0"]


@pytest.mark.parametrize("executor", ["linear", "parallel"])
def test_a_long_graph_keeps_values_for_distant_readers(executor):
    model = GRAPHS["skips"](SIZE)
    feeds = {"x0": np.arange(72, dtype=np.float32)[None]}
    session = open_heft(model, executor=executor, threads=2)
    assert_close(session.run(None, feeds), [feeds["x0"]], 0)  # the others cancel in pairs


@pytest.mark.parametrize("executor", ["linear", "parallel"])
def test_a_wide_graph_keeps_all_its_branches(executor):
    model = GRAPHS["fan"](SIZE)
    feeds, x = only_input(model)
    addends = np.frombuffer(b"".join(each.raw_data for each in model.graph.initializer), np.float32)
    assert_close(run_heft(model, feeds, executor=executor, threads=2), [-(x + addends[:, None])], 0)


def test_a_node_answers_for_all_that_it_has_taken_in():
    model = GRAPHS["one_fusion"](1000)
    (step,) = open_heft(model).explain(feeds_for(model))["steps"]
    assert sorted(step["nodes"]) == sorted(each.name for each in model.graph.node)


def test_conditions_that_are_left_to_the_run_still_hold():
    model = GRAPHS["conditions"](1000)
    feeds, x = only_input(model)
    assert_close(run_heft(model, feeds), [x, np.array(True)], 0)


def test_a_long_run_of_views_travels_to_a_device():
    model = GRAPHS["views"](40_001)
    feeds, x = only_input(model)
    assert_close(run_heft(model, feeds, devices=GPU), [-x], 0)


@pytest.mark.parametrize("source", ["input", "on the device", "constant", "few"])
def test_parts_follow_empty_and_unnamed_ones(source):
    unit = 1 if source == "few" else 50
    x, lengths = noise(9 * unit), np.array([0, 2, 0, 0, 3, 1, 0, 3]) * unit
    parts = ["a", "b", "c", "", "", "d", "e", "f"]
    nodes = [node("Split", ["x", "lengths"], parts)]
    nodes += [node("Neg", [part], [f"-{part}"]) for part in parts if part]
    feeds = {"x": x} if source in ("input", "on the device") else {}
    constants = {"lengths": lengths} | ({} if feeds else {"x": x})
    model = make_model(nodes, feeds, [each.output[0] for each in nodes[1:]], constants)
    expected = np.split(-x, np.cumsum(lengths)[:-1])
    devices = GPU if source == "on the device" else "cpu"
    actual = run_heft(model, feeds, devices=devices, optimize=source != "few")
    assert_close(actual, [each for each, part in zip(expected, parts, strict=True) if part], 0)
