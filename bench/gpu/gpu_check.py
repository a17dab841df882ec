"""Check heft on this machine's GPU: its tests, then two models beside PyTorch, in each precision.

This is the entry point of the folder that `make gpu-bundle` makes. It ends within ten minutes,
and its status is 0 only if everything passed. Times are medians; a ratio below 1 favours heft.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
SKIPPED = 77
TIMED_OUT = 124

# Seconds from the start by which each part must end. What one part leaves, the next may use.
TESTS_DEADLINE = 170
MODEL_DEADLINES = {"resnet50": 325, "bert_base": 470}
PRECISIONS_DEADLINE = 590


def environment_for(device: str) -> dict[str, str]:
    """The tests find NVIDIA's libraries where PyTorch does, if it brought its own."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels.submodule_search_locations or []) if wheels else []
    folders = [BUNDLE / "lib", *(lib for root in roots for lib in Path(root).glob("*/lib"))]
    search_path = [*map(str, folders), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {
        **os.environ,
        "LD_LIBRARY_PATH": os.pathsep.join(search_path),
        "HEFT_TEST_DEVICE": device,
        "HEFT_CACHE": "none",
        "PYTHONUNBUFFERED": "1",
    }


def run(command: list[str], environment: dict[str, str], deadline: float) -> tuple[int, str]:
    """The exit status, and all that the command printed."""
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=max(deadline - time.monotonic(), 0),
        )
    except subprocess.TimeoutExpired as expired:
        return TIMED_OUT, (expired.stdout or b"").decode(errors="replace") + "out of time\n"
    return done.returncode, done.stdout.decode(errors="replace")


def run_tests(device: str, environment: dict[str, str], deadline: float) -> list[str]:
    """The names of those that failed. On CUDA, so has one that is skipped."""
    tests = {test.name: [str(test)] for test in sorted((BUNDLE / "bin").glob("test_*"))}
    # The table of cases is most of the work, so its families run side by side.
    cases = tests.pop("test_gpu_cases")
    for family in (BUNDLE / "case_families.txt").read_text().split():
        tests[f"test_gpu_cases {family}"] = [*cases, family]
    failed = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = {
            name: pool.submit(run, test, environment, deadline) for name, test in tests.items()
        }
        for name, outcome in started.items():
            status, output = outcome.result()
            if status == 0 or (status == SKIPPED and device != "cuda"):
                print(f"{'skip' if status else 'ok':6} {name}", flush=True)
            else:
                print(f"FAILED {name}, with status {status}\n{output}", flush=True)
                failed.append(name)
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "opencl", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true", help="tiny inputs, and almost no tuning")
    parser.add_argument(
        "--only", choices=["tests", *MODEL_DEADLINES, "precisions"], help="run just this part"
    )
    arguments = parser.parse_args()

    start = time.monotonic()
    environment = environment_for(arguments.device)
    print(run([str(BUNDLE / "bin" / "heft"), "devices"], environment, start + 30)[1], flush=True)
    failed = []
    if arguments.only in (None, "tests") and arguments.device != "cpu":
        failed += run_tests(arguments.device, environment, start + TESTS_DEADLINE)
    parts = [(model, [model], deadline) for model, deadline in MODEL_DEADLINES.items()]
    if arguments.device == "cuda":
        parts += [
            ("precisions", [model, "--lower"], PRECISIONS_DEADLINE) for model in MODEL_DEADLINES
        ]
    for part, words, deadline in parts:
        if arguments.only not in (None, part):
            continue
        command = [sys.executable, str(BUNDLE / "gpu_compare.py"), *words]
        command += ["--device", arguments.device, *(["--small"] if arguments.small else [])]
        status, output = run(command, environment, start + deadline)
        print(output, end="", flush=True)
        if status != 0:
            failed.append(f"{' '.join(words)} (status {status})")

    verdict = f"Failed: {', '.join(failed)}" if failed else "Everything passed"
    print(f"\n{verdict}, after {time.monotonic() - start:.0f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
