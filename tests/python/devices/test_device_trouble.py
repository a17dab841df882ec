"""Trouble with a device is an error that says what to do."""

import os
import re
import signal
import sys

import numpy as np
import pytest

import heft
from helpers import ROOT, assert_close, make_model, node, noise, open_heft
from on_device import devices_by_step, in_new_process, recurrence, upload
from waiting import PATIENCE

DEMO = ROOT / "examples/demo/model.onnx"
NO_CUDA = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def refusal(command):
    def run(*flags, **variables):
        return command("bench", DEMO, *flags, status=1, env=os.environ | variables).stderr

    return run


@pytest.mark.parametrize("flag", ["--devices", "--place", "--output-device"])
def test_cuda_without_a_gpu(refusal, flag):
    complaint = refusal(flag, "cuda", **NO_CUDA)
    assert re.search("cannot use cuda: .*(install|CUDA_VISIBLE_DEVICES)", complaint)


def test_opencl_without_its_library_or_a_driver(refusal, tmp_path):
    assert "install the OpenCL driver" in refusal("--devices=opencl", OCL_ICD_VENDORS=str(tmp_path))
    (tmp_path / "libOpenCL.so.1").write_text("not a library")
    assert "ocl-icd-libopencl1" in refusal("--devices=opencl", LD_LIBRARY_PATH=str(tmp_path))


@in_new_process(HEFT_DEVICES="opencl", **NO_CUDA)
def test_the_cuda_provider_gives_way_to_the_cpu():
    providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    with pytest.warns(RuntimeWarning, match="not using CUDAExecutionProvider: cannot use cuda"):
        session = open_heft(recurrence(), providers=providers)
    steps = devices_by_step(session.explain({"state": noise(1, 4), "x": noise(1, 4)}))
    assert {device for _, device in steps} == {"cpu"}


@in_new_process(POCL_MEMORY_LIMIT="1")
def test_memory_running_out_leaves_the_session_usable():
    inputs = {"a": (np.float32, ["rows", 1]), "b": (np.float32, [1, "columns"])}
    nodes = [node("Add", ["a", "b"], ["sums"]), node("ReduceMax", ["sums"], ["y"])]
    session = open_heft(make_model(nodes, inputs), devices="opencl")

    def run(length):
        column = np.ones((length, 1), np.float32)
        return session.run(None, {"a": column, "b": column.T})

    for _ in range(2):
        with pytest.raises(heft.Error, match=r"opencl:0 cannot give \d+\.\d MiB.*smaller"):
            run(20_000)
        assert_close(run(3), [np.float32([[2]])])


@in_new_process(POCL_MEMORY_LIMIT="1")
def test_device_arrays_hold_memory_until_they_go():
    block = np.zeros(200 << 20, np.uint8)
    kept = [upload(block) for _ in range(5)]
    with pytest.raises(heft.Error, match=r"1000\.0 of its 1024\.0 MiB are in use"):
        upload(block)
    kept.pop()
    assert upload(block).shape == block.shape


@in_new_process()
def test_a_forked_child_gets_errors_and_keeps_the_cpu():
    feeds = {"state": noise(2, 4), "x": noise(2, 4)}
    used, unused = (open_heft(recurrence(), devices="opencl") for _ in range(2))
    expected, resident = used.run(None, feeds), upload(feeds["x"])
    if (child := os.fork()) == 0:
        signal.alarm(PATIENCE)
        on_cpu = open_heft(recurrence())
        for attempt in [
            lambda: used.run(None, feeds),
            lambda: used.run(None, {"state": noise(3, 4), "x": noise(3, 4)}),
            lambda: used.tune(feeds),
            lambda: unused.run(None, feeds),
            lambda: open_heft(recurrence(), devices="opencl"),
            lambda: on_cpu.run(None, feeds | {"x": resident}),
            resident.numpy,
        ]:
            with pytest.raises(heft.Error, match="fork"):
                attempt()
        assert_close(on_cpu.run(None, feeds), expected)
        sys.exit()  # which destroys what was inherited
    assert os.waitpid(child, 0)[1] == 0
    assert_close(used.run(None, feeds), expected, 0)
