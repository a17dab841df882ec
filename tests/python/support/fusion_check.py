"""Checks a model against ONNX Runtime, and tells which operators the passes left."""

from helpers import assert_close, open_heft, open_onnxruntime

# Steps that only move data, or work out shapes.
BOOKKEEPING = {"Reorder", "Copy", "Reshape", "Transpose", "Shape", "Concat"}


def steps_of(session, feeds):
    """A fused element-wise step counts as the operators in it."""
    steps = session.explain(feeds)["steps"]
    names = [name for step in steps for name in step.get("operators", [step["op"]])]
    return [name for name in names if name not in BOOKKEEPING]


def check(model, *all_feeds):
    """Runs one session on each of the feeds, and gives the steps for the first."""
    session, oracle = open_heft(model), open_onnxruntime(model)
    steps = steps_of(session, all_feeds[0])
    for feeds in all_feeds:
        assert_close(session.run(None, feeds), oracle.run(None, feeds), 2e-5)
    return steps
