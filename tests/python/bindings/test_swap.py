"""`python -m heft.swap`: programs start as under plain Python, and give ONNX Runtime's results."""

import importlib.util
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from helpers import BUILD, ROOT, assert_close, make_model, node, noise
from waiting import PATIENCE

SWAP = ["-m", "heft.swap"]


@pytest.fixture
def python(tmp_path):
    """Runs Python in a temporary folder, and checks that it ends with `status`."""

    def run(*arguments, status=0, **variables):
        environment = os.environ | {"PYTHONPATH": str(BUILD / "python")} | variables
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=environment,
            input="typed",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip())
        path.chmod(0o755)
        return path

    return write_file


REPORT = """
import sys
print(__name__, globals().get("__file__"), sys.argv, sys.path[0], sys.flags, input())
raise KeyError("it failed")
"""


@pytest.mark.parametrize(
    ("flags", "swap", "program"),
    [
        ([], SWAP, ["app/report.py"]),
        (["-X", "utf8", "-B"], ["-Bm", "heft.swap"], ["-m", "app.report"]),
        (["-s"], ["-mheft.swap"], ["-c", REPORT]),
    ],
    ids=["script", "module", "code"],
)
def test_a_program_starts_and_fails_as_under_plain_python(python, write, flags, swap, program):
    write("app/report.py", REPORT)
    arguments = [*program, "-m", "heft.swap", "--help", "two words"]
    plain = python(*flags, *arguments, status=1)
    swapped = python(*flags, *swap, *arguments, status=1)
    assert "two words" in plain.stdout and "KeyError" in plain.stderr
    assert (swapped.stdout, swapped.stderr) == (plain.stdout, plain.stderr)


def test_an_installed_command_runs_and_its_end_is_passed_on(python, write, tmp_path):
    text = "import sys, onnxruntime; print(onnxruntime.get_build_info(), sys.argv); sys.exit(7)"
    command = write("bin/tool", f"#!{sys.executable}\n{text}")
    write("bin/wrapper", "#!/bin/sh\nkill -PIPE $$")
    (tmp_path / "tool").mkdir()
    search = {"PATH": str(command.parent)}
    printed = python(*SWAP, "tool", "-v", status=7, **search).stdout
    assert printed.startswith("heft ") and printed.endswith(f"{[str(command), '-v']}\n")
    python(*SWAP, "wrapper", status=-signal.SIGPIPE, **search)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*SWAP, "absent.py"], "no script or command 'absent.py'"),
        ([*SWAP, "magika"], "it has ONNX Runtime built in"),
        ([*SWAP, "-I", "script.py"], "unknown flag -I"),
    ],
)
def test_what_cannot_be_swapped_is_refused(python, arguments, message):
    assert message in python(*arguments, status=2).stderr


FAMILY = """
import importlib.metadata, multiprocessing, pathlib, subprocess, sys
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

def work(name="model.onnx"):
    session = onnxruntime.InferenceSession(name, provider="a slip that ONNX Runtime ignores")
    if name == "copy.onnx":
        pathlib.Path(name).write_bytes(b"")
    try:
        session.run(None, {"x": [[1]]})
    except InvalidArgument:
        print(session.run(None, {"x": [1] * 9999})[0][-1], hasattr(session, "tune"), flush=True)

if __name__ == "__main__":
    assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__ == sys.argv[1]
    work("copy.onnx")
    for method in ("fork", "spawn", "forkserver"):
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()
    subprocess.run([sys.executable, "-S", "-c", "import family; family.work()"])
"""


def test_children_run_on_heft_where_onnx_runtime_is_not_installed(python, write, save, tmp_path):
    import onnxruntime

    weights = np.arange(9999, dtype=np.float32)
    model = make_model([node("Add", ["x", "w"], ["y"])], {"x": weights}, None, {"w": weights})
    save(model)
    save(model, "copy.onnx")
    write("family.py", FAMILY)
    packages = tmp_path / "packages"
    packages.mkdir()
    for path in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / path.name).symlink_to(path)
    only_numpy = {"PYTHONPATH": f"{BUILD / 'python'}{os.pathsep}{packages}"}

    missing = python("-S", "family.py", status=1, **only_numpy)
    assert "No module named 'onnxruntime'" in missing.stderr
    result = python("-S", *SWAP, "family.py", onnxruntime.__version__, **only_numpy)
    assert (result.stdout, result.stderr) == ("9999.0 True\n" * 5, "")


# ---- Real programs ----

# Goes before each. It forbids the network, and ends with whose native code was loaded.
WITNESS = """
import json, pathlib, sys

def forbid(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(f"the program tried {event}")

def report(results):
    maps = pathlib.Path("/proc/self/maps").read_text()
    loaded = [name for name in ("heft/_core", "onnxruntime/capi") if name in maps]
    print(json.dumps([loaded, results]))

sys.addaudithook(forbid)
"""


@pytest.fixture
def on_each_runtime(python, write):
    """Gives what a script reports on heft and on ONNX Runtime, having checked that each ran."""

    def run(package, text, *arguments):
        if not importlib.util.find_spec(package):
            pytest.skip(f"{package} is not installed; see requirements/test-models.txt")
        script = write("program.py", WITNESS + text)
        ours, theirs = (json.loads(python(*way, script, *arguments).stdout) for way in (SWAP, []))
        assert (ours[0], theirs[0]) == (["heft/_core"], ["onnxruntime/capi"])
        return ours[1], theirs[1]

    return run


MAGIKA = """
from magika import Magika

report([(each.output.label, each.score) for each in Magika().identify_paths(sys.argv[1:])])
"""


def test_magika_names_the_same_types(on_each_runtime, save):
    files = {
        "c": ROOT / "src/base/threads/pool.c",
        "python": ROOT / "bindings/python/heft/_values.py",
        "markdown": ROOT / "docs/python.md",
        "makefile": ROOT / "Makefile",
        "png": next((ROOT / "examples/demo/pictures").glob("*.png")),
        "elf": sys.executable,
        "npy": save(noise(40, 40)),
    }
    paths = [Path(path).resolve() for path in files.values()]
    ours, theirs = (dict(each) for each in on_each_runtime("magika", MAGIKA, *paths))
    assert list(ours) == list(theirs) == list(files)
    assert_close(ours, theirs)


RAPIDOCR = """
from rapidocr import RapidOCR

found = RapidOCR(params={"Det.limit_side_len": 96})(sys.argv[1])
report([found.txts, found.boxes.tolist(), found.scores])
"""


def test_rapidocr_reads_the_same_text(on_each_runtime, tmp_path):
    lines = ["Weigh it, then choose", "Invoice 2041: $37.50"]
    page = Image.new("RGB", (400, 110), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((20, 13 + 50 * row), line, "black", ImageFont.load_default(28))
    page.save(tmp_path / "page.png")

    (texts, boxes, scores), theirs = on_each_runtime("rapidocr", RAPIDOCR, "page.png")
    assert [texts, boxes] == theirs[:2] and texts == lines
    assert_close(np.array(scores), np.array(theirs[2]), 1e-4)  # it rounds them to five places
