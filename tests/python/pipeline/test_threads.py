"""Order, bounds, seeds, exceptions and endings, with a pipeline's threads at work."""

import gc
import itertools
import os
import subprocess
import sys
import textwrap
import threading
import time
import weakref

import numpy as np
import pytest

import heft
from heft import Pipeline
from helpers import assert_close
from pipelines import column, counting
from waiting import PATIENCE, once_blocked


def test_results_keep_their_order_when_later_ones_finish_first():
    done = [threading.Event() for _ in range(12)]

    def finish_after_the_next(x):
        assert x % 2 or done[x + 1].wait(PATIENCE)
        done[x].set()
        return x

    assert column(counting(12).map(finish_after_the_next).run(threads=4)) == list(range(12))


@pytest.mark.parametrize(("threads", "workers", "most"), [(6, 1, 1), (6, 3, 3), (2, None, 2)])
def test_a_map_has_as_many_workers_as_it_may(threads, workers, most):
    together, at_work, counts = threading.Barrier(most), set(), []

    def work(x):
        at_work.add(int(x))
        together.wait(PATIENCE)
        time.sleep(0.002)  # which gives any other the chance to begin
        counts.append(len(at_work))
        at_work.remove(int(x))
        return x

    list(counting(most * 2).map(work, workers=workers).run(threads=threads))
    assert max(counts) == most


def test_one_thread_is_the_consumers():
    pipeline = counting(5).map(lambda x: threading.get_native_id())
    assert set(column(pipeline.run(threads=1))) == {threading.get_native_id()}


@pytest.mark.parametrize(
    ("describe", "most"),
    [
        (lambda p: p, 0),
        (lambda p: p.map("rescale", workers=2), 4),
        (lambda p: p.map("rescale").batch(5), 6 + 5),
        (lambda p: p.shuffle(7), 7),
        (lambda p: p.prefetch(3), 3),
        (lambda p: p.batch(5).prefetch(2), 10),
    ],
)
def test_the_source_is_read_only_a_little_ahead(describe, most):
    source, given = itertools.count(), 0
    with describe(Pipeline.iterable(source)).run(threads=3) as stream:
        for item in itertools.islice(stream, 20):
            given += item["value"].size
            time.sleep(0.001)
    assert given <= next(source) <= given + most


@pytest.mark.parametrize(
    "describe",
    [lambda p, f: p.map(f), lambda p, f: p.filter(f).prefetch(3)],
    ids=["map", "prefetch"],
)
def test_work_goes_on_while_the_consumer_is_away(describe):
    went_on = threading.Event()

    def work(x):
        if x == 3:
            went_on.set()
        return True

    stream = describe(counting(9), work).run(threads=2)
    next(stream)
    assert went_on.wait(PATIENCE)


def test_randomness_depends_on_the_seed_and_not_on_the_workers():
    def run(seed, threads, workers):
        pipeline = Pipeline.columns(x=np.arange(30 * 27, dtype=np.uint8).reshape(30, 3, 3, 3))
        steps = ["random_flip, random_color(0.5)", lambda x, rng: x + rng.random()]
        pipeline = pipeline.seed(seed).shuffle(8).map(*steps, workers=workers).repeat(2).prefetch()
        return np.array(column(pipeline.run(threads=threads)))

    first = run(5, 1, None)
    assert_close([run(5, 4, None), run(5, 4, 2)], [first, first], 0)
    assert len(np.unique([*first, *run(6, 1, None)], axis=0)) == 120


def test_a_samples_randomness_does_not_depend_on_the_others():
    def draw(x, rng):
        return rng.random()

    kept = [column(counting(6).filter(test).map(draw)) for test in (lambda x: 1, lambda x: x % 2)]
    assert kept[0][1::2] == kept[1]


# ---- Exceptions ----


class Trouble(Exception):
    pass


def fail_from_five(x):
    if x >= 5:
        raise Trouble(int(x))
    return x + 1


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    "pipeline",
    [
        counting(20).map(fail_from_five),
        counting(20).filter(fail_from_five).map("rescale"),
        Pipeline.iterable(lambda: map(fail_from_five, range(20))).prefetch().map(abs).repeat(),
    ],
)
def test_the_first_exception_comes_in_its_turn_as_itself(pipeline, threads):
    stream = pipeline.run(threads=threads, errors="skip")
    assert len(list(itertools.islice(stream, 5))) == 5
    with pytest.raises(Trouble) as caught:
        next(stream)
    assert (caught.value.args, caught.traceback[-1].name) == ((5,), "fail_from_five")
    assert list(stream) == []


def test_an_earlier_samples_exception_wins_even_if_it_is_raised_later():
    second_has_failed = threading.Event()

    def fail(x):
        assert x == 1 or second_has_failed.wait(PATIENCE)
        try:
            raise Trouble(int(x))
        finally:
            second_has_failed.set()

    with pytest.raises(Trouble, match="0"):
        list(counting(2).map(fail).run(threads=2))


