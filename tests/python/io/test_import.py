"""Files as tools write them: tensors, external data, order, scopes, functions and bad files."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.parser import parse_model

import heft
from helpers import (
    assert_close,
    make_graph,
    make_model,
    node,
    noise,
    open_heft,
    run_heft,
    run_onnxruntime,
)

X = {"x": noise(2, 3)}


def assert_refused(model, message):
    with pytest.raises(heft.Error, match=message):
        open_heft(model)


def holding(*tensors, nodes=None):
    """A model with these initializers, which by default gives back the one called w."""
    model = make_model(nodes or [node("Identity", ["w"], ["y"])], opset=25)
    model.graph.initializer.extend(tensors)
    return model


# ---- Tensors ----


SIX_BIT_TYPES = ["FLOAT6E2M3", "FLOAT6E3M2"]
KNOWN_TYPES = [name for name in TensorProto.DataType.keys()[1:] if name not in SIX_BIT_TYPES]


@pytest.mark.parametrize("name", SIX_BIT_TYPES)
def test_six_bit_floats_are_refused(name):
    tensor = helper.make_tensor("w", TensorProto.DataType.Value(name), [1], [1])
    with pytest.raises(heft.Error, match="tensor 'w': heft does not know its element type"):
        run_heft(holding(tensor), {})


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", KNOWN_TYPES)
def test_every_type_in_both_encodings(name, raw):
    code = TensorProto.DataType.Value(name)
    dtype = helper.tensor_dtype_to_np_dtype(code)
    values = np.array([1, 0, 1, 1, -1 if name.startswith("INT") else 2] * 207).reshape(3, 345)
    values = values.astype(str).astype(object) if name == "STRING" else values.astype(dtype)
    if name == "FLOAT8E8M0":
        values = np.exp2(np.arange(9)).astype(dtype)
    tensor = (
        numpy_helper.from_array(values, "w")
        if raw
        else helper.make_tensor("w", code, values.shape, values.ravel().tolist())
    )
    assert_close(run_heft(holding(tensor), {}), [values], 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, r"tensor 'w'.*8 bytes.*\[3\] needs 12"),
        ({"dims": [1], "float_data": [1, 2]}, "8 bytes"),
        ({"dims": [1 << 40], "data_type": TensorProto.INT64, "int64_data": [1]}, "1 values"),
        ({"dims": [2], "data_type": TensorProto.STRING, "string_data": [b"a"]}, "1 strings"),
        ({"dims": [-1]}, "negative"),
        ({"dims": [1 << 40, 1 << 40]}, "too large"),
        ({"dims": [1] * 11}, "rank is 11"),
        ({"data_type": 99}, "element type, 99"),
    ],
)
def test_bad_tensors(fields, message):
    fields = {"name": "w", "data_type": TensorProto.FLOAT} | fields
    assert_refused(holding(TensorProto(**fields)), message)


def test_any_nonzero_byte_is_true():
    tensor = TensorProto(name="w", data_type=TensorProto.BOOL, dims=[3], raw_data=b"\0\1\xff")
    (y,) = run_heft(holding(tensor), {})
    assert y.view(np.uint8).tolist() == [0, 1, 1]


def sparse(indices):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(indices):
    model = holding()
    model.graph.sparse_initializer.append(sparse(indices))
    assert_close(run_heft(model, {}), [np.float32([[0, 5, 0], [0, 0, 7]])])


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 2]]])
def test_sparse_index_out_of_range(indices):
    model = holding()
    model.graph.sparse_initializer.append(sparse(indices))
    assert_refused(model, "outside the shape")


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("value", numpy_helper.from_array(noise(40, 40)), noise(40, 40)),
        ("value_int", -3, np.int64(-3)),
        ("value_ints", [1, -(1 << 62)], np.int64([1, -(1 << 62)])),
        ("value_float", 0.5, np.float32(0.5)),
        ("value_floats", [0.5, 2.0], np.float32([0.5, 2])),
        ("value_string", "é", np.array("é")),
        ("value_strings", ["a", ""], np.array(["a", ""])),
        ("sparse_value", sparse([0, 2]), np.float32([[5, 0, 7], [0, 0, 0]])),
    ],
)
def test_constant(name, value, expected):
    model = make_model([node("Constant", [], ["y"], **{name: value})])
    assert_close(run_heft(model, {}), [expected], 0)


# ---- External data ----


def external(dims=(3,), data_type=TensorProto.FLOAT, name="w", **entries):
    tensor = TensorProto(name=name, data_type=data_type, dims=dims, data_location="EXTERNAL")
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def save(model, path):
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture
def split_model(tmp_path):
    """A model whose every tensor, shapes and attributes included, is in the file `data`."""
    nodes = [
        node("Constant", [], ["c"], value=numpy_helper.from_array(noise(3))),
        node("Add", ["x", "c"], ["s"]),
        node("MatMul", ["s", "w"], ["p"]),
        node("Reshape", ["p", "shape"], ["y"]),
    ]
    weights = {"odd": np.int8([1]), "w": noise(3, 500), "shape": np.int64([10, -1])}
    model = make_model(nodes, X, initializers=weights)
    expected = run_onnxruntime(model, X)
    path = tmp_path / "model.onnx"
    where = {"location": "data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, path, save_as_external_data=True, **where)
    return path, expected


@pytest.mark.parametrize("mmap", ["on", "off"])
def test_external_data(split_model, mmap):
    path, expected = split_model
    assert_close(run_heft(path, X, mmap=mmap), expected)


def test_external_file_is_mapped_once(split_model):
    path, _ = split_model
    session = open_heft(path, mmap=True)
    assert Path("/proc/self/maps").read_text().count(str(path.with_name("data"))) == 1
    del session


def test_model_named_without_a_folder(split_model, monkeypatch):
    path, expected = split_model
    monkeypatch.chdir(path.parent)
    assert_close(run_heft(path.name, X), expected)


def test_one_file_under_many_names_is_mapped_once(tmp_path):
    (tmp_path / "data").write_bytes(bytes(12))
    tensors = external(location="data"), external(name="v", location=".//data")
    model = holding(*tensors, nodes=[node("Add", ["w", "v"], ["y"])])
    session = open_heft(save(model, tmp_path / "model.onnx"), mmap=True)
    assert Path("/proc/self/maps").read_text().count(str(tmp_path / "data")) == 1
    del session


def move_and_link(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent))
    return target


@pytest.mark.parametrize("shared", [[], ["data"], ["data", "model.onnx"]])
def test_download_cache(split_model, tmp_path, shared):
    """Hugging Face's: links to a repository's blobs, which may link to those that all share."""
    path, expected = split_model
    repository = tmp_path / "hub/models--a--b"
    snapshot = repository / "snapshots/main/onnx"
    snapshot.mkdir(parents=True)
    for name, digest in ((path.name, "1f"), ("data", "2e")):
        blob = move_and_link(
            (tmp_path / name).rename(snapshot / name), repository / "blobs" / digest
        )
        if name in shared:
            move_and_link(blob, tmp_path / "hub/blobs" / digest / digest)
    assert_close(run_heft(snapshot / path.name, X), expected)


@pytest.mark.parametrize("moved", [["data"], ["data", "model.onnx"]])
def test_links_within_the_folder(split_model, tmp_path, moved):
    path, expected = split_model
    for name in moved:
        move_and_link(tmp_path / name, tmp_path / "versions" / name[0] / name)
    assert_close(run_heft(path, X), expected)


def test_links_to_a_model_and_its_data(split_model, tmp_path):
    path, expected = split_model
    (tmp_path / "links").mkdir()
    for name in path.name, "data":
        (tmp_path / "links" / name).symlink_to(tmp_path / name)
    assert_close(run_heft(tmp_path / "links" / path.name, X), expected)


def test_link_to_a_model_beside_its_data(split_model, tmp_path):
    path, expected = split_model
    link = tmp_path / "elsewhere" / "latest.onnx"
    link.parent.mkdir()
    link.symlink_to(path)
    assert_close(run_heft(link, X), expected)


def test_external_data_from_memory(split_model):
    path, _ = split_model
    assert_refused(onnx.load(path, load_external_data=False), "'data'.*by its path")


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../secret"}, "outside the model's folder"),
        ({"location": "sub/.././../secret"}, "outside the model's folder"),
        ({"location": "{root}/secret"}, "outside the model's folder"),
        ({"location": "link"}, "'link' links to .*secret', outside the model's folder"),
        ({"location": "door/secret"}, "links to .* outside the model's folder"),
        ({"location": "door/../secret"}, "links to .* outside the model's folder"),
        ({"location": "data\0/../../secret"}, "location .* has a null byte after 'data'"),
        ({"location": "d" * 5000}, "cannot read"),
        ({"location": "absent"}, "absent.*No such file"),
        ({"location": "sub"}, "not a regular file"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "pointer"}, "Git LFS"),
        ({"location": "data", "offset": 8}, "12 bytes at offset 8.*only 16.*truncated"),
        ({"location": "data", "offset": (1 << 63) - 1}, "truncated"),
        ({"location": "data", "offset": -4}, "offset '-4'"),
        ({"location": "data", "length": 16}, "16 bytes.*needs 12"),
        ({}, "no location"),
    ],
)
def test_bad_external_data(tmp_path, entries, message):
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    (tmp_path / "secret").write_bytes(bytes(12))
    (folder / "data").write_bytes(bytes(16))
    (folder / "pointer").write_bytes(LFS_POINTER)
    os.mkfifo(folder / "pipe")
    (tmp_path / "model2").mkdir()
    (tmp_path / "model2/secret").write_bytes(bytes(12))
    (folder / "link").symlink_to("../secret")
    (folder / "door").symlink_to(tmp_path / "model2")
    entries = {key: str(value).format(root=tmp_path) for key, value in entries.items()}
    assert_refused(save(holding(external(**entries)), folder / "model.onnx"), message)


def test_model_of_five_gigabytes(tmp_path):
    rows, row = 5 << 18, noise(1024)
    with (tmp_path / "data").open("wb") as data:
        data.seek((rows - 1) * row.nbytes)  # the rest is a hole, which takes no space
        data.write(row.tobytes() + (2 * row).tobytes())
    table = external([rows, 1024], location="data", length=rows * row.nbytes)
    bias = external([1024], name="b", location="data", offset=rows * row.nbytes)
    feeds = {"i": np.int64([rows - 1, rows // 2])}
    model = make_model([node("Gather", ["w", "i"], ["g"]), node("Add", ["g", "b"], ["y"])], feeds)
    model.graph.initializer.extend([table, bias])
    path = save(model, tmp_path / "model.onnx")
    assert_close(run_heft(path, feeds), [np.stack([3 * row, 2 * row])])


# ---- Graphs ----


def test_long_chain_in_reverse():
    nodes = [node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(50_001))]
    feeds = {"v0": noise(2)}
    assert_close(run_heft(make_model(nodes, feeds, ["v50001"]), feeds), [-noise(2)])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Add", ["x", "y"], ["a"]), node("Neg", ["a"], ["y"])], "cycle"),
        ([node("Neg", ["y"], ["y"])], "cycle"),
        ([node("Neg", ["z"], ["y"])], r"node 'Neg_0'.*'z' is not defined"),
        ([node("Neg", ["x"], ["a"])], "output 0.*'y' is not defined"),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "'y' is defined more than once"),
        ([node("Constant", [], ["y"])], "0 values"),
    ],
)
def test_bad_graphs(nodes, message):
    assert_refused(make_model(nodes, X, ["y"]), message)


def test_newer_versions_and_the_domain_by_name():
    model = make_model([node("Neg", ["x"], ["y"], domain="ai.onnx")], X, ir_version=99)
    del model.opset_import[:]
    model.opset_import.add(domain="ai.onnx", version=99)
    assert_close(run_heft(model, X), [-X["x"]])


def test_declared_shapes_may_lie():
    inputs = {"x": (np.float32, [-1, 3]), "z": (np.float32, ["n", "n"])}
    model = make_model([node("Add", ["x", "z"], ["y"])], inputs, {"y": (np.float32, [7, 7])})
    assert_close(run_heft(model, X | {"z": noise(1, 3)}), [X["x"] + noise(1, 3)])


@pytest.mark.parametrize("ir_version", [3, 4])
def test_initializer_listed_as_an_input(ir_version):
    nodes, b = [node("Add", ["x", "b"], ["y"])], {"b": noise(3)}
    session = open_heft(make_model(nodes, b | X, None, b, opset=8, ir_version=ir_version))
    assert [each.name for each in session.get_inputs()] == ["x"]
    assert_close(session.run(None, X), [X["x"] + noise(3)])
    replaced = X | {"b": np.zeros(3, np.float32)}
    if ir_version == 4:
        assert_close(session.run(None, replaced), [X["x"]])
    else:
        with pytest.raises(heft.Error, match="'b'"):
            session.run(None, replaced)


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_captures(outer, inner):
    """Through two levels, of a value defined later, as a branch's output, and shadowed."""
    model = parse_model("""
        <ir_version: 8, opset_import: ["": 18]>
        g (float[2, 3] x, bool outer, bool inner) => (float[2, 3] y) <float w = {2}> {
            y = If(outer) <
                then_branch = a () => (float[2, 3] p) {
                    p = If(inner) <
                        then_branch = b () => (float[2, 3] q) { q = Mul(late, w) },
                        else_branch = c () => (float[2, 3] x) { }>
                },
                else_branch = d () => (float[2, 3] p) <float w = {5}> { p = Mul(x, w) }>
            late = Neg(x)
        }""")
    feeds = X | {"outer": np.array(outer), "inner": np.array(inner)}
    assert_close(run_heft(model, feeds), [X["x"] * ((-2 if inner else 1) if outer else 5)])


