"""Decoding, resizing and cropping, against Pillow; published settings, against transformers."""

import io
import json
import shutil
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageOps

import heft
from helpers import assert_close

FILTERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


def noise(height, width, channels=3):
    shape = (height, width, channels)
    return np.random.default_rng(shape).integers(256, size=shape).astype(np.uint8)


def encode(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def apply(steps, *samples):
    return [item["x"] for item in heft.Pipeline.columns(x=list(samples)).map(steps)]


def pillow_resize(pixels, height, width, name="bilinear"):
    planes = [
        Image.fromarray(plane).resize((width, height), FILTERS.index(name))
        for plane in np.moveaxis(pixels, -1, 0)
    ]
    return np.stack(planes, -1)


@pytest.mark.parametrize("name", FILTERS)
def test_each_filter_gives_pillows_pixels(name):
    random = np.random.default_rng(FILTERS.index(name))
    for _ in range(12):
        height, width = (int(side) for side in 2 ** random.uniform(0, 8, 2))
        sizes = (2 ** random.uniform(0, 9, (10, 2))).astype(int)
        pictures = [noise(*size, int(random.integers(1, 5))) for size in sizes]
        pictures.append(noise(40, 50) // 128 * 255)  # hard edges overshoot
        results = apply(f"resize({height}x{width}, {name})", *pictures)
        for picture, result in zip(pictures, results, strict=True):
            assert np.array_equal(result, pillow_resize(picture, height, width, name))


@pytest.mark.parametrize(
    ("step", "before", "after"),
    [
        ("resize(10)", (30, 59), (10, 19)),
        ("resize(10)", (59, 30), (19, 10)),
        ("resize(10, fit=cover)", (30, 59), (10, 20)),
        ("resize(10, fit=contain)", (30, 59), (5, 10)),
        ("resize(10, fit=contain)", (1, 59), (1, 10)),
        ("resize(10, fit=stretch)", (30, 59), (10, 10)),
        ("resize(8x30, fit=contain)", (30, 59), (8, 16)),
    ],
)
def test_sizes(step, before, after):
    assert apply(step, noise(*before))[0].shape == (*after, 3)


@pytest.mark.parametrize(
    ("side", "even", "down"), [(5, 0, 0), (7, 2, 1), (9, 2, 2), (3, 0, -1), (1, -1, -2)]
)
def test_where_a_centre_crop_starts(side, even, down):
    picture = noise(side, side)
    padded = np.pad(picture, [(4, 4), (4, 4), (0, 0)], constant_values=9)
    for rounding, start in (("even", even), ("down", down)):
        expected = padded[4 + start : 8 + start, 4 + start : 8 + start]
        crop = f"center_crop(4, fill=9, rounding={rounding})"
        assert_close(apply(crop, picture)[0], expected)
        planes = apply(f"cast(float32), to_chw, {crop}", picture)[0]
        assert_close(planes, expected.transpose(2, 0, 1).astype(np.float32))


def test_a_random_crop_reaches_every_place():
    picture = np.arange(1, 9, dtype=np.uint8).reshape(4, 2, 1)
    seen = {crop.tobytes() for crop in apply("random_crop(2x3)", *[picture] * 100)}
    padded = np.pad(picture, [(0, 0), (1, 1), (0, 0)])
    assert seen == {padded[y : y + 2, x : x + 3].tobytes() for y in range(3) for x in range(2)}


def test_letterbox():
    picture = noise(30, 61)
    expected = np.full((20, 18, 3), [1, 2, 3], np.uint8)
    expected[5:14] = pillow_resize(picture, 9, 18, "bicubic")
    assert_close(apply("letterbox(20x18, bicubic, fill=[1, 2, 3])", picture)[0], expected)


def test_every_level_over_a_background():
    levels, alpha = np.meshgrid(*[np.arange(256, dtype=np.uint8)] * 2)
    image = Image.fromarray(np.stack([levels, levels, levels, alpha], -1))
    expected = Image.alpha_composite(Image.new("RGBA", image.size, (255, 0, 77)), image)
    result = apply("decode(background=[255, 0, 77])", encode(image))[0]
    assert_close(result, np.asarray(expected.convert("RGB")))


def test_grey_and_unturned():
    exif = Image.Exif()
    exif[0x0112] = 6
    image = Image.fromarray(noise(5, 7))
    result = apply("decode(grey, orient=false)", encode(image, exif=exif))[0]
    assert_close(result[..., 0], np.asarray(image.convert("L")))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_the_pixel_limit_applies_before_decoding(kind):
    content = encode(Image.fromarray(noise(100, 100)), kind)
    assert apply("decode(max_pixels=10000)", content)[0].shape == (100, 100, 3)
    with pytest.raises(heft.Error, match="100x100; expected from 1 to 9999 pixels"):
        apply("decode(max_pixels=9999)", content[:1000])


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("rescale, resize(4)", "before arithmetic and to_chw"),
        ("decode", "a path or a file's bytes"),
        ("decode(background=256)", "background must be"),
        ("center_crop(9, fill=[1, 2])", "fill has 2 numbers"),
        ("letterbox(9, fill=300)", "bytes hold 0 to 255"),
        ("resize(2000000000)", "expected from 1 to"),
    ],
)
def test_mistakes_are_named(steps, message):
    with pytest.raises((heft.Error, ValueError), match=message):
        apply(steps, noise(5, 6))


