"""How near the time that heft predicts for a tuned plan is to the time that the plan takes.

A shared machine changes speed within seconds, and no prediction outlives that. So each round has
the whole plan tuned anew, and times it straight afterwards, as contenders' turns are paired.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import heft
from bench.harness.arguments import parse_zoo, positive, zoo_parser
from bench.harness.runtimes import Contender
from bench.harness.workloads import Latency, Workload
from bench.models.catalogue import zoo_feeds

RUNS_TO_RETUNE = 25  # enough for the finalists' rounds, when the steps are measured already


def forget_whole_plans(store: Path) -> None:
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("DELETE FROM winners")


def predict_and_time(
    workload: Workload, threads: int, store: Path, options: dict[str, str]
) -> tuple[float, float]:
    """The predicted and the measured seconds."""
    feeds = zoo_feeds()[workload.name]
    contender = Contender("heft", {"devices": "cpu"}, store)
    tuned = heft.InferenceSession(
        workload.path, threads=threads, cache=store, **contender.options, **options
    )
    tuned.tune(feeds)
    predicted = tuned.explain(feeds)["predicted_us"] / 1e6
    timing = Latency(workload.name, workload.path, workload.tolerance, feeds, turn_seconds=1)
    turn = timing.take_turn(contender.open(workload.path, threads), 0)
    return predicted, median(turn.seconds)


def ratios(workload: Workload, threads: int, rounds: int, store: Path) -> list[float]:
    results = []
    options: dict[str, str] = {}
    for _ in range(rounds):
        predicted, measured = predict_and_time(workload, threads, store, options)
        results.append(predicted / measured)
        forget_whole_plans(store)
        options = {"tune_budget": f"{2 + RUNS_TO_RETUNE * measured:.1f}"}
    return results


def main() -> None:
    parser = zoo_parser(__doc__, rounds=5)
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    arguments, workloads = parse_zoo(parser)

    print("Predicted time as a multiple of measured time: the median, and then each round.")
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "measurements.db")
        for workload in workloads:
            each = ratios(workload, arguments.threads, arguments.rounds, store)
            cells = [f"{median(each):.2f}x   ", *(f"{ratio:.2f}" for ratio in each)]
            print(workload.name.ljust(24), *cells, flush=True)


if __name__ == "__main__":
    main()
