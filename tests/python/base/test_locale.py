"""Numbers are read and written with a point, in a program whose locale has a comma."""

import locale
import subprocess

import numpy as np
import pytest
from onnx import TensorProto

import heft
from helpers import make_model, node, open_heft, run_heft

NUMERIC = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
ASCII = "".join(f"<U{code:04X}> \\x{code:02x}\n" for code in range(128))


@pytest.fixture(autouse=True)
def comma(tmp_path, monkeypatch):
    """The locale is compiled here, since few machines have one installed."""
    (tmp_path / "source").write_text(NUMERIC)
    (tmp_path / "ASCII").write_text(f"CHARMAP\n{ASCII}END CHARMAP\n")
    command = ["localedef", "--force", "-i", "./source", "-f", "./ASCII", "./comma"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)  # it warns of the other categories
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    previous = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "comma")
    assert locale.localeconv()["decimal_point"] == ","
    yield
    locale.setlocale(locale.LC_NUMERIC, previous)


def cast(array, to):
    feeds = {"x": array}
    return run_heft(make_model([node("Cast", ["x"], ["y"], to=to)], feeds), feeds)[0].tolist()


def test_cast():
    assert cast(np.float32([1.5, -0.25]), TensorProto.STRING) == ["1.5", "-0.25"]
    assert cast(np.array(["1.5", " 2.5e-1 "], object), TensorProto.FLOAT) == [1.5, 0.25]
    with pytest.raises(heft.Error, match="'1,5' is not a number"):
        cast(np.array(["1,5"], object), TensorProto.FLOAT)


def test_options():
    model = make_model([node("Relu", ["x"], ["y"])], {"x": np.float32([1])})
    open_heft(model, tune_budget="0.5")
    with pytest.raises(heft.Error, match="cannot be '0,5'"):
        open_heft(model, tune_budget="0,5")


def test_a_pipelines_steps():
    (sample,) = heft.Pipeline.columns(x=np.float32([[3]])).map("rescale(0.5)", inputs="x")
    assert sample["x"].tolist() == [1.5]
