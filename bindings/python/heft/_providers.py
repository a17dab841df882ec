"""ONNX Runtime's execution providers, as heft's devices."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from heft import _core

ProviderOptions: TypeAlias = Mapping[Any, Any]
Provider: TypeAlias = str | tuple[str, ProviderOptions]


def get_all_providers() -> list[str]:
    """Every provider that heft knows, whether or not this machine has it."""
    return list(_core.all_providers())


def get_available_providers() -> list[str]:
    """The providers that a session opens with by default: the CPU's, and those of HEFT_DEVICES.

    Programs pass this list on as `providers`, so a GPU in it would be used without a check.
    """
    return list(providers_of([*_core.default_devices(), "cpu"]))


def get_device() -> str:
    """Gives "GPU" if CUDA is among the available providers, and otherwise "CPU"."""
    return "GPU" if _core.provider_of("cuda") in get_available_providers() else "CPU"


def providers_of(devices: Iterable[str]) -> dict[str, dict[str, str]]:
    """Each provider with its options, in the devices' order."""
    providers: dict[str, dict[str, str]] = {}
    for device in devices:
        _, _, number = device.partition(":")
        providers.setdefault(_core.provider_of(device), {"device_id": number} if number else {})
    return providers


def pair_up(
    providers: Iterable[Provider] | None, options: Iterable[ProviderOptions] | None
) -> list[tuple[str, ProviderOptions]]:
    """Brings the forms that ONNX Runtime takes into one."""
    if providers is None:
        return []
    listed = [providers] if isinstance(providers, str) else list(providers)
    if options is None:
        return [_as_pair(provider) for provider in listed]
    beside = list(options)
    if len(beside) != len(listed):
        raise ValueError("providers and provider_options must have the same length")
    return [_as_pair(pair) for pair in zip(listed, beside, strict=True)]


def _as_pair(provider: object) -> tuple[str, ProviderOptions]:
    match provider:
        case str(name):
            return name, {}
        case (str(name), Mapping() as options):
            return name, options
    raise ValueError(f"a provider is a name, or a name and a dict of options, not {provider!r}")
