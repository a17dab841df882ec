"""Sequences, optionals and strings, in the cases that ONNX's own node tests leave out."""

import numpy as np
import onnx
import pytest

import heft
from helpers import (
    assert_close,
    make_model,
    node,
    noise,
    open_heft,
    run_heft,
    run_onnxruntime,
    run_reference,
)
from one_node import OneNode, ints, strings

FLOATS = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)


def after_split(op, *inputs, **attributes):
    """Applies an operator to the sequence of the rows of x."""
    names = [f"c{i}" for i in range(len(inputs))]
    nodes = [
        node("SplitToSequence", ["x"], ["rows"], keepdims=0),
        node(op, ["rows", *names], ["y"], **attributes),
    ]
    constants = dict(zip(names, inputs, strict=True))
    return open_heft(make_model(nodes, {"x": (np.float32, ["n", 2])}, initializers=constants))


@pytest.mark.parametrize("position", range(-3, 3))
def test_positions_count_from_either_end(position):
    x, new = noise(3, 2), noise(5)
    rows = list(x)
    assert_close(after_split("SequenceAt", position).run(None, {"x": x}), [rows[position]])
    inserted = [*rows[:position], new, *rows[position:]]
    assert_close(after_split("SequenceInsert", new, position).run(None, {"x": x}), [inserted])
    del rows[position]
    assert_close(after_split("SequenceErase", position).run(None, {"x": x}), [rows])


def test_a_sequence_changes_length_between_runs():
    session = after_split("SequenceInsert", noise(2))
    for x in [noise(0, 2), noise(9, 2), noise(1, 2)]:
        assert_close(session.run(None, {"x": x}), [[*x, noise(2)]])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_stacking(axis):
    x = noise(3, 2)
    actual = after_split("ConcatFromSequence", axis=axis, new_axis=1).run(None, {"x": x})
    assert_close(actual, [np.stack(list(x), axis)])


@pytest.mark.parametrize("split", [2, 9, ints(0, 5, 0), ints(1, 4)])
def test_split_to_sequence(split):
    OneNode("SplitToSequence", noise(2, 5, 3), split, axis=-2).check(tolerance=0)


def test_elements_outlive_the_tensors_they_came_from():
    nodes = [node("SequenceEmpty", [], ["s0"]), node("Identity", ["x"], ["t0"])]
    for i in range(4):
        nodes.append(node("Add", [f"t{i}", "x"], [f"t{i + 1}"]))
        nodes.append(node("SequenceInsert", [f"s{i}", f"t{i + 1}"], [f"s{i + 1}"]))
    feeds = {"x": noise(100)}
    model = make_model(nodes, feeds)
    assert_close(run_heft(model, feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "rows", "message"),
    [
        ("SequenceAt", [2], {}, 2, "position 2 is out of range for a sequence of 2"),
        ("SequenceAt", [-(2**63)], {}, 2, "out of range"),
        ("SequenceAt", [ints()], {}, 2, "expected 1 element"),
        ("SequenceErase", [], {}, 0, "sequence of 0"),
        ("SequenceInsert", [noise(2), 3], {}, 2, "position 3"),
        ("SequenceInsert", [ints(1)], {}, 2, "the sequence holds float"),
        ("ConcatFromSequence", [], {"axis": 0}, 0, "the sequence is empty"),
        ("ConcatFromSequence", [], {"axis": 1}, 2, "axis 1 is out of range"),
    ],
)
def test_bad_use_of_a_sequence(op, inputs, attributes, rows, message):
    with pytest.raises(heft.Error, match=message):
        after_split(op, *inputs, **attributes).run(None, {"x": noise(rows, 2)})


def test_an_optional_input_comes_and_goes():
    inputs = {"x": onnx.helper.make_optional_type_proto(FLOATS)}
    has = open_heft(make_model([node("OptionalHasElement", ["x"], ["y"])], inputs))
    get = open_heft(make_model([node("OptionalGetElement", ["x"], ["y"])], inputs))
    for _ in range(2):
        assert_close(has.run(None, {"x": None}), [np.array(False)])
        assert_close(has.run(None, {"x": noise(2)}), [np.array(True)])
        with pytest.raises(heft.Error, match="'x' is absent"):
            get.run(None, {"x": None})
        assert_close(get.run(None, {"x": noise(2)}), [noise(2)])


def test_an_absent_optional_is_made():
    nodes = [node("Optional", [], ["o"], type=FLOATS), node("OptionalHasElement", ["o"], ["has"])]
    outputs = {"o": onnx.helper.make_optional_type_proto(FLOATS), "has": None}
    assert_close(run_heft(make_model(nodes, outputs=outputs), {}), [None, np.array(False)])


def test_string_concat_broadcasts():
    OneNode("StringConcat", strings([["é"], [""]]), strings(["a", "", "猫"])).check(tolerance=0)


@pytest.mark.parametrize("delimiter", ["", " ", "ab"])
@pytest.mark.parametrize("limit", [{}, {"maxsplit": 0}, {"maxsplit": 1}])
def test_string_split(delimiter, limit):
    x = strings([["", " a\tab  é"], ["ababab", "x"]])
    OneNode("StringSplit", x, outputs=2, delimiter=delimiter, **limit).check(
        oracle=run_reference, tolerance=0
    )


def test_case_follows_unicode():
    words = strings([["École", "ÜBER", "Привет", "Ⱥ𐐀", ""]])
    actual = OneNode(
        "StringNormalizer", words, case_change_action="LOWER", stopwords=["über"]
    ).run()
    assert_close(actual, [strings([["école", "привет", "ⱥ𐐨", ""]])])


@pytest.mark.parametrize(
    "rule",
    [
        {"tokenexp": "[a-zé]+", "mincharnum": 2},
        {"tokenexp": "a|ab|c", "mincharnum": 1},
        {"separators": [" +", ","], "mincharnum": 2},
        {"separators": [""], "mincharnum": 1},
    ],
)
@pytest.mark.parametrize("mark", [0, 1])
def test_tokenizer(rule, mark):
    x = strings(["ab  é,cé, d", "", "abc"])
    OneNode("com.microsoft.Tokenizer", x, mark=mark, pad_value="#", **rule).check(tolerance=0)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 1, 2), (1, 3, 0), (2, 3, 4)])
def test_n_grams(mode, shortest, longest, skips):
    OneNode(
        "TfIdfVectorizer",
        np.random.default_rng(0).integers(0, 4, (3, 40)),
        mode=mode,
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=skips,
        pool_int64s=[0, 1, 1, 1, 0, 2, 2, 1, 0],
        ngram_counts=[0, 2, 6],
        ngram_indexes=range(5),
        weights=[0.5, 1.0, 2.0, 4.0, 8.0],
    ).check(tolerance=0)
