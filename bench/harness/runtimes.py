"""The runtimes that can be compared, behind one interface.

Each is imported only when it is opened, so that a process holds one runtime's threads alone.
"""

import os
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]

CONTEXT_TOKENS = 2048  # the room in a language model's cache

# ONNX Runtime and OpenVINO send no reports of their use, from this process or its children.
os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true")


@dataclass(frozen=True)
class Session:
    run: Callable[[Feeds], Sequence[Any]]
    # How many microseconds the last run spent on each phase, from a runtime that tells.
    phases: Callable[[], dict[str, float]] = dict
    native: Any = None  # the runtime's own object
    opening_seconds: float = 0.0


def open_heft(path: Path, threads: int, options: dict[str, str]) -> Session:
    """The option `build` is the harness's own: the folder to import heft from."""
    settings: dict[str, Any] = {"threads": threads, **options}
    build = settings.pop("build", None)
    if build is not None:
        sys.path.insert(0, str(Path(build).resolve()))
    import heft

    if build is not None and Path(heft.__file__).parents[1] != Path(build).resolve():
        raise ValueError(f"heft came from {heft.__file__}; expected a package heft in {build}")
    session = heft.InferenceSession(str(path), **settings)
    return Session(
        lambda feeds: session.run(None, feeds), lambda: session._last_run_stats(), session
    )


def open_onnxruntime(path: Path, threads: int, options: dict[str, str]) -> Session:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.log_severity_level = 3  # errors only
    for name, value in options.items():
        settings.add_session_config_entry(name, value)
    session = onnxruntime.InferenceSession(str(path), settings, ["CPUExecutionProvider"])
    return Session(lambda feeds: session.run(None, feeds), native=session)


def open_openvino(path: Path, threads: int, options: dict[str, str]) -> Session:
    # Where its telemetry package cannot be imported, OpenVINO uses a stub that sends nothing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": str(threads),
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        **options,
    }
    request = openvino.Core().compile_model(str(path), "CPU", settings).create_infer_request()
    return Session(lambda feeds: request.infer(feeds, share_inputs=True).to_tuple())


def open_llamacpp(path: Path, threads: int, options: dict[str, str]) -> Session:
    """Opens the GGUF file that lies beside the model. Its `run` takes and gives nothing."""
    import llama_cpp

    model = llama_cpp.Llama(
        str(path.with_suffix(".gguf")),
        n_ctx=CONTEXT_TOKENS,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=options.get("flash_attn", "on") == "on",
        verbose=False,
    )
    return Session(lambda feeds: [], native=model)


# The first can run any ONNX file, and are the suites' usual contenders.
RUNTIMES = {"heft": open_heft, "onnxruntime": open_onnxruntime, "openvino": open_openvino}
OPENERS = RUNTIMES | {"llamacpp": open_llamacpp}


@dataclass(frozen=True)
class Contender:
    runtime: str
    options: dict[str, str] = field(default_factory=dict)
    store: Path | None = None  # heft's measurements; without one it has only the shipped ones
    model: Path | None = None  # the original, to run in place of the workload's model

    @classmethod
    def parse(cls, text: str) -> "Contender":
        """Reads a runtime's name and any options, such as `heft prefer=simd tune=off`."""
        runtime, *settings = shlex.split(text) or [""]
        if runtime not in OPENERS:
            raise ValueError(f"unknown runtime '{runtime}'; expected one of {', '.join(OPENERS)}")
        for setting in settings:
            if "=" not in setting:
                raise ValueError(f"expected NAME=VALUE after '{runtime}', not '{setting}'")
        return cls(runtime, dict(setting.split("=", 1) for setting in settings))

    def __str__(self) -> str:
        name = f"{self.runtime} original" if self.model else self.runtime
        return " ".join([name, *map("=".join, self.options.items())])

    def open(self, path: Path, threads: int) -> Session:
        cache = {"cache": str(self.store or "none")} if self.runtime == "heft" else {}
        start = time.perf_counter()
        session = OPENERS[self.runtime](self.model or path, threads, cache | self.options)
        return replace(session, opening_seconds=time.perf_counter() - start)