def test_nesting_is_limited():
    functions = "".join(function(f"F{i} (a) => (b) {{ b = f.F{i + 1}(a) }}") for i in range(70))
    assert_refused(calling("y = f.F0(x)", functions), "nested more than 64 deep")


def test_declared_shape_of_a_loop_that_never_runs():
    ports = {"i": np.array(0), "c": np.array(True)}
    body = make_graph([node("Neg", ["x"], ["o"])], ports, {"c": ports["c"], "o": X["x"]})
    feeds = X | {"n": np.array(0)}
    (y,) = run_heft(make_model([node("Loop", ["n", ""], ["y"], body=body)], feeds), feeds)
    assert y.shape == (0, 2, 3)


# ---- Functions ----


def function(text, opset=18, overload=""):
    return f'<domain: "f", overload: "{overload}", opset_import: ["": {opset}, "f": 1]> {text}\n'


def calling(body, functions):
    header = '<ir_version: 10, opset_import: ["": 18, "f": 1]>'
    return parse_model(f"{header} g (float[2, 3] x) => (float[] y) {{ {body} }} {functions}")


SCALE = function("""Scale <by: float = 3.0> (a) => (b) {
    k = Constant<value_float: float = @by>()
    b = Mul(a, k) }""")
RELAY = function("Relay <amount> (a) => (b) { b = f.Scale<by: float = @amount>(a) }")
CLIP = function("Limit (a, low) => (b, a) { b = Clip(a, low) }")
BRANCH = function("""Branch <by> (a) => (b) {
    c = Constant<value = bool {1}>()
    b = If(c) <then_branch = t () => (float[] p) { p = f.Scale<by: float = @by>(a) },
               else_branch = e () => (float[] q) { q = Neg(a) }> }""")
