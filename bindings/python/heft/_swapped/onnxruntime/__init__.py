"""heft under ONNX Runtime's name. `python -m heft.swap` puts the folder above on PYTHONPATH."""

import pkgutil
import sys
from collections.abc import Iterable
from typing import Any

import heft
from heft import *  # noqa: F403
from heft._providers import Provider, ProviderOptions
from heft._session import Source

# The release whose interface this follows, since programs compare it with the one that they need.
__version__ = "1.32.0"

# Where ONNX Runtime is installed, its tools written in Python, such as `quantization`, run on heft.
__path__ = pkgutil.extend_path(__path__, __name__)  # noqa: F405

sys.modules[f"{__name__}.capi"] = heft.capi
sys.modules.update(
    {f"{__name__}.capi.{name}": getattr(heft.capi, name) for name in heft.capi.__all__}
)


class InferenceSession(heft.InferenceSession):  # type: ignore[no-redef]
    """Ignores the keywords that it does not know, as ONNX Runtime does."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: Any = None,
        providers: Iterable[Provider] | None = None,
        provider_options: Iterable[ProviderOptions] | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(
            path_or_bytes,
            sess_options,
            providers,
            provider_options,
            read_config_from_model=keywords.get("read_config_from_model"),
        )


def get_version_string() -> str:  # type: ignore[no-redef]
    return __version__


def __getattr__(name: str) -> Any:
    raise AttributeError(f"heft stands in for onnxruntime here, and has no '{name}'")
