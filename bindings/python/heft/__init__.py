"""An ONNX inference runtime."""

from heft import capi
from heft._core import VERSION as __version__
from heft._dlpack import DeviceArray
from heft._errors import Error
from heft._io_binding import IOBinding
from heft._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from heft._ort_value import OrtValue
from heft._pipeline import Pipeline
from heft._process import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    create_and_register_allocator,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_global_thread_pool_sizes,
    set_seed,
)
from heft._providers import get_all_providers, get_available_providers, get_device
from heft._run import Run
from heft._session import InferenceSession, ModelMetadata, NodeArg
from heft._stream import Stream

__all__ = [
    "DeviceArray",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "Pipeline",
    "Run",
    "RunOptions",
    "SessionOptions",
    "Stream",
    "__version__",
    "capi",
    "create_and_register_allocator",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
