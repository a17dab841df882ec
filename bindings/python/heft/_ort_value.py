"""ONNX Runtime's OrtValue: a tensor on the host or on a GPU, or any other value of a model's."""

import ctypes
import math
import operator
from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from heft import _core
from heft._dlpack import HOST, DeviceArray
from heft._errors import InvalidArgument, Unsupported
from heft._process import OrtMemoryInfo
from heft._values import (
    DTYPES,
    ML_TYPES,
    NUMPY_TYPES,
    STRING,
    TYPES,
    Array,
    bits_of,
    encode_numbers,
)

# NumPy's type, or ONNX's number for one.
ElementType: TypeAlias = DTypeLike | int
Tensor: TypeAlias = Array | DeviceArray

_ONNX_TYPES = _core.onnx_types()
_ONNX_NUMBERS = {code: number for number, (code, _) in enumerate(_ONNX_TYPES)}


class OrtValue:
    """Make one with a class method. It may be fed to `run`, or bound as an input or an output.

    A `device_type` is "cpu", "cuda" or "opencl".
    """

    __module__ = "heft"

    def __init__(self, content: Any) -> None:
        self._heft_content = content  # the extension looks for this name

    @classmethod
    def ortvalue_from_numpy(
        cls, array: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """On the host it shares the array's memory, if that is dense. On a GPU it is a copy."""
        dense = _dense_numbers(array)
        if device_name(device_type, device_id) == "cpu":
            return cls(dense)
        value = cls.ortvalue_from_shape_and_type(dense.shape, dense.dtype, device_type, device_id)
        value.update_inplace(dense)
        return value

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, array: Array, /, onnx_element_type: int) -> Self:
        """Takes the array's bits for another type of their width, such as bfloat16."""
        dense, dtype = _dense_numbers(array), _dtype_of(onnx_element_type)
        _expect_whole_bytes(dtype)
        if dtype.itemsize != dense.itemsize:
            raise InvalidArgument(f"{dense.dtype} and {dtype} differ in width")
        return cls(dense.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Iterable[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        """New memory, for an output or for `update_inplace` to fill."""
        if memory_info is not None:
            device_type, device_id = memory_info.name, memory_info.device_id
        dims, dtype = _dims(shape), _dtype_of(element_type)
        device = device_name(device_type, device_id)
        if device == "cpu":
            return cls(np.zeros(dims, dtype))
        return cls(_core.on_device(device, TYPES[dtype], dims, 0))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        """Shares the memory of a tensor on the host, or of one of heft's on a GPU."""
        if isinstance(data, OrtValue):
            return cls(data._tensor())
        if isinstance(data, DeviceArray):
            return cls(data)
        if tuple(data.__dlpack_device__()) != HOST:
            raise Unsupported("give another library's GPU tensor straight to run, or to bind_input")
        return cls(_dense_numbers(np.from_dlpack(data)))

    def has_value(self) -> bool:
        return self._heft_content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._heft_content, np.ndarray | DeviceArray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        items = self._heft_content
        return isinstance(items, list) and all(isinstance(item, np.ndarray) for item in items)

    def device_name(self) -> str:
        content = self._heft_content
        return content.device.partition(":")[0] if isinstance(content, DeviceArray) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def element_type(self) -> int:
        """ONNX's number for it."""
        dtype = self._tensor().dtype
        return _ONNX_NUMBERS[STRING if dtype.kind == "O" else TYPES[dtype]]

    def data_type(self) -> str:
        """As in "tensor(float)"."""
        if self.is_tensor_sequence() and self._heft_content:
            return f"seq({OrtValue(self._heft_content[0]).data_type()})"
        return f"tensor({_ONNX_TYPES[self.element_type()][1]})"

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * self._tensor().dtype.itemsize

    def data_ptr(self) -> int:
        """The address of the first element; on OpenCL, its cl_mem."""
        tensor = self._tensor()
        return tensor._memory.address() if isinstance(tensor, DeviceArray) else tensor.ctypes.data

    def numpy(self) -> Array:
        """Its own memory if that is on the host, or else a copy."""
        tensor = self._tensor()
        return tensor.numpy() if isinstance(tensor, DeviceArray) else tensor

    def update_inplace(self, data: "Array | OrtValue") -> None:
        """Overwrites the elements with as many others of their type."""
        if not isinstance(data, np.ndarray | OrtValue):
            raise TypeError(f"expected an array or an OrtValue, not {type(data).__name__}")
        tensor, source = self._tensor(), _dense_numbers(np.asarray(data))
        if source.size != math.prod(tensor.shape) or source.dtype != tensor.dtype:
            raise InvalidArgument(
                f"{source.dtype} of shape {list(source.shape)} cannot replace "
                f"{tensor.dtype} of shape {self.shape()}"
            )
        if isinstance(tensor, DeviceArray):
            tensor._memory.copy_from(source.reshape(-1).view(np.uint8))
        else:
            tensor[...] = source.reshape(tensor.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is None:  # which NumPy 1 does not take
            return np.asarray(self.numpy(), dtype)
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **arguments: Any) -> Any:
        return self._tensor().__dlpack__(**arguments)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor().__dlpack_device__()

    def _tensor(self) -> Tensor:
        if not self.is_tensor():
            raise InvalidArgument("this OrtValue holds no tensor")
        tensor: Tensor = self._heft_content
        return tensor


def device_name(device_type: str, device_id: int) -> str:
    """As heft's options spell it."""
    family = device_type.lower()
    return family if family == "cpu" else f"{family}:{device_id}"


def at_address(
    device: str, element_type: ElementType, shape: Iterable[int], address: int
) -> Tensor:
    """A tensor in the caller's memory, which the caller keeps alive."""
    dims, dtype = _dims(shape), _dtype_of(element_type)
    _expect_whole_bytes(dtype)
    size = math.prod(dims) * dtype.itemsize
    if size == 0:
        return np.empty(dims, dtype)
    if not address:
        raise InvalidArgument("buffer_ptr is a null pointer")
    if device != "cpu":
        return _core.on_device(device, TYPES[dtype], dims, operator.index(address))
    memory = memoryview((ctypes.c_byte * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(dims)


def _dims(shape: Iterable[int]) -> tuple[int, ...]:
    dims = tuple(map(operator.index, shape))
    if min(dims, default=0) < 0:
        raise InvalidArgument(f"the shape {list(dims)} has a negative dimension")
    return dims


def _dtype_of(element_type: ElementType) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return _dense_numbers(np.empty(0, element_type)).dtype
    code = _ONNX_TYPES[element_type][0] if 0 <= element_type < len(_ONNX_TYPES) else None
    if code is None or code not in NUMPY_TYPES | ML_TYPES:
        raise InvalidArgument(f"ONNX's element type {element_type} is not a type of number")
    return DTYPES[code]


def _dense_numbers(array: Array) -> Array:
    try:
        return encode_numbers(np.asarray(array))
    except TypeError as error:
        raise InvalidArgument(f"expected an array of numbers: {error}") from error


def _expect_whole_bytes(dtype: np.dtype[Any]) -> None:
    if bits_of(TYPES[dtype]) < 8:
        raise Unsupported(f"heft does not pack {dtype}; give an array of ml_dtypes.{dtype}")