OVERLOAD = function("Scale (a) => (b) { b = Neg(a) }", overload="minus")


@pytest.mark.parametrize(
    ("body", "factor"),
    [
        ("y = f.Scale<by = 2.0>(x)", 2),
        ("y = f.Scale(x)", 3),
        ("b = f.Scale(x) y = f.Scale<by = 2.0>(b)", 6),
        ("y = f.Relay<amount = 4.0>(x)", 4),
        ("y = f.Relay(x)", 3),
        ("y = f.Limit(x)", 1),
        ("unused, y = f.Limit(x, x)", 1),
        ("y = f.Branch<by = 5.0>(x)", 5),
        ("y = f.Scale:minus(x)", -1),
    ],
)
def test_functions(body, factor):
    model = calling(body, RELAY + SCALE + CLIP + BRANCH + OVERLOAD)
    assert_close(run_heft(model, X), [factor * X["x"]])


def test_function_has_its_own_opset():
    model = calling("y = f.Old(x)", function("Old (a) => (b) { b = Unsqueeze<axes = [0]>(a) }", 11))
    assert_close(run_heft(model, X), [X["x"][None]])


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F (a) => (b) { b = f.G(a) }", "G (a) => (b) { b = f.F(a) }"], "recursive"),
        (["F (a) => (b) { b = Add(a, x) }"], "'x' is not defined"),
        (["F () => (b) { b = Constant<value_int = 1>() }"], "1 inputs"),
        (
            ["F (a) => (b) { b = f.F0(a) }"]
            + [f"F{i} (a) => (b) {{ c = f.F{i + 1}(a) b = f.F{i + 1}(c) }}" for i in range(40)],
            "expand to more than",
        ),
    ],
)
def test_bad_functions(functions, message):
    assert_refused(calling("y = f.F(x)", "".join(map(function, functions))), message)


