"""Paired products are as right as the plain tile, which multiplies weights that are an input."""

from pathlib import Path

import numpy as np
import pytest

from helpers import make_model, node, open_heft

# These have weights of 16 bits, which are paired as they are expanded.
EXPANDED = [(101, 700, 448), (270, 1201, 250)]
SHAPES = [(40, 768, 128), (33, 100, 100), (61, 1601, 96), *EXPANDED]


def both_ways(a, b):
    """The product with constant weights, which may be paired, and then the plain tile's."""
    product = [node("MatMul", ["a", "b"], ["y"])]
    constant = open_heft(make_model(product, {"a": a}, None, {"b": b}), force="simd")
    variable = open_heft(make_model(product, {"a": a, "b": b}), force="simd")
    return constant.run(None, {"a": a})[0], variable.run(None, {"a": a, "b": b})[0]


def powers(random, low, high, *shape):
    return 10.0 ** random.uniform(low, high, shape)


def unlike_features(r, a, b):
    scales = powers(r, -3.5, 3.5, len(b))
    return a * scales, b / scales[:, None]


def ignored_feature(r, a, b):
    a[:, 5], b[5] = 1e20, 0
    return a, b


def feature_that_some_columns_ignore(r, a, b):
    a[:, 7], b[7, ::3] = 1e7, 0
    return a, b


def blocks(r, a, b):
    half = len(b) // 2
    a[:, :half] *= 1e6
    b[:half, 70:] = 0
    return a, b


def one_large_weight(r, a, b):
    a[:, 3] = 0
    b[3] *= powers(r, 0, 7, b.shape[1])
    return a, b


KINDS = {
    "ordinary": lambda r, a, b: (a, b),
    "rectified": lambda r, a, b: (np.maximum(a, 0), b),
    "large means": lambda r, a, b: (a + 100, b),
    "large means on both sides": lambda r, a, b: (a + 100, b + 3),
    "heavy tails": lambda r, a, b: (r.standard_t(2, a.shape), r.standard_t(3, b.shape)),
    "unlike rows": lambda r, a, b: (a * powers(r, -25, 25, len(a), 1), b),
    "unlike columns": lambda r, a, b: (a, b * powers(r, -25, 25, b.shape[1])),
    "large features": lambda r, a, b: (a * np.where(r.random(len(b)) < 0.01, 100, 1), b),
    "unlike features": unlike_features,
    "sparse rows": lambda r, a, b: (a * (r.random(a.shape) < r.random((len(a), 1)) ** 3), b),
    "sparse weights": lambda r, a, b: (a, b * (r.random(b.shape) < 0.1)),
    "dead weights": lambda r, a, b: (a, b * np.where(r.random((len(b), 1)) < 0.3, 1e-9, 1)),
    "an ignored feature": ignored_feature,
    "a feature that some columns ignore": feature_that_some_columns_ignore,
    "blocks": blocks,
    "one large weight": one_large_weight,
}


def as_stored(b, shape):
    """Cuts the weights to bfloat16's digits, if the shape calls for it."""
    return (b.view(np.uint32) & 0xFFFF0000).view(np.float32) if shape in EXPANDED else b


def ordinary(shape, seed=0):
    rows, depth, columns = shape
    random = np.random.default_rng(seed)
    a = random.standard_normal((rows, depth), np.float32)
    return a, as_stored(random.standard_normal((depth, columns), np.float32), shape)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", KINDS)
def test_each_row_and_column_is_within_ten_times_the_plain_error(kind, shape):
    a, b = (np.float32(x) for x in KINDS[kind](np.random.default_rng(1), *ordinary(shape)))
    b = as_stored(b, shape)
    exact = a.astype(float) @ b.astype(float)
    paired, plain = (np.abs(y - exact) for y in both_ways(a, b))
    # Errors are counted in units of the terms, so that no large row or column hides another.
    sizes = np.sqrt(np.square(a, dtype=float) @ np.square(b, dtype=float)) + 1e-300
    for axis in (0, 1):
        errors = [np.linalg.norm(each / sizes, axis=axis) for each in (paired, plain)]
        assert np.all(errors[0] <= 10 * np.maximum(errors[1], np.median(errors[1])))


@pytest.mark.parametrize("shape", SHAPES)
def test_whole_numbers_selections_and_zeros_are_exact(shape):
    a, b = ordinary(shape)
    rows, depth, columns = shape
    picks = np.eye(depth, dtype=np.float32)
    with_zeros = b.copy()
    with_zeros[:, ::5] = 0
    whole = np.round(a * 20), np.round(b * 20)
    assert np.array_equal(both_ways(*whole)[0], whole[0].astype(float) @ whole[1])
    assert np.array_equal(both_ways(a, picks[:, :columns].copy())[0], a[:, :columns])
    assert np.array_equal(both_ways(picks[:rows], b)[0], b[:rows])
    assert not both_ways(a * 0, b)[0].any()
    assert not both_ways(a, with_zeros)[0][:, ::5].any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf, -3.4e38, 1e20])
def test_a_special_value_stays_in_its_row_or_column(shape, special):
    a, b = ordinary(shape)
    b /= 64
    clean, _ = both_ways(a, b)
    spoiled = a.copy()
    spoiled[[3, 17], [0, -1]] = special
    paired, plain = both_ways(spoiled, b)
    assert np.array_equal(np.delete(paired, [3, 17], 0), np.delete(clean, [3, 17], 0))
    np.testing.assert_allclose(paired[[3, 17]], plain[[3, 17]], rtol=1e-3)

    b[9, 70] = special / 8
    paired, plain = both_ways(a, as_stored(b, shape))
    np.testing.assert_allclose(paired[:, 70], plain[:, 70], rtol=1e-3)
    np.testing.assert_allclose(np.delete(paired, 70, 1), np.delete(clean, 70, 1), atol=1e-5)


@pytest.mark.parametrize("shape", [SHAPES[0], *EXPANDED])
def test_ordinary_weights_are_paired_where_that_pays(shape):
    processor = Path("/proc/cpuinfo").read_text()
    pairs = "AuthenticAMD" in processor and "avx512bw" in processor
    assert np.array_equal(*both_ways(*ordinary(shape))) != pairs
