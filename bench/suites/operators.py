"""Time every operator beside ONNX Runtime, in each of its common types, small and large.

Times are of whole calls from Python. heft has its default options, without oneDNN, as in the wheel.
A case that ONNX Runtime cannot run is left out. The exit status is 1 if outputs disagree, or heft
cannot run a case.
"""

import argparse
import itertools
import math
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from bench.harness.arguments import positive
from bench.harness.contest import paired_ratio, relative_error
from bench.harness.runtimes import Contender
from bench.operators.recipe import RECIPES, SIZES, Case, Recipe

PEER = Contender("onnxruntime")
TURN_SECONDS = 0.01
LEAST_RUNS = 3
FLOOR = 0.9
MORE_ROUNDS = 5  # times as many for a case that seems slower, since the floor judges each one
TOLERANCES = {"float16": 5e-3}
USUAL_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Row:
    name: str
    ours: list[float]
    theirs: list[float]

    @property
    def speed(self) -> float:
        return paired_ratio(self.theirs, self.ours)

    def __str__(self) -> str:
        times = "".join(f"{median(each) * 1e6:12.1f}" for each in (self.ours, self.theirs))
        return f"{self.name:60}{times}{self.speed:8.2f}x"


def agrees(actual: Any, expected: Any, is_random: bool) -> bool:
    if not isinstance(expected, np.ndarray):
        return len(actual) == len(expected)
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    if is_random:
        return True
    if expected.dtype.itemsize == 1 and expected.dtype.kind in "iu":  # rounded to levels
        return bool(np.abs(actual.astype(np.int16) - expected).max(initial=0) <= 1)
    return relative_error(actual, expected) <= TOLERANCES.get(expected.dtype.name, USUAL_TOLERANCE)


def take_turn(contender: Contender, path: Path, case: Case, threads: int) -> tuple[float, Any]:
    """Each turn has a session of its own, so that no thread spins into the rival's turn."""
    run = contender.open(path, threads).run
    outputs = run(case.feeds)
    run(case.feeds)  # those outputs are kept, so this call is the one that maps memory for the rest
    times: list[float] = []
    all_feeds = itertools.cycle([*case.other_feeds, case.feeds])
    end = time.perf_counter() + TURN_SECONDS
    while len(times) < LEAST_RUNS or time.perf_counter() < end:
        feeds = next(all_feeds)
        began = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - began)
    return median(times), outputs


def measure(
    name: str, recipe: Recipe, case: Case, path: Path, options: argparse.Namespace
) -> Row | None:
    path.write_bytes(case.model.SerializeToString())
    row = Row(name, [], [])
    while len(row.ours) < options.rounds * (MORE_ROUNDS if row.ours and row.speed < 1 else 1):
        try:
            seconds, expected = take_turn(PEER, path, case, options.threads)
        except Exception as error:
            if options.refusals:
                print(f"{name}: ONNX Runtime cannot run it: {str(error)[:200]}")
            return None
        row.theirs.append(seconds)
        seconds, actual = take_turn(options.heft, path, case, options.threads)
        row.ours.append(seconds)
    if not all(map(agrees, actual, expected, itertools.repeat(recipe.is_random))):
        raise ValueError("the outputs disagree")
    return row


def chosen_cases(options: argparse.Namespace) -> Iterator[tuple[str, Recipe, Case]]:
    for recipe in (RECIPES[op] for op in options.operators or sorted(RECIPES)):
        family = recipe.make.__module__.rpartition(".")[2]
        for type, size in itertools.product(recipe.types, options.sizes):
            if family in (options.families or [family]) and type in (options.types or [type]):
                for case in recipe.cases(type, size):
                    words = filter(None, [recipe.op, case.label, type, size])
                    yield " ".join(words), recipe, case


def summarize(rows: Sequence[Row]) -> None:
    slow = sorted((row for row in rows if row.speed < FLOOR), key=lambda row: row.speed)
    mean = geometric_mean(row.speed for row in rows) if rows else math.nan
    print(f"\n{len(rows)} cases. Geometric mean {mean:.2f}x. {len(slow)} are under {FLOOR}x.")
    print(*slow, sep="\n")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operators", nargs="+", choices=RECIPES, metavar="NAME")
    parser.add_argument("--families", nargs="+", metavar="NAME", help="modules of bench/operators")
    parser.add_argument("--types", nargs="+", metavar="NAME")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--heft", type=Contender.parse, default="heft deny=dnnl")
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--refusals", action="store_true", help="show what ONNX Runtime refuses")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    print(f"{'':60}{'heft, us':>12}{'ORT, us':>12}{'speed':>9}")
    rows, failed = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, recipe, case in chosen_cases(options):
            try:
                row = measure(name, recipe, case, Path(folder, "model.onnx"), options)
            except Exception as error:
                print(f"{name} FAILED: {error}", flush=True)
                failed.append(name)
                continue
            if row:
                print(row, flush=True)
                rows.append(row)
    summarize(rows)
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