# ---- Files that are no model ----

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0f\nsize 12\n"


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (holding(numpy_helper.from_array(noise(99), "w")).SerializeToString()[:200], "truncated"),
        (LFS_POINTER, "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html></html>", "HTML"),
        (b"PK\3\4\0\0\x08\x08", "zip archive.*PyTorch"),
        (b"\x80\2\x8a\nl\xfc", "pickle"),
        (b'\x02\0\0\0\0\0\0\0{"w":{}}', "safetensors"),
        (b'<\0\0\0\0\0\0\0{"w":{}}', "safetensors"),
        (b"\x1c\0\0\0TFL3\0\0", "TFLite"),
        (b"\x14\0\0\0ORTM\0\0", r"\.ort format"),
        (b"plain words", "not an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_not_a_model(tmp_path, contents, message):
    path = tmp_path / "m.onnx"
    if contents is not None:
        path.write_bytes(contents)
    assert_refused(path, rf"m\.onnx.*{message}")


def test_absent_operands_past_an_operators_last_are_ignored():
    feeds = {"x": np.arange(4)}
    model = make_model([node("Mul", ["x", "x", ""], ["y", ""])], feeds)
    assert_close(run_heft(model, feeds), [feeds["x"] ** 2])


@pytest.mark.parametrize("op_type", ["Sum", "Relu", "If"])
def test_only_some_attributes_can_be_graphs(op_type):
    body = make_graph([node("Neg", ["x"], ["inner"])])
    model = make_model([node(op_type, ["x"], ["y"], body=body)], X)
    with pytest.raises(heft.Error, match="the attribute 'body' cannot be a graph"):
        open_heft(model)


def test_a_graph_hidden_by_a_second_attribute_adds_no_inputs():
    hiding = node("Neg", ["x"], ["y"], body=make_graph([node("Neg", ["x"], ["inner"])]))
    hiding.attribute.append(helper.make_attribute("body", 1))
    with pytest.raises(heft.Error, match="none of its attributes can be a graph"):
        open_heft(make_model([hiding], X))
