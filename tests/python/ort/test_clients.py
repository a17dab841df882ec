"""Other projects' programs, unedited, give on heft the answers that they give on ONNX Runtime."""

import json
import lzma
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from bench.clients import inputs
from bench.clients.running import run_native, run_program, without_rounding
from helpers import BUILD, ROOT, assert_close

pytestmark = pytest.mark.skipif(
    not (find_spec("sherpa_onnx") and shutil.which("espeak-ng")),
    reason="it needs espeak-ng, and the packages of requirements/test-models.txt",
)


def on_each(*arguments):
    """`run_program` checks which library was loaded."""
    return [run_program(swaps, 1, *arguments).answer for swaps in (True, False)]


def fetched(write, path):
    try:
        return write(path)
    except LocalEntryNotFoundError:
        pytest.skip("Hugging Face cannot be reached")


@pytest.fixture
def silero(test_data):
    return test_data / "models/silero_vad.onnx"


@pytest.fixture
def recording(tmp_path):
    return inputs.write_recording(tmp_path / "speech.wav", 1)


def test_sherpa_finds_the_same_speech(silero, recording):
    ours, theirs = on_each("find_speech", silero, recording)
    assert ours == theirs and len(ours) == len(inputs.SENTENCES)


def test_sherpas_native_program_cuts_out_the_same_speech(silero, recording):
    ours, theirs = (run_native(heft, silero, recording).answer for heft in (BUILD / "heft", None))
    assert ours == theirs and 0 < len(ours) < recording.stat().st_size


def test_sherpa_speaks_the_same_sounds(tmp_path):
    ours, theirs = on_each("speak", fetched(inputs.write_voice, tmp_path), inputs.SENTENCES[1])
    assert len(ours) > inputs.SAMPLE_RATE
    assert_close(np.array(ours), np.array(theirs), 1e-3)


def test_a_tokeniser_of_the_extensions_runs_inside_a_model(tmp_path):
    model = fetched(inputs.write_text_encoder, tmp_path / "encoder.onnx")
    ours, theirs = on_each("embed", model, "Weigh it, naïvely.")
    assert ours[0] == theirs[0] and ours[0][:3] == [101, 17042, 2009]
    assert_close(np.array(ours[1]), np.array(theirs[1]))


def test_genai_generates_the_same_tokens(tmp_path):
    packed = ROOT / "tests/data/language/builder_llama.onnx.xz"
    model = onnx.load_from_string(lzma.decompress(packed.read_bytes()))
    onnx.save(without_rounding(model), tmp_path / "model.onnx")
    shapes = {
        x.name: x.type.tensor_type.shape.dim for x in [*model.graph.input, *model.graph.output]
    }
    names = {"input_ids": "input_ids", "attention_mask": "attention_mask"}
    decoder = {
        "filename": "model.onnx",
        "head_size": 16,
        "num_key_value_heads": shapes["past_key_values.0.key"][1].dim_value,
        "num_hidden_layers": sum(name.startswith("past") for name in shapes) // 2,
        "inputs": names | {f"past_{x}_names": f"past_key_values.%d.{x}" for x in ("key", "value")},
        "outputs": {f"present_{x}_names": f"present.%d.{x}" for x in ("key", "value")},
    }
    described = {"type": "llama", "context_length": 64, "eos_token_id": 0, "pad_token_id": 0}
    described |= {"vocab_size": shapes["logits"][2].dim_value, "decoder": decoder}
    config = {"model": described, "search": {"past_present_share_buffer": True}}
    (tmp_path / "genai_config.json").write_text(json.dumps(config))
    ours, theirs = on_each("generate", tmp_path, "[5, 9, 2, 7]", 30)
    assert ours == theirs and len(set(ours)) > 3


def test_two_packages_that_name_the_library_differently_share_hefts():
    code = "import onnxruntime_genai, sherpa_onnx; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-m", "heft.swap", "-c", code], text=True)
    loaded = {Path(line.split()[-1]) for line in maps.splitlines() if "/libonnxruntime." in line}
    assert loaded == {(BUILD / "onnxruntime/libonnxruntime.so.1").resolve()}
