"""Every file that heft writes appears whole or not at all, and goes where its path leads."""

import json
import os
import resource
import stat
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

import heft
from helpers import BUILD, ROOT, make_model, node, noise, open_heft
from waiting import PATIENCE

MODEL = ROOT / "examples/demo/model.onnx"
STAR = ROOT / "examples/demo/pictures/star.png"

# Each takes the path as its last argument.
WRITERS = {
    "plan": ["compile", MODEL, "-o"],
    "page": ["explain", MODEL, "--html"],
    "cost graph": ["explain", MODEL, "--costs"],
    "pipeline": ["explain", MODEL, STAR, "--save"],
    "export": ["cache", "export"],
    "trace": ["bench", MODEL, "--runs=1", "--trace"],
}


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


@contextmanager
def files_limited(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit_files(size)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def earlier(tmp_path, monkeypatch):
    """A file that is alone in its folder."""
    monkeypatch.setenv("HEFT_CACHE", str(tmp_path / "store.db"))
    path = tmp_path / "out/file"
    path.parent.mkdir()
    path.write_text("earlier")
    return path


def contents(folder):
    return [path.read_text() for path in folder.iterdir()]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_write_that_fails_midway_leaves_the_earlier_file(command, earlier, writer):
    result = command(*WRITERS[writer], earlier, status=1, preexec_fn=lambda: limit_files(10))
    assert f"cannot write '{earlier}': File too large" in result.stderr
    assert contents(earlier.parent) == ["earlier"]


def test_a_failed_save_from_python_leaves_the_earlier_file(earlier):
    stream = heft.Pipeline.files(STAR).map("decode").run()
    with files_limited(10), pytest.raises(heft.Error, match="File too large"):
        stream.save(earlier)
    assert contents(earlier.parent) == ["earlier"]


def test_a_trace_that_runs_out_of_room_keeps_its_earlier_runs(earlier):
    feeds = {"x": noise(4)}
    session = open_heft(make_model([node("Exp", ["x"], ["y"])], feeds), trace=earlier)
    session.run(None, feeds)
    whole = earlier.read_text()
    with files_limited(len(whole) + 20), pytest.warns(match="File too large"):
        session.run(None, feeds)
    session.run(None, feeds)
    assert contents(earlier.parent) == [whole]
    assert json.loads(whole)["traceEvents"][-1]["name"] == "Exp"


@pytest.mark.parametrize("writer", ["cost graph", "pipeline", "trace"])
def test_standard_output_gets_the_file_alone(command, writer):
    assert json.loads(command(*WRITERS[writer], "/dev/stdout").stdout)


def test_a_redirected_standard_output_is_appended_to(earlier):
    with earlier.open("a") as log:
        arguments = [BUILD / "heft", *WRITERS["export"], "/dev/stdout"]
        subprocess.run(arguments, stdout=log, check=True, timeout=PATIENCE)
        log.write("later")
    assert contents(earlier.parent) == ["earlierheft measurements 2\nlater"]


def test_a_named_pipe_stays_one(command, earlier):
    pipe = earlier.with_name("pipe")
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        command(*WRITERS["export"], pipe)
        assert reader.read() == "heft measurements 2\n"
    assert pipe.is_fifo()


def test_links_and_permissions_survive(earlier):
    stream = heft.Pipeline.files(STAR).run()
    earlier.chmod(0o600)
    for target in (earlier, earlier.with_name("n" * 255)):
        link = earlier.parent.parent / f"link{len(target.name)}"
        link.symlink_to(f"out/{target.name}")
        stream.save(link)
        assert link.is_symlink() and "stages" in json.loads(target.read_text())
    assert stat.S_IMODE(earlier.stat().st_mode) == 0o600


def test_a_bad_destination_is_named(command, earlier):
    loop = earlier.with_name("loop")
    loop.symlink_to(loop)
    causes = {loop: "symbolic links", earlier.parent: "a folder", "/dev/full": "No space"}
    for path, cause in causes.items():
        assert cause in command(*WRITERS["export"], path, status=1).stderr


def test_an_outputs_name_does_not_lead_through_a_link(command, save, earlier, tmp_path):
    x = noise(3)
    (tmp_path / "y.npy").symlink_to(earlier)
    model = save(make_model([node("Neg", ["x"], ["y"])], {"x": x}))
    command("run", model, "-i", save(x), "-o", tmp_path)
    assert earlier.read_text() == "earlier" and np.array_equal(np.load(tmp_path / "y.npy"), -x)
