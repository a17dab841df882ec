"""A contender in a process of its own, which runs only during its turn."""

import multiprocessing
import os
import signal
from multiprocessing.connection import Connection

from bench.harness.runtimes import Contender
from bench.harness.workloads import Turn, Workload


class CannotRunError(Exception):
    """The runtime refused the model or its inputs, or its process died."""


def serve(connection: Connection, contender: Contender, workload: Workload, threads: int) -> None:
    try:
        session = None
        while True:
            index = connection.recv()
            # Loading waits for the first turn, since it too can leave threads spinning.
            session = session or contender.open(workload.path, threads)
            connection.send(workload.take_turn(session, index))
    except Exception as error:
        connection.send(CannotRunError(" ".join(str(error).split())))


class Worker:
    def __init__(self, contender: Contender, workload: Workload, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(theirs, contender, workload, threads))
        self._process.start()
        theirs.close()
        assert self._process.pid is not None
        self.pid = self._process.pid
        self._suspend()

    def _suspend(self) -> None:
        """Runtimes spin for a while after a run. Stopped, they take nothing from the next one."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def take_turn(self, index: int) -> Turn:
        os.kill(self.pid, signal.SIGCONT)
        try:
            self._connection.send(index)
            reply: Turn | CannotRunError = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise CannotRunError(f"its process died with status {self._process.exitcode}") from None
        self._suspend()
        if isinstance(reply, CannotRunError):
            raise reply
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()
