"""Download the trained ResNet-50, and export it as model.onnx."""

from pathlib import Path

import torch
from transformers import ResNetForImageClassification

from bench.models.exporting import export_once

REPOSITORY = "microsoft/resnet-50"


def export(path: Path) -> None:
    torch.onnx.export(
        ResNetForImageClassification.from_pretrained(REPOSITORY, return_dict=False).eval(),
        (torch.zeros(1, 3, 224, 224),),
        str(path),
        input_names=["image"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    export_once(__doc__, export)
