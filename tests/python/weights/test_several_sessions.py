"""Sessions of one model in a process hold its packed weights once."""

import subprocess
import sys

import numpy as np

from helpers import make_model, node, noise

GROWTH_BY_SESSION = """
import os, sys
import numpy as np
import heft

def resident():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

feed = {"x": np.ones((4, 2048), np.float32)}
sessions, results = [], []
for _ in range(2):
    before = resident()
    sessions.append(heft.InferenceSession(sys.argv[1], threads=1, devices="cpu", deny="dnnl"))
    results.append(sessions[-1].run(None, feed)[0])
    print(resident() - before)
del sessions[0]
assert np.array_equal(results[1], results[0])
assert np.array_equal(sessions[0].run(None, feed)[0], results[0])
"""


def test_a_second_session_adds_little_memory(save):
    weights = {f"w{i}": noise(2048, 2048) + np.float32(i) for i in range(4)}
    nodes = [node("MatMul", [f"h{i}" if i else "x", f"w{i}"], [f"h{i + 1}"]) for i in range(4)]
    path = save(make_model(nodes, {"x": (np.float32, ["n", 2048])}, None, weights))
    output = subprocess.check_output([sys.executable, "-c", GROWTH_BY_SESSION, path])
    first, second = map(int, output.split())
    assert first > 0.9 * path.stat().st_size
    assert second < first / 4
