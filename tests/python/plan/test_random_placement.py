"""Wherever the nodes, inputs and outputs of a random graph are put, the answer is the reference's.

HEFT_TEST_PLACEMENTS sets how many graphs are tried, and HEFT_TEST_FIRST_SEED where they start.
"""

import os
import random

import pytest

from helpers import open_heft
from on_device import GPU, download, upload
from random_checks import FIRST, SIZES, describe, differences, random_options
from random_graphs import RandomGraph

COUNT = int(os.environ.get("HEFT_TEST_PLACEMENTS", "150"))

# Nodes that are fused or folded away leave their rules idle, and some have no kernel for a GPU.
pytestmark = pytest.mark.filterwarnings("ignore:the place rule")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_placement(seed):
    graph = RandomGraph(seed)
    choices = random.Random(f"placement {seed}")
    options = random_options(choices, graph.model)
    placed = open_heft(graph.model, **options)
    reference = open_heft(graph.model, optimize=False, force="reference")
    for _ in range(SIZES):
        feeds = graph.feeds()
        resident = {name: upload(x) for name, x in feeds.items() if choices.random() < 0.3}
        outputs = placed.run(None, feeds | resident)
        if options["output_device"] == GPU:
            outputs = download(outputs)
        assert not differences(outputs, reference.run(None, feeds)), (
            f"{options}\non the device: {list(resident)}\n{describe(graph.model, feeds)}"
        )
