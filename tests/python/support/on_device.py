"""What the tests of devices share."""

import functools
import os
import subprocess
import sys

import numpy as np

from helpers import make_model, node, open_heft
from waiting import PATIENCE

GPU = "opencl:0"


def upload(array, device=GPU):
    """The array as a heft.DeviceArray."""
    model = make_model([node("Identity", ["x"], ["y"])], {"x": array})
    return open_heft(model, output_device=device).run(None, {"x": array})[0]


def download(outputs):
    return [each.numpy() for each in outputs]


def recurrence():
    """next = tanh(state) + x, for any number of rows of 4."""
    rows = (np.float32, ["rows", 4])
    nodes = [node("Tanh", ["state"], ["t"], "squash"), node("Add", ["t", "x"], ["next"], "add")]
    return make_model(nodes, {"state": rows, "x": rows})


def devices_by_step(explanation):
    return [(step["op"], step["device"]) for step in explanation["steps"]]


def assert_wholly_on_device(session, feeds):
    """Every step is the GPU's, and only the inputs and outputs are copied, once each."""
    steps = devices_by_step(session.explain(feeds))
    assert {device for _, device in steps} == {GPU}, steps
    copies = [index for index, (op, _) in enumerate(steps) if op == "Copy"]
    outputs = range(len(steps) - len(session.get_outputs()), len(steps))
    assert copies == [*range(len(feeds)), *outputs], steps


def in_new_process(**variables):
    """Runs a test without arguments in a process with these environment variables, since a driver
    starts only once in each."""

    def decorate(test):
        @functools.wraps(test)
        def run():
            script = f"import {test.__module__} as tests; tests.{test.__name__}.__wrapped__()"
            path = os.pathsep.join(sys.path)
            environment = os.environ | {"PYTHONPATH": path} | variables
            command = [sys.executable, "-c", script]
            result = subprocess.run(
                command, env=environment, capture_output=True, text=True, timeout=PATIENCE
            )
            assert result.returncode == 0, result.stdout + result.stderr

        return run

    return decorate
