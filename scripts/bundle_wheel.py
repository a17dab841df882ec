"""Put the system's libraries that a wheel needs into it, with their licences."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

# oneDNN is many times the size of heft. Its module stays, and loads where the system has it.
LEFT_OUT = "libdnnl.so*"


def run_tool(*arguments: str | Path) -> None:
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]  # for patchelf
    command = [sys.executable, "-m", *arguments]
    result = subprocess.run(
        command, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{result.stderr}{arguments[0]} failed")


def licences_of(package: str) -> list[Path]:
    """Debian's notices leave the full text of a common licence to another file."""
    notice = Path("/usr/share/doc", package, "copyright")
    if not notice.exists():
        return sorted(Path("/usr/share/licenses", package).glob("*"))
    cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text(errors="replace"))
    return [notice, *filter(Path.exists, map(Path, sorted(set(cited))))]


def add_licences(contents: Path) -> None:
    """auditwheel's bill of materials has the wheel, then the system's package of each library."""
    (metadata,) = contents.glob("*.dist-info")
    bill = metadata / "sboms/auditwheel.cdx.json"
    packages = json.loads(bill.read_text())["components"][1:] if bill.exists() else []
    libraries = sorted(library.name for library in contents.glob("*.libs/*"))
    if len(packages) < len(libraries):
        sys.exit(f"Some of {libraries} are from no system package, so their licences are unknown")
    for name in {package["name"] for package in packages}:
        licences = licences_of(name)
        if not licences:
            sys.exit(f"The licence of {name} is in neither /usr/share/doc nor /usr/share/licenses")
        folder = metadata / "licenses" / name
        folder.mkdir(parents=True)
        for licence in licences:
            shutil.copy(licence, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="as pip built it")
    parser.add_argument("folder", type=Path, help="where to put the new wheel")
    arguments = parser.parse_args()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        run_tool("auditwheel", "repair", "-z0", "--exclude", LEFT_OUT, "-w", work, arguments.wheel)
        (repaired,) = work.glob("*.whl")
        run_tool("wheel", "unpack", "--dest", work / "unpacked", repaired)
        (contents,) = (work / "unpacked").iterdir()
        add_licences(contents)
        run_tool("wheel", "pack", "--dest-dir", arguments.folder, contents)
    print(arguments.folder / repaired.name)


if __name__ == "__main__":
    main()
