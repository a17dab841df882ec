"""Code written for ONNX Runtime. What is marked `on_both` runs on that too, and must agree."""

import gc
import inspect
import json
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import heft
from helpers import assert_close, make_graph, make_model, node, noise
from waiting import PATIENCE

on_both = pytest.mark.parametrize("ort", [onnxruntime, heft], ids=["onnxruntime", "heft"])

CPU = "CPUExecutionProvider"
ROWS = (np.float32, ["rows", 3])
X = noise(2, 3)
Y, Z = np.maximum(X, 0), -X


def serialised(*arguments, **keywords):
    return make_model(*arguments, **keywords).SerializeToString()


MODEL = serialised(
    [node("Relu", ["x"], ["y"], "rectify"), node("Neg", ["x"], ["z"], "negate")],
    {"x": ROWS},
    {"y": ROWS, "z": ROWS},
)


def configured(options, **attributes):
    for name, value in attributes.items():
        setattr(options, name, value)
    return options


def public(thing):
    return {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}


# ---- Signatures and defaults ----


@pytest.mark.parametrize("name", ["InferenceSession", "IOBinding", "OrtValue"])
def test_methods_take_the_same_arguments(name):
    def parameters(method):
        listed = inspect.signature(method).parameters.values()
        return [each for each in listed if each.kind == each.POSITIONAL_OR_KEYWORD]

    theirs, ours = getattr(onnxruntime, name), getattr(heft, name)
    methods = public(theirs).keys() & public(ours).keys()
    assert len(methods) >= 10
    for method in methods | ({"__init__"} if name != "OrtValue" else set()):
        pairs = zip(*(parameters(getattr(each, method)) for each in (theirs, ours)), strict=True)
        for their, our in pairs:
            assert our.name == their.name, method
            assert their.default in (their.empty, our.default), method


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_attributes_and_defaults(name):
    theirs, ours = getattr(onnxruntime, name)(), getattr(heft, name)()
    for attribute, value in public(theirs).items():
        assert callable(value) or str(getattr(ours, attribute)) == str(value), attribute


@pytest.mark.parametrize(
    "name",
    ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder", "OrtAllocatorType", "OrtMemType"],
)
def test_enums_have_the_same_members(name):
    theirs, ours = (getattr(ort, name).__members__ for ort in (onnxruntime, heft))
    assert ours == {key: int(value) for key, value in theirs.items()}


# ---- Sessions and providers ----


@on_both
@pytest.mark.parametrize(
    "keywords",
    [
        {"providers": [CPU]},
        {"providers": ((CPU, {"arena_extend_strategy": "kSameAsRequested"}),)},
        {"providers": [CPU], "provider_options": [{}]},
        {"sess_options": None, "disabled_optimizers": ["ConstantFolding"], "enable_fallback": 0},
    ],
)
def test_a_session_is_opened_and_described(ort, keywords, save):
    session = ort.InferenceSession(save(MODEL), **keywords)
    assert session.get_providers() == [CPU]
    assert session.get_provider_options() == {CPU: {}}
    assert len(set(session.get_outputs())) == 2
    assert (
        str(*session.get_inputs()) == "NodeArg(name='x', type='tensor(float)', shape=['rows', 3])"
    )
    session.get_inputs()[0].shape[0] = 1
    assert session.get_inputs()[0].shape == ["rows", 3]
    assert isinstance(session.get_session_options(), ort.SessionOptions)
    assert (session.end_profiling(), session.get_profiling_start_time_ns()) == ("", 0)
    session.set_providers([CPU])
    session.disable_fallback()
    assert_close(session.run(output_names=["z"], input_feed={"x": X}, run_options=None), [Z])


@on_both
def test_an_undeclared_output_has_its_type(ort):
    model = serialised([node("IsNaN", ["x"], ["y"])], {"x": ROWS})
    assert ort.InferenceSession(model).get_outputs()[0].type == "tensor(bool)"


