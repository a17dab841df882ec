"""heft.ray, on a cluster whose nodes have a store each and never see the model's own files."""

import asyncio
import functools
import json
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from collections import Counter

import numpy as np
import onnx
import pytest

import ray_cluster
from heft import _core
from helpers import ROOT, assert_close, make_model, node, noise, run_onnxruntime
from tunable import conv_steps, convolutions, feed, rows, sources


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster.running() as call:
        yield call


def on_cluster(test):
    """Makes the test run in the cluster's driver, with a folder as its argument."""
    body = f"body_of_{test.__name__}"
    test.__qualname__ = body
    globals()[body] = test

    def call(cluster, tmp_path):
        cluster(ray_cluster.take_events)
        cluster(test, tmp_path)

    call.__doc__ = test.__doc__
    return call


def share(model, folder, samples, **options):
    """With its weights in another folder, and all of it gone before a worker looks."""
    from heft.ray import SharedModel

    (folder / "model/weights").mkdir(parents=True)
    path = folder / "model/model.onnx"
    copy = onnx.load_from_string(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location="weights/all", size_threshold=0)
    shared = SharedModel(path, samples, **options)
    shutil.rmtree(folder / "model")
    return shared


def explain_on(name, model, sample, cpus=1):
    import ray

    task = ray.remote(lambda: model.open().explain(sample))
    return task.options(num_cpus=cpus, resources={name: 1}, max_retries=5).remote()


def kernels(plan):
    return [(step["engine"], step["kernel"], step.get("tuning")) for step in conv_steps(plan)]


def count_events():
    return Counter(event for event, _, _ in ray_cluster.take_events())


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_ray_is_optional():
    assert python("import sys, heft; sys.exit('ray' in sys.modules)").returncode == 0
    refusal = python("import sys; sys.modules['ray'] = None; import heft.ray").stderr
    assert "heft.ray needs Ray: pip install 'heft-runtime[ray]'" in refusal


@pytest.mark.parametrize(
    ("version", "is_enough"),
    [("2.9.3", False), ("2.54.1", False), ("2.55.0rc1", True), ("3.0.0.dev0", True)],
)
def test_an_old_ray_is_refused_as_the_package_says(version, is_enough):
    result = python(f"import ray; ray.__version__ = {version!r}; import heft.ray")
    assert (result.returncode == 0) == is_enough
    assert is_enough or f"needs Ray 2.55 or later, not {version}" in result.stderr
    assert '"ray[data,serve]>=2.55"' in (ROOT / "pyproject.toml").read_text()


def test_a_kind_of_hardware_includes_threads_and_devices():
    choices = [{"threads": "1"}, {"threads": "2"}, {"threads": "1", "isa": "generic"}]
    choices.append({"threads": "1", "devices": "opencl"})
    assert len({_core.hardware(options) for options in choices}) == len(choices)


@on_cluster
def test_each_row_has_one_right_result_though_a_worker_is_killed(folder):
    import ray.data

    import heft.ray

    model = convolutions()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4
    images = noise(102, 16, 6, 6)
    items = [{"number": number, "x": image} for number, image in enumerate(images)]
    dataset = ray.data.from_items(items, override_num_blocks=6)  # whose last batches are short
    shared = share(model, folder, {"number": np.arange(4), "x": images[:4]})
    ray_cluster.doom("run")

    pool = ray.data.ActorPoolStrategy(size=2)
    results = heft.ray.map_batches(dataset, shared, batch_size=4, num_cpus=2, compute=pool)
    results = sorted(results.take_all(), key=lambda row: row["number"])

    assert [row["number"] for row in results] == list(range(len(images)))
    assert set(results[0]) == {"number", "y1"}
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = len(images)
    assert_close([np.stack([row["y1"] for row in results])], run_onnxruntime(model, {"x": images}))
    events = count_events()
    assert (events["died in run"], events["tune"]) == (1, 1)
    (hardware,) = shared.reports()
    assert hardware.endswith("threads=2")


@on_cluster
def test_each_kind_of_hardware_is_tuned_once_though_the_tuner_is_killed(folder):
    import ray

    model = share(convolutions(), folder, feed(10), tune_budget=ray_cluster.PATIENCE)
    ray_cluster.doom("tune")
    plans = ray.get([explain_on(name, model, feed(10)) for name in ray_cluster.NODES])
    assert count_events() == {"died in tune": 1, "tune": 1}
    assert [sources(plan) for plan in plans] == [{"cached"}, {"cached"}]
    assert not any("note" in step for plan in plans for step in conv_steps(plan))
    assert kernels(plans[0]) == kernels(plans[1])
    head, other = (rows(ray_cluster.store_of(name)) for name in ray_cluster.NODES)
    assert head == other

    ray.get(explain_on("head", model, feed(10), cpus=2))
    assert count_events() == {"tune": 1}
    reports = model.reports()
    assert sorted(hardware.split(", ")[-1] for hardware in reports) == ["threads=1", "threads=2"]
    assert all(report["measured"] > 0 for report in reports.values())


