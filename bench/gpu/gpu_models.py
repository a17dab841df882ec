"""ResNet-50 and BERT-base in PyTorch alone, with seeded weights.

Run as a script, it exports both without their weights. write_weights supplies those later, on a
machine that need not have the onnx package.
"""

from __future__ import annotations

import argparse
import io
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

OUTPUT = "output"
WEIGHTS_FILE = "weights.bin"
VOCABULARY = 30522


def convolution(inputs: int, outputs: int, taps: int, stride: int = 1) -> nn.Module:
    """With its batch norm folded in, so that neither runtime pays for one."""
    layer = nn.Conv2d(inputs, outputs, taps, stride, padding=taps // 2)
    nn.init.normal_(layer.weight, std=1 / math.sqrt(inputs * taps * taps))
    return layer


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 4 * width
        self.narrow = convolution(inputs, width, 1)
        self.filter = convolution(width, width, 3, stride)
        self.widen = convolution(width, outputs, 1)
        changes = inputs != outputs
        self.shortcut = convolution(inputs, outputs, 1, stride) if changes else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.filter(self.narrow(x).relu_()).relu_()
        return self.widen(y).add_(self.shortcut(x)).relu_()


def resnet50() -> nn.Module:
    layers = [convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)]
    channels = 64
    for width, count, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(count):
            layers.append(Bottleneck(channels, width, stride if block == 0 else 1))
            channels = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


def layer_norm(width: int) -> nn.Module:
    """With weights of its own: the exporter merges those that are equal."""
    norm = nn.LayerNorm(width, eps=1e-12)
    nn.init.normal_(norm.weight, mean=1, std=0.1)
    nn.init.normal_(norm.bias, std=0.1)
    return norm


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.head_width = width // heads
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.merge = nn.Linear(width, width)
        self.first_norm = layer_norm(width)
        self.expand = nn.Linear(width, 4 * width)
        self.contract = nn.Linear(4 * width, width)
        self.second_norm = layer_norm(width)

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        batch, tokens, width = x.shape
        query, key, value = (
            project(x).view(batch, tokens, self.heads, self.head_width).transpose(1, 2)
            for project in self.projections
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
        x = self.first_norm(x + self.merge(attended.transpose(1, 2).reshape(batch, tokens, width)))
        return self.second_norm(x + self.contract(functional.gelu(self.expand(x))))


class Bert(nn.Module):
    def __init__(self, width: int = 768, heads: int = 12, depth: int = 12) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, width)
        self.positions = nn.Parameter(torch.randn(512, width))
        self.norm = layer_norm(width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.words(input_ids) + self.positions[: input_ids.shape[1]])
        mask = (1 - attention_mask[:, None, None, :].float()) * -1e9
        for layer in self.layers:
            x = layer(x, mask)
        return x


def images(batch: int, small: bool) -> dict[str, torch.Tensor]:
    side = 32 if small else 224
    return {"image": torch.randn(batch, 3, side, side)}


def sentences(batch: int, small: bool) -> dict[str, torch.Tensor]:
    tokens = 8 if small else 128
    mask = torch.ones(batch, tokens, dtype=torch.int64)
    mask[0, -2:] = 0
    return {"input_ids": torch.randint(VOCABULARY, (batch, tokens)), "attention_mask": mask}


@dataclass
class Network:
    construct: Callable[[], nn.Module]
    inputs: Callable[[int, bool], dict[str, torch.Tensor]]
    free_axes: dict[int, str]  # of every input

    def module(self) -> nn.Module:
        torch.manual_seed(0)
        return self.construct().eval()


NETWORKS = {
    "resnet50": Network(resnet50, images, {0: "batch", 2: "height", 3: "width"}),
    "bert_base": Network(Bert, sentences, {0: "batch", 1: "tokens"}),
}


def placed_weights(module: nn.Module) -> Iterator[tuple[str, torch.Tensor, int]]:
    """Each weight's name, its values, and where they start in the file of weights."""
    offset = 0
    for name, weight in module.state_dict().items():
        yield name, weight, offset
        offset += weight.numel() * weight.element_size()


def write_weights(module: nn.Module, folder: Path) -> None:
    values = torch.cat([weight.flatten() for _, weight, _ in placed_weights(module)])
    torch.from_file(str(folder / WEIGHTS_FILE), shared=True, size=values.numel()).copy_(values)


def export_without_weights(network: Network, path: Path) -> None:
    import onnx

    module = network.module()
    inputs = network.inputs(2, True)
    exported = io.BytesIO()
    torch.onnx.export(
        module,
        tuple(inputs.values()),
        exported,
        input_names=list(inputs),
        output_names=[OUTPUT],
        dynamic_axes=dict.fromkeys(inputs, network.free_axes),
        do_constant_folding=False,  # which would rename and transpose weights
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(exported.getvalue())
    offsets = {name: offset for name, _, offset in placed_weights(module)}
    for tensor in model.graph.initializer:
        onnx.external_data_helper.set_external_data(
            tensor, WEIGHTS_FILE, offsets[tensor.name], len(tensor.raw_data)
        )
        tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")  # the tracer warns of each size that it fixes
    for name, network in NETWORKS.items():
        export_without_weights(network, folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
