"""Tensors that pass in and out through DLPack."""

from typing import TYPE_CHECKING, Any, final

import numpy as np

from heft._errors import BadInput
from heft._values import DTYPES, Array

if TYPE_CHECKING:
    from heft._core import DeviceMemory

HOST = (1, 0)
_VERSION = (1, 1)


@final
class DeviceArray:
    """An output that `output_device` left on a GPU. It owns its memory, and may be an input."""

    __module__ = "heft"

    def __init__(self, memory: "DeviceMemory") -> None:
        self._memory = memory
        self._type, self._shape, self._device, self._dlpack_device = memory.describe()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._type]

    @property
    def device(self) -> str:
        """As options spell it, such as "cuda:0"."""
        return self._device

    def numpy(self) -> Array:
        """A copy on the host."""
        array = np.empty(self.shape, self.dtype)
        self._memory.copy_into(array)
        return array

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The run has finished, so no stream has anything to wait for."""
        if dl_device == HOST and copy is not False:
            return self.numpy().__dlpack__(max_version=max_version)
        if copy or dl_device not in (None, self._dlpack_device):
            raise BufferError(f"this array can be shared on {self.device}, or copied to the host")
        if max_version is None or max_version[0] < _VERSION[0]:
            return self._memory.legacy_capsule()
        return self._memory.versioned_capsule()

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._dlpack_device

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


def to_capsule(value: Any, name: str, stream: int | None) -> Any:
    """Asks the value of an input for its capsule."""
    waiting = {} if stream is None else {"stream": stream}
    try:
        try:
            return value.__dlpack__(max_version=_VERSION, **waiting)
        except TypeError:  # a producer from before DLPack 1.0
            return value.__dlpack__(**waiting)
    except (BufferError, RuntimeError, TypeError) as error:
        raise BadInput(f"input {name!r} cannot be read through DLPack: {error}") from error