@on_both
def test_a_missing_provider_gives_way_to_the_cpu(ort):
    with pytest.warns(Warning, match="TensorrtExecutionProvider") as caught:
        session = ort.InferenceSession(MODEL, providers=["TensorrtExecutionProvider"])
    assert session.get_providers() == [CPU]
    assert ort is not heft or caught[0].filename == __file__
    assert (ort.get_device(), ort.get_available_providers()[-1]) == ("CPU", CPU)
    assert {CPU, "CUDAExecutionProvider"} < set(ort.get_all_providers())


@on_both
@pytest.mark.parametrize("arguments", [([CPU], []), ([(CPU, {})], [{}]), ([1],), ([CPU], [1])])
def test_malformed_providers_are_refused(ort, arguments):
    with pytest.raises(ValueError, match="provider"):
        ort.InferenceSession(MODEL, None, *arguments, enable_fallback=0)


class Doubling:
    """As programs write them: it pickles, and keeps attributes under likely names."""

    def __init__(self, path, **keywords):
        super().__init__(path, **keywords)
        self._model = self._inputs = self._outputs = self._options = self._profile = path

    def __reduce__(self):
        return type(self), (self._model,)

    def run(self, x):
        return super().run(None, {self.get_inputs()[0].name: 2 * x})


class TheirSubclass(Doubling, onnxruntime.InferenceSession): ...


class OurSubclass(Doubling, heft.InferenceSession): ...


@pytest.mark.parametrize("subclass", [TheirSubclass, OurSubclass])
def test_a_session_may_be_subclassed(subclass, save):
    path = save(MODEL)
    session = pickle.loads(pickle.dumps(subclass(path, providers=[CPU])))
    session.set_providers([CPU])
    assert_close(session.run(X), [2 * Y, 2 * Z])
    assert session._model_path == str(path)
    assert_close(session.run_with_ort_values(["z"], {"x": value_for(subclass)})[0].numpy(), Z)


def value_for(subclass):
    return (heft if subclass is OurSubclass else onnxruntime).OrtValue.ortvalue_from_numpy(X)


# ---- Exceptions ----


def run_with(model, feeds, names=None):
    return lambda ort: ort.InferenceSession(model).run(names, feeds)


def opening(source):
    return lambda ort: ort.InferenceSession(source)


def one_node(op_type, inputs=("x",), weights=None, **keywords):
    return serialised([node(op_type, inputs, ["y"], **keywords)], {"x": ROWS}, None, weights)


FAULTS = {
    "no file": opening("/nowhere/model.onnx"),
    "not a model": opening(b"some text"),
    "an undefined value": opening(one_node("Relu", ["other"])),
    "an unknown operator": opening(one_node("Unheard")),
    "an unknown domain": opening(one_node("Unheard", domain="org.example")),
    "a missing input": run_with(MODEL, {}),
    "an unknown input": run_with(MODEL, {"x": X, "other": X}),
    "an unknown output": run_with(MODEL, {"x": X}, ["other"]),
    "a wrong type": run_with(MODEL, {"x": X.astype(np.float64)}),
    "a wrong rank": run_with(MODEL, {"x": X[0]}),
    "no broadcast": run_with(one_node("Add", ["x", "w"], {"w": noise(5, 3)}), {"x": X}),
    "no reshape": run_with(one_node("Reshape", ["x", "w"], {"w": np.array([5])}), {"x": X}),
    "an index too large": run_with(one_node("Gather", ["x", "w"], {"w": np.array([7])}), {"x": X}),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_an_except_clause_catches_the_same_faults(fault):
    with pytest.raises(Exception, match=r"ONNXRuntimeError|Required") as theirs:
        fault(onnxruntime)
    kind = getattr(heft.capi.onnxruntime_pybind11_state, theirs.typename, theirs.type)
    with pytest.raises(kind) as ours:
        fault(heft)
    assert isinstance(ours.value, heft.Error)
    assert type(pickle.loads(pickle.dumps(ours.value))) is ours.type


def test_memory_info_overrides_the_device():
    info = heft.OrtMemoryInfo(
        "Cpu", heft.OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 0, heft.OrtMemType.DEFAULT
    )
    value = heft.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32, "cuda", memory_info=info)
    assert (value.device_name(), value.shape()) == ("cpu", [2, 3])


