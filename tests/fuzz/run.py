"""Run fuzz targets one after another, each for some seconds of processor time.

A target's corpus, findings and log are kept in BUILD/TARGET. To see a finding again, give its path
to BUILD/tests/fuzz/fuzz_TARGET.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

LONGEST = {"costs": 2048, "model": 8192, "npy": 512, "plan": 4096, "rules": 256, "settings": 1024}
STATUS = re.compile(r"#(\d+): cov: (\d+) ft: \d+ corp: (\d+)")
COMPLAINT = re.compile(r"^.*(runtime error:|broken promise:|\[  ERROR|SUMMARY:).*$", re.MULTILINE)


def environment(symbolize):
    """Memory that `memory_limit` does not cover, such as a pipeline's, is refused by malloc."""
    return os.environ | {
        "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=80:"
        f"quarantine_size_mb=32:malloc_context_size=8:symbolize={symbolize:d}",
        "UBSAN_OPTIONS": "halt_on_error=1",
    }


def processor_seconds(pid):
    """Of a process, and of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def fuzz(program, folder, seconds):
    """libFuzzer goes on after a finding, and reports after each of its child processes."""
    command = [program, folder / "corpus", folder / "seeds", f"-dict={folder}/dictionary"]
    command += ["-fork=1", "-ignore_crashes=1", "-timeout=5", f"-max_len={LONGEST[folder.name]}"]
    command += ["-entropic=0"]  # with this many edges, its tallies take most of the time
    command += [f"-artifact_prefix={folder}/findings/"]
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        (folder / "log").open("w", buffering=1) as log,
        subprocess.Popen(
            command,
            env=environment(symbolize=False) | {"TMPDIR": scratch},
            stderr=subprocess.PIPE,
            errors="replace",
            process_group=0,
        ) as fuzzer,
    ):
        try:
            for line in fuzzer.stderr:
                log.write(line)
                status = STATUS.match(line)
                if status and (used := processor_seconds(fuzzer.pid)) >= seconds:
                    return "{:.0f} s, {} runs, {} edges, {} inputs".format(used, *status.groups())
        finally:
            os.killpg(fuzzer.pid, signal.SIGKILL)
    sys.exit(f"{program} stopped early; see {folder}/log")


def replay(program, finding):
    """What is wrong, or None if it has been fixed, or only timed out on a busy machine."""
    result = subprocess.run(
        [program, "-timeout=10", finding],
        env=environment(symbolize=True),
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
