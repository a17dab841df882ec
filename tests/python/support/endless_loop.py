"""A model that runs for as long as it is told to, for tests that stop a run."""

import numpy as np

from helpers import make_graph, make_model, node

FOR_EVER = {"x": np.zeros(4, np.float32), "trips": np.array(2**62)}


def counting(body_nodes=None):
    """Adds 1 to x, `trips` times."""
    flag, vector = (np.bool_, []), (np.float32, [4])
    body = make_graph(
        body_nodes or [node("Add", ["a", "one"], ["b"])],
        {"i": (np.int64, []), "go": flag, "a": vector},
        {"go": flag, "b": vector},
        {"one": np.float32(1)},
    )
    return make_model([node("Loop", ["trips", "", "x"], ["y"], body=body)], FOR_EVER)
