"""Writes this folder's models: tiny language models with random weights, of several families.

Run it twice. With `builder` it needs requirements/builder.txt, and makes 4-bit models with
onnxruntime-genai's builder. With `optimum` it needs requirements/export.txt.
"""

import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import torch
import transformers
from tokenizers import Tokenizer, models

SIZES = {
    "vocab_size": 64,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GEMMA = {"head_dim": 16, "sliding_window": 8, "attn_logit_softcapping": 2.0}
FAMILIES = {
    "builder": {
        "llama": {"tie_word_embeddings": True},
        "qwen3": {"head_dim": 16},
        "phi3": {"original_max_position_embeddings": 64},
        "gemma2": GEMMA,
        "mistral": {"sliding_window": 8},
        "lfm2": {"layer_types": ["conv", "full_attention"], "block_multiple_of": 32},
    },
    "optimum": {"llama": {}, "qwen2": {}, "phi3": {}},
}


def save_checkpoint(family, settings, folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for weights in model.parameters():  # few values, so that the file compresses well
        weights.data = (weights.data * 4).round() / 4
    model.save_pretrained(folder)
    words = models.WordLevel({str(i): i for i in range(SIZES["vocab_size"])}, "0")
    transformers.PreTrainedTokenizerFast(tokenizer_object=Tokenizer(words)).save_pretrained(folder)


def export(exporter, source, target):
    if exporter == "optimum":
        from optimum.exporters.onnx import main_export

        main_export(str(source), target, task="text-generation-with-past", do_validation=False)
        return
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-i", source, "-o", target]
    command += ["-p", "int4", "-e", "cpu", "-c", source / "cache"]
    subprocess.run([*command, "--extra_options", "hf_token=false"], check=True)


def main():
    exporter = sys.argv[1]
    for family, settings in FAMILIES[exporter].items():
        with tempfile.TemporaryDirectory() as name:
            save_checkpoint(family, settings, Path(name, "source"))
            export(exporter, Path(name, "source"), Path(name, "target"))
            model = onnx.load(Path(name, "target/model.onnx"))
        path = Path(__file__).with_name(f"{exporter}_{family}.onnx.xz")
        path.write_bytes(lzma.compress(model.SerializeToString()))


if __name__ == "__main__":
    main()
