"""The README and docs/: their examples run as they stand, and their links lead somewhere.

Each page's examples run in order, in a folder that `furnish` fills with the files that they name.
A page's Python blocks are one script, which runs last. A block whose introduction ends with a name,
as in "this `graph.json`:", is also saved under that name.
"""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from helpers import BUILD, ROOT, make_model, node, noise
from waiting import PATIENCE

DEMO = ROOT / "examples/demo"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# These are checked, but not run. Each is known by its page and by words that only it holds.
EXCUSED = {
    ("README.md", "make demo"): "builds the project",
    ("c.md", "pkg-config"): "needs heft installed, as in test_install.py",
    ("cuda.md", "make gpu-bundle"): "needs a GPU",
    ("deployment.md", "gunicorn"): "starts a server that the tests do not install",
    ("devices.md", "import torch"): "needs a GPU",
    ("engines.md", "micromamba"): "installs software",
    ("engines.md", "qemu-aarch64"): "builds the project",
    ("install.md", "apt-get"): "installs software",
    ("install.md", "pip install ."): "installs software",
    ("install.md", "make wheel"): "builds the project",
    ("install.md", "cmake --build"): "builds the project",
    ("ray.md", "import ray.data"): "starts Ray",
    ("ray.md", "serve_model.py"): "starts Ray",
}

# Languages that are only shown. test_simulate.py compares the console's output.
SHOWN = {"text", "console", "cmake"}


@dataclass
class Block:
    page: Path
    line: int
    language: str
    code: str
    file_name: str | None

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def holds(self, page_name, words):
        return self.page.name == page_name and words in self.code

    @property
    def is_excused(self):
        return any(self.holds(*key) for key in EXCUSED)


def blocks_of(page):
    text = page.read_text()
    for fence in FENCE.finditer(text):
        before = text[: fence.start()]
        named = re.search(r"`(\w+\.\w+)`:\n\n\Z", before)
        yield Block(page, before.count("\n") + 2, *fence.groups(), named and named[1])


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
RUNNABLE_PAGES = sorted({block.page for block in BLOCKS if not block.is_excused})


def encoder():
    """Takes `tokens` and a `mask` of any length."""
    shape = ["batch", "sequence_length"]
    nodes = [
        node("Gather", ["words", "tokens"], ["embedded"]),
        node("MatMul", ["embedded", "weights"], ["states"]),
        node("Unsqueeze", ["mask", "last"], ["column"]),
        node("Mul", ["states", "column"], ["encoded"]),
    ]
    inputs = {"tokens": (np.int64, shape), "mask": (np.float32, shape)}
    constants = {"words": noise(10, 8), "weights": noise(8, 8), "last": np.array([-1])}
    return make_model(nodes, inputs, initializers=constants)


def furnish(folder):
    for name, target in {
        "build": BUILD,
        "examples": DEMO.parent,
        "include": ROOT / "include",
    }.items():
        (folder / name).symlink_to(target)
    shutil.copy(DEMO / "model.onnx", folder)
    shutil.copytree(DEMO / "pictures", folder / "photos")
    photos = [Image.open(path).convert("RGB") for path in sorted(DEMO.glob("pictures/*"))]
    photos[0].save(folder / "cat.jpg")
    np.save(folder / "labels.npy", np.arange(len(photos)))
    shutil.copy(DEMO / "preprocessor_config.json", folder)

    (folder / "samples").mkdir()
    for index, photo in enumerate(photos):
        pixels = np.asarray(photo.resize((48, 48)), np.float32) / 255
        np.save(folder / f"samples/{index}.npy", pixels.transpose(2, 0, 1)[None])
    shutil.copy(folder / "samples/0.npy", folder / "x.npy")

    shutil.copy(shutil.which("true"), folder / "my-program")
    onnx.save(encoder(), folder / "encoder.onnx")
    np.save(folder / "tokens.npy", np.array([[3, 1, 4]]))
    onnx.save_tensor(onnx.numpy_helper.from_array(np.ones((1, 3), np.float32)), folder / "mask.pb")


