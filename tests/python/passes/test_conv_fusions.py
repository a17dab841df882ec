"""Rewrites of convolutions that depend on the size of the image."""

import numpy as np
import pytest

import patterns as p
from fusion_check import check, steps_of
from helpers import noise, open_heft

WIDE = 96
SHAPE = (1, 4, 150, 150)  # expanded, it is larger than any second-level cache


def pointwise(g, x, filters, channels, **attributes):
    return g.Conv(x, g.noise(filters, channels, 1, 1), g.noise(filters), **attributes)


def depthwise(g, x, **attributes):
    return g.Conv(x, g.noise(WIDE, 1, 3, 3), group=WIDE, pads=[1, 1, 1, 1], **attributes)


def inverted_residual(g, x):
    wide = g.Relu(depthwise(g, g.Relu(pointwise(g, x, WIDE, 4))))
    return [g.Add(pointwise(g, wide, 4, WIDE), x)]


def with_its_middle_needed(g, x):
    wide = depthwise(g, pointwise(g, x, WIDE, 4), strides=[2, 2])
    return [wide, pointwise(g, wide, 4, WIDE)]


def with_its_start_needed(g, x):
    wide = pointwise(g, x, WIDE, 4)
    return [wide, g.Sigmoid(pointwise(g, depthwise(g, wide, dilations=[2, 2]), 4, WIDE))]


def with_other_neighbours(g, x):
    wide = depthwise(g, pointwise(g, x, WIDE, 4, pads=[1, 0, 0, 0]))
    return [pointwise(g, wide, 4, WIDE, strides=[2, 1])]


def excited(g, x):
    return [pointwise(g, g.Mul(g.Sigmoid(g.GlobalAveragePool(x)), x), 8, 4)]


def model_of(build):
    g = p.Builder()
    return g.model({"x": (np.float32, ["n", 4, "h", "w"])}, build(g, "x"))


@pytest.mark.parametrize(
    ("build", "steps"),
    [
        (inverted_residual, ["SeparableConv"]),
        (with_its_middle_needed, ["SeparableConv", "Conv"]),
        (with_its_start_needed, ["Conv", "SeparableConv"]),
        (with_other_neighbours, ["Conv"] * 3),
    ],
)
def test_separable(build, steps):
    shapes = [SHAPE, (2, 4, 101, 150), (1, 4, 5, 5)]
    assert check(model_of(build), *[{"x": noise(*shape)} for shape in shapes]) == steps


def test_small_images_and_named_kernels_are_left_alone():
    model = model_of(inverted_residual)
    assert steps_of(open_heft(model), {"x": noise(1, 4, 14, 14)}) == ["Conv"] * 3
    for rule in ({"prefer": "op:Conv=simd"}, {"deny": "conv_separable"}):
        assert steps_of(open_heft(model, **rule), {"x": noise(*SHAPE)}) == ["Conv"] * 3


def test_a_scale_for_each_channel_moves_to_the_filter_of_one_image():
    model = model_of(excited)
    feeds = [{"x": noise(images, 4, 20, 20)} for images in (1, 2, 1)]
    check(model, *feeds)
    steps = open_heft(model).explain(feeds[0])["steps"]
    assert next(step for step in steps if step["op"] == "Mul")["shapes"][0] == [8, 4, 1, 1]


@pytest.mark.parametrize("seed", range(40))
def test_taps_that_meet_only_padding(seed):
    random = np.random.default_rng(seed)
    taps, dilations, strides = (random.integers(1, end, 2) for end in (6, 5, 3))
    reach = (taps - 1) * dilations
    before = random.integers(reach + 2)
    pads = [*before, *np.maximum(reach - before, 0) + random.integers(2, size=2)]
    g = p.Builder(seed)
    lists = {"dilations": dilations, "strides": strides, "pads": pads, "kernel_shape": taps}
    y = g.Conv("x", g.noise(5, 4, *taps), **{k: list(map(int, v)) for k, v in lists.items()})
    model = g.model({"x": (np.float32, [1, 4, "h", "w"])}, [y])
    check(model, *[{"x": noise(1, 4, *size)} for size in [(2, 2), (3, 2), (1, 3)]])


def test_a_dilated_filter_on_a_small_map_shrinks():
    g = p.Builder()
    y = g.Conv("x", g.noise(5, 4, 3, 3), dilations=[6, 6], pads=[6, 6, 6, 6])
    session = open_heft(g.model({"x": (np.float32, [1, 4, 6, 7])}, [y]))
    steps = session.explain({"x": noise(1, 4, 6, 7)})["steps"]
    assert next(step for step in steps if step["op"] == "Conv")["input_shapes"][1] == [5, 4, 1, 3]
