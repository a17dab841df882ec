"""ONNX's backend suites, through heft.backend, at the suites' own tolerances."""

import numpy as np
import pytest

import heft.backend
from backend_cases import FAILURES, data_sets_of, load_cases, model_of
from helpers import node

CASES = load_cases()


def marked(name):
    marks = [pytest.mark.xfail(reason=FAILURES[name], strict=True)] if name in FAILURES else []
    return pytest.param(CASES[name], id=name, marks=marks)


def assert_similar(actual, expected, case):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list | tuple)
        for pair in zip(actual, expected, strict=True):
            assert_similar(*pair, case)
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype == object:
            np.testing.assert_array_equal(actual, expected)
        else:
            np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=case.atol)


@pytest.mark.parametrize("case", [marked(name) for name in sorted(CASES)])
def test_case(case):
    prepared = heft.backend.prepare(model_of(case), "CPU")
    data_sets = data_sets_of(case)
    assert data_sets
    for inputs, outputs in data_sets:
        assert_similar(prepared.run(inputs), outputs, case)


def test_each_listed_failure_is_a_case_and_has_a_reason():
    assert FAILURES.keys() <= CASES.keys()
    assert all(FAILURES.values())


def test_a_lone_node_runs():
    x = np.array([-1, 2], np.float32)
    assert heft.backend.run_node(node("Relu", ["x"], ["y"]), [x])[0].tolist() == [0, 2]


def test_only_the_cpu_is_a_device():
    assert heft.backend.supports_device("CPU")
    assert not heft.backend.supports_device("CUDA")
