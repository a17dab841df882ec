"""The models that are compared, and their seeded inputs."""

from pathlib import Path

import numpy as np

from bench.harness.runtimes import Array, Feeds
from bench.harness.workloads import Decoding, Latency, Requests, Workload

ZOO_TOLERANCE = 1e-3  # deep random networks amplify rounding
TRAINED_TOLERANCE = 1e-4

# "The history of the city begins with" in GPT-2's vocabulary.
PROMPT = [464, 2106, 286, 262, 1748, 6140, 351]


def noise(*shape: int, scale: float = 1.0) -> Array:
    return np.random.default_rng(shape).standard_normal(shape, np.float32) * scale


def integers(limit: int, *shape: int) -> Array:
    return np.random.default_rng(shape).integers(limit, size=shape)


def zoo_feeds(batch: int = 1) -> dict[str, Feeds]:
    image = {"image": noise(batch, 3, 224, 224)}
    text = {
        "input_ids": integers(30000, batch, 128),
        "attention_mask": np.ones((batch, 128), np.int64),
    }
    return {
        "resnet18": image,
        "resnet50": image,
        "googlenet": image,
        "mobilenet_v2": image,
        "efficientnet_b0": image,
        "vit_b_16": image,
        "minilm_l6": text,
        "bert_base": text,
        "distilgpt2_body": text,
        "whisper_tiny_encoder": {"input_features": noise(batch, 80, 3000)},
    }


def held_out_feeds() -> dict[str, Feeds]:
    image = {"image": noise(1, 3, 224, 224)}
    return {
        "convnext_tiny": image,
        "swin_t": image,
        "wav2vec2_base": {"input_values": noise(1, 32000)},
    }


def trained_feeds() -> dict[str, Feeds]:
    return {
        "mnist_cntk": {"Input3": noise(1, 1, 28, 28)},
        "silero_vad": {
            "input": noise(1, 576, scale=0.1),
            "state": noise(2, 1, 128, scale=0.1),
            "sr": np.array(16000, np.int64),
        },
        "gtcrn_stream": {
            "mix": noise(1, 257, 1, 2),
            "conv_cache": noise(2, 1, 16, 16, 33, scale=0.1),
            "tra_cache": noise(2, 3, 1, 1, 16, scale=0.1),
            "inter_cache": noise(2, 1, 33, 16, scale=0.1),
        },
        "ultraface_rfb_320": {"input": noise(1, 3, 240, 320, scale=0.5)},
        "magika_standard_v3_3": {"bytes": integers(256, 1, 2048).astype(np.int32)},
        "basic_pitch_nmp": {"serving_default_input_2:0": noise(1, 43844, 1, scale=0.1)},
    }


def groups() -> dict[str, list[str]]:
    """The sets of models whose mean is reported."""
    return {
        "zoo": list(zoo_feeds()),
        "held out": list(held_out_feeds()),
        "trained": list(trained_feeds()),
    }


def catalogue(zoo: Path, test_data: Path | None, batch: int = 1) -> list[Workload]:
    feeds_of = zoo_feeds(batch) | (held_out_feeds() if batch == 1 else {})
    workloads: list[Workload] = [
        Latency(name, zoo / f"{name}.onnx", ZOO_TOLERANCE, feeds)
        for name, feeds in feeds_of.items()
    ]
    if batch > 1:
        return workloads
    if test_data:
        workloads += [
            Latency(name, test_data / "models" / f"{name}.onnx", TRAINED_TOLERANCE, feeds)
            for name, feeds in trained_feeds().items()
        ]
    decoder = zoo / "distilgpt2/model.onnx"
    encoder = zoo / "xenova_minilm/model.onnx"
    return [
        *workloads,
        Decoding(
            "distilgpt2_decoding",
            decoder,
            TRAINED_TOLERANCE,
            PROMPT,
            layers=6,
            heads=12,
            head_size=64,
        ),
        Requests("minilm_requests", encoder, TRAINED_TOLERANCE),
    ]
