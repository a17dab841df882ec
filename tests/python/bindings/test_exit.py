"""The interpreter exits, quietly and with its own status, whatever heft is doing."""

import signal
import textwrap

import pytest

from children import started_python
from endless_loop import counting
from waiting import PATIENCE

OPENING = """
import itertools, sys, threading, time
import numpy as np
import heft

session = heft.InferenceSession(sys.argv[1], cache="none")
few = {"x": np.zeros(4, np.float32), "trips": np.array(2)}
endless = few | {"trips": np.array(2**62)}
begun = threading.Event()

def in_daemons(work):
    def repeat():
        while True:
            begun.set()
            work()
    for _ in range(3):
        threading.Thread(target=repeat, daemon=True).start()
"""

# Each sets `begun` once it is under way.
WORK = {
    "runs": """
        for _ in range(80):  # some wait their turn
            session.run_async(None, endless)
        begun.set()
    """,
    "a callback that starts the next run": """
        def next_run(outputs, count, error):
            if count == 5:
                begun.set()
            session.run_async(None, few, next_run, count + 1)
        next_run(None, 0, "")
    """,
    "a future's callback that starts two runs": """
        def next_run(run):
            begun.set()
            session.run_async(None, endless)
            session.run_async(None, few).add_done_callback(next_run)
        next_run(None)
    """,
    "a callback that is blocked": """
        def block(*_):
            if threading.current_thread() is not threading.main_thread():
                begun.set()
                threading.Event().wait()
        while not begun.wait(0.01):
            session.run_async(None, few | {"trips": np.array(10_000)}, block)
    """,
    "daemons in short runs": "in_daemons(lambda: session.run(None, few))",
    "daemons in endless runs": "in_daemons(lambda: session.run(None, endless))",
    "daemons that await runs": "in_daemons(lambda: session.run_async(None, few).result())",
    "daemons that start runs": "in_daemons(lambda: session.run_async(None, few) and time.sleep(0))",
    "daemons that tune": "in_daemons(lambda: session.tune(endless))",
    "daemons that open models": "in_daemons(lambda: heft.InferenceSession(sys.argv[1]))",
    "daemons that open streams": """
        samples = heft.Pipeline.columns(x=range(20)).map(abs).prefetch()
        in_daemons(lambda: list(samples))
    """,
    "a stream whose function runs a model": """
        def work(x):
            begun.set()
            return session.run(None, few)[0]
        stream = heft.Pipeline.columns(x=range(9)).repeat().map(work).prefetch(10**6).run()
        next(stream)
    """,
    "a stream in an endless run": """
        samples = heft.Pipeline.columns(x=np.zeros((9, 4), np.float32), trips=[2**62] * 9)
        in_daemons(lambda: list(samples.run(session)))
    """,
}


@pytest.fixture
def start(save):
    def started(*parts, before=""):
        script = "\n".join(map(textwrap.dedent, [before, OPENING, *parts]))
        return started_python(script, save(counting()))

    return started


def outcome(process):
    return process.communicate(timeout=PATIENCE)[0], process.returncode


@pytest.mark.parametrize("work", WORK)
def test_exit_during(start, work):
    with start(WORK[work], "begun.wait(); sys.exit(5)") as process:
        assert outcome(process) == ("", 5)


@pytest.mark.parametrize("work", ["a callback that starts the next run", "daemons in endless runs"])
def test_ctrl_c_during(start, work):
    wait = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.excepthook = lambda *_: print("interrupted")
        begun.wait()
        print("begun", flush=True)
        while True:
            time.sleep(0.01)
    """
    with start(WORK[work], wait) as process:
        assert process.stdout.readline() == "begun\n"
        process.send_signal(signal.SIGINT)
        assert outcome(process) == ("interrupted\n", -signal.SIGINT)


def test_ctrl_c_while_the_exit_waits(start):
    """The function sends the signal once the handlers are over, and then never returns."""
    script = """
        import signal

        def interrupt(_):
            begun.set()
            over.wait()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            threading.Event().wait()

        signal.signal(signal.SIGINT, signal.default_int_handler)
        stream = heft.Pipeline.columns(x=[0]).map(interrupt).prefetch().run()
        threading.Thread(target=list, args=[stream], daemon=True).start()
        begun.wait()
        sys.exit(5)
    """
    # The long interval keeps the GIL with the main thread until that begins to wait.
    before = f"""
        import atexit, sys, threading
        over = threading.Event()
        atexit.register(over.set)
        atexit.register(sys.setswitchinterval, {PATIENCE})
    """
    with start(script, before=before) as process:
        assert outcome(process) == ("", 5)


def test_an_earlier_atexit_handler_can_still_use_everything(start):
    before = """
        import atexit

        @atexit.register
        def last():
            print(session.run_async(None, few).result()[0][0], len(list(stream)))
    """
    script = "stream = heft.Pipeline.columns(x=range(50)).map(abs).prefetch().run()"
    with start(script, before=before) as process:
        assert outcome(process) == ("2.0 50\n", 0)


def test_a_destructor_can_run_but_not_in_the_background(start):
    script = """
        class Last:
            def __del__(self, session=session, few=few, Error=heft.Error):
                print(session.run(None, few)[0][0])
                try:
                    session.run_async(None, few)
                except Error as error:
                    print("exiting" in str(error))

        last = Last()
    """
    with start(script) as process:
        assert outcome(process) == ("2.0\nTrue\n", 0)
