"""heft run on pictures. Pillow is the oracle for every pixel."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from helpers import assert_close, make_model, node

ORIENTATION = 0x0112


def picture(width=37, height=23, mode="RGB"):
    pixels = np.random.default_rng([width, height]).integers(256, size=(height, width, 4))
    return Image.fromarray(pixels.astype(np.uint8), "CMYK" if mode == "CMYK" else "RGBA").convert(
        mode
    )


def encode(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def png(width, height, depth, colour_type, rows, interlaced=False):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + data) + chunk(b"IEND")


@pytest.fixture
def prepared(command, save, tmp_path):
    """What a model with this input is given for these files."""

    def run(*files, shape=(1, None, None, 3), dtype=np.uint8, flags=()):
        model = save(make_model([node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}))
        paths = [save(content, f"{index}.picture") for index, content in enumerate(files)]
        result = command("run", model, *paths, *flags, "-o", tmp_path)
        assert "preprocessing for 'x'" in result.stderr
        return np.load(tmp_path / "y.npy")

    return run


def upright(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


FILES = {
    **{f"png {mode}": encode(picture(mode=mode)) for mode in ("1", "L", "LA", "RGB", "RGBA")},
    "png palette": encode(picture().quantize(13), transparency=2, bits=4),
    **{f"jpeg {mode}": encode(picture(mode=mode), "JPEG") for mode in ("L", "RGB", "CMYK")},
    "jpeg progressive": encode(picture(), "JPEG", progressive=True, subsampling=0),
}


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_decoding(prepared, content):
    assert_close(prepared(content)[0], upright(content))


def test_a_16_bit_sample_gives_its_high_byte(prepared):
    samples = np.random.default_rng(0).integers(65536, size=(5, 4, 3)).astype(">u2")
    high = (samples >> 8).astype(np.uint8)
    assert_close(prepared(png(4, 5, 16, 2, samples))[0], high)
    assert_close(prepared(png(4, 5, 16, 0, samples[..., 0]))[0], high[..., [0, 0, 0]])


def test_an_interlaced_png(prepared):
    pixels = np.asarray(picture())
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, down, across in passes for row in pixels[y::down, x::across]]
    assert_close(prepared(png(37, 23, 8, 2, rows, interlaced=True))[0], pixels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation(prepared, kind, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    content = encode(picture(), kind, exif=exif)
    assert_close(prepared(content)[0], upright(content))


@pytest.mark.parametrize("size", [(1, 2), (24, 24), (7, 90), (224, 4)])
def test_resizing(prepared, size):
    sizes = np.random.default_rng(size).integers(1, 300, (20, 2)).tolist()
    extremes = [
        size,
        (size[0], 50),
        (1, 1),
        (size[0] + 9, size[1] + 18),
        (size[0] + 9, size[1] + 19),
        (9, 2000),
        (2000, 9),
    ]
    images = [picture(*each) for each in sizes + extremes]
    results = prepared(*map(encode, images), shape=("batch", size[1], size[0], 3))
    for image, result in zip(images, results, strict=True):
        expected = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
        assert_close(result, expected, where=str(image.size))


@pytest.mark.parametrize(("mode", "channels"), [("RGB", 3), ("L", 1)])
def test_floats_are_laid_out_as_declared(prepared, mode, channels):
    small = picture().convert(mode).resize((8, 6), Image.Resampling.BILINEAR)
    last = np.asarray(small, np.float32).reshape(1, 6, 8, channels) / 255
    for expected in (last, last.transpose(0, 3, 1, 2)):
        flags = ("--preprocess", "resize(6x8), normalize(0, std=255)")
        found = prepared(encode(picture()), shape=expected.shape, dtype=np.float32, flags=flags)
        assert_close(found, expected, 0)


ONE_PIXEL = ("--preprocess", "resize(1x1), rescale")


@pytest.fixture
def classify(command, save):
    """Runs a model whose three scores are a picture's red, green and blue."""

    def run(*arguments, colour=(51, 153, 102), status=0):
        model = make_model([node("Flatten", ["x"], ["logits"])], {"x": (np.float32, [1, 3, 1, 1])})
        path = save(encode(Image.new("RGB", (4, 4), colour)), "good.png")
        result = command("run", save(model), *ONE_PIXEL, *arguments, path, "--json", status=status)
        return [json.loads(line) for line in result.stdout.splitlines()], result.stderr

    return run


