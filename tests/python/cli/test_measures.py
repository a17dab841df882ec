"""heft bench and heft verify, and the inputs that they make up."""

import json
import re

import numpy as np
import pytest

from helpers import ROOT, make_model, node, noise

DEMO = ROOT / "examples/demo/model.onnx"
TRAINED = (
    "basic_pitch_nmp gtcrn_stream magika_standard_v3_3 mnist_cntk silero_vad ultraface_rfb_320"
)


def made_up(result):
    return dict(re.findall(r"made up input '(.*)': \w+ (.*)", result.stderr))


def test_bench_reports_times_and_memory(command):
    report = json.loads(command("bench", DEMO, "--runs", 7, "--threads", 1, "--json").stdout)
    assert (report["runs"], report["threads"], report["devices"]) == (7, 1, ["cpu"])
    assert 0 < report["median_us"] <= report["p99_us"]
    assert 0 < report["load_us"] < report["first_answer_us"]
    assert report["cpu_us"] > 0 and report["peak_bytes"] > DEMO.stat().st_size
    assert "over 3 runs" in command("bench", DEMO, "--seconds", 0).stdout


def test_the_profile_gives_steps_and_operators(command, save):
    nodes = [node("MatMul", ["x", "w"], ["h"], "first"), node("MatMul", ["h", "h"], ["y"], "next")]
    model = save(make_model(nodes, {"x": noise(8, 4)}, initializers={"w": noise(4, 8)}))
    arguments = ["bench", model, "--runs", 1, "--profile", "--force", "reference"]
    report = json.loads(command(*arguments, "--json").stdout)
    first, second = report["steps"]
    assert (first["node"], first["shapes"]) == ("first", [[8, 4], [4, 8], [8, 8]])
    assert first["gflops"] * first["us"] * 1e3 == pytest.approx(2 * 8 * 4 * 8)
    (total,) = report["operators"]
    assert (total["calls"], total["us"]) == (2, pytest.approx(first["us"] + second["us"]))
    assert re.search(r"reference +8x4 4x8 -> 8x8 \(first\)", command(*arguments).stdout)


def test_sizes_follow_the_flags_and_the_given_files(command, save):
    matrix = (np.float32, ["batch", "length"])
    model = save(make_model([node("Add", ["a", "b"], ["y"])], {"a": matrix, "b": matrix}))

    def shapes(*flags):
        return made_up(command("bench", model, "--runs", 1, *flags))

    assert shapes("--dim", "length=5") == {"a": "[1, 5]", "b": "[1, 5]"}
    assert shapes("--shape", "b=2x3") == {"a": "[2, 3]", "b": "[2, 3]"}
    assert shapes("-i", f"b={save(noise(4, 6))}") == {"a": "[4, 6]"}
    stderr = command("bench", model, "--dim", "size=5", status=1).stderr
    assert "'size'; the names are 'batch', 'length'" in stderr
    assert "large" in command("bench", model, "--shape", "a=" + "9" * 30 + "x9", status=1).stderr


def test_an_input_without_a_shape_needs_one(command, save):
    model = save(make_model([node("Neg", ["x"], ["y"])], {"x": (np.float32, None)}))
    assert "--shape" in command("bench", model, status=1).stderr
    assert made_up(command("verify", model, "--shape", "2x2")) == {"x": "[2, 2]"}


@pytest.mark.parametrize("name", ["bench", "verify", "tune", "explain"])
def test_a_failure_on_guessed_sizes_says_how_to_set_them(command, save, tmp_path, name):
    inputs = {"x": (np.float32, [1, "width"])}
    model = make_model([node("MatMul", ["x", "w"], ["y"])], inputs, initializers={"w": noise(7, 2)})
    arguments = [name, save(model), "--cache", tmp_path / "store.db"]
    assert "--dim" in command(*arguments, status=1).stderr
    assert "--dim" not in command(*arguments, "--dim", "width=5", status=1).stderr


def test_made_up_indices_fit_their_tables(command, save):
    nodes = [node("Cast", ["x"], ["index"], to=7), node("Gather", ["table", "index"], ["y"])]
    model = make_model(nodes, {"x": (np.uint8, [500])}, initializers={"table": noise(3, 2)})
    assert json.loads(command("verify", save(model), "--json").stdout)["ok"]


@pytest.mark.parametrize("name", TRAINED.split())
def test_trained_models_accept_made_up_inputs(command, test_data, name):
    assert made_up(command("bench", test_data / f"models/{name}.onnx", "--runs", 1))


@pytest.mark.parametrize("name", TRAINED.split())
def test_trained_models_verify_on_made_up_inputs(command, test_data, name):
    assert json.loads(command("verify", test_data / f"models/{name}.onnx", "--json").stdout)["ok"]


@pytest.mark.parametrize(("shape", "is_signal"), [((1, 1, 64), True), ((1, 1, 8, 8), False)])
def test_only_a_made_up_signal_has_negative_values(command, save, shape, is_signal):
    """The profile shows NonZero's count. Padding keeps the last step from being empty."""
    nodes = [
        node("Conv", ["x", "w"], ["filtered"]),
        node("Less", ["filtered", "zero"], ["is_negative"]),
        node("NonZero", ["is_negative"], ["places"]),
        node("Pad", ["places", "pads"], ["y"]),
    ]
    weights = np.ones((1,) * len(shape), np.float32)
    constants = {"w": weights, "zero": np.float32(0), "pads": np.array([0, 0, 0, 1])}
    model = save(make_model(nodes, {"x": (np.float32, shape)}, initializers=constants))
    report = json.loads(command("bench", model, "--runs", 1, "--profile", "--json").stdout)
    _, negatives = report["steps"][-1]["shapes"][0]
    assert (negatives > 0) == is_signal


def test_verify_passes_a_right_plan(command):
    report = json.loads(command("verify", DEMO, "--dim", "batch=2", "--json").stdout)
    assert report["ok"] and report["compared"] > 3
    assert report["first_difference"] is None


def test_verify_names_the_first_node_that_differs(command, save):
    """With no error allowed, the product's rounding counts as a difference."""
    nodes = [
        node("Neg", ["x"], ["a"], "exact"),
        node("MatMul", ["a", "w"], ["b"], "rounded"),
        node("Softmax", ["b"], ["y"], "later"),
    ]
    model = save(make_model(nodes, {"x": noise(16, 900)}, initializers={"w": noise(900, 64)}))
    report = json.loads(command("verify", model, "--max-error", 0, "--json", status=1).stdout)
    assert not report["ok"]
    assert (report["first_difference"]["node"], report["first_difference"]["value"]) == (
        "rounded",
        "b",
    )
    assert "node 'rounded'" in command("verify", model, "--max-error", 0, status=1).stdout


@pytest.mark.parametrize("seed", [{}, {"seed": 3.0}])
def test_verify_draws_the_same_numbers_in_both_runs(command, save, seed):
    nodes = [
        node("RandomNormalLike", ["x"], ["first"], **seed),
        node("RandomUniformLike", ["x"], ["second"], **seed),
        node("Mul", ["second", "x"], ["scaled"]),
        node("Add", ["scaled", "first"], ["y"]),
    ]
    model = save(make_model(nodes, {"x": (np.float32, ["n"])}))
    assert command("verify", model, "--dim", "n=8..32").stdout.count("compute agree") == 3
