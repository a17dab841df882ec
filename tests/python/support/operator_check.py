"""Short forms of OneNode, for operators that have SIMD kernels besides their references."""

import numpy as np

from helpers import assert_close, open_heft, run_heft, run_onnxruntime
from one_node import OneNode


def floats(*values):
    return np.array(values, np.float32)


def run(*arguments, **keywords):
    return OneNode(*arguments, **keywords).run()


def check(*arguments, oracle=run_onnxruntime, **keywords):
    """Compares both the chosen kernels and the reference kernels with the oracle."""
    case = OneNode(*arguments, **keywords)
    expected = oracle(case.model, case.feeds)
    assert_close(case.run(), expected)
    assert_close(run_heft(case.model, case.feeds, force="reference"), expected)


def reference_steps(model, feeds):
    """The operators of the steps that run in plain C."""
    steps = open_heft(model).explain(feeds)["steps"]
    return {step["op"] for step in steps if step.get("engine") == "reference"}
