"""Sources, stages, models and saved files. test_steps.py has the steps' arithmetic, and
test_threads.py what depends on threads."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import heft
from heft import Pipeline
from helpers import ROOT, assert_close, make_model, node, noise, open_heft
from pipelines import column, counting

VERSION_1 = ROOT / "tests/data/pipeline/version1.json"


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def flat(level):
    return np.full((2, 3, 3), level, np.uint8)


@pytest.fixture
def photos(tmp_path):
    """A folder of five pictures, whose levels are their places in its order."""
    names = ["B.PNG", "a b.png", "deep/er/c.png", "z.png", "été.Png"]
    for level, name in enumerate(names):
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png(flat(level)))
    (tmp_path / "photos/notes.txt").write_text("no picture")
    (tmp_path / "photos/.hidden.png").write_bytes(png(flat(99)))
    return tmp_path / "photos"


def levels(items):
    return [int(item["image"][0, 0, 0]) for item in items]


# ---- Sources ----


def test_a_folder_gives_its_pictures_in_order(photos):
    items = list(Pipeline.files(photos).map("decode"))
    assert levels(items) == [0, 1, 2, 3, 4]
    assert items[4]["file"] == str(photos / "été.Png")


def test_files_and_folders_are_taken_as_listed(photos):
    listed = [photos / "z.png", str(photos / "deep"), photos / ".hidden.png"]
    assert levels(Pipeline.files(listed).map("decode")) == [3, 2, 99]
    assert levels(Pipeline.files(*listed).map("decode")) == [3, 2, 99]
    assert levels(Pipeline.files(photos.glob("z*")).map("decode")) == [3]
    assert list(Pipeline.files([]).map("decode").batch(2)) == []


def test_a_name_that_is_not_utf8_comes_back_as_python_has_it(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    path.write_bytes(png(flat(5)))
    (item,) = Pipeline.files(tmp_path).map(lambda name: name, "decode")
    assert (item["file"], levels([item])) == (str(path), [5])


def test_columns_lie_beside_files(photos):
    items = list(Pipeline.files(photos, label=list("abcde")).map("decode"))
    assert (levels(items), column(items, "label")) == ([0, 1, 2, 3, 4], list("abcde"))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([1, 2], np.int64),
        ([1, 2.5], np.float64),
        ([True, False], bool),
        (["one", "twö"], object),
        (np.array(["one", "twö"]), object),
        ([[], [1, 2], [3]], np.int64),
        ([[1], [2.5, 3]], np.float64),
        ([["a"], ["b", "c"]], object),
        ([noise(2), noise(3, 1)], np.float32),
        (np.array([noise(2), noise(3)], object), np.float32),
        (noise(4, 6)[::-1, ::2], np.float32),
        (noise(3, 2).astype(">f4"), np.float32),
        (np.zeros((2, 0), np.int8), np.int8),
        (range(3), np.int64),
    ],
)
def test_a_column_gives_a_sample_for_each_row(values, dtype):
    items = list(Pipeline.columns(x=values))
    assert column(items) == [np.asarray(value).tolist() for value in values]
    assert {item["x"].dtype for item in items} == {np.dtype(dtype)}


@pytest.mark.parametrize(
    "array",
    [
        noise(4, 3),
        np.asfortranarray(noise(4, 3, 2)),
        noise(4, 3).astype(">f8"),
        np.array(["a", "bé"]),
        np.zeros((0, 3)),
    ],
)
def test_a_npy_file_is_a_column(save, array):
    assert column(Pipeline.columns(x=save(array))) == array.tolist()


def test_bytes_and_paths_in_a_list_are_decoded(photos):
    encoded = [png(flat(7)), bytearray(png(flat(8))), photos / "z.png"]
    assert levels(Pipeline.columns(image=encoded).map("decode")) == [7, 8, 3]
    assert levels(Pipeline.iterable(encoded, "image").map("decode")) == [7, 8, 3]
    assert levels(Pipeline.files(photos / "z.png").map(read, "decode")) == [3]


def read(path):
    return Path(path).read_bytes()


def test_an_iterable_gives_dicts_or_values():
    dicts = [{"x": 1, "name": "a"}, {"name": "b", "x": 2}]
    (batch,) = Pipeline.iterable(dicts).map(np.negative).batch(2)
    assert (batch["x"].tolist(), batch["name"].tolist()) == ([-1, -2], ["a", "b"])
    assert column(Pipeline.iterable(np.eye(2)), "value") == [[1, 0], [0, 1]]
    assert list(Pipeline.iterable([]).map("rescale", inputs="unknown").repeat()) == []


def test_each_pass_iterates_anew():
    passes = []

    def samples():
        passes.append(len(passes))
        yield from [10 * passes[-1], 10 * passes[-1] + 1]

    pipeline = Pipeline.iterable(samples, "x").repeat(2)
    assert passes == []
    assert column(pipeline) + column(pipeline) == [0, 1, 10, 11, 20, 21, 30, 31]


def test_an_iterator_serves_once():
    pipeline = Pipeline.iterable(iter([1, 2]), "x")
    with pytest.raises(heft.Error, match="only once"):
        pipeline.repeat(2)
    assert column(pipeline) == [1, 2]
    with pytest.raises(heft.Error, match="only once"):
        list(pipeline)


# ---- Stages ----


def test_a_pipeline_is_left_as_it_was():
    base = counting(3)
    doubled, negated = base.map(lambda x: 2 * x), base.map(lambda x: -x)
    assert (column(base), column(doubled), column(negated)) == ([0, 1, 2], [0, 2, 4], [0, -1, -2])
    with pytest.raises(AttributeError):
        base._stages = ()


def test_a_map_mixes_steps_and_functions():
    def rescale(x):  # a built-in step has this name too
        return x + 1

    pipeline = counting(2).map(rescale, "rescale(10)", rescale, lambda x: -x, lambda x: 2 * x)
    assert column(pipeline) == [-22, -42]


def test_a_maps_outputs_replace_its_inputs():
    pipeline = Pipeline.columns(a=[7, 9], b=[2, 4], c=["p", "q"])
    pipeline = pipeline.map(divmod, inputs=["a", "b"], outputs=["whole", "rest"]).map(np.negative)
    assert [{name: x.item() for name, x in item.items()} for item in pipeline] == [
        {"c": "p", "whole": -3, "rest": 1},
        {"c": "q", "whole": -2, "rest": 1},
    ]


def test_a_function_may_keep_and_change_its_arguments():
    source, kept = np.zeros((3, 2)), []

    def change(x):
        x += len(kept)
        kept.append(x)
        return x

    assert column(Pipeline.columns(x=source).map(change, workers=1)) == [[0, 0], [1, 1], [2, 2]]
    assert (np.sum(kept), source.sum()) == (6, 0)


def test_preprocess_is_a_map_of_published_settings(save):
    settings = {
        "image_processor_type": "ViTImageProcessor",
        "size": {"height": 4, "width": 5},
        "image_mean": [0.5] * 3,
        "image_std": [0.25] * 3,
    }
    path = save(json.dumps(settings).encode(), "preprocessor_config.json")
    pipeline = Pipeline.columns(label=[1], image=[png(flat(255))])
    items = list(pipeline.preprocess(path, inputs="image", outputs="x"))
    assert_close(items, [{"label": 1, "x": np.full((3, 4, 5), 2, np.float32)}])


def test_filter():
    pipeline = Pipeline.columns(x=range(6), word=list("abcabc"))
    assert column(pipeline.filter(lambda x: x % 2)) == [1, 3, 5]
    assert column(pipeline.filter(lambda x, word: x > 0 and word == "a", inputs=["x", "word"])) == [
        3
    ]


def test_shuffle_draws_from_its_buffer():
    order = column(counting(200).shuffle(10))
    assert sorted(order) == list(range(200)) != order
    assert max(x - place for place, x in enumerate(order)) == 9
    assert column(counting(200).shuffle(10)) == order != column(counting(200).shuffle(10).seed(1))


def test_shuffle_gives_every_order():
    orders = column(counting(3).shuffle(3).batch(3).repeat(600))
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 6 and counts.min() > 70


@pytest.mark.parametrize("threads", [1, 3])
def test_repeat_goes_through_all_before_it(threads):
    def run(pipeline):
        return column(pipeline.run(threads=threads))

    assert run(counting(3).repeat(2).batch(2)) == [[0, 1], [2, 0], [1, 2]]
    assert run(counting(3).map(abs).prefetch().batch(2).repeat(2)) == [[0, 1], [2]] * 2
    assert run(counting(2).repeat(2).map(abs).repeat(3)) == [0, 1] * 6
    assert run(counting(3).filter(lambda x: False).repeat()) == []
    endless = counting(2).repeat().run(threads=threads)
    assert column(next(endless) for _ in range(5)) == [0, 1, 0, 1, 0]


def test_batch():
    assert column(counting(5).batch(2)) == [[0, 1], [2, 3], [4]]
    assert column(counting(5).batch(2, drop_remainder=True)) == [[0, 1], [2, 3]]
    assert column(counting(5).batch(2).map(np.sum)) == [1, 5, 4]
    ragged = Pipeline.columns(x=[[[1, 2]], [[3], [4]]], name=["a", "b"])
    assert column(ragged.batch(2, pad=-1)) == [[[[1, 2], [-1, -1]], [[3, -1], [4, -1]]]]


def test_sizes_far_beyond_the_samples_take_no_memory():
    most = 2**31 - 1
    pipeline = counting(3).map(abs).shuffle(most).batch(most).prefetch(most)
    assert sorted(*column(pipeline.run(threads=2))) == [0, 1, 2]


# ---- Errors ----


@pytest.mark.parametrize(
    ("describe", "message"),
    [
        (lambda p: p.map("resiez(3)"), "'resiez' is neither .* resize"),
        (lambda p: p.map("rescale(speed=2)"), "no setting 'speed'; it takes factor, shift"),
        (lambda p: p.map("normalize(0, 0)"), "std cannot be 0"),
        (lambda p: p.map("rescale to_chw"), "',' between steps"),
        (lambda p: p.map(), "the name of a step"),
        (lambda p: p.map("rescale", inputs="z"), "no column 'z'; the columns are 'x', 'y'"),
        (lambda p: p.map("rescale", inputs=["x", "y"]), "takes one column"),
        (lambda p: p.map("rescale", outputs="y"), "a column 'y' already"),
        (lambda p: p.map("rescale", workers=-1), "from 0"),
        (lambda p: p.batch(0), "batch: expected a number from 1"),
        (lambda p: p.batch(2).batch(2), "in batches already"),
        (lambda p: p.repeat(0), "None for ever"),
        (lambda p: p.seed(-1), "whole number"),
        (lambda p: Pipeline.columns(x=[1, None]), "column 'x': .* not NoneType"),
    ],
)
def test_a_mistake_is_refused_where_it_is_made(describe, message):
    with pytest.raises(heft.Error, match=message):
        describe(Pipeline.columns(x=[1], y=[2]))


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        (Pipeline.columns(x=[1], y=[2, 3]), "'y' has 2 samples, but 'x' has 1"),
        (Pipeline.columns(x=np.array(1)), "'x' is a scalar"),
        (Pipeline.columns(x="missing.npy"), "missing.npy"),
        (Pipeline.columns(x=__file__), "not a .npy file"),
        (Pipeline.columns(x=[[1], [2, 3]]).batch(2), "column 'x'.* resize or pad"),
        (Pipeline.columns(x=["a"]).map("rescale"), "decode comes first"),
        (Pipeline.iterable([{"a": 1}, {"b": 2}]), r"sample 1 has the columns \['b'\]"),
        (Pipeline.iterable([1, None]), "sample 1: .* not NoneType"),
        (counting(1).map(print), "the result of print: .* not NoneType"),
        (counting(1).map(lambda x: (x, x)), "2 values for its 1 columns"),
        (counting(1).map(lambda x: next(iter([]))), "raised StopIteration"),
        (counting(1).filter(lambda x: [1, 2]), "must give one number"),
    ],
)
def test_a_failure_names_its_cause(pipeline, message):
    with pytest.raises(heft.Error, match=message):
        list(pipeline)


def test_an_unreadable_picture_is_named(photos):
    (photos / "deep/broken.jpg").write_bytes(b"nothing")
    stream = Pipeline.files(photos).map("decode").run()
    assert levels([next(stream), next(stream)]) == [0, 1]
    with pytest.raises(heft.Error, match=r"sample 2: .*deep/broken\.jpg"):
        next(stream)
    assert list(stream) == []


def test_unreadable_pictures_can_be_skipped(photos):
    (photos / "deep/broken.jpg").write_bytes(b"nothing")
    pipeline = Pipeline.files(photos, "missing.png").map("decode", np.max).batch(2).prefetch()
    stream = pipeline.run(errors="skip")
    assert column(stream, "image") == [[0, 1], [2, 3], [4]]
    assert [index for index, _ in stream.skipped] == [2, 6]
    assert "broken.jpg" in stream.skipped[0][1] and "missing.png" in stream.skipped[1][1]


def test_a_closed_stream_has_ended():
    with counting(9).run() as stream:
        item = next(stream)
    stream.close()
    assert (item["x"], list(stream)) == (0, [])
    with pytest.raises(heft.Error, match="closed"):
        stream.explain()


# ---- Models ----


def subtracter(rows="n", **options):
    ports = {"a": (np.float32, [rows, 2]), "b": (np.float32, [rows, 2])}
    return open_heft(make_model([node("Sub", ["a", "b"], ["y"])], ports), **options)


@pytest.mark.parametrize("rows", ["n", 3])
@pytest.mark.parametrize("offload", [False, True])
def test_outputs_take_the_place_of_the_columns_that_feed_the_model(rows, offload):
    a, b = noise(5, 2), noise(5, 2, seed=1)
    pipeline = Pipeline.columns(label=range(5), b=b, other=a).map("rescale(2)", inputs="other")
    items = list(pipeline.batch(3).run(subtracter(rows, offload=offload)))
    y = 2 * a - b
    assert_close(items, [{"label": np.arange(3), "y": y[:3]}, {"label": [3, 4], "y": y[3:]}])


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        (Pipeline.columns(p=noise(3, 2), q=noise(3, 2)).batch(3), "no column feeds .* 'a'"),
        (Pipeline.columns(a=noise(3, 2), b=noise(3, 2)), "needs a batch stage"),
        (Pipeline.columns(a=noise(3, 2), b=np.ones((3, 2))).batch(3), "column 'b'.*double"),
    ],
)
def test_columns_must_suit_the_model(pipeline, message):
    with pytest.raises(heft.Error, match=message):
        list(pipeline.run(subtracter()))


def test_the_manuals_example(photos, monkeypatch):
    nodes = [node("GlobalAveragePool", ["input"], ["m"]), node("Flatten", ["m"], ["logits"])]
    model = make_model(nodes, {"input": (np.float32, ["n", 3, 48, 48])})
    (photos.parent / "model.onnx").write_bytes(model.SerializeToString())
    Image.new("RGB", (30, 20), "blue").save(photos / "blue.jpg")
    monkeypatch.chdir(photos.parent)
    example = (ROOT / "docs/pipeline.md").read_text().split("```")[1].removeprefix("python")
    printed = []
    exec(example, {"print": lambda *values: printed.append(values)})
    ((files, classes),) = printed
    assert dict(zip(files, classes, strict=True))["photos/blue.jpg"] == 2


def test_explain_lists_the_stages():
    stream = Pipeline.columns(a=noise(4, 2), b=noise(4, 2)).map(abs).batch(2).run(subtracter())
    list(stream)
    explanation = stream.explain()
    assert [each["stage"] for each in explanation["stages"]] == ["source", "map", "batch", "model"]
    assert all(each["seconds"] > 0 for each in explanation["stages"])
    assert [step["op"] for step in explanation["plan"]["steps"]] == ["Sub"]


# ---- Saved pipelines ----


def is_wanted(label):
    return label != 11


@pytest.fixture
def saved_folder(tmp_path, monkeypatch):
    """What version1.json reads. Picture i is a column of i + 1 pixels, which count from 10 i."""
    (tmp_path / "photos").mkdir()
    for i in range(5):
        pixels = np.arange(10 * i, 11 * i + 1, dtype=np.uint8).reshape(-1, 1, 1).repeat(3, 2)
        (tmp_path / f"photos/{i}.png").write_bytes(png(pixels))
    np.save(tmp_path / "labels.npy", np.arange(10, 15))
    monkeypatch.chdir(tmp_path)


def test_version_1_gives_what_it_always_has(saved_folder):
    items = list(Pipeline.load(VERSION_1, is_wanted))
    assert column(items, "label") == [[13, 12, 10], [14, 10, 12]]
    assert [(2 * (item["pixels"][:, 0, :, 0] - 1)).tolist() for item in items] == [
        [[30, 31, 32, 33], [20, 21, 22, 9], [0, 9, 9, 9]],
        [[44, 43, 42, 41, 40], [0, 9, 9, 9, 9], [20, 21, 22, 9, 9]],
    ]


def test_saving_writes_version_1(saved_folder):
    pipeline = (
        Pipeline.files("photos", label="labels.npy")
        .seed(7)
        .filter(is_wanted, inputs="label")
        .shuffle(4)
        .repeat(2)
        .map("decode, random_flip(vertical)", outputs="pixels", workers=2, offload=False)
        .batch(3, drop_remainder=True, pad=9)
        .map("rescale(1/2, shift=1)", "to_chw")
        .prefetch()
    )
    pipeline.run().save("saved.json")
    assert json.loads(Path("saved.json").read_text()) == json.loads(VERSION_1.read_text())


def test_an_editors_marks_change_nothing(saved_folder):
    Path("édité 1.json").write_bytes(
        b"\xef\xbb\xbf" + VERSION_1.read_bytes().replace(b"\n", b"\r\n")
    )
    edited = Pipeline.load("édité 1.json", is_wanted=lambda label: label != 11)
    assert column(edited, "pixels") == column(Pipeline.load(VERSION_1, is_wanted), "pixels")


def test_a_source_in_memory_and_functions_are_given_again(tmp_path):
    functions = [lambda x, rng: x + rng.random(2), lambda x: x[: 1 + int(x[0]) % 2]]
    pipeline = counting(4).seed(2**64 - 1).map(*functions).batch(4, pad=-np.inf)
    path = tmp_path / "saved.json"
    pipeline.run().save(path)
    assert column(Pipeline.load(path, *functions, source=counting(4))) == column(pipeline)
    assert column(Pipeline.load(path, *functions, source=counting(4)).seed(1)) != column(pipeline)
    with pytest.raises(heft.Error, match="must be given a source"):
        Pipeline.load(path, *functions)
    with pytest.raises(heft.Error, match="'function' is neither"):
        Pipeline.load(path, source=counting(4))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "its version is 2"),
        ("heft pipeline", "other", "not a saved pipeline"),
        ('"shuffle"', '"sort"', "stage 2: 'sort' is no kind"),
        ('"workers": 2', '"wrokers": 2', "stage 4: .*wrokers"),
        ('"to_chw"', "3", "a list of strings"),
        ("]}", "", "line"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, old, new, message):
    path = tmp_path / "damaged.json"
    path.write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(heft.Error, match=rf"damaged\.json.*{message}"):
        Pipeline.load(path, is_wanted)
