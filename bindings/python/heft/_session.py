"""The session, which follows ONNX Runtime's."""

import json
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from heft import _core
from heft._errors import warn
from heft._io_binding import IOBinding
from heft._options import (
    RunOptions,
    SessionOptions,
    as_session_options,
    listed,
    run_flags,
    wants_warnings,
)
from heft._ort_value import OrtValue
from heft._process import Defaults
from heft._providers import Provider, ProviderOptions, pair_up, providers_of
from heft._run import Run

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Option: TypeAlias = str | int | float | bool | os.PathLike[str] | None
Callback: TypeAlias = Callable[[list[Any], Any, str], object]


@dataclass(unsafe_hash=True)
class NodeArg:
    """An input or output as declared. A free dimension is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None] = field(hash=False)


@dataclass
class ModelMetadata:
    """What the file says about the model."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A loaded model, which any number of threads may run at once.

    The model is a path or the bytes of a file. Keywords are heft's options, such as `threads=2`.
    They beat what ONNX Runtime's `sess_options` and `providers` stand for.
    """

    # Programs subclass this, so each attribute has either ONNX Runtime's name or a mangled one.

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: Iterable[Provider] | None = None,
        provider_options: Iterable[Any] | None = None,  # Any, so that **options type-checks
        *,
        disabled_optimizers: Iterable[str] | None = None,
        enable_fallback: Any = None,
        read_config_from_model: Any = None,
        **options: Option,
    ) -> None:
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            self._model_bytes = bytes(path_or_bytes)
        else:
            self._model_path = os.fsdecode(path_or_bytes)
        if read_config_from_model:
            warn("heft ignores read_config_from_model; give those settings as SessionOptions")
        self._sess_options = as_session_options(sess_options)
        self.__keywords = settings_of(options)
        self.__open(pair_up(providers, provider_options))

    def __open(self, providers: list[tuple[str, ProviderOptions]]) -> None:
        options = self._sess_options
        providers = [] if "devices" in self.__keywords else providers or options._providers
        path = self._model_path
        self._sess = _core.Model(
            self._model_bytes or b"" if path is None else os.fsencode(path),
            path is not None,
            self.__keywords,
            listed(options, providers),
            Defaults.seed,
            wants_warnings(options),
        )
        if options.enable_profiling:  # also at exit, when a model may never be freed
            weakref.finalize(self, self._sess.end_profiling)
        self.__describe()

    def __describe(self) -> None:
        inputs, defaults, outputs, metadata, devices = self._sess.describe()
        self._inputs_meta = [_node_arg(*port) for port in inputs]
        self._overridable_initializers = [_node_arg(*port) for port in defaults]
        self._outputs_meta = [_node_arg(*port) for port in outputs]
        self._model_meta = ModelMetadata(*metadata[:-1], dict(metadata[-1]))
        self._provider_options = providers_of(devices)
        self._providers = list(self._provider_options)

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Computes the named outputs, or all of them for None. They belong to the caller."""
        names = () if output_names is None else _names(output_names)
        feeds = input_feed if type(input_feed) is dict else dict(input_feed)
        return self._sess.run(names, feeds, None if run_options is None else run_flags(run_options))

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callback | None = None,
        user_data: Any = None,
        run_options: RunOptions | None = None,
        *,
        timeout: float | None = None,
    ) -> Run:
        """Starts a run, and returns at once. Leave the inputs unchanged until it has ended.

        `callback(outputs, user_data, error)` is as in ONNX Runtime: `error` is empty on success.
        `timeout`, in seconds, stands in for the option.
        """
        if timeout is not None and not timeout > 0:
            raise ValueError(f"the timeout must be a positive number of seconds, not {timeout}")
        names = () if output_names is None else _names(output_names)
        run = Run()
        flags = None
        if run_options is not None:
            run_options._watch(run)
            flags = run_options._flags
        run._start(self._sess, names, dict(input_feed), flags, timeout or 0)
        if callback:
            run.add_done_callback(lambda ended: _call_back(callback, ended, user_data))
        return run

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        outputs = InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        return [OrtValue(output) for output in outputs]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self._sess, run_flags(run_options))

    def tune(self, input_feed: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Measures kernels on one feed or several, stores the results, and reports on them.

        Ctrl-C stops it, and keeps what it had measured.
        """
        feeds = [input_feed] if isinstance(input_feed, Mapping) else list(input_feed)
        if not feeds:
            raise ValueError("there is nothing to tune on; expected at least one feed")
        if not all(isinstance(feed, Mapping) for feed in feeds):
            raise TypeError("expected a dict from input names to values, or a list of such dicts")
        report: dict[str, Any] = json.loads(self._sess.tune(tuple(map(dict, feeds))))
        return report

    def explain(self, input_feed: Mapping[str, Any]) -> dict[str, Any]:
        """Runs the model, and describes the plan that it used."""
        explanation: dict[str, Any] = json.loads(self._sess.explain(dict(input_feed)))
        return explanation

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default value in the file."""
        return _copies(self._inputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default value in the file."""
        return _copies(self._overridable_initializers)

    def get_outputs(self) -> list[NodeArg]:
        return _copies(self._outputs_meta)

    def get_modelmeta(self) -> ModelMetadata:
        return replace(
            self._model_meta, custom_metadata_map={**self._model_meta.custom_metadata_map}
        )

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        """The providers of the devices that the session uses, in their order."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(options) for name, options in self._provider_options.items()}

    def set_providers(
        self,
        providers: Iterable[Provider] | None = None,
        provider_options: Iterable[ProviderOptions] | None = None,
    ) -> None:
        """Opens the model again, on these, which replace the keyword `devices` too."""
        pairs = pair_up(providers, provider_options)
        self.__keywords.pop("devices", None)
        self.__open(pairs)

    def enable_fallback(self) -> None:
        """Has no effect: a run that fails on a GPU is not tried again on the CPU."""

    def disable_fallback(self) -> None:
        """Has no effect: a run that fails on a GPU is not tried again on the CPU."""

    def end_profiling(self) -> str:
        """Writes what `enable_profiling` gathered, and gives the file's name; else an empty one."""
        return self._sess.end_profiling()

    def get_profiling_start_time_ns(self) -> int:
        return self._sess.profiling_start_ns()

    def _last_run_stats(self) -> dict[str, float]:
        return self._sess.last_run_stats()


def _names(output_names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(output_names, str):
        raise TypeError(f"expected a list of names, such as [{output_names!r}]")
    return tuple(output_names)


def _call_back(callback: Callback, run: Future[list[Any]], user_data: Any) -> None:
    error = "the run was cancelled" if run.cancelled() else str(run.exception() or "")
    callback([] if error else run.result(), user_data, error)


def settings_of(options: Mapping[str, Option]) -> dict[str, str]:
    return {name: _as_text(value) for name, value in options.items() if value is not None}


def _as_text(value: Option) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _node_arg(name: str, type_name: str, dims: Iterable[int], dim_names: Iterable[str]) -> NodeArg:
    pairs = zip(dims, dim_names, strict=True)
    return NodeArg(name, type_name, [dim if dim >= 0 else label or None for dim, label in pairs])


def _copies(ports: Iterable[NodeArg]) -> list[NodeArg]:
    """Programs fill in the free dimensions of a `shape`, which must not change the session's."""
    return [NodeArg(port.name, port.type, list(port.shape)) for port in ports]
