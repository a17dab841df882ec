"""ONNX Runtime's profile, made from heft's trace."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from heft._providers import provider_of

Event: TypeAlias = dict[str, Any]


class Profile:
    """A session writes its trace beside the profile, and `end` replaces one with the other."""

    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._opening_us = 0.0
        self._process = os.getpid()
        self._ended = False
        self._name = _unused_name(prefix)
        self._path = Path(self._name).absolute()
        self.trace = Path(f"{self._path}.trace")

    def note_opened(self) -> None:
        """The trace's clock starts here."""
        self._opening_us = (time.time_ns() - self.start_ns) / 1000

    def end(self) -> str:
        """Gives the file's name, but only the first time, and not in a forked child."""
        if self._ended or self._process != os.getpid():
            return ""
        self._ended = True
        with self.trace.open(encoding="utf-8") as trace, self._path.open("w") as profile:
            for index, event in enumerate(self._convert(_read_events(trace))):
                event |= {"ph": "X", "pid": self._process}
                profile.write((",\n" if index else "[\n") + json.dumps(event))
            profile.write("\n]\n")
        self.trace.unlink()
        return self._name

    def end_unasked(self) -> None:
        """For when the session goes, which may be after the profile's folder has."""
        if self.trace.exists():
            self.end()

    def _convert(self, events: Iterable[Event]) -> Iterator[Event]:
        opening = {"name": "session_initialization", "ts": 0, "dur": self._opening_us}
        yield {"cat": "Session", "tid": 0, "args": {}} | opening
        devices = {}
        for event in events:
            details = event["args"]
            if event["ph"] == "M":  # a track, named as in "thread 7" or "cuda:0 stream 1"
                owner = details["name"].split()[0]
                devices[event["tid"]] = "cpu" if owner == "thread" else owner
            elif event["cat"] != "queueing":
                yield {
                    "cat": "Node",
                    "name": f"{details['node']}_kernel_time",
                    "tid": event["tid"],
                    "ts": event["ts"] + self._opening_us,
                    "dur": event["dur"],
                    "args": {
                        "op_name": event["name"],
                        "provider": provider_of(devices[event["tid"]]),
                        "output_size": str(details["bytes"]),
                        "engine": details["engine"],
                        "kernel": details["kernel"],
                    },
                }


def _unused_name(prefix: str) -> str:
    while True:
        seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
        moment = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(seconds))
        name = f"{prefix}_{moment}_{milliseconds:03}.json"
        if not Path(name).exists() and not Path(f"{name}.trace").exists():
            return name


def _read_events(lines: Iterable[str]) -> Iterator[Event]:
    """The trace has an event on each line. A run in progress may have written half of the last."""
    for line in lines:
        if line.startswith('{"ph"') and line.endswith("\n"):
            yield json.loads(line.rstrip(",\n"))
