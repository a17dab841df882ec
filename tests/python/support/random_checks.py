"""What the tests on random graphs share: their seeds, placements and comparisons."""

import os

import numpy as np
import onnx

from on_device import GPU

FIRST = int(os.environ.get("HEFT_TEST_FIRST_SEED", "0"))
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


def random_options(choices, model):
    share = choices.choice([0.2, 0.5, 0.8, 1])
    rules = [
        f"node:{each.name}={GPU if choices.random() < share else 'cpu'}"
        for each in model.graph.node
    ]
    return {
        "devices": choices.choice([f"cpu,{GPU}", f"{GPU},cpu"]),
        "place": ";".join(rules),
        "optimize": choices.random() < 0.6,
        "output_device": choices.choice(["cpu", GPU]),
    }
