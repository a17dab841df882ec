"""On random graphs, the optimised plan equals the reference run and ONNX Runtime.

HEFT_TEST_GRAPHS sets how many graphs are tried, and HEFT_TEST_FIRST_SEED where they start.
"""

import os

import numpy as np
import onnx
import pytest

from helpers import open_heft, open_onnxruntime, run_reference
from random_graphs import RandomGraph

FIRST = int(os.environ.get("HEFT_TEST_FIRST_SEED", "0"))
COUNT = int(os.environ.get("HEFT_TEST_GRAPHS", "300"))
SIZES = 3


def differences(actual, expected):
    """A line for each output that differs. Inputs and weights are of the order of 1."""
    found = []
    for index, (a, b) in enumerate(zip(actual, expected, strict=True)):
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            found.append(f"output {index} is {a.dtype}{a.shape}, not {b.dtype}{b.shape}")
        elif a.size:
            error = np.abs(a.astype(float) - b).max() / max(np.abs(b.astype(float)).max(), 1)
            if not error <= 1e-4:
                found.append(f"output {index} is off by {error:.3g}")
    return found


def describe(model, feeds):
    shapes = {name: value.shape for name, value in feeds.items()}
    return "\n".join([str(shapes), *map(onnx.printer.to_text, model.graph.node)])


def attempt(run, *arguments):
    """An oracle's outputs, or None if it fails. Each fails on some valid empty tensors."""
    try:
        return run(*arguments)
    except Exception:  # their errors share no narrower base
        return None


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_graph(seed):
    graph = RandomGraph(seed)
    model = graph.model
    optimised = open_heft(model)
    reference = open_heft(model, optimize=False, force="reference")
    oracle = open_onnxruntime(model)
    for _ in range(SIZES):
        feeds = graph.feeds()
        expected = reference.run(None, feeds)
        assert not differences(optimised.run(None, feeds), expected), describe(model, feeds)

        theirs = attempt(oracle.run, None, feeds)
        if theirs is not None and not differences(expected, theirs):
            continue
        specified = attempt(run_reference, model, feeds)
        if specified is None:
            has_empty = any(each.size == 0 for each in [*feeds.values(), *expected])
            assert theirs is None and (has_empty or graph.has_empty), describe(model, feeds)
        else:
            assert not differences(expected, specified), describe(model, feeds)
