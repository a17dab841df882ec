"""Which device each node goes to, and the copies between them."""

import math

import numpy as np
import pytest

import heft
import patterns
from helpers import assert_close, make_model, node, noise, open_heft, run_onnxruntime
from on_device import GPU, assert_wholly_on_device, devices_by_step

FEEDS = {"x": noise(3, 8)}

pytestmark = pytest.mark.filterwarnings("error")


def layers(middle="LogSoftmax"):
    nodes = [
        node("MatMul", ["x", "w"], ["a"], "first"),
        node(middle, ["a"], ["b"], "middle"),
        node("MatMul", ["b", "w"], ["y"], "last"),
    ]
    return make_model(nodes, FEEDS, initializers={"w": noise(8, 8)})


def placed(model, **options):
    """The devices of the steps that compute."""
    session = open_heft(model, **options)
    assert_close(session.run(None, FEEDS), run_onnxruntime(model, FEEDS))
    return [device for op, device in devices_by_step(session.explain(FEEDS)) if op != "Copy"]


# ---- Whole networks ----


def conv(g, x, channels, filters, taps, stride=1, groups=1):
    w = g.noise(filters, channels // groups, taps, taps) / math.sqrt(channels // groups * taps**2)
    y = g.Conv(x, w, group=groups, strides=[stride] * 2, pads=[taps // 2] * 4)
    return patterns.batch_norm(g, y, filters)


def resnet(g, x):
    x = g.Relu(conv(g, x, 3, 16, 7, 2))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(conv(g, g.Relu(conv(g, x, 16, 16, 3)), 16, 16, 3), x))
    main = conv(g, g.Relu(conv(g, x, 16, 32, 3, 2)), 32, 32, 3)
    return g.Relu(g.Add(main, conv(g, x, 16, 32, 1, 2)))


def mobilenet(g, x):
    def inverted(x, stride):
        wide = g.Clip(conv(g, x, 16, 48, 1), 0, 6)
        return conv(g, g.Clip(conv(g, wide, 48, 48, 3, stride, groups=48), 0, 6), 48, 16, 1)

    x = inverted(g.Clip(conv(g, x, 3, 16, 3, 2), 0, 6), 2)
    return g.Clip(conv(g, g.Add(x, inverted(x, 1)), 16, 32, 1), 0, 6)


@pytest.mark.parametrize("body", [resnet, mobilenet])
def test_a_classifier_lies_wholly_on_the_device(body):
    g = patterns.Builder()
    features = g.Flatten(g.GlobalAveragePool(body(g, "x")))
    logits = g.Gemm(features, g.noise(10, 32), g.noise(10), transB=1)
    model = g.model({"x": (np.float32, ["batch", 3, 32, 32])}, [logits])
    session = open_heft(model, devices="opencl")
    for batch in [1, 3]:
        feeds = {"x": noise(batch, 3, 32, 32)}
        assert_close(session.run(None, feeds), run_onnxruntime(model, feeds), 1e-4)
        assert_wholly_on_device(session, feeds)


def elementwise():
    nodes = [
        node("Exp", ["x"], ["a"], "first"),
        node("Add", ["a", "x"], ["b"], "middle"),
        node("Abs", ["b"], ["y"], "last"),
    ]
    return make_model(nodes, FEEDS)


@pytest.mark.parametrize("model", [layers("Softmax"), elementwise()], ids=["attention", "chain"])
def test_nodes_are_fused_only_if_they_share_the_device(model):
    assert placed(model, devices="opencl") == [GPU]
    assert placed(model, devices="opencl", place="node:middle=cpu") == [GPU, "cpu", GPU]


# ---- Devices and rules ----


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"devices": "opencl"}, [GPU, GPU, GPU]),
        ({"devices": "cpu,opencl"}, ["cpu", "cpu", "cpu"]),
        ({"devices": "cpu,opencl", "place": "op:MatMul=opencl"}, [GPU, "cpu", GPU]),
        ({"devices": "opencl", "place": "node:last=cpu"}, [GPU, GPU, "cpu"]),
        ({"devices": "opencl", "place": "node:first=opencl:0;op:MatMul=cpu"}, [GPU, GPU, "cpu"]),
        ({"devices": "auto", "place": "node:middle=opencl;cpu"}, ["cpu", GPU, "cpu"]),
    ],
    ids=str,
)
def test_rules_come_before_the_order_of_devices(options, expected):
    assert placed(layers(), scheduler="first", **options) == expected


def test_what_the_device_cannot_run_goes_to_the_cpu():
    assert placed(layers("Hardmax"), devices="opencl") == [GPU, "cpu", GPU]


