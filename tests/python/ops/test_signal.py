"""Fourier transforms, against NumPy's."""

import numpy as np
import pytest
from onnx import TensorProto

from helpers import noise, run_reference
from one_node import OneNode


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def as_pairs(x):
    return np.stack([x.real, x.imag], -1)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 15, 97, 400, 512, 10007])
def test_any_length_is_accurate(length):
    x = noise(2, length, 2, dtype=np.float64)
    for inverse, function in enumerate([np.fft.fft, np.fft.ifft]):
        OneNode("DFT", x, inverse=inverse).gives(as_pairs(function(as_complex(x))), tolerance=1e-13)


@pytest.mark.parametrize("length", [4, 7, 12, 21])
@pytest.mark.parametrize("axis", [0, 1, -2])
def test_one_sided_transforms_cut_or_pad_along_any_axis(length, axis):
    real, spectrum = noise(7, 6, 5, 1), noise(7, 6, 5, 2)
    settings, own_axis = (np.int64(length), np.int64(axis)), axis % 4
    expected = np.fft.rfft(as_complex(real), length, own_axis)
    OneNode("DFT", real, *settings, onesided=1).gives(as_pairs(expected).astype(np.float32))
    expected = np.fft.irfft(as_complex(spectrum), length, own_axis)[..., None]
    OneNode("DFT", spectrum, *settings, onesided=1, inverse=1).gives(expected.astype(np.float32))


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
@pytest.mark.parametrize("window", [None, noise(25)])
def test_stft(parts, onesided, window):
    x = noise(3, 100, parts)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(x), 25, 1)[:, ::10]
    expected = np.fft.fft(frames if window is None else frames * window)[..., : 25 - 12 * onesided]
    stft = OneNode("STFT", x, np.int64(10), window, np.int64(25), onesided=onesided)
    stft.gives(as_pairs(expected).astype(np.float32))


def test_a_real_signal_may_lack_its_last_axis():
    x, settings = noise(2, 64), (np.int64(8), noise(16))
    OneNode("STFT", x, *settings).gives(OneNode("STFT", x[..., None], *settings).result())


def test_mel_weights_for_speech():
    settings = np.int64(80), np.int64(400), np.int64(16000), np.float32(20), np.float32(7600)
    OneNode("MelWeightMatrix", *settings).check(run_reference)


def test_empty_tensors():
    OneNode("DFT", noise(0, 4, 1)).gives(noise(0, 4, 2))
    OneNode("DFT", noise(2, 0, 1), np.int64(3)).gives(np.zeros((2, 3, 2), np.float32))
    OneNode("HannWindow", np.int64(0)).gives(noise(0))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (OneNode("DFT", noise(4, 3)), "expected a last dimension of 1 or 2"),
        (OneNode("DFT", noise(4, 2), onesided=1), "one-sided"),
        (OneNode("DFT", noise(4, 2), None, np.int64(-1)), "real and imaginary"),
        (OneNode("DFT", noise(4, 2), np.int64(0)), "dft_length is 0"),
        (OneNode("DFT", noise(4, 2), np.int64(2**62)), "too large"),
        (OneNode("STFT", noise(1, 8, 1), np.int64(0), noise(4)), "frame_step is 0"),
        (OneNode("STFT", noise(1, 8, 1), np.int64(1), noise(9)), "has 8 samples"),
        (OneNode("STFT", noise(1, 8, 1), np.int64(1), noise(3), np.int64(4)), r"expected \[4\]"),
        (OneNode("HannWindow", np.int64(-1)), "negative dimension"),
        (
            OneNode("HannWindow", np.int64(4), output_datatype=TensorProto.STRING),
            "cannot be string",
        ),
    ],
)
def test_mistakes_are_named(case, message):
    case.fails(message)
