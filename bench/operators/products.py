"""Matrix products, convolutions, recurrences and attention."""

from collections.abc import Iterator
from typing import Any

from bench.operators.recipe import FLOATS, SINGLE, Case, Constant, Setting, node, recipe, scalar

HALF_AND_SINGLE = ("float32", "float16")


@recipe("MatMul", [*FLOATS, "int64", "int32"])
def matmul(ask: Setting) -> Iterator[Case]:
    rows, depth, columns = ask.pick((8, 32, 16), (128, 512, 512))
    x, weights = ask.values(rows, depth), ask.values(depth, columns)
    yield node(ask, "weights", x, Constant(weights))
    yield node(ask, "two inputs", x, weights)
    yield node(ask, "one row", x[:1], Constant(weights))
    yield node(ask, "one column", weights, ask.values(columns, 1))
    yield node(ask, "heads", ask.values(12, rows, 64), ask.values(12, 64, rows))
    yield node(ask, "4 by 4", *(ask.values(ask.pick(8, 10_000), 4, 4) for _ in range(2)))


@recipe("Gemm", FLOATS)
def gemm(ask: Setting) -> Iterator[Case]:
    rows, depth, columns = ask.pick((8, 32, 16), (128, 512, 512))
    weights, bias = Constant(ask.values(columns, depth)), Constant(ask.values(columns))
    yield node(ask, "", ask.values(rows, depth), weights, bias, transB=1)


@recipe("Einsum", ["float32", "float64"])
def einsum(ask: Setting) -> Iterator[Case]:
    length = ask.pick(4, 128)
    x, y = ask.values(length, 12, 64), ask.values(length, 12, 64)
    for equation in ("qhd,khd->hqk", "qhd,qhd->qh", "qhd,qhe->qde"):
        yield node(ask, equation, x, y, equation=equation)


@recipe("MatMulInteger QLinearMatMul", ["uint8"])
def integer_matmul(ask: Setting) -> Iterator[Case]:
    rows, depth, columns = ask.pick((8, 32, 16), (128, 512, 512))
    x, weights = ask.values(rows, depth), ask.values(depth, columns, type="int8")
    for label, second in {"weights": Constant(weights), "two inputs": weights}.items():
        yield node(ask, label, *with_levels(ask, x, second))


def with_levels(ask: Setting, x: Any, weights: Any) -> list[Any]:
    """The inputs of an integer product, or of a quantised one."""
    scale, zero, signed_zero = scalar(0.01, "float32"), scalar(45, "uint8"), scalar(0, "int8")
    if ask.op.endswith("Integer"):
        return [x, weights, zero]
    return [x, scale, zero, weights, scale, signed_zero, scalar(0.2, "float32"), zero]


@recipe("ConvInteger QLinearConv", ["uint8"])
def integer_conv(ask: Setting) -> Iterator[Case]:
    channels, side = ask.pick((8, 8), (64, 56))
    filters = Constant(ask.values(channels, channels, 3, 3, type="int8"))
    inputs = with_levels(ask, ask.values(1, channels, side, side), filters)
    yield node(ask, "", *inputs, pads=[1] * 4)


@recipe("Conv", HALF_AND_SINGLE)
def conv(ask: Setting) -> Iterator[Case]:
    channels, side = ask.pick((8, 12), (64, 56))

    def case(label: str, sides: list[int], taps: int, dilation: int = 1, **others: Any) -> Case:
        rank, inputs = len(sides), channels // others.get("group", 1)
        filters = Constant(ask.values(channels, inputs, *[taps] * rank) / 8)
        pads = [taps // 2 * dilation] * 2 * rank
        x = ask.values(1, channels, *sides)
        return node(ask, label, x, filters, pads=pads, dilations=[dilation] * rank, **others)

    yield case("1x1", [side, side], 1)
    yield case("3x3", [side, side], 3)
    yield case("3x3 by 2", [side, side], 3, strides=[2, 2])
    yield case("depthwise", [side, side], 3, group=channels)
    yield case("grouped", [side, side], 3, group=4)
    yield case("dilated", [side, side], 3, dilation=6)
    yield case("1-D, 11 taps", [side * side], 11, dilation=3)
    yield case("1-D depthwise", [side * side], 31, group=channels)
    yield case("3-D", [4, side // 2, side // 2], 3)
    x, filters = ask.values(1, channels, side, side), ask.values(channels, channels, 3, 3)
    yield node(ask, "two inputs", x, filters)


@recipe("ConvTranspose", HALF_AND_SINGLE)
def transposed_conv(ask: Setting) -> Iterator[Case]:
    channels, side = ask.pick((8, 6), (64, 28))
    forms = {
        "1-D": ([side * side], 16, 8),
        "2-D": ([side] * 2, 4, 2),
        "3-D": ([side // 2] * 3, 2, 2),
    }
    for label, (sides, taps, stride) in forms.items():
        filters = Constant(ask.values(channels, channels // 2, *[taps] * len(sides)))
        x = ask.values(1, channels, *sides)
        yield node(ask, label, x, filters, strides=[stride] * len(sides))


@recipe("GRU LSTM RNN", SINGLE)
def recurrence(ask: Setting) -> Iterator[Case]:
    steps, size = ask.pick((4, 16), (64, 256))
    gates = {"GRU": 3, "LSTM": 4, "RNN": 1}[ask.op]
    weights = [Constant(ask.values(1, gates * size, size) / size) for _ in range(2)]
    for batch in (1, 8):
        yield node(
            ask, f"batch {batch}", ask.values(steps, batch, size), *weights, hidden_size=size
        )


@recipe("Attention", HALF_AND_SINGLE)
def attention(ask: Setting) -> Iterator[Case]:
    heads, length = ask.pick((2, 8), (12, 256))
    query, *cache = (ask.values(1, heads, length, 64, low=-1, high=1) for _ in range(3))
    yield node(ask, "causal", query, *cache, is_causal=1)
    yield node(ask, "one query", query[:, :, :1].copy(), *cache)


@recipe("com.microsoft.MultiHeadAttention", SINGLE)
def multi_head_attention(ask: Setting) -> Iterator[Case]:
    heads, length = ask.pick((2, 8), (12, 256))
    inputs = (ask.values(1, length, heads * 64, low=-1, high=1) for _ in range(3))
    yield node(ask, "", *inputs, num_heads=heads)


@recipe("LinearAttention", SINGLE)
def linear_attention(ask: Setting) -> Iterator[Case]:
    heads, length, size = ask.pick((2, 1, 16), (16, 64, 64))
    inputs = (ask.values(1, length, heads * size, low=-1, high=1) for _ in range(3))
    yield node(
        ask, "", *inputs, outputs=2, q_num_heads=heads, kv_num_heads=heads, update_rule="linear"
    )


@recipe("CausalConvWithState", SINGLE)
def causal_conv(ask: Setting) -> Iterator[Case]:
    channels, length = ask.pick((256, 1), (2048, 128))
    weights = Constant(ask.values(channels, 1, 4))
    yield node(ask, "", ask.values(1, channels, length), weights, outputs=2, activation="silu")


@recipe("GroupedMatMul", SINGLE)
def experts(ask: Setting) -> Iterator[Case]:
    rows, size = ask.pick((2, 32), (32, 512))
    weights = Constant(ask.values(8, size, size))
    yield node(ask, "", ask.values(rows, size), weights, ask.indices(8, rows, 2))
