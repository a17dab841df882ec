"""Convolution, pooling, resizing, sampling and detection, beyond ONNX's node tests."""

import numpy as np
import pytest

import heft
from helpers import (
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    run_heft,
    run_onnxruntime,
    run_reference,
)
from one_node import OneNode, ints
from operator_check import check, floats, run

IMAGE = noise(2, 4, 7, 6)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize(
    ("limit", "overlap", "threshold"), [(5000, 0.3, None), (40, 0.5, 0.9), (700, 0, -0.5)]
)
def test_suppression_of_many_boxes(centred, limit, overlap, threshold):
    random = np.random.default_rng(0)
    places = random.uniform(-100, [900, 300], (2, 1500, 2))
    sizes = random.exponential(25, (2, 1500, 2)) * random.choice([1, 1, 1, -1], (2, 1500, 1))
    boxes = np.concatenate([places, sizes if centred else places + sizes], 2).astype(np.float32)
    boxes[1, 7, 2] = np.inf
    scores = np.round(random.uniform(-1, 1, (2, 3, 1500)), 2).astype(np.float32)  # with ties
    limits = [ints(limit), floats(overlap), *([] if threshold is None else [floats(threshold)])]
    check("NonMaxSuppression", boxes, scores, *limits, center_point_box=centred)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
def test_automatic_padding_counts_dilation(auto_pad):
    w = noise(6, 2, 2, 3)
    window = {"group": 2, "dilations": [3, 2], "strides": [1, 2]}
    pads = [1, 1, 2, 2] if auto_pad == "SAME_UPPER" else [2, 2, 1, 1]
    check("Conv", IMAGE, w, pads=pads, **window)
    expected = run("Conv", IMAGE, w, pads=pads, **window)
    assert_close(run("Conv", IMAGE, w, auto_pad=auto_pad, **window), expected)


@pytest.mark.parametrize(
    "window",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER", "dilations": [2, 3]},
        {"auto_pad": "VALID"},
        {"pads": [1, 0, 2, 1], "output_padding": [1, 1]},
        {"output_shape": [14, 11]},
    ],
)
def test_transposed_convolution(window):
    check("ConvTranspose", IMAGE, noise(4, 3, 3, 2), noise(6), group=2, strides=[2, 2], **window)


@pytest.mark.parametrize("count_include_pad", [0, 1])
@pytest.mark.parametrize("stride", [2, 3, 4])
def test_rounding_up_neither_starts_in_the_padding_nor_counts_beyond_it(count_include_pad, stride):
    window = {"kernel_shape": [3, 2], "pads": [1] * 4, "strides": [stride] * 2, "ceil_mode": 1}
    check("AveragePool", IMAGE, count_include_pad=count_include_pad, opset=19, **window)
    check("MaxPool", IMAGE, outputs=2, storage_order=count_include_pad, **window)


def test_integer_products_are_exact():
    big = np.array([[2**30 + 1, -3]], np.int32)
    (y,) = run("Conv", big.reshape(1, 1, 2), big.reshape(1, 1, 2))
    assert y.item() == (big @ big.T).item()
    huge = np.array([[2**62 + 1, 7]], np.int64)
    assert_close(run("MatMul", huge, huge.T.copy()), [huge @ huge.T])


def test_unpooling_undoes_a_pool_of_an_odd_size():
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled, indices = run("MaxPool", IMAGE, outputs=2, **window)
    check("MaxUnpool", pooled, indices, ints(*IMAGE.shape), **window)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("scale", [2.1, 0.7])
def test_resize_by_a_fraction(mode, coordinates, scale):
    how = {"mode": mode, "coordinate_transformation_mode": coordinates}
    check("Resize", noise(1, 2, 10, 3), None, floats(1, 1, scale, 2.1), opset=13, **how)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_resize_is_asymmetric(mode):
    check("Resize", IMAGE, floats(1, 1, 0.6, 1.7), opset=10, mode=mode)
    check("Upsample", IMAGE, floats(1, 1, 2.1, 1.5), opset=9, mode=mode)


def test_resize_takes_empty_tensors_as_absent():
    check(
        "Resize",
        IMAGE,
        floats(),
        floats(),
        ints(2, 4, 5, 9),
        opset=11,
        constants=[1, 2, 3],
        mode="linear",
    )


def test_resized_integers_round_and_saturate():
    x = np.array([[0, 255, 255, 0, 9]], np.uint8)
    check("Resize", x, None, floats(1, 3), mode="cubic", oracle=run_reference)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(mode, padding, corners):
    how = {"mode": mode, "padding_mode": padding, "align_corners": corners}
    check("GridSample", IMAGE, 2 * noise(2, 5, 4, 2), opset=16, **how)


def test_a_grid_may_hold_any_number():
    grid = floats(np.nan, np.inf, -1e30, 0).reshape(1, 1, 2, 2)
    assert not run("GridSample", IMAGE[:1], grid)[0].any()


REGIONS = floats([0.3, 1, 9.5, 11], [-4, -3, 5, 30], [3, 3, 3.2, 3.1])


