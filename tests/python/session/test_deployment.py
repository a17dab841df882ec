"""The server of docs/deployment.md, under fork and with nowhere to write."""

import os
import re
import subprocess
import sys

import numpy as np

from helpers import BUILD, ROOT, assert_close, make_model, node, noise, run_onnxruntime
from waiting import PATIENCE

# As a pre-forking server treats an application: it imports it, and each worker serves a request.
SERVER = """
import io, multiprocessing, os, pathlib, sys
import app

def work(answer):
    request = {"wsgi.input": io.BytesIO(pathlib.Path("request").read_bytes())}
    answer.write_bytes(b"".join(app.application(request, lambda *_: None)))
    assert app.model._last_run_stats()["decide_us"] == 0, "the worker planned again"

fork = multiprocessing.get_context("fork")
workers = [fork.Process(target=work, args=[pathlib.Path(name)]) for name in sys.argv[1:]]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
"""


def test_workers_use_a_model_that_ran_before_the_fork(save, tmp_path):
    image = noise(1, 3, 224, 224)
    nodes = [node("Conv", ["image", "w"], ["map"]), node("GlobalMaxPool", ["map"], ["logits"])]
    model = make_model(nodes, {"image": image}, None, {"w": noise(16, 3, 3, 3)})
    save(model)
    save(np.zeros_like(image), "x.npy")
    save(image.tobytes(), "request")
    page = (ROOT / "docs/deployment.md").read_text()
    save(re.search(r"`app\.py`:\s+```python\n(.*?)```", page, re.DOTALL)[1].encode(), "app.py")

    answers = [tmp_path / name for name in ("first", "second")]
    homeless = {"PYTHONPATH": str(BUILD / "python"), "HOME": os.devnull}
    command = [sys.executable, "-c", SERVER, *answers]
    result = subprocess.run(
        command, cwd=tmp_path, env=homeless, capture_output=True, timeout=PATIENCE
    )
    assert (result.returncode, result.stderr) == (0, b"")
    (expected,) = run_onnxruntime(model, {"image": image})
    for answer in answers:
        assert_close(np.fromfile(answer, np.float32), expected.ravel())
