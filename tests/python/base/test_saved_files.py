"""Files as people save them read the same as clean ones, or are refused with the cause."""

import io
import json

import numpy as np
import pytest

from heft import Pipeline
from helpers import ROOT, assert_close, make_model, node, noise

DEMO = ROOT / "examples/demo"
STAR = DEMO / "pictures/star.png"

# ---- .npy ----


def typed(code):
    if code in "SU":
        words = ["a", "", "bcd"] if code == "S" else ["naïve", "", "日本"]
        return np.resize(np.array(words, code), (2, 3, 4))
    numbers = np.abs(noise(2, 3, 4) * 30).astype(np.int8) + (1j if code in "FD" else 0)
    return numbers.astype(code)


def npy_variants():
    """Each file's bytes, with the array that it holds."""
    for code in "?bhilBHILefdFDSU":
        array = typed(code)
        expected = array.astype(str) if code == "S" else array
        for byte_order in "<>":
            for order in "CF":
                stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
                for version in (1, 2, 3):
                    stream = io.BytesIO()
                    np.lib.format.write_array(stream, stored, (version, 0))
                    yield stream.getvalue(), expected


def test_every_npy_variant_is_an_input(command, save, tmp_path):
    inputs, nodes, arguments, wanted = {}, [], [], {}
    for number, (content, array) in enumerate(npy_variants()):
        inputs[f"x{number}"] = (object if array.dtype.kind == "U" else array.dtype, array.shape)
        nodes.append(node("Identity", [f"x{number}"], [f"y{number}"]))
        arguments.append(f"--input=x{number}={save(content, f'x{number}.npy')}")
        wanted[f"y{number}"] = array
    command("run", save(make_model(nodes, inputs, list(wanted))), *arguments, "-o", tmp_path)
    assert_close({name: np.load(tmp_path / f"{name}.npy") for name in wanted}, wanted, 0)


def test_every_npy_variant_is_a_column(save):
    for content, array in npy_variants():
        rows = [item["x"] for item in Pipeline.columns(x=save(content, "x.npy"))]
        assert_close(rows, list(array), 0, where=str(content[:80]))


# ---- Text ----

HARMLESS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "all three": lambda text: text.rstrip("\n").replace("\n", "\r\n").encode("utf-8-sig"),
}

NAMES = ["Kreis", "Kreuz", "Würfel", "Stern", "Dreieck"]


def as_json(value):
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


# Left to a timing, the place of the preprocessing could change the scores' last digits.
CLASSIFY = ["run", DEMO / "model.onnx", "--json", "--offload=off"]


def classifying(flag):
    return lambda path: [*CLASSIFY, STAR, flag, path]


STEPS = {"size": 48, "image_mean": 0.25, "image_std": 2}
COSTS = {"processors": ["Prozessor für alles"], "tasks": [{"id": 1, "costs": [7]}], "edges": []}

# A file's name, its clean text, and the arguments that read it.
READERS = {
    "labels": ("labels.txt", "\n".join(NAMES) + "\n", classifying("--labels")),
    "id2label": (
        "ids.JSON",
        as_json({"id2label": dict(enumerate(NAMES))}),
        classifying("--labels"),
    ),
    "preprocessing": ("steps.json", as_json(STEPS), classifying("--preprocess")),
    "list": (
        "list.txt",
        f"{STAR}\n{STAR}\n",
        lambda path: [*CLASSIFY, "--files-from", path],
    ),
    "cost graph": ("costs.json", as_json(COSTS), lambda path: ["simulate", path]),
    "measurements": (
        "rows.tsv",
        (ROOT / "tests/data/store/version1.tsv").read_text(),
        lambda path: ["cache", "import", path, "--cache", path.with_suffix(".db")],
    ),
}


def check_reader(command, save, name, text, arguments):
    clean = command(*arguments(save(text.encode(), name)))
    for variant, encode in HARMLESS.items():
        result = command(*arguments(save(encode(text), name)))
        assert result.stdout == clean.stdout and "warning" not in result.stderr, variant
    refusal = command(*arguments(save(text.encode("utf-16"), name)), status=1).stderr
    assert name in refusal and "UTF-16" in refusal


@pytest.mark.parametrize("reader", READERS)
def test_text_reads_the_same_however_it_was_saved(command, save, reader):
    check_reader(command, save, *READERS[reader])


def test_a_pipeline_reads_the_same_however_it_was_saved(command, save, tmp_path):
    path = tmp_path / "saved.json"
    command("explain", DEMO / "model.onnx", STAR, "--offload=off", "--save", path)
    check_reader(command, save, path.name, path.read_text(), classifying("--preprocess"))


def test_labels_in_other_forms_are_read_or_explained(command, save):
    def run(content, status=0):
        return command(*classifying("--labels")(save(content, "labels.txt")), status=status)

    clean = run("\n".join(NAMES).encode()).stdout
    assert run("\r".join(NAMES).encode()).stdout == clean
    assert run("\r\r\n".join(NAMES).encode()).stdout == clean
    assert run((" \t\n".join(NAMES) + "\n  \n").encode()).stdout == clean
    assert "line 3: it is not in UTF-8" in run("\n".join(NAMES).encode("cp1252")).stderr
    assert "UTF-16" in run("\n".join(NAMES).encode("utf-16-le"), status=1).stderr


def test_an_unreadable_configuration_beside_the_model_is_not_passed_over(command, save):
    model = save((DEMO / "model.onnx").read_bytes())
    save("\n".join(NAMES).encode(), "labels.txt")
    save(as_json({"model_type": "resnet"}).encode("utf-16"), "config.json")
    assert "config.json: it is in UTF-16" in command("run", model, STAR, status=2).stderr
    save(as_json({"size": 48}).encode(), "preprocessor_config.json")
    assert "config.json: it is in UTF-16" in command("run", model, STAR, status=1).stderr