def field(answers, name):
    return [entry[name] for entry in answers[-1]["top"]]


def test_scores_become_probabilities_unless_they_are_already(classify):
    answers, _ = classify("--top", 2)
    powers = np.exp([0.6, 0.4, 0.2])
    assert (field(answers, "index"), field(answers, "label")) == ([1, 2], [None, None])
    assert field(answers, "score") == pytest.approx(powers[:2] / powers.sum())
    assert field(classify(colour=(51, 204, 0))[0], "score") == pytest.approx([0.8, 0.2, 0])


@pytest.fixture
def answer(command, save):
    """Runs nodes on `colour`, which is [[0.2, 0.6, 0.4]], and gives the result."""

    def run(nodes, outputs, *flags, status=0):
        nodes = [node("Flatten", ["x"], ["colour"]), *nodes]
        constants = {"step": np.float32(0.1), "zero": np.uint8(0)}
        model = make_model(nodes, {"x": (np.float32, [1, 3, 1, 1])}, outputs, constants)
        path = save(encode(Image.new("RGB", (4, 4), (51, 153, 102))), "good.png")
        return command("run", save(model), path, *ONE_PIXEL, *flags, status=status)

    return run


def parts(result):
    """The names of the outputs in a JSON line, and its scores."""
    line = json.loads(result.stdout)
    names = [each["name"] for each in line.get("outputs", [])]
    return names, [each["score"] for each in line.get("top", [])]


def test_a_vector_is_ranked_only_on_a_sign_that_it_is_scores(answer, save):
    embedding = answer([], ["colour"], "--json")
    assert parts(embedding) == (["colour"], []) and "--top" in embedding.stderr
    assert "colour: float [1, 3] = 0.2 0.6 0.4" in answer([], ["colour"]).stdout

    powers = np.exp([0.6, 0.4, 0.2])
    ranked = ([], pytest.approx(powers / powers.sum()))
    assert parts(answer([], ["colour"], "--json", "--top", 3)) == ranked
    for op, name in [("Softmax", "y"), ("LogSoftmax", "y"), ("Identity", "class_Logits")]:
        assert parts(answer([node(op, ["colour"], [name])], [name], "--json")) == ranked
    save(b"red\ngreen\nblue\n", "labels.txt")
    assert parts(answer([], ["colour"], "--json")) == ranked


def test_probabilities_that_do_not_sum_to_one_are_kept(answer):
    independent = [node("Sigmoid", ["colour"], ["each"]), node("Squeeze", ["each"], ["probs"])]
    expected = 1 / (1 + np.exp([-0.6, -0.4, -0.2]))
    assert parts(answer(independent, ["probs"], "--json")) == ([], pytest.approx(expected))

    rounded = [
        node("Softmax", ["colour"], ["exact"]),
        node("Cast", ["exact"], ["same"], to=1),
        node("QuantizeLinear", ["same", "step", "zero"], ["coarse"]),
        node("DequantizeLinear", ["coarse", "half_step", "zero"], ["y"]),
    ]
    rounded.insert(0, node("Constant", [], ["half_step"], value_float=0.05))
    assert parts(answer(rounded, ["y"], "--json")) == ([], pytest.approx([0.2, 0.15, 0.15]))


