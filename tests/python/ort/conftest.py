import subprocess

import pytest

from helpers import ROOT

PREFIX = ROOT / ".cache/onnxruntime"


@pytest.fixture(scope="session")
def headers():
    """The folder of ONNX Runtime's own headers, which `make test` installs from conda-forge."""
    found = next(PREFIX.glob("include/**/onnxruntime_c_api.h"), None)
    return found.parent if found else pytest.skip(f"{PREFIX} lacks ONNX Runtime's headers")


@pytest.fixture(scope="session")
def build_cxx(headers, tmp_path_factory):
    """Compiles a file of this folder against those headers."""

    def build(source, *flags):
        output = tmp_path_factory.mktemp("cxx") / source.split(".")[0]
        path = ROOT / "tests/python/ort" / source
        subprocess.run(
            ["c++", "-std=c++17", f"-I{headers}", path, "-o", output, *flags], check=True
        )
        return output

    return build


@pytest.fixture(scope="session")
def client(build_cxx):
    """A C++ program that is linked to ONNX Runtime itself, and has its folder as an RPATH."""
    folder = PREFIX / "lib"
    flags = [f"-L{folder}", "-lonnxruntime", f"-Wl,--disable-new-dtags,-rpath,{folder}"]
    return build_cxx("client.cpp", *flags, "-Wl,--allow-shlib-undefined")
