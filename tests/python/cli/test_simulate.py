"""heft simulate: published answers, what each real cost does to a placement, and bad files."""

import json
import math
import re

import pytest

from cost_graphs import ARABNEJAD, GAP, TOPCUOGLU, card, line, on_gpu_or_cpu, textbook
from helpers import ROOT

SCHEDULERS = ["best", "heft", "peft", "cpop", "spread", "first"]


def places(report):
    return [entry["processor"] for entry in report["schedule"]]


@pytest.fixture
def simulate(command, save):
    def run(graph, scheduler="best"):
        path = save(json.dumps(graph).encode(), "graph.json")
        result = command("simulate", path, "--scheduler", scheduler, "--json")
        assert result.stderr == ""
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize(
    ("graph", "makespans"),
    [
        (TOPCUOGLU, {"heft": 80, "cpop": 86, "peft": 85, "first": 127, "best": 73}),
        (ARABNEJAD, {"heft": 133, "cpop": 167, "peft": 122, "first": 209, "best": 113}),
        (GAP, {"heft": 17, "best": 17}),
    ],
)
def test_known_makespans(simulate, graph, makespans):
    assert {name: simulate(graph, name)["makespan"] for name in makespans} == makespans


def test_each_example_is_a_cost_graph_as_it_stands(simulate, command, test_data):
    path = test_data / "schedule-examples.json"
    for example in json.loads(path.read_text())["examples"]:
        assert simulate(example)["makespan"] == example["expected"]["optimum"]["makespan"]
    assert "examples, not one cost graph" in command("simulate", path, status=1).stderr


def test_the_report_of_a_filled_gap(simulate):
    times = [(1, 0, 2), (2, 5, 9), (1, 12, 17), (1, 2, 5)]
    assert simulate(GAP, "heft") == {
        "scheduler": "heft",
        "makespan": 17,
        "schedule": [
            {"task": task, "processor": processor, "start": start, "finish": finish}
            for task, (processor, start, finish) in enumerate(times, 1)
        ],
        "copies": [],
        "critical_path": [1, 2, 3],
    }


def test_spread_places_first_the_task_that_cares_most(simulate):
    graph = textbook([[10, 11], [2, 14]])
    assert (simulate(graph, "heft")["makespan"], simulate(graph, "spread")["makespan"]) == (12, 11)
    # With no deviation, the mean alone decides.
    assert places(simulate(textbook([[0.1] * 3, [0.7] * 3, [0.3] * 3]), "spread")) == [3, 1, 2]


@pytest.mark.parametrize("sequential", [False, True])
def test_a_line_spreads_out_only_under_cheap_copies(simulate, sequential):
    costs = [[1, 10], [10, 1], [1, 10]]
    assert places(simulate(line(costs, 1, sequential=sequential))) == [1, 2, 1]
    assert places(simulate(line(costs, 50, sequential=sequential))) == [2, 2, 2]


@pytest.mark.parametrize("sequential", [False, True])
def test_regions_move_only_where_they_pay_for_their_copies(simulate, sequential):
    # No one task gains by moving. The 10 before the unsupported one do not together; the 200 do.
    graph = line([[9, 10]] * 10 + [[None, 10]] + [[9, 10]] * 200, 20, sequential=sequential)
    report = simulate(graph)
    assert places(report) == [2] * 11 + [1] * 200
    assert (report["makespan"], len(report["copies"])) == (110 + 20 + 1800 + 20, 2)
    assert simulate(graph, "heft")["makespan"] == 2110
    assert len(simulate(graph, "first")["copies"]) == 4


def test_a_datum_is_copied_once_to_each_memory_through_the_host(simulate):
    fast = {"latency": 1, "bandwidth": 100}
    slow = {"latency": 2, "bandwidth": 10}
    graph = textbook(
        [[5, None, None], [None, 1, None], [None, 1, None], [None, None, 1]],
        data=[{"producer": 1, "readers": [2, 3, 4], "bytes": 200, "destination": 1}],
        memories=[{}] + [{"upload": fast, "download": slow}] * 2,
        processors=[{"memory": 2}, {"memory": 3}, {"memory": 1, "wake_up": 10}],
    )
    report = simulate(graph)
    assert report["copies"] == [
        {"datum": 1, "from": 2, "to": 1, "start": 5, "finish": 27},
        {"datum": 1, "from": 1, "to": 3, "start": 27, "finish": 30},
    ]
    assert (report["makespan"], report["critical_path"]) == (27 + 10 + 1, [1, 4])


@pytest.mark.parametrize(("take_turns", "makespan"), [(False, 11), (True, 31)])
def test_copies_on_one_link_may_take_turns(simulate, take_turns, makespan):
    data = [{"home": 1, "readers": [1]}] * 3
    graph = on_gpu_or_cpu([[1, None]], data, 10, copies_take_turns=take_turns)
    assert simulate(graph)["makespan"] == makespan


@pytest.mark.parametrize(("on_half", "block_time"), [(13, 10 + 13), (21, 10 + 10 + 10)])
def test_branches_share_the_cores_where_that_is_faster(simulate, on_half, block_time):
    edges = [
        (3 * block + parent, 3 * block + child, 0)
        for block in range(12)
        for parent, child in [(1, 2), (1, 3), (2, 4), (3, 4)]
    ]
    processors = [{"resources": cores} for cores in ([1, 2], [1], [2])]
    graph = textbook([[10, on_half, on_half]] * 37, edges, processors=processors)
    assert simulate(graph)["makespan"] == 12 * block_time + 10


