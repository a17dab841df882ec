"""Chat with SmolLM2-135M-Instruct, taking the likeliest token at each step.

Each line of the standard input is one message. The cache is bound as both the past and the present,
so a step never copies it. Needs tokenizers 1.0, and a folder from onnxruntime-genai's builder: see
docs/language-models.md.
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import heft


class Conversation:
    """A model, with the cache of all that has been said."""

    def __init__(self, folder: Path, room: int) -> None:
        model = json.loads((folder / "genai_config.json").read_text())["model"]
        decoder, self.vocabulary = model["decoder"], model["vocab_size"]
        self.session = heft.InferenceSession(folder / "model.onnx")
        self.binding = self.session.io_binding()
        self.length, self.room = 0, room
        shape = (1, decoder["num_key_value_heads"], room, decoder["head_size"])
        for port in self.session.get_inputs():
            if port.name.startswith("past_key_values"):
                cache = heft.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32))
                self.binding.bind_ortvalue_input(port.name, cache)
                self.binding.bind_ortvalue_output(
                    port.name.replace("past_key_values", "present"), cache
                )

    def read(self, tokens: Sequence[int]) -> int:
        """Adds the tokens to the cache, and gives the likeliest one to follow."""
        self.length += len(tokens)
        if self.length > self.room:
            sys.exit(f"\nThe conversation has outgrown its {self.room} tokens; see --room")
        self.binding.bind_cpu_input("input_ids", np.array([tokens], np.int64))
        self.binding.bind_cpu_input("attention_mask", np.ones((1, self.length), np.int64))
        logits = np.empty((1, len(tokens), self.vocabulary), np.float32)
        self.binding.bind_ortvalue_output("logits", heft.OrtValue.ortvalue_from_numpy(logits))
        self.session.run_with_iobinding(self.binding)
        return int(logits[0, -1].argmax())

    def reply(self, prompt: Sequence[int], end: int, most: int) -> Iterator[int]:
        token = self.read(prompt)
        for _ in range(most):
            if token == end:
                return
            yield token
            token = self.read([token])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds model.onnx and tokenizer.json")
    parser.add_argument("--room", type=int, default=4096, help="in tokens (default: 4096)")
    parser.add_argument("--tokens", type=int, default=300, help="in a reply (default: 300)")
    arguments = parser.parse_args()

    conversation = Conversation(arguments.folder, arguments.room)
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json")).compile()
    start, end = (tokenizer.token_to_id(name) for name in ("<|im_start|>", "<|im_end|>"))

    def text(words: str) -> list[int]:
        """A message that spells a special token stays text."""
        encoding = tokenizer.encode(words, add_special_tokens=False, encode_special_tokens=True)
        return list(encoding.ids)

    # Each turn begins by closing the one before.
    unread = [start, *text("system\nYou are a helpful AI assistant named SmolLM.")]
    for line in sys.stdin:
        unread += [end, *text("\n"), start, *text(f"user\n{line.strip()}")]
        unread += [end, *text("\n"), start, *text("assistant\n")]
        stream = tokenizer.decode_stream()
        for token in conversation.reply(unread, end, arguments.tokens):
            print(stream.step(token) or "", end="", flush=True)
        print()
        unread = []


if __name__ == "__main__":
    main()
