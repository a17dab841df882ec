"""Time the decoders of Whisper-tiny and T5-small, as optimum exports them, beside ONNX Runtime.

Each round has fresh processes. They load the decoder, call it once without a cache, and then take
greedy steps. The exit status is 1 if the tokens or the logits differ.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from bench.harness import contest
from bench.harness.arguments import positive
from bench.harness.report import remarks
from bench.harness.runtimes import Contender, Feeds, Session
from bench.harness.workloads import Turn, Workload, touch_memory

ENCODED = {"whisper": (1, 1500, 384), "t5": (1, 64, 512)}
STEPS = 60


@dataclass(frozen=True)
class Transcribing(Workload):
    """A turn's seconds are those of loading, and then of each call."""

    cold: bool = False

    def first_feeds(self, session: Session) -> Feeds:
        encoded = np.random.default_rng(0).standard_normal(ENCODED[self.name], np.float32) / 4
        known = {
            "input_ids": np.zeros((1, 1), np.int64),
            "encoder_hidden_states": encoded,
            "encoder_attention_mask": np.ones(encoded.shape[:2], np.int64),
            "use_cache_branch": np.array([False]),
        }
        return {
            port.name: known[port.name]
            if port.name in known
            else np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
            for port in session.native.get_inputs()
        }

    def take_turn(self, session: Session, index: int) -> Turn:
        turn = Turn([session.opening_seconds])
        feeds = self.first_feeds(session)
        names = [port.name for port in session.native.get_outputs()][1:]
        tokens = []
        if not self.cold:
            touch_memory()
        for step in range(1 + STEPS):
            logits, *present = turn.timed(session, feeds)
            for name, array in zip(names, present, strict=True):
                if step == 0 or ".decoder." in name:
                    feeds[name.replace("present", "past_key_values")] = array
            tokens.append(int(logits[0, -1].argmax()))
            feeds |= {"input_ids": np.array([tokens[-1:]]), "use_cache_branch": np.array([True])}
        turn.outputs = [np.array(tokens), logits]
        return turn

    def timings(self, turns: list[Turn]) -> dict[str, list[float]]:
        return {
            "a step": [median(turn.seconds[2:]) for turn in turns],
            "the first call": [turn.seconds[1] for turn in turns],
            "loading, and the first call": [sum(turn.seconds[:2]) for turn in turns],
            f"all of those, and {STEPS} steps": [sum(turn.seconds) for turn in turns],
        }


def compare(work: Transcribing, heft: Contender, threads: int, rounds: int) -> bool:
    ours, theirs = [], []
    for index in range(rounds):
        order = -1 if index % 2 else 1  # nobody always goes first
        records = contest.hold(work, [heft, Contender("onnxruntime")][::order], threads, 1)[::order]
        if not contest.passed(work, records):
            print("\n".join(remarks(work, records)))
            return False
        ours += records[0].turns
        theirs += records[1].turns
    for label, own in work.timings(ours).items():
        other = work.timings(theirs)[label]
        times = f"{median(own) * 1e3:10.2f}{median(other) * 1e3:10.2f}"
        print(f"{work.name:10}{label:30}{times}{contest.paired_ratio(other, own):8.2f}x")
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each model")
    parser.add_argument("--heft", default="heft", help="default: %(default)s")
    parser.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=6, help="default: %(default)s")
    parser.add_argument("--cold", action="store_true", help="use no memory before a first call")
    arguments = parser.parse_args()
    settings = Contender.parse(arguments.heft), arguments.threads, arguments.rounds
    print(f"{'':40}{'heft, ms':>10}{'ORT, ms':>10}{'speed':>9}")
    paths = {name: arguments.folder / name / "decoder_model_merged.onnx" for name in ENCODED}
    works = [Transcribing(name, path, 1e-4, arguments.cold) for name, path in paths.items()]
    if failed := [work.name for work in works if not compare(work, *settings)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
