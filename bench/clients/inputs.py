"""The files that the clients' programs read."""

import json
import subprocess
import wave
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
ENCODER = "Xenova/all-MiniLM-L6-v2"
SENTENCES = ["The quick brown fox jumps over the lazy dog.", "Weigh it first, and then choose."]
SAMPLE_RATE = 16000


def write_recording(path: Path, repeats: int) -> Path:
    """The sentences, spoken by espeak-ng, with a second of silence around each."""
    silence = np.zeros(SAMPLE_RATE)
    parts = [silence]
    for sentence in SENTENCES:
        subprocess.run(["espeak-ng", "-w", path, sentence], check=True)
        with wave.open(str(path)) as file:
            spoken = np.frombuffer(file.readframes(file.getnframes()), np.int16)
            moments = np.arange(0, len(spoken), file.getframerate() / SAMPLE_RATE)
        parts += [np.interp(moments, np.arange(len(spoken)), spoken), silence]
    with wave.open(str(path), "wb") as output:
        output.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        output.writeframes(np.concatenate(parts * repeats).astype(np.int16).tobytes())
    return path


def write_voice(folder: Path) -> Path:
    """A piper voice, with the metadata and the list of tokens that sherpa-onnx wants."""
    repository, name = VOICE
    config = json.loads(Path(hf_hub_download(repository, f"{name}.json")).read_text())
    model = onnx.load(hf_hub_download(repository, name))
    metadata = {
        "model_type": "vits",
        "comment": "piper",
        "language": "English",
        "voice": config["espeak"]["voice"],
        "has_espeak": "1",
        "n_speakers": str(config["num_speakers"]),
        "sample_rate": str(config["audio"]["sample_rate"]),
    }
    helper.set_model_props(model, metadata)
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    lines = (f"{token} {numbers[0]}\n" for token, numbers in config["phoneme_id_map"].items())
    (folder / "tokens.txt").write_text("".join(lines), encoding="utf-8")
    return folder


def write_text_encoder(path: Path) -> Path:
    """MiniLM, behind onnxruntime-extensions' BertTokenizer. Its tokens are an output too."""
    model = onnx.load(hf_hub_download(ENCODER, "onnx/model.onnx"))
    tokenizer = json.loads(Path(hf_hub_download(ENCODER, "tokenizer.json")).read_text())
    vocabulary = tokenizer["model"]["vocab"]
    words = "\n".join(sorted(vocabulary, key=vocabulary.get))
    names = ["input_ids", "token_type_ids", "attention_mask"]
    rows = [f"{name}_row" for name in names]
    nodes = [
        helper.make_node(
            "BertTokenizer", ["text"], rows, domain="ai.onnx.contrib", vocab_file=words
        ),
        helper.make_node(
            "Constant", [], ["as_batch"], value=numpy_helper.from_array(np.array([1, -1]))
        ),
        *(helper.make_node("Reshape", [f"{name}_row", "as_batch"], [name]) for name in names),
        *model.graph.node,
    ]
    text = helper.make_tensor_value_info("text", TensorProto.STRING, [1])
    tokens = helper.make_tensor_value_info(rows[0], TensorProto.INT64, ["tokens"])
    outputs = [tokens, *model.graph.output]
    graph = helper.make_graph(nodes, "text_encoder", [text], outputs, model.graph.initializer)
    opsets = [*model.opset_import, helper.make_opsetid("ai.onnx.contrib", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version), path)
    return path
