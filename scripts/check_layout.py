"""Check the layout that docs/architecture.md describes: the layers' order, and folders' sizes."""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# The folders of src. Each may include itself and those before it.
LAYERS = [
    "base",
    "options",
    "graph",
    "devices",
    "ops",
    "io",
    "passes",
    "weights",
    "engines",
    "select",
    "schedule",
    "plan",
    "exec",
    "session",
    "tune",
    "pipeline",
    "inspect",
    "api",
    "ort",
]

# These link the static library, so nothing else keeps them from reaching all of it.
CLIENTS = ["bindings/python", "cli"]

# What a client may include besides heft.h: four interfaces that were written for it, and utilities
# that know nothing of models. An interface may itself include only those, so it hides the rest.
INTERFACES = ("session/session.h", "inspect/inspect.h", "pipeline/control.h", "ort/ort.h")
UTILITIES = (
    "base/",
    "options/",
    "graph/array.h",
    "io/npy/npy.h",
    "ort/interface.h",
    "ort/opaque.h",
    "ort/slots.def",
)

SOURCE_FOLDERS = ["bench", "bindings", "cli", "examples", "include", "scripts", "src", "tests"]
SOURCE_SUFFIXES = {".c", ".h", ".cl", ".py"}
MOST_SOURCE_FILES = 40

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def files_under(folder: Path, suffixes: set[str]) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in suffixes)


def internal_includes(root: Path, folder: str) -> Iterator[tuple[Path, Path]]:
    """Each file in the folder, relative to the root, with each file of src that it includes,
    relative to src. An include is sought as a compiler seeks it: first beside the file."""
    src = (root / "src").resolve()
    for file in files_under(root / folder, {".c", ".h", ".def"}):
        for name in INCLUDE.findall(file.read_text()):
            places = (place / name for place in (file.parent, root / folder, src))
            found = next((path.resolve() for path in places if path.is_file()), None)
            if found and found.is_relative_to(src):
                yield file.relative_to(root), found.relative_to(src)


def check_layers(root: Path) -> Iterator[str]:
    for folder in sorted((root / "src").iterdir()):
        if folder.is_dir() and folder.name not in LAYERS:
            yield f"src/{folder.name} is not a layer; give it a place in LAYERS"
    for index, layer in enumerate(LAYERS):
        for file, header in internal_includes(root, f"src/{layer}"):
            other = header.parts[0]
            if other in LAYERS[index + 1 :]:
                yield f"{file} includes {header}, but {other} comes after {layer}"


def check_clients(root: Path) -> Iterator[str]:
    visible = INTERFACES + UTILITIES
    for client in CLIENTS:
        for file, header in internal_includes(root, client):
            if not str(header).startswith(visible):
                yield f"{file} includes {header}, which is private; use {', '.join(INTERFACES)}"
    for file, header in internal_includes(root, "src"):
        is_visible = file.suffix == ".h" and str(file.relative_to("src")).startswith(visible)
        if is_visible and not str(header).startswith(visible):
            yield f"{file} includes {header}, and so shows it to {' and '.join(CLIENTS)}"


def check_sizes(root: Path) -> Iterator[str]:
    for top in SOURCE_FOLDERS:
        files = files_under(root / top, SOURCE_SUFFIXES)
        for folder, count in Counter(file.parent.relative_to(root) for file in files).items():
            if count > MOST_SOURCE_FILES:
                yield f"{folder} has {count} source files, and may have {MOST_SOURCE_FILES}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, nargs="?", default=Path(__file__).parents[1])
    root = parser.parse_args().root
    faults = [*check_layers(root), *check_clients(root), *check_sizes(root)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
