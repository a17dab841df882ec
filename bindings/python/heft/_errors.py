"""Errors and warnings.

Programs written for ONNX Runtime catch its exceptions by name. It has more kinds than heft has
statuses, so each error of heft's is of every kind that ONNX Runtime raises for such a fault.
"""

import sys
import warnings
from types import FrameType


class Error(RuntimeError):
    """A model, an option or an input was refused, or a run failed."""

    __module__ = "heft"


class Fail(Error): ...


class InvalidArgument(Error): ...


class NoSuchFile(Error): ...


class RuntimeException(Error): ...


class InvalidProtobuf(Error): ...


class InvalidGraph(Error): ...


class NotImplemented(Error): ...


class EPFail(Error): ...


class BadModel(InvalidProtobuf, InvalidGraph, InvalidArgument, Fail):
    """It is not a valid ONNX model."""


class BadInput(InvalidArgument, RuntimeException, Fail, ValueError):
    """An input is missing, or its name, type, shape or values do not suit the model."""


class Unsupported(NotImplemented, InvalidGraph, Fail):
    """heft cannot run this model, or do what was asked."""


class FileError(NoSuchFile, Fail):
    """A file cannot be read or written."""


class OutOfMemory(RuntimeException, Fail): ...


class DeviceError(EPFail, Fail): ...


# In the order of heft.h's heft_status.
BY_STATUS = (
    Error,
    InvalidArgument,
    BadModel,
    BadInput,
    Unsupported,
    FileError,
    OutOfMemory,
    Fail,
    DeviceError,
)


def warn(message: str) -> None:
    """Points the warning at the line that called into heft."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in ("heft", "onnxruntime"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, RuntimeWarning, stacklevel=level)