def test_every_exception_can_be_imported():
    for name, value in public(onnxruntime.capi.onnxruntime_pybind11_state).items():
        if isinstance(value, type) and issubclass(value, Exception):
            assert issubclass(getattr(heft.capi.onnxruntime_pybind11_state, name), heft.Error)
            assert issubclass(getattr(heft.capi._pybind_state, name), heft.Error)


# ---- SessionOptions ----


@on_both
def test_hints_are_accepted_in_silence(ort):
    options = configured(
        ort.SessionOptions(),
        intra_op_num_threads=-1,
        inter_op_num_threads=2,
        execution_mode=ort.ExecutionMode.ORT_PARALLEL,
        execution_order=ort.ExecutionOrder.PRIORITY_BASED,
        graph_optimization_level=ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
        enable_cpu_mem_arena=False,
        enable_mem_pattern=False,
        enable_mem_reuse=False,
        use_deterministic_compute=True,
        logid="mine",
        log_verbosity_level=1,
    )
    options.add_session_config_entry("session.disable_prepacking", "1")
    run_options = configured(ort.RunOptions(), logid="mine", log_severity_level=3)
    run_options.add_run_config_entry("disable_synchronize_execution_providers", "0")
    with warnings.catch_warnings(action="error"):
        ort.enable_telemetry_events()
        ort.disable_telemetry_events()
        ort.set_default_logger_severity(2)
        ort.set_default_logger_verbosity(0)
        arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
        memory = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(memory, ort.OrtArenaCfg(0, -1, -1, -1))
        assert_close(ort.InferenceSession(MODEL, options).run(None, {"x": X}, run_options), [Y, Z])
    assert options.get_session_config_entry("session.disable_prepacking") == "1"
    assert ort.get_version_string() == ort.__version__
    with pytest.raises(RuntimeError, match="absent"):
        options.get_session_config_entry("absent")
    with pytest.raises(AttributeError, match="intra_op_threads"):
        options.intra_op_threads = 1
    with pytest.raises(RuntimeError, match="severity"):
        ort.set_default_logger_severity(7)


def settings_for(*given, **keywords):
    """Opens a model, and gives those of its settings that are not the usual ones."""
    usual = heft.InferenceSession(MODEL)._sess.settings()
    return dict(
        heft.InferenceSession(MODEL, *given, **keywords)._sess.settings().items() - usual.items()
    )


@on_both
def test_settings_become_options_whichever_class_holds_them(ort):
    level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options = ort.SessionOptions()
    assert settings_for(options) == {}
    configured(options, intra_op_num_threads=131, graph_optimization_level=level)
    assert settings_for(options) == {"threads": 131, "optimize": False}
    assert settings_for(options, threads=7, optimize=None) == {"threads": 7, "optimize": False}


def test_spinning_the_global_pool_and_added_providers_become_options(monkeypatch):
    monkeypatch.setattr(heft._process.Defaults, "global_threads", 0)
    heft.set_global_thread_pool_sizes(131, 1)
    options = configured(heft.SessionOptions(), use_per_session_threads=False)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_provider(CPU, {})
    monkeypatch.delenv("HEFT_DEVICES", raising=False)
    assert settings_for(options) == {"threads": 131, "spin_us": 0, "devices": "cpu"}
    assert settings_for() == {}


@on_both
def test_a_free_dimension_may_be_fixed(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("rows", 2)
    options.add_free_dimension_override_by_name("absent", 5)
    session = ort.InferenceSession(MODEL, options)
    assert [port.shape for port in session.get_inputs() + session.get_outputs()] == [[2, 3]] * 3
    assert_close(session.run(None, {"x": X}), [Y, Z])
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument, match=r"(?i)expected"):
        session.run(None, {"x": X[:1]})


