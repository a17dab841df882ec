"""Element-wise operators, casts and quantisation."""

from collections.abc import Iterator

import numpy as np

from bench.operators.recipe import (
    ALL_TYPES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    SINGLE,
    Case,
    Constant,
    Input,
    Setting,
    element_type,
    node,
    recipe,
    scalar,
)

DOMAINS = {
    "Acos": (-1, 1),
    "Acosh": (1, 9),
    "Asin": (-1, 1),
    "Atanh": (-0.99, 0.99),
    "Log": (0.01, 9),
    "Log1p": (-0.9, 9),
    "Reciprocal": (0.1, 9),
    "Sqrt": (0, 9),
    "Tan": (-1.5, 1.5),
}


@recipe(
    "Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid "
    "HardSwish IsInf IsNaN LeakyRelu Log Log1p Mish Reciprocal Round Selu Shrink Sigmoid Sin Sinh "
    "Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu com.microsoft.FastGelu "
    "com.microsoft.Gelu com.microsoft.QuickGelu",
    FLOATS,
)
@recipe("Abs Neg Relu Sign", NUMBERS)
@recipe("BitwiseNot", INTEGERS)
@recipe("Not", ["bool"])
def unary(ask: Setting) -> Iterator[Case]:
    low, high = DOMAINS.get(ask.op, (-3, 3))
    yield node(ask, "", ask.values(*ask.cube, low=low, high=high))


@recipe("Add Div Greater Mul Sub", NUMBERS)
@recipe("Equal", ALL_TYPES)
@recipe("And", ["bool"])
@recipe("PRelu", FLOATS)
def broadcasting(ask: Setting) -> Iterator[Case]:
    batch, rows, columns = ask.cube
    shapes = {"same": ask.cube, "scalar": (), "row": (columns,), "column": (batch, rows, 1)}
    for label, shape in shapes.items():
        yield node(ask, label, ask.values(*ask.cube), ask.values(*shape, low=0.1))
    if ask.op in ("Add", "Equal"):
        yield node(ask, "outer", ask.values(batch, rows, 1), ask.values(columns))
    if ask.op == "Mul":
        yield node(ask, "last axis of 3", ask.values(rows, columns, 3), ask.values(3))


@recipe("GreaterOrEqual Less LessOrEqual Max Min", NUMBERS)
@recipe("BitwiseAnd BitwiseOr BitwiseXor", INTEGERS)
@recipe("Or Xor", ["bool"])
def binary(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube), ask.values(*ask.cube))


@recipe("Mean Sum", FLOATS)
def variadic(ask: Setting) -> Iterator[Case]:
    yield node(ask, "of 3", *(ask.values(*ask.cube) for _ in range(3)))


@recipe("Mod", NUMBERS)
def remainder(ask: Setting) -> Iterator[Case]:
    fmod = int(ask.type in FLOATS)
    yield node(ask, "same", ask.values(*ask.cube), ask.values(*ask.cube, low=0.1), fmod=fmod)
    yield node(ask, "constant", ask.values(*ask.cube), scalar(7, ask.type), fmod=fmod)


@recipe("Pow", [*FLOATS, "int64"])
def power(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube, low=0.1)
    yield node(ask, "square", x, scalar(2, ask.type))
    if ask.type in FLOATS:
        yield node(ask, "constant", x, scalar(0.3, ask.type))
        yield node(ask, "same", x, ask.values(*ask.cube))


@recipe("BitShift", ["uint8", "uint32"])
def shift(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube), scalar(2, ask.type), direction="RIGHT")


@recipe("Clip", NUMBERS)
def clip(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube), scalar(1, ask.type), scalar(2, ask.type))


@recipe("Where", ALL_TYPES)
def where(ask: Setting) -> Iterator[Case]:
    x = ask.values(*ask.cube)
    yield node(ask, "same", ask.values(*ask.cube, type="bool"), x, ask.values(*ask.cube))
    yield node(ask, "mask", ask.values(*ask.cube[1:], type="bool"), x, Constant(ask.values()))


@recipe("com.microsoft.BiasGelu", SINGLE)
def with_bias(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube), Constant(ask.values(ask.cube[-1])))


@recipe("Cast", ALL_TYPES)
def cast(ask: Setting) -> Iterator[Case]:
    if ask.type == "string":
        numbers = ask.values(*ask.cube, type="int64")
        yield node(ask, "to int64", numbers.astype(str).astype(object), to=element_type(numbers))
        yield node(ask, "from int64", numbers, to=element_type(ask.values()))
        return
    targets = ALL_TYPES[:-1] if ask.type == "float32" else ("float32", "int64", "int32")
    for target in targets:
        if target != ask.type:
            to = element_type(np.empty(0, target))
            yield node(ask, f"to {target}", ask.values(*ask.cube, low=0), to=to)


@recipe("QuantizeLinear DequantizeLinear", ["uint8", "int8"])
def quantize(ask: Setting) -> Iterator[Case]:
    batch, rows, columns = ask.cube
    x = ask.values(*ask.cube, type="float32" if ask.op == "QuantizeLinear" else ask.type)
    forms: dict[str, tuple[tuple[int, ...], dict[str, int]]] = {
        "whole": ((), {}),
        "outer axis": ((rows,), {"axis": 1}),
        "inner axis": ((columns,), {"axis": 2}),
        "blocks": ((batch, rows, columns // 32), {"axis": 2, "block_size": 32}),
    }
    for label, (shape, attributes) in forms.items():
        scale = Constant(ask.values(*shape, low=0.03, high=0.06, type="float32"))
        zero_point = Constant(ask.values(*shape, low=0, high=1))
        yield node(ask, label, x, scale, zero_point, outputs=1, **attributes)


@recipe("DynamicQuantizeLinear", SINGLE)
def quantize_dynamically(ask: Setting) -> Iterator[Case]:
    yield node(ask, "", ask.values(*ask.cube), outputs=3)


@recipe("com.microsoft.QLinearAdd com.microsoft.QLinearMul", ["uint8"])
@recipe("com.microsoft.QLinearLeakyRelu com.microsoft.QLinearSigmoid", ["uint8"])
def quantized(ask: Setting) -> Iterator[Case]:
    levels = scalar(0.03, "float32"), scalar(40, ask.type)
    second: list[Input] = (
        [ask.values(*ask.cube), *levels] if ask.op.endswith(("Add", "Mul")) else []
    )
    yield node(ask, "", ask.values(*ask.cube), *levels, *second, *levels)
