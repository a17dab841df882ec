"""Trained models give ONNX Runtime's answers on every output, on the CPU and on OpenCL."""

import numpy as np
import pytest
from PIL import Image

from helpers import assert_close, noise, open_heft, open_onnxruntime
from on_device import assert_wholly_on_device

TOLERANCE = 1e-4


@pytest.fixture(params=["cpu", "opencl"])
def devices(request):
    return request.param


def compare(path, devices, all_feeds):
    session, oracle = open_heft(path, devices=devices), open_onnxruntime(path, optimize=True)
    for feeds in all_feeds:
        assert_close(session.run(None, feeds), oracle.run(None, feeds), TOLERANCE)


def compare_stream(path, devices, all_feeds, state):
    """Each runtime carries its own state, which is every output but the first."""
    sessions = open_heft(path, devices=devices), open_onnxruntime(path, optimize=True)
    states = [state, state]
    for feeds in all_feeds:
        results = [each.run(None, feeds | own) for each, own in zip(sessions, states, strict=True)]
        assert_close(*results, TOLERANCE)
        states = [dict(zip(state, outputs[1:], strict=True)) for outputs in results]


def chord(batch, length, rate):
    """Three notes with a little noise, higher in each row."""
    times = np.arange(length) / rate * np.arange(1, batch + 1)[:, np.newaxis]
    notes = sum(np.sin(2 * np.pi * pitch * times) for pitch in (220, 277, 330))
    return (0.2 * notes + 0.02 * noise(batch, length)).astype(np.float32)


def test_mnist(test_data, devices):
    stroke = np.zeros((1, 1, 28, 28), np.float32)
    stroke[..., 4:24, 13:16] = 255
    feeds = [{"Input3": stroke}, {"Input3": noise(1, 1, 28, 28)}]
    compare(test_data / "models/mnist_cntk.onnx", devices, feeds)


def test_ultraface(test_data, devices):
    def prepare(name):
        pixels = np.asarray(Image.open(test_data / "images" / name).resize((320, 240)), np.float32)
        return {"input": (pixels.transpose(2, 0, 1)[np.newaxis] - 127) / 128}

    feeds = [prepare("astronaut.png"), prepare("rocket.jpg")]
    compare(test_data / "models/ultraface_rfb_320.onnx", devices, feeds)


def test_magika(test_data, devices):
    names = ["images/rocket.jpg", "images/camera.png"]
    rows = np.stack([np.fromfile(test_data / name, np.uint8, 2048) for name in names])
    text = np.resize(np.fromfile(__file__, np.uint8), (1, 2048))
    feeds = [{"bytes": batch.astype(np.int32)} for batch in (text, rows)]
    compare(test_data / "models/magika_standard_v3_3.onnx", devices, feeds)


def test_basic_pitch(test_data, devices):
    feeds = [{"serving_default_input_2:0": chord(n, 43844, 22050)[..., np.newaxis]} for n in (1, 2)]
    compare(test_data / "models/basic_pitch_nmp.onnx", devices, feeds)


@pytest.mark.parametrize(
    ("rate", "length", "batch"), [(16000, 576, 1), (8000, 288, 1), (16000, 576, 3)]
)
def test_silero_vad(test_data, devices, rate, length, batch):
    chunks = np.split(chord(batch, 8 * length, rate), 8, axis=1)
    feeds = [{"input": chunk, "sr": np.array(rate)} for chunk in chunks]
    state = {"state": np.zeros((2, batch, 128), np.float32)}
    compare_stream(test_data / "models/silero_vad.onnx", devices, feeds, state)


def test_gtcrn(test_data, devices):
    spectra = np.fft.rfft(chord(1, 8 * 512, 16000).reshape(8, 512) * np.hanning(512))
    frames = spectra.astype(np.complex64).view(np.float32).reshape(8, 1, 257, 1, 2)
    state = {
        "conv_cache": np.zeros((2, 1, 16, 16, 33), np.float32),
        "tra_cache": np.zeros((2, 3, 1, 1, 16), np.float32),
        "inter_cache": np.zeros((2, 1, 33, 16), np.float32),
    }
    compare_stream(
        test_data / "models/gtcrn_stream.onnx", devices, [{"mix": x} for x in frames], state
    )


def padded_sentences(*lengths):
    shape = (len(lengths), max(lengths))
    mask = (np.arange(shape[1]) < np.array(lengths)[:, np.newaxis]).astype(np.int64)
    tokens = np.random.default_rng(lengths).integers(1000, 30000, shape) * mask
    return {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def test_minilm(minilm):
    batches = [(128,), (1,), (7,), (33, 5), (17, 9, 17, 2, 11), (256,), (12,) * 8, (7,)]
    compare(minilm, "cpu", [padded_sentences(*lengths) for lengths in batches])


def test_minilm_on_opencl(minilm):
    all_feeds = [padded_sentences(*lengths) for lengths in [(16,), (9, 5)]]
    compare(minilm, "opencl", all_feeds)
    assert_wholly_on_device(open_heft(minilm, devices="opencl"), all_feeds[1])
