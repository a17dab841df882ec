"""A group of nodes is fused or not by its own rules, by measurements, and as a stored plan says."""

import json

import numpy as np
import pytest

import patterns as p
from helpers import assert_close, noise, open_heft, run_onnxruntime
from plan_files import PlanFile
from tunable import sql

pytestmark = pytest.mark.filterwarnings("error")

FEEDS = {"a": noise(2, 24, 16), "b": noise(2, 40, 16, seed=1), "image": noise(1, 2, 6, 6)}


def two_attentions():
    """Their nodes are named first/... and second/..., and a convolution stands beside them."""
    g = p.Builder()
    outputs = [g.Conv("image", g.noise(3, 2, 3, 3))]
    for x in "ab":
        scores = g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))
        outputs.append(g.MatMul(g.Softmax(scores), x))
    model = g.model({name: (np.float32, list(x.shape)) for name, x in FEEDS.items()}, outputs)
    parts = ["turn", "score", "softmax", "mix"]
    names = ["conv", *(f"{group}/{part}" for group in ("first", "second") for part in parts)]
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    return model


MODEL = two_attentions()


@pytest.fixture
def store(tmp_path, monkeypatch):
    path = tmp_path / "store.db"
    monkeypatch.setenv("HEFT_CACHE", str(path))
    monkeypatch.setenv("HEFT_THREADS", "1")
    return path


def fusions(session):
    """What explain says of each group, once the answer has been checked."""
    assert_close(session.run(None, FEEDS), run_onnxruntime(MODEL, FEEDS), 2e-5)
    found = {}
    for step in session.explain(FEEDS)["steps"]:
        if "fusion" in step:
            assert step["fusion"]["fused"] == (step["op"] == "FusedAttention")
            found[step["nodes"][0].split("/")[0]] = step["fusion"]
    return found["first"], found["second"]


def forms(session):
    return [fusion["fused"] for fusion in fusions(session)]


@pytest.mark.parametrize(
    ("rule", "expected", "words"),
    [
        ({}, [True, True], "by estimates"),
        ({"force": "op:Conv=conv_direct"}, [True, True], "by estimates"),
        ({"deny": "op:Conv=simd"}, [True, True], "by estimates"),
        ({"deny": "*winograd*"}, [True, True], "by estimates"),
        ({"prefer": "node:conv=reference"}, [True, True], "by estimates"),
        ({"force": "node:first/*=simd"}, [True, True], "by estimates"),
        ({"force": "node:first/score=matmul"}, [False, True], "'node:first/score=matmul'"),
        ({"force": "node:first/*&op:MatMul=simd"}, [False, True], "force rule"),
        ({"deny": "node:first/*=attention"}, [False, True], "it is denied"),
        ({"deny": "node:first/*&op:Softmax=simd"}, [False, True], "deny rule"),
        ({"prefer": "node:first/mix=matmul"}, [False, True], "prefer simd matmul"),
        ({"prefer": "node:first/mix=attention"}, [True, True], "prefer its kernel"),
        ({"force": "node:first/mix=attention"}, [True, True], "no kernel may run"),
        ({"force": "op:FusedAttention=reference"}, [True, True], "force rule"),
        ({"force": "reference"}, [False, False], "force rule"),
    ],
)
def test_a_rule_decides_only_the_groups_that_it_covers(rule, expected, words):
    first, second = fusions(open_heft(MODEL, tune="off", **rule))
    assert [first["fused"], second["fused"]] == expected
    assert words in first["reason"]


def make_unfused_faster(store, shapes):
    """Rewrites the measurements, so that only the group of these shapes gains from being apart."""
    sql(store, "DELETE FROM winners")
    sql(store, "UPDATE measurements SET nanoseconds = 5000 WHERE tuning = 'form=fused'")
    times = f"iif(shapes LIKE '{shapes}%', 4000, 4990)"
    sql(store, f"UPDATE measurements SET nanoseconds = {times} WHERE tuning = 'form=unfused'")


def test_tuning_measures_both_forms_and_later_plans_follow(store, command, save):
    open_heft(MODEL).tune(FEEDS)
    counts = "SELECT tuning, count(*) FROM measurements WHERE tuning LIKE 'form=%' GROUP BY tuning"
    assert sql(store, counts) == [("form=fused", 2), ("form=unfused", 2)]
    assert open_heft(MODEL).tune(FEEDS)["measured"] == 0
    assert all(fusion["measured"] for fusion in fusions(open_heft(MODEL, strict=True)))

    make_unfused_faster(store, "2x40x16")
    first, second = fusions(open_heft(MODEL, strict=True))
    assert (first["fused"], first["fused_us"], first["unfused_us"]) == (True, 5, 4.99)
    assert (second["fused"], second["reason"]) == (False, "by measurements")
    assert (
        "not fused into FusedAttention: by measurements" in command("explain", save(MODEL)).stdout
    )
    assert forms(open_heft(MODEL, force="op:FusedAttention=attention")) == [True, True]

    sql(store, "UPDATE measurements SET kernel_version = 999 WHERE tuning LIKE 'form=%'")
    assert forms(open_heft(MODEL)) == [True, True]


def test_a_winner_keeps_its_forms_whatever_is_measured_later(store):
    """With the fused kernel failed, every plan that tuning tries is unfused."""
    open_heft(MODEL).tune(FEEDS)
    is_second = "operator LIKE 'FusedAttention%' AND shapes LIKE '2x40x16%'"
    sql(store, "CREATE TABLE kept AS SELECT * FROM measurements")
    sql(store, f"UPDATE measurements SET failure = 'it is wrong' WHERE {is_second}")
    sql(store, "DELETE FROM winners")
    session = open_heft(MODEL)
    assert "it is wrong" in fusions(session)[1]["reason"]
    session.tune(FEEDS)
    ((text,),) = sql(store, "SELECT choices FROM winners")
    assert json.loads(text)["unfused"] and "second/" not in text

    sql(store, "REPLACE INTO measurements SELECT * FROM kept")
    sql(store, "DELETE FROM measurements WHERE tuning LIKE 'form=%'")
    second = fusions(open_heft(MODEL))[1]
    assert not second["fused"] and "tuned" in second["reason"]


def test_a_plan_file_keeps_the_forms(store, command, save, tmp_path):
    model, plan = save(MODEL), tmp_path / "model.plan"
    open_heft(MODEL).tune(FEEDS)
    make_unfused_faster(store, "2x40x16")
    command("compile", model, "-o", plan)
    (stored,) = PlanFile.read(plan).choices["plans"]
    assert stored["unfused"] == [{"node": "second/mix", "op": "FusedAttention", "device": "cpu"}]

    make_unfused_faster(store, "2x24x16")
    assert forms(open_heft(model)) == [False, True]
    assert forms(open_heft(model, plan=plan, strict=True)) == [True, False]
    assert forms(open_heft(model, plan=plan, cache="none", strict=True)) == [True, False]

    # Version 1 had no list of unfused groups. Their nodes' own choices show the form.
    contents = PlanFile.read(plan)
    del contents.choices["plans"][0]["unfused"]
    contents.write(plan)
    assert forms(open_heft(model, plan=plan, cache="none", strict=True)) == [True, False]
