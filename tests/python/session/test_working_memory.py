"""A session's working memory goes back to the system. test_working_memory.c has more."""

import gc
import time
from pathlib import Path

import numpy as np
import pytest

import heft
from helpers import make_model, node, open_heft
from waiting import PATIENCE

LARGE_BYTES = 64 << 20
LARGE = {"count": np.array(LARGE_BYTES // 8)}
SMALL = {"count": np.array(3)}
LONG = 100_000  # seconds


def numbers():
    """Its output is large, and so is a value on the way to it."""
    nodes = [node("Range", ["zero", "count", "one"], ["a"]), node("Neg", ["a"], ["y"])]
    return make_model(nodes, SMALL, initializers={"zero": np.int64(0), "one": np.int64(1)})


def resident():
    (line,) = [
        each for each in Path("/proc/self/status").read_text().split("\n") if "RssAnon" in each
    ]
    return int(line.split()[1]) << 10


def shrinking(devices="cpu:0"):
    options = heft.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", devices)
    return options


def run_bound(session, feeds, options):
    binding = session.io_binding()
    binding.bind_cpu_input("count", feeds["count"])
    binding.bind_output("y")
    session.run_with_iobinding(binding, options)
    return binding.copy_outputs_to_cpu()


CALLS = {
    "run": lambda session, feeds, options: session.run(None, feeds, options),
    "run_async": lambda session, feeds, options: session.run_async(
        None, feeds, run_options=options
    ).result(),
    "run_with_iobinding": run_bound,
}


def held_after_a_large_run(session):
    gc.collect()  # or an earlier session could give its pages back later
    session.run(None, SMALL)
    start = resident()
    assert session.run(None, LARGE)[0][-1] == 1 - LARGE["count"]
    return lambda: resident() - start


@pytest.mark.parametrize("threads", [1, 2])
def test_memory_goes_back_by_default_while_the_session_is_idle(threads):
    session = open_heft(numbers(), threads=threads)
    held = held_after_a_large_run(session)
    for _ in range(100 * PATIENCE):
        if held() < LARGE_BYTES / 4:
            return
        time.sleep(0.01)
    pytest.fail(f"{held()} bytes are still held")


def test_without_an_arena_memory_goes_back_with_each_run():
    options = heft.SessionOptions()
    options.enable_cpu_mem_arena = False
    session = open_heft(numbers(), sess_options=options)
    assert held_after_a_large_run(session)() < LARGE_BYTES / 4


@pytest.mark.parametrize("call", CALLS)
def test_shrinking_gives_back_what_earlier_runs_needed(call):
    session = open_heft(numbers(), keep_memory=LONG)
    for _ in range(2):
        session.run(None, LARGE)
        for options in None, heft.RunOptions(), shrinking(""):
            CALLS[call](session, SMALL, options)
        before = resident()
        assert CALLS[call](session, SMALL, shrinking())[0].tolist() == [0, -1, -2]
        assert before - resident() > 1.5 * LARGE_BYTES


def test_sessions_that_take_turns_share_their_memory():
    sessions = [open_heft(numbers(), keep_memory=LONG) for _ in range(4)]
    held = held_after_a_large_run(sessions[0])
    for session in sessions:
        session.run(None, LARGE)
    assert held() < 2.5 * LARGE_BYTES
    del sessions, session
    assert held() < LARGE_BYTES / 4


@pytest.mark.parametrize("value", ["-1", "soon", "", "1s"])
def test_bad_times(value):
    with pytest.raises(heft.Error, match=r"keep_memory cannot be.*seconds"):
        open_heft(numbers(), keep_memory=value)
