"""What the executors cost and gain, and how runs share the cores.

Rivals take turns in one process, and a ratio is the median over the rounds.
"""

import argparse
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

import heft
from bench.harness.arguments import positive
from bench.harness.contest import paired_ratio
from bench.harness.runtimes import Feeds
from bench.models.catalogue import noise, zoo_feeds

Work = Callable[[], object]

TURN_SECONDS = 0.15


def seconds_each(work: Work) -> float:
    times: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def take_turns(rivals: Sequence[Callable[[], float]], rounds: int) -> list[list[float]]:
    figures: list[list[float]] = [[] for _ in rivals]
    for first in range(rounds):
        for turn in range(len(rivals)):
            index = (first + turn) % len(rivals)
            figures[index].append(rivals[index]())
    return figures


def time_in_turn(works: list[Work], rounds: int) -> list[list[float]]:
    return take_turns([partial(seconds_each, work) for work in works], rounds)


def open_model(source: Path | bytes, **options: Any) -> heft.InferenceSession:
    return heft.InferenceSession(source, threads=2, devices="cpu", cache="none", **options)


def runner(source: Path | bytes, feeds: Feeds, **options: Any) -> Work:
    return partial(open_model(source, **options).run, None, feeds)


def serialise(nodes: list[NodeProto], weights: Feeds | None = None) -> bytes:
    """The input is x, and the output is the last node's."""
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ("x", nodes[-1].output[0])
    )
    tensors = [numpy_helper.from_array(value, name) for name, value in (weights or {}).items()]
    graph = helper.make_graph(nodes, "graph", [x], [y], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    return bytes(model.SerializeToString())


def ladder(steps: int) -> bytes:
    """Each step reads both steps of the rung before, so no two merge into one task."""
    nodes, rung = [], ["x", "x"]
    for index in range(steps // 2):
        nodes += [helper.make_node(op, rung, [f"{op}{index}"]) for op in ("Add", "Sub")]
        rung = [f"Add{index}", f"Sub{index}"]
    return serialise([*nodes, helper.make_node("Add", rung, ["y"])])


def towers(count: int, height: int, width: int) -> bytes:
    nodes, weights = [], {}
    for tower in range(count):
        below = "x"
        weights[f"w{tower}"] = np.roll(noise(width, width, scale=width**-0.5), tower)
        for floor in range(height):
            product, result = f"p{tower}_{floor}", f"t{tower}_{floor}"
            nodes.append(helper.make_node("MatMul", [below, f"w{tower}"], [product]))
            nodes.append(helper.make_node("Softmax", [product], [result]))
            below = result
    tops = [f"t{tower}_{height - 1}" for tower in range(count)]
    return serialise([*nodes, helper.make_node("Concat", tops, ["y"], axis=0)], weights)


def report_dispatch(rounds: int) -> None:
    """A long ladder less a short one. That includes the kernels, which add one number each."""
    feeds = {"x": np.zeros(1, np.float32)}
    for executor in ("linear", "dataflow", "parallel"):
        works = [runner(ladder(n), feeds, executor=executor, optimize=False) for n in (100, 600)]
        short, long = map(median, time_in_turn(works, rounds))
        print(f"{executor}: {(long - short) / 500 * 1e9:.0f} ns a step, each its own task")


def report_towers(rounds: int) -> None:
    """Two callers that share nothing show what the second core is worth just now."""
    model, feeds = towers(16, 16, 48), {"x": noise(16, 48)}
    works = [runner(model, feeds, executor=name) for name in ("linear", "parallel")]
    rivals = [partial(seconds_each, work) for work in works]
    rivals += [partial(runs_per_second, works[0], callers) for callers in (1, 2)]
    linear, parallel, one, two = take_turns(rivals, rounds)
    print(
        f"16 towers of 32 small steps: linear {median(linear) * 1e6:.0f} us, "
        f"parallel {paired_ratio(linear, parallel):.2f}x as fast "
        f"(two callers of linear: {paired_ratio(two, one):.2f}x); "
        f"auto takes {open_model(model).explain(feeds)['executor']}"
    )


def report_zoo(zoo: Path, rounds: int) -> None:
    print("Speed against linear:")
    for name, feeds in zoo_feeds().items():
        path = zoo / f"{name}.onnx"
        executors = ("linear", "auto", "parallel", "dataflow")
        sessions = [open_model(path, executor=executor) for executor in executors]
        results = {b"".join(map(np.ndarray.tobytes, each.run(None, feeds))) for each in sessions}
        if len(results) > 1:
            raise SystemExit(f"The executors' results differ on {name}")
        works: list[Work] = [partial(each.run, None, feeds) for each in sessions[:3]]
        linear, auto, parallel = time_in_turn(works, rounds)
        print(
            f"  {name:22} parallel {paired_ratio(linear, parallel):.2f}x, "
            f"auto {paired_ratio(linear, auto):.2f}x "
            f"({sessions[1].explain(feeds)['executor']}); the same bits",
            flush=True,
        )


def runs_per_second(work: Work, callers: int) -> float:
    rates = []

    def call() -> None:
        start, runs = time.perf_counter(), 0
        while time.perf_counter() < start + 3 * TURN_SECONDS:
            work()
            runs += 1
        rates.append(runs / (time.perf_counter() - start))

    threads = [threading.Thread(target=call) for _ in range(callers)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return sum(rates)


def report_sharing(zoo: Path, rounds: int) -> None:
    names = ["resnet50", "mobilenet_v2", "minilm_l6"]
    works = [runner(zoo / f"{name}.onnx", zoo_feeds()[name]) for name in names]
    for name, work in zip(names, works, strict=True):
        one, two = take_turns([partial(runs_per_second, work, n) for n in (1, 2)], rounds)
        print(f"Two callers of {name}: {paired_ratio(two, one):.2f}x one caller's throughput")

    together, *alone = time_in_turn([lambda: [work() for work in works], *works], rounds)
    sums = [sum(times) for times in zip(*alone, strict=True)]
    print(f"Those three in turn: {paired_ratio(together, sums):.2f}x the sum of their times alone")


def report_idling(zoo: Path) -> None:
    """The clock of the whole process, less that of this thread."""
    session = open_model(zoo / "googlenet.onnx", executor="parallel")
    session.run_async(None, zoo_feeds()["googlenet"]).result()
    time.sleep(0.01)
    before = time.process_time() - time.thread_time()
    time.sleep(1)
    used = max(time.process_time() - time.thread_time() - before, 0)
    print(f"From 10 ms after a run, other threads use {used * 1e6:.0f} us of CPU in a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="the folder of exported models")
    parser.add_argument("--rounds", type=positive, default=11, help="default: %(default)s")
    arguments = parser.parse_args()
    report_dispatch(arguments.rounds)
    report_towers(arguments.rounds)
    report_sharing(arguments.zoo, arguments.rounds)
    report_idling(arguments.zoo)
    report_zoo(arguments.zoo, arguments.rounds)


if __name__ == "__main__":
    main()
