"""The heft command on tensors: usage, run, and what it says of bad files and inputs."""

import io
import json
import resource
import signal

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from helpers import ROOT, assert_close, make_model, node, noise

DEMO = ROOT / "examples/demo/model.onnx"
IMAGE = noise(1, 3, 48, 48)


def copier(like, *outputs, source="x"):
    nodes = [node("Identity", [source], [name]) for name in outputs or ["y"]]
    return make_model(nodes, {source: like}, outputs or ["y"])


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["run", "inspect", "bench", "verify"])
def test_help_lists_the_commands_and_the_options(command, name):
    assert name in command("--help").stdout
    text = command(name, "--help").stdout
    assert all(flag in text for flag in ("--json", "--threads", "--spin-us"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "usage"),
        (["walk"], "'walk'; expected one of run,"),
        (["run"], "usage: heft run MODEL"),
        (["inspect", DEMO, "extra"], "'extra'"),
        (["run", DEMO, "--fast"], "unknown flag '--fast'"),
        (["run", DEMO, "-i"], "needs a value"),
        (["run", DEMO, "--json=yes"], "takes no value"),
        (["run", DEMO, "--threads", "many"], "'many'"),
        (["run", DEMO, "--isa=mmx"], "generic"),
        (["run", DEMO, "--top", "1"], "for pictures"),
        (["run", DEMO, "a.png", "--top", "0"], "from 1"),
        (["bench", DEMO, "--seconds", "nan"], "expected a number"),
        (["bench", DEMO, "--dim", "batch=-1"], "length=128"),
        (["bench", DEMO, "--shape", "image=1x3x"], "1x3x224x224"),
    ],
)
def test_wrong_usage_has_status_2(command, arguments, message):
    result = command(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
BAD_MODELS = {
    "empty": (b"", "empty"),
    "truncated": (DEMO.read_bytes()[:5000], "truncated"),
    "pointer": (POINTER, "Git LFS"),
    "page": (b"<!DOCTYPE html><html>Not found</html>", "ONNX"),
    "picture": ((DEMO.parent / "pictures/star.png").read_bytes(), "ONNX"),
}


@pytest.mark.parametrize("name", ["run", "inspect", "bench", "verify"])
@pytest.mark.parametrize(("content", "message"), BAD_MODELS.values(), ids=BAD_MODELS)
def test_a_bad_model_is_named_with_its_fault(command, save, name, content, message):
    path = save(content)
    stderr = command(name, path, status=1).stderr
    assert str(path) in stderr
    assert message in stderr.replace(str(path), "")


def test_a_missing_file_or_a_folder_is_refused(command, tmp_path):
    assert "none.onnx': No such file" in command("run", "none.onnx", status=1).stderr
    assert "none.npy': No such file" in command("run", DEMO, "-i", "none.npy", status=1).stderr
    assert str(tmp_path) in command("run", tmp_path, status=1).stderr


def test_an_unknown_operator_is_named(command, save):
    model = make_model([node("Fold", ["x"], ["y"], "step", domain="org.paper")], {"x": IMAGE})
    stderr = command("run", save(model), status=1).stderr
    assert "Fold(float) of domain org.paper, opset 1, in node 'step'" in stderr


GOOD = npy_bytes(IMAGE)
BAD_INPUTS = {
    "type": (npy_bytes(IMAGE.astype(float)), "type double; expected float"),
    "shape": (npy_bytes(IMAGE[:, :2]), "[1, 2, 48, 48]; expected [batch, 3, 48, 48]"),
    "rank": (npy_bytes(IMAGE[0]), "[3, 48, 48]; expected [batch, 3, 48, 48]"),
    "empty": (b"", "empty; expected a NumPy"),
    "text": (b"1, 2, 3", "expected a NumPy"),
    "short header": (GOOD[:40], "header is truncated"),
    "short data": (GOOD[:-1], "6911 of the 6912 elements"),
    "version": (GOOD[:6] + b"\x04" + GOOD[7:], "version 4"),
    "objects": (npy_bytes(np.array([None])), "'|O'"),
    "records": (npy_bytes(np.zeros(1, "f4,f4")), "records"),
    "negative": (GOOD.replace(b"(1, 3", b"(-1,3"), "malformed shape"),
    "huge": (GOOD.replace(b"48), }" + b" " * 20, b"9" * 22 + b"), }"), "large"),
    "axes": (npy_bytes(np.zeros((1,) * 11)), "more than 10 axes"),
    "NUL": (npy_bytes(np.array(["a\0b"])), "NUL"),
}


@pytest.mark.parametrize(("content", "message"), BAD_INPUTS.values(), ids=BAD_INPUTS)
def test_a_bad_input_is_refused(command, save, content, message):
    path = save(content, "in.npy")
    assert message in command("run", DEMO, "-i", path, status=1).stderr.replace(str(path), "")


def test_a_path_may_hold_an_equals_sign(command, save):
    expected = command("run", DEMO, "-i", save(IMAGE)).stdout
    path = save(IMAGE, "rate=0.1.npy")
    for word in path, f"image={path}":
        assert command("run", DEMO, "-i", word).stdout == expected


def test_a_wrong_or_missing_name_is_refused(command, save):
    stderr = command("run", DEMO, "-i", f"photo={save(IMAGE)}", status=1).stderr
    assert "no input named 'photo'; its inputs are: 'image'" in stderr
    assert "'image'" in command("run", DEMO, status=1).stderr


def test_a_damaged_tensor_proto_is_refused(command, save):
    path = save(numpy_helper.from_array(IMAGE).SerializeToString()[:100], "in.pb")
    assert "in.pb" in command("run", DEMO, "-i", path, status=1).stderr


ARRAYS = {
    **{code: (noise(2, 3) * 9).astype(np.int8).astype(code) for code in "?bhilBHILefdFD"},
    "fortran": np.asfortranarray(noise(2, 3, 4)),
    "big-endian": noise(5).astype(">f8"),
    "big-endian complex": (noise(3) * 1j + 2).astype(">c8"),
    "scalar": np.array(7),
    "empty": noise(0, 4),
    "strings": np.asfortranarray(np.array([["naïve", ""], ["日本", "\N{GRINNING FACE}"]], ">U5")),
}


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_arrays_pass_through_npy_files(command, save, tmp_path, array):
    expected = array.astype(array.dtype.newbyteorder("="))
    model = save(copier((object if array.dtype.kind == "U" else expected.dtype, None)))
    for version in (1, 2, 3):
        command("run", model, "-i", save(npy_bytes(array, (version, 0)), "x.npy"), "-o", tmp_path)
        assert_close(np.load(tmp_path / "y.npy"), expected, 0)


@pytest.mark.parametrize(("name", "wide"), [("bfloat16", np.float32), ("int4", np.int8)])
def test_types_that_numpy_lacks_come_in_pb_files_and_leave_widened(
    command, save, tmp_path, name, wide
):
    x = np.array([-3, 0, 7]).astype(getattr(ml_dtypes, name))
    command("run", save(copier(x)), "-i", save(numpy_helper.from_array(x), "x.pb"), "-o", tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), x.astype(wide), 0)


