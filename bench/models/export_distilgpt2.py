"""Download DistilGPT-2 and export it with its head and a key/value cache.

Writes model.onnx and tokenizer.json into a folder. Needs PyTorch and transformers: see
requirements/export.txt. The names are those of Hugging Face's own exports:

    input_ids, position_ids             batch x length
    attention_mask                      batch x (past + length)
    past_key_values.N.key, .value       batch x 12 x past x 64; past is 0 at the first step
    logits                              batch x length x 50257
    present.N.key, .value               the next step's past_key_values
"""

import shutil
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from transformers import GPT2LMHeadModel

from bench.models.exporting import export_once

REPOSITORY = "distilbert/distilgpt2"
OPSET = 17


class FlatCache(torch.nn.Module):
    """Takes and returns the cache as separate tensors, as an ONNX graph must."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        position_ids: torch.Tensor,
        *past: torch.Tensor,
    ) -> tuple[torch.Tensor, ...]:
        result = self.model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=tuple(zip(past[0::2], past[1::2], strict=True)),
            use_cache=True,
        )
        return result.logits, *(tensor for layer in result.past_key_values for tensor in layer)


def export(path: Path) -> None:
    shutil.copyfile(hf_hub_download(REPOSITORY, "tokenizer.json"), path.with_name("tokenizer.json"))
    model = GPT2LMHeadModel.from_pretrained(REPOSITORY)
    config = model.config
    cache = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]

    input_axes = {
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "length"},
        **{f"past_key_values.{name}": {0: "batch", 2: "past"} for name in cache},
    }
    output_axes = {
        "logits": {0: "batch", 1: "length"},
        **{f"present.{name}": {0: "batch", 2: "total"} for name in cache},
    }

    # With one new token the tracer would see no need of a causal mask.
    past, length = 3, 2
    example = (
        torch.zeros(1, length, dtype=torch.int64),
        torch.ones(1, past + length, dtype=torch.int64),
        torch.arange(past, past + length).unsqueeze(0),
        *(torch.zeros(1, config.n_head, past, config.n_embd // config.n_head) for _ in cache),
    )
    torch.onnx.export(
        FlatCache(model).eval(),
        example,
        str(path),
        input_names=list(input_axes),
        output_names=list(output_axes),
        dynamic_axes=input_axes | output_axes,
        opset_version=OPSET,
        dynamo=False,
    )


if __name__ == "__main__":
    export_once(__doc__, export)
