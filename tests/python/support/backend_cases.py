"""The cases of ONNX's backend suites, whether ONNX ships them as files or makes them on import."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

SUITES = ["node", "simple"]
READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    "map_type": (onnx.MapProto, numpy_helper.to_dict),
}


def load_cases():
    """Each case, under the name SUITE/CASE."""
    with np.errstate(all="ignore"):  # some cases divide by zero on purpose
        return {f"{s}/{case.name}": case for s in SUITES for case in load_model_tests(kind=s)}


def model_of(case):
    return case.model or onnx.load(Path(case.model_dir, "model.onnx"))


def _read_values(folder, prefix, ports):
    values = []
    for index in range(len(list(folder.glob(f"{prefix}_*.pb")))):
        message, convert = READERS[ports[index].type.WhichOneof("value")]
        values.append(convert(message.FromString((folder / f"{prefix}_{index}.pb").read_bytes())))
    return values


def _as_value(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list | tuple):
        return [_as_value(item) for item in value]
    return None if value is None else np.asarray(value)


def data_sets_of(case):
    """A list of pairs: the inputs, and the outputs that they should give."""
    if case.data_sets:
        return _as_value(case.data_sets)
    graph = model_of(case).graph
    return [
        (_read_values(folder, "input", graph.input), _read_values(folder, "output", graph.output))
        for folder in sorted(Path(case.model_dir).glob("test_data_set*"))
    ]


def _read_failures():
    """The reason for each case that is known to fail."""
    lines = (Path(__file__).parents[1] / "ops/backend_failures.txt").read_text().splitlines()
    entries = [line.partition(":") for line in lines if line and not line.startswith("#")]
    return {name: reason.strip() for name, _, reason in entries}


FAILURES = _read_failures()
