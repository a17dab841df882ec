"""Time loading a model and getting its first answer, and find the peak memory of doing so.

Each measurement has a fresh process, and contenders take turns. Imports are outside the clock but
within the peak, and files are in the page cache. The exit status is 1 if outputs disagree.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from bench.harness.contest import largest_error, paired_ratio
from bench.harness.runtimes import Array, Contender, Feeds
from bench.harness.workloads import peak_bytes, touch_memory
from bench.models.catalogue import ZOO_TOLERANCE, zoo_feeds

COMMAND = Path(__file__).parents[2] / "build/heft"
PEERS = ["onnxruntime", "openvino"]
NAMES = ["heft", "with a plan", "and mapped", *PEERS]
WARM_RUNS = 5


@dataclass(frozen=True)
class Start:
    first_ms: float
    warm_ms: float  # 0 for a peer
    peak_mib: float
    outputs: Sequence[Array]


def start(contender: Contender, path: Path, feeds: Feeds, threads: int, cold: bool) -> Start:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # as in runtimes.py
    import_module(contender.runtime)
    if not cold:
        touch_memory()
    began = time.perf_counter()
    session = contender.open(path, threads)
    outputs = session.run(feeds)
    first = time.perf_counter() - began
    peak = peak_bytes() / 2**20

    warm = []
    for _ in range(WARM_RUNS if contender.runtime == "heft" else 0):
        began = time.perf_counter()
        session.run(feeds)
        warm.append(time.perf_counter() - began)
    return Start(first * 1e3, median(warm or [0]) * 1e3, peak, [np.array(x) for x in outputs])


def start_afresh(contender: Contender, path: Path, feeds: Feeds, threads: int, cold: bool) -> Start:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(start, contender, path, feeds, threads, cold).result()


def compile_plan(path: Path, feeds: Feeds, threads: int, plan: Path) -> None:
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in feeds.items()]
    options = [f"--threads={threads}", "--cache=none", *shapes]
    command: list[str | Path] = [COMMAND, "compile", path, "-o", plan, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)


def measure(
    path: Path, feeds: Feeds, threads: int, rounds: int, cold: bool
) -> dict[str, list[Start]]:
    starts: dict[str, list[Start]] = {name: [] for name in NAMES}
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        plan = Path(folder, "plan")
        compile_plan(path, feeds, threads, plan)
        order = [
            ("heft", Contender("heft")),
            ("with a plan", Contender("heft", {"plan": str(plan), "strict": "on"})),
            ("and mapped", Contender("heft", {"plan": str(plan), "strict": "on", "mmap": "on"})),
            *((peer, Contender(peer)) for peer in PEERS),
        ]
        for _ in range(rounds):
            for name, contender in order:
                starts[name].append(start_afresh(contender, path, feeds, threads, cold))
            order.append(order.pop(0))  # nobody always goes first
    return starts


def print_row(name: str, cells: Sequence[str]) -> None:
    print(name.ljust(20), *(cell.rjust(14) for cell in cells), flush=True)


def report(model: str, starts: dict[str, list[Start]]) -> float:
    """Prints the model's row, and returns heft's share of the faster peer's time."""
    first = {name: [each.first_ms for each in starts[name]] for name in NAMES}
    warm = {name: [each.warm_ms for each in starts[name]] for name in NAMES}
    peak = {name: median(each.peak_mib for each in starts[name]) for name in NAMES}
    share = max(paired_ratio(first["heft"], first[peer]) for peer in PEERS)
    ratios = [
        share,
        paired_ratio(first["and mapped"], warm["and mapped"]),
        paired_ratio(warm["with a plan"], warm["heft"]),
    ]
    cells = [f"{median(first[name]):.0f} ({peak[name]:.0f})" for name in NAMES]
    print_row(model, [*cells, *(f"{ratio:.2f}" for ratio in ratios)])
    return share


def agree(starts: dict[str, list[Start]]) -> bool:
    expected = starts["onnxruntime"][0].outputs
    ours = starts["heft"] + starts["with a plan"] + starts["and mapped"]
    return all(largest_error(each.outputs, expected) <= ZOO_TOLERANCE for each in ours)


def main() -> None:
    feeds = zoo_feeds()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="the folder of exported models")
    parser.add_argument("--models", nargs="+", choices=feeds, default=list(feeds), metavar="NAME")
    parser.add_argument("--threads", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--cold", action="store_true", help="use no memory before each start")
    arguments = parser.parse_args()

    print(
        f"Threads: {arguments.threads}. Rounds: {arguments.rounds}. "
        "Medians of load plus first answer in ms, and in brackets of peak memory in MiB.\n"
        "Share: heft's time, without a plan, over the faster peer's.\n"
        "And mapped: with a plan and mmap=on.\n"
        "In warm runs: the time with a mapped plan over that of a later run.\n"
        "Warm ratio: a later run's time with a plan over that without.\n"
    )
    print_row("model", [*NAMES, "share", "in warm runs", "warm ratio"])
    shares, failed = [], []
    for model in arguments.models:
        path = arguments.zoo / f"{model}.onnx"
        starts = measure(path, feeds[model], arguments.threads, arguments.rounds, arguments.cold)
        shares.append(report(model, starts))
        if not agree(starts):
            failed.append(model)
    print_row("geometric mean", [""] * len(NAMES) + [f"{geometric_mean(shares):.2f}"])
    if failed:
        sys.exit(f"heft disagrees with onnxruntime on {', '.join(failed)}")


if __name__ == "__main__":
    main()