@on_both
def test_a_profile_lists_each_node_of_each_run(ort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = configured(ort.SessionOptions(), enable_profiling=True, profile_file_prefix="mine")
    session = ort.InferenceSession(MODEL, options)
    for _ in range(2):
        session.run(None, {"x": X})
    name = session.end_profiling()
    assert_close(session.run(None, {"x": X}), [Y, Z])
    assert session.end_profiling() == "" and session.get_profiling_start_time_ns() > 0
    assert name.startswith("mine_") and list(Path().iterdir()) == [Path(name)]

    events = json.loads(Path(name).read_text())
    (opened,) = (event for event in events if event["name"] == "session_initialization")
    nodes = [event for event in events if event["cat"] == "Node"]
    assert all(event["ts"] >= opened["ts"] + opened["dur"] and event["dur"] >= 0 for event in nodes)
    found = [
        (event["name"], event["args"]["op_name"], event["args"]["provider"]) for event in nodes
    ]
    expected = [("negate_kernel_time", "Neg", CPU), ("rectify_kernel_time", "Relu", CPU)]
    assert sorted(found) == sorted(expected * 2)

    options.profile_file_prefix = "other"  # the time in a file's name may not have moved on
    ort.InferenceSession(MODEL, options).run(None, {"x": X})
    gc.collect()
    (unasked,) = set(Path().iterdir()) - {Path(name)}
    assert sum(event["cat"] == "Node" for event in json.loads(unasked.read_text())) == 2


def test_a_seed_makes_random_operators_repeat(monkeypatch):
    def draws(seed):
        heft.set_seed(seed)
        session = heft.InferenceSession(one_node("RandomNormalLike"))
        return [session.run(None, {"x": X})[0].tolist() for _ in range(2)]

    monkeypatch.setattr(heft._process.Defaults, "seed", None)
    first, second = draws(1)
    assert draws(1) == [first, second] != draws(2) and first != second


def test_severity_silences_a_sessions_warnings(monkeypatch):
    def warns(level):
        options = configured(heft.SessionOptions(), log_severity_level=level)
        with warnings.catch_warnings(record=True, action="always") as caught:
            heft.InferenceSession(MODEL, options, plan="/nowhere/model.plan").run(None, {"x": X})
        return bool(caught)

    monkeypatch.setattr(heft._process.Defaults, "severity", 2)
    assert [warns(level) for level in (-1, 2, 3)] == [True, True, False]
    heft.set_default_logger_severity(3)
    assert [warns(level) for level in (-1, 2, 3)] == [False, True, False]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda o: configured(o, optimized_model_filepath="fast.ort"), "fast.ort"),
        (lambda o: o.add_free_dimension_override_by_denotation("DATA_BATCH", 1), "DATA_BATCH"),
        (lambda o: o.add_session_config_entry("ep.context_enable", "1"), "ep.context_enable"),
    ],
)
def test_what_heft_will_not_do_is_a_warning_at_any_severity(ask, message):
    options = configured(heft.SessionOptions(), log_severity_level=4)
    with pytest.warns(RuntimeWarning, match=message):
        ask(options)
        heft.InferenceSession(MODEL, options)


# ---- RunOptions ----


def counting():
    """Counts to `limit`."""
    flag, number = np.array(True), np.array(0)
    body = make_graph(
        [node("Identity", ["go"], ["again"]), node("Add", ["count", "one"], ["next"])],
        {"turn": number, "go": flag, "count": number},
        {"again": flag, "next": number},
        {"one": number + 1},
    )
    loop = node("Loop", ["limit", "yes", "zero"], ["y"], body=body)
    return serialised([loop], {"limit": number}, {"y": number}, {"yes": flag, "zero": number})


FOR_EVER = {"limit": np.array(2**62)}


@on_both
def test_terminate_stops_runs_until_it_is_cleared(ort):
    session, options = ort.InferenceSession(counting()), ort.RunOptions()
    failure = ort.capi.onnxruntime_pybind11_state.Fail
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(session.run, None, FOR_EVER, options) for _ in range(2)]
        with pytest.raises(TimeoutError):
            runs[0].result(0.05)
        options.terminate = True
        assert all(isinstance(run.exception(), failure) for run in runs)
    with pytest.raises(failure, match="terminate flag"):
        session.run(None, {"limit": np.array(3)}, options)
    options.terminate = False
    assert session.run(None, {"limit": np.array(3)}, options) == [3]


