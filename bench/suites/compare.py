"""Time heft against ONNX Runtime and OpenVINO, and check that their outputs agree.

Each contender has its own process, and they take turns. The trained models under HEFT_TEST_DATA
are included where that is set. The exit status is 1 if outputs disagree or heft cannot run a model.
"""

import argparse
import os
import sys
from pathlib import Path

from bench.harness import contest, summary
from bench.harness.arguments import choose, positive
from bench.harness.report import heading, remarks, time_rows
from bench.harness.runtimes import RUNTIMES, Contender
from bench.harness.workloads import Workload
from bench.models.catalogue import catalogue, groups


def compare(
    workloads: list[Workload],
    contenders: list[Contender],
    threads: int,
    rounds: int,
    chart: Path | None = None,
) -> list[str]:
    """Prints the table, and returns the names of the workloads that failed."""
    print(heading(contenders, threads, rounds), flush=True)
    results = []
    for workload in workloads:
        records = contest.hold(workload, contenders, threads, rounds)
        print(*time_rows(workload, records), *remarks(workload, records), sep="\n", flush=True)
        results.append((workload, records))
    speeds = summary.against_faster_peer(results)
    summary.print_means(speeds)
    if chart and speeds:
        summary.draw(speeds, chart)
    return [workload.name for workload, records in results if not contest.passed(workload, records)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="the folder of exported models")
    parser.add_argument(
        "--models", nargs="+", metavar="NAME", help="or zoo, or trained; default: all"
    )
    parser.add_argument(
        "--runtimes",
        nargs="+",
        default=list(RUNTIMES),
        metavar="CONTENDER",
        help=f"each one of {', '.join(RUNTIMES)}, with any options: 'heft prefer=simd'. "
        "'heft build=FOLDER' is another build, where FOLDER is its build/python. "
        "The first is compared with the rest",
    )
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=7, help="default: %(default)s")
    parser.add_argument("--batch", type=positive, default=1, help="that the folder's models have")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    arguments = parser.parse_args()

    test_data = os.environ.get("HEFT_TEST_DATA")
    try:
        contenders = [Contender.parse(text) for text in arguments.runtimes]
        available = catalogue(
            arguments.zoo, Path(test_data) if test_data else None, arguments.batch
        )
        names = [name for word in arguments.models or [] for name in groups().get(word, [word])]
        workloads = choose(available, names)
    except ValueError as error:
        parser.error(str(error))

    if failed := compare(
        workloads, contenders, arguments.threads, arguments.rounds, arguments.chart
    ):
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
