"""Time language models under heft, ONNX Runtime and llama.cpp, and compare their answers.

The models of onnxruntime-genai's builder run with shared buffers, and optimum's under plain `run`.
The exit status is 1 if heft cannot run a model, or answers worse than ONNX Runtime.
"""

import argparse
import math
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from bench.harness import contest
from bench.harness.arguments import positive
from bench.harness.decoders import Concatenating, Decoder, LlamaCpp, SharedBuffers
from bench.harness.runtimes import CONTEXT_TOKENS, Array, Contender, Session
from bench.harness.workloads import Turn, Workload, peak_bytes

PROMPT, SHORT, LONG = 1024, 128, 2000
STEPS = 24  # that are timed at each length
COLUMNS = [f"prompt of {PROMPT}", f"decoding at {SHORT}", f"at {LONG}"]
HEAD_SIZES = {"wide": 128}  # the others' is 64; the builder's files do not say
OPTIMUM = [f"optimum_{form}" for form in ("float32", "float16", "int8", "q4", "q4f16")]
PEERS = {"builder": ["onnxruntime", "llamacpp", "llamacpp flash_attn=off"], "wide": []}
MOST_PERPLEXITY = 1.01  # against ONNX Runtime's


@cache
def decoder_for(native: Any, name: str) -> Decoder:
    head_size = HEAD_SIZES.get(name, 64)
    if hasattr(native, "n_vocab"):
        return LlamaCpp(native)
    if name in OPTIMUM:
        return Concatenating(native, head_size)
    return SharedBuffers(native, head_size, CONTEXT_TOKENS)


def seconds_for(decoder: Decoder, tokens: Sequence[int]) -> float:
    start = time.perf_counter()
    decoder.feed(tokens)
    return time.perf_counter() - start


