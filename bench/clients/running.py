"""Runs a client on heft or on ONNX Runtime, and checks that it ran on the one that was meant."""

import json
import os
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

import heft

HEFTS_LIBRARY = (Path(heft.__file__).parent / "onnxruntime/libonnxruntime.so.1").resolve()
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}


@dataclass(frozen=True)
class Outcome:
    answer: Any
    seconds: dict[str, float]


def check_libraries(loaded: set[Path], swaps: bool) -> None:
    others = loaded - {HEFTS_LIBRARY}
    if bool(others) == swaps:
        raise RuntimeError(f"{'with' if swaps else 'without'} the swap, it loaded {loaded}")


def run_program(swaps: bool, turns: int, name: str, *arguments: object) -> Outcome:
    """One of programs.py."""
    script = Path(__file__).with_name("programs.py")
    swap = ["-m", "heft.swap"] if swaps else []
    command = [sys.executable, *swap, *map(str, [script, name, turns, *arguments])]
    report = json.loads(subprocess.check_output(command, env=os.environ | NO_TELEMETRY))
    check_libraries(set(map(Path, report["libraries"])), swaps)
    return Outcome(report["answer"], report["seconds"])


def run_native(heft_command: Path | None, model: Path, recording: Path) -> Outcome:
    """sherpa-onnx's own program, from start to exit. Its answer is the speech that it cut out."""
    speech = recording.with_name("only_speech.wav")
    program = Path(sysconfig.get_path("scripts"), "sherpa-onnx-vad")
    command: list[str | Path] = [heft_command, "swap"] if heft_command else []
    command += [program, f"--silero-vad-model={model}", recording, speech]
    environment = os.environ | NO_TELEMETRY | {"LD_DEBUG": "libs"}  # which lists what it loads
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - start
    started = (line.partition("calling init: ")[2] for line in done.stderr.splitlines())
    loaded = {Path(path).resolve() for path in started if "/libonnxruntime." in path}
    check_libraries(loaded, heft_command is not None)
    return Outcome(speech.read_bytes(), {"finding speech, as a native program": seconds})


def without_rounding(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rounding activations to bytes magnifies the smallest differences, until tokens differ."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    return model
