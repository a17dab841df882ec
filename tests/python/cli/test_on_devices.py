"""The commands, with --devices opencl."""

import json

import numpy as np
import pytest
from PIL import Image

from helpers import make_model, node, noise
from on_device import GPU

ON_GPU = ["--devices", "opencl"]


@pytest.fixture
def model(save):
    nodes = [
        node("MatMul", ["x", "w"], ["h"], "product"),
        node("Hardmax", ["h"], ["best"], "choice"),
        node("Softmax", ["h"], ["y"], "shares"),
    ]
    return save(make_model(nodes, {"x": noise(24, 16)}, ["y", "best"], {"w": noise(16, 8)}))


def test_verify_compares_the_values_on_the_device(command, model):
    flags = [*ON_GPU, "--place", "op:MatMul=opencl"]
    result = command("verify", model, *flags, "--json")
    report = json.loads(result.stdout)
    assert report["ok"] and report["compared"] == 3 and "rule" not in result.stderr
    exact = command("verify", model, *flags, "--max-error", 0, status=1).stdout
    assert "from node 'product' (MatMul, gpu/" in exact


def test_bench_names_the_device_and_profiles_copies(command, model):
    arguments = ["bench", model, *ON_GPU, "--runs", 3, "--profile"]
    report = json.loads(command(*arguments, "--json").stdout)
    assert report["devices"] == [GPU, "cpu"] and report["copies_us"] > 0
    engines = {step["op"]: step["kernel"].split("/")[0] for step in report["steps"]}
    assert engines == {"Copy": "device", "MatMul": "gpu", "Hardmax": "simd", "Softmax": "gpu"}
    assert f"device        {GPU}: " in command(*arguments).stdout


def test_explain_shows_devices_and_copies(command, model):
    text = command("explain", model, *ON_GPU).stdout
    assert f"-> 24x8 on {GPU} (product)" in text and "-> 24x8 (choice)" in text
    assert f"moves 768 bytes: 'h' is on {GPU}, and Hardmax reads it on cpu" in text


@pytest.mark.parametrize(
    ("devices", "rows", "size"), [("opencl", "n", 8), ("opencl", "other", 1), ("cpu", "n", 1)]
)
def test_pictures_are_batched_for_a_gpu(command, save, tmp_path, devices, rows, size):
    ports = {"x": (np.float32, ["n", 3, 4, 4])}, {"y": (np.float32, [rows, 3, 4, 4])}
    model = save(make_model([node("Relu", ["x"], ["y"])], *ports))
    Image.new("RGB", (5, 5)).save(tmp_path / "black.png")
    flags = ["--preprocess", "resize(4x4), rescale", "--devices", devices, "--json"]
    report = json.loads(command("explain", model, tmp_path, *flags).stdout)
    assert report["stages"][2]["size"] == size


def test_commands_that_read_outputs_need_them_on_the_host(command, model, save):
    flags = ["--output-device", GPU, "-i", f"x={save(noise(24, 16))}"]
    for name in ["run", "verify"]:
        assert "must be on the host" in command(name, model, *flags, status=2).stderr
    assert "over 1 run" in command("bench", model, *flags, "--runs", 1).stdout


def test_a_second_process_measures_and_compiles_nothing(command, model, tmp_path):
    store = tmp_path / "store.db"
    flags = [*ON_GPU, "--cache", store, "--deny", "clblast", "--json"]

    def compiled():
        files = (tmp_path / "store.db.kernels").iterdir()
        return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}

    first = json.loads(command("tune", model, *flags).stdout)
    assert first["measured"] > 0 and not first["failures"] and not first["unmeasured"]
    kept = compiled()
    second = json.loads(command("tune", model, *flags).stdout)
    assert (second["measured"], second["reused"]) == (0, first["measured"])
    steps = json.loads(command("explain", model, *flags, "--strict", "on").stdout)["steps"]
    (product,) = (step for step in steps if step["op"] == "MatMul")
    assert (product["device"], product["source"]) == (GPU, "cached")
    assert kept and compiled() == kept
