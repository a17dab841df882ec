"""ONNX Runtime's execution providers, as heft's devices."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from heft import _core
from heft._errors import Error, warn

ProviderOptions: TypeAlias = Mapping[Any, Any]
Provider: TypeAlias = str | tuple[str, ProviderOptions]

# By family of devices. ONNX Runtime has nothing for OpenCL, so that name is heft's.
_PROVIDERS = {
    "cuda": "CUDAExecutionProvider",
    "opencl": "OpenCLExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_FAMILIES = {provider: family for family, provider in _PROVIDERS.items()}


def get_all_providers() -> list[str]:
    """Every provider that heft knows, whether or not this machine has it."""
    return list(_FAMILIES)


def get_available_providers() -> list[str]:
    """The providers that a session opens with by default: the CPU's, and those of HEFT_DEVICES.

    Programs pass this list on as `providers`, so a GPU in it would be used without a check.
    """
    return list(providers_of([*_core.default_devices(), "cpu"]))


def get_device() -> str:
    """Gives "GPU" if CUDA is among the available providers, and otherwise "CPU"."""
    return "GPU" if _PROVIDERS["cuda"] in get_available_providers() else "CPU"


def provider_of(device: str) -> str:
    return _PROVIDERS[device.partition(":")[0]]


def providers_of(devices: Iterable[str]) -> dict[str, dict[str, str]]:
    """Each provider with its options, in the devices' order."""
    providers: dict[str, dict[str, str]] = {}
    for device in devices:
        _, _, number = device.partition(":")
        providers.setdefault(provider_of(device), {"device_id": number} if number else {})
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


def devices_of(providers: Iterable[tuple[str, ProviderOptions]]) -> str:
    """The value of the option `devices`. A provider that cannot be used is a warning."""
    devices = []
    for name, options in providers:
        try:
            devices.append(_device_of(name, options))
        except Error as error:
            warn(f"not using {name}: {error}")
    return ",".join(devices) or "cpu"


def _device_of(name: str, options: ProviderOptions) -> str:
    family = _FAMILIES.get(name)
    if family is None:
        raise Error(f"heft has only {', '.join(_FAMILIES)}")
    if family == "cpu":
        return family
    number = options.get("device_id", 0 if family == "cuda" else None)
    device = family if number is None else f"{family}:{number}"
    _core.check_device(device)
    if str(options.get("user_compute_stream", 0)) != "0":
        warn("heft runs on its own streams, so synchronise user_compute_stream before each run")
    return device
