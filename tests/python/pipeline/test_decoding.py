"""Pictures that are cut short, damaged or merely odd, and where their orientation is kept."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import heft
from picture_files import (
    END,
    JPEGS,
    ORIENTATION,
    PICTURE,
    WITH_XMP,
    chunk,
    encode,
    exif,
    scans,
    segment,
    with_raw_profile,
    xmp,
)


def decode_all(contents):
    """Each file's pixels, or the reason why it is left out."""
    files = [np.frombuffer(content, np.uint8) for content in contents]
    columns = heft.Pipeline.columns(x=files, index=np.arange(len(files)))
    stream = columns.map("decode", inputs="x").run(errors="skip", threads=1)
    results = {int(item["index"]): item["x"] for item in stream} | dict(stream.skipped)
    return [results[index] for index in range(len(files))]


def decode(content):
    return decode_all([content])[0]


def by_pillow(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


# ---- Lost pixels ----


@pytest.mark.parametrize("ending", [b"", END], ids=["open", "closed"])
@pytest.mark.parametrize("content", JPEGS.values(), ids=JPEGS)
def test_a_jpeg_cut_anywhere_is_refused(content, ending):
    lengths = range(3, len(content) - len(END))
    for length, result in zip(
        lengths, decode_all(content[:n] + ending for n in lengths), strict=True
    ):
        assert isinstance(result, str) and "unreadable JPEG" in result, length
        if not ending:
            assert "truncated" in result, length


def test_a_cut_before_an_end_marker_is_named():
    assert "truncated" in decode(JPEGS["baseline"][:-60] + END)
    for name in ("progressive", "three scans"):
        content = JPEGS[name]
        assert "before its last scan" in decode(content[: scans(content)[-1]] + END)


def test_a_jpeg_that_lacks_a_part_is_refused():
    content = JPEGS["restarts"]
    first, second = content.index(b"\xff\xd0"), content.index(b"\xff\xd1")
    assert "instead of RST0" in decode(content[:first] + content[second:])

    content = JPEGS["progressive"]
    first = scans(content)[0]
    assert "progression" in decode(content[:first] + content[content.index(b"\xff\xc4", first) :])


def test_a_code_that_no_table_has_is_refused():
    content = JPEGS["grey"]
    start = scans(content)[0] + 10
    assert "Huffman code" in decode(content[:start] + b"\xff\0" * 4 + content[start:])


def test_a_png_cut_anywhere_but_in_its_end_chunk_is_refused():
    content = encode("PNG", "L")
    results = decode_all(content[:length] for length in range(8, len(content)))
    assert all("truncated" in result for result in results[:-12])
    assert all(np.array_equal(result, by_pillow(content)) for result in results[-12:])


def test_what_follows_a_pngs_pixels_is_read_whole_or_refused():
    pixels, turn = encode("PNG")[:-12], chunk(b"eXIf", exif(6).tobytes()[6:])
    assert np.array_equal(decode(pixels + turn), np.rot90(PICTURE, -1))
    assert "truncated" in decode(pixels + turn[:-9])


# ---- Harmless oddities ----


def before_scan(content, added):
    start = scans(content)[-1]
    return content[:start] + added + content[start:]


ODDITIES = {
    "no end marker": lambda content: content[:-2],
    "half an end marker": lambda content: content[:-1],
    "bytes after the end": lambda content: content + b"\0 trailer \xff\xd8",
    "padding before the end": lambda content: content[:-2] + bytes(40) + END,
    "padding before a scan": lambda content: before_scan(content, bytes(3)),
    "a later JFIF": lambda content: content.replace(b"JFIF\0\1", b"JFIF\0\2"),
}


@pytest.mark.parametrize("change", ODDITIES.values(), ids=ODDITIES)
def test_a_jpeg_that_has_lost_no_pixel_is_decoded(change):
    for name, content in JPEGS.items():
        assert np.array_equal(decode(change(content)), by_pillow(content)), name


def test_fields_that_a_sequential_jpeg_does_not_need_may_be_wrong():
    content = JPEGS["baseline"]
    unused = content.replace(b"\x03\x11\x00\x3f\x00", b"\x03\x11\x00\x00\x00")
    jfif = slice(2, 20)
    adobe = content.replace(content[jfif], segment(0xEE, b"Adobe\0\x64\0\0\0\0\x07"))
    for odd in (unused, adobe):
        assert odd != content and np.array_equal(decode(odd), by_pillow(content))


# ---- Orientation ----


FORMS = [
    '<rdf:Description tiff:Orientation="{}"/>',
    "<tiff:Orientation>{}</tiff:Orientation>",
    "<tiff:Orientation></tiff:Orientation><tiff:Orientation>{}</tiff:Orientation>",
    '<rdf:Description other:Orientation="{}"/>',
]


@pytest.mark.parametrize("make", WITH_XMP.values(), ids=WITH_XMP)
def test_an_orientation_in_xmp_is_followed(make):
    assert decode(make(xmp(6))).shape == (26, 19, 3)
    contents = [make(xmp(number, form)) for number in range(10) for form in FORMS]
    contents += [make("tiff:Orientation" + tail) for tail in ("", "=", '="', ">", ">8")]
    for content, result in zip(contents, decode_all(contents), strict=True):
        assert np.array_equal(result, by_pillow(content))


@pytest.mark.parametrize("make", WITH_XMP.values(), ids=WITH_XMP)
@pytest.mark.parametrize("in_exif", [None, 0, 1, 3])
def test_exif_comes_before_xmp_if_it_has_an_orientation(make, in_exif):
    content = make(xmp(6), exif=exif(in_exif))
    assert np.array_equal(decode(content), by_pillow(content))
    assert decode(content).shape[0] == (26 if in_exif is None else 19)


@pytest.mark.parametrize("orientation", [None, 3, 6])
def test_exif_that_a_png_keeps_as_text(orientation):
    content = with_raw_profile(orientation)
    assert np.array_equal(decode(content), by_pillow(content))
    assert decode(content).shape[0] == (26 if orientation == 6 else 19)


def test_an_orientation_that_is_stored_as_a_long():
    tiff = b"II*\0" + struct.pack("<IHHHIII", 8, 1, ORIENTATION, 4, 1, 8, 0)
    content = encode("JPEG", exif=b"Exif\0\0" + tiff)
    assert decode(content).shape[0] == 26 and np.array_equal(decode(content), by_pillow(content))