@pytest.mark.parametrize("early", [False, True])
def test_terminate_stops_a_run_in_the_background(early):
    def finish(outputs, errors, error):
        errors.append(error)
        ended.set()

    session, errors, ended = heft.InferenceSession(counting()), [], threading.Event()
    options = configured(heft.RunOptions(), terminate=early)
    run = session.run_async(None, FOR_EVER, finish, errors, options)
    options.terminate = True
    assert ended.wait(PATIENCE) and errors == ["the run was cancelled"]
    assert run._async_run is None if early else wait([run], PATIENCE).done


# ---- OrtValue and IOBinding ----


@on_both
@pytest.mark.parametrize(
    ("dtype", "number", "name"), [("f4", 1, "float"), ("i8", 7, "int64"), ("u1", 2, "uint8")]
)
def test_an_ortvalue_shares_its_array(ort, dtype, number, name):
    array = Y.astype(dtype)
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.device_name()) == ([2, 3], "cpu")
    assert (value.element_type(), value.data_type()) == (number, f"tensor({name})")
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (array.ctypes.data, array.nbytes)
    assert value.has_value() and value.is_tensor()
    assert not value.is_tensor_sequence() and not value.is_sparse_tensor()
    assert ort.OrtValue.from_dlpack(array).data_ptr() == value.data_ptr()
    value.update_inplace(np.ones_like(array))
    for view in (array, value.numpy(), np.asarray(value), np.from_dlpack(value)):
        assert view.all()
    with pytest.raises(RuntimeError, match=r"size|shape"):
        value.update_inplace(array[:1])
    for element_type in (array.dtype.type, number):
        empty = ort.OrtValue.ortvalue_from_shape_and_type([4], element_type)
        assert (empty.shape(), empty.element_type()) == ([4], number)


@on_both
def test_ortvalues_go_in_and_come_out(ort):
    session, x = ort.InferenceSession(MODEL), ort.OrtValue.ortvalue_from_numpy(np.asfortranarray(X))
    assert_close(session.run(None, {"x": x}), [Y, Z])
    assert_close([each.numpy() for each in session.run_with_ort_values(None, {"x": x})], [Y, Z])
    bits = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(np.zeros(2, "u2"), TensorProto.BFLOAT16)
    assert bits.data_type() == "tensor(bfloat16)"
    with pytest.raises(RuntimeError, match=r"string|numbers"):
        ort.OrtValue.ortvalue_from_numpy(np.array(["text"], object))

    floats = helper.make_sequence_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    packer = serialised([node("SequenceConstruct", ["x", "x"], ["y"])], {"x": ROWS}, {"y": floats})
    (sequence,) = ort.InferenceSession(packer).run_with_ort_values(None, {"x": x})
    assert sequence.is_tensor_sequence() and sequence.data_type() == "seq(tensor(float))"
    counter = serialised([node("SequenceLength", ["x"], ["y"])], {"x": floats})
    assert ort.InferenceSession(counter).run(None, {"x": sequence}) == [2]


@on_both
def test_a_binding_reads_its_inputs_at_each_run(ort):
    session, x = ort.InferenceSession(MODEL), X.copy()
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    for name in "zyz":
        binding.bind_output(name)
    assert not binding.get_outputs()[0].has_value()
    binding.synchronize_inputs()
    assert session.run_with_iobinding(binding) is None
    binding.synchronize_outputs()
    first = binding.copy_outputs_to_cpu()
    x *= 2
    session.run_with_iobinding(binding, ort.RunOptions())
    assert_close(
        [first, [each.numpy() for each in binding.get_outputs()]], [[Z, Y], [2 * Z, 2 * Y]]
    )


@on_both
def test_a_binding_writes_into_the_callers_memory(ort):
    session, y, z = ort.InferenceSession(MODEL), np.zeros_like(X), np.zeros_like(X)
    binding = ort.IOBinding(session)
    binding.bind_input("x", "cpu", 0, np.float32, X.shape, X.ctypes.data)
    binding.bind_output("y", "cpu", 0, TensorProto.FLOAT, [2, 3], y.ctypes.data)
    binding.bind_ortvalue_output("z", ort.OrtValue.ortvalue_from_numpy(z))
    session.run_with_iobinding(binding)
    copies = binding.copy_outputs_to_cpu()
    assert_close([y, z, *copies], [Y, Z, Y, Z])
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data

    assert_close(session.run(None, {"x": 3 * X}), [3 * Y, 3 * Z])
    assert_close([y, z], [Y, Z])


