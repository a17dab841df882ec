"""Einsum, the recurrent operators and com.microsoft's products."""

import numpy as np
import pytest

import heft
from helpers import assert_close, make_model, node, noise, open_heft, run_heft, run_reference
from one_node import OneNode, ints
from operator_check import check, run


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bchw,oc->bohw", [(2, 3, 4, 5), (6, 3)]),
        ("bchw,bdhw->bcd", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("...ij, ...jk", [(3, 1, 2, 4), (5, 4, 3)]),
        ("i...j,j->...i", [(2, 3, 4, 5), (5,)]),
        ("ij,jk,kl,m->li", [(2, 3), (3, 4), (4, 5), (2,)]),
        ("iij,Ab", [(3, 3, 2), (4, 5)]),
        (",i->i", [(), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(equation, shapes):
    operands = [noise(*shape) for shape in shapes]
    expected = np.einsum(equation, *operands)
    assert_close(run("Einsum", *operands, equation=equation), [expected])


@pytest.mark.parametrize(
    "equation",
    ["ij,jk", "bij,bjk->bik", "ij,ij->", "bchw,bdhw->bcd", "...ij,...jk", "ij,jk,kl", "i,i,i->i"],
)
def test_einsum_broadcasts_axes_of_length_one(equation):
    """One session meets each choice of axes in turn, and so does one with a constant operand."""
    rng = np.random.default_rng(0)
    terms = equation.split("->")[0].replace("...", "yz").split(",")
    names = [f"x{i}" for i in range(len(terms))]
    product = [node("Einsum", names, ["y"], equation=equation)]
    free = dict.fromkeys(names, (np.float32, None))
    session = open_heft(make_model(product, free))
    del free["x1"]
    for _ in range(20):
        shapes = [[rng.choice([1, 2 + ord(label) % 3]) for label in term] for term in terms]
        feeds = {name: noise(*shape) for name, shape in zip(names, shapes, strict=True)}
        expected = [np.einsum(equation, *feeds.values())]
        assert_close(session.run(None, feeds), expected)
        with_constant = make_model(product, free, initializers={"x1": feeds.pop("x1")})
        assert_close(run_heft(with_constant, feeds), expected)


def test_einsum_packs_constant_weights_before_the_run():
    def working_memory(feeds, constants):
        product = node("Einsum", ["x", "w"], ["y"], equation="ij,jk")
        model = make_model([product], dict.fromkeys(feeds, (np.float32, None)), None, constants)
        return open_heft(model, force="simd").explain(feeds)["arena_bytes"]

    x, w = {"x": noise(32, 64)}, {"w": noise(64, 48)}
    assert working_memory(x, w) < working_memory(x | w, {})


def recurrent_operands(gates, directions):
    weights = noise(directions, gates * 9, 5) / 3, noise(directions, gates * 9, 9) / 3
    return noise(4, 3, 5), *weights


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("RNN", 1, {"clip": 0.5}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.8}),
    ],
)
def test_sequences_of_different_lengths(direction, operator, gates, attributes):
    count = 2 if direction == "bidirectional" else 1
    operands = [*recurrent_operands(gates, count), noise(count, 2 * gates * 9)]
    operands += [np.array([4, 0, 2], np.int32), noise(count, 3, 9)]
    if operator == "LSTM":
        operands += [noise(count, 3, 9, seed=1), noise(count, 27)]
    how = {"hidden_size": 9, "direction": direction} | attributes
    check(operator, *operands, outputs=3 if operator == "LSTM" else 2, **how)


def test_activations_take_their_arguments_in_order():
    how = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4], "hidden_size": 9}
    names = ["HardSigmoid", "Softsign", "LeakyRelu"]
    check("LSTM", *recurrent_operands(4, 1), activations=names, **how)


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_second_run_remembers_nothing(operator, gates):
    case = OneNode(operator, *recurrent_operands(gates, 1), outputs=2, hidden_size=9)
    session = open_heft(case.model)
    for _ in range(2):
        assert_close(session.run(None, case.feeds), run_reference(case.model, case.feeds))


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_block_quantised_weights(bits, has_zeros):
    random = np.random.default_rng(0)
    packed = random.integers(0, 256, (5, 3, 4 * bits), np.uint8)
    zeros = random.integers(0, 256, (5, -(-3 * bits // 8)), np.uint8) if has_zeros else None
    operands = noise(2, 3, 96), packed, noise(5, 3), zeros, None, noise(5)
    how = {"K": 96, "N": 5, "bits": bits, "block_size": 32}
    check("com.microsoft.MatMulNBits", *operands, constants=[1, 2, 5], **how)


def test_fused_products():
    a, b = noise(4, 2, 3), noise(2, 5, 4)
    check("com.microsoft.FusedMatMul", a, b, transA=1, transBatchA=1, transB=1, alpha=0.5)
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.2}
    check("com.microsoft.FusedGemm", a[0], noise(5, 3), noise(5), transB=1, beta=2.0, **leaky)
    operands = noise(1, 2, 5, 5), noise(3, 2, 3, 3), noise(3), noise(1, 3, 3, 3)
    check("com.microsoft.FusedConv", *operands, activation="Clip", activation_params=[0.0, 2.0])


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        (("Gemm", noise(2, 3, 4), noise(4, 5)), {}, "expected rank 2"),
        (("MatMul", noise(2, 3), noise(4, 5)), {}, "expected 3 rows"),
        (("Einsum", noise(2, 3)), {"equation": "ij,jk"}, "expected 1 operand"),
        (("Einsum", noise(2, 3), noise(2, 3)), {"equation": "ij,jk"}, "cannot multiply"),
        (("Einsum", noise(2, 3)), {"equation": "ii"}, "expected one size for 'i'"),
        (("RNN", *recurrent_operands(1, 1), None, ints(1, 5, 1)), {}, "holds 5; expected 0 to 4"),
    ],
)
def test_bad_operands_are_named(operands, attributes, message):
    with pytest.raises(heft.Error, match=message):
        run(*operands, **attributes)
