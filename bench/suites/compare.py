"""Time heft against ONNX Runtime and OpenVINO, and check that their outputs agree.

Each contender has its own process, and they take turns. The trained models under HEFT_TEST_DATA
are included where that is set. The exit status is 1 if outputs disagree or heft cannot run a model.
"""

import argparse
import os
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.harness import contest, summary
from bench.harness.contest import Record
from bench.harness.runtimes import RUNTIMES, Contender
from bench.harness.workloads import Workload
from bench.models.catalogue import catalogue, groups

NAME_WIDTH = 28


def table_row(name: str, cells: list[str], error: str, contenders: list[Contender]) -> str:
    columns = [
        cell.rjust(max(len(str(contender)), 16))
        for cell, contender in zip(cells, contenders, strict=True)
    ]
    return "  ".join([name.ljust(NAME_WIDTH), *columns, error.rjust(7)])


def heading(contenders: list[Contender], threads: int, rounds: int) -> str:
    names = [str(contender) for contender in contenders]
    return (
        f"Threads: {threads}. Rounds: {rounds}. Times are medians, in ms.\n"
        f"In brackets: the speed of {names[0]} against that contender; above 1 it is faster.\n"
        f"Error: the relative L2 error of {names[0]}, on its worst output.\n\n"
    ) + table_row("model", names, "error", contenders)


def time_cell(samples: list[float] | None, baseline: list[float] | None) -> str:
    if samples is None:
        return "-"
    text = f"{median(samples) * 1e3:.3f}"
    return f"{text} ({contest.paired_ratio(samples, baseline):.2f}x)" if baseline else text


def time_rows(workload: Workload, records: list[Record]) -> Iterator[str]:
    timings = [workload.timings(r.turns) if r.failure is None else {} for r in records]
    first, oracle = records[0], contest.reference(records)
    checked = first is not oracle and first.failure is None and oracle.failure is None
    error = f"{first.error:.0e}" if checked else "-"
    for figure in max(timings, key=len) or [workload.name]:
        baseline, *others = (timing.get(figure) for timing in timings)
        cells = [time_cell(baseline, None), *(time_cell(other, baseline) for other in others)]
        yield table_row(figure, cells, error, [record.contender for record in records])


def remarks(workload: Workload, records: list[Record]) -> Iterator[str]:
    for record in records:
        if record.failure is not None:
            yield f"    {record.contender} cannot run it: {textwrap.shorten(record.failure, 300)}"
        elif remark := workload.remark(record.turns):
            yield f"    {record.contender}: {remark}"
        if record.error > workload.tolerance:
            yield (
                f"    {record.contender} DISAGREES with {contest.reference(records).contender}: "
                f"the error is {record.error:.1e}, and {workload.tolerance:.0e} is allowed"
            )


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


def choose(workloads: list[Workload], names: list[str] | None) -> list[Workload]:
    known = {workload.name: workload for workload in workloads}
    for name in names or known:
        if name not in known:
            raise ValueError(f"unknown model '{name}'; expected some of {', '.join(known)}")
        if not known[name].path.exists():
            raise ValueError(f"{known[name].path} is missing; `make bench` exports the zoo")
    return [known[name] for name in names or known]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected at least 1, not {text}")
    return int(text)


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
