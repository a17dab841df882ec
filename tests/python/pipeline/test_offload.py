"""Moving a pipeline's last steps into the model's graph.

HEFT_TEST_PIPELINES sets how many random ones are tried, and HEFT_TEST_FIRST_SEED where they start.
"""

import json
import os
import random

import numpy as np
import pytest

import heft
from heft import Pipeline
from helpers import assert_close, make_model, node, open_heft
from on_device import GPU
from random_checks import FIRST

COUNT = int(os.environ.get("HEFT_TEST_PIPELINES", "300"))
# These become views of their input, and so have no step of their own in a plan.
VIEWS = {"swap_channels", "to_chw"}
PICTURES = np.random.default_rng(0).integers(0, 256, (5, 6, 8, 3), np.uint8)
LARGE = np.ones((1, 256, 256, 3), np.float32)


def negation(dtype=np.float32, shape=None, **options):
    return open_heft(
        make_model([node("Neg", ["x"], ["y"], "negate")], {"x": (dtype, shape)}), **options
    )


def on_device(**options):
    return negation(devices=GPU, scheduler="first", **options)


def finish(pipeline, session):
    """The items, and what `explain` says after them."""
    with pipeline.run(session) as stream:
        return list(stream), stream.explain()


def splits(explanation):
    maps = [stage for stage in explanation["stages"] if stage["stage"] == "map"]
    return [(each["host_steps"], each["reason"]) for each in maps]


def moved(explanation):
    """The steps that have nodes in the plan, with their devices."""
    steps = explanation["plan"]["steps"]
    names = [(name.split("/"), step["device"]) for step in steps for name in step["nodes"]]
    return {(parts[2], device) for parts, device in names if parts[0] == "pipeline" and parts[2:]}


# ---- Random pipelines ----


def random_step(choices, channels):
    def numbers(low, high):
        return [round(choices.uniform(low, high), 2) for _ in range(choices.choice([1, channels]))]

    return choices.choice(
        [
            "rescale",
            f"rescale({choices.choice([-2, 0.5, 3])}, {choices.choice([0, 0.25])})",
            f"normalize({numbers(-1, 0)}, {numbers(0.5, 2)})",
            f"cast({choices.choice(['float32', 'float64'])})",
            "swap_channels",
            f"random_flip({choices.choice(['horizontal', 'vertical'])})",
            "random_color(0.4, 0.4, 0.4, 0.1)",
            "random_color(contrast=[1, 2])",
            "random_sharpness([0, 2])",
            np.copy,
        ]
    )


def random_pipeline(seed):
    """With the shape that a model may declare. Its column x ends as float32."""
    choices = random.Random(seed)
    channels = choices.choice([1, 3, 3])
    batch = choices.choice([None, 1, 2, 3, 4])
    sides = [choices.randint(3, 9), choices.randint(3, 9)]
    varies = batch in (None, 1) and choices.random() < 0.5
    shapes = [
        [side + i * varies for side in sides] + [channels] for i in range(choices.randint(3, 7))
    ]
    x = [
        np.random.default_rng([seed, i]).integers(0, 256, shape, np.uint8)
        for i, shape in enumerate(shapes)
    ]
    if choices.random() < 0.3:
        x = [np.float32(each / 255) for each in x]

    steps = [random_step(choices, channels) for _ in range(choices.randint(1, 6))]
    shape = [*sides, channels]
    if choices.random() < 0.6:
        steps.insert(choices.randint(0, len(steps)), "to_chw")
        shape = [channels, *sides]
    steps.append("cast(float32)")
    stages = []
    while steps:
        count = choices.randint(1, 4)
        stages.append(("map", steps[:count], {"workers": choices.choice([None, 1])}))
        del steps[:count]
    others = [
        ("shuffle", [3], {}),
        ("repeat", [2], {}),
        ("prefetch", [2], {}),
        ("filter", [lambda label: np.any(label != 1)], {"inputs": "label"}),
        ("filter", [np.size], {"inputs": "x"}),
    ]
    others = [stage for stage in others if choices.random() < 0.25]
    if batch:
        others.append(("batch", [batch], {"pad": choices.choice([None, None, None, 0])}))
    for stage in others:
        stages.insert(choices.randint(0, len(stages)), stage)

    pipeline = Pipeline.columns(x=x, label=range(len(x))).seed(seed)
    for name, arguments, keywords in stages:
        pipeline = getattr(pipeline, name)(*arguments, **keywords)
    is_fixed = not varies and choices.random() < 0.5
    return pipeline, ([batch] if batch else []) + shape if is_fixed else None, stages