def test_values_are_printed(command, save):
    x = np.array([[1.5, np.nan]], np.float32)
    arguments = ["run", save(copier(x, source="a/b=c:0")), f"--input=a/b=c:0={save(x, 'k=v.npy')}"]
    assert command(*arguments).stdout == "y: float [1, 2] = 1.5 nan\n"
    expected = {"name": "y", "type": "float", "shape": [1, 2], "values": [1.5, None]}
    assert json.loads(command(*arguments, "--json").stdout) == {"outputs": [expected]}


def test_a_name_never_decides_the_folder(command, save, tmp_path):
    names = ["../up", f"{tmp_path}/absolute", "a/b", "a_b", "..", "call:0", "n" * 300]
    folder = tmp_path / "new/out"
    result = command("run", save(copier(IMAGE, *names)), "-i", save(IMAGE), "-o", folder, "--json")
    files = [output["file"] for output in json.loads(result.stdout)["outputs"]]
    assert sorted(files) == sorted(map(str, folder.iterdir()))
    assert {"a_b.npy", "a_b-2.npy", "call:0.npy"} < {path.name for path in folder.iterdir()}
    assert len(list(tmp_path.rglob("*.npy"))) == len(names) + 1


def test_names_that_clash_once_made_safe(command, save, tmp_path):
    files = {
        "a_b-2": "a_b-2.npy",
        "a/b": "a_b.npy",
        "a\\b": "a_b-3.npy",
        "a\nb": "a_b-4.npy",
        "a_b-3": "a_b-3-2.npy",
        "x" + "é" * 150 + "1": "x" + "é" * 99 + ".npy",
        "x" + "é" * 150 + "2": "x" + "é" * 99 + "-2.npy",
        "not UTF-8: ??": "not UTF-8: \ufffd\ufffd.npy",
    }
    model = copier(IMAGE, *files).SerializeToString().replace(b": ??", b": \xff\xc3")
    folder = tmp_path / "out"
    result = command("run", save(model), "-i", save(IMAGE), "-o", folder, "--json")
    reported = [output["file"] for output in json.loads(result.stdout)["outputs"]]
    assert reported == [str(folder / name) for name in files.values()]
    assert {path.name for path in folder.iterdir()} == set(files.values())


