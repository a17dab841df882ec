"""What a contender does in its turn, and the figures that its turns add up to."""

import re
import resource
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from bench.harness.runtimes import Array, Feeds, Session


@dataclass
class Turn:
    seconds: list[float] = field(default_factory=list)  # of each timed run
    outputs: list[Array] = field(default_factory=list)  # to be checked against the reference's
    binding_share: float | None = None
    resident_bytes: int = 0

    def timed(self, session: Session, feeds: Feeds) -> Sequence[Any]:
        start = time.perf_counter()
        outputs = session.run(feeds)
        self.seconds.append(time.perf_counter() - start)
        return outputs


@dataclass(frozen=True)
class Workload(ABC):
    name: str
    path: Path
    tolerance: float  # the relative L2 error allowed on each output

    @abstractmethod
    def take_turn(self, session: Session, index: int) -> Turn: ...

    def turn_count(self, rounds: int) -> int:
        return rounds

    def timings(self, turns: list[Turn]) -> dict[str, list[float]]:
        """Each figure's samples, in seconds. Those of two contenders pair up in order."""
        return {self.name: [median(turn.seconds) for turn in turns]}

    def remark(self, turns: list[Turn]) -> str | None:
        return None


@dataclass(frozen=True)
class Latency(Workload):
    """The same inputs, again and again."""

    feeds: Feeds
    turn_seconds: float = 0.2

    def take_turn(self, session: Session, index: int) -> Turn:
        turn = Turn()
        session.run(self.feeds)  # wakes the threads, and refills the caches after another's turn
        deadline = time.perf_counter() + self.turn_seconds
        while len(turn.seconds) < 2 or time.perf_counter() < deadline:
            turn.outputs = list(turn.timed(session, self.feeds))
        return turn


@dataclass(frozen=True)
class Decoding(Workload):
    """Greedy generation with a key/value cache, so that every step has new shapes."""

    prompt: list[int]
    layers: int
    heads: int
    head_size: int
    tokens: int = 50

    def feeds(self, new: list[int], cache: Sequence[Array]) -> Feeds:
        past = cache[0].shape[2]
        total = past + len(new)
        names = [
            f"past_key_values.{layer}.{part}"
            for layer in range(self.layers)
            for part in ("key", "value")
        ]
        return {
            "input_ids": np.array([new], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total, dtype=np.int64)[np.newaxis],
            **dict(zip(names, cache, strict=True)),
        }

    def take_turn(self, session: Session, index: int) -> Turn:
        turn = Turn()
        phases: Counter[str] = Counter()
        cache = [np.zeros((1, self.heads, 0, self.head_size), np.float32)] * (2 * self.layers)
        generated: list[int] = []
        for _ in range(self.tokens):
            logits, *cache = turn.timed(session, self.feeds(generated[-1:] or self.prompt, cache))
            generated.append(int(logits[0, -1].argmax()))
            phases.update(session.phases())
        turn.outputs = [np.array(generated), logits]
        if phases:
            # Deciding happens once, and would make binding look smaller than it is.
            turn.binding_share = phases["bind_us"] / (sum(turn.seconds) * 1e6 - phases["decide_us"])
        return turn

    def timings(self, turns: list[Turn]) -> dict[str, list[float]]:
        return {f"{self.name}, a step": [median(turn.seconds) for turn in turns]}

    def remark(self, turns: list[Turn]) -> str | None:
        # Later rounds repeat the shapes of the first, and may find them bound already.
        shares = [turn.binding_share for turn in turns if turn.binding_share is not None]
        return f"binding takes {max(shares):.1%} of a step in the worst round" if shares else None


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def touch_memory() -> None:
    """A virtual machine may hand free memory back to its host within seconds, and is then slow to
    use it again. A start would take up to three times as long, depending on what ran before it. So
    every contender starts just after another process has used and freed a gigabyte."""
    program = (
        "import mmap\n"
        "memory = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE)\n"
        "memory.madvise(mmap.MADV_HUGEPAGE)\n"
        "memory[::mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)"
    )
    subprocess.run([sys.executable, "-S", "-c", program], check=True)


def peak_bytes() -> int:
    """getrusage would count the parent's memory too, as it was when this process was started."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


@dataclass(frozen=True)
class Requests(Workload):
    """A text encoder serving one stream of requests of random lengths, a part in each turn."""

    shortest: int = 8
    longest: int = 256
    turns: int = 10
    requests_a_turn: int = 50

    @staticmethod
    def feeds(length: int, random: np.random.Generator) -> Feeds:
        return {
            "input_ids": random.integers(1000, 30000, (1, length)),
            "attention_mask": np.ones((1, length), np.int64),
            "token_type_ids": np.zeros((1, length), np.int64),
        }

    def turn_count(self, rounds: int) -> int:
        return self.turns

    def take_turn(self, session: Session, index: int) -> Turn:
        turn = Turn()
        random = np.random.default_rng(index)
        session.run(self.feeds(self.shortest, random))  # every other length is met on the clock
        for length in random.integers(self.shortest, self.longest + 1, self.requests_a_turn):
            hidden = turn.timed(session, self.feeds(length, random))[0]
            turn.outputs.append(hidden.mean(axis=1))  # whole outputs would add to the memory
        turn.resident_bytes = resident_bytes()
        return turn

    def timings(self, turns: list[Turn]) -> dict[str, list[float]]:
        seconds = [run for turn in turns for run in turn.seconds]
        return {
            f"{self.name}, mean": [fmean(seconds)],
            f"{self.name}, p99": [float(np.percentile(seconds, 99))],
        }

    def remark(self, turns: list[Turn]) -> str:
        return "resident " + ", ".join(
            f"{turns[count - 1].resident_bytes / 1e6:.0f} MB after "
            f"{count * self.requests_a_turn} requests"
            for count in (2, self.turns)
        )
