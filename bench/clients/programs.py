"""Ordinary programs that use ONNX Runtime through other packages, and know nothing of heft.

Each prints, as JSON, its answer, its times, and which of ONNX Runtime's libraries it had loaded.
"""

import json
import re
import subprocess
import sys
import time
import wave
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

THREADS = 2
Result = tuple[Any, dict[str, float]]


def timed(label: str, turns: int, work: Callable[[], Any]) -> Result:
    seconds = []
    for _ in range(turns):
        start = time.perf_counter()
        answer = work()
        seconds.append(time.perf_counter() - start)
    return answer, {label: median(seconds)}


def find_speech(turns: int, model: str, recording: str) -> Result:
    import sherpa_onnx

    with wave.open(recording) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)
    config = sherpa_onnx.VadModelConfig()
    config.silero_vad.model = model
    detector = sherpa_onnx.VoiceActivityDetector(config, buffer_size_in_seconds=100)
    windows = [part.tolist() for part in np.split(samples, range(512, len(samples), 512))]

    def segments() -> list[tuple[int, int]]:
        detector.reset()
        for window in windows:
            detector.accept_waveform(window)
        detector.flush()
        found = []
        while not detector.empty():
            found.append((detector.front.start, len(detector.front.samples)))
            detector.pop()
        return found

    return timed("finding speech", turns, segments)


def speak(turns: int, voice: str, text: str) -> Result:
    """Without noise, so that two runtimes can be compared."""
    import sherpa_onnx

    vits = sherpa_onnx.OfflineTtsVitsModelConfig(
        model=f"{voice}/model.onnx",
        tokens=f"{voice}/tokens.txt",
        noise_scale=0,
        noise_scale_w=0,
    )
    model = sherpa_onnx.OfflineTtsModelConfig(vits=vits, num_threads=THREADS)
    speaker = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model=model))
    phonemes = subprocess.check_output(["espeak-ng", "-q", "--ipa", "-v", "en-us", text], text=True)
    config = sherpa_onnx.GenerationConfig()
    config.phoneme_codepoints = [list(map(ord, line)) for line in phonemes.strip().splitlines()]
    audio, seconds = timed("speaking", turns, lambda: speaker.generate(text, config))
    return np.asarray(audio.samples).tolist(), seconds


def generate(turns: int, folder: str, prompt: str, count: str) -> Result:
    """The prompt is a question, or else a list of tokens in JSON."""
    import onnxruntime_genai as genai

    config = genai.Config(folder)
    threads = {"session_options": {"intra_op_num_threads": THREADS}}
    config.overlay(json.dumps({"model": {"decoder": threads}}))
    model = genai.Model(config)
    tokenizer = None if prompt.startswith("[") else genai.Tokenizer(model)
    if tokenizer:
        chat = json.dumps([{"role": "user", "content": prompt}])
        tokens = tokenizer.encode(tokenizer.apply_chat_template(chat, add_generation_prompt=True))
    else:
        tokens = np.array(json.loads(prompt), np.int32)

    firsts, steps = [], []
    for _ in range(turns):
        parameters = genai.GeneratorParams(model)
        parameters.set_search_options(max_length=len(tokens) + int(count), do_sample=False)
        generator = genai.Generator(model, parameters)
        firsts.append(timed("", 1, partial(generator.append_tokens, tokens))[1][""])
        while not generator.is_done():
            steps.append(timed("", 1, generator.generate_next_token)[1][""])
    reply = generator.get_sequence(0)[len(tokens) :]
    answer = tokenizer.decode(reply) if tokenizer else reply.tolist()
    return answer, {"the prompt": median(firsts), "decoding": median(steps)}


def embed(turns: int, model: str, text: str) -> Result:
    """The model starts with a tokeniser."""
    import onnxruntime
    import onnxruntime_extensions

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds = {"text": np.array([text])}
    outputs, seconds = timed("text to embedding", turns, lambda: session.run(None, feeds))
    return [each.tolist() for each in outputs], seconds


def main() -> None:
    programs: list[Callable[..., Result]] = [find_speech, speak, generate, embed]
    name, turns, *arguments = sys.argv[1:]
    (program,) = (each for each in programs if each.__name__ == name)
    answer, seconds = program(int(turns), *arguments)
    maps = Path("/proc/self/maps").read_text()
    loaded = set(re.findall(r"/.*/(?:libonnxruntime\.so|onnxruntime_pybind11_state).*", maps))
    print(json.dumps({"answer": answer, "seconds": seconds, "libraries": sorted(loaded)}))


if __name__ == "__main__":
    main()
