"""Where a pipeline's samples come from."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from heft import _core
from heft._errors import Error
from heft._values import Encoded, encode_sample, encode_samples

Samples: TypeAlias = Iterable[Any] | Callable[[], Iterable[Any]]

# No function of the user's gets this name, since theirs do not start with a digit.
_ITERATING = "0_iterable"


@dataclass(frozen=True)
class Lists:
    """Files and columns, side by side. A column that is bytes is the path of a .npy file."""

    paths: tuple[bytes, ...] | None
    columns: Mapping[str, Encoded | bytes]

    @classmethod
    def of(cls, paths: tuple[bytes, ...] | None, columns: Mapping[str, Any]) -> "Lists":
        return cls(paths, {name: _column(name, values) for name, values in columns.items()})

    def emptied(self) -> "Lists":
        """The same columns without their samples, which is enough to check stages."""
        return Lists(None if self.paths is None else (), dict.fromkeys(self.columns, np.empty(0)))

    def add_to(self, stream: _core.Stream) -> bool:
        if self.paths is not None:
            stream.add_files(self.paths)
        for name, column in self.columns.items():
            if isinstance(column, bytes):
                stream.add_npy(name, column)
            else:
                stream.add_tensor(name, column)
        return True


def _column(name: str, values: Any) -> Encoded | bytes:
    if isinstance(values, str | os.PathLike):
        return os.fsencode(values)
    if isinstance(values, bytes | Mapping):
        raise TypeError(f"column '{name}' is {type(values).__name__}; expected a list of samples")
    is_array = hasattr(values, "__array__")
    if is_array and np.asarray(values).dtype == object and np.ndim(values) == 1:
        is_array = False
    try:
        return encode_samples(values if is_array else list(values))
    except (TypeError, ValueError) as error:
        raise Error(f"column '{name}': {error}") from error


class Iterated:
    """A Python iterable. Its first sample says what the columns are."""

    def __init__(self, samples: Samples, column: str) -> None:
        if not isinstance(samples, Iterable) and not callable(samples):
            raise TypeError(f"expected an iterable, or a function that gives one, not {samples!r}")
        self._samples = samples
        self._column = column
        self._has_begun = False

    def expect_repeatable(self) -> None:
        if isinstance(self._samples, Iterator):
            raise Error(
                "the source is an iterator, which gives its samples only once; "
                "pass a list, or a function that makes the iterator"
            )

    def add_to(self, stream: _core.Stream) -> bool:
        """False if there is no sample, and so no column is known."""
        samples = self._begin()
        first = list(islice(samples, 1))
        if not first:
            stream.add_tensor(self._column, np.empty(0))
            return False
        names = tuple(first[0])
        samples = chain(first, samples)
        is_fresh = True

        def reply(seed: int, inputs: tuple[Any, ...]) -> list[Encoded]:
            nonlocal samples, is_fresh
            index = int(inputs[0])
            if index == 0 and not is_fresh:
                samples = self._begin()
            is_fresh = False
            sample = next(samples, None)
            return [] if sample is None else _encode_columns(sample, names, index)

        stream.define(_ITERATING, reply)
        stream.add_source(names, _ITERATING)
        return True

    def _begin(self) -> Iterator[Mapping[str, Any]]:
        if self._has_begun:
            self.expect_repeatable()
        self._has_begun = True
        samples = self._samples if isinstance(self._samples, Iterable) else self._samples()
        return (each if isinstance(each, Mapping) else {self._column: each} for each in samples)


def _encode_columns(sample: Mapping[str, Any], names: tuple[str, ...], index: int) -> list[Encoded]:
    if set(sample) != set(names):
        raise Error(f"sample {index} has the columns {list(sample)}; expected {list(names)}")
    try:
        return [encode_sample(sample[name]) for name in names]
    except (TypeError, ValueError) as error:
        raise Error(f"sample {index}: {error}") from error
