"""A folder of JPEGs: heft's pipeline against Pillow, torchvision and ONNX Runtime."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

from bench.harness.arguments import positive
from bench.harness.contest import paired_ratio, relative_error
from bench.harness.runtimes import Array
from bench.suites.pictures_worker import STEPS

WIDTH, HEIGHT = 640, 427
COUNT = 300
TOLERANCE = {"prepare": 1e-6, "classify": 1e-3}


def invent_photo(seed: int) -> Image.Image:
    """Noise at every scale, which compresses much as a photo does."""
    random = np.random.default_rng(seed)
    levels = np.full((HEIGHT, WIDTH, 3), 128.0)
    for cell in (1, 2, 4, 8, 16, 32, 64):
        noise = random.integers(256, size=(HEIGHT // cell, WIDTH // cell, 3), dtype=np.uint8)
        smooth = Image.fromarray(noise).resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
        levels += (np.asarray(smooth) - 128.0) * 0.1 * cell**0.4
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def make_originals(folder: Path, photo: Path | None) -> list[Path]:
    if photo:
        return [Path(shutil.copy(photo, folder))]
    paths = [folder / f"{seed}.jpg" for seed in range(10)]
    for seed, path in enumerate(paths):
        invent_photo(seed).save(path, quality=90)
    return paths


def fill(folder: Path, originals: list[Path], count: int) -> Path:
    folder.mkdir()
    for index in range(count):
        (folder / f"{index:05}.jpg").hardlink_to(originals[index % len(originals)])
    return folder


class Worker:
    def __init__(self, python: Path | str, *arguments: object) -> None:
        words = [python, Path(__file__).with_name("pictures_worker.py"), *arguments]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(list(map(str, words)), stdin=pipe, stdout=pipe, text=True)
        self.arrangements = self._reply().split()

    def _reply(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline() or sys.exit("a worker failed")

    def time(self, arrangement: str, output: Path) -> float:
        time.sleep(0.3)  # until the last contender's threads stop spinning
        print(arrangement, output, file=self.process.stdin, flush=True)
        return float(self._reply())


def race(workers: list[Worker], rounds: int, scratch: Path) -> dict[str, list[float]]:
    """The first round warms up, and checks the results against the first of their kind."""
    order = [(worker, name) for worker in workers for name in worker.arrangements]
    expected: dict[str, Array] = {}
    for worker, name in order:
        worker.time(name, scratch)
        job_kind = name.split("/")[0]
        error = relative_error(np.load(scratch), expected.setdefault(job_kind, np.load(scratch)))
        if error > TOLERANCE[job_kind]:
            sys.exit(f"{name} differs from heft by {error:.1e}")
    seconds = defaultdict(list)
    for _ in range(rounds):
        for worker, name in sorted(order, key=lambda turn: turn[1]):
            seconds[name].append(worker.time(name, scratch))
    return seconds


def peak_megabytes(command: Path, model: Path, folder: Path, threads: int) -> float:
    """From the process's own high-water mark: rusage would count this one's memory too."""
    words = [command, "run", model, folder, "--preprocess", STEPS, "--threads", threads]
    words += ["--top", 5, "--json"]
    peak = 0
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, words)), stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                peak = int(line.split()[1]) if line.startswith("VmHWM") else peak
            time.sleep(0.02)
    if process.returncode != 0:
        sys.exit(f"heft run ended with status {process.returncode}")
    return peak / 1024


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("peer_python", type=Path, help="with torchvision and ONNX Runtime")
    parser.add_argument("--command", type=Path, default=Path("build/heft"))
    parser.add_argument("--photo", type=Path, help="a JPEG to use in place of made-up ones")
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument("--rounds", type=positive, default=7)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    model = options.zoo / "mobilenet_v2.onnx"
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        originals = make_originals(root, options.photo)
        job = (fill(root / "timed", originals, COUNT), model, options.threads)
        workers = [Worker(sys.executable, "heft", *job), Worker(options.peer_python, "peer", *job)]
        seconds = race(workers, options.rounds, root / "first.npy")
        for worker in workers:
            worker.process.communicate()

        print(f"\n{COUNT} JPEGs of {originals[0].stat().st_size // 1000} kB")
        for arrangement, times in seconds.items():
            ratio = paired_ratio(times, seconds[arrangement.split("/")[0] + "/pipeline"])
            print(f"{arrangement:20} {COUNT / median(times):6.0f} a second   heft is {ratio:.2f}x")
        for count in (1000, 10000):
            folder = fill(root / str(count), originals, count)
            peak = peak_megabytes(options.command, model, folder, options.threads)
            print(f"heft run on {count} pictures peaks at {peak:.1f} MB")


if __name__ == "__main__":
    main()
