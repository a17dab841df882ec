"""Convert the language models with ONNX Runtime's and llama.cpp's own tools.

Reads what export_language.py wrote, and adds optimum_float16, _int8, _q4 and _q4f16, which are the
forms that model hubs offer, and builder/model.gguf, in Q4_0.
"""

import ctypes
import logging
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import llama_cpp
import onnx
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel


def to_float16(source: Path, target: Path) -> None:
    """The cache becomes float16 too."""
    model = OnnxModel(convert_float_to_float16(onnx.load(source), keep_io_types=["logits"]))
    model.topological_sort()
    onnx.save(model.model, target)


def to_int8(source: Path, target: Path) -> None:
    quantize_dynamic(source, target, weight_type=QuantType.QInt8, per_channel=True)


def to_q4(source: Path, target: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


# Each form, the one that it is made from, and how.
FORMS: dict[str, tuple[str, Callable[[Path, Path], None]]] = {
    "float16": ("float32", to_float16),
    "int8": ("float32", to_int8),
    "q4": ("float32", to_q4),
    "q4f16": ("q4", to_float16),
}


def to_q4_0(source: Path, target: Path) -> None:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)):
        sys.exit(f"llama.cpp could not quantise {source}")


def main() -> None:
    logging.disable(logging.WARNING)
    folder = Path(sys.argv[1])
    for name, (original, convert) in FORMS.items():
        source, target = folder / f"optimum_{original}", folder / f"optimum_{name}"
        if not (target / "tokenizer.json").exists():
            target.mkdir(exist_ok=True)
            convert(source / "model.onnx", target / "model.onnx")
            shutil.copy(source / "tokenizer.json", target)
    if not (folder / "builder/model.gguf").exists():
        to_q4_0(folder / "smollm2.gguf", folder / "builder/model.gguf")


if __name__ == "__main__":
    main()
