"""Continue a text with DistilGPT-2, taking the likeliest token at each step.

A key/value cache means that each step after the first reads one token. Needs tokenizers 1.0, and
the folder that bench/models/export_distilgpt2.py writes.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import heft

PAST, PRESENT = "past_key_values", "present"


def generate(model: heft.InferenceSession, prompt: Sequence[int]) -> Iterator[int]:
    """Yields the tokens that follow the prompt, without end."""
    cache = {}
    for port in model.get_inputs():
        if port.name.startswith(PAST):
            _, heads, _, head_size = port.shape
            assert isinstance(heads, int) and isinstance(head_size, int)
            cache[port.name] = np.zeros((1, heads, 0, head_size), np.float32)
    outputs = ["logits", *(name.replace(PAST, PRESENT) for name in cache)]

    unread, total = list(prompt), len(prompt)
    while True:
        feeds = {
            "input_ids": np.array([unread], np.int64),
            "position_ids": np.arange(total - len(unread), total, dtype=np.int64)[np.newaxis],
            "attention_mask": np.ones((1, total), np.int64),
        }
        logits, *present = model.run(outputs, {**feeds, **cache})
        cache = dict(zip(cache, present, strict=True))
        unread, total = [int(logits[0, -1].argmax())], total + 1
        yield unread[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds model.onnx and tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=50, help="how many to add (default: 50)")
    arguments = parser.parse_args()

    model = heft.InferenceSession(arguments.folder / "model.onnx")
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json")).compile()
    prompt = list(tokenizer.encode(arguments.prompt).ids)
    if not prompt:
        parser.error("the prompt is empty")
    print(tokenizer.decode([*prompt, *islice(generate(model, prompt), arguments.tokens)]))


if __name__ == "__main__":
    main()
