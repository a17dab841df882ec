"""Random operators, by their statistics. Each bound is at least six standard errors wide."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto

from helpers import make_graph, make_model, node, noise, open_heft, run_heft
from one_node import OneNode

COUNT = 100_000


def test_uniform():
    y = OneNode("RandomUniform", shape=[COUNT], low=-1.0, high=3.0, seed=1.0).result()
    assert y.dtype == np.float32
    assert np.histogram(y, 4, (-1, 3))[0] / COUNT == pytest.approx([0.25] * 4, abs=0.01)


def test_rounding_never_reaches_the_upper_bound():
    y = OneNode("RandomUniformLike", np.zeros(COUNT, np.float16), seed=1.0).result()
    assert y.dtype == np.float16
    assert 0 <= y.min() < y.max() < 1


def test_normal():
    like = np.zeros((2, COUNT), np.int8)
    y = OneNode("RandomNormalLike", like, dtype=TensorProto.DOUBLE, mean=5.0, scale=2.0, seed=1.0)
    y = y.result()
    assert (y.dtype, y.shape) == (np.float64, like.shape)
    assert (y.mean(), y.std()) == pytest.approx((5, 2), abs=0.03)
    assert np.mean(np.abs(y - 5) < 2) == pytest.approx(0.6827, abs=0.01)


def test_bernoulli():
    chances = np.tile(np.float32([0, 0.2, 1]), (COUNT, 1))
    never, sometimes, always = OneNode("Bernoulli", chances, dtype=9, seed=1.0).result().mean(0)
    assert (never, sometimes, always) == (0, pytest.approx(0.2, abs=0.01), 1)


def test_multinomial():
    logits = np.float32([[-np.inf, 1000, 1000 + np.log(3), -np.inf], [0, 0, 0, 0]])
    y = OneNode("Multinomial", logits, sample_size=COUNT, seed=1.0).result()
    assert y.dtype == np.int32
    assert set(y[0]) == {1, 2}
    assert np.mean(y[0] == 2) == pytest.approx(0.75, abs=0.01)
    assert np.bincount(y[1]) / COUNT == pytest.approx([0.25] * 4, abs=0.01)


@pytest.mark.parametrize("constants", [(), (1, 2)])
def test_dropout_drops_only_in_training(constants):
    x, ratio = noise(COUNT), np.float32(0.75)
    y, mask = OneNode("Dropout", x, ratio, True, outputs=2, seed=1, constants=constants).run()
    assert mask.mean() == pytest.approx(0.25, abs=0.01)
    np.testing.assert_array_equal(y, x * mask * 4)
    OneNode("Dropout", x, ratio, False, outputs=2, constants=constants).gives(x, mask | True)


def test_a_seed_decides_the_numbers():
    def draw(seed):
        return OneNode("RandomNormal", shape=[8], seed=seed).result().tolist()

    assert draw(1.0) == draw(1.0) != draw(2.0)


SEEDED = {
    "RandomUniform": node("RandomUniform", [], ["y"], shape=[1, 64], seed=1.0),
    "RandomNormal": node("RandomNormal", [], ["y"], shape=[1, 64], seed=1.0),
    "RandomUniformLike": node("RandomUniformLike", ["x"], ["y"], seed=1.0),
    "RandomNormalLike": node("RandomNormalLike", ["x"], ["y"], seed=1.0),
    "Bernoulli": node("Bernoulli", ["x"], ["y"], seed=1.0),
    "Multinomial": node("Multinomial", ["x"], ["y"], sample_size=64, seed=1.0),
    "Dropout": node("Dropout", ["x", "", "training"], ["y"], seed=1),
}
FEEDS = {"x": np.full((1, 64), 0.5, np.float32), "training": np.array(True)}
PORTS = FEEDS | {"x": (np.float32, None)}


def draws(session, count, feeds=FEEDS):
    return [session.run(None, feeds)[0].tobytes() for _ in range(count)]


def stream_of(name, count):
    return draws(open_heft(make_model([SEEDED[name]], PORTS)), count)


@pytest.mark.parametrize("name", SEEDED)
def test_each_call_advances_a_sessions_own_stream(name):
    stream = stream_of(name, 10)
    assert len(set(stream)) == 10
    assert stream_of(name, 10) == stream


@pytest.mark.parametrize("name", SEEDED)
@pytest.mark.parametrize("optimize", ["on", "off"])
def test_each_turn_of_a_loop_advances_it(name, optimize):
    body = make_graph([SEEDED[name]], ["turn", "go"], ["go", "y"])
    loop = node("Loop", ["turns", ""], ["all"], body=body)
    session = open_heft(make_model([loop], PORTS, None, {"turns": np.array(3)}), optimize=optimize)
    turns = [turn.tobytes() for _ in range(2) for turn in session.run(None, FEEDS)[0]]
    assert turns == stream_of(name, 6)


def test_threads_share_the_stream():
    session = open_heft(make_model([SEEDED["RandomNormal"]], PORTS))
    with ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(lambda _: draws(session, 50), range(4)))
    assert sorted(draw for share in shares for draw in share) == sorted(
        stream_of("RandomNormal", 200)
    )


def test_the_stream_goes_on_through_new_plans_and_programs():
    nodes = [SEEDED["RandomUniform"], node("Add", ["x", "bias"], ["z"])]
    bias = {"bias": np.float32([1])}
    session = open_heft(make_model(nodes, PORTS | bias, ["y", "z"], bias))
    changes = [{}, {"x": noise(3, 4, 500)}, bias, {}]
    drawn = [draws(session, 1, FEEDS | change)[0] for change in changes]
    assert drawn == stream_of("RandomUniform", 4)


def test_each_node_has_a_stream_of_its_own():
    nodes = [node("RandomUniform", [], [name], shape=[1, 64], seed=1.0) for name in "ab"]
    session = open_heft(make_model(nodes, outputs=["a", "b"]))
    for expected in stream_of("RandomUniform", 3):
        assert [draw.tobytes() for draw in session.run(None, {})] == [expected] * 2


def test_the_streams_of_neighbouring_seeds_are_unrelated():
    models = [
        make_model([node("Dropout", ["x", "", "training"], ["y"], seed=seed)], PORTS)
        for seed in range(8)
    ]
    assert len({draw for model in models for draw in draws(open_heft(model), 8)}) == 64


def test_only_real_draws_advance_the_stream():
    session = open_heft(make_model([SEEDED["Dropout"]], PORTS), tune="missing", tune_budget=0.2)
    drawn = draws(session, 1)
    session.tune([FEEDS])
    drawn += draws(session, 1)
    session.explain(FEEDS)
    drawn += draws(session, 1)
    draws(session, 1, FEEDS | {"training": np.array(False)})
    assert drawn + draws(session, 1) == stream_of("Dropout", 4)


def test_draws_are_neither_folded_nor_merged():
    nodes = [node("RandomUniformLike", ["zeros"], [name]) for name in "ab"]
    model = make_model(nodes, outputs=["a", "b"], initializers={"zeros": np.zeros(8, np.float32)})
    session = open_heft(model)
    draws = [*session.run(None, {}), *session.run(None, {}), *run_heft(model, {})]
    assert len({draw.tobytes() for draw in draws}) == 6


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (OneNode("RandomUniform", shape=[-1]), "negative dimension"),
        (OneNode("RandomUniform", shape=[1] * 11), "rank 11"),
        (OneNode("RandomNormal", shape=[1], dtype=TensorProto.STRING), "dtype cannot be string"),
        (OneNode("Multinomial", noise(2, 0)), "at least one class"),
        (OneNode("Dropout", noise(2), np.float32(1), True), "the ratio is 1"),
    ],
)
def test_mistakes_are_named(case, message):
    case.fails(message)
