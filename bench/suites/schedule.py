"""Time `heft simulate` on large made-up cost graphs, and compare the schedulers' makespans.

Times are the processor time of the whole command, reading and printing included.
"""

import argparse
import json
import random
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Graph = dict[str, Any]

# Gives the parents of a task, which all have smaller numbers, in a graph of so many tasks.
Shape = Callable[[random.Random, int, int], list[int]]


def deep(rng: random.Random, task: int, count: int) -> list[int]:
    """A line, with shortcuts."""
    return [task - 1, task - rng.randint(1, 4)]


def wide(rng: random.Random, task: int, count: int) -> list[int]:
    """One fork and one join."""
    return list(range(2, count)) if task == count else [min(1, task - 1)]


def layered(rng: random.Random, task: int, count: int) -> list[int]:
    """As wide as it is deep."""
    width = round(count**0.5)
    layer_start = (task - 1) // width * width
    return [layer_start - rng.randrange(width) for _ in range(3)]


def branched(rng: random.Random, task: int, count: int) -> list[int]:
    """Blocks of three branches of three tasks, as in an Inception network."""
    step = (task - 1) % 10
    if step == 0:
        return [task - 1, task - 4, task - 7]
    return [task - step] if step % 3 == 1 else [task - 1]


def textbook(rng: random.Random, parents: dict[int, set[int]]) -> Graph:
    """Four unrelated processors, and a cost for each edge."""
    return {
        "processors": ["P1", "P2", "P3", "P4"],
        "tasks": [{"id": t, "costs": [rng.randint(1, 100) for _ in range(4)]} for t in parents],
        "edges": [
            {"from": parent, "to": task, "cost": rng.randint(0, 100)}
            for task in parents
            for parent in sorted(parents[task])
        ],
    }


def machine(rng: random.Random, parents: dict[int, set[int]]) -> Graph:
    """A GPU with room for half the weights, all the cores, and each half of them."""
    tasks = []
    readers: dict[int, list[int]] = {task: [] for task in parents}
    for task in parents:
        cpu = rng.uniform(5, 200)
        gpu = None if rng.random() < 0.05 else 10 + cpu / rng.uniform(1, 8)
        half = cpu * rng.uniform(1.2, 2)
        tasks.append({"costs": [gpu, cpu, half, half], "resident_bytes": rng.randrange(200_000)})
        for parent in parents[task]:
            readers[parent].append(task)
    link = {"latency": 10, "bandwidth": 12_000}
    return {
        "copies_take_turns": True,
        "memories": [{}, {"capacity": 50_000 * len(tasks), "upload": link, "download": link}],
        "processors": [{"memory": 2, "wake_up": 5}]
        + [{"resources": cores, "wake_up": 5} for cores in ([1, 2], [1], [2])],
        "tasks": tasks,
        "data": [
            {"producer": task, "readers": readers[task], "bytes": rng.randrange(2_000_000)}
            for task in parents
        ],
    }


def sequential(rng: random.Random, parents: dict[int, set[int]]) -> Graph:
    return machine(rng, parents) | {"sequential": True}


def simulate(heft: Path, path: Path, scheduler: str) -> tuple[float, float]:
    """The makespan, and the seconds that it took to find."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [str(heft), "simulate", str(path), "--scheduler", scheduler, "--json"]
    result = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(result.stdout)["makespan"], seconds


def print_row(heft: Path, path: Path, title: str) -> None:
    best, seconds = simulate(heft, path, "best")
    ratios = [simulate(heft, path, rival)[0] / best for rival in ("heft", "peft", "first")]
    print(f"{title} {seconds * 1e3:8.0f}", *(f"{ratio:6.2f}" for ratio in ratios), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--heft", type=Path, default="build/heft", help="default: %(default)s")
    parser.add_argument("--tasks", type=int, nargs="+", default=[300, 10_000], metavar="COUNT")
    arguments = parser.parse_args()

    print("The time that best takes, and other schedulers' simulated makespans over its own.")
    print(f"{'tasks':>6} {'shape':9} {'costs':10}  best ms   heft   peft  first")
    shapes: list[Shape] = [deep, branched, layered, wide]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.json")
        for count in arguments.tasks:
            for shape in shapes:
                rng = random.Random(count)
                parents = {
                    task: {parent for parent in shape(rng, task, count) if parent >= 1}
                    for task in range(1, count + 1)
                }
                for costs in (textbook, machine, sequential):
                    path.write_text(json.dumps(costs(rng, parents)))
                    title = f"{count:6} {shape.__name__:9} {costs.__name__:10}"
                    print_row(arguments.heft, path, title)


if __name__ == "__main__":
    main()
