"""Export language models as optimum does, and SmolLM2 for llama.cpp.

Writes a folder for each model. Needs PyTorch, optimum and gguf: see requirements/export.txt.

    optimum_float32     SmolLM2-135M; quantize_language.py makes the other precisions from it
    whisper, t5         an encoder, and a decoder whose branches serve the first step and the rest
    smollm2.gguf        in float16, for llama.cpp to quantise
"""

import sys
from pathlib import Path

import gguf
import torch
from optimum.exporters.onnx import main_export
from transformers import AutoModelForCausalLM

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPORTS = {
    "optimum_float32": (SMOLLM2, "text-generation-with-past"),
    "whisper": ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
    "t5": ("google-t5/t5-small", "text2text-generation-with-past"),
}


def with_neighbouring_pairs(weights: torch.Tensor, heads: int) -> torch.Tensor:
    """llama.cpp rotates neighbours, where transformers pairs the halves of a head."""
    halves = weights.reshape(heads, 2, -1, weights.shape[1])
    return halves.transpose(1, 2).reshape(weights.shape)


def write_gguf(path: Path) -> None:
    """Without a vocabulary, since the benchmark feeds tokens."""
    model = AutoModelForCausalLM.from_pretrained(SMOLLM2)
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_tokenizer_model("no_vocab")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, parameter in model.named_parameters():
        weights = parameter.detach()
        if heads := rotated.get(name.split(".")[-2]):
            weights = with_neighbouring_pairs(weights, heads)
        stored = weights.half() if weights.ndim == 2 else weights.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, (repository, task) in EXPORTS.items():
        if not (folder / name).exists():
            partial = folder / f"{name}.partial"
            main_export(repository, partial, task=task, do_validation=False)
            partial.rename(folder / name)
    if not (folder / "smollm2.gguf").exists():
        write_gguf(folder / "smollm2.partial")
        (folder / "smollm2.partial").rename(folder / "smollm2.gguf")


if __name__ == "__main__":
    main()
