"""Make 4-bit language models with onnxruntime-genai's builder, at its defaults.

Writes a folder for each: `builder` is SmolLM2-135M, and `wide` is a wider Llama with random
weights. Needs requirements/builder.txt.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def build(source: list[str], target: Path, scratch: Path) -> None:
    partial = target.with_suffix(".partial")
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", *source]
    command += ["-o", str(partial), "-p", "int4", "-e", "cpu", "-c", str(scratch / "cache")]
    subprocess.run([*command, "--extra_options", "hf_token=false"], check=True)
    partial.rename(target)


def save_wide(folder: Path) -> None:
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM2)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=1536,
        intermediate_size=4096,
        num_hidden_layers=12,
        num_attention_heads=12,
        num_key_value_heads=4,
        max_position_embeddings=4096,
        tie_word_embeddings=True,
    )
    LlamaForCausalLM(config).to(torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        if not (folder / "builder").exists():
            build(["-m", SMOLLM2], folder / "builder", scratch)
        if not (folder / "wide").exists():
            save_wide(scratch / "wide")
            build(["-i", str(scratch / "wide")], folder / "wide", scratch)


if __name__ == "__main__":
    main()
