"""The steps that can move into a graph, on the host, against NumPy and Pillow."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance

import heft
from heft import Pipeline
from helpers import assert_close

PICTURE = np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8)
MEAN, STD = np.float32([10, 20, 30]), np.float32([2, 3, 4])
LUMA = [0.299, 0.587, 0.114]


def apply(steps, x=PICTURE):
    (item,) = Pipeline.columns(x=[x]).map(steps)
    return item["x"]


def many(steps, x=PICTURE, count=400):
    (item,) = Pipeline.columns(x=[x]).repeat(count).map(steps).batch(count)
    return item["x"]


def chw(x):
    return x.transpose(2, 0, 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("rescale", lambda x: x / 255),
        ("rescale(2/255, shift=-1)", lambda x: x * 2 / 255 - 1),
        ("normalize(100)", lambda x: x - 100),
        ("normalize([10, 20, 30], std=4)", lambda x: (x - MEAN) / 4),
        ("normalize(5, (2, 3, 4))", lambda x: (x - 5) / STD),
        ("to_chw, normalize([10, 20, 30], [2, 3, 4])", lambda x: chw((x - MEAN) / STD)),
        ("cast(float32)", lambda x: x),
    ],
)
def test_arithmetic(steps, expected, dtype):
    assert_close(apply(steps, PICTURE.astype(dtype)), expected(PICTURE.astype(np.float32)), 1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("to_chw", chw),
        ("swap_channels", lambda x: x[..., ::-1]),
        ("random_flip(p=1)", np.fliplr),
        ("random_flip(vertical, 1)", np.flipud),
        ("random_flip(p=0)", lambda x: x),
        ("to_chw, swap_channels, random_flip(p=1)", lambda x: chw(x[:, ::-1, ::-1])),
        ("to_chw, random_flip(vertical, 1)", lambda x: chw(x[::-1])),
    ],
)
def test_arrangement(steps, expected, dtype):
    x = PICTURE.astype(dtype)
    assert_close(apply(steps, x), expected(x), 0)


@pytest.mark.parametrize("name", ["uint8", "int8", "int32"])
def test_a_cast_gives_the_nearest_integer_that_fits(name):
    x = np.array([0.5, 1.5, 2.6, -0.6, 300, -300, 1e12, -np.inf, np.nan])
    expected = np.nan_to_num(np.rint(x).clip(np.iinfo(name).min, np.iinfo(name).max))
    assert_close(apply(f"cast({name})", x), expected.astype(name))


def test_a_cast_keeps_what_it_can():
    large = np.array([2**62 + 1, -(2**63), 2**63 - 2])
    assert_close(apply("cast(int64)", large), large)
    assert_close(apply("cast(float16)", MEAN / 7), (MEAN / 7).astype(np.float16), 0)
    assert_close(apply("cast(float64)", MEAN / 7), (MEAN / 7).astype(np.float64), 0)


@pytest.mark.parametrize(
    ("before", "function"),
    [
        ("to_chw", lambda x: x[:, 1:5, 2:7]),
        ("to_chw", lambda x: x[:, 1:5, 2:7].astype(np.float64)),
        ("cast(uint8)", lambda x: chw(x[1:5, 2:7])),
    ],
)
def test_a_function_may_crop_or_transpose_a_picture(before, function):
    source = Pipeline.columns(x=[PICTURE]).map(before, function)
    (item,) = source.map(f"random_flip(p=1), normalize({MEAN.tolist()})")
    assert_close(item["x"], chw(PICTURE[1:5, 2:7][:, ::-1] - MEAN))


@pytest.mark.parametrize(("before", "high"), [("cast(float32)", 255), ("normalize(0, 2)", np.inf)])
def test_a_picture_that_a_function_crops_keeps_its_range(before, high):
    (item,) = Pipeline.columns(x=[PICTURE]).map(before, lambda x: x[2:], "random_color([3, 3])")
    assert_close(item["x"], (3 * apply(before)[2:]).clip(0, high))


def test_steps_after_a_batch_work_sample_by_sample():
    steps = "random_flip, random_color(0.3, 0.3), to_chw"
    source = Pipeline.columns(x=[PICTURE] * 5)
    assert_close(list(source.batch(3).map(steps)), list(source.map(steps).batch(3)), 0)


def test_flips_come_as_often_as_asked():
    flipped = (many("random_flip(p=0.25)") != PICTURE).any((1, 2, 3))
    assert 0.18 < flipped.mean() < 0.32


@pytest.mark.parametrize("factor", [0, 0.4, 1, 1.8])
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize(
    ("step", "enhancer"),
    [
        ("random_color(brightness={})", ImageEnhance.Brightness),
        ("random_color(contrast={})", ImageEnhance.Contrast),
        ("random_color(saturation={})", ImageEnhance.Color),
        ("random_sharpness({})", ImageEnhance.Sharpness),
    ],
)
def test_adjustments_agree_with_pillow(step, enhancer, mode, factor):
    """Pillow rounds what it blends with, by up to half a level, and truncates the result."""
    picture = Image.fromarray(PICTURE).convert(mode)
    actual = apply(step.format([factor, factor]), np.atleast_3d(picture))
    excess = actual - np.atleast_3d(enhancer(picture).enhance(factor))
    rounding = 0.5 * abs(1 - factor) + 0.01
    assert -rounding <= excess.min() and excess.max() <= 1 + rounding


def test_colour_adjustments_combine_and_are_clipped_once():
    x = PICTURE * 1.3
    x = x.mean((0, 1)) @ LUMA + 0.7 * (x - x.mean((0, 1)) @ LUMA)
    grey = (x @ LUMA)[..., None]
    axis, angle = np.ones(3) / np.sqrt(3), 2 * np.pi * 0.1
    along = (x @ axis)[..., None] * axis
    turned = along + (x - along) * np.cos(angle) + np.cross(axis, x) * np.sin(angle)
    expected = (grey + 1.6 * (turned - grey)).clip(0, 255).astype(np.float32)
    step = "random_color([1.3, 1.3], [0.7, 0.7], [1.6, 1.6], [0.1, 0.1])"
    assert_close(apply(step), expected)
    assert_close(apply(f"to_chw, {step}"), chw(expected))


def test_a_third_of_a_turn_makes_red_green():
    assert_close(apply("random_color(hue=[1/3, 1/3])"), np.roll(PICTURE, 1, 2).astype(np.float32))


def test_sharpness_is_the_same_with_channels_first():
    step = "random_sharpness([2, 2])"
    assert_close(apply(f"to_chw, {step}"), chw(apply(step)), 0)


@pytest.mark.parametrize(
    ("before", "x", "low", "high"),
    [
        ("cast(float32)", PICTURE, 0, 255),
        ("rescale", PICTURE, 0, 1),
        ("rescale(2/255, -1)", PICTURE, -1, 1),
        ("cast(float32)", PICTURE / 255, 0, 1),
        ("normalize(128, 64)", PICTURE, -np.inf, np.inf),
    ],
)
def test_clipping_follows_the_range(before, x, low, high):
    expected = (3 * apply(before, x)).clip(low, high)
    assert_close(apply(f"{before}, random_color([3, 3])", x), expected)


@pytest.mark.parametrize(
    ("amount", "low", "high"), [(0.2, 0.8, 1.2), (1.5, 0, 2.5), ([2, 3], 2, 3)]
)
def test_factors_cover_their_range(amount, low, high):
    factors = many(f"random_color({amount})", np.ones((1, 1, 1), np.uint8)).ravel()
    counts, _ = np.histogram(factors, 4, (low, high))
    assert counts.sum() == 400 and counts.min() > 70


@pytest.mark.parametrize(
    ("steps", "x", "message"),
    [
        ("to_chw", np.zeros((2, 2)), "height x width x channels"),
        ("to_chw, to_chw", PICTURE, "first already"),
        ("normalize([1, 2])", PICTURE, "mean has 2 numbers"),
        ("random_color(1)", np.zeros((2, 2, 4)), "1 or 3 channels"),
        ("random_sharpness(1)", np.zeros((2, 5, 3)), "3 x 3 pixels"),
    ],
)
def test_a_step_says_what_it_needs(steps, x, message):
    with pytest.raises(heft.Error, match=message):
        apply(steps, x)
