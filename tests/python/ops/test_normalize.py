"""Normalisations, and the fused layers that ONNX Runtime's transformer optimiser writes."""

import numpy as np
import pytest

from helpers import noise, run_reference
from one_node import OneNode


def weights(count, *shape):
    """Distinct positive arrays, fit to be variances too."""
    return [np.abs(noise(*shape, seed=seed)) + np.float32(0.1) for seed in range(1, count + 1)]


@pytest.mark.parametrize("shape", [(4,), (3, 4), (3, 1), (2, 1, 4), ()])
def test_layer_norm_weights_broadcast(shape):
    OneNode("LayerNormalization", noise(2, 3, 4), *weights(2, *shape), axis=1, outputs=3).check(
        run_reference
    )
    OneNode("RMSNormalization", noise(2, 3, 4), *weights(1, *shape), opset=23).check(run_reference)


def test_layer_norm_bias_may_be_absent_or_empty():
    x, scale = noise(3, 8), noise(8)
    expected = OneNode("LayerNormalization", x, scale, np.zeros(8, np.float32)).result()
    for bias in (None, np.float32([])):
        OneNode("LayerNormalization", x, scale, bias).gives(expected)


def test_a_large_mean_does_not_swamp_the_variance():
    x = np.float32([[9999, 10001] * 8])
    expected = np.float32([[-1, 1] * 8])
    OneNode("LayerNormalization", x, np.ones(16, np.float32)).gives(expected, tolerance=1e-4)
    OneNode("MeanVarianceNormalization", x, axes=[1]).gives(expected)


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 5), (2, 3, 2, 4, 3)])
def test_batch_norm_of_any_rank(shape):
    inputs = [noise(*shape), *weights(4, 3)]
    OneNode("BatchNormalization", *inputs, epsilon=0.1).check()
    OneNode("BatchNormalization", *inputs, training_mode=1, momentum=0.7, outputs=3).check()


def test_batch_norm_that_is_not_spatial():
    OneNode("BatchNormalization", noise(2, 3, 4), *weights(4, 3, 4), spatial=0, opset=7).check()


def test_group_norm_weights_were_per_group_in_opset_18():
    x, per_group = noise(2, 6, 5), weights(2, 2)
    current = OneNode("GroupNormalization", x, *np.repeat(per_group, 3, 1), num_groups=2)
    current.check(run_reference)
    OneNode("GroupNormalization", x, *per_group, num_groups=2, opset=18).gives(current.result())


@pytest.mark.parametrize("size", [1, 2, 3, 4, 9])
def test_lrn_windows(size):
    x = noise(2, 5, 3)
    padded = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), (0, 0)])
    sums = sum(padded[:, i : i + 5] for i in range(size))
    OneNode("LRN", x, size=size, alpha=0.5).gives(x / (1 + 0.5 / size * sums) ** 0.75)


@pytest.mark.parametrize("p", [1, 2])
def test_lp_norm_of_negative_numbers_and_zeros(p):
    x = noise(3, 4, 2) * np.float32([0, 1])
    OneNode("LpNormalization", x, p=p, axis=1).check()


@pytest.mark.parametrize("shape", [(0, 4, 4), (2, 4, 0)])
def test_empty_tensors(shape):
    x = noise(*shape)
    OneNode("LayerNormalization", x, noise(shape[-1])).gives(x)
    OneNode("InstanceNormalization", x, *weights(2, 4)).gives(x)
    OneNode("GroupNormalization", x, *weights(2, 4), num_groups=2).gives(x)
    OneNode("BatchNormalization", x, *weights(4, 4)).gives(x)
    OneNode("LRN", x, size=3).gives(x)


@pytest.mark.parametrize(
    ("name", "biases", "attributes"),
    [
        ("Gelu", 0, {}),
        ("BiasGelu", 1, {}),
        ("FastGelu", 0, {}),
        ("FastGelu", 1, {}),
        ("QuickGelu", 0, {}),
        ("QuickGelu", 0, {"alpha": 1.0}),
    ],
)
def test_gelu_variants(name, biases, attributes):
    OneNode(f"com.microsoft.{name}", noise(2, 3, 8) * 3, *weights(biases, 8), **attributes).check()


def test_simplified_layer_norm():
    OneNode("SimplifiedLayerNormalization", noise(2, 3, 8) / 100, noise(8)).check()
    OneNode(
        "SimplifiedLayerNormalization", noise(2, 3, 8), noise(3, 8), axis=1, epsilon=0.5
    ).check()


@pytest.mark.parametrize("skip_shape", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize("outputs", [["y"], ["y", "", "", "sum"]])
@pytest.mark.parametrize(
    ("name", "count"), [("Skip", 1), ("Skip", 3), ("SkipSimplified", 1), ("SkipSimplified", 2)]
)
def test_skip_layer_norms(name, count, outputs, skip_shape):
    inputs = [noise(2, 3, 8), noise(*skip_shape, seed=9), *weights(count, 8)]
    OneNode(
        f"com.microsoft.{name}LayerNormalization", *inputs, outputs=outputs, epsilon=0.1
    ).check()


@pytest.mark.parametrize("segmented", [False, True])
@pytest.mark.parametrize("mask", [None, np.int32([[1, 1, 1], [1, 0, 0]])])
@pytest.mark.parametrize("positions", [None, np.int32([[4, 0, 2]])])
def test_embed_layer_norm(segmented, mask, positions):
    words = np.int32([[3, 0, 6], [1, 1, 5]])
    segments, segment_table = (words % 2, noise(2, 8)) if segmented else (None, None)
    tables = [noise(7, 8), noise(5, 8), segment_table]
    inputs = [words, segments, *tables, *weights(2, 8), mask, positions]
    OneNode("com.microsoft.EmbedLayerNormalization", *inputs, outputs=3).check()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (OneNode("LayerNormalization", noise(2, 3), noise(4)), r"scale has shape \[4\]"),
        (OneNode("LayerNormalization", noise(3), noise(3), noise(2, 3)), "bias has shape"),
        (OneNode("InstanceNormalization", noise(3), noise(3), noise(3)), "expected rank 2"),
        (OneNode("InstanceNormalization", noise(1, 3, 2), noise(3), noise(2)), "3 elements"),
        (OneNode("BatchNormalization", noise(1, 3), *weights(3, 3), noise(2)), "3 elements"),
        (OneNode("GroupNormalization", noise(1, 3), *weights(2, 3), num_groups=2), "2 groups"),
        (OneNode("GroupNormalization", noise(1, 3), *weights(2, 3), num_groups=0), "0 groups"),
        (OneNode("MeanVarianceNormalization", noise(2, 3)), "axis 2 is out of range"),
        (OneNode("LpNormalization", noise(2), p=3), "expected 1 or 2"),
        (OneNode("LRN", noise(1, 2, 2), size=0), "'size' must be 1 or more"),
        (OneNode("com.microsoft.EmbedLayerNormalization", np.int32([[0]])), "input 2 is required"),
    ],
)
def test_mistakes_are_named(case, message):
    case.fails(message)
