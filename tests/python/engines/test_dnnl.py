"""The dnnl engine in whole models. A process loads one module, so each check runs in a child."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    BUILD,
    HAS_BF16,
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    relative_error,
    run_heft,
)
from waiting import PATIENCE

MODULES = [
    pytest.param(
        BUILD / "modules" / name,
        id=name,
        marks=pytest.mark.skipif(
            not (BUILD / f"heft-{name}.so").exists(), reason=f"heft-{name}.so was not built"
        ),
    )
    for name in ["dnnl2", "dnnl3"]
]
PRODUCTS = {"Conv", "ConvTranspose", "MatMul"}


def network():
    """A residual block, an upsampling, then attention over the pixels; for images of any size."""
    nodes = [
        node("Conv", ["x", "stem", "bias"], ["a"], pads=[1, 1, 1, 1], strides=[2, 2]),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "depthwise"], ["c"], pads=[1, 1, 1, 1], group=96),
        node("Conv", ["c", "wide"], ["d"], pads=[1, 1, 1, 1]),
        node("Add", ["d", "b"], ["e"]),
        node("ConvTranspose", ["e", "up"], ["f"], strides=[2, 1]),
        node("Reshape", ["f", "flat"], ["g"]),
        node("Transpose", ["g"], ["pixels"], perm=[0, 2, 1]),
        node("MatMul", ["pixels", "project"], ["queries"]),
        node("MatMul", ["queries", "g"], ["y"]),
    ]
    weights = {
        "stem": noise(96, 3, 3, 3) / 5,
        "bias": noise(96),
        "depthwise": noise(96, 1, 3, 3) / 3,
        "wide": noise(96, 96, 3, 3) / 30,
        "up": noise(96, 24, 2, 1) / 10,
        "flat": np.array([0, 24, -1]),
        "project": noise(24, 24) / 5,
    }
    return make_model(nodes, {"x": (np.float32, ["n", 3, "h", "w"])}, initializers=weights)


def image(height, width=20):
    return {"x": noise(1 + height % 2, 3, height, width)}


def engines_of_products(session):
    steps = session.explain(image(20))["steps"]
    return [step["engine"] for step in steps if step["op"].removeprefix("heft.") in PRODUCTS]


def mapped(name):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {Path(line.split()[-1]) for line in lines if name in line.split("/")[-1]}


def assert_right(session):
    assert_close(session.run(None, image(20)), run_heft(network(), image(20), force="reference"))


def in_child(check, modules=None, **variables):
    environment = {key: value for key, value in os.environ.items() if key != "HEFT_MODULE_PATH"}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    if modules:
        environment["HEFT_MODULE_PATH"] = str(modules)
    # The libstdc++ that came with oneDNN must be found before NumPy loads the system's.
    if root := re.search("HEFT_DNNL3_ROOT:PATH=(.+)", (BUILD / "CMakeCache.txt").read_text()):
        environment["LD_LIBRARY_PATH"] = f"{root[1]}/lib"
    command = [sys.executable, __file__, check.__name__]
    result = subprocess.run(
        command, env=environment | variables, capture_output=True, text=True, timeout=PATIENCE
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def many_threads_share_a_model():
    session = open_heft(network(), prefer="dnnl", threads=3)
    assert engines_of_products(session) == ["dnnl"] * 6
    feeds = [image(height) for height in range(13, 19)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds * 6))
    reference = open_heft(network(), force="reference")
    for index, feed in enumerate(feeds):
        expected = reference.run(None, feed)
        for result in results[index :: len(feeds)]:
            assert_close(result, expected)


@pytest.mark.parametrize("modules", MODULES)
def test_many_threads_share_a_model(modules):
    in_child(many_threads_share_a_model, modules)


def openmp_stays_idle():
    options = {"threads": 2, "keep_memory": 0}  # or a thread comes and goes with idle memory
    open_heft(network(), deny="dnnl", **options).run(None, image(40))
    threads = set(Path("/proc/self/task").iterdir())
    open_heft(network(), prefer="dnnl", **options).run(None, image(40))
    assert set(Path("/proc/self/task").iterdir()) == threads
    (module,) = mapped("heft-dnnl")
    assert ctypes.CDLL(str(module)).omp_get_max_threads() == 5


@pytest.mark.parametrize("modules", MODULES)
def test_openmp_starts_no_thread_and_keeps_its_setting(modules):
    in_child(openmp_stays_idle, modules, OMP_NUM_THREADS="5")


def computes_with_dnnl():
    session = open_heft(network(), prefer="dnnl")
    assert set(engines_of_products(session)) == {"dnnl"}
    assert_right(session)
    print(*mapped("heft-dnnl"))


@pytest.mark.parametrize("modules", MODULES)
def test_the_environment_cannot_lower_precision(modules):
    in_child(computes_with_dnnl, modules, ONEDNN_DEFAULT_FPMATH_MODE="ANY")


def computes_in_bf16():
    session = open_heft(network(), prefer="dnnl", precision="bf16", devices="cpu")
    steps = session.explain(image(20))["steps"]
    kernels = [step["kernel"] for step in steps if step["engine"] == "dnnl"]
    assert kernels == ["conv_bf16", "conv", "conv_bf16", "conv_transpose", "matmul_bf16", "matmul"]
    expected = run_heft(network(), image(20), force="reference")
    assert 1e-4 < relative_error(session.run(None, image(20)), expected) < 1e-2


@pytest.mark.skipif(not HAS_BF16, reason="the processor has no bf16")
@pytest.mark.parametrize("modules", MODULES)
def test_bf16(modules):
    in_child(computes_in_bf16, modules)


@pytest.mark.parametrize("modules", MODULES[:1])
def test_a_module_is_found_beside_the_extension(modules):
    loaded = Path(in_child(computes_with_dnnl).strip())
    assert loaded.parent == (BUILD / "python" / "heft").resolve()


@pytest.mark.parametrize("modules", MODULES[:1])
def test_a_broken_module_gives_way_to_an_older_one(modules, tmp_path):
    shutil.copy(modules / "heft-dnnl2.so", tmp_path)
    (tmp_path / "heft-dnnl3.so").write_text("not a library")
    assert Path(in_child(computes_with_dnnl, tmp_path).strip()).name == "heft-dnnl2.so"


@pytest.mark.parametrize("modules", MODULES)
def test_the_command_loads_each_version(command, modules):
    listing = command("devices", env=os.environ | {"HEFT_MODULE_PATH": str(modules)}).stdout
    assert f"through {modules}/heft-{modules.name}.so" in listing


def runs_without_dnnl():
    session = open_heft(network(), prefer="dnnl")
    assert set(engines_of_products(session)) == {"simd"}
    assert_right(session)
    print(*mapped("libdnnl"))


def test_without_a_module_other_engines_do_the_work(tmp_path):
    assert in_child(runs_without_dnnl, tmp_path).strip() == ""


def test_without_a_module_the_command_says_what_to_install(command, tmp_path):
    listing = command("devices", env=os.environ | {"HEFT_MODULE_PATH": str(tmp_path)}).stdout
    assert re.search("oneDNN was not found: .*libdnnl-dev", listing)


@pytest.mark.parametrize("modules", MODULES[:1])
def test_a_lower_isa_rules_it_out(modules):
    in_child(runs_without_dnnl, modules, HEFT_ISA="generic")


def estimates_load_nothing():
    assert_right(open_heft(network(), tune="off"))
    assert not mapped("libdnnl")


def test_it_is_not_loaded_unless_it_wins():
    in_child(estimates_load_nothing)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
