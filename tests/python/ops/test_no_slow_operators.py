"""The operator benchmark covers the table, and no operator is left with only a slow kernel."""

import itertools

import pytest

import bench.operators  # noqa: F401 (it registers the recipes)
from bench.operators.recipe import RECIPES, operator_table
from bench.suites.operators import agrees
from helpers import open_heft, open_onnxruntime

TABLE = operator_table()
THREADED = {name.rpartition(".")[2] for name, cells in TABLE.items() if "threaded" in cells[0]}

# Operators that may run in plain C on one thread, and why.
ONE_THREAD = {
    "If Loop Scan": "the steps of their subgraphs have kernels of their own",
    "SequenceEmpty SequenceInsert DictVectorizer MapValues": "they work on one small container",
    "BlackmanWindow HammingWindow HannWindow MelWeightMatrix": "short, and folded in real models",
    "StringConcat StringNormalizer StringSplit Tokenizer": "new strings come from one arena",
    "MaxUnpool": "the last of equal indices must win",
    "NegativeLogLikelihoodLoss": "it reads one element of each row",
    "Unique": "it is one sort, in linear time",
}

# For strings alone, most of whose time goes on handing each one over.
ON_STRINGS = {"Cast", "Equal", "Where"}

# Operators without a recipe, and why.
UNTIMED = {
    "SequenceAt SequenceConstruct SequenceErase SequenceLength": "they move no elements",
    "Optional OptionalGetElement OptionalHasElement": "they move no elements",
    "SequenceEmpty SequenceInsert ConcatFromSequence": "in the cases of Loop and SplitToSequence",
    "com.microsoft.QuantizeLinear com.microsoft.DequantizeLinear": "the standard ones' kernel",
    "com.microsoft.RotaryEmbedding": "the standard one's kernel",
    "BitCast Pack Unpack": "they are applied to weights, and so are folded",
}


def test_every_operator_that_computes_has_a_recipe():
    computing = {
        name for name, cells in TABLE.items() if cells[0].startswith(("computed", "dynamic"))
    }
    assert computing - set(RECIPES) == {name for names in UNTIMED for name in names.split()}
    assert set(RECIPES) - set(TABLE) == {"idioms"}


def one_thread_steps(session, feeds):
    steps = session.explain(feeds)["steps"]
    return {step["op"] for step in steps if step.get("engine") == "reference"} - THREADED


@pytest.mark.parametrize("op", sorted(RECIPES))
def test_each_common_type_has_a_fast_kernel_and_the_right_result(op):
    recipe = RECIPES[op]
    excused = {name for names in ONE_THREAD for name in names.split()}
    for type in recipe.types:
        for case in recipe.cases(type, "small"):
            session = open_heft(case.model, deny="dnnl")
            actual = session.run(None, case.feeds)
            slow = one_thread_steps(session, case.feeds) - excused
            assert slow <= (ON_STRINGS if type == "string" else set()), (type, case.label)
            try:
                expected = open_onnxruntime(case.model).run(None, case.feeds)
            except Exception:  # it lacks some types; its errors share no narrower base
                continue
            assert all(map(agrees, actual, expected, itertools.repeat(recipe.is_random))), (
                type,
                case.label,
            )
