"""Child processes that a test watches while they run."""

import contextlib
import subprocess
import sys
import time

from helpers import BUILD


@contextlib.contextmanager
def started(*arguments, program=BUILD / "heft", stderr=subprocess.PIPE):
    """A running command, which does not outlive the block."""
    words = [program, *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=stderr, text=True) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition, child):
    """The child must still be running when the condition comes true."""
    while not condition():
        assert child.poll() is None, child.communicate()
        time.sleep(0.001)


def started_python(script, *arguments):
    """The same for a script, whose errors go where its output does."""
    return started("-c", script, *arguments, program=sys.executable, stderr=subprocess.STDOUT)
