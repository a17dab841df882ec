"""The benchmark's own machinery: its arithmetic, its verdicts, and how it isolates runtimes."""

import math
import os
import signal
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

from bench.harness import contest, summary
from bench.harness.arguments import choose
from bench.harness.runtimes import Contender, Session
from bench.harness.worker import CannotRunError, Worker
from bench.harness.workloads import Decoding, Latency, Requests, Turn
from bench.models.catalogue import catalogue
from bench.suites import compare

HEFT, ONNX_RUNTIME, OPENVINO = map(Contender, ["heft", "onnxruntime", "openvino"])


def latency(folder, body):
    path = folder / "model.onnx"
    header = '<ir_version: 8, opset_import: ["" : 17]> tiny (float[64] x) => (float[64] y)'
    onnx.save(onnx.parser.parse_model(f"{header} {{ {body} }}"), path)
    feeds = {"x": np.linspace(-1, 1, 64, dtype=np.float32)}
    return Latency("tiny", path, 1e-4, feeds, turn_seconds=0)


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([3.0, 4.5], [3.0, 4.0], 0.1),
        ([0.0], [0.0], 0),
        ([1e-9], [0.0], math.inf),
        ([math.nan, 1.0], [1.0, 1.0], math.inf),
        ([1.0, 1.0], [math.nan, 1.0], math.inf),
        ([[1.0]], [1.0], math.inf),
        ([1], [1.0], math.inf),
        ([50000, 7], [50000, 7], 0),
        ([50000, 7], [50000, 8], math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert contest.relative_error(np.array(actual), np.array(expected)) == pytest.approx(error)


def test_a_missing_output_is_a_disagreement():
    assert contest.largest_error([np.ones(1)], [np.ones(1), np.ones(1)]) == math.inf


def test_ratios_are_taken_round_by_round():
    assert contest.paired_ratio([2, 3, 20], [1, 3, 10]) == 2


def test_each_model_is_compared_with_its_own_faster_peer():
    def result(name, *seconds):
        records = [
            contest.Record(who, [Turn([time])], failure=None if time else "no")
            for who, time in zip((HEFT, ONNX_RUNTIME, OPENVINO), seconds, strict=True)
        ]
        return Latency(name, Path(), 0, {}), records

    results = [result("a", 1, 2, 3), result("b", 2, 8, 1), result("c", 1, 4, 0)]
    assert summary.against_faster_peer(results) == {"heft": {"a": 2, "b": 0.5, "c": 4}}


def test_a_contender_takes_options():
    contender = Contender.parse("heft prefer=op:Conv=dnnl,simd tune=off")
    assert contender == Contender("heft", {"prefer": "op:Conv=dnnl,simd", "tune": "off"})
    assert str(contender) == "heft prefer=op:Conv=dnnl,simd tune=off"


@pytest.mark.parametrize(
    ("text", "message"), [("tvm", "one of heft"), ("", "one of heft"), ("heft simd", "NAME=VALUE")]
)
def test_a_wrong_contender_is_explained(text, message):
    with pytest.raises(ValueError, match=message):
        Contender.parse(text)


def test_unknown_and_unexported_models_are_explained(tmp_path):
    workloads = catalogue(tmp_path, None)
    with pytest.raises(ValueError, match="expected some of resnet18, "):
        choose(workloads, ["mnist_cntk"])
    with pytest.raises(ValueError, match=r"resnet50\.onnx is missing"):
        choose(workloads, ["resnet50"])


def test_a_worker_is_stopped_between_turns_and_gone_afterwards(tmp_path):
    with closing(Worker(ONNX_RUNTIME, latency(tmp_path, "y = Relu(x)"), threads=2)) as worker:
        for index in range(2):
            assert len(worker.take_turn(index).seconds) == 2
            assert "T (stopped)" in Path(f"/proc/{worker.pid}/status").read_text()
    assert not Path(f"/proc/{worker.pid}").exists()


def test_a_worker_that_dies_is_reported(tmp_path):
    with closing(Worker(ONNX_RUNTIME, latency(tmp_path, "y = Relu(x)"), threads=1)) as worker:
        os.kill(worker.pid, signal.SIGKILL)
        with pytest.raises(CannotRunError, match="died with status -9"):
            worker.take_turn(0)


def test_agreeing_runtimes_pass(tmp_path, capsys):
    workload = latency(tmp_path, "y = Relu(x)")
    assert compare.compare([workload], [HEFT, ONNX_RUNTIME], threads=1, rounds=2) == []
    name, _, _, ratio, error = capsys.readouterr().out.splitlines()[-1].split()
    assert (name, float(error)) == ("tiny", 0)
    assert ratio.endswith("x)")


def test_disagreeing_runtimes_fail(tmp_path, capsys):
    workload = latency(tmp_path, "y = RandomUniformLike(x)")
    assert compare.compare([workload], [HEFT, ONNX_RUNTIME], threads=1, rounds=1) == ["tiny"]
    assert "heft DISAGREES with onnxruntime" in capsys.readouterr().out


def test_options_reach_heft_and_its_refusal_fails(tmp_path, capsys):
    workload = latency(tmp_path, "y = Relu(x)")
    contenders = [Contender.parse("heft isa=abacus"), ONNX_RUNTIME]
    assert compare.compare([workload], contenders, threads=1, rounds=1) == ["tiny"]
    assert "heft isa=abacus cannot run it" in capsys.readouterr().out


OTHER_BUILD = """
class InferenceSession:
    def __init__(self, path, threads, cache):
        pass

    def run(self, names, feeds):
        return [-feeds["x"]]
"""


def test_another_build_is_a_contender(tmp_path, capsys):
    (tmp_path / "other/heft").mkdir(parents=True)
    (tmp_path / "other/heft/__init__.py").write_text(OTHER_BUILD)
    contenders = [HEFT, Contender("heft", {"build": str(tmp_path / "other")})]
    for operator, failed in ("Neg", []), ("Relu", ["tiny"]):
        workload = latency(tmp_path, f"y = {operator}(x)")
        assert compare.compare([workload], contenders, threads=1, rounds=1) == failed
    assert "heft DISAGREES with heft build=" in capsys.readouterr().out


def test_a_folder_without_a_build_is_not_taken_for_one(tmp_path, capsys):
    workload = latency(tmp_path, "y = Relu(x)")
    contenders = [HEFT, Contender("heft", {"build": str(tmp_path)})]
    assert compare.compare([workload], contenders, threads=1, rounds=1) == ["tiny"]
    assert "expected a package heft in" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("refuser", "verdict"), [(HEFT, False), (ONNX_RUNTIME, False), (OPENVINO, True)]
)
def test_only_a_peer_that_is_not_the_reference_may_refuse(refuser, verdict):
    records = [
        contest.Record(contender, failure="no" if contender is refuser else None)
        for contender in (HEFT, ONNX_RUNTIME, OPENVINO)
    ]
    assert contest.passed(Latency("any", Path(), 1e-4, {}), records) is verdict