@pytest.mark.parametrize("outputs", [["scores", "boxes"], ["boxes", "scores"]])
def test_a_detector_has_all_of_its_outputs_printed(answer, save, tmp_path, outputs):
    nodes = [
        node("Squeeze", ["colour"], ["scores"]),
        node("Concat", ["colour"] * 4, ["boxes"], axis=0),
    ]
    save(b"red\ngreen\nblue\n", "labels.txt")
    assert parts(answer(nodes, outputs, "--json")) == (outputs, [])
    text = answer(nodes, outputs).stdout
    assert "boxes: float [4, 3]" in text and "scores: float [3]" in text and "%" not in text
    assert "the model has none" in answer(nodes, outputs, "--top", 1, status=1).stderr
    assert parts(answer(nodes, outputs, "--json", "-o", tmp_path / "out")) == ([], [])
    assert {path.stem for path in tmp_path.glob("out/*.npy")} == set(outputs)


def test_classes_among_several_outputs_are_ranked_on_request(answer):
    model = [node("Neg", ["colour"], ["logits"])], ["colour", "logits"]
    assert parts(answer(*model, "--json")) == (["colour", "logits"], [])
    names, scores = parts(answer(*model, "--json", "--top", 2))
    assert names == ["colour"] and len(scores) == 2
    assert "%  class 0\n  colour: float [1, 3]" in answer(*model, "--top", 1).stdout


def test_labels_come_from_the_flag_or_from_beside_the_model(classify, save):
    names = {"id2label": {"2": "blue", "0": "red", "1": "green"}}
    save(json.dumps(names).encode("utf-8-sig"), "config.json")
    assert field(classify()[0], "label") == ["green", "blue", "red"]
    save("rot\r\ngrün\r\nblau\r\n".encode("utf-8-sig"), "labels.txt")
    assert field(classify()[0], "label") == ["grün", "blau", "rot"]
    answers, _ = classify("--labels", save(b"r\n\xff\nb", "other"))
    assert field(answers, "label") == ["\N{REPLACEMENT CHARACTER}", "b", "r"]
    answers, _ = classify("--labels", save(b'["r", "g", "b"]', "list.json"))
    assert field(answers, "label") == ["g", "b", "r"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"id2label": {"1": "r", "2": "g", "3": "b"}}, "no name for class 0"),
        ({"id2label": {"0": "r", "1": "g", "2": None}}, "no name for class 2"),
        (["r", ["g", "green"], "b"], "no name for class 1"),
        ({"labels": ["r", "g", "b"]}, "a list or id2label"),
    ],
)
def test_labels_that_do_not_name_each_class_are_refused(classify, save, names, message):
    path = save(json.dumps(names).encode(), "names.json")
    assert message in classify("--labels", path, status=1)[1]


def test_labels_for_another_model_are_not_used(classify, save):
    path = save(b"cat\ndog\n", "labels.txt")
    answers, stderr = classify()
    assert "2 labels; the model has 3 classes" in stderr
    assert field(answers, "label") == [None] * 3
    assert "2 labels" in classify("--labels", path, status=1)[1]


BAD_FILES = {
    "empty": (b"", "empty"),
    "gif": (encode(picture(), "GIF"), "expected a JPEG or PNG"),
    "short png": (FILES["png RGB"][:-100], "truncated"),
    "short jpeg": (FILES["jpeg RGB"][:-100], "truncated"),
    "damaged png": (FILES["png RGB"][:99] + b"oops" + FILES["png RGB"][103:], "unreadable PNG"),
    "huge": (png(100_000, 100_000, 8, 2, []), "100000x100000"),
}


@pytest.mark.parametrize(("content", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_an_unreadable_picture_is_named_and_skipped(classify, save, content, message):
    path = save(content, "bad")
    (bad, good), stderr = classify(path, status=3)
    assert bad["file"] == str(path) and message in bad["error"].replace(str(path), "")
    assert bad["error"] in stderr and len(good["top"]) == 3


def test_it_is_a_failure_if_no_picture_can_be_run(command, save):
    def run(shape, path):
        model = make_model([node("Neg", ["x"], ["y"])], {"x": (np.float32, shape)})
        return command("run", save(model), path, *ONE_PIXEL, status=1).stderr

    assert "no picture could be read" in run([1, 3, 4, 4], "none.png")
    assert "float [1, 80], which is no picture" in run([1, 80], save(FILES["png L"], "a.png"))
