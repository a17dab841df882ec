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

    def run(*files, shape=(1, None, None, 3), dtype=np.uint8):
        model = save(make_model([node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}))
        paths = [save(content, f"{index}.picture") for index, content in enumerate(files)]
        assert "preprocessing for 'x'" in command("run", model, *paths, "-o", tmp_path).stderr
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
def test_floats_are_scaled_and_laid_out_as_declared(prepared, mode, channels):
    small = picture().convert(mode).resize((8, 6), Image.Resampling.BILINEAR)
    last = np.asarray(small, np.float32).reshape(1, 6, 8, channels) / 255
    for expected in (last, last.transpose(0, 3, 1, 2)):
        assert_close(
            prepared(encode(picture()), shape=expected.shape, dtype=np.float32), expected, 0
        )


@pytest.fixture
def classify(command, save):
    """Runs a model whose three scores are a picture's red, green and blue."""

    def run(*arguments, colour=(51, 153, 102), status=0):
        model = make_model([node("Flatten", ["x"], ["y"])], {"x": (np.float32, [1, 3, 1, 1])})
        path = save(encode(Image.new("RGB", (4, 4), colour)), "good.png")
        result = command("run", save(model), *arguments, path, "--json", status=status)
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
    "short jpeg": (FILES["jpeg RGB"][:-100], "Premature end"),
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
        return command("run", save(model), path, status=1).stderr

    assert "no picture could be read" in run([1, 3, 4, 4], "none.png")
    assert "float [1, 80], which is no picture" in run([1, 80], save(FILES["png L"], "a.png"))
