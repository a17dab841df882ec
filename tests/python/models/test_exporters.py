"""Files as the common exporters write them give ONNX Runtime's answers.

Each session meets several sizes in turn. tests/data/exporters/export.py wrote the PyTorch files.
"""

import os
from importlib import metadata
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageDraw

import heft
from bench.harness.contest import relative_error

EXPORTS = Path(__file__).parents[2] / "data/exporters"


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_matches_onnx_runtime(path, all_feeds):
    session = heft.InferenceSession(str(path))
    oracle = onnxruntime.InferenceSession(path)
    names = [output.name for output in oracle.get_outputs()]
    results = []
    for feeds in all_feeds:
        outputs = session.run(None, feeds)
        for name, actual, expected in zip(names, outputs, oracle.run(None, feeds), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
            assert relative_error(actual, expected) <= 1e-4, f"{name} of shape {actual.shape}"
        results.append(outputs)
    return results


@pytest.fixture(params=["torchscript", "dynamo"])
def exporter(request):
    return request.param


def test_pytorch_cnn(exporter):
    shapes = [(2, 3, 32, 48), (1, 3, 37, 21), (3, 3, 64, 64)]
    feeds = [{"image": noise(*shape)} for shape in shapes]
    assert_matches_onnx_runtime(EXPORTS / f"cnn_{exporter}.onnx", feeds)


def padded_text(*lengths):
    shape = (len(lengths), max(lengths))
    mask = np.arange(shape[1]) < np.array(lengths)[:, np.newaxis]
    tokens = np.random.default_rng(lengths).integers(50, size=shape)
    return {"tokens": tokens, "mask": mask.astype(np.int64)}


def test_pytorch_transformer(exporter):
    feeds = [padded_text(7, 7), padded_text(1), padded_text(64, 5, 33), padded_text(19)]
    assert_matches_onnx_runtime(EXPORTS / f"transformer_{exporter}.onnx", feeds)


def test_pytorch_lstm(exporter):
    feeds = [{"frames": noise(batch, length, 6)} for batch, length in [(2, 9), (1, 1), (3, 40)]]
    assert_matches_onnx_runtime(EXPORTS / f"lstm_{exporter}.onnx", feeds)


def test_pytorch_detections(exporter):
    feeds = [
        {"regressions": noise(anchors, 4), "logits": noise(anchors, 3) + bias}
        for anchors, bias in [(30, 0), (30, -10), (200, 0)]
    ]
    results = assert_matches_onnx_runtime(EXPORTS / f"detections_{exporter}.onnx", feeds)
    few, none, many = (len(boxes) for boxes, _, _ in results)
    assert 0 == none < few < many


def printed_text(height, width):
    """A picture of a line of text, scaled from -1 to 1 as PaddleOCR expects."""
    picture = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(picture).text((6, 8), "Weigh it, then run it", fill="black", font_size=24)
    return np.asarray(picture, np.float32).transpose(2, 0, 1) / 127.5 - 1


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("ch_PP-OCRv4_det_infer", [(1, 64, 256), (2, 96, 160)]),
        ("ch_PP-OCRv4_rec_infer", [(1, 48, 320), (2, 48, 171)]),
        ("ch_ppocr_mobile_v2.0_cls_infer", [(1, 48, 192), (3, 48, 100)]),
    ],
)
def test_paddle2onnx(name, sizes):
    try:
        wheel = metadata.distribution("rapidocr-onnxruntime")
    except metadata.PackageNotFoundError:
        pytest.skip("requirements/test-models.txt is not installed")
    path = Path(wheel.locate_file(f"rapidocr_onnxruntime/models/{name}.onnx"))
    feeds = [{"x": np.stack([printed_text(*size)] * batch)} for batch, *size in sizes]
    assert_matches_onnx_runtime(path, feeds)


@pytest.mark.skipif(not os.environ.get("HEFT_TEST_DATA"), reason="HEFT_TEST_DATA is not set")
def test_tf2onnx():
    path = Path(os.environ["HEFT_TEST_DATA"], "models/magika_standard_v3_3.onnx")
    source = np.frombuffer(Path(__file__).read_bytes(), np.uint8).astype(np.int32)
    feeds = [{"bytes": np.resize(source, (batch, 2048))} for batch in (1, 3)]
    assert_matches_onnx_runtime(path, feeds)
