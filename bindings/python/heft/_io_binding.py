"""ONNX Runtime's IOBinding: inputs and outputs that stay in place from run to run."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from heft import _core
from heft._dlpack import DeviceArray
from heft._errors import BadInput, InvalidArgument
from heft._ort_value import ElementType, OrtValue, at_address, device_name

if TYPE_CHECKING:
    from heft._session import InferenceSession


class IOBinding:
    """What `InferenceSession.run_with_iobinding` reads and writes, for one run at a time."""

    __module__ = "heft"

    def __init__(self, session: "InferenceSession") -> None:
        ports = [*session._inputs_meta, *session._overridable_initializers]
        self._input_names = [port.name for port in ports]
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._homes: dict[str, str] = {}  # the device of each output that heft allocates

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Each run reads the array as it is by then."""
        if name not in self._input_names:
            known = ", ".join(map(repr, self._input_names))
            raise BadInput(f"the model has no input {name!r}; its inputs are {known}")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue._heft_content)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Iterable[int],
        buffer_ptr: int,
    ) -> None:
        """Binds dense memory by its address. The caller keeps it alive."""
        device = device_name(device_type, device_id)
        self.bind_cpu_input(name, at_address(device, element_type, shape, buffer_ptr))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Iterable[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run allocates the output anew on that device."""
        device = device_name(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[name] = OrtValue(None)
            self._homes[name] = device
        elif element_type is None or shape is None:
            raise ValueError("with buffer_ptr, element_type and shape are needed too")
        else:
            target = at_address(device, element_type, shape, buffer_ptr)
            self.bind_ortvalue_output(name, OrtValue(target))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Runs write into it, so it must have the output's type and shape."""
        target = ortvalue._tensor()
        if isinstance(target, np.ndarray) and (
            not target.flags.writeable or target.dtype.hasobject
        ):
            raise InvalidArgument(f"output {name!r} needs a writeable array of numbers")
        self._outputs[name] = ortvalue
        self._homes.pop(name, None)

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [_copy_to_host(value._heft_content) for value in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._homes.clear()

    def synchronize_inputs(self) -> None:
        """Waits for CUDA's default stream, if an address on a GPU is bound. So does each run."""
        _await_owners(self._inputs.values())

    def synchronize_outputs(self) -> None:
        """There is nothing to wait for, since a run has finished when it returns."""

    def _run(self, model: _core.Model, flags: bytearray | None) -> None:
        if not self._outputs:
            raise InvalidArgument("no output is bound; call bind_output first")
        targets = {
            name: value._heft_content
            for name, value in self._outputs.items()
            if name not in self._homes
        }
        _await_owners([*self._inputs.values(), *targets.values()])
        device = next((home for home in self._homes.values() if home != "cpu"), "cpu")
        results = model.run_into(tuple(self._homes), self._inputs, flags, targets, device)
        for (name, home), result in zip(self._homes.items(), results, strict=True):
            self._outputs[name] = _move(result, home)


def _await_owners(values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, DeviceArray):
            value._memory.await_owner()


def _copy_to_host(value: Any) -> Any:
    if isinstance(value, DeviceArray):
        return value.numpy()
    return value.copy() if isinstance(value, np.ndarray) else value


def _move(result: Any, home: str) -> OrtValue:
    """A run leaves all the numbers that it allocates on one device."""
    if not isinstance(result, DeviceArray) or result.device == home:
        return OrtValue(result)
    family, _, number = home.partition(":")
    return OrtValue.ortvalue_from_numpy(result.numpy(), family, int(number or 0))