def test_a_function_cannot_use_its_own_stream():
    stream = counting(3).map(lambda x: next(stream)).run(threads=2)
    with pytest.raises(heft.Error, match="already in use"):
        next(stream)


def test_pipelines_nest():
    inner = counting(6).map(np.negative).prefetch()
    outer = Pipeline.iterable(inner).map(lambda x: sum(column(counting(-x).map(abs)))).prefetch()
    assert column(outer.repeat(2).run(threads=3)) == [0, 0, 1, 3, 6, 10] * 2


# ---- Endings ----


@pytest.mark.parametrize("taken", range(4))
def test_dropping_a_stream_ends_its_work(taken):
    events = []

    def samples():
        try:
            yield from itertools.count()
        finally:
            events.append("closed")

    def work(x):
        time.sleep(0.001)
        events.append("worked")
        return x

    stream = Pipeline.iterable(samples).map(work).batch(2).prefetch().map(abs).run(threads=4)
    list(itertools.islice(stream, taken))
    del stream
    assert events[-1] == "closed"


def test_a_stream_that_its_function_refers_to_is_collected():
    class Job:
        def prepare(self, x):
            return x

    job = Job()
    job.stream = counting(9).map(job.prepare).run(threads=1)
    next(job.stream)
    reference = weakref.ref(job)
    del job
    gc.collect()
    assert reference() is None


def test_another_thread_may_close_a_stream():
    stream = counting(1).batch(2, drop_remainder=True).repeat(2**31 - 1).run()
    once_blocked(stream.close)
    assert list(stream) == []


def run_script(script, status=0):
    prelude = "import os, signal, threading, time, heft\nP = heft.Pipeline\n"
    path = os.pathsep.join(sys.path)
    result = subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(script)],
        env=os.environ | {"PYTHONPATH": path, "HEFT_THREADS": "4"},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (result.returncode, result.stderr) == (status, "")
    return result.stdout


def test_ctrl_c_stops_a_stream_wherever_it_is():
    script = """
        import numpy as np
        from helpers import make_graph, make_model, node, open_heft
        from waiting import once_blocked

        def interrupt(name, stream):
            try:
                once_blocked(lambda: os.kill(os.getpid(), signal.SIGINT))
                for _ in stream:
                    pass
            except KeyboardInterrupt:
                print(name, list(stream), flush=True)

        def wait(x):
            # Python misses a signal that comes just before an endless wait begins.
            while not released.wait(0.01):
                pass
            return True

        signal.signal(signal.SIGINT, signal.default_int_handler)
        released = threading.Event()
        fruitless = P.columns(x=[1]).batch(2, drop_remainder=True).repeat(2**31 - 1)
        nine = P.columns(x=range(9))
        waiting = [nine.map(wait).run(), nine.filter(wait).prefetch().run()]
        interrupt("stages", fruitless.run())
        interrupt("map", waiting[0])
        interrupt("prefetch", waiting[1])
        released.set()

        ports = {"i": np.int64(0), "go": np.True_, "v": np.float32(0)}
        body = [node("Identity", ["go"], ["on"]), node("Cos", ["v"], ["w"])]
        loop = node("Loop", ["", "", "x"], ["y"], body=make_graph(body, ports, ["on", "w"]))
        session = open_heft(make_model([loop], {"x": np.float32(0)}))
        interrupt("model", P.columns(x=np.ones(2, np.float32)).run(session))
    """
    assert run_script(script) == "stages []\nmap []\nprefetch []\nmodel []\n"


def test_the_interpreter_exits_with_streams_open():
    script = """
        def slow(x):
            time.sleep(0.001)
            return x

        def block(x):
            if x > 0:
                is_blocked.set()
                threading.Event().wait()
            return True

        is_blocked = threading.Event()
        busy = P.columns(x=range(9)).repeat().map(slow, "rescale").prefetch(10**6)
        kept = busy.run()
        next(kept)
        threading.Thread(target=list, args=[busy], daemon=True).start()
        blocked = P.columns(x=[0, 1]).filter(block).prefetch().run()
        next(blocked)
        is_blocked.wait()
        raise SystemExit(5)
    """
    run_script(script, status=5)


def test_a_stream_stays_behind_in_a_fork():
    script = """
        import warnings
        warnings.simplefilter("ignore")
        pipeline = P.columns(x=range(50)).map(abs).prefetch()
        stream = pipeline.run()
        next(stream)
        if os.fork() == 0:
            try:
                next(stream)
            except heft.Error as error:
                print(error, len(list(pipeline)))
            raise SystemExit
        print(os.wait()[1], len(list(stream)))
    """
    assert run_script(script) == "the stream stayed behind when the process forked 50\n0 49\n"