def expected_of(pipeline):
    return [{"label": item["label"], "y": -item["x"]} for item in pipeline]


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_random_pipeline(seed):
    pipeline, shape, stages = random_pipeline(seed)
    expected = expected_of(pipeline)
    for offload, tolerance in [("off", 0), ("on", 1e-5), ("auto", 1e-5)]:
        items, _ = finish(pipeline, negation(shape=shape, offload=offload, threads=1 + seed % 3))
        assert_close(items, expected, tolerance, f"offload {offload}, {stages}")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + max(COUNT // 50, 1)))
def test_random_pipeline_on_a_device(seed):
    pipeline, shape, stages = random_pipeline(seed)
    for offload in ("off", "on"):
        items, _ = finish(pipeline, on_device(shape=shape, offload=offload))
        assert_close(items, expected_of(pipeline), where=f"offload {offload}, {stages}")


def test_most_random_pipelines_move_steps():
    session = negation(offload="on")
    found = [moved(finish(random_pipeline(seed)[0], session)[1]) for seed in range(40)]
    assert sum(map(bool, found)) > 20
    names = {"cast", "rescale", "normalize", "random_flip", "random_color", "random_sharpness"}
    assert {name for each in found for name, _ in each} >= names


# ---- The rules ----


def pictures():
    return Pipeline.columns(x=PICTURES, label=range(len(PICTURES)))


def split_of(pipeline, offload="on"):
    """Checks that the model gets the same as ever, and that just the steps said to move do."""
    items, explanation = finish(pipeline, negation(offload=offload, optimize=False))
    assert_close([item["y"] for item in items], [-item["x"] for item in pipeline])
    maps = [stage for stage in explanation["stages"] if stage["stage"] == "map"]
    said = {step.split("(")[0] for each in maps for step in each["steps"][each["host_steps"] :]}
    assert {name for name, _ in moved(explanation)} == said - VIEWS
    return splits(explanation)


def test_trailing_steps_move_across_maps_and_other_stages():
    pipeline = pictures().map("random_flip, rescale").shuffle(3).repeat(2).batch(2).prefetch()
    assert split_of(pipeline.map("normalize(0.5), to_chw")) == [(0, None), (0, None)]


def test_a_map_is_split_after_its_last_host_only_step():
    pipeline = pictures().map("swap_channels", np.copy, "random_flip, resize(4x4), rescale, to_chw")
    assert split_of(pipeline) == [(4, "resize runs only on the host")]


def test_a_function_stays():
    assert split_of(pictures().map("rescale", np.copy, "to_chw")) == [
        (2, "copy runs only on the host")
    ]


def test_a_cast_to_integers_stays():
    pipeline = pictures().map("rescale(0.5), cast(uint8), rescale")
    assert split_of(pipeline) == [(2, "cast could round otherwise on a device")]


@pytest.mark.parametrize("option", ["on", "off"])
def test_a_maps_own_setting_comes_before_the_option(option):
    stays, moves = [(1, "its offload is off")], [(0, None)]
    assert split_of(pictures().map("rescale", offload=True), option) == moves
    assert split_of(pictures().map("rescale", offload=False), option) == stays
    assert split_of(pictures().map("rescale"), option) == (moves if option == "on" else stays)


def test_a_map_that_renames_stays():
    pipeline = Pipeline.columns(raw=PICTURES).map("rescale", outputs="x").map("to_chw")
    assert split_of(pipeline) == [(1, "it renames its columns"), (0, None)]


def test_a_map_of_several_columns_stays():
    pipeline = pictures().map(lambda x, label: (x, label), inputs=["x", "label"]).map("rescale")
    assert split_of(pipeline) == [(1, "it has several columns"), (0, None)]


def test_a_column_that_the_model_does_not_read_stays():
    pipeline = pictures().map("rescale").map("normalize(1)", inputs="label")
    assert split_of(pipeline) == [(0, None), (1, "the model does not read its column")]


def test_a_filter_keeps_only_the_columns_that_it_reads():
    pipeline = pictures().map("rescale")
    assert split_of(pipeline.filter(lambda x: x.max() <= 1)) == [
        (1, "a later filter reads its column")
    ]
    assert split_of(pipeline.filter(bool, inputs="label")) == [(0, None)]


def test_a_later_map_on_the_host_keeps_its_column():
    pipeline = pictures().map("rescale", offload=True).map("to_chw", offload=False)
    assert split_of(pipeline) == [
        (1, "a later map reads its column on the host"),
        (1, "its offload is off"),
    ]


def test_padding_keeps_the_steps_before_it():
    ragged = Pipeline.columns(x=[PICTURES[0], PICTURES[1, :3]])
    pipeline = ragged.map("normalize(100)").batch(2, pad=0).map("to_chw")
    assert split_of(pipeline) == [(1, "a later batch pads its column"), (0, None)]


def test_without_a_model_nothing_moves():
    items, explanation = finish(pictures().map("to_chw", offload=True), None)
    assert (splits(explanation), items[0]["x"].shape) == ([(1, "there is no model")], (3, 6, 8))


def test_each_column_has_its_own_tail():
    model = make_model([node("Sub", ["a", "b"], ["y"])], dict.fromkeys("ab", (np.float32, None)))
    pipeline = (
        Pipeline.columns(a=PICTURES, b=PICTURES[::-1])
        .map("random_color(0.5)", inputs="b")
        .map("random_flip", np.copy, "random_sharpness(1), random_flip", inputs="a")
        .batch(2)
    )
    items, explanation = finish(pipeline, open_heft(model, offload="on"))
    assert [kept for kept, _ in splits(explanation)] == [0, 2]
    assert_close(items, [{"y": item["a"] - item["b"]} for item in pipeline])


def test_the_graph_follows_the_samples_type_and_channels():
    x = [PICTURES[0], PICTURES[1, ..., :1], PICTURES[2] / 255, PICTURES[3]]
    assert split_of(Pipeline.columns(x=x).map("random_color(0.9), to_chw").batch(1)) == [(0, None)]


def test_a_model_of_halves():
    pipeline = pictures().map("rescale, to_chw, cast(float16)").batch(5)
    items, explanation = finish(pipeline, negation(np.float16, offload="on"))
    assert splits(explanation) == [(0, None)]
    assert_close(items, expected_of(pipeline), 2**-11)


@pytest.mark.parametrize("offload", ["on", "off", "auto"])
def test_a_mistake_reads_the_same_wherever_the_step_runs(offload):
    with pytest.raises(heft.Error, match="normalize: mean has 2 numbers"):
        list(pictures().map("normalize([1, 2])").batch(2).run(negation(offload=offload)))
    with pytest.raises(heft.Error, match="column 'x', for input 'x'"):
        list(pictures().map("rescale").batch(2).run(negation(shape=[2, 3, 6, 8], offload=offload)))


def test_the_session_is_left_as_it_was():
    session = negation(offload="on")
    finish(pictures().map("rescale"), session)
    assert_close(session.run(None, {"x": np.float32([255])}), [np.float32([-255])], 0)


# ---- Devices, costs and saved splits ----


def test_pictures_cross_to_the_device_as_bytes():
    steps = "random_flip, random_color(0.3), random_sharpness(1), rescale, normalize(0.5)"
    pipeline = pictures().map(steps, "swap_channels, to_chw").batch(5)

    def largest_upload(offload):
        items, explanation = finish(pipeline, on_device(offload=offload))
        assert_close(items, expected_of(pipeline))
        plan = explanation["plan"]["steps"]
        assert {step["device"] for step in plan} == {GPU}
        return max(step["bytes"] for step in plan[:-1] if step["op"] == "Copy")

    assert (largest_upload("on"), largest_upload("off")) == (PICTURES.size, 4 * PICTURES.size)


def test_auto_does_not_choose_for_a_map_that_is_on():
    pipeline = Pipeline.columns(x=LARGE).map("cast(float32)")
    pipeline = pipeline.map("cast(float32)", offload=True).map("cast(float32)")
    assert splits(finish(pipeline, negation(offload="auto"))[1])[1:] == [(0, None)] * 2


@pytest.mark.parametrize("first", ["on", "auto"])
def test_a_saved_split_loads_again(tmp_path, first):
    pipeline = (
        pictures()
        .seed(3)
        .shuffle(3)
        .map("random_flip", np.copy, "random_color(0.5), to_chw", workers=3)
    )
    stream = pipeline.shuffle(2).batch(2).run(negation(offload=first))
    items = list(stream)
    ((kept, _),) = splits(stream.explain())
    stream.save(tmp_path / "split.json")

    halves = [
        each
        for each in json.loads((tmp_path / "split.json").read_text())["stages"]
        if "steps" in each
    ]
    expected = [(kept, False, 3), (4 - kept, True, 3)][: 1 + (kept < 4)]
    assert [(len(each["steps"]), each["offload"], each["workers"]) for each in halves] == expected
    loaded = Pipeline.load(tmp_path / "split.json", np.copy, source=pictures())
    for option in ("on", "off", "auto"):
        again, explanation = finish(loaded, negation(offload=option))
        assert sum(count for count, _ in splits(explanation)) == kept
        assert_close(again, items, 0)
