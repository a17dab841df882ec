"""Weights that the caller supplies, and the file that `optimized_model_filepath` writes."""

import onnx
import onnxruntime
import pytest

import heft
from helpers import assert_close, make_model, node, noise

X, W = noise(3, 64), noise(64, 32, seed=1)
on_both = pytest.mark.parametrize("runtime", [heft, onnxruntime])


@pytest.fixture
def path(tmp_path):
    """A product, whose weights are in a file beside it."""
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X}, {"y": X @ W}, {"w": W})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="w.bin")
    return tmp_path / "model.onnx"


def product(runtime, source, options=None):
    return runtime.InferenceSession(source, options).run(None, {"x": X})[0]


@on_both
def test_an_initializer_takes_the_place_of_the_models(runtime, path):
    options, doubled = runtime.SessionOptions(), 2 * W
    value = runtime.OrtValue.ortvalue_from_numpy(doubled)
    options.add_initializer("w", value)
    assert_close(product(runtime, path, options), X @ doubled)


def test_an_initializer_of_another_shape_is_named(path):
    options = heft.SessionOptions()
    options.add_initializer("w", heft.OrtValue.ortvalue_from_numpy(W.T))
    with pytest.raises(heft.Error, match=r"'w'.*32, 64"):
        product(heft, path, options)


@on_both
@pytest.mark.parametrize("way", ["values", "memory", "folder"])
def test_a_model_in_bytes_gets_its_external_data(runtime, path, way):
    options = runtime.SessionOptions()
    data, value = path.with_name("w.bin").read_bytes(), runtime.OrtValue.ortvalue_from_numpy(W)
    if way == "values":
        options.add_external_initializers(["w"], [value])
    elif way == "memory":
        options.add_external_initializers_from_files_in_memory(["w.bin"], [data], [len(data)])
    else:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(path.parent))
    assert_close(product(runtime, path.read_bytes(), options), X @ W)


def test_the_optimised_file_stands_alone(path, tmp_path_factory):
    options = heft.SessionOptions()
    options.optimized_model_filepath = str(tmp_path_factory.mktemp("other") / "saved.onnx")
    heft.InferenceSession(path, options)
    path.with_name("w.bin").unlink()
    onnx.checker.check_model(options.optimized_model_filepath)
    assert_close(product(onnxruntime, options.optimized_model_filepath), X @ W)
