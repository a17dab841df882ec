"""Writes graphs as expressions, and spells out the patterns that heft fuses as exporters do."""

import math

import numpy as np

from helpers import make_model, node


class Builder:
    """g.Add(x, 1) adds a node and gives its output's name. Operands that are not names become
    initializers: Python numbers as float, and lists as int64."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.nodes = []
        self.constants = {}

    def constant(self, value):
        if not isinstance(value, np.ndarray | np.generic):
            value = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def noise(self, *shape):
        return np.asarray(self.random.standard_normal(shape), np.float32)

    def add(self, op_type, *operands, outputs=1, **attributes):
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        name = f"{op_type}{len(self.nodes)}"
        names = [f"{name}.{i}" for i in range(outputs)]
        self.nodes.append(node(op_type, inputs, names, name, **attributes))
        return names[0] if outputs == 1 else names

    def __getattr__(self, op_type):
        return lambda *operands, **attributes: self.add(op_type, *operands, **attributes)

    def model(self, inputs, outputs):
        return make_model(self.nodes, inputs, outputs, self.constants, opset=18)


def batch_norm(g, x, channels):
    scale, bias, mean, deviation = g.noise(4, channels)
    return g.BatchNormalization(x, scale, bias, mean, deviation**2 + 0.5, epsilon=0.01)


# ---- Gates ----


def gelu_torch(g, x, root=2**0.5):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, root)), 1)), 0.5)


def gelu_tensorflow(g, x):
    return g.Mul(g.Mul(0.5, x), g.Add(1, g.Erf(g.Mul(x, 0.5**0.5))))


def gelu_gpt2(g, x, cubic=0.044715):
    inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3), cubic)), math.sqrt(2 / math.pi))
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1))


def gelu_jax(g, x):
    inner = g.Mul(math.sqrt(2 / math.pi), g.Add(x, g.Mul(x, g.Mul(x, g.Mul(0.044715, x)))))
    return g.Mul(x, g.Mul(0.5, g.Add(1, g.Tanh(inner))))


def gelu_bloom(g, x):
    inner = g.Mul(g.Mul(x, 0.79788456), g.Add(g.Mul(g.Mul(x, 0.044715), x), 1))
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1))


def silu(g, x):
    return g.Mul(x, g.Sigmoid(x))


def hard_swish_torch(g, x, alpha=1 / 6):
    return g.Mul(x, g.HardSigmoid(x, alpha=alpha))


def hard_swish_paddle(g, x, top=6):
    return g.Div(g.Mul(x, g.Clip(g.Add(x, 3), 0, top)), 6)


GATES = {
    gelu_torch: "Gelu",
    gelu_tensorflow: "Gelu",
    gelu_gpt2: "Gelu",
    gelu_jax: "Gelu",
    gelu_bloom: "Gelu",
    silu: "Swish",
    hard_swish_torch: "HardSwish",
    hard_swish_paddle: "HardSwish",
}

# ---- Norms. `shape` is that of the scale and the bias. ----

EPSILON = 0.01


def layer_norm_torch(g, x, axes, shape, variance_axes=None, power=2):
    centred = g.Sub(x, g.ReduceMean(x, axes))
    variance = g.ReduceMean(g.Pow(centred, power), variance_axes or axes)
    normal = g.Div(centred, g.Sqrt(g.Add(variance, EPSILON)))
    return g.Add(g.Mul(normal, g.noise(*shape)), g.noise(*shape))


def layer_norm_keras(g, x, axes, shape):
    mean = g.ReduceMean(x, axes)
    centred = g.Sub(x, mean)
    variance = g.ReduceMean(g.Mul(centred, centred), axes)
    factor = g.Mul(g.Reciprocal(g.Sqrt(g.Add(variance, EPSILON))), g.noise(*shape))
    return g.Add(g.Mul(x, factor), g.Sub(g.noise(*shape), g.Mul(mean, factor)))


def layer_norm_flax(g, x, axes, shape, restored=None, count=None):
    """With `restored`, sums drop their axes, and are reshaped to the batch and then those."""

    def mean_of(value):
        total = g.ReduceSum(value, axes, keepdims=restored is None)
        return g.Mul(total, 1 / (count or math.prod(shape)))

    def restore(value):
        if restored is None:
            return value
        target = g.Concat(g.Shape(x, end=1), *[[length] for length in restored], axis=0)
        return g.Expand(g.Reshape(value, target), target)

    mean = mean_of(x)
    variance = g.Max(0, g.Sub(mean_of(g.Mul(x, x)), g.Mul(mean, mean)))
    factor = g.Mul(g.Reciprocal(g.Sqrt(g.Add(restore(variance), EPSILON))), g.noise(*shape))
    return g.Add(g.Mul(g.Sub(x, restore(mean)), factor), g.noise(*shape))


def rms_norm_llama(g, x, axes, shape):
    inverse = g.Div(1, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2), axes), EPSILON)))
    return g.Mul(g.noise(*shape), g.Mul(x, inverse))


def rms_norm_unscaled(g, x, axes, shape):
    return g.Mul(x, g.Pow(g.Add(g.ReduceMean(g.Mul(x, x), axes), EPSILON), -0.5))


NORMS = {
    layer_norm_torch: "LayerNormalization",
    layer_norm_keras: "LayerNormalization",
    layer_norm_flax: "LayerNormalization",
    rms_norm_llama: "RMSNormalization",
    rms_norm_unscaled: "RMSNormalization",
}

ACTIVATIONS = [
    lambda g, x: g.Relu(x),
    lambda g, x: g.Clip(x, -0.5, 0.75),
    lambda g, x: g.Clip(x, "", 0.75),
    lambda g, x: g.LeakyRelu(x, alpha=0.2),
    lambda g, x: g.Sigmoid(x),
    lambda g, x: g.Tanh(x),
    lambda g, x: g.HardSigmoid(x, alpha=0.3, beta=0.4),
    lambda g, x: g.HardSwish(x),
    *GATES,
]
