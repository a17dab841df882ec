"""Runs one operator on arrays, under heft and its oracles.

OneNode("Clip", x, None, high).check()
"""

import numpy as np
import pytest

import heft
from helpers import assert_close, make_model, node, run_heft, run_onnxruntime


def ints(*values):
    return np.array(values, np.int64)


def strings(values):
    return np.array(values, object)


class OneNode:
    """An input of None is absent. `outputs` is a count, or a list of names in which "" is absent.
    The inputs at the positions in `constants` become initializers."""

    def __init__(self, name, *inputs, outputs=1, opset=21, constants=(), **attributes):
        domain, _, op_type = name.rpartition(".")
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        arrays = {key: np.asarray(x) for key, x in zip(names, inputs, strict=True) if key}
        fixed = {names[i]: arrays.pop(names[i]) for i in constants}
        if isinstance(outputs, int):
            outputs = [f"y{i}" for i in range(outputs)]
        only = node(op_type, names, outputs, domain=domain, **attributes)
        self.feeds = arrays
        self.model = make_model([only], arrays, initializers=fixed, opset=opset)

    def run(self):
        return run_heft(self.model, self.feeds)

    def result(self):
        (only,) = self.run()
        return only

    def check(self, oracle=run_onnxruntime, tolerance=1e-5):
        assert_close(self.run(), oracle(self.model, self.feeds), tolerance)

    def gives(self, *expected, tolerance=1e-6):
        assert_close(self.run(), expected, tolerance)

    def fails(self, message):
        with pytest.raises(heft.Error, match=message):
            self.run()
