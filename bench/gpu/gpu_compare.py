"""Run one model of the GPU bundle in heft and in PyTorch, and compare outputs and times.

On CUDA, inputs and outputs stay on the GPU, PyTorch replays a CUDA graph, and TF32 is off. On any
other device they are on the host, where PyTorch then runs.
"""

from __future__ import annotations

import argparse
import math
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch

from gpu_binding import Session
from gpu_models import NETWORKS, OUTPUT, write_weights

BUNDLE = Path(__file__).resolve().parent
TOLERANCE = 1e-4  # of the largest output
LOWER_TOLERANCES = {"tf32": 1e-2, "fp16": 1e-2, "bf16": 8e-2}  # 20 of each one's roundings
WARM_UPS = 3


def median_ms(run: Callable[[], object], seconds: float) -> float:
    """`run` must wait for its result."""
    for _ in range(WARM_UPS):
        run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def captured(module: torch.nn.Module, inputs: list[torch.Tensor]) -> Callable[[], None]:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UPS):
            module(*inputs)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        module(*inputs)

    def replay() -> None:
        graph.replay()
        torch.cuda.synchronize()

    return replay


def measure_heft(session: Session, expected: torch.Tensor, seconds: float) -> tuple[float, float]:
    """The time of a run, and the error of one more, which by then replays any graph."""
    output = torch.empty_like(expected)
    session.set_output(OUTPUT, output)
    milliseconds = median_ms(session.run, seconds)
    output.fill_(math.nan)
    if output.is_cuda:
        torch.cuda.synchronize()
    session.run()
    session.unset_output(OUTPUT)
    return milliseconds, float((output - expected).abs().max() / expected.abs().max())


def describe_steps(session: Session) -> tuple[str, set[str]]:
    steps = [step for step in session.explain()["steps"] if "engine" in step]
    counts = Counter(f"{step['engine']} on {step['device']}" for step in steps)
    text = ", ".join(f"{count} {place}" for place, count in counts.most_common())
    return text, {step["device"].split(":")[0] for step in steps}


def compare(
    arguments: argparse.Namespace, module: torch.nn.Module, session: Session, batch: int
) -> bool:
    on_cuda = arguments.device == "cuda"
    seconds = 0 if arguments.small else 1
    made = NETWORKS[arguments.model].inputs(batch, arguments.small)
    inputs = {name: tensor.cuda() if on_cuda else tensor for name, tensor in made.items()}
    values = list(inputs.values())
    expected = module(*values)
    torch_ms = median_ms(captured(module, values) if on_cuda else lambda: module(*values), seconds)

    for name, tensor in inputs.items():
        session.set_input(name, tensor)
    passed = True
    for state in "untuned", "tuned":
        if state == "tuned":
            session.tune()
        heft_ms, error = measure_heft(session, expected, seconds)
        steps, devices = describe_steps(session)
        good = error <= TOLERANCE and arguments.device in devices
        print(
            f"{'ok' if good else 'FAILED':6} {arguments.model}, batch {batch}, {state}: "
            f"heft {heft_ms:.2f} ms, PyTorch {torch_ms:.2f} ms, ratio {heft_ms / torch_ms:.2f}, "
            f"error {error:.1e}\n       steps: {steps}"
        )
        passed &= good
    return passed


def check_precision(
    arguments: argparse.Namespace, module: torch.nn.Module, model: Path, precision: str
) -> bool:
    """Untuned, so the estimates must choose the tensor cores. PyTorch stays in float32."""
    label = f"{arguments.model} in {precision}"
    options = {"devices": arguments.device, "cache": "none", "precision": precision}
    if torch.cuda.get_device_capability()[0] < (7 if precision == "fp16" else 8):
        print(f"{'skip':6} {label}, which this GPU lacks")
        return True
    session = Session(BUNDLE / "lib" / "libheft.so", model, options)
    made = NETWORKS[arguments.model].inputs(2 if arguments.small else 32, arguments.small)
    inputs = {name: tensor.cuda() for name, tensor in made.items()}
    expected = module(*inputs.values())
    torch.cuda.synchronize()
    for name, tensor in inputs.items():
        session.set_input(name, tensor)
    heft_ms, distance = measure_heft(session, expected, 0 if arguments.small else 1)
    lowered = sum(step.get("precision") == precision for step in session.explain()["steps"])
    session.close()
    good = distance <= LOWER_TOLERANCES[precision] and lowered > 0
    print(
        f"{'ok' if good else 'FAILED':6} {label}: heft {heft_ms:.2f} ms, error {distance:.1e}, "
        f"{lowered} steps lowered"
    )
    return good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=NETWORKS)
    parser.add_argument("--device", choices=["cuda", "opencl", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="tiny inputs, and almost no tuning")
    parser.add_argument("--lower", action="store_true", help="check each lower precision, on CUDA")
    arguments = parser.parse_args()

    torch.set_grad_enabled(False)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    module = NETWORKS[arguments.model].module()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_weights(module, folder)
        model = Path(shutil.copy(BUNDLE / f"{arguments.model}.onnx", folder))
        if arguments.device == "cuda":
            module.cuda()
        if arguments.lower:
            results = [check_precision(arguments, module, model, each) for each in LOWER_TOLERANCES]
            return 0 if all(results) else 1
        options = {
            "devices": arguments.device,
            "cache": str(folder / "measurements.db"),
            "tune_budget": "1" if arguments.small else "20",
        }
        session = Session(BUNDLE / "lib" / "libheft.so", model, options)
        batches = (1, 2) if arguments.small else (1, 32)
        results = [compare(arguments, module, session, batch) for batch in batches]
        session.close()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
