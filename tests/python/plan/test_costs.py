"""Placement by costs on real devices, and the cost graphs that `heft explain` writes."""

import json
import random

import numpy as np
import pytest

from helpers import assert_close, make_model, node, noise, open_heft, run_heft
from on_device import GPU, devices_by_step
from random_checks import describe, differences
from random_graphs import RandomGraph

BOTH = f"cpu,{GPU}"
FEEDS = {"x": noise(1, 8, 16, 16)}


def branches():
    nodes = [
        node("Conv", ["x", "w"], ["a"], "left", pads=[1] * 4),
        node("Hardmax", ["x"], ["b"], 'right "é"'),
        node("Reshape", ["b", "shape"], ["c"], "view"),
        node("Mul", ["a", "c"], ["d"], "join"),
        node("Tanh", ["d"], ["y"], "last"),
    ]
    weights = {"w": noise(8, 8, 3, 3), "shape": np.array([1, 8, 16, 16])}
    return make_model(nodes, FEEDS, initializers=weights)


@pytest.fixture
def costs_of(command, save, tmp_path):
    def write(model, *options):
        path = tmp_path / "costs.json"
        plan = command("explain", save(model), "--costs", path, "--json", *options).stdout
        return json.loads(plan), json.loads(path.read_text()), path

    return write


def test_the_cost_graph_is_the_models(costs_of):
    _, graph, _ = costs_of(branches(), "--devices", BOTH, "--threads", 2)
    names = [each["name"] for each in graph["processors"]]
    assert names == ["cpu", GPU, "cpu, first half", "cpu, second half"]
    can_run = {
        task["name"]: [cost is not None for cost in task["costs"]] for task in graph["tasks"]
    }
    assert can_run == {
        "Conv left": [True, True, True, True],
        'Hardmax right "é"': [True, False, True, True],
        "Mul join": [True, True, False, False],
        "Tanh last": [True, True, False, False],
    }
    assert graph["tasks"][0]["resident_bytes"] == 8 * 8 * 3 * 3 * 4
    readers = {each["name"]: each.get("readers", []) for each in graph["data"]}
    assert readers == {"x": [1, 2], "a": [3], "b": [3], "d": [4], "y": []}


def test_fused_nodes_share_their_steps_time(costs_of):
    plan, graph, _ = costs_of(branches(), "--devices", GPU)
    steps = [step for step in plan["steps"] if step["device"] == GPU and step["op"] != "Copy"]
    assert "Chain" in [step["op"] for step in steps]
    shares = [task["costs"][1] for task in graph["tasks"] if task["costs"][1] is not None]
    assert len(shares) == 3 and min(shares) > 0
    assert sum(shares) == pytest.approx(sum(step["us"] for step in steps))


def test_simulating_one_processor_gives_the_prediction(costs_of, command):
    plan, _, path = costs_of(branches(), "--threads", 1, "--tune", "off")
    makespan = json.loads(command("simulate", path, "--json").stdout)["makespan"]
    assert makespan == pytest.approx(plan["predicted_us"])


def test_a_look_up_costs_the_same_in_a_larger_table():
    def predicted(rows):
        feeds = {"ids": np.arange(8)}
        model = make_model(
            [node("Gather", ["t", "ids"], ["y"])], feeds, None, {"t": noise(rows, 16)}
        )
        return open_heft(model).explain(feeds)["predicted_us"]

    assert predicted(10_000) == predicted(10)


def test_a_small_model_is_not_worth_its_copies():
    steps = devices_by_step(open_heft(branches(), devices=f"{GPU},cpu").explain(FEEDS))
    assert {device for _, device in steps} == {"cpu"}


def test_tuning_measures_every_device_and_link(tmp_path, command):
    options = {"devices": BOTH, "cache": tmp_path / "store.db", "deny": "clblast", "threads": 1}
    model = make_model([node("Softmax", ["x"], ["a"]), node("Hardmax", ["a"], ["y"])], FEEDS)
    open_heft(model, **options).tune(FEEDS)
    lines = command("cache", "export", "--cache", options["cache"]).stdout.splitlines()[1:]
    rows = [line.split("\t") for line in lines if line.startswith("measurement")]
    assert {(row[1].split("(")[0], row[6]) for row in rows} == {
        ("Softmax", "simd"),
        ("Hardmax", "simd"),
        ("Softmax", "gpu"),
        ("upload", "device"),
        ("download", "device"),
        ("wake-up", "device"),
    }
    session = open_heft(model, **options)
    assert session.tune(FEEDS)["measured"] == 0
    assert {step["source"] for step in session.explain(FEEDS)["steps"]} == {"cached"}
    assert_close(session.run(None, FEEDS), run_heft(model, FEEDS))
    pruned = json.loads(command("cache", "prune", "--cache", options["cache"], "--json").stdout)
    assert (pruned["measurements"], pruned["winners"]) == (0, 0)


@pytest.mark.filterwarnings("ignore:the place rule")
@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_with_some_nodes_left_to_the_scheduler(seed):
    graph, choices = RandomGraph(seed), random.Random(seed)
    pinned = [each.name for each in graph.model.graph.node if choices.random() < 0.3]
    session = open_heft(
        graph.model,
        devices=BOTH,
        place=";".join(f"node:{name}={GPU}" for name in pinned) or None,
        scheduler=choices.choice(["best", "heft", "peft", "cpop", "spread"]),
        executor=choices.choice(["auto", "linear", "parallel"]),
    )
    feeds = graph.feeds()
    expected = run_heft(graph.model, feeds, optimize=False, force="reference")
    assert not differences(session.run(None, feeds), expected), describe(graph.model, feeds)
