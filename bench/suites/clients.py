"""Time other projects' programs, unedited, on heft and on ONNX Runtime.

Each round has fresh processes. The exit status is 1 if an answer differs.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import onnx
import onnxruntime

from bench.clients import inputs
from bench.clients.running import HEFTS_LIBRARY, Outcome, run_native, run_program, without_rounding
from bench.harness import contest
from bench.harness.arguments import positive

BUILD = HEFTS_LIBRARY.parents[1]
ROOT = Path(__file__).parents[2]
QUESTION = "What is the capital of France? Tell me about it."
Client = Callable[[bool], Outcome]


def program(turns: int, name: str, *arguments: object) -> Client:
    return lambda swaps: run_program(swaps, turns, name, *arguments)


def are_close(ours: Any, theirs: Any) -> bool:
    return contest.relative_error(np.array(ours), np.array(theirs)) <= 1e-3


def compare(name: str, client: Client, agree: Callable[[Any, Any], bool], rounds: int) -> bool:
    outcomes: dict[bool, list[Outcome]] = {True: [], False: []}
    for index in range(rounds):
        for swaps in (True, False)[:: -1 if index % 2 else 1]:  # nobody always goes first
            outcomes[swaps].append(client(swaps))
    for label in outcomes[True][0].seconds:
        ours, theirs = ([each.seconds[label] for each in outcomes[x]] for x in (True, False))
        times = f"{median(ours) * 1e3:10.2f}{median(theirs) * 1e3:10.2f}"
        print(f"{name:12}{label:38}{times}{contest.paired_ratio(theirs, ours):8.2f}x", flush=True)
    return agree(outcomes[True][0].answer, outcomes[False][0].answer)


def chats_alike(folder: Path, work: Path, *_: str) -> bool:
    exact = Path(shutil.copytree(folder, work / "chat", ignore=shutil.ignore_patterns("model.*")))
    onnx.save(without_rounding(onnx.load(folder / "model.onnx")), exact / "model.onnx")
    ours, theirs = (program(1, "generate", exact, QUESTION, 64)(x).answer for x in (True, False))
    return bool(ours == theirs)


def compare_all(arguments: argparse.Namespace, work: Path) -> list[str]:
    """Gives the names of those whose answers differ."""
    silero, chat = arguments.silero, arguments.language / "builder"
    recording = inputs.write_recording(work / "speech.wav", 8)
    voice = inputs.write_voice(work / "voice")
    encoder = inputs.write_text_encoder(work / "encoder.onnx")
    text = " ".join(inputs.SENTENCES)

    def native(swaps: bool) -> Outcome:
        return run_native(BUILD / "heft" if swaps else None, silero, recording)

    clients: list[tuple[str, Client, Callable[[Any, Any], bool]]] = [
        ("sherpa-onnx", program(5, "speak", voice, text), are_close),
        ("GenAI", program(3, "generate", chat, QUESTION, 128), partial(chats_alike, chat, work)),
        (
            "extensions",
            program(100, "embed", encoder, text),
            lambda a, b: all(map(are_close, a, b)),
        ),
    ]
    if silero:
        clients[:0] = [
            ("sherpa-onnx", program(5, "find_speech", silero, recording), are_close),
            ("sherpa-onnx", native, lambda ours, theirs: ours == theirs),
        ]
    return [each[0] for each in clients if not compare(*each, arguments.rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", type=Path, help="the folder of the language models")
    parser.add_argument("--silero", type=Path, help="silero_vad.onnx, to time finding speech")
    parser.add_argument("--rounds", type=positive, default=4, help="default: %(default)s")
    arguments = parser.parse_args()
    print(f"{'':50}{'heft, ms':>10}{'ORT, ms':>10}{'speed':>9}")
    with tempfile.TemporaryDirectory() as work:
        failed = compare_all(arguments, Path(work))
    theirs = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    model = ROOT / "tests/data/ort/scaled.onnx"
    subprocess.run([BUILD / "bench/calls", model, HEFTS_LIBRARY, theirs], check=True)
    if failed:
        sys.exit(f"Answers differ: {', '.join(failed)}")


if __name__ == "__main__":
    main()
