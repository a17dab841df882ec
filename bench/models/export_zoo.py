"""Export the zoo: ten well-known architectures with seeded random weights, at opset 17.

Three more, of other families, are held out: no kernel is tuned on them. Images are 224x224, and
text is 128 tokens. Needs PyTorch, torchvision and
transformers, and downloads nothing.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision

OPSET = 17
TOKENS = 128


@dataclass
class Network:
    module: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    output: str


class HiddenState(torch.nn.Module):
    """Calls a transformers model with keywords, and keeps its last hidden state alone."""

    def __init__(self, model: torch.nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.input_names, inputs, strict=True))).last_hidden_state


def measure_batch_norms(module: torch.nn.Module) -> None:
    """Give batch norms real statistics: with the initial ones, activations vanish or explode."""
    norms = [layer for layer in module.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    if not norms:
        return
    module.eval()
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    with torch.no_grad():
        module(torch.randn(4, 3, 224, 224))


def classifier(name: str, **settings: bool) -> Network:
    module = torchvision.models.get_model(name, weights=None, **settings)
    measure_batch_norms(module)
    return Network(module, {"image": torch.randn(1, 3, 224, 224)}, "logits")


def vit() -> Network:
    network = classifier("vit_b_16")
    # The head starts at zero, which would make any two runtimes agree.
    torch.nn.init.normal_(network.module.get_parameter("heads.head.weight"), std=0.02)
    return network


def encoder(model: torch.nn.Module, inputs: dict[str, torch.Tensor]) -> Network:
    return Network(HiddenState(model, list(inputs)), inputs, "last_hidden_state")


def text_inputs() -> dict[str, torch.Tensor]:
    # Traced with some padding, or transformers would leave the mask out of the graph.
    mask = torch.ones(1, TOKENS, dtype=torch.int64)
    mask[0, -1] = 0
    return {"input_ids": torch.randint(1000, (1, TOKENS)), "attention_mask": mask}


def bert(**sizes: int) -> Network:
    from transformers import BertConfig, BertModel

    return encoder(BertModel(BertConfig(**sizes), add_pooling_layer=False), text_inputs())


def distilgpt2_body() -> Network:
    from transformers import GPT2Config, GPT2Model

    return encoder(GPT2Model(GPT2Config(n_layer=6, use_cache=False)), text_inputs())


def whisper_tiny_encoder() -> Network:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = WhisperConfig(
        d_model=384, encoder_layers=4, encoder_attention_heads=6, encoder_ffn_dim=1536
    )
    return encoder(WhisperEncoder(config), {"input_features": torch.randn(1, 80, 3000)})


def wav2vec2() -> Network:
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    return encoder(Wav2Vec2Model(Wav2Vec2Config()), {"input_values": torch.randn(1, 32000)})


ZOO: dict[str, Callable[[], Network]] = {
    "resnet18": partial(classifier, "resnet18"),
    "resnet50": partial(classifier, "resnet50"),
    "googlenet": partial(classifier, "googlenet", aux_logits=False, init_weights=True),
    "mobilenet_v2": partial(classifier, "mobilenet_v2"),
    "efficientnet_b0": partial(classifier, "efficientnet_b0"),
    "vit_b_16": vit,
    "minilm_l6": partial(bert, hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
    "bert_base": bert,
    "distilgpt2_body": distilgpt2_body,
    "whisper_tiny_encoder": whisper_tiny_encoder,
}
HELD_OUT: dict[str, Callable[[], Network]] = {
    "convnext_tiny": partial(classifier, "convnext_tiny"),
    "swin_t": partial(classifier, "swin_t"),
    "wav2vec2_base": wav2vec2,
}


def export(name: str, batch: int, path: Path) -> None:
    torch.manual_seed(0)
    network = (ZOO | HELD_OUT)[name]()
    # An interrupted export must not be taken for a finished one.
    unfinished = path.with_suffix(".part")
    torch.onnx.export(
        network.module.eval(),
        tuple(torch.cat([sample] * batch) for sample in network.inputs.values()),
        str(unfinished),
        input_names=list(network.inputs),
        output_names=[network.output],
        opset_version=OPSET,
        dynamo=False,
    )
    unfinished.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="models already there are skipped")
    parser.add_argument("--models", nargs="+", choices=ZOO | HELD_OUT, metavar="NAME")
    parser.add_argument("--batch", type=int, default=1, help="above 1, only the ten are exported")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore")  # the tracer warns of each size that it fixes
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.models or (ZOO | HELD_OUT if arguments.batch == 1 else ZOO):
        path = arguments.folder / f"{name}.onnx"
        if not path.exists():
            print(f"Exporting {path}", flush=True)
            export(name, arguments.batch, path)


if __name__ == "__main__":
    main()
