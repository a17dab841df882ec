"""heft's speed against whichever peer is faster on each model: means, and a chart."""

from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from bench.harness.contest import Record, paired_ratio
from bench.harness.workloads import Workload
from bench.models.catalogue import groups

Speeds = dict[str, dict[str, float]]  # by contender, then by model


def against_faster_peer(results: list[tuple[Workload, list[Record]]]) -> Speeds:
    speeds: Speeds = defaultdict(dict)
    for workload, records in results:
        finished = [record for record in records if record.failure is None]
        times = [(r.contender, workload.timings(r.turns).get(workload.name)) for r in finished]
        peers = [each for who, each in times if each and who.runtime != "heft"]
        for who, own in times:
            if own and peers and who.runtime == "heft":
                speeds[str(who)][workload.name] = min(paired_ratio(peer, own) for peer in peers)
    return speeds


def print_means(speeds: Speeds) -> None:
    for contender, models in speeds.items():
        for group, names in groups().items():
            if ratios := {name: models[name] for name in names if name in models}:
                each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
                mean = geometric_mean(ratios.values())
                print(f"\n{contender} against the faster peer, {group}: {mean:.2f}x ({each})")


def draw(speeds: Speeds, path: Path) -> None:
    """For the first contender."""
    import matplotlib
    from matplotlib.figure import Figure

    models = next(iter(speeds.values()))
    figure = Figure(figsize=(7, 0.8 + 0.25 * len(models)), layout="constrained")
    axes = figure.add_subplot()
    for group, names in groups().items():
        if shown := [name for name in names if name in models]:
            bars = axes.barh(shown, [models[name] for name in shown], label=group)
            axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.01)
    axes.set_xlabel("heft's speed, as a multiple of the faster of ONNX Runtime and OpenVINO")
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
