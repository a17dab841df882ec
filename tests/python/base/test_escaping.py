"""Whatever a model's names hold, what heft shows of them is inert, and the names still work."""

import json
import os
import re
import warnings

import numpy as np
import onnx
import pytest
from PIL import Image

import heft
from helpers import assert_close, make_model, node, open_heft

CONTROLS = "\x1b[31m\r\n\t\x07\x7f\x9b\u2028\u202e\u2066"
ESCAPED = r"\x1b[31m\r\n\t\x07\x7f\u009b\u2028\u202e\u2066"
ACTIVE = re.compile("[\0-\t\v-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

# Protobuf takes only UTF-8, so a placeholder is swapped for as many bad bytes afterwards.
PLACEHOLDER, INVALID, INVALID_ESCAPED = "@@@@", b"\xff\xc0\xaf\xe6", r"\xff\xc0\xaf\xe6"


def odd(stem):
    return f"{stem}é{CONTROLS}{PLACEHOLDER}"


def shown(stem):
    return f"{stem}é{ESCAPED}{INVALID_ESCAPED}"


def in_json(stem):
    return f"{stem}é{CONTROLS}" + "\N{REPLACEMENT CHARACTER}" * len(INVALID)


def odd_model(op="Neg", **attributes):
    port = (np.float32, [odd("length")])
    nodes = [node(op, [odd("x")], [odd("y")], name=odd("node"), **attributes)]
    model = make_model(nodes, {odd("x"): port}, {odd("y"): port}, producer_name=odd("maker"))
    onnx.helper.set_model_props(model, {odd("key"): odd("value")})
    return model.SerializeToString().replace(PLACEHOLDER.encode(), INVALID)


@pytest.fixture
def inert(command):
    """Runs the command, and checks all that it prints. Invalid UTF-8 fails to decode."""

    def run(*arguments, status=0):
        result = command(*arguments, status=status, encoding="utf-8")
        text = result.stdout + result.stderr
        assert not ACTIVE.search(text) and "[31m\n" not in text, text
        return result

    return run


def test_inspect_shows_each_kind_of_name(inert, save):
    text = inert("inspect", save(odd_model(odd("Op"), domain=odd("domain"))), status=1).stdout
    for stem in ("x", "y", "length", "node", "maker", "key", "value", "Op", "domain"):
        assert shown(stem) in text, stem


COMMANDS = ["inspect", "verify", "explain", "bench --runs=1 --profile", "tune"]


@pytest.mark.parametrize("words", COMMANDS)
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_each_command_is_inert(inert, save, tmp_path, words, flags):
    model = save(odd_model(), f"model{CONTROLS}.onnx")
    result = inert(*words.split(), model, *flags, "--cache", tmp_path / "store.db")
    assert json.loads(result.stdout) if flags else r"\x1b[31m" in result.stdout + result.stderr


def test_json_keeps_the_value_of_a_name(inert, save):
    report = json.loads(inert("inspect", save(odd_model()), "--json").stdout)
    assert report["inputs"][0]["name"] == in_json("x")
    assert report["metadata"] == {in_json("key"): in_json("value")}


def test_outputs_and_their_files(inert, save, tmp_path):
    arguments = ("run", save(odd_model()), "-i", save(np.float32([2])))
    assert inert(*arguments).stdout == f"{shown('y')}: float [1] = -2\n"
    inert(*arguments, "-o", tmp_path / "out", "--trace", tmp_path / "trace.json")
    (written,) = (tmp_path / "out").iterdir()
    assert not ACTIVE.search(written.name) and np.load(written) == [-2]
    assert not ACTIVE.search((tmp_path / "trace.json").read_text().replace("\x7f", ""))


def test_strings_in_an_output(inert, save):
    model = make_model([node("Identity", ["x"], ["y"])], {"x": (object, [1])})
    arguments = ("run", save(model), "-i", save(np.array([CONTROLS])))
    assert inert(*arguments).stdout == f'y: string [1] = "{ESCAPED}"\n'
    assert json.loads(inert(*arguments, "--json").stdout)["outputs"][0]["values"] == [CONTROLS]


def test_labels_and_the_names_of_pictures(inert, save, tmp_path):
    model = save(make_model([node("Flatten", ["x"], ["y"])], {"x": (np.float32, [1, 3, 1, 1])}))
    labels = save(json.dumps([CONTROLS, "green", "blue"]).encode(), "labels.json")
    folder = tmp_path / "photos"
    folder.mkdir()
    name = CONTROLS + os.fsdecode(INVALID)
    Image.new("RGB", (1, 1), "red").save(folder / f"good{name}.png")
    (folder / f"bad{name}.png").write_bytes(b"oops")

    arguments = ("run", model, folder, "--preprocess", "rescale", "--labels", labels)
    result = inert(*arguments, status=3)
    assert f"good{ESCAPED}{INVALID_ESCAPED}.png\n  100.0%  {ESCAPED} (0)\n" in result.stdout
    assert result.stderr.count(f"bad{ESCAPED}{INVALID_ESCAPED}.png") == 1
    inert(*arguments, "--json", status=3)


def test_the_page_and_the_cost_graph(inert, save, tmp_path):
    page, costs = tmp_path / "page.html", tmp_path / "costs.json"
    inert("explain", save(odd_model()), "--html", page, "--costs", costs)
    data = re.search(r'<script[^>]* id="data"[^>]*>(.*?)</script>', page.read_text(), re.S)[1]
    strings = [json.loads(each) for each in re.findall(r'"(?:[^"\\]|\\.)*"', data)]
    assert any(r"\x1b[31m\r\n" in each for each in strings)
    assert not any(ACTIVE.search(each) for each in strings)
    assert not ACTIVE.search(costs.read_text())
    assert r"\x1b[31m\r\n" in inert("simulate", costs).stdout


def test_an_error_keeps_its_own_lines_and_gains_none():
    with pytest.raises(heft.Error) as caught:
        heft.InferenceSession(odd_model(odd("Op")))
    _, refusal = str(caught.value).split("\n")
    assert shown("Op") in refusal and shown("node") in refusal


@pytest.mark.parametrize("padding", range(3))
def test_a_long_message_is_cut_between_characters(inert, save, padding):
    model = make_model([node("Neg", ["a" * padding + "語" * 5000], ["y"])])
    assert inert("inspect", save(model), status=1).stderr.endswith("語\n")


def test_a_warning_is_escaped(tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        heft.InferenceSession(odd_model(), plan=tmp_path / "\x1b[31m\u202e")
    assert r"\x1b[31m\u202e" in str(caught[0].message)


def test_python_names_feed_and_fetch():
    session = heft.InferenceSession(odd_model())
    (x,), (y,) = session.get_inputs(), session.get_outputs()
    assert x.name == f"xé{CONTROLS}{INVALID_ESCAPED}" and not ACTIVE.search(repr(x))
    assert_close(session.run([y.name], {x.name: np.float32([2])}), [np.float32([-2])])

    target = np.zeros(1, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input(x.name, np.float32([3]))
    binding.bind_ortvalue_output(y.name, heft.OrtValue.ortvalue_from_numpy(target))
    session.run_with_iobinding(binding)
    assert target == [-3]


@pytest.mark.parametrize("value", [None, np.float64([1]), np.float32([[1]]), ["word"], object()])
def test_python_exceptions_are_escaped(value):
    name = f"x{CONTROLS}"
    session = open_heft(make_model([node("Neg", [name], ["y"])], {name: (np.float32, [1])}))
    with pytest.raises(heft.Error) as caught:
        session.run(None, {name: value})
    assert r"x\x1b[31m\r\n" in str(caught.value) and not ACTIVE.search(str(caught.value))
