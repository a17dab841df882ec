"""Download two trained speech synthesisers: a folder each, with model.onnx and inputs.npz."""

import argparse
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from bench.harness.runtimes import Feeds


def kokoro_inputs(random: np.random.Generator) -> Feeds:
    """Forty phonemes between two pads, in a made-up voice."""
    return {
        "input_ids": np.pad(random.integers(43, 69, (1, 40)), [(0, 0), (1, 1)]),
        "style": random.standard_normal((1, 256), np.float32) * 0.1,
        "speed": np.ones(1, np.float32),
    }


def piper_inputs(random: np.random.Generator) -> Feeds:
    """Without noise, so that two runtimes can be compared."""
    phonemes = random.integers(14, 39, (1, 121))
    phonemes[:, 1::2] = 0
    return {
        "input": phonemes,
        "input_lengths": np.array([phonemes.size]),
        "scales": np.array([0, 1, 0], np.float32),
    }


MODELS = {
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", kokoro_inputs),
    "piper": (
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        piper_inputs,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="models already there are skipped")
    folder = parser.parse_args().folder

    for name, (repository, file, make_inputs) in MODELS.items():
        path = folder / name / "model.onnx"
        if not path.exists():
            print(f"Downloading {path}", flush=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            inputs = make_inputs(np.random.default_rng(0))
            np.savez(path.with_name("inputs.npz"), allow_pickle=False, **inputs)
            unfinished = path.with_suffix(".part")
            shutil.copyfile(hf_hub_download(repository, file), unfinished)
            unfinished.rename(path)


if __name__ == "__main__":
    main()
