"""One small picture as JPEG and PNG files of each kind, with its orientation in each place."""

import io
import re
import struct
import zlib

import numpy as np
from PIL import Image, PngImagePlugin

END = b"\xff\xd9"
ORIENTATION = 0x0112
PICTURE = Image.fromarray(np.random.default_rng(0).integers(256, size=(19, 26, 3), dtype=np.uint8))


def encode(kind, mode="RGB", **options):
    stream = io.BytesIO()
    PICTURE.convert(mode).save(stream, kind, **options)
    return stream.getvalue()


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def scans(content):
    """Where each scan's header starts."""
    return [found.start() for found in re.finditer(b"\xff\xda", content)]


def scan_for_each_component():
    """A sequential JPEG with three scans, each of them a grey picture's."""
    grey = encode("JPEG", "L", quality=30)
    frame, (scan,) = grey.index(b"\xff\xc0"), scans(grey)
    components = b"".join(bytes([number, 0x11, 0]) for number in (1, 2, 3))
    content = grey[:frame] + segment(0xC0, grey[frame + 4 : frame + 9] + b"\3" + components)
    content += grey[frame + 13 : scan]
    for number in (1, 2, 3):
        content += segment(0xDA, bytes([1, number, 0, 0, 63, 0])) + grey[scan + 10 : -2]
    return content + END


JPEGS = {
    "baseline": encode("JPEG", quality=30),
    "grey": encode("JPEG", "L", quality=30),
    "cmyk": encode("JPEG", "CMYK", quality=30),
    "restarts": encode("JPEG", quality=30, restart_marker_blocks=1),
    "progressive": encode("JPEG", quality=30, progressive=True),
    "three scans": scan_for_each_component(),
}


def exif(orientation):
    tags = Image.Exif()
    tags[0x010F] = "a camera's maker"
    if orientation is not None:
        tags[ORIENTATION] = orientation
    return tags


def xmp(orientation, form='<rdf:Description tiff:Orientation="{}"/>'):
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{form.format(orientation)}</x:xmpmeta>'


def png_with(add, keyword, text, compressed=False, **options):
    info = PngImagePlugin.PngInfo()
    add(info, keyword, text, zip=compressed)
    return encode("PNG", "L", pnginfo=info, **options)


def xmp_after_pixels(text, **options):
    content = encode("PNG", "L", **options)
    return (
        content[:-12]
        + chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + text.encode())
        + content[-12:]
    )


def xmp_in_png(add, compressed):
    return lambda text, **options: png_with(add, "XML:com.adobe.xmp", text, compressed, **options)


WITH_XMP = {
    "jpeg": lambda text, **options: encode("JPEG", xmp=text.encode(), **options),
    "iTXt": xmp_in_png(PngImagePlugin.PngInfo.add_itxt, False),
    "compressed iTXt": xmp_in_png(PngImagePlugin.PngInfo.add_itxt, True),
    "tEXt": xmp_in_png(PngImagePlugin.PngInfo.add_text, False),
    "zTXt": xmp_in_png(PngImagePlugin.PngInfo.add_text, True),
    "after the pixels": xmp_after_pixels,
}


def with_raw_profile(orientation):
    data = exif(orientation).tobytes()
    text = f"\nexif\n{len(data):8}\n" + data.hex("\n", -36) + "\n"
    return png_with(PngImagePlugin.PngInfo.add_text, "Raw profile type exif", text, compressed=True)
