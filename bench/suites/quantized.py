"""Time the models of quantize.py against the peers, and measure how far each is from its original.

The exit status is 1 if heft's error is more than 1.1 times ONNX Runtime's.
"""

import argparse
import math
import multiprocessing
import sys
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench.harness import contest, summary
from bench.harness.arguments import positive
from bench.harness.report import heading, remarks, time_rows
from bench.harness.runtimes import RUNTIMES, Array, Contender, Feeds
from bench.harness.workloads import Decoding, Latency, Workload
from bench.models.catalogue import catalogue

ORIGINALS = {
    "resnet50_int8": "resnet50",
    "mobilenet_v2_int8": "mobilenet_v2",
    "minilm_l6_int8": "minilm_l6",
    "distilgpt2_int4": "distilgpt2_decoding",
    "resnet50_fp16": "resnet50",
    "minilm_l6_fp16": "minilm_l6",
}
SAMPLES = 8
MOST_ERROR = 1.1


def samples(workload: Workload) -> list[Feeds]:
    random = np.random.default_rng(2)
    if isinstance(workload, Decoding):
        empty = np.zeros((1, workload.heads, 0, workload.head_size), np.float32)
        return [workload.feeds(workload.prompt, [empty] * (2 * workload.layers))]
    assert isinstance(workload, Latency)
    return [
        {name: random.permuted(array) for name, array in workload.feeds.items()}
        for _ in range(SAMPLES)
    ]


def answers(contender: Contender, path: Path, feeds: list[Feeds]) -> Array:
    session = contender.open(path, 2)
    return np.stack([np.array(session.run(feed)[0]) for feed in feeds])


def errors(original: Workload, path: Path, contenders: list[Contender]) -> dict[str, float]:
    """Of each contender's first output, against the original's under ONNX Runtime."""
    feeds = samples(original)
    jobs = [
        (Contender("onnxruntime"), original.path, feeds),
        *((c, path, feeds) for c in contenders),
    ]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        exact, *results = pool.starmap(answers, jobs, chunksize=1)
    return {
        str(c): contest.relative_error(r, exact) for c, r in zip(contenders, results, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="the folder of exported models")
    parser.add_argument("--models", nargs="+", choices=ORIGINALS, metavar="NAME")
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=7, help="default: %(default)s")
    arguments = parser.parse_args()

    originals = {workload.name: workload for workload in catalogue(arguments.zoo, None)}
    runtimes = [Contender(name) for name in RUNTIMES]
    print(
        heading([*runtimes, Contender("heft", model=Path())], arguments.threads, arguments.rounds),
        flush=True,
    )
    results = []
    failed = []
    for name in arguments.models or ORIGINALS:
        original = originals[ORIGINALS[name]]
        path = arguments.zoo / "quantized" / f"{name}.onnx"
        workload = replace(original, name=name, path=path, tolerance=math.inf)
        contenders = [*runtimes, Contender("heft", model=original.path)]
        records = contest.hold(workload, contenders, arguments.threads, arguments.rounds)
        print(*time_rows(workload, records), *remarks(workload, records), sep="\n")
        ran = [record.contender for record in records[:-1] if record.failure is None]
        found = errors(original, path, ran)
        print(
            "    error against the original:",
            ", ".join(f"{k} {v:.2g}" for k, v in found.items()),
            flush=True,
        )
        if not found.get("heft", math.inf) <= MOST_ERROR * found["onnxruntime"]:
            failed.append(name)
        results.append((workload, records))

    speeds = summary.against_faster_peer(results)["heft"]
    if int8 := [ratio for name, ratio in speeds.items() if name.endswith("int8")]:
        print(f"\nheft against the faster peer, int8: {geometric_mean(int8):.2f}x")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
