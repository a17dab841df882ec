"""A session keeps the model that it opened, though packings take the place of its weights."""

import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import heft
from helpers import (
    assert_close,
    make_graph,
    make_model,
    node,
    noise,
    open_heft,
    run_onnxruntime,
)

WIDTH = 192
LENGTHS = [40, 1, 300, 7, 40]


def rows(length):
    return {"x": noise(length, WIDTH)}


def of_rows(nodes, initializers, outputs=None, **fields):
    inputs = {"x": (np.float32, ["n", WIDTH])}
    return make_model(nodes, inputs, outputs, initializers, **fields), rows


def matrix(seed, columns=WIDTH):
    return noise(WIDTH, columns, seed=seed) / 16


def products(seed):
    nodes = [node("MatMul", ["x", "a"], ["p"]), node("Gemm", ["p", "b"], ["y"], transB=1)]
    return of_rows(nodes, {"a": matrix(seed), "b": matrix(seed + 1)})


def tied_embedding(seed):
    nodes = [
        node("ArgMax", ["x"], ["token"], axis=1, keepdims=0),
        node("Gather", ["table", "token"], ["g"]),
        node("Gemm", ["g", "table"], ["y"], transB=1),
    ]
    return of_rows(nodes, {"table": matrix(seed)})


def one_matrix_packed_twice(seed):
    nodes = [node("MatMul", ["x", "a"], ["p"]), node("Gemm", ["p", "a"], ["y"], transB=1)]
    return of_rows(nodes, {"a": matrix(seed)})


def slices_of_one_matrix(seed):
    nodes = [
        node("Split", ["all"], ["left", "right"], axis=1, num_outputs=2),
        node("Split", ["all"], ["upper", "lower"], axis=0, num_outputs=2),
        node("MatMul", ["x", "left"], ["p"]),
        node("MatMul", ["p", "right"], ["q"]),
        node("MatMul", ["x", "all"], ["z"]),
        node("Gemm", ["z", "lower"], ["y"], transB=1),
    ]
    return of_rows(nodes, {"all": matrix(seed, 2 * WIDTH)}, ["q", "y"])


def weights_that_are_an_output(seed):
    return of_rows([node("MatMul", ["x", "a"], ["y"])], {"a": matrix(seed)}, ["y", "a"])


def half_weights(seed):
    nodes = [node("Cast", ["a"], ["w"], to=1), node("MatMul", ["x", "w"], ["y"])]
    return of_rows(nodes, {"a": matrix(seed).astype(np.float16)})


def batch_of_matrices(seed):
    return of_rows([node("MatMul", ["x", "a"], ["y"])], {"a": noise(3, WIDTH, 64, seed=seed)})


def branches(seed):
    """The second branch is first planned after the first has packed their matrix."""
    plain = make_graph([node("MatMul", ["x", "a"], ["p"])])
    transposed = make_graph([node("Gemm", ["x", "a"], ["q"], transB=1)])
    nodes = [
        node("Size", ["x"], ["size"]),
        node("Less", ["size", "limit"], ["small"]),
        node("If", ["small"], ["y"], then_branch=plain, else_branch=transposed),
    ]
    return of_rows(nodes, {"a": matrix(seed), "limit": np.int64(100 * WIDTH)})


def integers(seed):
    levels = np.random.default_rng(seed).integers(-128, 128, (WIDTH, WIDTH), np.int8)
    nodes = [
        node("QuantizeLinear", ["x", "scale"], ["q"]),
        node("MatMulInteger", ["q", "a"], ["p"]),
        node("Transpose", ["a"], ["b"]),
        node("MatMulInteger", ["q", "b"], ["r"]),
    ]
    # Small levels, since ONNX Runtime's sums saturate without VNNI.
    return of_rows(nodes, {"a": levels, "scale": np.float32(0.25)}, ["p", "r"])


