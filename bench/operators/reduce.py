"""Reductions, scans, sorting, normalisations, signals and random numbers."""

from collections.abc import Iterator

import numpy as np

from bench.operators.recipe import (
    FLOATS,
    NUMBERS,
    SINGLE,
    Case,
    Constant,
    Setting,
    integers,
    node,
    recipe,
    scalar,
)

AXES = {"inner": 2, "middle": 1, "outer": 0}
WIDE_NUMBERS = (*FLOATS, "int64", "int32")


@recipe("ReduceMax ReduceMin", [*NUMBERS, "bool"])
@recipe("ReduceMean ReduceSum", WIDE_NUMBERS)
@recipe("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceProd ReduceSumSquare", FLOATS)
def reduction(ask: Setting) -> Iterator[Case]:
    low, high = {"ReduceLogSum": (0.1, 1), "ReduceProd": (0.99, 1.01)}.get(ask.op, (-1, 1))
    x = ask.values(*ask.cube, low=low, high=high)
    for label, axis in AXES.items():
        yield node(ask, label, x, integers(axis))
    if ask.type != "float16" and ask.op != "ReduceProd":  # whose results would overflow
        yield node(ask, "all", x)
    if ask.op in ("ReduceMax", "ReduceSum"):
        yield node(ask, "last axis of 4", x.reshape(-1, 4), integers(1))


@recipe("ArgMax ArgMin", NUMBERS)
@recipe("Hardmax LogSoftmax LpNormalization Softmax", FLOATS)
def along_an_axis(ask: Setting) -> Iterator[Case]:
    for label, axis in AXES.items():
        yield node(ask, label, ask.values(*ask.cube), axis=axis)
    if ask.op in ("ArgMax", "Softmax"):
        yield node(ask, "one row", ask.values(1, ask.pick(1000, 150_000)), axis=1)


@recipe("CumSum", WIDE_NUMBERS)
@recipe("CumProd", FLOATS)
def scan(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube, low=0.99, high=1.01)
    for label, axis in AXES.items():
        yield node(ask, label, x, scalar(axis, "int64"))


@recipe("LogCumSumExp", FLOATS)
def logarithmic_scan(ask: Setting) -> Iterator[Case]:
    for label, axis in AXES.items():
        yield node(ask, label, ask.values(*ask.cube), axis=axis)


@recipe("TopK", WIDE_NUMBERS)
def top(ask: Setting) -> Iterator[Case]:
    x, row = ask.values(*ask.cube), ask.values(1, ask.pick(1000, 150_000))
    yield node(ask, "5, inner", x, integers(5), outputs=2)
    yield node(ask, "5, middle", x, integers(5), outputs=2, axis=1)
    yield node(ask, "sort rows", x[0], integers(x.shape[-1]), outputs=2)
    yield node(ask, "of one row", row, integers(ask.pick(50, 1000)), outputs=2)


@recipe("Unique", ["float32", "int64", "string"])
def unique(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(ask.pick(100, 30_000), low=-100, high=100), outputs=4)


@recipe("LayerNormalization RMSNormalization", FLOATS)
def layer_norm(ask: Setting) -> Iterator[Case]:
    weights = [Constant(ask.values(ask.cube[-1])) for _ in range(1 + ask.op.startswith("Layer"))]
    yield node(ask, "", ask.values(*ask.cube), *weights)


@recipe("com.microsoft.SkipLayerNormalization", SINGLE)
@recipe("com.microsoft.SkipSimplifiedLayerNormalization", SINGLE)
def skip_norm(ask: Setting) -> Iterator[Case]:
    scale = Constant(ask.values(ask.cube[-1]))
    yield node(ask, "", ask.values(*ask.cube), ask.values(*ask.cube), scale, epsilon=1e-5)


@recipe("BatchNormalization GroupNormalization InstanceNormalization", FLOATS)
def channel_norm(ask: Setting) -> Iterator[Case]:
    count = 4 if ask.op == "BatchNormalization" else 2
    weights = [Constant(ask.values(ask.picture[1], low=0.5)) for _ in range(count)]
    groups = {"num_groups": 4} if ask.op == "GroupNormalization" else {}
    yield node(ask, "", ask.values(*ask.picture), *weights, outputs=1, **groups)


@recipe("MeanVarianceNormalization", SINGLE)
def standardize(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.picture))


@recipe("LRN", SINGLE)
def local_norm(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.picture), size=5)


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", SINGLE)
def loss(ask: Setting) -> Iterator[Case]:
    rows, classes = ask.pick((32, 10), (1024, 1000))
    yield node(ask, "", ask.values(rows, classes), ask.indices(classes, rows))


@recipe("Det", ["float32", "float64"])
def determinant(ask: Setting) -> Iterator[Case]:
    side = ask.pick(8, 128)
    yield node(ask, "3 by 3", ask.values(ask.pick(16, 20_000), 3, 3))
    yield node(ask, "one", ask.values(side, side) / side + np.eye(side, dtype=ask.type))


@recipe("DFT", ["float32", "float64"])
def fourier(ask: Setting) -> Iterator[Case]:
    rows = ask.pick(1, 200)
    yield node(ask, "complex 512", ask.values(rows, 512, 2))
    yield node(ask, "real 400", ask.values(rows, 400, 1), onesided=1)


@recipe("STFT", ["float32", "float64"])
def short_time_fourier(ask: Setting) -> Iterator[Case]:
    wave = ask.values(1, ask.pick(1600, 32_000), 1)
    for length in (400, 512):
        window = Constant(np.hanning(length).astype(ask.type))
        yield node(ask, f"{length}", wave, scalar(160, "int64"), window)


@recipe("BlackmanWindow HammingWindow HannWindow", SINGLE)
def window(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", np.array(ask.pick(400, 8192), np.int64))


@recipe("MelWeightMatrix", SINGLE)
def mel_weights(ask: Setting) -> Iterator[Case]:
    sizes = [np.array(each, np.int64) for each in (*ask.pick((8, 64), (80, 2048)), 16_000)]
    yield node(ask, "", *sizes, np.array(0, ask.type), np.array(8000, ask.type))


@recipe("Bernoulli RandomNormalLike RandomUniformLike", SINGLE, is_random=True)
def random_like(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube, low=0, high=1))


@recipe("RandomNormal RandomUniform", SINGLE, is_random=True)
def random(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", shape=ask.cube)


@recipe("Multinomial", SINGLE, is_random=True)
def multinomial(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.pick((1, 100), (8, 50_000))))


@recipe("Dropout", SINGLE, is_random=True)
def dropout(ask: Setting) -> Iterator[Case]:
    yield node(ask, "training", ask.values(*ask.cube), scalar(0.1, ask.type), scalar(1, "bool"))