@pytest.fixture
def run(tmp_path):
    """Runs a command as a reader would, in a new home. It may neither fail nor warn."""
    programs = [BUILD, Path(sys.executable).parent, os.environ["PATH"]]
    environment = os.environ | {
        "PATH": os.pathsep.join(map(str, programs)),
        "PYTHONPATH": str(BUILD / "python"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "HEFT_CACHE": "auto",
        "HEFT_SPIN_US": "0",
    }

    def run_command(where, *command):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=PATIENCE
        )
        assert result.returncode == 0, f"{where}\n{result.stdout}{result.stderr}"
        assert "warning" not in result.stderr.lower(), f"{where}\n{result.stderr}"

    return run_command


def run_c(block, run, folder):
    (folder / "example.c").write_text(f'#line {block.line} "{block.page.name}"\n{block.code}')
    compiler = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-Iinclude", "example.c"]
    if "int main(" in block.code:
        run(block, *compiler, "-Lbuild", "-lheft", f"-Wl,-rpath,{BUILD}", "-o", "example")
        run(block, "./example")
    else:
        run(block, *compiler, "-fsyntax-only", "-include", "stdio.h", "-include", "heft/heft.h")


def check_json(text):
    """There may be several values, as in JSON Lines."""
    while text := text.strip():
        text = text[json.JSONDecoder().raw_decode(text)[1] :]


@pytest.mark.parametrize("page", RUNNABLE_PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, run, tmp_path):
    furnish(tmp_path)
    script = ""
    for block in blocks_of(page):
        if block.file_name:
            (tmp_path / block.file_name).write_text(block.code)
        if block.is_excused:
            continue
        if block.language == "sh":
            run(block, "bash", "-euo", "pipefail", "-c", block.code)
        elif block.language == "c":
            run_c(block, run, tmp_path)
        elif block.language == "json":
            check_json(block.code)
        elif block.language == "python":
            # Blank lines give a traceback the page's own line numbers.
            script += "\n" * (block.line - 1 - script.count("\n")) + block.code
        else:
            assert block.language in SHOWN, f"{block} must name a language that is known here"
    if script:
        (tmp_path / "page.py").write_text(script)
        run(page.name, sys.executable, "page.py")


def test_the_wsgi_application_answers(tmp_path, monkeypatch):
    (block,) = (block for block in BLOCKS if block.file_name == "app.py")
    furnish(tmp_path)
    monkeypatch.chdir(tmp_path)
    module = {}
    exec(block.code, module)
    request = {"wsgi.input": io.BytesIO(np.load("samples/3.npy").tobytes())}
    (body,) = module["application"](request, lambda status, headers: None)
    assert np.frombuffer(body, np.float32).argmax() == 3


@pytest.mark.parametrize(
    ("page_name", "words"),
    [pytest.param(*key, id=f"{key[0]}, {key[1]}: {why}") for key, why in EXCUSED.items()],
)
def test_an_excused_example_is_well_formed(page_name, words, run):
    (block,) = (block for block in BLOCKS if block.holds(page_name, words))
    if block.language == "python":
        compile(block.code, str(block), "exec")
        return
    run(block, "bash", "-n", "-c", block.code)
    for line in block.code.replace("\\\n", "").splitlines():
        if line.startswith("heft "):
            # Flags and options are read, and refused if wrong, before the help is printed.
            run(block, *shlex.split(line, comments=True), "--help")


def test_each_make_target_and_cmake_switch_exists():
    text = "".join(page.read_text() for page in PAGES)
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make ([a-z][\w-]*)(?:`|$| +#)", text, re.M)) <= set(targets)
    files = [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*"), *ROOT.glob("src/**/CMakeLists.txt")]
    scripts = "".join(path.read_text() for path in files if path.is_file())
    for switch in re.findall(r"-D(HEFT_\w+)", text):
        # A switch for each version of a library is made in a loop.
        assert re.search(re.sub(r"\d", r"\\S+", switch), scripts), switch


def test_the_page_on_the_command_has_every_command_and_flag(command):
    page = (ROOT / "docs/command-line.md").read_text()
    names = re.findall(r"^  (\w+) ", command("--help").stdout, re.MULTILINE)
    assert sorted(names) == sorted(re.findall(r"^## ([a-z]+)$", page, re.MULTILINE))
    for name in names:
        own_flags = command(name, "--help").stdout.partition("\nOptions")[0]
        for spellings in re.findall(r"^  (?:(-\w), )?(--[\w-]+)", own_flags, re.MULTILINE):
            assert any(each and re.search(rf"[` ]{each}[` ]", page) for each in spellings), (
                spellings
            )


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name}#{anchor}"


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", readme.read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in others)
