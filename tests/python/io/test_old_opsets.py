"""Operators whose form or meaning changed with the opset."""

import numpy as np
import pytest

from helpers import (
    assert_close,
    make_graph,
    make_model,
    node,
    noise,
    run_heft,
    run_onnxruntime,
)

X = noise(2, 4, 3, 5)
CHANNELS = [noise(4, seed=seed) ** 2 for seed in range(4)]
REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def case(op_type, opset, *inputs, outputs=1, **attributes):
    """The first input is fed, and the others are constants."""
    names = [f"x{i}" for i in range(len(inputs))]
    nodes = [node(op_type, names, [f"y{i}" for i in range(outputs)], **attributes)]
    feeds, constants = {"x0": inputs[0]}, dict(zip(names[1:], inputs[1:], strict=True))
    return make_model(nodes, feeds, None, constants, opset), feeds


def label(value):
    if isinstance(value, tuple):
        return f"{value[0].graph.node[0].op_type}-{value[0].opset_import[0].version}"
    return ""


@pytest.mark.parametrize(
    "given",
    [
        case("Clip", 7, X, min=-0.5, max=0.25),
        case("Clip", 10, X, max=0.25),
        case("Pad", 7, X.astype(np.float64), pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5),
        case("Pad", 10, X, pads=[0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
        case("Slice", 9, X, starts=[1, -3], ends=[99, -1], axes=[1, 3]),
        case("Slice", 7, X, starts=[1], ends=[2]),
        case("Split", 11, X, outputs=2, axis=1, split=[1, 3]),
        case("Split", 13, X, outputs=2, axis=1),
        case("Squeeze", 11, X[:1, :1], axes=[-3]),
        case("Squeeze", 11, X[:1, :1]),
        case("Unsqueeze", 12, X, axes=[-1, 0]),
        *[case(f"Reduce{kind}", 11, X, axes=[1, -1], keepdims=0) for kind in REDUCTIONS],
        case("ReduceLogSum", 17, X**2, axes=[2]),
        case("ReduceMean", 17, X),
        case("TopK", 9, X, outputs=2, k=2, axis=1),
        case("Dropout", 10, X, ratio=0.25),
        case("DFT", 17, X[..., :2]),
        case("DFT", 17, X[..., :2], axis=2),
        *[case(op, 11, X) for op in ("Softmax", "LogSoftmax", "Hardmax")],
        *[case(op, 12, X, axis=2) for op in ("Softmax", "LogSoftmax", "Hardmax")],
        case("Upsample", 7, X, scales=[1.0, 1.0, 2.1, 1.5]),
        case("Upsample", 9, X, np.float32([1, 1, 2, 3]), mode="linear"),
        case("Resize", 10, X, np.float32([1, 1, 1.7, 2.5])),
        case("Resize", 10, X, np.float32([1, 1, 1.7, 0.6])),
        case("Resize", 10, X, np.float32([1, 1, 0.7, 2.5]), mode="linear"),
        case("Scatter", 9, noise(3, 2), np.int64([[2, 0]]), noise(1, 2)),
        case("GridSample", 16, X, noise(2, 3, 3, 2), mode="bilinear"),
        case("GridSample", 16, X, noise(2, 3, 3, 2), mode="bicubic"),
        case("RoiAlign", 10, X, np.float32([[0.5, 0, 3, 2]]), np.int64([1]), output_width=2),
        case("GroupNormalization", 18, X, noise(2), noise(2, seed=1), num_groups=2),
        case("BatchNormalization", 7, X, *[np.abs(X[0]) + i for i in range(4)], spatial=0),
    ],
    ids=label,
)
def test_matches_onnxruntime(given):
    assert_close(run_heft(*given), run_onnxruntime(*given))


def batch_norm(mean, variance):
    scale, bias, mean, variance = (each[:, None, None] for each in (*CHANNELS[:2], mean, variance))
    return (X - mean) / np.sqrt(variance + np.float32(1e-5)) * scale + bias


BATCH = [X.mean((0, 2, 3)), X.var((0, 2, 3))]
RUNNING = [0.9 * old + 0.1 * new for old, new in zip(CHANNELS[2:], BATCH, strict=True)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (case("Add", 6, X, noise(4, 3), broadcast=1, axis=1), [X + noise(4, 3)[..., None]]),
        (case("Mul", 6, X, noise(5), broadcast=1), [X * noise(5)]),
        (case("Less", 6, X, noise(2), broadcast=1, axis=0), [(noise(2) > X.T).T]),
        (case("PRelu", 6, X, noise(4)), [np.where(X < 0, X * noise(4)[:, None, None], X)]),
        (case("PRelu", 6, X, X), [np.where(X < 0, X * X, X)]),
        (case("Clip", 6, X.astype(np.float16), min=0.0), [X.astype(np.float16).clip(0)]),
        (case("Cast", 5, X, to="DOUBLE"), [X.astype(np.float64)]),
        (case("Reshape", 4, X, shape=[0, -1]), [X.reshape(2, -1)]),
        (case("Concat", 3, X, X), [np.concatenate([X, X], 1)]),
        (case("Pad", 1, X[0, 0, 0], paddings=[1, 2]), [np.pad(X[0, 0, 0], (1, 2))]),
        (case("GlobalLpPool", 1, X, p=1.0), [np.abs(X).sum((2, 3), keepdims=True)]),
        (case("Upsample", 6, X, height_scale=2.0, width_scale=1.0), [X.repeat(2, 2)]),
        (case("Dropout", 6, X, is_test=1), [X]),
        (case("Dropout", 7, X, outputs=2), [X, np.ones_like(X)]),
        (case("BatchNormalization", 6, X, *CHANNELS, is_test=1), [batch_norm(*CHANNELS[2:])]),
        (case("BatchNormalization", 7, X, *CHANNELS, spatial=0), [batch_norm(*CHANNELS[2:])]),
        (
            case("BatchNormalization", 9, X, *CHANNELS, outputs=5),
            [batch_norm(*BATCH), *RUNNING, *BATCH],
        ),
    ],
    ids=label,
)
def test_matches_the_specification(given, expected):
    assert_close(run_heft(*given), expected)


@pytest.mark.parametrize("direction", [0, 1])
@pytest.mark.parametrize("lengths", ["", "lengths"])
def test_scan_with_a_batch_axis(lengths, direction):
    row = noise(3)
    steps = [node("Add", ["sum", "item"], ["next"]), node("Mul", ["next", "w"], ["out"])]
    body = make_graph(steps, {"sum": row, "item": row}, {"next": row, "out": row})
    attributes = {"body": body, "num_scan_inputs": 1, "directions": [direction]}
    scan = node("Scan", [lengths, "start", "x"], ["last", "all"], **attributes)
    feeds = {"start": noise(2, 3), "x": noise(2, 4, 3), "w": row, "lengths": np.int64([2, 4])}
    model = make_model([scan], feeds, opset=8)
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))