# ---- Published settings ----


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    sizes = [(1, 1), (227, 224), (301, 97), (33, 259), (450, 331)]
    for index, mode in enumerate(["RGB", "RGBA", "L", "LA", "1"]):
        Image.fromarray(noise(*sizes[index], 4)).convert(mode).save(folder / f"{mode}.png")
    Image.fromarray(noise(61, 75)).quantize(9).save(folder / "palette.png", transparency=2)
    Image.fromarray(noise(260, 263)).convert("CMYK").save(folder / "cmyk.jpg")
    Image.fromarray(noise(255, 517)).save(folder / "progressive.jpg", progressive=True)
    return folder


def compare(settings_path, folder, reference):
    items = list(heft.Pipeline.files(folder).preprocess(settings_path))
    assert len(items) == len(list(folder.iterdir()))
    for item in items:
        expected = reference(ImageOps.exif_transpose(Image.open(str(item["file"]))))
        assert item["image"].shape == expected.shape
        assert np.abs(item["image"] - expected).max() <= 1e-5, item["file"]


def load_processor(name, folder):
    # Its check of versions would refuse the installed tokenizers, which pictures do not need.
    sys.modules.setdefault("transformers.dependency_versions_check", Mock())
    import transformers

    return getattr(transformers, f"{name}ImageProcessorPil").from_pretrained(folder)


def transformers_reference(name, folder):
    processor = load_processor(name, folder)

    def reference(image):
        image = image if processor.do_convert_rgb else image.convert("RGB")
        return processor(image)["pixel_values"][0]

    return reference


def write(folder, settings, name="preprocessor_config.json"):
    (folder / name).write_text(json.dumps(settings))
    return folder / name


LEVELS = {"image_mean": IMAGENET["mean"], "image_std": IMAGENET["std"]}
PUBLISHED = {
    "ViT": {"do_resize": True, "image_mean": [0.5] * 3, "image_std": [0.5] * 3, "size": 224},
    "ConvNext": {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, **LEVELS},
    "CLIP": {"feature_extractor_type": "CLIPFeatureExtractor", "size": 224, "crop_size": 224},
    "Bit": {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 256}, **LEVELS},
}


@pytest.mark.parametrize("name", PUBLISHED)
@pytest.mark.parametrize("source", ["generated", "test_data"])
def test_published_processors(name, source, request, tmp_path):
    folder = request.getfixturevalue(source)
    folder = folder / "images" if source == "test_data" else folder
    path = write(tmp_path, PUBLISHED[name])
    compare(path, folder, transformers_reference(name, tmp_path))


KNOWN = "ViT Beit Bit Blip ChineseCLIP CLIP ConvNext DeiT MobileNetV1 OwlViT Pvt Siglip"
VARIED = {
    "size": 51,
    "do_center_crop": True,
    "crop_size": 60,
    "resample": 1,
    "rescale_factor": 0.005,
}


