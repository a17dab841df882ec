"""Large results are the memory that the run wrote, and they belong to the caller."""

import gc
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

from helpers import make_model, node, noise, open_heft

SIZES = [100, 20_000, 300_000]  # copied, taken from the heap, and taken from the pool
LARGE = SIZES[-1]


def negation(**options):
    nodes = [node("Neg", ["x"], ["y"]), node("Identity", ["y"], ["twin"])]
    return open_heft(make_model(nodes, {"x": (np.float32, ["n"])}, ["y", "twin"]), **options)


def negate(session, x):
    return session.run(["y"], {"x": x})[0]


def test_large_results_are_not_copied_and_their_memory_is_used_again():
    session, x = negation(keep_memory=1000), noise(LARGE)
    assert negate(session, noise(100)).flags.owndata
    assert not negate(session, x).flags.owndata
    assert len({negate(session, x).ctypes.data for _ in range(20)}) <= 2


@pytest.mark.parametrize("size", SIZES)
def test_results_are_writable_and_independent(size):
    session, x = negation(), noise(size)
    results = session.run(["y", "twin", "y"], {"x": x}) + session.run(None, {"x": x})
    results += session.run_async(None, {"x": x}).result()
    for index, result in enumerate(results):
        np.testing.assert_array_equal(result, -x)
        result[:] = index
    session.run(None, {"x": x})
    assert [set(np.unique(each)) for each in results] == [{i} for i in range(len(results))]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("options", [{}, {"memory_limit": 1 << 26}])
def test_a_result_and_its_views_outlive_the_session(size, options):
    x = noise(size)
    tail = negate(negation(**options), x)[10:]
    gc.collect()
    negate(negation(), np.zeros_like(x))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tail)), -x[10:])


@pytest.mark.parametrize("size", SIZES)
def test_a_result_may_be_fed_back(size):
    session, x = negation(), noise(size)
    y = x
    for _ in range(4):
        y = negate(session, y)
    np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.complex64, ml_dtypes.bfloat16])
def test_a_large_result_has_its_type(dtype):
    x = (noise(400, 300) > 0).astype(dtype)
    (y,) = open_heft(make_model([node("Transpose", ["x"], ["y"])], {"x": x})).run(None, {"x": x})
    assert y.dtype == x.dtype and y.flags.c_contiguous and np.array_equal(y, x.T)


def test_results_that_the_caller_keeps_are_outside_the_memory_limit():
    session, x = negation(memory_limit=6 * 4 * LARGE), noise(LARGE)
    for _ in range(2):
        results = [negate(session, x) for _ in range(20)]
        assert all(np.array_equal(each, -x) for each in results)
        del results


def test_results_pass_between_threads():
    session = negation(threads=1)

    def work(seed):
        x = noise(LARGE + 1000 * (seed % 7), seed=seed)
        return x, negate(session, x)

    with ThreadPoolExecutor(4) as pool:
        for x, y in pool.map(work, range(40)):
            np.testing.assert_array_equal(y, -x)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_has_its_own_copy_of_a_result():
    session, x = negation(devices="cpu"), noise(LARGE)
    y = negate(session, x)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            inherited = np.array_equal(y, -x)
            y[:] = 0
            del y
            status = 0 if inherited and np.array_equal(negate(session, -x), x) else 1
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_array_equal(y, -x)
