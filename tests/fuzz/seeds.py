"""Write each fuzz target's seeds and dictionary, from the project's own files, to BUILD/TARGET."""

import argparse
import hashlib
import io
import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import cost_graphs
import helpers
import picture_files
from backend_cases import data_sets_of, load_cases, model_of
from helpers import BUILD, ROOT
from plan_files import PlanFile
from random_graphs import RandomGraph
from run import LONGEST

# Each dictionary has the words that these sources hold as strings.
READERS = {
    "costs": ["schedule/cost_read.c"],
    "model": ["io/onnx/*.c", "ops/**/*.c"],
    "npy": ["io/npy/npy.c"],
    "picture": ["pipeline/image/jpeg.c", "pipeline/image/png.c", "pipeline/image/orientation.c"],
    "plan": ["plan/**/*.c", "engines/simd/**/*.c", "options/*.c"],
    "rows": ["select/choices.c", "select/store/row.c", "select/store/upgrade.c"],
    "rules": ["select/rules.c", "engines/simd/**/*.c", "options/*.c"],
    "settings": ["pipeline/**/*.c"],
}
MODEL_TESTS = [
    "ops",
    "io/test_import.py",
    "io/test_old_opsets.py",
    "exec/test_control_flow.py",
    "passes/test_passes.py",
    "passes/test_conv_fusions.py",
]


def costs():
    for graph in cost_graphs.TOPCUOGLU, cost_graphs.ARABNEJAD, cost_graphs.GAP:
        yield json.dumps(graph).encode()
    for sequential in False, True:
        graph = cost_graphs.line([[1, 9], [5, 2], [1, 9]], 2, sequential=sequential)
        yield json.dumps(graph).encode()


def npy():
    types = ["?", "i1", ">i2", "<u4", ">i8", "<f2", ">f4", "<f8", ">c8", "<c16", "S3", "<U2", ">U2"]
    for dtype in types:
        numbers = np.arange(6).astype(dtype)
        arrays = numbers[:1].reshape(()), numbers[:0], numbers.reshape(1, 2, 3, order="F")
        for version, array in enumerate(arrays, 1):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, array, (version, 0))
            yield stream.getvalue()


def picture():
    yield from picture_files.JPEGS.values()
    for make in picture_files.WITH_XMP.values():
        yield make(picture_files.xmp(6))
    yield picture_files.with_raw_profile(6)


def plan():
    """See fuzz_plan.c for the form."""
    yield (ROOT / "tests/data/plan/version1.plan").read_bytes()[: LONGEST["plan"]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "plan")
        command = [BUILD / "heft", "compile", ROOT / "tests/data/fuzz/model.onnx", "-o", path]
        command += ["--isa=generic", "--threads=2", "--devices=cpu", "--tune=off", "--deny=dnnl"]
        subprocess.run(command, check=True, capture_output=True)
        file = PlanFile.read(path)
    for item in file.packings["items"]:
        del item["checksum"]
    sections = {"choices": {"plans": file.choices["plans"]}, "packings": file.packings}
    for tasks in range(12):
        for each in file.choices["plans"]:
            each["placement"] = "A" * tasks
        yield json.dumps(sections, separators=(",", ":")).encode()


def settings():
    yield (ROOT / "tests/data/pipeline/version1.json").read_bytes()


def with_constants(model, feeds):
    """The target makes up inputs. Those that may be shapes, axes or scales stay as they were."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for port in list(model.graph.input):
        value = feeds.get(port.name)
        if isinstance(value, np.ndarray) and value.dtype.kind in "bif":
            is_list = value.ndim <= 1 and value.size <= 8
            if is_list or (value.dtype.kind == "i" and value.itemsize >= 4):
                model.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
                model.graph.input.remove(port)
    return model.SerializeToString()


def models_of_tests():
    """Runs the tests with a `run_heft` that only keeps its arguments."""
    found = []

    def keep(model, feeds, **options):
        if isinstance(model, onnx.ModelProto):
            found.append(with_constants(model, feeds))
        pytest.skip()

    helpers.run_heft = keep
    paths = [str(ROOT / "tests/python" / name) for name in MODEL_TESTS]
    quietly = ["-qq", "--no-summary", "--assert=plain", "-p", "no:cacheprovider"]
    pytest.main([*paths, "--ignore-glob=*/test_backend.py", *quietly])
    return found


def models_of_onnx():
    for case in load_cases().values():
        model = model_of(case)
        inputs, _ = data_sets_of(case)[0]
        feeds = {
            port.name: value
            for port, value in zip(model.graph.input, inputs, strict=False)
            if port.type.HasField("tensor_type")
        }
        yield with_constants(model, feeds)


def model():
    yield from (path.read_bytes() for path in ROOT.glob("tests/data/*/*.onnx"))
    yield from (RandomGraph(seed).model.SerializeToString() for seed in range(200))
    yield from models_of_onnx()
    yield from models_of_tests()


def dictionary(target):
    paths = [path for pattern in READERS[target] for path in (ROOT / "src").glob(pattern)]
    text = "".join(path.read_text() for path in paths)
    return sorted(set(re.findall(r'"(\w{2,40})\\?"', text)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="+", choices=LONGEST)
    arguments = parser.parse_args()
    for target in arguments.targets:
        folder = arguments.build / target
        (folder / "seeds").mkdir(parents=True, exist_ok=True)
        (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in dictionary(target)))
        kept = [path.read_bytes() for path in ROOT.glob(f"tests/fuzz/inputs/{target}/*")]
        for seed in [*kept, *MAKERS.get(target, list)()]:
            if len(seed) <= LONGEST[target]:
                (folder / "seeds" / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


MAKERS = {each.__name__: each for each in (costs, model, npy, picture, plan, settings)}

if __name__ == "__main__":
    main()
