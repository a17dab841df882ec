"""Small models that have rival kernels, and ways to look at a store."""

import contextlib
import sqlite3

import numpy as np

from helpers import make_model, node, noise
from waiting import PATIENCE

HEADING = "heft measurements 2\n"


def convolutions(layers=2, channels=16):
    """Each layer takes one from the image's side. No shipped measurement has this padding."""
    names = ["x", *(f"y{index}" for index in range(layers))]
    nodes = [
        node("Conv", [names[index], "w"], [names[index + 1]], f"conv{index}", pads=[1, 0, 0, 1])
        for index in range(layers)
    ]
    weights = noise(channels, channels, 3, 3) / (3 * channels**0.5)
    image = (np.float32, [1, channels, "side", "side"])
    return make_model(nodes, {"x": image}, initializers={"w": weights.astype(np.float32)})


def feed(side=12, channels=16):
    return {"x": noise(1, channels, side, side)}


def conv_steps(plan):
    steps = [step for step in plan["steps"] if step["op"] == "Conv"]
    assert steps
    return steps


def sources(plan):
    return {step["source"] for step in conv_steps(plan)}


def sql(store, statement):
    with contextlib.closing(sqlite3.connect(store, timeout=PATIENCE)) as connection, connection:
        return connection.execute(statement).fetchall()


def rows(store):
    """Everything in a store, which must be sound."""
    assert sql(store, "PRAGMA integrity_check") == [("ok",)]
    return {*sql(store, "SELECT * FROM measurements"), *sql(store, "SELECT * FROM winners")}
