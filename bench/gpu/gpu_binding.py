"""Just enough of heft's C interface, through ctypes, to run a model on PyTorch's tensors.

Unlike the Python package, it does not tie a build to one version of Python.
"""

from __future__ import annotations

import ctypes
import json
from ctypes import POINTER, byref, c_char, c_char_p, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import torch

TYPES = {torch.float32: 0x12002, torch.int64: 0x14000}
DEVICE_TYPES = {"cpu": 1, "cuda": 2}


class Error(ctypes.Structure):
    _fields_ = (("status", c_int32), ("message", c_char * 8188))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("type", c_int32),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def describe(tensor: torch.Tensor) -> Tensor:
    assert tensor.is_contiguous()
    return Tensor(
        data=tensor.data_ptr(),
        device_type=DEVICE_TYPES[tensor.device.type],
        device_id=tensor.device.index or 0,
        rank=tensor.dim(),
        type=TYPES[tensor.dtype],
        shape=(c_int64 * tensor.dim())(*tensor.shape),
    )


def print_warning(_user: int, message: bytes) -> None:
    print("heft warns:", message.decode())


LOG = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)(print_warning)


class Session:
    """A model and one context. The caller keeps the tensors that it sets alive."""

    def __init__(self, library: Path, model: Path, options: dict[str, str]) -> None:
        self.library = ctypes.CDLL(str(library))
        self.error = Error()
        self.model = c_void_p()
        self.context = c_void_p()

        settings = c_void_p()
        self.call("heft_options_create", byref(settings))
        self.library.heft_options_set_log(settings, LOG, None)
        for name, value in options.items():
            self.call("heft_options_set", settings, name.encode(), value.encode())
        self.call("heft_model_open", bytes(model), settings, byref(self.model))
        self.library.heft_options_destroy(settings)
        self.call("heft_context_create", self.model, byref(self.context))

    def call(self, function: str, *arguments: object) -> None:
        if getattr(self.library, function)(*arguments, byref(self.error)) != 0:
            raise RuntimeError(f"{function}: {self.error.message.decode()}")

    def set_input(self, name: str, tensor: torch.Tensor) -> None:
        self.call("heft_context_set_input", self.context, name.encode(), byref(describe(tensor)))

    def set_output(self, name: str, tensor: torch.Tensor) -> None:
        self.call("heft_context_set_output", self.context, name.encode(), byref(describe(tensor)))

    def unset_output(self, name: str) -> None:
        self.call("heft_context_set_output", self.context, name.encode(), None)

    def run(self) -> None:
        self.call("heft_context_run", self.context)

    def tune(self) -> None:
        self.call("heft_tune", byref(self.context), c_size_t(1), None, None, None)

    def explain(self) -> Any:
        text = c_char_p()
        self.call("heft_context_explain", self.context, byref(text))
        return json.loads(text.value or b"")

    def close(self) -> None:
        self.library.heft_context_destroy(self.context)
        self.library.heft_model_close(self.model)
