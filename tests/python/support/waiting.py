"""Ways for a test to wait that do not depend on how fast the machine is."""

import sys
import threading

# Seconds after which something is taken to have hung. It bounds only tests that fail.
PATIENCE = 1200


def once_blocked(action):
    """Has another thread call `action` as soon as this one next gives up the GIL to wait."""
    interval, may_act = sys.getswitchinterval(), threading.Event()

    def act():
        may_act.wait()
        sys.setswitchinterval(interval)
        action()

    sys.setswitchinterval(PATIENCE)
    threading.Thread(target=act).start()
    may_act.set()
