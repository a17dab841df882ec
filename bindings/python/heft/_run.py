"""Runs in the background."""

import os
import threading
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from heft import _core
from heft._errors import Error

_unfinished: set["Run"] = set()


class Run(Future[list[Any]]):
    """What `run_async` gives: a Future that can be awaited, and cancelled even while it runs."""

    __module__ = "heft"

    def __init__(self) -> None:
        super().__init__()
        self._async_run: _core.AsyncRun | None = None

    def _start(
        self,
        model: _core.Model,
        names: tuple[str, ...],
        feeds: dict[str, Any],
        flags: bytearray | None,
        timeout: float,
    ) -> None:
        if self.cancelled():
            self.set_running_or_notify_cancel()
            return
        _unfinished.add(self)
        try:
            self._async_run = model.start(names, feeds, flags, timeout, self._finish)
        except BaseException:
            _unfinished.discard(self)
            self.cancel()
            raise
        if self.cancelled():  # by another thread, before there was a run to stop
            self._async_run.cancel()

    def cancel(self) -> bool:
        """Stops the run after its current steps. False if it has already ended."""
        cancelled = super().cancel()
        if self._async_run:
            self._async_run.cancel()
        return cancelled

    def __await__(self) -> Generator[Any, None, list[Any]]:
        import asyncio  # slow to import, and few programs need it

        return asyncio.wrap_future(self).__await__()

    def _finish(self, outcome: list[Any] | BaseException) -> None:
        try:
            if not self.set_running_or_notify_cancel():
                return
            if isinstance(outcome, BaseException):
                self.set_exception(outcome)
            else:
                self.set_result(outcome)
        finally:
            _unfinished.discard(self)

    def _stay_behind(self) -> None:
        self._condition = threading.Condition()  # a thread of the parent's may have held it
        if not self.done():
            super().__init__()  # drops the callbacks, which are the parent's
            self.set_exception(Error("the run stayed behind when the process forked"))


def _leave_all_behind() -> None:
    while _unfinished:
        _unfinished.pop()._stay_behind()


os.register_at_fork(after_in_child=_leave_all_behind)
