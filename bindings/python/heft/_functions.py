"""Users' functions, as a pipeline names and calls them."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from heft import _core
from heft._errors import Error
from heft._values import Encoded, encode_sample

Function: TypeAlias = Callable[..., Any]


def enrol(functions: dict[str, Function], function: Function) -> str:
    """Gives the function's name among these, and adds it if it is new."""
    if not callable(function):
        raise TypeError(f"expected a function, not {function!r}")
    for name, known in functions.items():
        if known == function:
            return name
    own = getattr(function, "__name__", type(function).__name__)
    stem = own if re.fullmatch(r"[A-Za-z_]\w*", own, re.ASCII) else "function"
    name, number = stem, 1
    while name in functions or _core.is_step(name):
        number += 1
        name = f"{stem}_{number}"
    functions[name] = function
    return name


def adapt(name: str, function: Function) -> "_core.Function":
    is_random = _needs_rng(function)

    def call(seed: int, inputs: tuple[Any, ...]) -> list[Encoded]:
        arguments = [x.item() if x.dtype == object and x.ndim == 0 else x for x in inputs]
        keywords = {"rng": np.random.default_rng(seed)} if is_random else {}
        try:
            result = function(*arguments, **keywords)
        except StopIteration as error:  # it would pass for the end of the stream
            raise Error(f"{name} raised StopIteration") from error
        results = result if isinstance(result, tuple) else (result,)
        try:
            return [encode_sample(each) for each in results]
        except (TypeError, ValueError) as error:
            raise Error(f"the result of {name}: {error}") from error

    return call


def _needs_rng(function: Function) -> bool:
    try:
        parameter = inspect.signature(function).parameters.get("rng")
    except (TypeError, ValueError):  # many functions in C have no signature
        return False
    return parameter is not None and parameter.default is parameter.empty