@on_both
def test_a_bound_output_may_be_the_next_input(ort):
    session = ort.InferenceSession(MODEL)
    state, bindings = ort.OrtValue.ortvalue_from_numpy(X), [session.io_binding() for _ in range(3)]
    for binding in bindings:
        binding.bind_ortvalue_input("x", state)
        binding.bind_output("z", device_type="cpu")
        session.run_with_iobinding(binding)
        (state,) = binding.get_outputs()
    assert_close(state.numpy(), Z)
    binding.clear_binding_inputs()
    with pytest.raises(RuntimeError, match="x"):
        session.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    assert binding.copy_outputs_to_cpu() == []


def bind_new(shape, dtype):
    def bind(ort, binding):
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_shape_and_type(shape, dtype))

    return bind


@on_both
@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        (lambda _, binding: None, RuntimeError),
        (lambda _, binding: binding.bind_output("other"), RuntimeError),
        (lambda _, binding: binding.bind_cpu_input("other", X), RuntimeError),
        (lambda _, binding: binding.bind_output("y", buffer_ptr=X.ctypes.data), ValueError),
        (bind_new([1, 3], np.float32), RuntimeError),
        (bind_new([2, 3], np.int32), RuntimeError),
    ],
)
def test_a_wrong_binding_is_refused_and_does_no_harm(ort, mistake, kind):
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    with pytest.raises(kind):
        mistake(ort, binding)
        session.run_with_iobinding(binding)
    assert_close(session.run(None, {"x": X}), [Y, Z])


def test_memory_that_cannot_be_used_is_refused():
    binding = heft.InferenceSession(MODEL).io_binding()
    frozen = heft.OrtValue.ortvalue_from_numpy(np.frombuffer(X.tobytes(), np.float32))
    with pytest.raises(heft.Error, match="writeable"):
        binding.bind_ortvalue_output("y", frozen)
    for arguments, message in [
        (("cpu", 0, np.float32, [2, 3], 0), "null pointer"),
        (("cpu", 0, np.float32, [-2, 3], 8), "negative"),
        (("cpu", 0, TensorProto.STRING, [2, 3], 8), "not a type of number"),
        (("dml", 0, np.float32, [2, 3], 8), "'dml:0' is not a device"),
    ]:
        with pytest.raises(heft.Error, match=message):
            binding.bind_input("x", *arguments)


# ---- On a GPU, which ONNX Runtime's package for the CPU cannot show ----

OPENCL = "OpenCLExecutionProvider"


def test_providers_follow_the_devices(monkeypatch):
    session = heft.InferenceSession(MODEL, devices="cpu")
    session.set_providers([OPENCL])
    assert session.get_provider_options() == {OPENCL: {"device_id": "0"}, CPU: {}}
    assert {step["device"] for step in session.explain({"x": X})["steps"]} == {"opencl:0"}
    monkeypatch.setenv("HEFT_DEVICES", "opencl")
    assert heft.get_available_providers() == session.get_providers() == [OPENCL, CPU]


def test_bound_values_stay_on_a_gpu():
    session = heft.InferenceSession(MODEL, providers=[OPENCL])
    x = heft.OrtValue.ortvalue_from_numpy(X, "opencl")
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("y", "opencl")
    binding.bind_output("z", "cpu")
    session.run_with_iobinding(binding)
    assert [each.device_name() for each in binding.get_outputs()] == ["opencl", "cpu"]
    assert_close(binding.copy_outputs_to_cpu(), [Y, Z])

    x.update_inplace(2 * X)
    z = heft.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32, "opencl")
    binding.bind_ortvalue_output("z", z)
    session.run_with_iobinding(binding)
    assert_close([z.numpy(), *binding.copy_outputs_to_cpu()], [2 * Z, 2 * Y, 2 * Z])
    outputs = session.run(None, {"x": x})
    assert all(type(each) is np.ndarray for each in outputs)
    assert_close(outputs, [2 * Y, 2 * Z])
