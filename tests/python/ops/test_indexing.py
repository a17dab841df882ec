"""Gathers, scatters and pads at sizes that threads share, against NumPy."""

import numpy as np
import pytest

from helpers import noise
from one_node import OneNode, ints

RANDOM = np.random.default_rng(0)
SHAPES = [(70_000,), (3, 9000), (900, 70), (5, 1, 300, 33), (40, 500, 2)]
TYPES = [np.uint8, np.int16, np.float32, np.int64]


def values(shape, dtype):
    return (noise(*shape) * 20).astype(np.int64).astype(dtype)


def every_axis():
    cases = [(shape, axis) for shape in SHAPES for axis in range(len(shape))]
    return [(*case, TYPES[i % 4], [np.int64, np.int32][i % 3 == 0]) for i, case in enumerate(cases)]


def any_indices(length, shape, dtype=np.int64):
    return RANDOM.integers(-length, length, shape).astype(dtype)


@pytest.mark.parametrize(("shape", "axis", "dtype", "index_type"), every_axis())
def test_gathers(shape, axis, dtype, index_type):
    x = values(shape, dtype)
    indices = any_indices(shape[axis], shape, index_type)
    OneNode("GatherElements", x, indices, axis=axis).gives(np.take_along_axis(x, indices, axis))
    listed = indices.ravel()[: shape[axis] + 3]
    OneNode("Gather", x, listed, axis=axis).gives(np.take(x, listed, axis))


@pytest.mark.parametrize(("shape", "axis", "dtype", "index_type"), every_axis())
def test_repeated_indices_are_applied_in_order(shape, axis, dtype, index_type):
    x, updates = values(shape, dtype), values(shape, dtype)[::-1].copy()
    indices = any_indices(shape[axis], shape, index_type)
    places = list(np.indices(shape))
    places[axis] = indices
    replaced, added = x.copy(), x.copy()
    replaced[tuple(places)] = updates
    np.add.at(added, tuple(places), updates)
    OneNode("ScatterElements", x, indices, updates, axis=axis).gives(replaced)
    OneNode("ScatterElements", x, indices, updates, axis=axis, reduction="add").gives(added)


@pytest.mark.parametrize("length", [1, 5, 200])
@pytest.mark.parametrize("dtype", TYPES)
def test_slices_at_points(length, dtype):
    x, updates = values((30, 20, length), dtype), values((9000, length), dtype)
    points = np.stack([any_indices(30, 9000), any_indices(20, 9000)], axis=1)
    replaced, added = x.copy(), x.copy()
    replaced[tuple(points.T)] = updates
    np.add.at(added, tuple(points.T), updates)
    OneNode("ScatterND", x, points, updates).gives(replaced)
    OneNode("ScatterND", x, points, updates, reduction="add").gives(added)
    OneNode("GatherND", x, points).gives(x[tuple(points.T)])
    batched = points[:, 1].reshape(30, -1, 1)
    OneNode("GatherND", x, batched, batch_dims=1).gives(x[np.arange(30)[:, None], batched[..., 0]])


@pytest.mark.parametrize("index_type", [np.int64, np.int32])
def test_the_first_bad_index_is_named_whichever_thread_meets_it(index_type):
    x, indices = noise(300, 200), np.zeros((300, 200), index_type)
    indices[170, 5], indices[299, 199] = -301, 1000
    message = "index -301 is out of range for a length of 300"
    OneNode("GatherElements", x, indices).fails(message)
    OneNode("ScatterElements", x, indices, x).fails(message)
    OneNode("Gather", x[:, 0].copy(), indices).fails(message)
    OneNode("GatherND", x[:, 0].copy(), indices[..., None]).fails(message)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("dtype", TYPES)
def test_pads(mode, dtype):
    x = values((3, 40, 30, 21), dtype)
    for most in (2, 3, 12, 30):
        widths = RANDOM.integers(0, most, (4, 2)) * RANDOM.integers(0, 2, (4, 1))
        OneNode("Pad", x, ints(*widths.T.ravel()), mode=mode).gives(np.pad(x, widths, mode))


@pytest.mark.parametrize("dtype", [*TYPES, bool, np.float16, np.float64, np.complex64])
@pytest.mark.parametrize("share", [0, 0.002, 0.5, 1])
def test_nonzeros(dtype, share):
    x = np.where(RANDOM.random((7, 90, 101)) < share, 1, -0.0).astype(dtype)
    if dtype is np.int64:
        x <<= 40
    OneNode("NonZero", x).gives(np.array(np.nonzero(x)))
    OneNode("Compress", x, x.ravel() != 0).gives(x[x != 0])
