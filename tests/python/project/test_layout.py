"""scripts/check_layout.py passes this tree, and names each fault of a made-up one."""

import subprocess
import sys

import pytest

from helpers import ROOT
from waiting import PATIENCE

HEADERS = ["base/a.h", "base/b.h", "graph/c.h", "plan/lower/d.h"]


def faults_of(root):
    command = [sys.executable, ROOT / "scripts/check_layout.py", root]
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == bool(result.stderr)
    return result.stderr.splitlines()


def including(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


@pytest.fixture
def faults(tmp_path):
    """The faults of a tree that has HEADERS in src, and these files."""

    def check(files):
        for name, text in ({f"src/{header}": "" for header in HEADERS} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return faults_of(tmp_path)

    return check


def test_this_tree_has_no_fault():
    assert faults_of(ROOT) == []


def test_a_layer_may_include_itself_and_those_before_it(faults):
    assert faults({"src/plan/plan.c": including(*HEADERS, "heft/heft.h", "stdio.h")}) == []


@pytest.mark.parametrize(
    "line",
    ['#include "plan/lower/d.h"', "  #  include <plan/lower/d.h>", '#include "../plan/lower/d.h"'],
)
def test_a_layer_may_not_include_a_later_one(faults, line):
    assert faults({"src/graph/graph.c": f"/* A graph. */\n{line}\n"}) == [
        "src/graph/graph.c includes plan/lower/d.h, but plan comes after graph"
    ]


def test_every_folder_of_src_is_a_layer(faults):
    (fault,) = faults({"src/extras/extra.c": ""})
    assert fault.startswith("src/extras is not a layer")


@pytest.mark.parametrize("client", ["cli", "bindings/python"])
def test_a_client_may_include_only_the_interfaces_and_the_utilities(faults, client):
    interfaces = ["session/session.h", "inspect/inspect.h", "pipeline/control.h"]
    files = {f"src/{header}": including("base/a.h") for header in interfaces}
    files[f"{client}/support/own.h"] = including(*interfaces, "base/b.h")
    assert faults(files | {f"{client}/core/main.c": including("support/own.h")}) == []
    (fault,) = faults({f"{client}/core/main.c": including("graph/c.h")})
    assert fault.startswith(f"{client}/core/main.c includes graph/c.h, which is private")


@pytest.mark.parametrize("header", ["session/session.h", "io/npy/npy.h"])
def test_what_a_client_sees_may_not_include_a_private_header(faults, header):
    assert faults({f"src/{header}": including("graph/c.h")}) == [
        f"src/{header} includes graph/c.h, and so shows it to bindings/python and cli"
    ]


def test_a_folder_may_have_forty_source_files(faults):
    names = [f"{number}.{suffix}" for number in range(10) for suffix in ("c", "h", "cl", "py")]
    others = ["notes.txt", "deeper/one.c"]
    assert faults({f"tests/c/{name}": "" for name in names + others}) == []
    assert faults({"tests/c/more.c": ""}) == ["tests/c has 41 source files, and may have 40"]
