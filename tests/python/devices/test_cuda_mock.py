"""Whole runs on the mock of NVIDIA's driver, which counts and checks calls but computes nothing."""

import ctypes
import json
import os
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest

import heft
from helpers import BUILD, ROOT, assert_close, make_model, node, noise, open_heft
from on_device import devices_by_step, in_new_process, recurrence, upload

MOCK = BUILD / "mock-cuda/libcuda.so.1"

pytestmark = pytest.mark.skipif(not MOCK.exists(), reason="this build lacks CUDA")


def on_mock(**variables):
    path = os.pathsep.join(filter(None, [str(MOCK.parent), os.environ.get("LD_LIBRARY_PATH")]))
    store = MOCK.with_name("measurements.db")  # so that each program is compiled once
    return in_new_process(LD_LIBRARY_PATH=path, HEFT_CACHE=str(store), **variables)


WITH_A_NODE = {"HEFT_DEVICES": "auto", "LD_PRELOAD": str(MOCK.with_name("libgpu_node.so"))}


def count(what):
    function = ctypes.CDLL(str(MOCK)).mock_cuda_count
    function.restype = ctypes.c_long
    return function(what.encode())


def effect(session, feeds):
    """The launches outside graphs, the captures and the replays of one run."""
    kinds = ["launches", "captures", "replays"]
    before = np.array([count(kind) for kind in kinds])
    session.run(None, feeds)
    assert count("violations") == 0
    return tuple([count(kind) for kind in kinds] - before)


def rows(length):
    return {"state": noise(length, 4), "x": noise(length, 4)}


def twice(between):
    nodes = [
        node("Softmax", ["x"], ["a"]),
        node(between, ["a"], ["b"]),
        node("Softmax", ["b"], ["y"]),
    ]
    return make_model(nodes, {"x": (np.float32, ["rows", 4])})


@on_mock()
def test_only_a_plan_wholly_on_the_device_is_captured_and_once_for_each_shape():
    whole = open_heft(twice("Tanh"), devices="cuda")
    for length in [3, 4, 100]:
        effects = [effect(whole, {"x": noise(length, 4)}) for _ in range(4)]
        assert effects == [(3, 0, 0), (0, 1, 1), (0, 0, 1), (0, 0, 1)]
    assert count("replayed_launches") == 3 * 3 * 3

    mixed = open_heft(twice("Hardmax"), devices="cuda")
    assert [effect(mixed, {"x": noise(3, 4)}) for _ in range(4)] == [(2, 0, 0)] * 4

    del whole, mixed
    assert count("bytes") == 0


@on_mock(MOCK_CUDA_FAIL="cuStreamEndCapture")
def test_a_spoilt_capture_gives_way_to_launches():
    session = open_heft(twice("Tanh"), devices="cuda")
    effects = [effect(session, {"x": noise(3, 4)}) for _ in range(3)]
    assert [(launches, replays) for launches, _, replays in effects] == [(3, 0)] * 3


@on_mock()
def test_an_input_on_the_device_is_replayed_until_it_moves():
    session = open_heft(twice("Tanh"), devices="cuda")
    for x in [upload(noise(3, 4), "cuda:0") for _ in range(2)]:
        assert [effect(session, {"x": x}) for _ in range(3)] == [(3, 0, 0), (0, 1, 1), (0, 0, 1)]


@on_mock(MOCK_CUDA_DEVICES="2")
def test_a_producer_is_given_a_stream_of_its_own_device():
    class Producer:
        def __init__(self, array):
            self.array, self.streams = array, []

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

        def __dlpack__(self, *, stream, max_version):
            self.streams.append(stream)
            return self.array.__dlpack__(stream=stream, max_version=max_version)

    feeds = rows(2)
    state, x = Producer(upload(feeds["state"], "cuda:0")), Producer(upload(feeds["x"], "cuda:1"))
    assert (state.__dlpack_device__(), x.__dlpack_device__()) == ((2, 0), (2, 1))
    on_cpu = open_heft(recurrence())
    assert_close(on_cpu.run(None, {"state": state, "x": x}), on_cpu.run(None, feeds), 0)
    assert len(state.streams) == len(x.streams) == 1
    assert min(state.streams + x.streams) > 2  # the numbers below stand for default streams
    assert count("violations") == 0


