"""Placement by costs: simulated on made-up devices, and then timed on the CPU with OpenCL."""

import json
import multiprocessing
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import contest
from bench.harness.arguments import parse_zoo, zoo_parser
from bench.harness.report import heading, remarks, time_rows
from bench.harness.runtimes import Contender
from bench.harness.workloads import Latency, Workload
from bench.models.catalogue import zoo_feeds

CostGraph = dict[str, Any]

PRODUCTS = {"Conv", "MatMul", "Gemm"}
CNNS = ["resnet18", "resnet50", "googlenet", "mobilenet_v2", "efficientnet_b0"]
OPENCL_ROUNDS = 3


@dataclass(frozen=True)
class Profile:
    """A made-up device, by its speed as a multiple of this CPU's."""

    name: str
    on_products: float
    on_the_rest: float | None  # None if it cannot run them
    launch_us: float
    link_us: float
    link_gigabytes: float  # a second

    def cost(self, op: str, cpu_us: float) -> float | None:
        speed = self.on_products if op in PRODUCTS else self.on_the_rest
        return None if speed is None else self.launch_us + cpu_us / speed


PROFILES = [
    Profile("discrete", 12, 6, launch_us=5, link_us=10, link_gigabytes=12),
    Profile("integrated", 1.5, 1, launch_us=25, link_us=20, link_gigabytes=20),
    Profile("products only", 3, None, launch_us=20, link_us=100, link_gigabytes=1),
]


def run(command: Path, *arguments: object) -> Any:
    words = [str(word) for word in (command, *arguments, "--json", "--cache", "none")]
    return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def cost_graph(command: Path, workload: Workload, folder: Path) -> CostGraph:
    inputs = []
    for name, value in zoo_feeds()[workload.name].items():
        np.save(folder / f"{name}.npy", value)
        inputs += ["-i", f"{name}={folder / name}.npy"]
    options = ["--devices", "cpu", "--threads", "2", "--costs", folder / "costs.json"]
    run(command, "explain", workload.path, *inputs, *options)
    graph: CostGraph = json.loads((folder / "costs.json").read_text())
    return graph


def with_device(graph: CostGraph, profile: Profile) -> CostGraph:
    """The device comes first, so that the scheduler `first` gives it all that it accepts."""
    link = {"latency": profile.link_us, "bandwidth": profile.link_gigabytes * 1e3}
    tasks = []
    for task in graph["tasks"]:
        op, cpu_us = task["name"].split()[0], task["costs"][0]
        tasks.append(task | {"costs": [profile.cost(op, cpu_us), cpu_us]})
    return graph | {
        "memories": [{"name": "host"}, {"name": "device", "upload": link, "download": link}],
        "processors": [{"name": "device", "memory": 2, "wake_up": profile.launch_us}, "cpu"],
        "tasks": tasks,
    }


def gain(command: Path, graph: CostGraph, folder: Path) -> float:
    path = folder / "graph.json"
    path.write_text(json.dumps(graph))
    first, best = (run(command, "simulate", path, "--scheduler", s) for s in ("first", "best"))
    return float(first["makespan"] / best["makespan"])


def simulate(command: Path, workloads: list[Workload], folder: Path) -> None:
    print("SIMULATED: the speed of `best` against the first device that accepts each node.")
    print("".join(["model".ljust(24), *(each.name.rjust(16) for each in PROFILES)]))
    for workload in workloads:
        graph = cost_graph(command, workload, folder)
        gains = [gain(command, with_device(graph, each), folder) for each in PROFILES]
        print("".join([workload.name.ljust(24), *(f"{each:15.2f}x" for each in gains)]), flush=True)


def tune(workload: Workload, contender: Contender) -> str:
    """Tunes, and says where the steps then run."""
    import heft

    feeds = zoo_feeds()[workload.name]
    options: dict[str, Any] = {"threads": 2, "cache": contender.store, **contender.options}
    session = heft.InferenceSession(workload.path, **options)
    seconds = session.tune(feeds)["seconds"]
    devices = [step["device"] for step in session.explain(feeds)["steps"]]
    on_cpu = f"{devices.count('cpu')} of {len(devices)} steps on the CPU"
    return f"{contender}: tuned in {seconds:.0f} s, {on_cpu}"


def race(workload: Workload, contenders: list[Contender], rounds: int) -> None:
    """Turns are short and many, since the plans differ by less than the machine's speed does."""
    feeds = zoo_feeds()[workload.name]
    sprint = Latency(workload.name, workload.path, workload.tolerance, feeds, turn_seconds=0.02)
    records = contest.hold(sprint, contenders, 2, rounds)
    print(*time_rows(sprint, records), *remarks(sprint, records), sep="\n", flush=True)
    if not contest.passed(sprint, records):
        raise SystemExit(f"Failed: {workload.name}")


def time_with_opencl(workloads: list[Workload], rounds: int, folder: Path) -> None:
    """The CPU alone has a store and a budget of its own. OpenCL alone reads the first's."""
    both = Contender("heft", {"devices": "cpu,opencl"}, folder / "both.db")
    cpu = Contender("heft", {"devices": "cpu"}, folder / "cpu.db")
    opencl = Contender("heft", {"devices": "opencl"}, both.store)
    print("\nTuned.", heading([both, cpu], 2, rounds), flush=True)
    for workload in workloads:
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            outcomes = [pool.apply(tune, (workload, each)) for each in (both, cpu)]
        race(workload, [both, cpu], rounds)
        print(*(f"    {outcome}" for outcome in outcomes), sep="\n", flush=True)

    print(f"\n{heading([both, opencl], 2, OPENCL_ROUNDS)}", flush=True)
    for workload in workloads:
        race(workload, [both, opencl], OPENCL_ROUNDS)


def main() -> None:
    parser = zoo_parser(__doc__, rounds=101)
    parser.add_argument("--heft", type=Path, default="build/heft", help="default: %(default)s")
    parser.add_argument("--simulate-only", action="store_true", help="time nothing")
    arguments, workloads = parse_zoo(parser)

    with tempfile.TemporaryDirectory() as folder:
        simulate(arguments.heft, workloads, Path(folder))
        if not arguments.simulate_only:
            cnns = [workload for workload in workloads if workload.name in CNNS]
            time_with_opencl(cnns, arguments.rounds, Path(folder))


if __name__ == "__main__":
    main()
