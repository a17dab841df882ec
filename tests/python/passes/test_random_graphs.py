"""On random graphs, the optimised plan equals the reference run and ONNX Runtime.

HEFT_TEST_GRAPHS sets how many graphs are tried, and HEFT_TEST_FIRST_SEED where they start.
"""

import os

import pytest

from helpers import open_heft, open_onnxruntime, run_reference
from random_checks import FIRST, SIZES, describe, differences
from random_graphs import RandomGraph

COUNT = int(os.environ.get("HEFT_TEST_GRAPHS", "300"))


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