def four_bits(seed):
    blocks = np.random.default_rng(seed).integers(0, 256, (512, WIDTH // 32, 16), np.uint8)
    sizes = {"K": WIDTH, "N": 512, "bits": 4, "block_size": 32}
    product = node("MatMulNBits", ["x", "b", "s"], ["y"], domain="com.microsoft", **sizes)
    return of_rows([product], {"b": blocks, "s": noise(512 * WIDTH // 32, seed=seed)})


def recurrent(seed):
    """One short sequence and a long one take different kernels."""
    nodes = [
        node("Unsqueeze", ["x", "axis"], ["steps"]),
        node("LSTM", ["steps", "w", "r"], ["y"], hidden_size=64, direction="bidirectional"),
    ]
    weights = {"w": noise(2, 256, WIDTH, seed=seed) / 16, "r": noise(2, 256, 64, seed=seed) / 16}
    return of_rows(nodes, weights | {"axis": np.int64([1])})


def convolutions(seed):
    """The size of the map decides between direct, Winograd's and trimmed forms."""
    nodes = [
        node("Conv", ["x", "w"], ["p"], pads=[1] * 4),
        node("Conv", ["p", "wide"], ["q"], pads=[3] * 4),
        node("ConvTranspose", ["q", "wide"], ["y"], pads=[3] * 4),
    ]
    weights = {"w": noise(16, 64, 3, 3, seed=seed) / 24, "wide": noise(16, 16, 7, 7, seed=seed)}
    model = make_model(nodes, {"x": (np.float32, [1, 64, "h", "w"])}, None, weights)
    return model, lambda length: {"x": noise(1, 64, length % 47, length % 47)}


MODELS = [
    products,
    tied_embedding,
    one_matrix_packed_twice,
    slices_of_one_matrix,
    weights_that_are_an_output,
    half_weights,
    batch_of_matrices,
    branches,
    integers,
    four_bits,
    recurrent,
    convolutions,
]


def check_every_size(session, model, feed_of):
    for length in LENGTHS:
        feed = feed_of(length)
        assert_close(session.run(None, feed), run_onnxruntime(model, feed), 1e-4)


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"force": "reference"}])
@pytest.mark.parametrize("build", MODELS)
def test_later_shapes_use_the_model_that_was_opened(save, build, options):
    model, feed_of = build(1)
    session = open_heft(save(model), **options)
    save(build(5)[0])
    check_every_size(session, model, feed_of)


@pytest.mark.parametrize("build", MODELS)
def test_tuning_finds_the_weights_whole(save, build):
    model, feed_of = build(1)
    session = open_heft(save(model), tune_budget=0.1)
    session.run(None, feed_of(40))
    save(b"")
    session.tune([feed_of(7)])
    check_every_size(session, model, feed_of)


def test_replacing_a_default_after_the_weights_were_packed(save):
    nodes = [node("MatMul", ["x", "a"], ["p"]), node("MatMul", ["p", "b"], ["y"])]
    inputs = {"x": (np.float32, ["n", WIDTH]), "b": matrix(0)}
    model = make_model(nodes, inputs, None, {"a": matrix(1), "b": matrix(2)})
    session = open_heft(save(model))
    save(b"")
    for feed in (rows(9), rows(9) | {"b": matrix(3)}, rows(200)):
        assert_close(session.run(None, feed), run_onnxruntime(model, feed))


def test_a_product_that_decides_a_shape(save):
    nodes = [
        node("MatMul", ["x", "ones"], ["y"]),
        node("Shape", ["x"], ["shape"], end=1),
        node("Cast", ["shape"], ["count"], to=1),
        node("Expand", ["count", "width"], ["row"]),
        node("MatMul", ["row", "ones"], ["sums"]),
        node("ReduceMax", ["sums"], ["sum"]),
        node("Cast", ["sum"], ["size"], to=7),
        node("ConstantOfShape", ["size"], ["z"]),
    ]
    constants = {"ones": np.ones((WIDTH, WIDTH), np.float32), "width": np.int64([WIDTH])}
    model, _ = of_rows(nodes, constants, ["y", "z"])
    check_every_size(open_heft(save(model)), model, rows)


def test_threads_that_meet_new_shapes_at_once(save):
    model, feed_of = convolutions(1)
    session = open_heft(save(model))
    results = {}

    def work(length):
        results[length] = [session.run(None, feed_of(length)) for _ in range(5)]

    threads = [threading.Thread(target=work, args=[length]) for length in (1, 2, 5, 12, 40)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == len(threads)
    for length, outputs in results.items():
        assert_close(outputs, [run_onnxruntime(model, feed_of(length))] * 5, 1e-4)


@pytest.mark.parametrize("replacement", ["shorter", "other weights"])
def test_external_data_may_be_overwritten(tmp_path, replacement):
    path, data = tmp_path / "model.onnx", tmp_path / "weights"
    onnx.save(tied_embedding(1)[0], path, save_as_external_data=True, location=data.name)
    session = open_heft(path)
    data.write_bytes(b"" if replacement == "shorter" else matrix(9).tobytes())
    check_every_size(session, *tied_embedding(1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("runs_first", [False, True])
@pytest.mark.parametrize("build", [products, half_weights, integers, branches])
def test_a_plan_file_may_be_overwritten(command, save, tmp_path, build, runs_first):
    model, feed_of = build(1)
    path, plan = save(model), tmp_path / "model.plan"
    command("compile", path, "-o", plan, "--dim", "n=1..300", "--threads", "1")
    session = open_heft(path, plan=plan, threads=1)
    if runs_first:
        session.run(None, feed_of(40))
    plan.write_bytes(b"")
    save(b"")
    check_every_size(session, model, feed_of)


def test_the_callers_bytes_are_left_alone():
    model, feed_of = products(1)
    source = model.SerializeToString()
    heft.InferenceSession(source).run(None, feed_of(8))
    assert source == model.SerializeToString()


@pytest.mark.parametrize("mmap", [False, True])
def test_files_are_mapped_only_on_request(save, mmap):
    model, feed_of = products(1)
    path = save(model)
    session = open_heft(path, **({"mmap": True} if mmap else {}))
    check_every_size(session, model, feed_of)
    assert (str(path) in Path("/proc/self/maps").read_text()) == mmap


RESIDENT_GROWTH = """
import os, sys
import numpy as np
import heft

def resident():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

before = resident()
session = heft.InferenceSession(sys.argv[1], plan=sys.argv[2], threads=1)
for length in (1, 20, 1):
    session.run(None, {"x": np.ones((length, 2048), np.float32)})
print(resident() - before)
"""


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("kind", ["float", "levels", "blocks"])
def test_weights_are_held_once(command, save, tmp_path, kind, compiled):
    sizes = {"K": 2048, "N": 32768, "bits": 4, "block_size": 128}
    nodes, weights = {
        "float": ([node("MatMul", ["x", "w"], ["y"])], {"w": np.ones((2048, 4096), np.float32)}),
        "levels": (
            [node("QuantizeLinear", ["x", "s"], ["q"]), node("MatMulInteger", ["q", "w"], ["y"])],
            {"w": np.ones((2048, 16384), np.int8), "s": np.float32(1)},
        ),
        "blocks": (
            [node("MatMulNBits", ["x", "w", "s"], ["y"], domain="com.microsoft", **sizes)],
            {"w": np.ones((32768, 16, 64), np.uint8), "s": np.ones(32768 * 16, np.float32)},
        ),
    }[kind]
    path = save(make_model(nodes, {"x": (np.float32, ["n", 2048])}, None, weights))
    plan = tmp_path / "model.plan" if compiled else "none"
    if compiled:
        command("compile", path, "-o", plan, "--dim", "n=1", "--threads", "1")
    growth = subprocess.check_output([sys.executable, "-c", RESIDENT_GROWTH, path, plan])
    assert int(growth) < 1.7 * path.stat().st_size
