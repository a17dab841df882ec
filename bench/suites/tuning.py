"""Tune each zoo model, and time the tuned plan against other plans and against the peers.

Tuning has its own process and the default budget. All but tune=off then read what it stored.
"""

import multiprocessing
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from bench.harness import contest, summary
from bench.harness.arguments import parse_zoo, positive, zoo_parser
from bench.harness.report import heading, remarks, time_rows
from bench.harness.runtimes import Contender
from bench.harness.workloads import Workload
from bench.models.catalogue import zoo_feeds

RIVALS = [{"tune": "off"}, {"prefer": "simd"}, {"prefer": "dnnl"}]


def tune(workload: Workload, threads: int, store: Path) -> tuple[str, float, float]:
    """Tunes. Says how that went, the predicted seconds, and the sum of its kernels' own."""
    import heft

    feeds = zoo_feeds()[workload.name]

    def session(options: dict[str, Any]) -> heft.InferenceSession:
        return heft.InferenceSession(workload.path, threads=threads, cache=store, **options)

    def kernels(options: dict[str, Any]) -> list[tuple[str, ...]]:
        steps = session(options).explain(feeds)["steps"]
        return [(step["engine"], step["kernel"], step.get("tuning", "")) for step in steps]

    report = session({}).tune(feeds)
    tuned = kernels({})
    # A difference between identical plans is the machine's noise.
    twins = [str(Contender("heft", options)) for options in RIVALS if kernels(options) == tuned]
    outcome = (
        f"tuned in {report['seconds']:.1f} s: {report['measured']} steps measured, "
        f"{report['reused']} reused, {report['unmeasured']} out of time"
    ) + (f"; the same plan as {' and '.join(twins)}" if twins else "")
    plan = session({}).explain(feeds)
    return outcome, plan["predicted_us"] / 1e6, sum(step["us"] for step in plan["steps"]) / 1e6


def compare_tuned(workloads: list[Workload], threads: int, rounds: int, store: Path) -> list[str]:
    """Prints the table, and returns the names of the workloads that failed."""
    contenders = [Contender("heft", options, store) for options in [{}, *RIVALS]]
    contenders += [Contender("onnxruntime"), Contender("openvino")]
    print("After tuning.", heading(contenders, threads, rounds), flush=True)
    failed = []
    results = []
    for workload in workloads:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            outcome, predicted, kernels = pool.apply(tune, (workload, threads, store))
        records = contest.hold(workload, contenders, threads, rounds)
        results.append((workload, records))
        print(*time_rows(workload, records), *remarks(workload, records), sep="\n")
        print(f"    {outcome}", flush=True)
        if contest.passed(workload, records):
            measured = median(workload.timings(records[0].turns)[workload.name])
            print(f"    predicted {predicted / measured:.2f}x the measured time", end="; ")
            print(f"its kernels alone add up to {kernels / measured:.2f}x", flush=True)
        else:
            failed.append(workload.name)
    summary.print_means(summary.against_faster_peer(results))
    return failed


def main() -> None:
    parser = zoo_parser(__doc__, rounds=7)
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--store", type=Path, help="the store to tune into; default: a new one")
    arguments, workloads = parse_zoo(parser)

    with tempfile.TemporaryDirectory() as folder:
        store = arguments.store or Path(folder, "measurements.db")
        if failed := compare_tuned(workloads, arguments.threads, arguments.rounds, store):
            raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
