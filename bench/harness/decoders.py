"""A language model with its cache, behind one interface, however the runtime keeps that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.harness.runtimes import Array, Feeds

TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Decoder(ABC):
    length = 0  # of the cache, in tokens

    @abstractmethod
    def feed(self, tokens: Sequence[int]) -> Array:
        """Gives rows of logits, of which the last is for the next token."""

    @abstractmethod
    def reset(self) -> None: ...


class Concatenating(Decoder):
    """Plain `run`: each step's present is the next one's past."""

    def __init__(self, session: Any, head_size: int, room: int = 0) -> None:
        self.session = session
        self.names = {each.name for each in session.get_inputs()}
        self.empty = {
            each.name: np.zeros((1, each.shape[1], room, head_size), TYPES[each.type])
            for each in session.get_inputs()
            if each.name.startswith("past_key_values")
        }
        self.cache = self.empty

    def take(self, tokens: Sequence[int]) -> Feeds:
        """The inputs besides the cache."""
        start, self.length = self.length, self.length + len(tokens)
        feeds = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self.length), np.int64),
            "position_ids": np.arange(start, self.length, dtype=np.int64)[np.newaxis],
        }
        return {name: value for name, value in feeds.items() if name in self.names}

    def feed(self, tokens: Sequence[int]) -> Array:
        present = [name.replace("past_key_values", "present") for name in self.cache]
        logits, *cache = self.session.run(["logits", *present], self.take(tokens) | self.cache)
        self.cache = dict(zip(self.cache, cache, strict=True))
        return np.asarray(logits[0])

    def reset(self) -> None:
        self.length, self.cache = 0, self.empty


class SharedBuffers(Concatenating):
    """One buffer is bound as both the past and the present, as ONNX Runtime GenAI does."""

    def __init__(self, session: Any, head_size: int, room: int) -> None:
        super().__init__(session, head_size, room)
        self.binding = session.io_binding()
        self.logits = np.empty((0, session.get_outputs()[0].shape[-1]), np.float32)
        for name, array in self.cache.items():
            place = ("cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
            self.binding.bind_input(name, *place)
            self.binding.bind_output(name.replace("past_key_values", "present"), *place)

    def feed(self, tokens: Sequence[int]) -> Array:
        if len(self.logits) < len(tokens):
            self.logits = np.empty((len(tokens), self.logits.shape[1]), np.float32)
        logits = self.logits[: len(tokens)]
        feeds = self.take(tokens)
        for name, array in feeds.items():
            self.binding.bind_cpu_input(name, array)
        place = ("cpu", 0, np.float32, (1, *logits.shape), logits.ctypes.data)
        self.binding.bind_output("logits", *place)
        self.session.run_with_iobinding(self.binding)
        return logits


class LlamaCpp(Decoder):
    """It computes only the last row of logits."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def feed(self, tokens: Sequence[int]) -> Array:
        self.model.eval(tokens)
        self.length += len(tokens)
        return np.ctypeslib.as_array(self.model._ctx.get_logits_ith(-1), (1, self.model.n_vocab()))

    def reset(self) -> None:
        self.length = 0
        self.model.reset()