@on_mock(MOCK_CUDA_DEVICES="2")
def test_the_cuda_provider_is_not_taken_on_trust():
    """The mock fails the self-test, since it computes nothing."""
    providers = [("CUDAExecutionProvider", {"device_id": 1}), "CPUExecutionProvider"]
    with pytest.warns(RuntimeWarning, match="not using CUDAExecutionProvider: .*cuda:1"):
        session = open_heft(recurrence(), providers=providers)
    assert {device for _, device in devices_by_step(session.explain(rows(2)))} == {"cpu"}
    with warnings.catch_warnings(action="error"):
        session = open_heft(recurrence(), providers=providers, devices="cuda")
    assert {device for _, device in devices_by_step(session.explain(rows(2)))} == {"cuda:0"}


def has_gpu_software():
    libraries = Path("/proc/self/maps").read_text()
    return "libcuda.so" in libraries or "libOpenCL" in libraries


@on_mock(**WITH_A_NODE)
def test_auto_loads_nothing_until_tuning_and_then_does_without_a_wrong_gpu():
    expected = open_heft(recurrence(), devices="cpu").run(None, rows(2))
    assert (heft.get_available_providers(), heft.get_device()) == (["CPUExecutionProvider"], "CPU")
    session = open_heft(recurrence(), cache="none")
    assert_close(session.run(None, rows(2)), expected, 0)
    assert "has not been tried" in session.explain(rows(2))["gpu"]
    assert not has_gpu_software()

    with pytest.warns(RuntimeWarning, match="not using cuda:0.*self-test"):
        assert session.tune(rows(2))["measured"] > 0
    assert has_gpu_software()
    assert_close(session.run(None, rows(2)), expected)
    assert {device for _, device in devices_by_step(session.explain(rows(2)))} == {"cpu"}


@on_mock(**WITH_A_NODE)
def test_bench_and_explain_say_how_to_try_the_gpu():
    for words in (["explain"], ["bench", "--runs", "1"]):
        command = [BUILD / "heft", *words, ROOT / "examples/demo/model.onnx"]
        note = json.loads(subprocess.check_output([*command, "--json"]))["gpu"]
        assert "`heft tune`" in note and "`devices`" in note
        assert note in subprocess.check_output(command, text=True)
        assert "GPU" not in subprocess.check_output([*command, "--devices", "cpu"], text=True)


@on_mock()
def test_memory_on_the_device_is_bound_by_its_address():
    session, feeds = open_heft(recurrence()), rows(2)
    binding = session.io_binding()
    owners = {name: heft.OrtValue.ortvalue_from_numpy(feeds[name], "cuda") for name in feeds}
    for name, owner in owners.items():
        binding.bind_input(name, "cuda", 0, np.float32, [2, 4], owner.data_ptr())
    result = heft.OrtValue.ortvalue_from_shape_and_type([2, 4], np.float32, "cuda")
    binding.bind_output("next", "cuda", 0, np.float32, [2, 4], result.data_ptr())
    session.run_with_iobinding(binding)
    del binding
    assert_close([result.numpy()], session.run(None, feeds), 0)
    del session, owners, owner, result
    assert count("violations") == count("bytes") == 0


def two_layers(dtype):
    nodes = [
        node("Conv", ["x", "filter"], ["a"]),
        node("Relu", ["a"], ["b"]),
        node("MatMul", ["b", "matrix"], ["y"]),
    ]
    weights = {"filter": noise(64, 64, 3, 3), "matrix": noise(64, 64)}
    weights = {name: array.astype(dtype) for name, array in weights.items()}
    return make_model(nodes, {"x": (dtype, [1, 64, 66, 66])}, initializers=weights)


@on_mock()
def test_tensor_cores_are_offered_under_the_option_or_to_a_16_bit_model():
    """NVIDIA's libraries cannot start on the mock, so this reads why their kernels lost."""

    def offered(dtype, **options):
        session = open_heft(two_layers(dtype), **options)
        steps = session.explain({"x": noise(1, 64, 66, 66).astype(dtype)})["steps"]
        assert not any("precision" in step for step in steps)
        return {
            step["op"]
            for step in steps
            for rival in step["candidates"]
            if "narrow" in rival["kernel"]
            and rival.get("rejected") != "no lower precision is allowed"
        }

    assert offered(np.float32, devices="cuda") == set()
    assert offered(np.float16) == set()
    assert offered(np.float16, devices="cuda") == {"Conv", "MatMul"}
    for precision in ["tf32", "bf16", "fp16"]:
        assert offered(np.float32, devices="cuda", precision=precision) == {"Conv", "MatMul"}


@on_mock(MOCK_CUDA_MEMORY=str(1 << 20))
def test_memory_running_out_leaves_the_session_usable():
    session = open_heft(twice("Tanh"), devices="cuda")
    with pytest.raises(RuntimeError, match=r"cuda:0.*smaller"):
        session.run(None, {"x": noise(1 << 17, 4)})
    assert effect(session, {"x": noise(3, 4)}) == (3, 0, 0)