@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(opset):
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    check("RoiAlign", IMAGE, REGIONS, ints(1, 0, 1), opset=opset, **bins)


def test_max_roi_pool():
    regions = np.hstack([floats([1], [0], [1]), REGIONS])
    check("MaxRoiPool", IMAGE, regions, opset=21, pooled_shape=[2, 3], spatial_scale=0.5)


def test_deformable_convolution_with_groups():
    operands = IMAGE, noise(4, 2, 2, 2), noise(2, 16, 6, 5), noise(4), noise(2, 8, 6, 5)
    check("DeformConv", *operands, group=2, offset_group=2, oracle=run_reference)


def test_no_detections_and_then_some():
    operands = noise(2, 40, 4), noise(2, 3, 40), ints(9), floats(0.2)
    check("NonMaxSuppression", *operands, floats(0))
    case = OneNode("NonMaxSuppression", *operands, floats(0))
    session = open_heft(case.model)
    assert session.run(None, case.feeds | {"x4": floats(99)})[0].shape == (0, 3)
    assert_close(session.run(None, case.feeds), run("NonMaxSuppression", *operands, floats(0)))


POOLS = [
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {}),
]


@pytest.mark.parametrize(("pool", "attributes"), POOLS)
@pytest.mark.parametrize("opset", [18, 22])
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize("options", [{}, {"force": "reference"}])
def test_a_pool_may_overhang_its_input(pool, attributes, opset, ceil_mode, options):
    rng = np.random.default_rng(0)
    for _ in range(12):
        rank = rng.integers(1, 4)
        sizes, strides = rng.integers(1, 5, rank), rng.integers(1, 4, rank)
        pads = rng.integers(0, 2, (2, rank))
        window = sizes + pads.sum(0) + rng.integers(1, 2 * strides)
        feeds = {"x": noise(2, 5, *sizes)}
        how = {"kernel_shape": window, "strides": strides, "pads": pads.ravel()} | attributes
        pooling = node(pool, ["x"], ["y"], ceil_mode=ceil_mode, **how)
        model = make_model([pooling], {"x": (np.float32, None)}, opset=opset)
        assert_close(run_heft(model, feeds, **options), run_onnxruntime(model, feeds))


@pytest.mark.parametrize(("pool", "attributes"), POOLS)
@pytest.mark.parametrize("options", [{}, {"force": "reference"}, {"prefer": "dnnl"}])
def test_a_valid_pool_rounds_up_in_ceil_mode(pool, attributes, options):
    feeds = {"x": noise(2, 5, 7, 8)}
    how = {"kernel_shape": [2, 3], "strides": [2, 3], "auto_pad": "VALID"} | attributes
    model = make_model([node(pool, ["x"], ["y"], ceil_mode=1, **how)], feeds, opset=22)
    results = run_heft(model, feeds, **options)
    assert results[0].shape == (2, 5, 4, 3)
    assert_close(results, run_onnxruntime(model, feeds))


def test_a_pool_of_bytes_may_overhang_its_input():
    x = (noise(1, 40, 2, 5) * 30).astype(np.int8)
    check("MaxPool", x, kernel_shape=[3, 2], strides=[2, 2])


def test_empty_batches():
    none = IMAGE[:0]
    assert run("Conv", none, noise(3, 4, 3, 3))[0].shape == (0, 3, 5, 4)
    assert run("GlobalAveragePool", none)[0].shape == (0, 4, 1, 1)
    assert run("Resize", none, None, floats(1, 1, 2, 2))[0].shape == (0, 4, 14, 12)
    assert run("RoiAlign", IMAGE, REGIONS[:0], ints())[0].shape == (0, 4, 1, 1)


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        (("Conv", IMAGE, noise(2, 4, 3, 3)), {"strides": [0, 1]}, "strides holds 0"),
        (("Conv", IMAGE, noise(2, 4, 3, 3)), {"dilations": [2**62, 1]}, "dilations holds"),
        (("Conv", IMAGE, noise(2, 4, 3, 3)), {"pads": [1, 1]}, "pads has 2 values; expected 4"),
        (("Conv", IMAGE, noise(2, 3, 3, 3)), {}, "expected 3 channels"),
        (("Conv", IMAGE, noise(2, 4, 8, 3)), {"strides": [2, 2]}, "the window spans 8"),
        (("MaxPool", IMAGE), {"kernel_shape": [9, 1]}, "the window spans 9"),
        (("MaxUnpool", IMAGE, np.full(IMAGE.shape, -1)), {"kernel_shape": [1, 1]}, "index is -1"),
        (("Resize", IMAGE, None, floats(1, 1, np.nan, 1)), {}, "scales holds"),
        (("RoiAlign", IMAGE, REGIONS, ints(0, 2, 0)), {}, "image 2; expected 0 to 1"),
        (("Col2Im", noise(1, 4, 5), ints(3, 3), ints(2, 2)), {}, "a multiple of 4, 4"),
    ],
)
def test_bad_operands_are_named(operands, attributes, message):
    with pytest.raises(heft.Error, match=message):
        run(*operands, **attributes)
