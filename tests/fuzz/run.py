"""Run fuzz targets one after another, each for some seconds of processor time.

A target's corpus, findings and log are kept in BUILD/TARGET. To see a finding again, give its path
to BUILD/tests/fuzz/fuzz_TARGET.
"""

import argparse
import math
import os
import re
import subprocess
import sys
from pathlib import Path

LONGEST = {
    "costs": 2048,
    "model": 8192,
    "npy": 512,
    "picture": 2048,
    "plan": 4096,
    "rows": 2048,
    "rules": 256,
    "settings": 1024,
}
RUNS = re.compile(r"stat::number_of_executed_units: (\d+)")
EDGES = re.compile(r" cov: (\d+)")
COMPLAINT = re.compile(r"^.*(runtime error:|broken promise:|\[  ERROR|SUMMARY:).*$", re.MULTILINE)


def environment():
    """Memory that `memory_limit` does not cover, such as a pipeline's, is refused by malloc."""
    return os.environ | {
        "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=80:"
        "quarantine_size_mb=32:malloc_context_size=8:symbolize=0",
        "UBSAN_OPTIONS": "halt_on_error=1",
    }


def processor_seconds():
    times = os.times()
    return times.children_user + times.children_system


def fuzz(program, folder, seconds):
    """libFuzzer stops at a finding, and counts wall time, so it is started until the time is used.
    Its own -fork would show each process only a few of the seeds."""
    command = [program, folder / "corpus", folder / "seeds", f"-dict={folder}/dictionary"]
    command += [f"-artifact_prefix={folder}/findings/", f"-max_len={LONGEST[folder.name]}"]
    command += ["-timeout=5", "-print_final_stats=1", "-print_funcs=0"]
    command += ["-entropic=0"]  # with this many edges, its tallies take most of the time
    start = processor_seconds()
    with (folder / "log").open("wb") as log:
        while (left := start + seconds - processor_seconds()) > 0:
            limit = f"-max_total_time={math.ceil(left)}"
            subprocess.run([*command, limit], env=environment(), stderr=log)
    text = (folder / "log").read_text(errors="replace")
    runs = sum(map(int, RUNS.findall(text)))
    edges = max(map(int, EDGES.findall(text)), default=0)
    return f"{processor_seconds() - start:.0f} s, {runs} runs, {edges} edges"


def replay(program, finding):
    """What is wrong, or None if it has been fixed, or only timed out on a busy machine."""
    result = subprocess.run(
        [program, "-timeout=60", finding],
        env=environment(),
        capture_output=True,
        errors="replace",
    )
    if result.returncode == 0:
        return None
    complaint = COMPLAINT.search(result.stderr)
    return complaint[0] if complaint else f"exit status {result.returncode}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("seconds", type=float, help="0 only replays the findings")
    parser.add_argument("targets", nargs="+", choices=LONGEST)
    arguments = parser.parse_args()

    faults = 0
    for target in arguments.targets:
        program = arguments.build / f"tests/fuzz/fuzz_{target}"
        folder = arguments.build / target
        for name in "corpus", "findings":
            (folder / name).mkdir(exist_ok=True)
        if arguments.seconds:
            print(f"{target}: {fuzz(program, folder, arguments.seconds)}", flush=True)
        for finding in sorted((folder / "findings").iterdir()):
            if complaint := replay(program, finding):
                print(f"{finding}: {complaint}", flush=True)
                faults += 1
    if faults:
        sys.exit(f"{faults} inputs fail")


if __name__ == "__main__":
    main()
