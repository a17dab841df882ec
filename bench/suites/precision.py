"""What lower precision gains: bf16 against OpenVINO's, and trained models at several tolerances.

ResNet-50 needs photos, from HEFT_TEST_DATA. The exit status is 1 if a tolerance is broken.
"""

import argparse
import math
import multiprocessing
import os
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench.harness import contest
from bench.harness.arguments import positive
from bench.harness.report import heading, time_rows
from bench.harness.runtimes import Contender, Feeds
from bench.harness.workloads import Latency
from bench.models.catalogue import catalogue, zoo_feeds
from bench.suites.pictures_worker import MEAN, STD

TOLERANCES = [0.001, 0.003, 0.01, 0.03, 0.1]
TUNED_ON = 24
FRESH = 48


def has_bf16() -> bool:
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def compare_bf16(zoo: Path, threads: int, rounds: int) -> None:
    contenders = [
        Contender("heft", {"precision": "bf16"}),
        Contender("openvino", {"INFERENCE_PRECISION_HINT": "bf16"}),
        Contender("onnxruntime"),
    ]
    print(heading(contenders, threads, rounds), flush=True)
    speeds = []
    for workload in catalogue(zoo, None):
        if workload.name in zoo_feeds():
            records = contest.hold(
                replace(workload, tolerance=math.inf), contenders, threads, rounds
            )
            ours, theirs = (workload.timings(r.turns)[workload.name] for r in records[:2])
            speeds.append(contest.paired_ratio(theirs, ours))
            print(*time_rows(workload, records))
            print(
                f"    the error is {records[0].error / records[1].error:.2f}x OpenVINO's",
                flush=True,
            )
    print(f"\nbf16 against OpenVINO's: {geometric_mean(speeds):.2f}x\n")


@dataclass(frozen=True)
class Subject:
    name: str
    path: Path
    samples: list[Feeds]
    fresh: list[Feeds]


def minilm(folder: Path) -> Subject:
    """On the paragraphs of heft's own manual."""
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.truncation = Truncation(max_length=128)
    tokenizer.padding = None
    encoder = tokenizer.compile()
    pages = sorted(Path(__file__).parents[2].glob("docs/*.md"))
    blocks = [block for page in pages for block in page.read_text().split("\n\n")]
    prose = [block for block in blocks if re.match(r"[A-Za-z]", block) and len(block) > 80]
    feeds = []
    for index in np.random.default_rng(0).permutation(len(prose))[: TUNED_ON + FRESH]:
        ids = np.array([list(encoder.encode(prose[index]).ids)], np.int64)
        feeds.append(
            {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
        )
    return Subject("MiniLM-L6", folder / "model.onnx", feeds[:TUNED_ON], feeds[TUNED_ON:])


def resnet50(folder: Path, photos: Path) -> Subject:
    """On random crops of photos. The fresh ones are other crops of the same photos."""
    import heft

    geometry = "resize(320), random_crop(224), random_flip"
    steps = f"decode, {geometry}, rescale, normalize({MEAN}, {STD}), to_chw"
    crops = iter(heft.Pipeline.files(photos).map(steps).repeat().batch(1).run(threads=1))
    feeds = [{"image": next(crops)["image"]} for _ in range(TUNED_ON + FRESH)]
    return Subject("ResNet-50", folder / "model.onnx", feeds[:TUNED_ON], feeds[TUNED_ON:])


def tune(
    subject: Subject, tolerance: float, threads: int, store: Path, budget: float
) -> tuple[float, str]:
    """Gives the largest error on the fresh inputs, and how many layers have each precision."""
    import heft

    exact = heft.InferenceSession(subject.path, threads=threads, cache="none")
    session = heft.InferenceSession(
        subject.path, threads=threads, cache=store, tolerance=tolerance, tune_budget=budget
    )
    layers = session.tune(subject.samples)["tolerance"]["layers"]
    error = max(
        contest.largest_error(session.run(None, f), exact.run(None, f)) for f in subject.fresh
    )
    counts = Counter(layer["precision"] for layer in layers)
    return error, ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def sweep(subject: Subject, options: argparse.Namespace, store: Path) -> tuple[list[float], bool]:
    """Gives the speed at each tolerance, and whether all of them held."""
    outcomes = []
    for tolerance in TOLERANCES:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            outcomes.append(
                pool.apply(tune, (subject, tolerance, options.threads, store, options.budget))
            )
    longest = max(subject.fresh, key=lambda feeds: next(iter(feeds.values())).size)
    workload = Latency(subject.name, subject.path, math.inf, longest)
    contenders = [
        Contender("heft", {"tolerance": str(each)}, store) for each in ["none", *TOLERANCES]
    ]
    records = contest.hold(workload, contenders, options.threads, options.rounds)
    exact, *others = (workload.timings(record.turns)[subject.name] for record in records)
    speeds = [contest.paired_ratio(exact, times) for times in others]
    for tolerance, speed, (error, layers) in zip(TOLERANCES, speeds, outcomes, strict=True):
        print(f"{subject.name} at {tolerance}: {speed:.2f}x float32", end="; ")
        print(f"fresh error {error:.2g}; layers: {layers}", flush=True)
    return speeds, all(
        error <= limit for (error, _), limit in zip(outcomes, TOLERANCES, strict=True)
    )


def draw(curves: dict[str, list[float]], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="tolerance", ylabel="speed, against float32")
    for name, speeds in curves.items():
        axes.plot(TOLERANCES, speeds, marker="o", label=name)
    axes.axhline(1, color="black", linewidth=1)
    axes.set_xticks(TOLERANCES, list(map(str, TOLERANCES)))
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="the folder of exported models")
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=7, help="default: %(default)s")
    parser.add_argument("--budget", type=float, default=30, help="seconds for each tuning")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    options = parser.parse_args()

    if has_bf16():
        compare_bf16(options.zoo, options.threads, options.rounds)
    else:
        print("This processor has no bf16.")
    subjects = [minilm(options.zoo / "xenova_minilm")]
    if test_data := os.environ.get("HEFT_TEST_DATA"):
        subjects.append(resnet50(options.zoo / "trained_resnet50", Path(test_data, "images")))
    with tempfile.TemporaryDirectory() as folder:
        results = {each.name: sweep(each, options, Path(folder, "store.db")) for each in subjects}
    if options.chart:
        draw({name: speeds for name, (speeds, _) in results.items()}, options.chart)
    if broken := [name for name, (_, held) in results.items() if not held]:
        sys.exit(f"A fresh input broke a tolerance: {', '.join(broken)}")


if __name__ == "__main__":
    main()
