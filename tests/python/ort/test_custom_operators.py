"""Libraries of ONNX Runtime's custom operators, from Python and from the command."""

import numpy as np
import onnx
import onnxruntime
import pytest

import heft
from helpers import make_model, node


@pytest.fixture(scope="module")
def library(build_cxx):
    return str(build_cxx("operators.cpp", "-shared", "-fPIC"))


def adding(x, blob=b"a\0b"):
    nodes = [node("AddLength", ["x"], ["y"], domain="test", blob=blob)]
    model = make_model(nodes, {"x": x}, {"y": x})
    model.opset_import.append(onnx.helper.make_opsetid("test", 1))
    return model


def opened(model, library, runtime=heft):
    options = runtime.SessionOptions()
    options.register_custom_ops_library(library)
    return runtime.InferenceSession(model.SerializeToString(), options)


@pytest.mark.parametrize("runtime", [heft, onnxruntime])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_the_form_for_the_type_reads_an_attribute_past_its_null_byte(library, dtype, runtime):
    x = np.arange(4, dtype=dtype)
    (y,) = opened(adding(x), library, runtime).run(None, {"x": x})
    assert y.dtype == dtype and y.tolist() == [3, 4, 5, 6]


def test_an_exception_is_an_error_with_its_message(library):
    x = np.ones(4, np.float32)
    with pytest.raises(heft.Error, match=r"AddLength.*the blob is empty"):
        opened(adding(x, b""), library)
    session = opened(adding(x), library)
    for _ in range(3):
        with pytest.raises(heft.Error, match=r"AddLength.*a number is negative"):
            session.run(None, {"x": -x})
    assert session.run(None, {"x": x})[0].tolist() == [4] * 4


def test_a_type_that_it_lacks_or_a_missing_library_is_named(library):
    with pytest.raises(heft.Error, match="input 0 has type double"):
        opened(adding(np.ones(4)), library)
    with pytest.raises(heft.Error, match=r"libmine\.so"):
        opened(adding(np.ones(4)), "libmine.so")


@pytest.mark.parametrize("name", ["run", "verify", "bench"])
def test_the_command_takes_a_library(library, command, save, name):
    x = np.full(4, 1000, np.int64)
    done = command(name, save(adding(x)), "-i", save(x), "--custom-ops", library)
    assert name != "run" or "1003" in done.stdout
    assert "AddLength" in command(name, save(adding(x)), "-i", save(x), status=1).stderr
