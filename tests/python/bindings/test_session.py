"""The Python package: what InferenceSession takes and gives."""

import gc
import sys
import threading
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import heft
from helpers import assert_close, make_model, node, noise, open_heft, open_onnxruntime

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)


def identity(like):
    return make_model([node("Identity", ["x"], ["y"])], {"x": like}, {"y": like}, opset=25)


def echo(like, value):
    return open_heft(identity(like)).run(None, {"x": value})[0]


@pytest.fixture(scope="module")
def model():
    """sum = x + bias and negated = -x, where bias has a default."""
    nodes = [node("Add", ["x", "bias"], ["sum"]), node("Neg", ["x"], ["negated"])]
    matrix = (np.float32, ["rows", None, 3])
    bias = np.ones(3, np.float32)
    model = make_model(
        nodes,
        {"x": matrix, "bias": bias},
        {"sum": matrix, "negated": matrix},
        {"bias": bias},
        producer_name="a tool",
        producer_version="2.0",
        domain="org.example",
        model_version=7,
        doc_string="Adds.",
    )
    model.graph.doc_string = "The graph."
    helper.set_model_props(model, {"licence": "MIT"})
    return model


@pytest.fixture
def session(model):
    return open_heft(model)


X = noise(2, 4, 3)


def test_a_model_is_a_path_or_bytes(model, tmp_path):
    path = tmp_path / "modèle.onnx"
    onnx.save(model, path)
    for source in (path, str(path), path.read_bytes(), bytearray(path.read_bytes())):
        assert_close(heft.InferenceSession(source).run(None, {"x": X}), [X + 1, -X])


def test_ports_and_metadata_are_as_in_onnx_runtime(model, session):
    oracle = open_onnxruntime(model)
    for method in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        expected = [heft.NodeArg(p.name, p.type, p.shape) for p in getattr(oracle, method)()]
        assert getattr(session, method)() == expected
    for field, value in vars(session.get_modelmeta()).items():
        assert value == getattr(oracle.get_modelmeta(), field), field


def test_outputs_come_as_named(session):
    assert_close(session.run(["negated", "sum", "negated"], {"x": X}), [-X, X + 1, -X])
    assert_close(session.run([], types.MappingProxyType({"x": X})), [X + 1, -X])


def test_outputs_belong_to_the_caller(model):
    session = open_heft(model)
    first, _ = session.run(None, {"x": X})
    session.run(None, {"x": 2 * X})
    del session
    gc.collect()
    assert first.flags.owndata and first.flags.writeable
    assert_close(first, X + 1)


def test_an_input_lasts_for_one_call(session):
    assert_close(session.run(["sum"], {"x": X, "bias": [5, 5, 5]}), [X + 5])
    assert_close(session.run(["sum"], {"x": X}), [X + 1])
    with pytest.raises(heft.Error, match="'x'"):
        session.run(None, {})


def test_no_reference_to_an_input_is_kept(session):
    x = X.copy()
    before = sys.getrefcount(x)
    session.run(None, {"x": x})
    with pytest.raises(heft.Error):
        session.run(None, {"x": x, "other": x})
    assert sys.getrefcount(x) == before


ARRAYS = {
    "transposed": noise(3, 4).T,
    "reversed": noise(6, 5)[::-2, 1:],
    "broadcast": np.broadcast_to(noise(3), (2, 3)),
    "read-only": np.frombuffer(noise(5).tobytes(), np.float32),
    "unaligned": np.frombuffer(b"." + noise(5).tobytes(), np.float32, offset=1),
    "big-endian": noise(2, 2).astype(">f4"),
    "subclass": noise(2, 2).view(np.recarray),
    "empty": noise(0, 3),
    "rank 0": noise(),
    "scalar": np.float32(1.5),
    "number": 2,
    "nested lists": [[1, 2.5], [3, 4]],
    "empty list": [],
}


@pytest.mark.parametrize("value", ARRAYS.values(), ids=ARRAYS)
def test_any_form_of_array_is_taken(value):
    assert_close(echo(FLOATS, value), np.array(value, np.float32), 0)


ML_DTYPES = "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu "
ML_DTYPES += "float4_e2m1fn int4 uint4 int2 uint2"


@pytest.mark.parametrize("dtype", [*"?bhilqBHILQefdFD", *ML_DTYPES.split()])
def test_every_type_passes_through(dtype):
    dtype = np.dtype(getattr(ml_dtypes, dtype, dtype))
    x = np.array([[1, -2, 1], [0, 1, -1]]).astype(dtype)
    session = open_heft(identity((dtype, None)))
    for value in (x, x.T, x):
        (y,) = session.run(None, {"x": value})
        assert (y.dtype, y.shape, y.tobytes()) == (dtype, value.shape, value.tobytes())


WORDS = [["naïve", ""], ["日本語", "\N{GRINNING FACE}"]]


@pytest.mark.parametrize("dtype", [None, object, str, np.dtypes.StringDType()])
def test_strings_come_back_as_objects(dtype):
    result = echo((object, None), np.array(WORDS, dtype) if dtype else WORDS)
    assert (result.dtype, result.tolist()) == (object, WORDS)


def test_sequences_are_lists():
    sequence = helper.make_sequence_type_proto(FLOATS)
    assert_close(echo(sequence, [X, noise(2)[::-1]]), [X, noise(2)[::-1]], 0)
    assert echo(sequence, []) == []
    with pytest.raises(heft.Error, match="expected a list, not dict"):
        echo(sequence, {0: X})


