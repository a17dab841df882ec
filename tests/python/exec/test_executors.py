"""Every executor gives the same bits; and what profiles and traces show of a run."""

import json
import random

import numpy as np
import pytest

import heft
from helpers import make_model, node, noise, open_heft
from on_device import GPU
from random_checks import FIRST, SIZES, describe, random_options
from random_graphs import RandomGraph

EXECUTORS = ["linear", "dataflow", "parallel"]

pytestmark = pytest.mark.filterwarnings("ignore:the place rule")


def bits_of(outputs):
    return [(each.shape, each.tobytes()) for each in outputs]


def assert_same_bits(model, all_feeds, **options):
    linear, *others = (open_heft(model, executor=name, threads=2, **options) for name in EXECUTORS)
    for feeds in all_feeds:
        expected = bits_of(linear.run(None, feeds))
        for session in [*others, others[-1]]:
            assert bits_of(session.run(None, feeds)) == expected


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 150))
def test_random_graphs(seed):
    graph = RandomGraph(seed)
    all_feeds = [graph.feeds() for _ in range(SIZES)]
    print(describe(graph.model, all_feeds[0]))
    assert_same_bits(graph.model, all_feeds)
    if seed % 3 == 0:
        options = random_options(random.Random(seed), graph.model) | {"output_device": "cpu"}
        assert_same_bits(graph.model, all_feeds, scheduler="first", **options)


TRAINED = {
    "mnist_cntk": {"Input3": noise(1, 1, 28, 28)},
    "silero_vad": {"input": noise(1, 576), "state": noise(2, 1, 128), "sr": np.array(16000)},
    "gtcrn_stream": {
        "mix": noise(1, 257, 1, 2),
        "conv_cache": noise(2, 1, 16, 16, 33),
        "tra_cache": noise(2, 3, 1, 1, 16),
        "inter_cache": noise(2, 1, 33, 16),
    },
    "ultraface_rfb_320": {"input": noise(1, 3, 240, 320)},
    "magika_standard_v3_3": {"bytes": np.arange(2048, dtype=np.int32)[np.newaxis] % 256},
    "basic_pitch_nmp": {"serving_default_input_2:0": noise(1, 43844, 1)},
}


@pytest.mark.parametrize("name", TRAINED)
@pytest.mark.parametrize("place", ["cpu", f"op:Conv={GPU};cpu"])
def test_trained_models(test_data, name, place):
    path = test_data / "models" / f"{name}.onnx"
    assert_same_bits(path, [TRAINED[name]], devices=f"cpu,{GPU}", place=place)


def diamond():
    nodes = [
        node("Tanh", ["x"], ["a"], 'top "é"'),
        node("Softmax", ["a"], ["b"], "left"),
        node("Exp", ["a"], ["c"], "right"),
        node("Add", ["b", "c"], ["y"], "bottom"),
    ]
    return make_model(nodes, {"x": noise(64, 64)})


@pytest.mark.parametrize("executor", EXECUTORS)
def test_explain_names_the_executor(executor):
    session = open_heft(diamond(), executor=executor)
    assert session.explain({"x": noise(64, 64)})["executor"] == executor


def bars_by_track(path):
    events = json.loads(path.read_text())["traceEvents"]
    names = {each["tid"]: each["args"]["name"] for each in events if each["ph"] == "M"}
    tracks = {name: [] for name in names.values()}
    for each in events:
        if each["ph"] == "X":
            tracks[names[each["tid"]]].append(each)
    return tracks


def test_a_trace_has_every_step_of_every_run(tmp_path):
    path = tmp_path / "trace.json"
    session = open_heft(diamond(), trace=path, executor="parallel", optimize=False)
    assert bars_by_track(path) == {}
    for _ in range(3):
        session.run(None, {"x": noise(64, 64)})
    tracks = bars_by_track(path)
    assert all(name.startswith("thread ") for name in tracks)
    bars = sorted((bar for each in tracks.values() for bar in each), key=lambda bar: bar["ts"])
    nodes = [bar["args"]["node"] for bar in bars]
    assert (len(nodes), nodes[::4], nodes[3::4]) == (12, ['top "é"'] * 3, ["bottom"] * 3)


def test_a_trace_shows_streams_and_copies(tmp_path, command, save):
    path = tmp_path / "trace.json"
    options = ["--devices", f"cpu,{GPU}", "--place", f"node:left={GPU};cpu", "--optimize", "off"]
    command("run", save(diamond()), "-i", f"x={save(noise(64, 64))}", "--trace", path, *options)
    on_stream = bars_by_track(path)[f"{GPU} stream 0"]
    assert [(bar["name"], bar["cat"]) for bar in on_stream] == [
        ("Copy", "copy"),
        ("Softmax", "step"),
        ("Copy", "copy"),
    ]
    assert on_stream[0]["args"]["bytes"] == 64 * 64 * 4
    assert all(bar["dur"] >= 0 for bar in on_stream)


def test_a_trace_that_cannot_be_written_is_an_error(tmp_path):
    with pytest.raises(heft.Error, match=r"trace: cannot write .*missing"):
        open_heft(diamond(), trace=tmp_path / "missing/trace.json")


def test_a_profile_gives_means_and_deviations(command, save):
    arguments = ["--profile", "--runs", 9, "--json", "--optimize", "off"]
    report = json.loads(command("bench", save(diamond()), *arguments).stdout)
    means = {step["op"]: step["mean_us"] for step in report["steps"]}
    assert {each["op"]: each["mean_us"] for each in report["operators"]} == pytest.approx(means)
    assert len(means) == 4
    assert all(each["deviation_us"] > 0 for each in report["steps"] + report["operators"])
