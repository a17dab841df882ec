"""Opening a session packs the weights of its products, and any later plan can use them."""

import numpy as np
import pytest

import heft
from helpers import assert_close, make_model, node, noise, open_heft

WEIGHTS = noise(512, 1024)


def product(rows):
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    return make_model(nodes, {"x": (np.float32, [rows, 512])}, None, {"w": WEIGHTS})


@pytest.mark.parametrize("options", [{}, {"force": "reference"}, {"tune": "missing"}])
@pytest.mark.parametrize("rows", ["n", 30])
def test_the_first_run_is_right_whichever_kernel_it_takes(rows, options):
    x = noise(30, 512, seed=1)
    (y,) = open_heft(product(rows), **options).run(None, {"x": x})
    assert_close([y], [x @ WEIGHTS])


def test_a_failure_to_pack_is_left_for_the_first_run():
    session = open_heft(product("n"), memory_limit=WEIGHTS.nbytes // 2)
    with pytest.raises(heft.Error, match="memory_limit"):
        session.run(None, {"x": noise(30, 512)})
