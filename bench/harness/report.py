"""The table of times that the suites print."""

import textwrap
from collections.abc import Iterator
from statistics import median

from bench.harness import contest
from bench.harness.contest import Record
from bench.harness.runtimes import Contender
from bench.harness.workloads import Workload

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
