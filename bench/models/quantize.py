"""Quantise some of the exported models as their users would, with ONNX Runtime's tools.

Writes into the folder `quantized` of the zoo. Models already there are skipped.
"""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.harness.runtimes import Array  # turns telemetry off, so it comes before ONNX Runtime

# isort: split
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

BLOCK = 32


class Images:
    """The zoo's batch norms have the statistics of noise, so that is what calibrates them."""

    def __init__(self) -> None:
        random = np.random.default_rng(1)
        self.feeds = (
            {"image": random.standard_normal((1, 3, 224, 224), np.float32)} for _ in range(8)
        )

    def get_next(self) -> Any:
        return next(self.feeds, None)


def to_static_int8(source: Path, target: Path) -> None:
    quantization.quantize_static(
        source, target, Images(), activation_type=quantization.QuantType.QUInt8
    )


def to_dynamic_int8(source: Path, target: Path) -> None:
    quantization.quantize_dynamic(source, target)


def to_float16(source: Path, target: Path) -> None:
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def in_blocks(matrix: Array) -> tuple[Array, Array]:
    """A matrix of depth by columns as MatMulNBits has it: 4-bit levels, and their scales."""
    blocks = matrix.T.reshape(matrix.shape[1], -1, BLOCK)
    extreme = np.take_along_axis(blocks, np.abs(blocks).argmax(2)[..., np.newaxis], 2)
    scales = np.where(extreme == 0, 1, extreme / -8).astype(np.float32)
    levels = np.clip(np.rint(blocks / scales) + 8, 0, 15).astype(np.uint8)
    return levels[..., 0::2] | levels[..., 1::2] << 4, scales.ravel()


def to_int4(source: Path, target: Path) -> None:
    """ONNX Runtime's own tool passes over Gemm, which is what GPT-2's layers are."""
    model = onnx.load(source)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type not in ("Gemm", "MatMul") or node.input[1] not in constants:
            continue
        matrix = numpy_helper.to_array(constants[node.input[1]])
        names = [f"{node.name}.levels", f"{node.name}.scales"]
        graph.initializer.extend(map(numpy_helper.from_array, in_blocks(matrix), names))
        bias = ["", "", node.input[2]] if node.op_type == "Gemm" else []
        depth, columns = matrix.shape
        node.CopyFrom(
            helper.make_node(
                "MatMulNBits",
                [node.input[0], *names, *bias],
                node.output,
                node.name,
                domain="com.microsoft",
                K=depth,
                N=columns,
                bits=4,
                block_size=BLOCK,
            )
        )
    used = {name for node in graph.node for name in node.input}
    for name in constants.keys() - used:
        graph.initializer.remove(constants[name])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, target)


RECIPES: dict[str, tuple[str, Callable[[Path, Path], None]]] = {
    "resnet50_int8": ("resnet50.onnx", to_static_int8),
    "mobilenet_v2_int8": ("mobilenet_v2.onnx", to_static_int8),
    "minilm_l6_int8": ("minilm_l6.onnx", to_dynamic_int8),
    "distilgpt2_int4": ("distilgpt2/model.onnx", to_int4),
    "resnet50_fp16": ("resnet50.onnx", to_float16),
    "minilm_l6_fp16": ("minilm_l6.onnx", to_float16),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    zoo = parser.parse_args().zoo

    logging.disable(logging.WARNING)  # advice to preprocess, for every model
    (zoo / "quantized").mkdir(exist_ok=True)
    for name, (source, convert) in RECIPES.items():
        path = zoo / "quantized" / f"{name}.onnx"
        if not path.exists():
            print(f"Quantising {path}", flush=True)
            convert(zoo / source, path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)


if __name__ == "__main__":
    main()