def test_a_sequence_is_saved_part_by_part(command, save, tmp_path):
    model = make_model([node("SplitToSequence", ["x"], ["y"], axis=1)], {"x": IMAGE})
    command("run", save(model), "-i", save(IMAGE), "-o", tmp_path)
    assert_close([np.load(tmp_path / f"y.{i}.npy") for i in range(3)], np.split(IMAGE, 3, 1), 0)


def test_a_failed_write_leaves_the_folder_as_it_was(command, save, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    nodes = [node("Shape", ["x"], ["small"]), node("Neg", ["x"], ["large"])]
    model = save(make_model(nodes, {"x": IMAGE}, ["small", "large"]))
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "small.npy").write_text("old")
    result = command(
        "run", model, "-i", save(IMAGE), "-o", folder, status=1, preexec_fn=limit_file_size
    )
    assert "large.npy" in result.stderr
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


def test_inspect_describes_a_model(command):
    assert "image: tensor(float) [batch, 3, 48, 48]" in command("inspect", DEMO).stdout
    report = json.loads(command("inspect", DEMO, "--json").stdout)
    assert [port["shape"] for port in report["outputs"]] == [["batch", 5]]
    assert report["operators"]["Conv"] == sum(
        n.op_type == "Conv" for n in onnx.load(DEMO).graph.node
    )
    assert report["unsupported"] == []


def test_inspect_lists_every_refusal(command, save):
    nodes = [
        node("Fold", ["x", "n"], ["a"], "first", domain="org.paper"),
        node("Relu", ["a"], ["b"]),
        node("Fold", ["x"], ["c"], "second", domain="org.paper"),
        node("Tear", ["b", "c"], ["y"], "third"),
    ]
    model = save(make_model(nodes, {"x": IMAGE, "n": np.array(1)}, opset={"": 17, "org.paper": 3}))
    report = json.loads(command("inspect", model, "--json", status=1).stdout)
    assert [list(refusal.values())[:5] for refusal in report["unsupported"]] == [
        ["first", "Fold", "org.paper", 3, ["float", "int64"]],
        ["second", "Fold", "org.paper", 3, ["float"]],
        ["third", "Tear", "ai.onnx", 17, [None, None]],
    ]
    text = command("inspect", model, status=1).stdout
    assert "node 'first': Fold(float, int64) of domain org.paper, opset 3" in text
    assert "node 'third'" in text
