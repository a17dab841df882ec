"""Time whole applications under heft and ONNX Runtime, and find the peak memory of each.

An application is a folder with model.onnx and inputs.npz, or rapidocr, which runs unedited in a
fresh process. heft has its default options, without oneDNN, as in the wheel. The exit status is 1
if outputs disagree or heft cannot run a model.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import numpy as np

from bench.harness import contest
from bench.harness.arguments import positive
from bench.harness.report import remarks
from bench.harness.runtimes import Array, Contender, Session
from bench.harness.workloads import Latency, Turn, peak_bytes
from bench.models.catalogue import ZOO_TOLERANCE

OCR = "rapidocr"


def as_arrays(outputs: Sequence[Any]) -> list[Array]:
    """A classifier's list of dictionaries becomes a matrix."""
    return [
        np.array([list(row.values()) for row in x]) if isinstance(x, list) else x for x in outputs
    ]


def scores_only(outputs: Sequence[Any]) -> list[Array]:
    """Rounding may reorder the boxes of nearly equal scores, which random weights give."""
    return [outputs[0]]


def duration(outputs: Sequence[Any]) -> list[Array]:
    """Kokoro reads the phase of frequencies that hold only rounding errors. In a made-up voice,
    even ONNX Runtime with and without its optimiser then gives waves that differ widely."""
    return [np.array([np.isfinite(outputs[0]).sum()], np.float32)]


# What is compared, and how closely, where the outputs themselves cannot be.
Summarize = Callable[[Sequence[Any]], list[Array]]
SUMMARIES: dict[str, tuple[Summarize, float]] = {
    "faster_rcnn": (scores_only, ZOO_TOLERANCE),
    "ssdlite": (scores_only, ZOO_TOLERANCE),
    "kokoro": (duration, 0.0),
}


@dataclass(frozen=True)
class Application(Latency):
    summarize: Summarize = as_arrays

    def take_turn(self, session: Session, index: int) -> Turn:
        turn = super().take_turn(session, index)
        turn.resident_bytes = peak_bytes()
        turn.outputs = self.summarize(turn.outputs)
        return turn


@dataclass(frozen=True)
class Row:
    """Each pair is heft's, then ONNX Runtime's."""

    name: str
    seconds: tuple[list[float], list[float]]
    peak_bytes: tuple[int, int]

    @property
    def speed(self) -> float:
        return contest.paired_ratio(self.seconds[1], self.seconds[0])

    def __str__(self) -> str:
        times = "".join(f"{median(each) * 1e3:12.3f}" for each in self.seconds)
        peaks = "".join(f"{each / 2**20:10.0f}" for each in self.peak_bytes)
        return f"{self.name:32}{times}{self.speed:8.2f}x{peaks}"


def load(folder: Path) -> Application:
    with np.load(folder / "inputs.npz") as arrays:
        feeds = {key: x.astype(object) if x.dtype.kind == "U" else x for key, x in arrays.items()}
    summarize, tolerance = SUMMARIES.get(folder.name, (as_arrays, ZOO_TOLERANCE))
    return Application(folder.name, folder / "model.onnx", tolerance, feeds, summarize=summarize)


def time_model(folder: Path, heft: Contender, threads: int, rounds: int) -> list[Row]:
    """No rows if it fails."""
    application = load(folder)
    records = contest.hold(application, [heft, Contender("onnxruntime")], threads, rounds)
    for remark in remarks(application, records):
        print(remark)
    if not contest.passed(application, records):
        return []
    ours, theirs = (record.turns for record in records)
    seconds = application.timings(ours)[folder.name], application.timings(theirs)[folder.name]
    return [Row(folder.name, seconds, (ours[-1].resident_bytes, theirs[-1].resident_bytes))]


def read_pages(swap: list[str], environment: dict[str, str], threads: int) -> Any:
    command = [sys.executable, *swap, "-m", "bench.suites.ocr_worker", str(threads)]
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def time_ocr(heft: Contender, threads: int, rounds: int) -> list[Row]:
    options = {"cache": "none", **heft.options}
    environment = {f"HEFT_{name.upper()}": value for name, value in options.items()}
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(read_pages(["-m", "heft.swap"], environment, threads))
        theirs.append(read_pages([], {}, threads))
    if ours[0]["texts"] != theirs[0]["texts"]:
        print(f"    {OCR} reads other text under heft")
        return []

    def row(label: str, pages: slice) -> Row:
        first, second = ([fmean(run["seconds"][pages]) for run in runs] for runs in (ours, theirs))
        return Row(label, (first, second), (ours[-1]["peak_bytes"], theirs[-1]["peak_bytes"]))

    return [row(f"{OCR}, load and first page", slice(1)), row(f"{OCR}, later", slice(1, None))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each model")
    parser.add_argument("--models", nargs="+", metavar="NAME", help=f"default: all, and {OCR}")
    parser.add_argument("--heft", default="heft deny=dnnl", help="default: %(default)s")
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    arguments = parser.parse_args()
    known = [*sorted(path.parent.name for path in arguments.folder.glob("*/model.onnx")), OCR]
    if unknown := set(arguments.models or []) - set(known):
        parser.error(f"unknown model '{unknown.pop()}'; expected some of {', '.join(known)}")

    settings = Contender.parse(arguments.heft), arguments.threads, arguments.rounds
    print(f"{'':32}{'heft, ms':>12}{'ORT, ms':>12}{'speed':>9}{'heft, MiB':>10}{'ORT, MiB':>10}")
    rows: list[Row] = []
    failed = []
    for name in arguments.models or known:
        new = time_ocr(*settings) if name == OCR else time_model(arguments.folder / name, *settings)
        print("\n".join(map(str, new)) or f"{name} failed", flush=True)
        rows += new
        failed += [] if new else [name]
    if rows:
        worst = min(rows, key=lambda row: row.speed)
        mean = geometric_mean(row.speed for row in rows)
        print(f"\nGeometric mean {mean:.2f}x. The worst is {worst.name}, at {worst.speed:.2f}x.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
