import pytest

from helpers import open_heft
from tunable import convolutions, feed


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A store, alone in its folder, that has been tuned for convolutions() on feed()."""
    path = tmp_path / "cache/store.db"
    monkeypatch.setenv("HEFT_CACHE", str(path))
    monkeypatch.setenv("HEFT_THREADS", "1")
    open_heft(convolutions()).tune(feed())
    return path