def with_weights(graph, sizes, capacity):
    graph["memories"][1]["capacity"] = capacity
    for task, size in zip(graph["tasks"], sizes, strict=True):
        task["resident_bytes"] = size
    return graph


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_room_is_kept_for_a_task_that_has_no_other_place(simulate, scheduler):
    graph = with_weights(line([[1, 100], [1, None]], 1), [6, 6], 10)
    assert places(simulate(graph, scheduler)) == [2, 1]


def test_a_full_memory_goes_to_the_tasks_that_gain_most(simulate):
    graph = line([[9, 10]] * 100 + [[1, 10]] * 100, 20, sequential=True)
    assert places(simulate(with_weights(graph, [1] * 200, 100))) == [2] * 100 + [1] * 100


def test_a_graph_may_be_empty_or_out_of_order(simulate):
    assert simulate({"processors": ["P1"], "tasks": []})["makespan"] == 0
    backwards = TOPCUOGLU | {"tasks": TOPCUOGLU["tasks"][::-1], "version": 1}
    assert simulate(backwards) == simulate(TOPCUOGLU)


def test_the_documented_example_prints_the_documented_table(command):
    page = (ROOT / "docs/formats.md").read_text().partition("## Cost graphs")[2]
    graph, table = re.search(
        r"```json\n(.*?)```.*?heft simulate \S+\n(.*?)```", page, re.S
    ).groups()
    result = command("simulate", "-", input=graph)
    assert (result.stdout, result.stderr) == (table, "")


def test_a_byte_order_mark_is_skipped_and_a_strange_key_is_named(command, save):
    text = json.dumps(GAP | {"sequental": True})
    result = command("simulate", save(text.encode("utf-8-sig"), "graph.json"))
    assert result.stdout.startswith("Makespan 17 by best")
    assert 'unknown key "sequental"' in result.stderr


def test_an_unknown_scheduler_is_wrong_usage(command):
    assert "best, heft, peft" in command("simulate", "-", "--scheduler=fast", status=2).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b'{"tasks": [', "line 1, column 11"),
        (json.dumps(GAP).encode("utf-16"), "UTF-16"),
        ([], "the cost graph is a list of 0; expected an object"),
        ({"examples": [GAP, GAP]}, "a list of 2 examples"),
        (GAP | {"version": 2}, "version is 2; expected 1"),
        ({"tasks": []}, "processors is missing"),
        (GAP | {"processors": []}, "processors is empty"),
        (GAP | {"processors": ["P1", 2]}, "entry 2 of processors: it is 2"),
        (GAP | {"processors": ["P1", {"memory": 2}]}, "memory is 2; expected the number of a"),
        (GAP | {"processors": ["P1", {"resources": [65]}]}, "from 1 to 64"),
        (GAP | {"processors": ["P1"]}, "one for each processor, which makes 1"),
        (GAP | {"tasks": [{"id": 1, "costs": [1, 1]}] * 4}, "another task has the id 1"),
        (GAP | {"tasks": [{"id": 0, "costs": [1, 1]}]}, "id is 0"),
        (GAP | {"sequential": "yes"}, "true or false"),
        (GAP | {"memories": [card(1)]}, "the first memory is the host's"),
        (GAP | {"memories": [{}, {}]}, "upload is missing"),
        (GAP | {"memories": [{}, card(1, upload={"bandwidth": 0})]}, "bandwidth is 0"),
        (GAP | {"data": [{"readers": [1]}]}, "either a producer or a home"),
        (GAP | {"data": [{"home": 1, "bytes": 0.5}]}, "bytes is 0.5"),
        (textbook([[1], [-2]]), "entry 2 of tasks: a cost is -2"),
        (textbook([["3"]]), 'a cost is the text "3"'),
        (textbook([[1e300]]), "task 1: its cost is 1e+300"),
        (textbook([[math.nan]]), "expected a cost graph in JSON"),
        (textbook([[1, 1], [None, None]]), "task 2: it can run on no processor"),
        (textbook([[1], [1]], [(1, 2, -1)]), "entry 1 of edges: cost is -1"),
        (textbook([[1], [1]], [(1, 3, 1)]), '"to" is 3; expected the number of a task'),
        (textbook([[1]], [(1, 1, 1)]), "cycle: task 1 needs task 1"),
        (
            textbook([[1]] * 4, [(2, 1, 0), (2, 3, 0), (3, 4, 0), (4, 2, 0)]),
            "cycle: task 2 needs task 4, which needs task 3, which needs task 2",
        ),
        (
            with_weights(line([[1, None]] * 2, 1), [6, 6], 10),
            "the 6 of task 2; memory 2 (card) has a capacity of 10",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(command, save, content, message):
    path = save(content if isinstance(content, bytes) else json.dumps(content).encode(), "bad.json")
    result = command("simulate", path, status=1)
    assert result.stdout == ""
    assert message in result.stderr
    assert "bad.json" in result.stderr