@cache
def larger_than_caches(threads: int) -> Array:
    return np.ones((threads, (1 << 27) // threads), np.int64)


def reading_seconds(threads: int) -> float:
    """For one byte, at the best of three tries."""
    parts = larger_than_caches(threads)
    best = math.inf
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(3):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            best = min(best, time.perf_counter() - start)
    return best / parts.nbytes


@dataclass(frozen=True)
class Generation(Workload):
    """A turn's seconds are those of a token, for each column.

    Memory's rate changes from one second to the next. So with `reading_threads`, the time to read a
    byte is taken straight after each length's decoding, and those two follow.
    """

    text: list[int]
    reading_threads: int

    def reading(self) -> list[float]:
        return [reading_seconds(self.reading_threads)] if self.reading_threads else []

    def step_seconds(self, decoder: Decoder, length: int) -> float:
        decoder.feed(self.text[decoder.length : length])
        return median(seconds_for(decoder, [token]) for token in self.text[length:][:STEPS])

    def take_turn(self, session: Session, index: int) -> Turn:
        decoder = decoder_for(session.native, self.name)
        for _ in range(2 if index == 0 else 1):  # the first plans, and touches new memory
            decoder.reset()
            prompt = seconds_for(decoder, self.text[:PROMPT]) / PROMPT
        long, after_long = self.step_seconds(decoder, LONG), self.reading()
        decoder.reset()
        short, after_short = self.step_seconds(decoder, SHORT), self.reading()
        return Turn([prompt, short, long, *after_short, *after_long], resident_bytes=peak_bytes())


def surprise(logits: Array, tokens: Sequence[int]) -> float:
    """The sum of the tokens' negative log-likelihoods."""
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    totals = np.log(np.exp(shifted).sum(axis=1))
    return float((totals - shifted[np.arange(len(tokens)), tokens]).sum())


def answers(decoder: Decoder, text: list[int]) -> tuple[float, list[int]]:
    """The perplexity of a text, read as a prompt and then by steps, and 40 greedy tokens."""
    prompt, count = 768, 896
    total = surprise(decoder.feed(text[:prompt]), text[1 : prompt + 1])
    for at in range(prompt, count):
        total += surprise(decoder.feed([text[at]]), [text[at + 1]])
    decoder.reset()
    tokens = text[:32]
    for _ in range(40):
        tokens = [*tokens, int(decoder.feed(tokens[decoder.length :])[-1].argmax())]
    return math.exp(total / count), tokens


def answers_well(work: Generation, contenders: list[Contender], threads: int) -> bool:
    (ours, our_tokens), (theirs, their_tokens) = (
        answers(decoder_for(each.open(work.path, threads).native, work.name), work.text)
        for each in contenders[:2]
    )
    decoder_for.cache_clear()
    same = our_tokens == their_tokens
    tokens = "the same" if same else "other"
    print(f"    perplexity {ours:.3f}, and ONNX Runtime's {theirs:.3f}; {tokens} greedy tokens")
    return same if work.name == "optimum_float32" else ours <= MOST_PERPLEXITY * theirs


def print_share_of_memory(work: Generation, turns: list[Turn]) -> None:
    """A step reads each weight, in 4 bits with a 16-bit scale for each 32, and the cache."""
    import onnx

    graph = onnx.load(work.path, load_external_data=False).graph
    packed = sum(math.prod(x.dims) for x in graph.initializer if x.data_type == x.UINT8)
    caches = [x.type.tensor_type.shape.dim for x in graph.input if x.name.startswith("past")]
    token = sum(dims[1].dim_value for dims in caches) * HEAD_SIZES.get(work.name, 64) * 4
    rate = 1 / median(seconds for turn in turns for seconds in turn.seconds[3:])
    shares = [
        (packed * 18 / 16 + token * length)
        * median(turn.seconds[column + 2] / turn.seconds[column] for turn in turns)
        for column, length in ((1, SHORT), (2, LONG))
    ]
    print(f"    heft reads at {shares[0]:.0%} and {shares[1]:.0%} of {rate / 1e9:.1f} GB/s")


def print_speeds(records: list[contest.Record]) -> None:
    times = [[[turn.seconds[i] for turn in each.turns] for i in range(3)] for each in records]
    for record, columns in zip(records, times, strict=True):
        rates = "".join(f"{1 / median(column):18.0f}" for column in columns)
        print(f"    {record.contender!s:24}{rates}{record.turns[-1].resident_bytes / 2**20:10.0f}")
    if len(records) > 1:
        leads = [
            min(contest.paired_ratio(peer[i], times[0][i]) for peer in times[1:]) for i in range(3)
        ]
        print(f"    {'against the faster':24}" + "".join(f"{lead:17.2f}x" for lead in leads))


def compare(folder: Path, heft: Contender, threads: int, rounds: int) -> bool:
    manual = Path(__file__).parents[2].joinpath("docs/engines.md").read_text()
    text = list(Tokenizer.from_file(str(folder / "tokenizer.json")).compile().encode(manual).ids)
    peers = PEERS.get(folder.name, ["onnxruntime"])
    work = Generation(folder.name, folder / "model.onnx", math.inf, text, 0 if peers else threads)
    contenders = [heft, *map(Contender.parse, peers)]
    print(work.name, flush=True)
    records = contest.hold(work, contenders, threads, rounds)
    for record in records:
        if record.failure:
            print(f"    {record.contender} failed: {record.failure}")
            return False
    print_speeds(records)
    if work.reading_threads:
        print_share_of_memory(work, records[0].turns)
    return not peers or answers_well(work, contenders, threads)


def main() -> None:
    known = ["builder", "wide", *OPTIMUM]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each model")
    parser.add_argument("--models", nargs="+", choices=known, default=known, help="default: all")
    parser.add_argument("--heft", default="heft", help="default: %(default)s")
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    arguments = parser.parse_args()
    settings = Contender.parse(arguments.heft), arguments.threads, arguments.rounds
    print(f"{'tokens a second':28}" + "".join(f"{name:>18}" for name in COLUMNS) + f"{'MiB':>10}")
    failed = [name for name in arguments.models if not compare(arguments.folder / name, *settings)]
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
