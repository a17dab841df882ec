"""Run clang-tidy, on every core, over the project's C files that a CMake build compiles."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

GCC_ONLY = "-fvect-cost-model=dynamic"  # Clang refuses it
# The configuration makes warnings errors. Those that -Werror makes, NOLINT could not excuse.
EXTRA_ARGUMENTS = ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error"]
FILES_A_PROCESS = 6  # starting clang-tidy costs about as much as a small file


def first_commands(build: Path, within: list[Path]) -> dict[Path, object]:
    """One command a file: kernels are compiled once for each instruction set."""
    commands: dict[Path, object] = {}
    for command in json.loads((build / "compile_commands.json").read_text()):
        file = Path(command["directory"], command["file"]).resolve()
        generated = file.is_relative_to(build.resolve())
        if not generated and any(file.is_relative_to(path.resolve()) for path in within):
            command["command"] = command["command"].replace(GCC_ONLY, "")
            commands.setdefault(file, command)
    return commands


def is_clean(database: str, files: list[Path]) -> bool:
    command = ["clang-tidy", "--quiet", *EXTRA_ARGUMENTS, "-p", database, *map(str, files)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("paths", type=Path, nargs="*", default=[Path()], help="files or folders")
    arguments = parser.parse_args()

    commands = first_commands(arguments.build, arguments.paths)
    if not commands:
        sys.exit(f"{arguments.build} compiles no file in {' '.join(map(str, arguments.paths))}")
    files = list(commands)
    batches = [files[i : i + FILES_A_PROCESS] for i in range(0, len(files), FILES_A_PROCESS)]
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        outcomes = list(pool.map(partial(is_clean, database), batches))
    if not all(outcomes):
        sys.exit("clang-tidy found faults")


if __name__ == "__main__":
    main()