@pytest.mark.parametrize("name", KNOWN.split())
@pytest.mark.parametrize("settings", [{}, VARIED], ids=["defaults", "varied"])
def test_each_processor(name, settings, generated, tmp_path):
    path = write(tmp_path, {"image_processor_type": f"{name}ImageProcessor", **settings})
    few = tmp_path / "few"
    few.mkdir()
    shutil.copy(generated / "RGBA.png", few)
    compare(path, few, transformers_reference(name, tmp_path))
    load_processor(name, tmp_path).save_pretrained(tmp_path)
    compare(path, few, transformers_reference(name, tmp_path))


def test_the_models_type_names_the_processor(generated, tmp_path):
    write(tmp_path, {"model_type": "resnet"}, "config.json")
    path = write(tmp_path, {"size": 40})
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes() + b"\r\n")
    write(tmp_path / "..", {"size": 40})
    compare(path, generated, transformers_reference("ConvNext", tmp_path / ".."))


@pytest.mark.parametrize("source", ["generated", "test_data"])
@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_timm(mode, source, request, tmp_path):
    folder = request.getfixturevalue(source)
    folder = folder / "images" if source == "test_data" else folder
    settings = {"input_size": [3, 224, 224], "test_input_size": [3, 288, 288], "crop_pct": 0.95}
    settings |= {"interpolation": "bicubic", "crop_mode": mode, **IMAGENET}
    path = write(tmp_path, {"architecture": "resnet50", "pretrained_cfg": settings}, "config.json")

    def reference(image):
        size = {
            "center": [235 * side // min(image.size) for side in image.size],
            "squash": [235, 235],
            "border": [round(side / (max(image.size) / 235)) for side in image.size],
        }[mode]
        canvas = Image.new("RGB", (224, 224), (124, 116, 104))
        corner = [(224 - side) // 2 if side < 224 else -round((side - 224) / 2) for side in size]
        canvas.paste(image.convert("RGB").resize(size, Image.BICUBIC), corner)
        return ((np.asarray(canvas) / 255 - IMAGENET["mean"]) / IMAGENET["std"]).transpose(2, 0, 1)

    compare(path, folder, reference)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 224, "do_pad": True}, '"do_pad" is true'),
        ({"size": 224, "crop_pct": 0.9}, '"crop_pct" is 0.9'),
        ({"size": {"shortest_edge": 800, "longest_edge": 1333}}, '"size" is {"shortest_edge"'),
        ({"size": 224, "resample": 9}, '"resample" is 9'),
        ({"size": 224, "do_rescale": "yes"}, '"do_rescale" is "yes"'),
        ({"size": 224, "image_std": [1, 0, 1]}, '"image_std" is'),
        ({"image_mean": [1, 1]}, '"image_mean" is'),
        ({"size": 224}, 'must give "image_mean" and "image_std"'),
        ({"size": 224, "image_mean": 0.4, "image_std": None}, 'must give "image_mean" and'),
        (LEVELS, 'must give "size"'),
        ({"size": 256, "do_center_crop": True, **LEVELS}, 'must give "crop_size"'),
        (
            {"size": 256, "do_center_crop": True, "crop_size": 224, **LEVELS},
            "or as a shortest_edge",
        ),
        ({"image_processor_type": "DetrImageProcessor"}, "DetrImageProcessor"),
        ({"pretrained_cfg": {"interpolation": "random"}}, '"interpolation" is "random"'),
        ({"pretrained_cfg": {"input_size": [4, 8, 8]}}, '"input_size" is'),
        ({"pretrained_cfg": {"crop_pct": 1e-9}}, '"crop_pct" is'),
        ({"model_type": "resnet"}, "no preprocessing settings"),
        ([], "no preprocessing settings"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_named(settings, message, generated, tmp_path):
    with pytest.raises(heft.Error, match=message):
        list(heft.Pipeline.files(generated).preprocess(write(tmp_path, settings)))
