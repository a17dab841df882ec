"""run_async, timeouts and Ctrl-C."""

import asyncio
import concurrent.futures
import gc
import queue
import signal
import sys
import time
import weakref

import numpy as np
import pytest

import heft
from children import started_python
from endless_loop import FOR_EVER, counting
from helpers import assert_close, node, noise, open_heft
from waiting import PATIENCE

THRICE = FOR_EVER | {"trips": np.array(3)}


@pytest.fixture
def session():
    return open_heft(counting())


def assert_usable(session):
    assert_close(session.run(None, THRICE), [np.full(4, 3, np.float32)])


def test_the_result_is_that_of_run(session):
    assert_close(session.run_async(["y"], THRICE).result(), session.run(None, THRICE))


def test_many_runs_are_awaited_together(session):
    async def run_all():
        feeds = [THRICE | {"x": noise(4, seed=seed)} for seed in range(100)]
        results = await asyncio.gather(*(session.run_async(None, each) for each in feeds))
        assert_close(results, [[each["x"] + 3] for each in feeds])

    asyncio.run(run_all())


def test_the_callback_is_onnx_runtimes(session):
    calls = queue.Queue()
    session.run_async(None, THRICE, lambda *arguments: calls.put(arguments), "mine")
    outputs, user_data, error = calls.get(timeout=PATIENCE)
    assert (outputs[0].tolist(), user_data, error) == ([3] * 4, "mine", "")
    session.run_async(None, {"x": THRICE["x"]}, lambda *arguments: calls.put(arguments), None)
    outputs, _, error = calls.get(timeout=PATIENCE)
    assert outputs == [] and "trips" in error


def test_errors_are_raised_by_the_call_or_by_the_result(session):
    with pytest.raises(heft.Error, match="no input 'z'"):
        session.run_async(None, {"z": THRICE["x"]})
    with pytest.raises(heft.Error, match="no output 'z'"):
        session.run_async(["z"], THRICE).result()
    with pytest.raises(ValueError, match="positive"):
        session.run_async(None, THRICE, timeout=0)
    assert_usable(session)


@pytest.mark.parametrize("body", [None, [node("Identity", ["a"], ["b"])]], ids=["adds", "idles"])
def test_an_endless_loop_can_be_cancelled(body):
    session = open_heft(counting(body))
    run = session.run_async(None, FOR_EVER)
    with pytest.raises(TimeoutError):
        run.result(timeout=0.05)
    assert run.cancel()
    # A cancelled Future counts as done here only once its work has stopped.
    assert concurrent.futures.wait([run], timeout=PATIENCE).done == {run}


def test_cancelling_a_task_cancels_its_run(session):
    run = session.run_async(None, FOR_EVER)

    async def give_up():
        await asyncio.wait_for(run, 0.05)

    with pytest.raises(TimeoutError):
        asyncio.run(give_up())
    assert concurrent.futures.wait([run], timeout=PATIENCE).done == {run}
    assert_usable(session)


def test_timeouts(session):
    with pytest.raises(heft.Error, match=r"timeout, of 0\.05 s"):
        session.run_async(None, FOR_EVER, timeout=0.05).result()
    later = session.run_async(None, FOR_EVER)
    with pytest.raises(TimeoutError):
        later.result(timeout=0.2)
    later.cancel()
    with pytest.raises(heft.Error, match=r"timeout, of 0\.05 s"):
        open_heft(counting(), timeout=0.05).run(None, FOR_EVER)


def test_a_run_keeps_its_session_and_inputs_until_it_ends():
    x = noise(4)
    expected, watched = x + 100_000, weakref.ref(x)
    run = open_heft(counting()).run_async(None, {"x": x, "trips": np.array(100_000)})
    del x
    gc.collect()
    assert_close(run.result(), [expected], 1e-2)
    assert watched() is None


def start_script(save, *lines):
    opening = [
        "import sys, heft, numpy as np",
        "session = heft.InferenceSession(sys.argv[1])",
        "feeds = {'x': np.zeros(4, np.float32), 'trips': np.array(2**62)}",
    ]
    return started_python("\n".join([*opening, *lines]), save(counting()))


@pytest.mark.parametrize(
    "call",
    [
        "lambda: session.run(None, feeds)",
        "session.run_async(None, feeds).result",
        "lambda: session.tune(feeds)",
    ],
)
def test_ctrl_c(save, call):
    with start_script(
        save,
        "import signal",
        f"sys.path += {sys.path!r}",
        "from waiting import once_blocked",
        "def stop(*_): signal.signal(signal.SIGINT, signal.SIG_IGN); raise KeyboardInterrupt",
        "signal.signal(signal.SIGINT, stop)",
        f"call = {call}",
        "try: once_blocked(lambda: print('running', flush=True)); call()",
        "except KeyboardInterrupt: print(session.run(None, feeds | {'trips': np.array(2)})[0][0])",
    ) as process:
        assert process.stdout.readline() == "running\n"
        # Python misses a signal that comes just before an endless wait begins.
        deadline = time.monotonic() + PATIENCE
        while process.poll() is None and time.monotonic() < deadline:
            process.send_signal(signal.SIGINT)
            time.sleep(0.05)
        process.kill()
        assert process.communicate()[0] == "2.0\n"
    assert process.returncode == 0


def test_a_forked_child_does_not_wait_for_its_parents_run(save):
    with start_script(
        save,
        "import os, signal, warnings",
        "warnings.simplefilter('ignore')",
        "few = feeds | {'trips': np.array(2)}",
        "session.run(None, few)",
        "run = session.run_async(None, feeds)",
        "if os.fork() == 0:",
        f"    signal.alarm({PATIENCE})",
        "    print(run.exception())",
        "    try: assert session.run(None, few)[0][0] == 2",
        "    except heft.Error as error: assert 'open it again' in str(error)",
        "    print(heft.InferenceSession(sys.argv[1]).run_async(None, few).result()[0][0])",
        "else: sys.exit(os.wait()[1] != 0)",
    ) as process:
        output = process.communicate(timeout=PATIENCE)[0]
    assert output == "the run stayed behind when the process forked\n2.0\n"
    assert process.returncode == 0


def test_contexts_that_gave_up_their_memory_run_again():
    session = open_heft(counting())
    for _ in range(3):
        feeds = [{"x": noise(4, seed=seed), "trips": np.array(3)} for seed in range(100)]
        blockers = [session.run_async(None, FOR_EVER) for _ in feeds]
        runs = [session.run_async(None, each) for each in feeds]
        for run in blockers:
            run.cancel()
        assert_close([run.result() for run in runs], [[each["x"] + 3] for each in feeds])
