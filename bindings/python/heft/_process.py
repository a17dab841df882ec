"""ONNX Runtime's switches for the whole process. They apply to the sessions opened later."""

import enum
import operator
from typing import Any

from heft import _core
from heft._errors import InvalidArgument


class Severity(enum.IntEnum):
    VERBOSE = 0
    INFO = 1
    WARNING = 2
    ERROR = 3
    FATAL = 4


class Defaults:
    severity = Severity.WARNING
    seed: int | None = None
    global_threads = 0


def set_default_logger_severity(severity: int, /) -> None:
    """From 3, which is errors only, sessions keep their warnings to themselves."""
    if not Severity.VERBOSE <= severity <= Severity.FATAL:
        raise InvalidArgument(f"expected a severity from 0 (verbose) to 4 (fatal), not {severity}")
    Defaults.severity = Severity(severity)


def set_seed(seed: int, /) -> None:
    """Makes the random operators that have no seed of their own repeatable."""
    Defaults.seed = operator.index(seed)


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """The first stands for `threads` in sessions that have `use_per_session_threads` off."""
    Defaults.global_threads = operator.index(intra_op_num_threads)


def get_version_string() -> str:
    return _core.VERSION


def get_build_info() -> str:
    return f"heft {_core.VERSION}"


def set_default_logger_verbosity(verbosity: int, /) -> None:
    """Has no effect, since heft logs only warnings."""


def disable_telemetry_events() -> None:
    """Has no effect, since heft has no telemetry."""


def enable_telemetry_events() -> None:
    """Has no effect, since heft has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Has no effect, since heft finds NVIDIA's libraries when it needs them."""


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtMemoryInfo:
    """Names the memory of a device, such as "Cpu" or "Cuda"."""

    def __init__(
        self, name: str, allocator_type: OrtAllocatorType, device_id: int, mem_type: OrtMemType, /
    ) -> None:
        self.name = name
        self.allocator_type = allocator_type
        self.device_id = device_id
        self.mem_type = mem_type


class OrtArenaCfg:
    """An argument of `create_and_register_allocator`."""

    def __init__(self, *settings: Any) -> None:
        self.settings = settings


def create_and_register_allocator(memory: OrtMemoryInfo, arena: OrtArenaCfg | None, /) -> None:
    """Has no effect, since heft plans a run's memory ahead."""
