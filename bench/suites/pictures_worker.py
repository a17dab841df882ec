"""Prepares a folder of pictures, and may classify them, in each way that a user might arrange it.

`pictures_worker.py RUNTIME FOLDER MODEL THREADS` answers each line "ARRANGEMENT OUTPUT" on its
standard input with the seconds that one pass took, and saves the first results. Loading the model
and starting the workers are not timed.
"""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

MEAN = [0.485, 0.456, 0.406]
STD = [0.229, 0.224, 0.225]
STEPS = f"decode, resize(256), center_crop(224), rescale, normalize({MEAN}, {STD}), to_chw"
KEPT = 8

Pass = Callable[[], Iterable[Any]]


def heft_passes(folder: Path, model: Path, threads: int) -> dict[str, Pass]:
    import heft

    pictures = heft.Pipeline.files(folder).map(STEPS)
    session = heft.InferenceSession(model, threads=threads, cache="none")
    output = session.get_outputs()[0].name
    return {
        "prepare/pipeline": lambda: (item["image"] for item in pictures.run(threads=threads)),
        "classify/pipeline": lambda: (item[output] for item in pictures.batch(1).run(session)),
    }


@cache
def transform() -> Any:
    import torch
    from torchvision import transforms

    torch.set_num_threads(1)
    geometry = [transforms.Resize(256), transforms.CenterCrop(224)]
    return transforms.Compose([*geometry, transforms.ToTensor(), transforms.Normalize(MEAN, STD)])


def prepare(path: Path) -> Any:
    from PIL import Image

    image: Any = Image.open(path)
    return transform()(image if image.mode == "RGB" else image.convert("RGB")).numpy()


@cache
def onnxruntime_session(model: Path, threads: int, spins: bool) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.intra_op.allow_spinning", str(int(spins)))
    return onnxruntime.InferenceSession(str(model), settings, ["CPUExecutionProvider"])


def infer(pixels: Any, model: Path, threads: int = 1, spins: bool = True) -> Any:
    session = onnxruntime_session(model, threads, spins)
    return session.run(None, {session.get_inputs()[0].name: pixels[None]})[0]


def classify(job: tuple[Path, Path]) -> Any:
    return infer(prepare(job[0]), job[1])


def peer_passes(folder: Path, model: Path, threads: int) -> dict[str, Pass]:
    paths = sorted(folder.iterdir())
    jobs = [(path, model) for path in paths]
    processes = multiprocessing.get_context("spawn").Pool(threads)
    workers = ThreadPoolExecutor(threads)
    return {
        "prepare/threads": lambda: workers.map(prepare, paths),
        "prepare/processes": lambda: processes.imap(prepare, paths, 8),
        "classify/in-turn": lambda: (infer(prepare(path), model, threads) for path in paths),
        "classify/loader": lambda: (
            infer(pixels, model, threads, spins=False) for pixels in workers.map(prepare, paths)
        ),
        "classify/threads": lambda: workers.map(classify, jobs),
        "classify/processes": lambda: processes.imap(classify, jobs, 8),
    }


def main() -> None:
    runtime, folder, model, threads = sys.argv[1:]
    arrange = heft_passes if runtime == "heft" else peer_passes
    passes = arrange(Path(folder), Path(model), int(threads))
    print(*passes, flush=True)
    for line in sys.stdin:
        arrangement, output = line.rstrip("\n").split(" ", 1)
        start = time.perf_counter()
        first = [result for index, result in enumerate(passes[arrangement]()) if index < KEPT]
        seconds = time.perf_counter() - start
        np.save(output, first)
        print(seconds, flush=True)


if __name__ == "__main__":
    main()