def test_a_rule_that_cannot_be_met_is_a_warning_or_under_strict_an_error():
    options = {"devices": "cpu,opencl", "place": "op:Hardmax=opencl"}
    complaint = r"'op:Hardmax=opencl' cannot be met for node 'middle' \(Hardmax\).* runs on cpu"
    with pytest.warns(RuntimeWarning, match=complaint) as caught:
        assert placed(layers("Hardmax"), **options)[1] == "cpu"
    assert len(caught) == 1
    alone = make_model([node("Hardmax", ["x"], ["y"], "middle")], FEEDS)
    with pytest.raises(heft.Error, match=complaint):
        open_heft(alone, strict=True, **options).run(None, FEEDS)


def test_a_rule_for_no_node_is_a_warning():
    with pytest.warns(RuntimeWarning, match="place rule 'node:other=cpu' matches no node"):
        placed(layers(), devices="opencl", place="node:other=cpu")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"devices": "opnecl"}, "'opnecl' is not a device; the names are cpu, cuda"),
        ({"devices": "opencl:9"}, "no opencl:9; choose from opencl:0"),
        ({"place": "op:MatMul=gpu"}, "place rule 'op:MatMul=gpu': 'gpu' is not a device"),
        ({"place": "op:MatMul=opencl", "devices": "cpu"}, "devices=cpu leaves out what it names"),
        ({"output_device": "opencl:x"}, "output_device: 'opencl:x' is not a device"),
    ],
    ids=str,
)
def test_a_wrong_device_is_an_error_at_once(options, complaint):
    with pytest.raises(heft.Error, match=complaint):
        open_heft(layers(), **options)


def test_explain_says_what_each_copy_moves_and_why():
    session = open_heft(layers(), devices="opencl", place="op:MatMul=opencl;op:LogSoftmax=cpu")
    copies = [step for step in session.explain(FEEDS)["steps"] if step["op"] == "Copy"]
    assert [step["reason"] for step in copies] == [
        f"'x' is on cpu, and MatMul reads it on {GPU}",
        f"'a' is on {GPU}, and LogSoftmax reads it on cpu",
        f"'b' is on cpu, and MatMul reads it on {GPU}",
        "'y' is handed over on cpu",
    ]
    assert {step["bytes"] for step in copies} == {FEEDS["x"].nbytes}


def test_a_value_is_copied_once_for_all_its_readers():
    nodes = [node("Softmax", ["x"], ["a"]), node("MatMul", ["x", "w"], ["b"])]
    model = make_model(nodes, FEEDS, ["a", "b"], {"w": noise(8, 8)})
    assert_wholly_on_device(open_heft(model, devices="opencl"), FEEDS)


@pytest.mark.parametrize(("devices", "output_device"), [("opencl", "cpu"), ("cpu", GPU)])
def test_a_view_that_was_dense_at_first_is_not_copied_as_if_it_still_were(devices, output_device):
    g = patterns.Builder()
    mirrored = g.Slice(g.Tanh("x"), [-1], [-100], [1], [-1])
    model = g.model({"x": (np.float32, [16, "columns"])}, [mirrored])
    session = open_heft(model, devices=devices, output_device=output_device)
    for columns in [1, 2]:
        (y,) = session.run(None, {"x": noise(16, columns)})
        assert_close(y.numpy() if output_device == GPU else y, np.tanh(noise(16, columns))[:, ::-1])


def test_an_index_out_of_range_names_its_node_and_spoils_nothing():
    table, good = noise(5, 4), {"i": np.array([4, -5])}
    model = make_model(
        [node("Gather", ["table", "i"], ["y"], "lookup")], good, None, {"table": table}
    )
    session = open_heft(model, devices="opencl")
    assert_wholly_on_device(session, good)
    for index in [5, -6, 1 << 40]:
        with pytest.raises(heft.Error, match=r"'lookup'.*index"):
            session.run(None, {"i": np.array([0, index])})
        assert_close(session.run(None, good), [table[good["i"]]], 0)


def test_providers_stand_for_devices_unless_that_is_given(monkeypatch):
    monkeypatch.setenv("HEFT_DEVICES", "opencl")
    assert placed(layers(), providers=["CPUExecutionProvider"]) == ["cpu"] * 3
    assert placed(layers(), providers=["CPUExecutionProvider"], devices="opencl") == [GPU] * 3
    assert placed(layers(), providers=[]) == [GPU] * 3

    with pytest.warns(RuntimeWarning, match="cuda:77"):
        absent = [("CUDAExecutionProvider", {"device_id": "77"})]
        assert placed(layers(), providers=absent) == ["cpu"] * 3
