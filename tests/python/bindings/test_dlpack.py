"""Tensors pass in and out through DLPack, and outputs stay on a device."""

import ctypes
import gc
import sys

import ml_dtypes
import numpy as np
import pytest

import heft
from helpers import assert_close, make_model, node, noise, open_heft
from on_device import GPU, devices_by_step, download, recurrence, upload

X = noise(3, 4)


class Foreign:
    """Another library's tensor, which has nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class Legacy(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def identity(like, **options):
    return open_heft(make_model([node("Identity", ["x"], ["y"])], {"x": like}), **options)


def pointer_of(capsule, name):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


@pytest.mark.parametrize("kind", [Foreign, Legacy])
@pytest.mark.parametrize("array", [X, X.T, X[::-1, ::2], X[:0], X[0, 0, ...], X > 0], ids=np.shape)
def test_a_host_tensor_is_borrowed_and_given_back(kind, array):
    session = identity(array)
    references = sys.getrefcount(array)
    assert_close(session.run(None, {"x": kind(array)}), [array], 0)
    assert sys.getrefcount(array) == references


def test_a_tensor_is_given_back_after_an_error():
    wrong = X.astype(np.float64)
    references = sys.getrefcount(wrong)
    with pytest.raises(heft.Error, match="input 'x': it has type double; expected float"):
        identity(X).run(None, {"x": Foreign(wrong)})
    gc.collect()
    assert sys.getrefcount(wrong) == references


def test_a_producer_that_refuses_is_quoted():
    with pytest.raises(heft.Error, match=r"input 'x' cannot be read through DLPack: .*byte order"):
        identity(X).run(None, {"x": Foreign(X.astype(">f4"))})


def test_a_capsule_that_cannot_be_read_is_refused():
    class Broken(Foreign):
        def __dlpack__(self, **options):
            return None

    class FromTheFuture(Foreign):
        def __dlpack__(self, **options):
            capsule = super().__dlpack__(**options)
            ctypes.c_uint32.from_address(pointer_of(capsule, b"dltensor_versioned")).value = 2
            return capsule

    with pytest.raises(heft.Error, match=r"input 'x': .* no unused DLPack capsule"):
        identity(X).run(None, {"x": Broken(X)})
    with pytest.raises(heft.Error, match="input 'x': its version of DLPack is too new"):
        identity(X).run(None, {"x": FromTheFuture(X)})


@pytest.mark.parametrize(
    "array",
    [
        X,
        X[:0],
        X[0, 0, ...],
        X > 0,
        X.astype(ml_dtypes.bfloat16),
        np.arange(5).astype(ml_dtypes.int4),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_a_device_array_describes_itself_and_can_be_an_input(array):
    resident = upload(array)
    assert isinstance(resident, heft.DeviceArray)
    assert (resident.shape, resident.dtype, resident.device) == (array.shape, array.dtype, GPU)
    assert resident.__dlpack_device__() == (4, 0)
    assert_close(resident.numpy(), array, 0)
    assert_close(identity(array).run(None, {"x": resident}), [array], 0)


def test_outputs_outlive_later_runs_and_the_session():
    session = open_heft(recurrence(), devices="opencl", output_device=GPU)
    kept = [session.run(None, {"state": 0 * X, "x": X + turn})[0] for turn in range(3)]
    del session
    gc.collect()
    assert_close(download(kept), [X + turn for turn in range(3)])


def test_a_capsule_outlives_its_array():
    class Once(Foreign):
        def __dlpack_device__(self):
            return (4, 0)

        def __dlpack__(self, **options):
            return self.array

    capsule = upload(X).__dlpack__()
    gc.collect()
    assert_close(identity(X).run(None, {"x": Once(capsule)}), [X], 0)


def test_both_kinds_of_capsule_share_one_buffer():
    resident = upload(X)
    legacy, versioned = resident.__dlpack__(), resident.__dlpack__(max_version=(1, 0))
    starts = pointer_of(legacy, b"dltensor"), pointer_of(versioned, b"dltensor_versioned") + 32
    assert ctypes.string_at(starts[0], 48) == ctypes.string_at(starts[1], 48)


def test_a_consumer_may_ask_for_a_copy_on_the_host():
    resident = upload(X)
    assert_close(np.from_dlpack(resident, device="cpu"), X, 0)
    for options in [{"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 0)}, {"copy": True}]:
        with pytest.raises(BufferError, match=GPU):
            resident.__dlpack__(**options)


@pytest.mark.parametrize("devices", ["cpu", "opencl"])
def test_an_output_may_be_named_twice_or_repeat_another_value(devices):
    nodes = [node("Tanh", ["x"], ["y"]), node("Identity", ["y"], ["z"])]
    model = make_model(nodes, {"x": X}, ["y", "z", "x", "w"], {"w": 2 * X})
    session = open_heft(model, devices=devices, output_device=GPU)
    for x in [X, upload(X), X]:
        outputs = session.run(["y", "z", "y", "x", "w"], {"x": x})
        assert_close(download(outputs), [np.tanh(X)] * 3 + [X, 2 * X])


def test_strings_and_sequences_stay_on_the_host():
    nodes = [node("SequenceConstruct", ["x"], ["list"]), node("Identity", ["s"], ["words"])]
    feeds = {"x": X, "s": np.array(["a"], object)}
    session = open_heft(make_model(nodes, feeds, ["list", "words"]), output_device=GPU)
    assert_close(session.run(None, feeds | {"x": upload(X)}), [[X], feeds["s"]])


@pytest.mark.parametrize("kind", [lambda array: array, Foreign, Legacy], ids=["own", "new", "old"])
def test_a_state_goes_round_on_the_device_without_copies(kind):
    session = open_heft(recurrence(), devices="opencl", output_device=GPU)
    state, x, expected = upload(X), upload(X), X
    for _ in range(4):
        (state,) = session.run(None, {"state": kind(state), "x": kind(x)})
        expected = np.tanh(expected) + X
    assert_close(state.numpy(), expected)
    steps = devices_by_step(session.explain({"state": kind(state), "x": kind(x)}))
    assert steps and all(op != "Copy" and device == GPU for op, device in steps)


def test_inputs_may_change_sides_between_runs():
    session = open_heft(recurrence(), devices="opencl")
    for state, x in [(X, upload(X)), (upload(X), X), (X, X), (upload(X), upload(X))]:
        assert_close(session.run(None, {"state": state, "x": x}), [np.tanh(X) + X])
    with pytest.raises(heft.Error, match="no value was given for input 'x'"):
        session.run(None, {"state": X})
