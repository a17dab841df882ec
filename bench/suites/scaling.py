"""Show how loading and planning grow with the number of nodes, and that memory stays flat.

Times are processor times, so a busy machine matters little. Each measurement has a fresh process.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx

import heft
from bench.harness.runtimes import Feeds
from bench.models.scaling_graphs import GRAPHS, feeds_for

T = TypeVar("T")

ROOT = Path(__file__).parents[2]
GPU = "opencl"
SETTINGS: dict[str, dict[str, Any]] = {
    "auto": {},
    "linear": {"executor": "linear"},
    "dataflow": {"executor": "dataflow"},
    "parallel": {"executor": "parallel"},
    "two_devices": {"devices": f"cpu,{GPU}"},
    "gpu": {"devices": GPU},
}
USUAL: dict[str, Any] = {"threads": 2, "spin_us": 0, "cache": "none", "devices": "cpu"}

SMALLEST = 100
RUNS = 100_000
SHAPES = 1000
SAMPLES = 4
EXPORTED = ROOT / "tests/data/exporters"


def afresh(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<26}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def memory_mib(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) / 1024


# ---- Time against nodes ----


def time_start(path: Path, options: dict[str, Any], feeds: Feeds) -> tuple[float, float]:
    """The seconds that loading and a first run take, and the MiB that they add to the peak."""
    before = memory_mib("VmHWM")
    began = time.process_time()
    session = heft.InferenceSession(path, **USUAL | options)
    session.run(None, feeds)
    return time.process_time() - began, memory_mib("VmHWM") - before


def time_warmed(
    smallest: Path, path: Path, options: dict[str, Any], feeds: Feeds
) -> tuple[float, float]:
    """The smallest graph pays for starting devices and compiling their code."""
    time_start(smallest, options, feeds_for(onnx.load(smallest)))
    return time_start(path, options, feeds)


def report_graph(name: str, settings: list[str], sizes: list[int], folder: Path) -> None:
    feeds = {}
    for size in [SMALLEST, *sizes]:
        model = GRAPHS[name](size)
        onnx.save(model, folder / f"{size}.onnx")
        feeds[size] = feeds_for(model)
    for setting in settings:
        costs = []
        for size in sizes:
            paths = folder / f"{SMALLEST}.onnx", folder / f"{size}.onnx"
            seconds, mib = afresh(time_warmed, *paths, SETTINGS[setting], feeds[size])
            costs.append(seconds / size * 1e6)
        cells = [*(f"{cost:.1f}" for cost in costs), f"{costs[-1] / costs[0]:.2f}", f"{mib:.0f}"]
        print_row(f"{name}, {setting}", cells)


def report_growth(graphs: list[str], settings: list[str], sizes: list[int]) -> None:
    print(
        "Load, planning and a first run, in microseconds a node.\n"
        "Growth: the last cost over the first, which is 1 if time is linear.\n"
    )
    print_row("graph, setting", [*(f"{size:,} nodes" for size in sizes), "growth", "peak MiB"])
    for name in graphs:
        with tempfile.TemporaryDirectory() as folder:
            report_graph(name, settings, sizes, Path(folder))


# ---- Memory against runs ----


def pictures(index: int) -> Feeds:
    return {"image": np.ones((1, 3, 16 + index // 40, 16 + index % 40), np.float32)}


def sentences(index: int) -> Feeds:
    tokens = np.ones((1 + index // 16, 1 + index % 16), np.int64)
    return {"tokens": tokens, "mask": tokens}


WATCHED = {"cnn": pictures, "transformer": sentences}


def watch(name: str, options: dict[str, Any], indices: list[int]) -> list[float]:
    """Resident memory after each share of the runs."""
    session = heft.InferenceSession(EXPORTED / f"{name}_dynamo.onnx", **USUAL | options)
    samples = []
    for count, index in enumerate(indices, 1):
        session.run(None, WATCHED[name](index))
        if count % (len(indices) // SAMPLES) == 0:
            samples.append(memory_mib("VmRSS"))
    return samples


def report_memory(settings: list[str], runs: int) -> None:
    """The largest shape comes first, since a context rightly keeps room for the largest so far."""
    shapes = [SHAPES - 1, *np.random.default_rng(0).permutation(SHAPES - 1).tolist()]
    print("\nResident memory in MiB, as the runs go by.\n")
    for title, indices in {f"{runs:,} runs": [0] * runs, f"{SHAPES:,} shapes": shapes}.items():
        print_row(title, [f"after {(sample + 1) / SAMPLES:.0%}" for sample in range(SAMPLES)])
        for name, setting in product(WATCHED, settings):
            samples = afresh(watch, name, SETTINGS[setting], indices)
            print_row(f"{name}, {setting}", [f"{sample:.1f}" for sample in samples])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="*", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000, 100_000])
    parser.add_argument(
        "--settings", nargs="+", choices=SETTINGS, default=["auto", "parallel", "two_devices"]
    )
    parser.add_argument(
        "--watch",
        nargs="*",
        choices=SETTINGS,
        default=["auto", "parallel"],
        help="the settings under which memory is watched",
    )
    parser.add_argument("--runs", type=int, default=RUNS, help="default: %(default)s")
    arguments = parser.parse_args()
    if arguments.graphs:
        report_growth(arguments.graphs, arguments.settings, arguments.sizes)
    if arguments.watch:
        report_memory(arguments.watch, arguments.runs)


if __name__ == "__main__":
    main()