def test_an_absent_optional_is_none():
    session = open_heft(identity(helper.make_optional_type_proto(FLOATS)))
    assert_close(session.run(None, {"x": X}), [X], 0)
    assert session.run(None, {"x": None}) == session.run(None, {}) == [None]


def test_maps_are_dicts():
    nodes = [
        node("DictVectorizer", ["x"], ["row"], domain="ai.onnx.ml", string_vocabulary=["a", "b"]),
        node("ZipMap", ["row"], ["y"], domain="ai.onnx.ml", classlabels_int64s=[7, 9]),
    ]
    session = open_heft(
        make_model(nodes, {"x": helper.make_map_type_proto(TensorProto.STRING, FLOATS)})
    )
    assert session.run(None, {"x": {"b": 0.5}}) == [[{7: 0, 9: 0.5}]]
    assert session.run(None, {"x": {}}) == [[{7: 0, 9: 0}]]


@pytest.mark.parametrize(
    ("dtype", "value", "message"),
    [
        (np.float32, np.zeros(2), "double; expected float"),
        (np.float32, np.array(["a"]), "string; expected float"),
        (np.float32, ["1.5"], "expected numbers"),
        (np.float32, [[1], [1, 2]], "input 'x' takes tensor.float."),
        (np.float32, np.zeros(2, "datetime64[s]"), "no type for datetime64"),
        (np.float32, np.zeros((1,) * 11, np.float32), "rank is 11"),
        (np.float32, None, "'x'"),
        (np.int64, [1.5], "do not fit int64"),
        (np.uint8, [256], "uint8"),
        (object, ["a\0b"], "NUL"),
        (object, np.array(["a\0b"]), "NUL"),
    ],
)
def test_a_wrong_value_is_refused(dtype, value, message):
    with pytest.raises(heft.Error, match=message):
        echo((dtype, None), value)


@pytest.mark.parametrize("container", [list, lambda items: np.array(items, object)])
def test_other_objects_among_strings_stand_for_their_str(container):
    model = identity((object, None))
    feeds = {"x": container(["a", None, float("nan"), np.float32(1.5), 7, True, {1: 2}])}
    expected = open_onnxruntime(model).run(None, feeds)
    assert list(expected[0][:3]) == ["a", "None", "nan"]
    assert_close(open_heft(model).run(None, feeds), expected)


@pytest.mark.parametrize(
    ("outputs", "feeds", "error", "message"),
    [
        (None, {"y": X}, heft.Error, "'y'.*x"),
        (None, {"x\0": X}, heft.Error, "NUL"),
        (None, {"x": X[0]}, heft.Error, r"\[4, 3\]; expected \[rows, \?, 3\]"),
        (None, {0: X}, TypeError, "expected a str"),
        (["total"], {"x": X}, heft.Error, "'total'.*sum"),
        ("sum", {"x": X}, TypeError, "list of names"),
    ],
)
def test_a_wrong_call_is_refused_and_does_no_harm(session, outputs, feeds, error, message):
    with pytest.raises(error, match=message):
        session.run(outputs, feeds)
    assert_close(session.run(None, {"x": X}), [X + 1, -X])


def test_options_are_keywords(model):
    session = open_heft(model, threads=1, optimize=False, mmap=True, force="reference", isa=None)
    steps = session.explain({"x": X})["steps"]
    assert {(step["op"], step["engine"]) for step in steps} == {
        ("Add", "reference"),
        ("Neg", "reference"),
    }
    with pytest.raises(heft.Error, match=r"'thread'.*threads"):
        open_heft(model, thread=1)
    with pytest.raises(heft.Error, match="'many'"):
        open_heft(model, threads="many")


def test_a_missing_provider_is_a_warning(model):
    with warnings.catch_warnings(action="error"):
        open_heft(model, providers=["CPUExecutionProvider"])
    with pytest.warns(RuntimeWarning, match="TensorrtExecutionProvider"):
        open_heft(model, providers=[("TensorrtExecutionProvider", {}), "CPUExecutionProvider"])


def test_only_the_first_run_of_a_shape_decides(session):
    session.run(None, {"x": X})
    assert session._last_run_stats()["decide_us"] > 0
    session.run(None, {"x": X})
    assert session._last_run_stats()["decide_us"] == 0


def test_many_threads_share_a_session(session):
    def work(seed):
        for rows in range(1, 30):
            x = noise(rows, 200, 3, seed=seed)
            assert_close(session.run(None, {"x": x}), [x + 1, -x])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_other_threads_go_on_during_a_run(session):
    """With switching off, this thread can only wake while the other is inside `run`."""
    awake, runs = threading.Event(), []

    def keep_running():
        while not awake.is_set() and len(runs) < 200_000:
            runs.append(session.run(["sum"], {"x": X})[0].size)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=keep_running)
    try:
        thread.start()
        awake.set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert len(runs) < 200_000


def test_the_version_is_the_commands(command):
    assert command("--version").stdout == f"heft {heft.__version__}\n"


def test_a_declared_scalar_takes_one_element_in_any_shape():
    model = make_model([node("Neg", ["x"], ["y"])], {"x": (np.float32, [])})
    session = open_heft(model)
    for shape in (), (1,), (1, 1):
        (y,) = session.run(None, {"x": np.ones(shape, np.float32)})
        assert y.shape == shape and y == -1
    with pytest.raises(heft.Error, match=r"shape \[2\]; expected \[\]"):
        session.run(None, {"x": np.ones(2, np.float32)})
