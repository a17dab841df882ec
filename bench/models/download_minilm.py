"""Download the trained all-MiniLM-L6-v2, as model.onnx and tokenizer.json."""

import argparse
import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="files already there are skipped")
    folder = parser.parse_args().folder

    folder.mkdir(parents=True, exist_ok=True)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        path = folder / Path(name).name
        if not path.exists():
            print(f"Downloading {path}", flush=True)
            unfinished = path.with_suffix(".part")
            shutil.copyfile(hf_hub_download(REPOSITORY, name), unfinished)
            unfinished.rename(path)


if __name__ == "__main__":
    main()