@on_cluster
def test_tuning_that_keeps_killing_is_given_up(folder):
    from ray.exceptions import RayError

    from heft._ray_board import _Keeper

    async def die():
        raise RayError

    async def ask_at_once():
        keeper = _Keeper()
        claims = [asyncio.ensure_future(die()) for _ in range(5)]
        answers = await asyncio.gather(*(keeper.ask("kind", [claim]) for claim in claims))
        await asyncio.gather(*claims, return_exceptions=True)
        return answers

    assert Counter(asyncio.run(ask_at_once())) == {"tune": 3, "give up": 2}


@on_cluster
def test_measurements_are_shared_without_a_usable_store(folder):
    import ray

    damaged = folder / "damaged.db"
    damaged.write_text("not a store")
    options = {"cache": damaged, "tune_budget": ray_cluster.PATIENCE, "threads": 1}
    model = share(convolutions(), folder, feed(8), **options)
    ray.get(explain_on("other", model, feed(8)))
    with pytest.warns(RuntimeWarning, match="damaged"):
        steps = conv_steps(model.open().explain(feed(8)))
    assert all(step["source"] == "cached" and "note" not in step for step in steps)
    assert damaged.read_text() == "not a store"


@on_cluster
def test_mistakes_are_named(folder):
    import heft
    from heft.ray import SharedModel, _Infer

    with pytest.raises(heft.Error, match=r"absent\.onnx"):
        SharedModel(folder / "absent.onnx", None)
    with pytest.raises(ValueError, match="nothing to tune on"):
        SharedModel(folder / "absent.onnx", [])
    with pytest.raises(ValueError, match="tune=all needs samples"):
        SharedModel(folder / "absent.onnx", None, tune="all")

    wrong_sample = share(convolutions(), folder, {"image": noise(1)})
    for _ in range(2):  # a failure must not leave the next caller waiting
        with pytest.raises(heft.Error, match="'x'"):
            wrong_sample.open()

    nodes = [node("Relu", ["x"], ["y"]), node("ReduceSum", ["x"], ["sum"])]
    summing = share(make_model(nodes, {"x": (np.float32, ["n", 2])}, ["y", "sum"]), folder, None)
    with pytest.raises(heft.Error, match=r"'sum' has shape \[1, 1\], so it is no column for 3"):
        _Infer(summing, [])({"x": noise(3, 2)})
    assert list(_Infer(summing, ["y"])({"x": noise(3, 2)})) == ["y"]


# Serve gives its proxy a fixed minute to start, which a busy machine can exceed.
RUN_PATIENTLY = f"""
import runpy, sys, ray.serve._private.api as api
api.HTTP_PROXY_TIMEOUT = {ray_cluster.PATIENCE}
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def post(port, body):
    try:
        reply = urllib.request.urlopen(f"http://127.0.0.1:{port}", body, ray_cluster.PATIENCE)
    except urllib.error.HTTPError as refusal:
        reply = refusal
    with reply:
        return reply.status, json.load(reply)


@on_cluster
def test_the_serve_example_answers_on_loopback(folder):
    model = convolutions()
    onnx.save(model, folder / "model.onnx")
    request = json.dumps({"x": feed(5)["x"].tolist()}).encode()
    (folder / "sample.json").write_bytes(request)
    port = ray_cluster.unused_port()

    command = [sys.executable, "-c", RUN_PATIENTLY, ROOT / "examples/serve_model.py"]
    command += [folder / "model.onnx", "--sample", folder / "sample.json", "--port", str(port)]
    hear_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c
    ) as server:
        try:
            assert any(line.startswith("Serving at") for line in server.stdout)
            status, reply = post(port, request)
            assert status == 200, reply
            assert_close([np.array(reply["y1"], np.float32)], run_onnxruntime(model, feed(5)))
            status, reply = post(port, b'{"image": [1]}')
            assert status == 400
            assert "no input 'image'" in reply["error"]
            assert ray_cluster.listeners() == {"127.0.0.1"}
            server.send_signal(signal.SIGINT)
            assert server.wait(ray_cluster.PATIENCE) == 0
        finally:
            server.kill()
    assert count_events() == {"tune": 1}
