"""Converts Python's values to the two forms that the extension reads.

One is a dense, aligned array of a type in TYPES. The other is a compound, (type, shape, items),
whose items are the UTF-8 of a tensor's strings with NULs between, or the converted values in a
sequence or a map.
"""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from heft._errors import BadInput, Error

Array: TypeAlias = NDArray[Any]
Encoded: TypeAlias = Array | tuple[int, tuple[int, ...], bytes | list[Any]]

# These numbers are heft.h's heft_type.
UNKNOWN, INT64, STRING, SEQUENCE, MAP = 0, 0x14000, 0x14080, 0x10081, 0x10082
NUMPY_TYPES = {
    0x10800: "int8",
    0x11000: "int16",
    0x12000: "int32",
    0x14000: "int64",
    0x10801: "uint8",
    0x11001: "uint16",
    0x12001: "uint32",
    0x14001: "uint64",
    0x11002: "float16",
    0x12002: "float32",
    0x14002: "float64",
    0x14005: "complex64",
    0x18005: "complex128",
    0x10806: "bool",
}
ML_TYPES = {
    0x10200: "int2",
    0x10400: "int4",
    0x10201: "uint2",
    0x10401: "uint4",
    0x11004: "bfloat16",
    0x1080A: "float8_e4m3fn",
    0x1080B: "float8_e4m3fnuz",
    0x1080C: "float8_e5m2",
    0x1080D: "float8_e5m2fnuz",
    0x1080E: "float8_e8m0fnu",
    0x10411: "float4_e2m1fn",
}


class _Dtypes(dict[int, np.dtype[Any]]):
    """Imports ml_dtypes only when one of its types turns up."""

    def __missing__(self, code: int) -> np.dtype[Any]:
        try:
            import ml_dtypes
        except ImportError as error:
            raise Error(f"arrays of {ML_TYPES[code]} need the ml_dtypes package") from error
        dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, ML_TYPES[code]))
        self[code] = dtype
        TYPES[dtype] = code
        return dtype


DTYPES = _Dtypes({code: np.dtype(name) for code, name in NUMPY_TYPES.items()})
OBJECTS = np.dtype(object)
TYPES = {dtype: code for code, dtype in DTYPES.items()}
_CODES_BY_NAME = {name: code for code, name in (NUMPY_TYPES | ML_TYPES).items()}


def encode(value: Any, name: str, type_name: str, code: int, element_code: int) -> Encoded:
    """Converts the value of an input, whose declaration is in the other arguments."""
    try:
        if code == SEQUENCE:
            return _encode_sequence(value, type_name, element_code)
        if code == MAP:
            return _encode_map(value, type_name, element_code)
        return _encode_tensor(value, code)
    except (TypeError, ValueError, OverflowError) as error:
        raise BadInput(f"input {name!r} takes {type_name}: {error}") from error


def encode_sample(value: Any) -> Encoded:
    """Converts one column's value in a pipeline. Bytes are a file's content, and not text."""
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, str | os.PathLike):
        return STRING, (), _encode_strings([os.fspath(value)])
    if value is None or isinstance(value, Mapping):
        raise TypeError(f"expected numbers, text or bytes, not {type(value).__name__}")
    return _encode_tensor(value, UNKNOWN)


def encode_samples(values: Any) -> Encoded:
    """Converts a whole column: an array with a row for each sample, or a list of them."""
    if not isinstance(values, list | tuple):
        return encode_sample(values)
    if all(isinstance(value, int | float) for value in values):
        return encode_sample(values)
    items: list[Any] = [encode_sample(value) for value in values]
    are_lists = all(isinstance(value, list | tuple) for value in values)
    if are_lists and all(isinstance(item, np.ndarray) for item in items):
        # Python's numbers get one type, as they would in an array.
        dtype = np.result_type(bool, *{item.dtype for item in items if item.size})
        items = [item.astype(dtype) for item in items]
    return SEQUENCE, (len(items),), items


def _encode_sequence(value: Any, type_name: str, element_code: int) -> Encoded:
    if not isinstance(value, list | tuple):
        raise TypeError(f"expected a list, not {type(value).__name__}")
    if element_code == MAP:
        items = [_encode_map(item, type_name, UNKNOWN) for item in value]
    else:
        items = [_encode_tensor(item, element_code) for item in value]
    return SEQUENCE, (len(items),), items


def _encode_map(value: Any, type_name: str, value_code: int) -> Encoded:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict, not {type(value).__name__}")
    keys = _encode_tensor(list(value), STRING if "map(string" in type_name else INT64)
    return MAP, (2,), [keys, _encode_tensor(list(value.values()), value_code)]


def _encode_tensor(value: Any, code: int) -> Encoded:
    """Arrays keep their type. Python's numbers and lists of them take the declared one."""
    is_untyped = isinstance(value, list | tuple) or type(value) in (bool, int, float, complex)
    if code == STRING and not isinstance(value, np.ndarray):
        array = np.array(value, object)
    elif is_untyped and code != UNKNOWN:
        array = _to_declared_type(value, code)
    else:
        array = np.asarray(value)
    if array.dtype.kind in "OSUT":
        return STRING, array.shape, _encode_strings(array.ravel().tolist())
    return encode_numbers(array)


def _to_declared_type(value: Any, code: int) -> Array:
    given, dtype = np.asarray(value), DTYPES[code]
    if given.dtype.kind in "OSUT" or (given.dtype.kind == "c" and dtype.kind != "c"):
        raise TypeError(f"expected numbers that fit {dtype.name}, not {given.dtype.name}")
    converted = np.asarray(value, dtype)
    is_exact_type = "int" in dtype.name or dtype.kind == "b"
    if is_exact_type and not np.array_equal(converted.astype(given.dtype), given):
        raise ValueError(f"the values do not fit {dtype.name}")
    return converted


def bits_of(code: int) -> int:
    return (code >> 8) & 0xFF


def encode_numbers(array: Array) -> Array:
    """The array itself, if the extension can read it in place."""
    code = _CODES_BY_NAME.get(array.dtype.name)
    if code is None:
        raise TypeError(f"ONNX has no type for {array.dtype.name}")
    array = np.require(array, DTYPES[code], ["C_CONTIGUOUS", "ALIGNED"])
    bits = bits_of(code)
    if bits < 8:
        return np.asarray(array.view(np.uint8) & np.uint8(2**bits - 1)).view(array.dtype)
    return array


def _encode_strings(strings: list[Any]) -> bytes:
    try:
        joined = "\0".join(strings).encode(errors="surrogateescape")
    except TypeError:
        joined = b"\0".join(map(_encode_string, strings))
    if strings and joined.count(0) >= len(strings):
        raise ValueError("a string may not hold a NUL character")
    return joined


def _encode_string(string: Any) -> bytes:
    """As in ONNX Runtime, other objects stand for their `str`: pandas has None and NaN for gaps."""
    return string if isinstance(string, bytes) else str(string).encode(errors="surrogateescape")
