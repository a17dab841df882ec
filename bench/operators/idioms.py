"""Short graphs that exporters write for one step of a model, and control flow."""

from collections.abc import Iterator

import numpy as np

from bench.operators.recipe import SINGLE, Case, Setting, graph, integers, recipe, scalar


@recipe("idioms", ["float32", "float16"])
def idioms(ask: Setting) -> Iterator[Case]:
    x, other = ask.values(*ask.cube), ask.values(*ask.cube)
    row, last = ask.values(ask.cube[-1], low=0.5), integers(-1)
    two = scalar(2, ask.type)
    yield graph("normalise", "a = Sub(x, row)\ny = Div(a, row)", x=x, row=row)
    yield graph(
        "snake",
        "a = Mul(x, row)\nb = Sin(a)\nc = Pow(b, two)\nd = Div(c, row)\ny = Add(x, d)",
        x=x,
        row=row,
        two=two,
    )
    yield graph("gate", "a = Tanh(x)\nb = Sigmoid(other)\ny = Mul(a, b)", x=x, other=other)
    yield graph("replace NaN", "a = IsNaN(x)\ny = Where(a, two, x)", x=x, two=two)
    yield graph(
        "squared distance",
        "a = Sub(x, other)\nb = Mul(a, a)\ny = ReduceSum(b, last)",
        x=x,
        other=other,
        last=last,
    )
    yield graph(
        "unit length",
        "a = ReduceL2(x, last)\nb = Max(a, two)\ny = Div(x, b)",
        x=x,
        last=last,
        two=two,
    )
    yield graph(
        "masked mean",
        "a = CastLike(mask, x)\nb = Mul(x, a)\ny = ReduceMean(b, middle)",
        x=x,
        mask=ask.indices(2, *ask.cube[:2], 1),
        middle=integers(1),
    )
    yield graph(
        "pixels to planes",
        "a = CastLike(pixels, two)\nb = Div(a, two)\ny = Transpose<perm = [2, 0, 1]>(b)",
        pixels=ask.values(*ask.pick((16, 16), (480, 640)), 3, type="uint8"),
        two=two,
    )


LOOP = """
y = Loop<body = turn (int64 i, bool on, float[N] sum) => (bool again, float[N] next) {
    again = Identity(on)
    next = Add(sum, x)
}>(turns, "", x)
"""

LIST_IN_A_LOOP = """
none = SequenceEmpty()
all = Loop<body = turn (int64 i, bool on, seq(float) list) => (bool again, seq(float) longer) {
    again = Identity(on)
    item = Neg(x)
    longer = SequenceInsert(list, item)
}>(turns, "", none)
y = ConcatFromSequence<axis = 0>(all)
"""

SCAN = """
y_sum, y_all = Scan<num_scan_inputs = 1, body = turn (float[N] sum, float[N] row)
                    => (float[N] next, float[N] out) {
    next = Add(sum, row)
    out = Relu(next)
}>(x, rows)
"""

IF = """
y = If<then_branch = yes () => (float[N] a) { a = Neg(x) },
       else_branch = no () => (float[N] b) { b = Abs(x) }>(condition)
"""


@recipe("Loop", SINGLE)
def loop(ask: Setting) -> Iterator[Case]:
    x, turns = ask.values(256), np.array(ask.pick(10, 2000), np.int64)
    yield graph("sum", LOOP, x=x, turns=turns)
    yield graph("list", LIST_IN_A_LOOP, x=x, turns=turns)


@recipe("Scan", SINGLE)
def scan(ask: Setting) -> Iterator[Case]:
    yield graph("", SCAN, x=ask.values(256), rows=ask.values(ask.pick(10, 2000), 256))


@recipe("If", SINGLE)
def branch(ask: Setting) -> Iterator[Case]:
    yield graph("", IF, x=ask.values(*ask.cube).ravel(), condition=np.array(True))
