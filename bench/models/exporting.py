"""The command line of a script that exports one model into a folder."""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path


def export_once(description: str | None, export: Callable[[Path], None]) -> None:
    """Calls `export` with a temporary name, so that a model that exists is a whole one."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="nothing is done if it holds a model already")
    path = parser.parse_args().folder / "model.onnx"
    if path.exists():
        return
    print(f"Exporting {path}", flush=True)
    warnings.simplefilter("ignore")  # the tracer warns of each branch on a size
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    export(unfinished)
    unfinished.rename(path)
