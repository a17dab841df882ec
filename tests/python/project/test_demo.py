"""The demo's bundled model names each bundled picture."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import heft

ROOT = Path(__file__).parents[3]
DEMO = ROOT / "examples/demo"
MODEL = DEMO / "model.onnx"
PICTURES = sorted(DEMO.glob("pictures/*.png"))
LABELS = (DEMO / "labels.txt").read_text().splitlines()


def run_demo(*flags):
    command = [ROOT / "build/heft", "run", MODEL, *PICTURES, "--top", "1", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0
    note, closing = result.stderr.splitlines()
    assert note.startswith("heft: preprocessing")
    assert closing.startswith(f"heft: {len(PICTURES)} pictures in ")
    return result.stdout


def test_the_model_is_small_and_each_label_has_a_picture():
    assert MODEL.stat().st_size < 1_000_000
    assert [picture.stem for picture in PICTURES] == LABELS


def test_the_command_names_each_picture_with_confidence():
    answers = [json.loads(line) for line in run_demo("--json").splitlines()]
    assert [Path(answer["file"]) for answer in answers] == PICTURES
    for answer, label in zip(answers, LABELS, strict=True):
        (best,) = answer["top"]
        assert best["label"] == label
        assert 0.9 < best["score"] <= 1


def test_the_plain_output_gives_each_file_and_its_label():
    output = run_demo()
    for picture in PICTURES:
        assert picture.name in output
        output = output.replace(picture.name, "")
        assert picture.stem in output


def test_a_batch_of_the_pictures_matches_onnx_runtime():
    pixels = np.stack([np.asarray(Image.open(picture).resize((48, 48))) for picture in PICTURES])
    feeds = {"image": np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32) / 255}
    (logits,) = heft.InferenceSession(str(MODEL)).run(None, feeds)
    (expected,) = onnxruntime.InferenceSession(MODEL).run(None, feeds)
    assert logits == pytest.approx(expected, abs=1e-4)
    assert [LABELS[index] for index in logits.argmax(axis=1)] == LABELS
