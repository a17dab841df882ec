"""Pools, resampling and the operators of detectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.harness.runtimes import Array
from bench.operators.recipe import SINGLE, Case, Constant, Setting, integers, node, recipe, scalar

HALF_AND_SINGLE = ("float32", "float16")


@recipe("MaxPool", [*HALF_AND_SINGLE, "uint8"])
@recipe("AveragePool LpPool", HALF_AND_SINGLE)
def pool(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.picture)
    channels = x.shape[1]
    yield node(ask, "2x2", x, kernel_shape=[2, 2], strides=[2, 2])
    yield node(ask, "3x3 by 2", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    yield node(ask, "5x5 by 1", x, kernel_shape=[5, 5], pads=[2] * 4)
    yield node(ask, "1-D", x.reshape(1, channels, -1), kernel_shape=[3], strides=[2])
    volume = ask.values(1, channels, *ask.pick((4, 6, 6), (16, 28, 28)))
    yield node(ask, "3-D", volume, kernel_shape=[2] * 3, strides=[2] * 3)
    if ask.op == "MaxPool":
        yield node(ask, "indices", x, outputs=2, kernel_shape=[2, 2], strides=[2, 2])


@recipe("GlobalAveragePool GlobalLpPool GlobalMaxPool", HALF_AND_SINGLE)
def global_pool(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.picture))
    yield node(ask, "7x7", ask.values(*ask.pick((1, 32), (8, 2048)), 7, 7))


@recipe("MaxUnpool", SINGLE)
def unpool(ask: Setting) -> Iterator[Case]:
    _, channels, height, width = ask.picture
    places = np.arange(channels * height * width).reshape(ask.picture)[..., ::2, 1::2].copy()
    yield node(ask, "", ask.values(*places.shape), places, kernel_shape=[2, 2], strides=[2, 2])


@recipe("Resize", [*HALF_AND_SINGLE, "uint8"])
def resize(ask: Setting) -> Iterator[Case]:
    def scaled(label: str, x: Array, scales: list[float], **attributes: Any) -> Case:
        return node(ask, label, x, None, Constant(np.array(scales, np.float32)), **attributes)

    features = ask.values(*ask.pick((1, 8, 6, 6), (1, 64, 56, 56)))
    photo = ask.values(1, 3, *ask.pick((24, 32), (720, 1280)))
    for mode in ("nearest", "linear", "cubic"):
        yield scaled(f"{mode} up", features, [1, 1, 2, 2], mode=mode)
        yield scaled(f"{mode} down", photo, [1, 1, 0.375, 0.375], mode=mode)
    yield scaled("antialias", photo, [1, 1, 0.375, 0.375], mode="linear", antialias=1)
    pixels = photo.transpose(0, 2, 3, 1).copy()
    yield scaled("colours last", pixels, [1, 0.375, 0.375, 1], mode="linear")
    volume = ask.values(1, *ask.pick((2, 4, 4, 4), (16, 16, 24, 24)))
    yield scaled("3-D", volume, [1, 1, 2, 2, 2], mode="linear")


@recipe("GridSample", ["float32", "float64"])
def grid_sample(ask: Setting) -> Iterator[Case]:
    grid = ask.values(1, *ask.picture[2:], 2, low=-1.05, high=1.05)
    for mode in ("nearest", "linear", "cubic"):
        yield node(ask, mode, ask.values(*ask.picture), grid, mode=mode)
    side = ask.pick(6, 40)
    grid = ask.values(1, side, side, side, 3, low=-1, high=1)
    yield node(ask, "3-D", ask.values(1, 4, side, side, side), grid)


@recipe("AffineGrid", SINGLE)
def affine_grid(ask: Setting) -> Iterator[Case]:
    side = ask.pick(16, 384)
    yield node(ask, "", ask.values(2, 2, 3), integers(2, 3, side, side))


def boxes(ask: Setting, count: int, side: float) -> Array:
    corners = ask.values(count, 2, low=0, high=side * 0.7)
    return np.hstack([corners, corners + ask.values(count, 2, low=side * 0.05, high=side * 0.3)])


@recipe("RoiAlign MaxRoiPool", SINGLE)
def regions(ask: Setting) -> Iterator[Case]:
    channels, side, count = ask.pick((8, 16, 2), (256, 50, 100))
    x, corners = ask.values(1, channels, side, side), boxes(ask, count, side)
    if ask.op == "MaxRoiPool":
        yield node(ask, "", x, np.pad(corners, [(0, 0), (1, 0)]), pooled_shape=[7, 7])
        return
    for ratio in (0, 2):
        inputs = x, corners, ask.indices(1, count)
        label = f"sampling {ratio}"
        yield node(ask, label, *inputs, output_height=7, output_width=7, sampling_ratio=ratio)


@recipe("NonMaxSuppression", SINGLE)
def suppression(ask: Setting) -> Iterator[Case]:
    count = ask.pick(100, 5000)
    for label, classes, least in (("one class", 1, 0), ("80 classes", 80, 0.95)):
        scores = ask.values(1, classes, count, low=0, high=1)
        limits = integers(1000), scalar(0.5, ask.type), scalar(least, ask.type)
        yield node(ask, label, boxes(ask, count, 640)[None], scores, *limits)


@recipe("Col2Im", SINGLE)
def fold(ask: Setting) -> Iterator[Case]:
    channels, side = ask.pick((2, 8), (32, 56))
    columns = ask.values(1, channels * 9, side * side)
    yield node(ask, "", columns, integers(side, side), integers(3, 3), pads=[1] * 4)


@recipe("DeformConv", SINGLE)
def deformable(ask: Setting) -> Iterator[Case]:
    channels, side = ask.pick((4, 8), (64, 40))
    filters = Constant(ask.values(channels, channels, 3, 3))
    x, offsets = ask.values(1, channels, side, side), ask.values(1, 18, side, side)
    yield node(ask, "", x, filters, offsets, pads=[1] * 4)
