"""Contenders take turns at one workload, and their outputs and times are compared."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from bench.harness.runtimes import Array, Contender
from bench.harness.worker import CannotRunError, Worker
from bench.harness.workloads import Turn, Workload


@dataclass
class Record:
    """How one contender fared."""

    contender: Contender
    turns: list[Turn] = field(default_factory=list)
    failure: str | None = None  # why it could not finish
    error: float = 0.0  # the largest over all outputs, against the reference


def relative_error(actual: Array, expected: Array) -> float:
    """The relative L2 error; infinite for another shape or type, a NaN, or unequal integers."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    if np.array_equal(actual, expected):
        return 0.0
    if not np.issubdtype(expected.dtype, np.floating):
        return math.inf
    # np.linalg.norm would start BLAS threads, which spin into the next contender's turn.
    difference = math.sqrt(np.square(actual.astype(np.float64) - expected).sum())
    size = math.sqrt(np.square(expected.astype(np.float64)).sum())
    return difference / size if size > 0 and math.isfinite(difference) else math.inf


def largest_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    if len(actual) != len(expected):
        return math.inf
    return max(map(relative_error, actual, expected), default=0.0)


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    """The median of the rounds' ratios, from which a slow spell of the machine cancels out."""
    return median(a / b for a, b in zip(numerators, denominators, strict=True))


def reference(records: list[Record]) -> Record:
    """Whose outputs count as right: ONNX Runtime's, or without it the last contender's."""
    oracles = (record for record in records if record.contender.runtime == "onnxruntime")
    return next(oracles, records[-1])


def check_last_turns(records: list[Record]) -> None:
    oracle = reference(records)
    running = [record for record in records if record.failure is None]
    if oracle.failure is None:
        for record in running:
            error = largest_error(record.turns[-1].outputs, oracle.turns[-1].outputs)
            record.error = max(record.error, error)
    for record in running:
        record.turns[-1].outputs = []


def hold(
    workload: Workload, contenders: list[Contender], threads: int, rounds: int
) -> list[Record]:
    records = [Record(contender) for contender in contenders]
    with ExitStack() as stack:
        order = [
            (record, stack.enter_context(closing(Worker(record.contender, workload, threads))))
            for record in records
        ]
        for index in range(workload.turn_count(rounds)):
            for record, worker in order:
                if record.failure is None:
                    try:
                        record.turns.append(worker.take_turn(index))
                    except CannotRunError as error:
                        record.failure = str(error)
            check_last_turns(records)
            order.append(order.pop(0))  # nobody always goes first
    return records


def passed(workload: Workload, records: list[Record]) -> bool:
    """All outputs agree, and heft and the reference ran. Another peer may refuse a model."""
    needed = [record for record in records if record.contender.runtime == "heft"]
    if any(record.failure is not None for record in [*needed, reference(records)]):
        return False
    return all(record.error <= workload.tolerance for record in records)