def test_decoding_feeds_back_its_token_and_its_cache():
    seen = []

    def count_upward(feeds):
        seen.append((feeds["input_ids"].tolist(), feeds["position_ids"].tolist()))
        cache = np.zeros((1, 1, feeds["attention_mask"].shape[1], 2))
        return [np.eye(10)[feeds["input_ids"] + 1], cache, cache]

    workload = Decoding("any", Path(), 0, [1, 4], layers=1, heads=1, head_size=2, tokens=3)
    turn = workload.take_turn(Session(count_upward), 0)
    assert seen == [([[1, 4]], [[0, 1]]), ([[5]], [[2]]), ([[6]], [[3]])]
    assert turn.outputs[0].tolist() == [5, 6, 7]
    assert workload.remark([turn]) is None
    assert "8.0%" in workload.remark([Turn(binding_share=0.08), Turn(binding_share=0.01)])


def test_heft_reports_the_phases_of_a_run(tmp_path):
    workload = latency(tmp_path, "y = Relu(x)")
    session = HEFT.open(workload.path, threads=1)
    session.run(workload.feeds)
    assert {"decide_us", "bind_us"} <= session.phases().keys()


def test_every_contender_gets_the_same_500_requests():
    workload = Requests("any", Path(), 0)
    session = Session(lambda feeds: [np.full((1, 1), feeds["input_ids"].size)])

    def serve():
        return [workload.take_turn(session, index) for index in range(workload.turn_count(1))]

    first, second = serve(), serve()
    lengths = np.concatenate([turn.outputs for turn in first])
    assert np.array_equal(lengths, np.concatenate([turn.outputs for turn in second]))
    assert len(lengths) == 500
    assert 8 <= lengths.min() < 12 < 252 < lengths.max() <= 256
    assert " MB after 100 requests" in workload.remark(first)
    assert " MB after 500 requests" in workload.remark(first)
