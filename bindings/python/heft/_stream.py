"""One pass through a pipeline."""

import json
import os
import sys
import time
from typing import Any, Self

from heft import _core
from heft._errors import Error
from heft._values import Array

# How long closing waits for functions in progress. One may be blocked for good, or be the caller.
_PATIENCE_SECONDS = 2

_stopped: set[_core.Stream] = set()  # to be closed once their functions have ended


class Stream:
    """What `Pipeline.run` gives: an iterator of dicts of arrays, for one thread at a time.

    `skipped` has the index in the source and the reason of each sample that was left out.
    """

    __module__ = "heft"

    def __init__(self, opened: _core.Stream, skips: bool) -> None:
        self._core = opened
        self._skips = skips
        self._process = os.getpid()
        self._closed = False
        self.skipped: list[tuple[int, str]] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Array]:
        while item := self._core.next():
            index, content = item
            if not isinstance(content, str):
                return dict(content)
            if not self._skips:
                self._core.stop()
                raise Error(f"sample {index}: {content}")
            self.skipped.append((index, content))
        raise StopIteration

    def explain(self) -> dict[str, Any]:
        """The stages with their times so far, where steps run and why, and the model's plan."""
        explanation: dict[str, Any] = json.loads(self._core.explain())
        return explanation

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the pipeline as JSON. Once a model has run, that includes which steps moved."""
        self._core.save(os.fsencode(path))

    def close(self) -> None:
        """Ends the pass and frees its memory. Any thread may call this."""
        if self._closed or self._process != os.getpid():
            return
        self._closed = True
        _stopped.add(self._core)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._core.try_closing() and time.monotonic() < deadline:
            time.sleep(0.001)
        _close_stopped()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if not self._closed and not sys.is_finalizing():
            self.close()


def _close_stopped() -> None:
    for stream in list(_stopped):
        if stream.try_closing():
            _stopped.discard(stream)


os.register_at_fork(after_in_child=_stopped.clear)
