"""Read some pages with rapidocr, and print as JSON the time of each, its text, and the peak memory.

The first page's time includes loading the models. Run this under heft.swap to time heft.
"""

import argparse
import json
import time

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from rapidocr import RapidOCR

from bench.harness.workloads import peak_bytes

WORDS = ["invoice", "total", "due", "March", "delivery", "order", "2041", "account", "paid"]
PAGE_SIZES = [(800, 600), (640, 900), (1000, 700), (760, 760)]


def draw_page(size: tuple[int, int], random: np.random.Generator) -> Image.Image:
    page = Image.new("RGB", size, "white")
    font = ImageFont.load_default(24)
    for top in range(30, size[1] - 50, 70):
        line = " ".join(random.choice(WORDS, random.integers(2, 7)))
        ImageDraw.Draw(page).text((30, top), line, "black", font)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("threads", type=int)
    settings = {
        "EngineConfig.onnxruntime.intra_op_num_threads": parser.parse_args().threads,
        "Global.log_level": "error",
    }
    random = np.random.default_rng(0)
    pages = [np.asarray(draw_page(size, random)) for size in PAGE_SIZES]

    seconds, texts = [], []
    reader = None
    for page in pages:
        began = time.perf_counter()
        reader = reader or RapidOCR(params=settings)
        texts.append(reader(page).txts)
        seconds.append(time.perf_counter() - began)
    print(json.dumps({"seconds": seconds, "texts": texts, "peak_bytes": peak_bytes()}))


if __name__ == "__main__":
    main()
