"""Makes a random valid graph from a seed.

A dimension is a number, or a letter for one that is free. Each step takes a tensor that the graph
already has and returns new ones, or None if that tensor does not suit it. Steps are continuous and
keep values moderate, so that rounding cannot grow into a visible difference.
"""

import math
import random
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

import patterns
from helpers import make_graph, node

LENGTHS = [1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 33]
MOST_ELEMENTS = 20_000
LONGEST_FREE = 6


class Tensor(NamedTuple):
    name: str
    shape: tuple

    @property
    def rank(self):
        return len(self.shape)


def count(shape):
    return math.prod(LONGEST_FREE if isinstance(dim, str) else dim for dim in shape)


def replaced(shape, axis, *dims):
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def broadcast(a, b):
    """The common shape, or None."""
    a, b = (1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b
    if all(x == y or 1 in (x, y) for x, y in zip(a, b, strict=True)):
        return tuple(y if x == 1 else x for x, y in zip(a, b, strict=True))
    return None


def is_solid(*dims):
    return all(isinstance(dim, int) and dim > 0 for dim in dims)


STEPS = []


def step(weight):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


class RandomGraph:
    def __init__(self, seed):
        self.g = patterns.Builder(seed)
        self.r = random.Random(seed)
        self.free = ["n", "s"] if self.chance(0.6) else []
        self.inputs = {}
        self.weights = {}
        shape = [self.length() for _ in range(self.r.choice([0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5]))]
        while count(shape) > MOST_ELEMENTS / 4:
            shape[self.r.randrange(len(shape))] = 2
        self.tensors = [self.input(tuple(shape))]
        wanted = self.r.randint(2, 14)
        while len(self.tensors) < wanted:
            self.grow()
        self.model = self.g.model(self.inputs, self.choose_outputs())
        self.has_empty = any(0 in each.shape for each in self.tensors)

    def grow(self):
        x = self.tensors[-1] if self.chance(0.75) else self.r.choice(self.tensors)
        before = len(self.g.nodes)
        result = self.r.choice(STEPS)(self, self.g, x)
        results = [result] if isinstance(result, Tensor) else result or []
        if results and all(
            each.rank <= 6 and count(each.shape) <= MOST_ELEMENTS for each in results
        ):
            self.tensors += results
        else:
            del self.g.nodes[before:]

    def choose_outputs(self):
        read = {name for each in self.g.nodes for name in each.input}
        names = [each.name for each in self.tensors[1:] if each.name not in read]
        names += [each.output[0] for each in self.g.nodes if self.chance(0.05)]
        names += [self.tensors[0].name] * self.chance(0.03)
        return list(dict.fromkeys([self.tensors[-1].name, *names]))

    def feeds(self):
        """Inputs with new values and, for free dimensions, new lengths."""
        lengths = {dim: self.r.choice([0, 1, 1, 2, 3, 4, LONGEST_FREE - 1]) for dim in self.free}
        lengths |= {f"{dim}+1": length + 1 for dim, length in lengths.items()}
        shapes = {
            name: [lengths.get(dim, dim) for dim in shape]
            for name, (_, shape) in self.inputs.items()
        }
        return {name: self.g.noise(*shape) for name, shape in shapes.items()}

    # ---- Choices ----

    def chance(self, probability):
        return self.r.random() < probability

    def length(self):
        if self.free and self.chance(0.3):
            return self.r.choice(self.free)
        return 0 if self.chance(0.01) else self.r.choice(LENGTHS)

    def axis(self, x):
        return self.r.randrange(x.rank)

    def spelled(self, axis, rank):
        return axis - rank * self.chance(0.5)

    def input(self, shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (np.float32, shape)
        return Tensor(name, shape)

    def weight(self, shape, terms):
        """Constant, and often shared with an earlier node."""
        if shape not in self.weights or self.chance(0.5):
            self.weights[shape] = self.g.constant(self.g.noise(*shape) / math.sqrt(max(terms, 1)))
        return self.weights[shape]

    def operand(self, shape):
        """A tensor of this shape: one of the graph's, a constant or a new input."""
        same = [each for each in self.tensors if each.shape == shape]
        if same and self.chance(0.6):
            return self.r.choice(same)
        if all(isinstance(dim, int) for dim in shape) and self.chance(0.7):
            return Tensor(self.weight(shape, 1), shape)
        return self.input(shape)

    def partner(self, x):
        """A tensor that broadcasts with x."""
        if self.chance(0.3):
            return self.operand(x.shape)
        if self.chance(0.3):
            known = [x, *self.tensors]
            return self.r.choice([t for t in known if broadcast(t.shape, x.shape) is not None])
        kept = self.r.choice([[], [1], [x.rank - 1], self.r.sample(range(x.rank), x.rank // 2)])
        shape = tuple(dim if axis in kept else 1 for axis, dim in enumerate(x.shape))
        if self.chance(0.1):
            return self.operand((self.r.choice([1, 2]), *shape))
        return self.operand(shape[self.r.randint(0, min(kept, default=x.rank) % (x.rank + 1)) :])

    # ---- Element-wise steps ----

    @step(3)
    def activation(self, g, x):
        return x._replace(name=self.r.choice(patterns.ACTIVATIONS)(g, x.name))

    @step(1)
    def unary(self, g, x):
        op_type = self.r.choice(["Neg", "Abs", "Erf", "Identity", "Elu", "Softsign", "Dropout"])
        return x._replace(name=g.add(op_type, x.name))

    @step(4)
    def binary(self, g, x):
        other = self.partner(x)
        op_type = self.r.choice(["Add"] * 4 + ["Mul", "Mul", "Sub", "Max", "Min", "Sum", "Div"])
        operands = [x.name, other.name]
        if op_type == "Div":
            operands[1] = g.Add(g.Abs(other.name), 1)
        elif op_type == "Mul" and other.name not in g.constants:
            operands[1] = g.Tanh(other.name)
        if op_type != "Div":
            self.r.shuffle(operands)
        return Tensor(g.add(op_type, *operands), broadcast(x.shape, other.shape))

    @step(1)
    def select(self, g, x):
        other, mask = self.partner(x), self.input(x.shape[self.r.randint(0, x.rank) :])
        name = g.Where(g.Less(mask.name, 0), x.name, other.name)
        return Tensor(name, broadcast(x.shape, other.shape))

    @step(1)
    def through_double(self, g, x):
        wide = g.Neg(g.Cast(x.name, to=TensorProto.DOUBLE))
        return x._replace(name=g.Cast(wide, to=TensorProto.FLOAT))

    @step(1)
    def through_integers(self, g, x):
        """The numbers come from an input, so that no earlier rounding moves one past a whole."""
        to = self.r.choice([TensorProto.INT32, TensorProto.INT64])
        source = self.input(x.shape[self.r.randint(0, x.rank) :])
        whole = g.Cast(g.Mul(source.name, 4), to=to)
        mixed = g.add(self.r.choice(["Mul", "Sub", "Max"]), whole, g.Abs(whole))
        chosen = g.Or(g.Equal(mixed, whole), g.Greater(source.name, 1))
        number = g.Div(g.Cast(g.Where(chosen, whole, mixed), to=TensorProto.FLOAT), 64)
        return x._replace(name=g.Add(x.name, number))

    @step(1)
    def two_results(self, g, x):
        other = self.partner(x)
        first = Tensor(g.Sin(g.Sub(x.name, other.name)), broadcast(x.shape, other.shape))
        return [first, first._replace(name=g.Mul(g.Cos(first.name), x.name))]

    @step(1)
    def reduced_whole(self, g, x):
        if x.rank == 0 or not is_solid(*x.shape):
            return None
        op_type = self.r.choice(["ReduceMean", "ReduceMax", "ReduceMin"])
        axes = list(range(self.r.randint(0, 1), x.rank)) or [0]
        name = g.add(op_type, g.Mul(g.Atan(x.name), x.name), axes, keepdims=0)
        return Tensor(name, x.shape[: axes[0]])

    @step(1)
    def branch(self, g, x):
        def body(op_type):
            name = f"inner{len(g.nodes)}{op_type}"
            return make_graph([node(op_type, [x.name], [name])], [], {name: (np.float32, None)})

        condition = g.Less(g.noise() if self.chance(0.3) else self.input(()).name, 0)
        return x._replace(name=g.If(condition, then_branch=body("Neg"), else_branch=body("Relu")))

    # ---- Views and copies ----

    @step(3)
    def transpose(self, g, x):
        if x.rank < 2:
            return None
        order = self.r.sample(range(x.rank), x.rank)
        return Tensor(g.Transpose(x.name, perm=order), tuple(x.shape[axis] for axis in order))

    @step(2)
    def reshape(self, g, x):
        if x.rank == 0:
            return None
        axis = self.axis(x)
        pair = x.shape[axis : axis + 2]
        if not is_solid(*pair):
            return None
        total = math.prod(pair)
        factor = self.r.choice([each for each in range(1, total + 1) if total % each == 0])
        middle = self.r.choice([[total], [factor, total // factor], [factor, 1, total // factor]])
        ends = g.Shape(x.name, end=axis), g.Shape(x.name, start=axis + 2)
        shape = (*x.shape[:axis], *middle, *x.shape[axis + 2 :])
        target = list(shape) if is_solid(*shape) else g.Concat(ends[0], middle, ends[1], axis=0)
        return Tensor(g.Reshape(x.name, target, allowzero=1), shape)

    @step(1)
    def squeeze(self, g, x):
        if 1 in x.shape and self.chance(0.7):
            axis = x.shape.index(1)
            return Tensor(g.Squeeze(x.name, [self.spelled(axis, x.rank)]), replaced(x.shape, axis))
        axis = self.r.randint(0, x.rank)
        shape = (*x.shape[:axis], 1, *x.shape[axis:])
        return Tensor(g.Unsqueeze(x.name, [self.spelled(axis, x.rank + 1)]), shape)

    @step(1)
    def expand(self, g, x):
        target = tuple(self.r.choice([1, 3]) if dim == 1 else 1 for dim in (1, *x.shape))
        return Tensor(g.Expand(x.name, list(target)), broadcast(x.shape, target))

    @step(2)
    def slice(self, g, x):
        if x.rank == 0:
            return None
        axis = self.axis(x)
        length = x.shape[axis]
        start, end, stride = -1, -(1 << 63), -1
        if is_solid(length):
            start, stride = self.r.randrange(length), self.r.choice([1, 1, 2, 3, -1, -2])
            end = self.r.choice(
                [self.r.randrange(length), *[(1 << 62) * (stride // abs(stride))] * 3]
            )
            length = len(range(length)[start:end:stride])
        name = g.Slice(x.name, [start], [end], [self.spelled(axis, x.rank)], [stride])
        return Tensor(name, replaced(x.shape, axis, length))

    @step(2)
    def split(self, g, x):
        if x.rank == 0 or not is_solid(x.shape[axis := self.axis(x)]):
            return None
        first = self.r.randint(1, x.shape[axis])
        lengths = [first, x.shape[axis] - first]
        names = g.Split(x.name, lengths, axis=self.spelled(axis, x.rank), outputs=2)
        parts = [Tensor(names[i], replaced(x.shape, axis, lengths[i])) for i in range(2)]
        return parts[::-1]

    @step(3)
    def concat(self, g, x):
        if x.rank == 0 or isinstance(x.shape[axis := self.axis(x)], str):
            return None
        lengths = [
            self.r.choice([x.shape[axis]] * 4 + [0, 1, 3]) for _ in range(self.r.randint(1, 2))
        ]
        parts = [x, *[self.operand(replaced(x.shape, axis, length)) for length in lengths]]
        self.r.shuffle(parts)
        name = g.Concat(*[each.name for each in parts], axis=self.spelled(axis, x.rank))
        return Tensor(name, replaced(x.shape, axis, x.shape[axis] + sum(lengths)))

    @step(1)
    def gather(self, g, x):
        if x.rank == 0 or not is_solid(length := x.shape[axis := self.axis(x)]):
            return None
        indices = g.random.integers(-length, length, self.r.choice([(), (3,), (2, 2)]))
        name = g.Gather(x.name, np.asarray(indices), axis=axis)
        return Tensor(name, replaced(x.shape, axis, *np.shape(indices)))

    @step(1)
    def pad(self, g, x):
        if x.rank == 0:
            return None
        axes = range(2 if x.rank > 2 and self.chance(0.8) else 0, x.rank)
        pads = [
            self.r.randint(0, 2) if axis in axes and is_solid(x.shape[axis]) else 0
            for axis in [*range(x.rank)] * 2
        ]
        shape = tuple(
            dim + pads[axis] + pads[axis + x.rank] if is_solid(dim) else dim
            for axis, dim in enumerate(x.shape)
        )
        return Tensor(g.Pad(x.name, pads, self.r.choice(["", 0, 1.5])), shape)

    # ---- Reductions and norms ----

    @step(2)
    def reduce(self, g, x):
        op_type = self.r.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"])
        axes = [axis for axis in range(x.rank) if is_solid(x.shape[axis]) and self.chance(0.5)]
        if not axes:
            return None
        keep = self.chance(0.5)
        shape = [1 if i in axes else dim for i, dim in enumerate(x.shape) if keep or i not in axes]
        name = g.add(op_type, x.name, axes, keepdims=keep)
        if op_type == "ReduceSum":
            name = g.Div(name, count([x.shape[axis] for axis in axes]))
        return Tensor(name, tuple(shape))

    @step(1)
    def softmax(self, g, x):
        if x.rank == 0:
            return None
        op_type = self.r.choice(["Softmax", "LogSoftmax"])
        return x._replace(name=g.add(op_type, x.name, axis=self.spelled(self.axis(x), x.rank)))

    @step(2)
    def norm(self, g, x):
        if x.rank == 0:
            return None
        first = x.rank - 1 if self.chance(0.5) else self.axis(x)
        axes = [first] if self.chance(0.7) else list(range(first, x.rank))
        shape = [x.shape[axis] if axis in axes else 1 for axis in range(first, x.rank)]
        if not is_solid(*shape):
            return None
        if len(axes) == len(shape) and self.chance(0.2):
            weights = g.noise(2, *shape)
            return x._replace(name=g.LayerNormalization(x.name, *weights, axis=first, epsilon=0.01))
        spelling = self.r.choice(list(patterns.NORMS))
        # The difference of two means is only accurate for small values.
        source = g.Tanh(x.name) if spelling is patterns.layer_norm_flax else x.name
        return x._replace(name=spelling(g, source, axes, shape))

    @step(1)
    def batch_norm(self, g, x):
        if x.rank < 2 or not is_solid(x.shape[1]):
            return None
        return x._replace(name=patterns.batch_norm(g, x.name, x.shape[1]))

    # ---- Products and windows ----

    def with_epilogue(self, g, y):
        results = [y]
        for follower in (self.batch_norm, self.binary, self.binary, self.activation):
            if self.chance(0.4) and (result := follower(g, results[-1])):
                results.append(result)
        return results

    @step(4)
    def matmul(self, g, x):
        if x.rank == 0:
            return None
        depth, columns = x.shape[-1], self.r.choice(LENGTHS)
        if isinstance(depth, str) or (x.rank > 1 and self.chance(0.3)):
            other = self.operand(
                (*x.shape[self.r.randint(0, max(x.rank - 2, 0)) : -2], depth, columns)
            )
            name = g.Div(g.MatMul(x.name, g.Tanh(other.name)), math.sqrt(count([depth]) + 1))
        elif self.chance(0.1):
            return Tensor(g.MatMul(x.name, self.weight((depth,), depth)), x.shape[:-1])
        elif depth > 0 and self.chance(0.3):
            name = self.gemm(g, x, depth, columns)
        else:
            name = g.MatMul(x.name, self.weight((depth, columns), depth))
        return self.with_epilogue(g, Tensor(name, (*x.shape[:-1], columns)))

    def gemm(self, g, x, depth, columns):
        turned = self.chance(0.5)
        w = self.weight((columns, depth) if turned else (depth, columns), depth)
        bias = self.r.choice(["", g.noise(columns), g.noise(1, columns), g.noise()])
        factors = {"alpha": self.r.choice([1.0, 0.5]), "beta": self.r.choice([1.0, 0.5])}
        rows = g.Gemm(g.Flatten(x.name, axis=-1), w, bias, transB=turned, **factors)
        return g.Reshape(rows, g.Concat(g.Shape(x.name, end=-1), [columns], axis=0), allowzero=1)

    def window(self, x, dilated):
        """Attributes, and the spatial shape that they give."""
        axes = []
        for length in x.shape[2:]:
            taps, stride = self.r.choice([1, 2, 3, 3, 5]), self.r.choice([1, 1, 1, 2, 3])
            dilation = 2 if dilated and self.chance(0.15) else 1
            before, after = self.r.randrange(taps), self.r.randrange(taps)
            room = length + before + after - (taps - 1) * dilation - 1 if is_solid(length) else -1
            if room < 0:  # a window that keeps the length suits any
                axes.append((taps, 1, 1, before, taps - 1 - before, length))
            else:
                axes.append((taps, stride, dilation, before, after, room // stride + 1))
        taps, strides, dilations, before, after, shape = zip(*axes, strict=True)
        attributes = {"kernel_shape": taps, "strides": strides, "pads": before + after}
        return attributes | ({"dilations": dilations} if dilated else {}), shape

    @step(6)
    def conv(self, g, x):
        if not 3 <= x.rank <= 5 or not is_solid(x.shape[1]):
            return None
        x = self.solid_image(g, x)
        if self.chance(0.2):
            x = self.pad(g, x)
        channels = x.shape[1]
        groups = self.r.choice([1, 1, channels, 2 if channels % 2 == 0 else 1])
        filters = groups * self.r.choice(LENGTHS if groups < 3 else [1, 1, 2])
        attributes, spatial = self.window(x, dilated=True)
        shape = (filters, channels // groups, *attributes["kernel_shape"])
        bias = g.noise(filters) if self.chance(0.6) else ""
        name = g.Conv(
            x.name, self.weight(shape, count(shape[1:])), bias, group=groups, **attributes
        )
        return self.with_epilogue(g, Tensor(name, (x.shape[0], filters, *spatial)))

    def solid_image(self, g, x):
        """Widens the spatial axes that might be empty, since no window fits those."""
        wider = {0: 1} | {dim: f"{dim}+1" for dim in self.free}
        axes = [axis for axis in range(2, x.rank) if x.shape[axis] in wider]
        if not axes:
            return x
        shape = [wider[dim] if axis in axes else dim for axis, dim in enumerate(x.shape)]
        return Tensor(g.Pad(x.name, [0] * len(axes) + [1] * len(axes), "", axes), tuple(shape))

    @step(2)
    def pool(self, g, x):
        if not 3 <= x.rank <= 5 or not is_solid(x.shape[1]):
            return None
        x = self.solid_image(g, x)
        if self.chance(0.2):
            op_type = self.r.choice(["GlobalAveragePool", "GlobalMaxPool"])
            return Tensor(g.add(op_type, x.name), (*x.shape[:2], *[1] * (x.rank - 2)))
        attributes, spatial = self.window(x, dilated=False)
        if self.chance(0.5):
            name = g.MaxPool(x.name, **attributes)
        else:
            name = g.AveragePool(x.name, count_include_pad=self.chance(0.5), **attributes)
        return Tensor(name, (*x.shape[:2], *spatial))
