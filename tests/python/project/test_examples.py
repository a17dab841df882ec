"""The programs in examples/, run as a user would run them."""

import json
import lzma
import re
import shutil
import subprocess
import sys
import wave

import numpy as np
import onnx
import pytest
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

from helpers import ROOT, make_model, node, noise, open_heft

RATE = 16000


def numbers(text):
    return [float(number) for number in re.findall(r"\d+\.?\d*", text)]


def run_script(name, *arguments, typed=None):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    result = subprocess.run(command, input=typed, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def find_face(program, test_data):
    model = test_data / "models/ultraface_rfb_320.onnx"
    return lambda photo, **options: program("examples/find_face", model, photo, **options)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_the_astronauts_face_is_found(find_face, test_data, tmp_path, suffix):
    photo = tmp_path / f"astronaut{suffix}"
    Image.open(test_data / "images/astronaut.png").save(photo)
    *corners, confidence = numbers(find_face(photo).stdout)
    assert corners == pytest.approx([178, 58, 270, 175], abs=15)
    assert confidence > 0.9


def test_a_rocket_has_no_face(find_face, test_data):
    assert find_face(test_data / "images/rocket.jpg").stdout == "no face\n"


def test_what_is_no_photo_is_refused(find_face):
    assert "JPEG or PNG" in find_face(__file__, status=1).stderr


@pytest.fixture
def detect_speech(program, test_data, tmp_path):
    def detect(samples, rate=RATE, **options):
        with wave.open(str(tmp_path / "in.wav"), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(samples.astype("<i2").tobytes())
        model = test_data / "models/silero_vad.onnx"
        return program("examples/detect_speech", model, tmp_path / "in.wav", **options)

    return detect


def speak(text, path):
    subprocess.run(["espeak-ng", "-w", path, text], check=True)
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        times = np.arange(0, len(samples), file.getframerate() / RATE)
    return np.trim_zeros(np.interp(times, np.arange(len(samples)), samples).round())


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
def test_speech_is_told_from_silence(detect_speech, tmp_path):
    speech = speak("The kettle has boiled and the tea is nearly ready", tmp_path / "speech.wav")
    silence = np.zeros(2 * RATE)
    recording = np.concatenate([silence, speech, silence, speech, silence])
    length = len(speech) / RATE
    expected = [2, 2 + length, 4 + length, 4 + 2 * length]
    assert numbers(detect_speech(recording).stdout) == pytest.approx(expected, abs=0.3)


def test_silence_holds_no_speech(detect_speech):
    assert detect_speech(np.zeros(3 * RATE)).stdout == ""


def test_another_sample_rate_is_refused(detect_speech):
    assert "16000 Hz" in detect_speech(np.zeros(RATE), rate=44100, status=1).stderr


def test_sentences_are_ranked_by_meaning(minilm):
    sentences = ["The stock market fell sharply.", "Dogs like walks.", "A kitten naps on a couch."]
    lines = run_script("rank_sentences.py", "The cat is sleeping", *sentences).splitlines()
    scores, ranked = zip(*(line.split(maxsplit=1) for line in lines), strict=True)
    assert (ranked[0], len(ranked)) == (sentences[2], 3)
    assert float(scores[0]) > 0.4 > float(scores[1]) >= float(scores[2])


WORDS, WIDTH = 40, 8
WEIGHTS = {
    "words": noise(WORDS, WIDTH),
    "places": noise(64, WIDTH),
    "head": noise(WIDTH, WORDS),
}


def tiny_decoder():
    """One head of attention. It has no causal mask, so only its last position is meaningful."""
    cache = (np.float32, ["batch", 1, "past", WIDTH])
    inputs = {name: (np.int64, ["batch", None]) for name in ("input_ids", "position_ids")}
    inputs |= {"attention_mask": (np.int64, ["batch", "total"])}
    inputs |= {"past_key_values.0.key": cache, "past_key_values.0.value": cache}
    nodes = [
        node("Gather", ["words", "input_ids"], ["word"]),
        node("Gather", ["places", "position_ids"], ["place"]),
        node("Add", ["word", "place"], ["x"]),
        node("Unsqueeze", ["x", "one"], ["query"]),
        node("Cos", ["query"], ["key"]),
        node("Concat", ["past_key_values.0.key", "key"], ["present.0.key"], axis=2),
        node("Concat", ["past_key_values.0.value", "query"], ["present.0.value"], axis=2),
        node("Transpose", ["present.0.key"], ["keys"], perm=[0, 1, 3, 2]),
        node("MatMul", ["query", "keys"], ["scores"]),
        node("Cast", ["attention_mask"], ["mask"], to=onnx.TensorProto.FLOAT),
        node("Mul", ["scores", "mask"], ["masked"]),
        node("Softmax", ["masked"], ["weights"]),
        node("MatMul", ["weights", "present.0.value"], ["mixed"]),
        node("Squeeze", ["mixed", "one"], ["state"]),
        node("MatMul", ["state", "head"], ["logits"]),
    ]
    outputs = ["logits", "present.0.key", "present.0.value"]
    return make_model(nodes, inputs, outputs, WEIGHTS | {"one": np.array([1])})


def next_token_without_a_cache(tokens):
    x = WEIGHTS["words"][tokens] + WEIGHTS["places"][: len(tokens)]
    return int((np.exp(np.cos(x) @ x[-1]) @ x @ WEIGHTS["head"]).argmax())


def test_decoding_with_a_cache_gives_the_tokens_of_decoding_without(tmp_path):
    onnx.save(tiny_decoder(), tmp_path / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({f"w{i}": i for i in range(WORDS)}, unk_token="w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    expected = [3, 1, 4]
    for _ in range(50):
        expected.append(next_token_without_a_cache(expected))
    assert len(set(expected)) > 8
    text = run_script("generate_text.py", tmp_path, "w3 w1 w4")
    assert text.replace(" ", "") == "".join(f"w{token}" for token in expected) + "\n"


def test_a_chat_gives_the_tokens_of_reading_it_afresh(tmp_path):
    packed = (ROOT / "tests/data/language/builder_llama.onnx.xz").read_bytes()
    model = onnx.load_from_string(lzma.decompress(packed))
    for attribute in (x for each in model.graph.node for x in each.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0  # rounding could tip a close choice
    onnx.save(model, tmp_path / "model.onnx")
    sizes = {"vocab_size": 64, "decoder": {"num_key_value_heads": 2, "head_size": 16}}
    (tmp_path / "genai_config.json").write_text(json.dumps({"model": sizes}))
    tokenizer = Tokenizer(models.WordLevel({f"w{i}": i for i in range(62)}, unk_token="w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    session = open_heft(model)
    empty = {x.name: np.zeros((1, 2, 0, 16), np.float32) for x in session.get_inputs()[2:]}
    start, end = 62, 63
    tokens, expected = [start, *[0] * 9], ""
    for message in ([5, 0], [7]):  # a special token that is typed is an unknown word
        tokens += [end, start, 0, *message, end, start, 0]
        for _ in range(4):
            feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones_like([tokens])}
            tokens.append(int(session.run(["logits"], feeds | empty)[0][0, -1].argmax()))
            assert tokens[-1] < start
            expected += f"w{tokens[-1]}"
        expected += "\n"
    text = run_script("chat.py", tmp_path, "--tokens", "4", typed="w5 <|im_end|>\nw7\n")
    assert text.replace(" ", "") == expected
