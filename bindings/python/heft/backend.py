"""heft as an ONNX backend. This module needs the onnx package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep

from heft import Error, InferenceSession


class HeftBackendRep(BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes inputs by name, a list of them in order, or a lone array."""
        if isinstance(inputs, Mapping):
            return tuple(self.session.run(None, inputs))
        values = inputs if isinstance(inputs, list | tuple) else [inputs]
        ports = self.session.get_inputs() + self.session.get_overridable_initializers()
        if len(values) > len(ports):
            raise Error(f"{len(values)} inputs were given, but the model has {len(ports)}")
        return self.run({port.name: value for port, value in zip(ports, values, strict=False)})


class HeftBackend(Backend):
    """Keywords of these methods are heft's options."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> HeftBackendRep:
        if not cls.supports_device(device):
            raise Error(f"unknown device '{device}'; expected CPU")
        return HeftBackendRep(InferenceSession(model.SerializeToString(), **kwargs))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on arrays, at the latest opset unless `opset_version` names another."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [_declare(name, np.asarray(value)) for name, value in inputs.items()],
            [onnx.ValueInfoProto(name=name) for name in node.output if name],
        )
        version = kwargs.pop("opset_version", None) or _latest_opset(node.domain)
        opsets = [onnx.helper.make_opsetid(node.domain, version)]
        model = onnx.helper.make_model(graph, opset_imports=opsets)
        return cls.prepare(model, device, **kwargs).run(inputs)


def _declare(name: str, array: np.typing.NDArray[Any]) -> onnx.ValueInfoProto:
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, element_type, array.shape)


def _latest_opset(domain: str) -> int:
    if domain == onnx.defs.ONNX_ML_DOMAIN:
        return onnx.defs.onnx_ml_opset_version()
    return onnx.defs.onnx_opset_version() if domain in ("", "ai.onnx") else 1


is_compatible = HeftBackend.is_compatible
prepare = HeftBackend.prepare
run_model = HeftBackend.run_model
run_node = HeftBackend.run_node
supports_device = HeftBackend.supports_device
