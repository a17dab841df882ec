"""--samples, and ranges in --dim."""

import json

import numpy as np
import onnx
import pytest

from helpers import make_model, node, noise
from tunable import convolutions, feed, sources

MATRIX = (np.float32, ["rows", "columns"])
ONE_INPUT = make_model([node("Tanh", ["x"], ["y"])], {"x": MATRIX})


def product(first="a", second="b"):
    inputs = {first: (np.float32, [None, None]), second: (np.float32, [None, None])}
    return make_model([node("MatMul", [first, second], ["y"])], inputs)


def write(path, *shape):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".pb":
        onnx.save_tensor(onnx.numpy_helper.from_array(noise(*shape)), path)
    else:
        np.save(path, noise(*shape))


def reports(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def output_shapes(command, save, tmp_path):
    """By the name of each sample, in order."""

    def run(model, *flags):
        plans = reports(command("explain", save(model), "--json", *flags, cwd=tmp_path))
        return [(plan["sample"], plan["steps"][-1]["shapes"][0]) for plan in plans]

    return run


@pytest.mark.parametrize(
    ("text", "sizes"),
    [("8..64", [8, 16, 32, 64]), ("3..20", [3, 6, 12, 20]), ("5..5", [5]), ("0..3", [0, 1, 2, 3])],
)
def test_a_range_doubles_up_to_its_end(command, save, text, sizes):
    result = command("verify", save(ONE_INPUT), "--json", "--dim", f"columns={text}")
    assert [each["sample"] for each in reports(result)] == [f"columns={size}" for size in sizes]


def test_ranges_combine(output_shapes):
    assert output_shapes(ONE_INPUT, "--dim", "rows=1..2", "--dim", "columns=4..7") == [
        (f"rows={rows} columns={columns}", [rows, columns]) for rows in (1, 2) for columns in (4, 7)
    ]


@pytest.mark.parametrize("text", ["8..", "..8", "9..8", "1..2..4", "-1..4", "1x2..4", "1..1e30"])
def test_a_bad_range_is_wrong_usage(command, save, text):
    stderr = command("bench", save(ONE_INPUT), "--dim", f"rows={text}", status=2).stderr
    assert "8..256" in stderr


def test_a_one_input_model_takes_a_file_for_each_sample(output_shapes, tmp_path):
    write(tmp_path / "set/10.pb", 1, 10)
    write(tmp_path / "set/9.npy", 1, 9)
    (tmp_path / "set/notes.txt").write_text("not a sample")
    (tmp_path / "set/._9.npy").write_text("nor this")
    shapes = output_shapes(ONE_INPUT, "--samples", "set/")
    assert shapes == [("set/9.npy", [1, 9]), ("set/10.pb", [1, 10])]


def test_subfolders_have_a_file_named_for_each_input(output_shapes, tmp_path):
    for rows in (2, 3):
        write(tmp_path / f"set/{rows}/in_a.npy", rows, 4)
        write(tmp_path / f"set/{rows}/b.pb", 4, 5)
    model = product("in/a")
    assert output_shapes(model, "--samples", "set") == [("set/2", [2, 5]), ("set/3", [3, 5])]
    assert output_shapes(model, "--samples", "set/3") == [("set/3", [3, 5])]


def test_onnx_test_data_goes_by_position(output_shapes, tmp_path):
    for name, shape in {"input_0": (2, 4), "input_1": (4, 5), "output_0": (2, 5)}.items():
        write(tmp_path / f"test_data_set_0/{name}.pb", *shape)
    shapes = output_shapes(product("input_1", "input_2"), "--samples", ".")
    assert shapes == [("./test_data_set_0", [2, 5])]
    shapes = output_shapes(ONE_INPUT, "--samples", "test_data_set_0")
    assert shapes == [("test_data_set_0", [2, 4])]


def test_an_input_that_samples_lack_is_an_error_unless_it_is_given(
    output_shapes, command, save, tmp_path
):
    write(tmp_path / "set/one/a.npy", 2, 4)
    stderr = command("tune", save(product()), "--samples", "set", cwd=tmp_path, status=1).stderr
    assert "sample 'set/one'" in stderr and "b.npy, b.pb or input_1.pb" in stderr
    write(tmp_path / "b.npy", 4, 6)
    assert output_shapes(product(), "--samples", "set", "-i", "b=b.npy") == [("set/one", [2, 6])]


def test_bad_folders_are_named(command, save, tmp_path):
    def complaint(*flags, status=1):
        result = command("bench", save(ONE_INPUT), "--samples", *flags, cwd=tmp_path, status=status)
        assert result.stdout == ""
        return result.stderr

    assert "cannot read the folder 'absent'" in complaint("absent")
    assert "holds no samples" in complaint(".")
    assert "not both" in complaint(".", "--dim", "rows=1..2", status=2)
    write(tmp_path / "a.npy", 2, 2)
    write(tmp_path / "b.npy", 2)
    assert "sample './b.npy'" in complaint(".")


def test_bench_and_verify_report_on_each_sample(command, save):
    arguments = [save(ONE_INPUT), "--dim", "rows=1..2"]
    results = reports(command("bench", *arguments, "--runs", 2, "--profile", "--json"))
    assert [each["steps"][0]["shapes"][0][0] for each in results] == [1, 2]
    results = reports(command("verify", *arguments, "--json"))
    assert [(each["ok"], each["compared"]) for each in results] == [(True, 1), (True, 1)]
    assert "\nSample rows=2\ny: relative error" in command("verify", *arguments).stdout


def test_tune_covers_a_range(command, save, tmp_path):
    arguments = [save(convolutions()), "--cache", tmp_path / "store.db", "--json"]
    command("tune", *arguments, "--dim", "side=8..32")
    plans = reports(command("explain", *arguments, "--dim", "side=8..32", "--strict", "on"))
    assert [sources(plan) for plan in plans] == [{"cached"}] * 3
    (plan,) = reports(command("explain", *arguments, "-i", save(feed(21)["x"])))
    assert sources(plan) == {"cached"} and "sample" not in plan
