"""ONNX Runtime's SessionOptions and RunOptions, and what they mean to heft."""

import enum
import operator
from dataclasses import dataclass, field
from typing import Any

from heft._errors import Error, Fail, InvalidArgument, Unsupported, warn
from heft._process import Defaults, Severity
from heft._providers import ProviderOptions
from heft._run import Run

_MOST_THREADS = 256  # that the option `threads` takes

_SHRINK_ENTRY = "memory.enable_memory_arena_shrinkage"
_STOP_FLAG, _SHRINK_FLAG = range(2)  # as in core/model.h

# Entries that would lose something if they were ignored in silence, with what heft does instead.
_UNMET_ENTRIES = {
    "ep.context_enable": "no compiled model is written; `heft compile` saves a plan",
    "session.disable_cpu_ep_fallback": "what no GPU can run goes to the CPU",
}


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

    def register_custom_ops_library(self, path: str, /) -> None:
        """Only a warning, since many programs register a library whatever the model."""
        warn(f"heft cannot use the operators in {path}, and will refuse a model that needs them")

    def add_initializer(self, name: str, value: object, /) -> None:
        raise _foreign_weights("add_initializer")

    def add_external_initializers(self, names: object, values: object, /) -> None:
        raise _foreign_weights("add_external_initializers")

    def add_external_initializers_from_files_in_memory(
        self, names: object, buffers: object, lengths: object, /
    ) -> None:
        raise _foreign_weights("add_external_initializers_from_files_in_memory")


def _foreign_weights(method: str) -> Error:
    return Unsupported(
        f"heft has no {method}; keep the weights in the model's files, or feed them as inputs"
    )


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


def translate(options: SessionOptions) -> dict[str, str]:
    """The options of heft's that these stand for. Warns of what heft will not do."""
    if options.optimized_model_filepath:
        path = options.optimized_model_filepath
        warn(f"heft writes no optimised model to {path}; `heft compile` saves a plan")
    for key, instead in _UNMET_ENTRIES.items():
        if options._entries.get(key) == "1":
            warn(f"heft ignores {key}: {instead}")

    settings = {}
    threads = options.intra_op_num_threads
    if not options.use_per_session_threads:
        threads = Defaults.global_threads or threads
    if threads > 0:
        settings["threads"] = str(min(threads, _MOST_THREADS))
    if int(options.graph_optimization_level) == GraphOptimizationLevel.ORT_DISABLE_ALL:
        settings["optimize"] = "off"
    if options._entries.get("session.intra_op.allow_spinning") == "0":
        settings["spin_us"] = "0"
    if not options.enable_cpu_mem_arena:
        settings["keep_memory"] = "0"
    return settings


def wants_warnings(options: SessionOptions) -> bool:
    level = options.log_severity_level
    return (Defaults.severity if level < 0 else level) <= Severity.WARNING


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
