"""Export whole applications with seeded random weights: a folder each, with model.onnx and
inputs.npz. Needs PyTorch, torchvision, transformers and diffusers, and downloads nothing.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch import nn

OPSET = 17


@dataclass
class Application:
    module: nn.Module
    inputs: dict[str, torch.Tensor]
    outputs: list[str]


class Call(nn.Module):
    """Gives a model the plain tensors in and out that exporting needs."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(self.model, *inputs)


def detector(name: str, side: int) -> Application:
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None, num_classes=21)

    def detect(model: nn.Module, image: torch.Tensor) -> Any:
        (found,) = model([image])
        return found["scores"], found["boxes"], found["labels"]

    inputs = {"image": torch.rand(3, side, side)}
    return Application(Call(model, detect), inputs, ["scores", "boxes", "labels"])


def deeplabv3() -> Application:
    model = torchvision.models.get_model("deeplabv3_resnet50", weights=None, weights_backbone=None)
    module = Call(model, lambda model, image: model(image)["out"])
    return Application(module, {"image": torch.randn(1, 3, 256, 256)}, ["classes"])


def resnet3d() -> Application:
    model = torchvision.models.get_model("r3d_18", weights=None)
    return Application(model, {"clip": torch.randn(1, 3, 16, 112, 112)}, ["logits"])


def super_resolution() -> Application:
    """The shape of Real-ESRGAN's compact network: 16 convolutions, then a pixel shuffle."""
    layers = [nn.Conv2d(3, 64, 3, padding=1), nn.PReLU(64)]
    for _ in range(16):
        layers += [nn.Conv2d(64, 64, 3, padding=1), nn.PReLU(64)]
    body = nn.Sequential(*layers, nn.Conv2d(64, 48, 3, padding=1), nn.PixelShuffle(4))

    def enlarge(model: nn.Module, image: torch.Tensor) -> Any:
        return model(image) + nn.functional.interpolate(image, scale_factor=4)

    return Application(Call(body, enlarge), {"image": torch.rand(1, 3, 144, 176)}, ["enlarged"])


def diffusion_unet() -> Application:
    """Stable Diffusion's denoiser, made narrower."""
    from diffusers import UNet2DConditionModel

    model = UNet2DConditionModel(
        block_out_channels=(128, 256, 256, 256), layers_per_block=1, cross_attention_dim=768
    )
    inputs = {
        "latents": torch.randn(1, 4, 32, 32),
        "timestep": torch.tensor([500.0]),
        "text": torch.randn(1, 77, 768),
    }
    return Application(Call(model, lambda model, *xs: model(*xs).sample), inputs, ["noise"])


def diffusion_decoder() -> Application:
    """Stable Diffusion's decoder from latents to pixels, made narrower."""
    from diffusers import AutoencoderKL

    model = AutoencoderKL(
        block_out_channels=(64, 128, 256, 256),
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
    )
    module = Call(model, lambda model, latents: model.decode(latents).sample)
    return Application(module, {"latents": torch.randn(1, 4, 24, 24)}, ["image"])


def t5_small() -> Application:
    from transformers import T5Config, T5ForConditionalGeneration

    def translate(model: nn.Module, source: torch.Tensor, target: torch.Tensor) -> Any:
        return model(input_ids=source, decoder_input_ids=target, use_cache=False).logits

    inputs = {"source": torch.randint(30000, (1, 96)), "target": torch.randint(30000, (1, 48))}
    return Application(Call(T5ForConditionalGeneration(T5Config()), translate), inputs, ["logits"])


APPLICATIONS: dict[str, Callable[[], Application]] = {
    "faster_rcnn": lambda: detector("fasterrcnn_mobilenet_v3_large_fpn", 480),
    "ssdlite": lambda: detector("ssdlite320_mobilenet_v3_large", 320),
    "deeplabv3": deeplabv3,
    "resnet3d": resnet3d,
    "super_resolution": super_resolution,
    "diffusion_unet": diffusion_unet,
    "diffusion_decoder": diffusion_decoder,
    "t5_small": t5_small,
}


def measure_batch_norms(application: Application) -> None:
    """Gives batch norms real statistics: with the initial ones, activations vanish or explode."""

    def measure(norm: nn.Module, inputs: tuple[torch.Tensor]) -> None:
        channels = inputs[0].transpose(0, 1).flatten(1)
        if channels.shape[1] > 1:
            norm.running_mean.copy_(channels.mean(1))
            norm.running_var.copy_(channels.var(1))

    kinds = (nn.BatchNorm2d, nn.BatchNorm3d)
    norms = [layer for layer in application.module.modules() if isinstance(layer, kinds)]
    hooks = [norm.register_forward_pre_hook(measure) for norm in norms]
    if hooks:
        with torch.no_grad():
            application.module(*application.inputs.values())
    for hook in hooks:
        hook.remove()


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    application = APPLICATIONS[name]()
    application.module.eval()
    measure_batch_norms(application)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "inputs.npz", **{key: x.numpy() for key, x in application.inputs.items()})
    # An interrupted export must not be taken for a finished one.
    unfinished = folder / "model.part"
    torch.onnx.export(
        application.module,
        tuple(application.inputs.values()),
        str(unfinished),
        input_names=list(application.inputs),
        output_names=application.outputs,
        opset_version=OPSET,
        dynamo=False,
    )
    unfinished.rename(folder / "model.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="models already there are skipped")
    folder = parser.parse_args().folder

    warnings.simplefilter("ignore")  # the tracer warns of each size that it fixes
    for name in APPLICATIONS:
        if not (folder / name / "model.onnx").exists():
            print(f"Exporting {folder / name}", flush=True)
            export(name, folder / name)


if __name__ == "__main__":
    main()
