"""Builds small models, runs them under heft and its oracles, and compares the results.

feeds = {"x": noise(2, 3)}
model = make_model([node("Add", ["x", "b"], ["y"])], feeds, initializers={"b": noise(3)})
assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))
"""

import math
from pathlib import Path

import numpy as np
import onnx

import heft

ROOT = Path(__file__).parents[3]
BUILD = Path(heft.__file__).parents[2]
HAS_BF16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()

node = onnx.helper.make_node


def noise(*shape, dtype=np.float32, seed=0):
    """Seeded numbers from the standard normal distribution."""
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), dtype)


def declare(name, like=None):
    """A ValueInfoProto from an array, a (dtype, shape) pair, a TypeProto, or None for no type."""
    if like is None:
        return onnx.ValueInfoProto(name=name)
    if isinstance(like, onnx.TypeProto):
        return onnx.helper.make_value_info(name, like)
    dtype, shape = like if isinstance(like, tuple) else (like.dtype, like.shape)
    element_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_value_info(name, element_type, shape)


def _declare_all(ports):
    if isinstance(ports, dict):
        return [declare(name, like) for name, like in ports.items()]
    return [declare(port) if isinstance(port, str) else port for port in ports]


def make_graph(nodes, inputs=(), outputs=None, initializers=None, name="graph"):
    """Inputs and outputs are dicts from a name to what `declare` takes, or lists of names or
    ValueInfoProtos. The outputs default to the last node's. Initializers are a dict of arrays."""
    if outputs is None:
        outputs = [output for output in nodes[-1].output if output]
    tensors = [
        onnx.numpy_helper.from_array(np.asarray(value), key)
        for key, value in (initializers or {}).items()
    ]
    return onnx.helper.make_graph(nodes, name, _declare_all(inputs), _declare_all(outputs), tensors)


def make_model(nodes, inputs=(), outputs=None, initializers=None, opset=21, **fields):
    """As `make_graph`. `opset` is a number, or a dict by domain; domains left out get version 1.
    Other keywords are fields of the ModelProto."""
    versions = {each.domain: 1 for each in nodes} | {"": 21}
    versions |= opset if isinstance(opset, dict) else {"": opset}
    opsets = [onnx.helper.make_opsetid(*pair) for pair in versions.items()]
    oldest = onnx.helper.find_min_ir_version_for(opsets, ignore_unknown=True)
    fields.setdefault("ir_version", max(oldest, 8))
    graph = make_graph(nodes, inputs, outputs, initializers)
    return onnx.helper.make_model(graph, opset_imports=opsets, **fields)


def _source(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)


def open_heft(model, **options):
    """A session for a ModelProto or a path."""
    return heft.InferenceSession(_source(model), **options)


def open_onnxruntime(model, optimize=False):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised as well
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(_source(model), options, ["CPUExecutionProvider"])


def run_heft(model, feeds, **options):
    return open_heft(model, **options).run(None, feeds)


def run_onnxruntime(model, feeds):
    return open_onnxruntime(model).run(None, feeds)


def run_reference(model, feeds):
    """Runs the model under the specification's own evaluator."""
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model).run(None, feeds)


def relative_error(actual, expected):
    """The relative L2 error. Infinite unless shapes, infinities and NaNs agree."""
    wide = np.complex128 if np.iscomplexobj(expected) else np.float64
    actual, expected = np.asarray(actual).astype(wide), np.asarray(expected).astype(wide)
    finite = np.isfinite(expected)
    if actual.shape != expected.shape or not np.array_equal(np.isfinite(actual), finite):
        return math.inf
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    difference = math.sqrt(np.square(np.abs(actual[finite] - expected[finite])).sum())
    size = math.sqrt(np.square(np.abs(expected[finite])).sum())
    if size == 0:
        return math.inf if difference else 0.0
    return difference / size


def assert_close(actual, expected, tolerance=1e-5, where="outputs"):
    """Compares arrays, or lists or dicts of them. Types and shapes must be equal, and so must
    values, apart from floats, whose relative L2 error may reach the tolerance."""
    if expected is None:
        assert actual is None, where
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), where
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_close(*pair, tolerance, f"{where}[{index}]")
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys(), where
        assert_close([actual[key] for key in expected], list(expected.values()), tolerance, where)
    else:
        _assert_arrays_close(np.asarray(actual), np.asarray(expected), tolerance, where)


def _assert_arrays_close(actual, expected, tolerance, where):
    if expected.dtype.kind == "U":
        actual, expected = actual.astype(object), expected.astype(object)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
    if "float" in expected.dtype.name or expected.dtype.kind == "c":
        error = relative_error(actual, expected)
        assert error <= tolerance, f"{where}: relative error {error:.3g}\n{actual}\n{expected}"
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=where)
