"""heft devices, with PoCL for an OpenCL driver."""

import json
import os
import re

import pytest


@pytest.fixture
def devices(command, tmp_path):
    """Gives the command's report and its text, with these environment variables."""

    def run(**variables):
        environment = os.environ | {"POCL_CACHE_DIR": str(tmp_path / "pocl")} | variables
        as_json = command("devices", "--json", env=environment)
        as_text = command("devices", env=environment)
        assert as_json.stderr == as_text.stderr == ""
        return json.loads(as_json.stdout), as_text.stdout

    return run


def named(items, name):
    (item,) = (each for each in items if each["name"] == name)
    return item


def test_the_cpu_behind_opencl_is_listed_but_not_used(devices):
    report, text = devices(OCL_ICD_VENDORS="pocl.icd", POCL_MEMORY_LIMIT="1")
    assert named(report["devices"], "cpu")["auto"]
    assert named(report["families"], "opencl")["found"]
    device = named(report["devices"], "opencl:0")
    assert (device["memory_bytes"], device["auto"]) == (1 << 30, False)
    assert "Portable Computing Language" in device["model"] and "the CPU" in device["why_not"]
    assert re.search(
        rf"opencl:0 +{re.escape(device['model'])}, 1024 MiB, {device['compute_units']} compute .*\n"
        rf" +auto does not use it: {device['why_not']}\n",
        text,
    )


def test_devices_are_numbered(devices):
    report, _ = devices(OCL_ICD_VENDORS="pocl.icd", POCL_DEVICES="basic basic")
    names = [each["name"] for each in report["devices"] if each["name"].startswith("opencl")]
    assert names == ["opencl:0", "opencl:1"]


def test_without_a_driver_it_says_what_to_install(devices, tmp_path):
    report, text = devices(OCL_ICD_VENDORS=str(tmp_path), CUDA_VISIBLE_DEVICES="")
    assert [each["name"] for each in report["devices"]] == ["cpu"]
    assert "install the OpenCL driver" in named(report["families"], "opencl")["why_not"]
    for family in report["families"]:
        assert not family["found"]
        assert re.search(rf"{family['name']} +none: {re.escape(family['why_not'])}", text)
    for engine in report["engines"]:
        if engine["name"] not in ("simd", "dnnl", "reference"):
            assert not engine["found"] and "no device for it" in engine["description"]


def test_with_a_loader_that_does_not_load_it_says_what_to_install(devices, tmp_path):
    (tmp_path / "libOpenCL.so.1").write_text("not a library")
    report, _ = devices(LD_LIBRARY_PATH=str(tmp_path))
    assert "ocl-icd-libopencl1" in named(report["families"], "opencl")["why_not"]


def test_it_says_that_cuda_is_untried(devices):
    report, text = devices()
    note = named(report["families"], "cuda")["note"]
    assert "has not yet run on hardware" in note and note in text
