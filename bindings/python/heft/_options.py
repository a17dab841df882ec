"""ONNX Runtime's SessionOptions and RunOptions. src/ort/open.c says what the first means."""

import enum
import operator
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from heft._errors import Fail, InvalidArgument, warn
from heft._ort_value import OrtValue
from heft._process import Defaults, Severity
from heft._providers import ProviderOptions
from heft._run import Run
from heft._values import Encoded, encode_sample

_SHRINK_ENTRY = "memory.enable_memory_arena_shrinkage"
_STOP_FLAG, _SHRINK_FLAG = range(2)  # as in core/model.h


class _Choice(enum.IntEnum):
    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


class GraphOptimizationLevel(_Choice):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(_Choice):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(_Choice):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, eq=False, kw_only=True)
class SessionOptions:
    """As in ONNX Runtime. docs/from-onnxruntime.md says which of these have an effect."""

    intra_op_num_threads: int = 0
    use_per_session_threads: bool = True
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    log_severity_level: int = -1
    optimized_model_filepath: str = ""

    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    logid: str = ""
    log_verbosity_level: int = 0

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _dimensions: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _providers: list[tuple[str, ProviderOptions]] = field(
        default_factory=list, init=False, repr=False
    )
    _initializers: list[tuple[str, OrtValue]] = field(default_factory=list, init=False, repr=False)
    _files: list[tuple[bytes, bytes]] = field(default_factory=list, init=False, repr=False)
    _libraries: list[bytes] = field(default_factory=list, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return _look_up(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Opens the model as if its file gave this dimension this size."""
        if not name or size < 0:
            raise InvalidArgument(f"expected a dimension's name and size, not {name!r} and {size}")
        self._dimensions[name] = operator.index(size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        warn(f"heft reads no denotations, so {denotation} stays free; override it by name")

    def add_provider(self, name: str, options: ProviderOptions, /) -> None:
        """For sessions that are given no providers of their own."""
        self._providers.append((name, options))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def register_custom_ops_library(self, path: str | os.PathLike[str], /) -> None:
        """The library is loaded when a session opens."""
        self._libraries.append(os.fsencode(path))

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        """Takes the place of the model's initializer of this name. A session copies it."""
        self._initializers.append((name, value))

    def add_external_initializers(
        self, names: Iterable[str], values: Iterable[OrtValue], /
    ) -> None:
        self._initializers += zip(names, values, strict=True)

    def add_external_initializers_from_files_in_memory(
        self, names: Iterable[str], buffers: Iterable[Any], lengths: Iterable[int], /
    ) -> None:
        """Stands in for files of external data, by the names that the model gives them."""
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files.append((os.fsencode(name), bytes(memoryview(buffer).cast("B")[:length])))


def _look_up(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f"there is no configuration entry '{key}'")
    return entries[key]


def as_session_options(given: Any) -> SessionOptions:
    """Also takes None, and ONNX Runtime's own class, of which only the attributes can be read."""
    if isinstance(given, SessionOptions):
        return given
    options = SessionOptions()
    for name in SessionOptions.__dataclass_fields__:
        if not name.startswith("_") and hasattr(given, name):
            setattr(options, name, getattr(given, name))
    return options


def _severity(options: SessionOptions) -> int:
    return Defaults.severity if options.log_severity_level < 0 else options.log_severity_level


def _encode(value: OrtValue) -> Encoded:
    array = value.numpy()
    return encode_sample(array if array.flags.c_contiguous else array.copy())


def listed(options: SessionOptions, providers: Iterable[tuple[str, ProviderOptions]]) -> Any:
    """As core/session_options.c reads them."""
    lists = (
        options._entries.items(),
        options._dimensions.items(),
        ((name, tuple((str(k), str(v)) for k, v in own.items())) for name, own in providers),
        ((name, _encode(value)) for name, value in options._initializers),
        options._files,
        options._libraries,
    )
    return (
        _severity(options),
        Defaults.global_threads,
        options.intra_op_num_threads,
        options.use_per_session_threads,
        int(options.graph_optimization_level),
        options.enable_cpu_mem_arena,
        options.enable_profiling,
        os.fsencode(options.profile_file_prefix),
        os.fsencode(options.optimized_model_filepath),
        tuple(map(tuple, lists)),
    )


def wants_warnings(options: SessionOptions) -> bool:
    return _severity(options) <= Severity.WARNING


class RunOptions:
    """As in ONNX Runtime. Only `terminate` and the entry for shrinking arenas have an effect."""

    def __init__(self) -> None:
        self.logid = ""
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.only_execute_path_to_fetches = False
        self._entries: dict[str, str] = {}
        self._flags = bytearray(2)  # a run reads these without the GIL
        self._runs: set[Run] = set()

    @property
    def terminate(self) -> bool:
        """While this is set, runs with these options fail, those in progress included."""
        return bool(self._flags[_STOP_FLAG])

    @terminate.setter
    def terminate(self, stop: bool) -> None:
        self._flags[_STOP_FLAG] = bool(stop)
        for run in self._runs.copy() if stop else ():
            run.cancel()

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value
        if key == _SHRINK_ENTRY:
            self._flags[_SHRINK_FLAG] = bool(value)

    def get_run_config_entry(self, key: str, /) -> str:
        return _look_up(self._entries, key)

    def _watch(self, run: Run) -> None:
        self._runs.add(run)
        run.add_done_callback(lambda _: self._runs.discard(run))
        if self.terminate:
            run.cancel()


def run_flags(options: RunOptions | None) -> bytearray | None:
    """What a run must heed. Raises if it may not even begin."""
    if options is None:
        return None
    if not isinstance(options, RunOptions):
        raise TypeError(f"expected heft.RunOptions, not {type(options)}")
    if options.terminate:
        raise Fail("the run was cancelled, since the terminate flag is set")
    return options._flags
