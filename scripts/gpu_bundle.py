"""Gather what checks heft on a GPU into one folder, for a machine that cannot build it.

Needs PyTorch and onnx, to export the models. See docs/cuda.md.
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_MEGABYTES = 50
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")


def test_names() -> list[str]:
    kernel_tests = sorted(path.stem for path in ROOT.glob("tests/c/engines/gpu/test_gpu_*.c"))
    return ["test_devices", "test_cudnn", "test_cublas", *kernel_tests]


def libraries_of(binary: Path) -> dict[str, str]:
    """The path of each shared library that the binary needs, apart from glibc's."""
    listing = subprocess.run(["ldd", binary], check=True, capture_output=True, text=True).stdout
    found = re.findall(r"^\s*(\S+) => (/.*) \(0x", listing, re.MULTILINE)
    return {name: path for name, path in found if not GLIBC.match(name)}


def add_binary(binary: Path, folder: Path, bundle: Path) -> None:
    subprocess.run(["strip", "-o", folder / binary.name, binary], check=True)
    for name, path in libraries_of(binary).items():
        shutil.copyfile(path, bundle / "lib" / name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build; the bundle is made inside it")
    build = parser.parse_args().build
    targets = ["heft", "heft_shared", *test_names()]
    subprocess.run(["cmake", "--build", build, "--target", *targets], check=True)

    bundle = build / "gpu-bundle"
    shutil.rmtree(bundle, ignore_errors=True)
    for folder in "bin", "lib":
        (bundle / folder).mkdir(parents=True)
    add_binary(build / "libheft.so", bundle / "lib", bundle)
    for program in build / "heft", *(build / "tests" / "c" / name for name in test_names()):
        add_binary(program, bundle / "bin", bundle)
    families = {path.stem for path in ROOT.glob("tests/c/engines/cases/*.c")} - {"cases"}
    (bundle / "case_families.txt").write_text("\n".join(sorted(families)) + "\n")
    for script in ROOT.glob("bench/gpu/*.py"):
        shutil.copy(script, bundle)
    subprocess.run([sys.executable, ROOT / "bench/gpu/gpu_models.py", bundle], check=True)

    megabytes = sum(path.stat().st_size for path in bundle.rglob("*")) / 1e6
    if megabytes > MOST_MEGABYTES:
        sys.exit(f"{bundle} takes {megabytes:.0f} MB; use a release build without sanitizers")
    print(f"Copy {bundle} ({megabytes:.0f} MB) to a machine with a GPU, and run its gpu_check.py")


if __name__ == "__main__":
    main()
