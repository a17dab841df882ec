"""heft beside another copy of SQLite in one process, as with the wheel, which has its own."""

import _sqlite3
import contextlib
import ctypes
import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pytest

from helpers import open_heft
from tunable import convolutions, feed, rows, sources, sql
from waiting import PATIENCE

MODEL = convolutions()
OK, BUSY = 0, 5

PROBE = """
import sqlite3, sys
try:
    sqlite3.connect(sys.argv[1], timeout=0).execute("BEGIN EXCLUSIVE")
except sqlite3.OperationalError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def other_sqlite(tmp_path_factory):
    """The system's library under another name, so that it shares no state with heft's."""
    mapped = Path("/proc/self/maps").read_text().split()
    library = next((word for word in mapped if "/libsqlite3" in word), _sqlite3.__file__)
    copy = shutil.copy(library, tmp_path_factory.mktemp("sqlite") / "other.so")
    return ctypes.CDLL(copy, os.RTLD_DEEPBIND)


@contextlib.contextmanager
def connected(library, store):
    """Gives a function that runs SQL, and gives SQLite's result code."""
    connection = ctypes.c_void_p()
    assert library.sqlite3_open(bytes(store), ctypes.byref(connection)) == OK
    try:
        yield lambda text: library.sqlite3_exec(connection, text.encode(), None, None, None)
    finally:
        library.sqlite3_close(connection)


def is_locked(store):
    """As another process sees it."""
    return "locked" in subprocess.check_output([sys.executable, "-c", PROBE, store], text=True)


def descriptors_of(store):
    links = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    return links.count(str(store))


def reads_the_store():
    return sources(open_heft(MODEL).explain(feed())) == {"cached"}


@pytest.mark.parametrize(
    "begin", ["BEGIN; SELECT * FROM winners", "BEGIN IMMEDIATE; DELETE FROM winners"]
)
def test_a_run_leaves_the_other_copys_lock(store, other_sqlite, begin):
    with connected(other_sqlite, store) as execute:
        assert execute(begin) == OK
        for _ in range(3):
            assert reads_the_store()
        assert is_locked(store)
        assert descriptors_of(store) == 2  # heft keeps one, and uses it again
        assert execute("COMMIT") == OK
    assert not is_locked(store) and rows(store)
    assert reads_the_store() and descriptors_of(store) == 0


def test_a_run_leaves_a_plain_posix_lock(store):
    first_shared_byte = (1 << 30) + 2
    with store.open("rb") as file:
        fcntl.lockf(file, fcntl.LOCK_SH, 1, first_shared_byte)
        assert reads_the_store() and is_locked(store)


def test_a_write_in_progress_is_not_taken_for_a_crash(store, other_sqlite):
    """A journal is rolled back if its writer's lock cannot be seen."""
    with connected(other_sqlite, store) as execute:
        spill = "WITH n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n LIMIT 200)"
        assert execute("PRAGMA cache_size = 1; BEGIN; CREATE TABLE notes (text)") == OK
        assert execute(f"{spill} INSERT INTO notes SELECT zeroblob(4000) FROM n") == OK
        with pytest.warns(RuntimeWarning, match="database is locked"):
            assert not reads_the_store()
        assert store.with_name("store.db-journal").exists()
        assert execute("COMMIT") == OK
    assert rows(store) and sql(store, "SELECT count(*) FROM notes") == [(200,)]


def test_the_other_copy_sees_and_leaves_hefts_lock(store, other_sqlite):
    before = rows(store)
    tuner = threading.Thread(target=open_heft(MODEL).tune, args=[feed(30)])
    with connected(other_sqlite, store) as execute:
        # heft cannot commit while there is a reader, so its journal and its locks stay.
        assert execute("BEGIN; SELECT * FROM winners") == OK
        tuner.start()
        while not store.with_name("store.db-journal").exists():
            assert tuner.is_alive()
        assert execute("DELETE FROM winners") == BUSY
        child = os.fork()
        if child == 0:
            os._exit(descriptors_of(store))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1  # the other copy's
        assert execute("ROLLBACK") == OK
    tuner.join()
    assert rows(store) > before


def test_both_copies_write_at_once(store, other_sqlite):
    sql(store, "CREATE TABLE notes (text)")
    feeds = [feed(side) for side in (5, 20, 40)]
    tuner = threading.Thread(target=open_heft(MODEL).tune, args=[feeds])
    written = 0
    tuner.start()
    while tuner.is_alive():
        with connected(other_sqlite, store) as execute:
            written += execute("PRAGMA synchronous = OFF; INSERT INTO notes VALUES ('a')") == OK
        tuner.join(0.002)
    assert rows(store) and sql(store, "SELECT count(*) FROM notes") == [(written,)]
    assert open_heft(MODEL, strict=True).tune(feeds)["measured"] == 0


FORKS = """
import os, signal, sys, threading, warnings
import numpy as np
import heft

def plan():
    heft.InferenceSession(sys.argv[1]).run(None, {"x": np.zeros((1, 16, 12, 12), np.float32)})

def keep_planning():
    while True:
        plan()

warnings.simplefilter("ignore", DeprecationWarning)
threading.Thread(target=keep_planning, daemon=True).start()
for _ in range(100):
    if os.fork() == 0:
        signal.alarm(int(sys.argv[2]))
        plan()
        os._exit(0)
    assert os.wait()[1] == 0
"""


def test_a_child_can_use_the_store_that_a_thread_was_reading_at_the_fork(store, save):
    result = subprocess.run(
        [sys.executable, "-c", FORKS, save(MODEL), str(PATIENCE)], capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_store_that_was_given_a_write_ahead_log_still_serves(store):
    before = rows(store)
    with contextlib.closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    with warnings.catch_warnings(action="error"):
        assert reads_the_store()
        open_heft(MODEL).tune(feed(30))
    assert rows(store) > before
