import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from waiting import PATIENCE

pytest.register_assert_rewrite("helpers", "children")

# Tests neither read nor write the user's own measurements.
os.environ["HEFT_CACHE"] = "none"

# Tuning ends when it has measured everything, however long that takes on this machine.
os.environ["HEFT_TUNE_BUDGET"] = "1e6"

# A GPU that the machine happens to have changes nothing, since tests that want one name it.
os.environ["HEFT_DEVICES"] = "cpu"

# ONNX Runtime and OpenVINO send no reports of their use.
os.environ.update(ORT_DISABLE_TELEMETRY="1", CI="true")


@pytest.fixture(scope="session", autouse=True)
def pocl():
    """OpenCL means PoCL, and what that compiles is shared with the C tests and with later runs."""
    from helpers import BUILD

    os.environ.setdefault("OCL_ICD_VENDORS", "pocl.icd")
    os.environ.setdefault("POCL_CACHE_DIR", str(BUILD / "pocl"))


@pytest.fixture(scope="session", autouse=True)
def one_version_of_onednn():
    """Tests share measurements between this process and the command, so both must load the same
    oneDNN. After NumPy, version 3 may not load here. test_dnnl.py covers each version."""
    from helpers import BUILD

    if (BUILD / "heft-dnnl2.so").exists():
        os.environ.setdefault("HEFT_MODULE_PATH", str(BUILD / "modules/dnnl2"))


@pytest.fixture(scope="session")
def test_data():
    """The folder of trained models and photos, which are not part of the project."""
    folder = os.environ.get("HEFT_TEST_DATA")
    if not folder:
        pytest.skip("HEFT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def program():
    """Runs a built program, as in program("examples/find_face", model, photo), and checks that
    it ends with `status`."""
    from helpers import BUILD

    def run(name, *arguments, status=0, **options):
        command = [BUILD / name, *map(str, arguments)]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE, **options
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def command(program):
    """Runs the heft command, as in command("inspect", model, status=1)."""
    return lambda *arguments, **options: program("heft", *arguments, **options)


@pytest.fixture(scope="session")
def minilm():
    """The path of the trained all-MiniLM-L6-v2, which is downloaded on first use."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    except errors.LocalEntryNotFoundError:
        pytest.skip("Hugging Face cannot be reached")


@pytest.fixture
def save(tmp_path):
    """Writes a ModelProto, an array or bytes to a temporary file, and gives its path."""

    def write(content, name=None):
        is_array = isinstance(content, np.ndarray)
        path = tmp_path / (name or ("input.npy" if is_array else "model.onnx"))
        if is_array:
            np.save(path, content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
        return path

    return write
