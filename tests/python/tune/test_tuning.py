"""Tuning, what it leaves for later runs, and the rules, through Python and the command."""

import contextlib
import json
import os
import pty
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import heft
from children import started, wait_until
from helpers import BUILD, assert_close, make_model, node, noise, open_heft, run_onnxruntime
from tunable import conv_steps, convolutions, feed, rows, sources, sql

pytestmark = pytest.mark.filterwarnings("error")

MODEL = convolutions()


@pytest.fixture
def store(tmp_path, monkeypatch):
    path = tmp_path / "store.db"
    monkeypatch.setenv("HEFT_CACHE", str(path))
    monkeypatch.setenv("HEFT_THREADS", "1")
    return path


@pytest.fixture
def tuned(store):
    """A store that has been tuned for MODEL on feed()."""
    open_heft(MODEL).tune(feed())
    return store


def choices(plan):
    return [(step["engine"], step["kernel"], step.get("tuning")) for step in plan["steps"]]


def notes(plan):
    return [step.get("note", "") for step in conv_steps(plan)]


def favour(store, kernel):
    """Rewrites the measurements, so that the kernel's plain form is by far the fastest."""
    sql(store, "DELETE FROM winners")
    wins = f"engine = 'simd' AND kernel = '{kernel}' AND tuning = ''"
    times = f"iif({wins}, 1e3, 1e9)"
    sql(store, f"UPDATE measurements SET nanoseconds = {times} WHERE operator LIKE 'Conv%'")


def underdog():
    """A kernel that estimates choose for no step."""
    chosen = {step["kernel"] for step in open_heft(MODEL, tune="off").explain(feed())["steps"]}
    return min({"conv_direct", "conv_winograd2", "conv_winograd4"} - chosen)


def kernels(plan):
    return {step["kernel"] for step in conv_steps(plan)}


# ---- Tuning, and the runs after it ----


def test_a_second_process_measures_nothing_and_repeats_the_first(store, command, save, tmp_path):
    session = open_heft(MODEL)
    first = session.tune(feed())
    assert first["measured"] >= 2 and (first["unmeasured"], first["failures"]) == (0, 0)
    before = store.read_bytes()

    arguments = [save(MODEL), "-i", save(feed()["x"]), "--json"]
    second = json.loads(command("tune", *arguments).stdout)
    assert second["measured"] == 0 and second["reused"] >= 2
    plan = json.loads(command("explain", *arguments, "--strict", "on").stdout)
    assert sources(plan) == {"cached"}
    assert choices(plan) == choices(session.explain(feed()))
    command("run", *arguments, "-o", tmp_path)
    assert np.load(tmp_path / "y1.npy").tobytes() == session.run(None, feed())[0].tobytes()
    assert store.read_bytes() == before


def test_explain_gives_each_source(store):
    session = open_heft(MODEL)
    assert sources(session.explain(feed())) == {"estimated"}
    assert "nothing is stored" in notes(session.explain(feed()))[0]
    session.tune(feed())
    assert sources(session.explain(feed())) == {"measured"}
    assert sources(open_heft(MODEL).explain(feed())) == {"cached"}
    assert sources(open_heft(MODEL, force="op:Conv=conv_direct").explain(feed())) == {"forced"}
    assert_close(session.run(None, feed()), run_onnxruntime(MODEL, feed()), 1e-4)


def test_by_default_a_run_measures_nothing(store):
    open_heft(MODEL).run(None, feed())
    assert not store.exists()


def test_tune_off_ignores_the_store(tuned):
    kernel = underdog()
    favour(tuned, kernel)
    assert kernels(open_heft(MODEL).explain(feed())) == {kernel}
    session = open_heft(MODEL, tune="off")
    assert sources(session.explain(feed())) == {"estimated"}
    assert kernel not in kernels(session.explain(feed()))
    with pytest.raises(heft.Error, match="tune is off"):
        session.tune(feed())


def test_tune_missing_measures_once_and_tune_all_again(store):
    assert sources(open_heft(MODEL, tune="missing").explain(feed())) == {"measured"}
    before = store.read_bytes()
    assert sources(open_heft(MODEL, tune="missing").explain(feed())) == {"cached"}
    assert store.read_bytes() == before

    sql(store, "UPDATE measurements SET nanoseconds = -1 WHERE operator LIKE 'Conv%'")
    assert sources(open_heft(MODEL, tune="all").explain(feed())) == {"measured"}
    assert sql(store, "SELECT * FROM measurements WHERE nanoseconds = -1") == []


def test_strict_refuses_what_was_not_measured(store):
    session = open_heft(MODEL, strict=True)
    with pytest.raises(heft.Error, match=r"conv0.*not been measured.*heft tune"):
        session.run(None, feed())
    session.tune(feed())
    session.run(None, feed())
    with pytest.raises(heft.Error, match="borrowed"):
        session.run(None, feed(24))


def test_a_list_of_feeds_is_tuned_together(store):
    feeds = [feed(12), feed(24)]
    assert open_heft(MODEL).tune(feeds)["measured"] >= 4
    for each in feeds:
        assert sources(open_heft(MODEL, strict=True).explain(each)) == {"cached"}


@pytest.mark.parametrize(
    ("feeds", "kind", "words"),
    [
        ([], ValueError, "at least one feed"),
        (noise(2, 2), TypeError, "list of such dicts"),
        ({}, heft.Error, "'x'"),
        ([feed(), {"z": noise(1)}], heft.Error, "'z'"),
        ([feed(), feed(channels=3)], heft.Error, "'x'"),
    ],
)
def test_tune_refuses_bad_feeds(store, feeds, kind, words):
    session = open_heft(MODEL)
    with pytest.raises(kind, match=words):
        session.tune(feeds)
    assert_close(session.run(None, feed()), run_onnxruntime(MODEL, feed()), 1e-4)


# ---- Sharing and borrowing ----


def test_two_models_share_measurements(tuned):
    shorter = open_heft(convolutions(layers=1))
    assert sources(shorter.explain(feed())) == {"cached"}
    assert "borrowed" not in notes(shorter.explain(feed()))[0]
    assert open_heft(convolutions(layers=3)).tune(feed())["reused"] >= 2


def test_an_unseen_shape_borrows_from_a_near_one_only(tuned):
    kernel = underdog()
    favour(tuned, kernel)
    plan = open_heft(MODEL).explain(feed(14))
    assert kernels(plan) == {kernel}
    assert "borrowed from stored measurements of 1x16x12x12" in notes(plan)[0]
    plan = open_heft(MODEL).explain(feed(200))
    assert sources(plan) == {"estimated"} and "too unlike" in notes(plan)[0]


@pytest.mark.parametrize(
    ("change", "words"), [("threads = 64", "threads=64"), ("hardware = 'Other'", "on Other")]
)
def test_another_machines_store_guides_the_choice(tuned, change, words):
    kernel = underdog()
    favour(tuned, kernel)
    sql(tuned, f"UPDATE measurements SET {change}")
    session = open_heft(MODEL)
    plan = session.explain(feed())
    assert kernels(plan) == {kernel}
    assert all("borrowed" in note and words in note for note in notes(plan))
    assert session.tune(feed())["reused"] == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("kernel_version = 999", "stale: it is for version 999"),
        ("engine_version = '0.1'", "stale"),
        ("isa = 'other'", "for isa=other"),
    ],
)
def test_a_stale_entry_is_a_miss_and_explain_says_why(tuned, change, words):
    kernel = underdog()
    favour(tuned, kernel)
    sql(tuned, f"UPDATE measurements SET {change}")
    plan = open_heft(MODEL).explain(feed())
    assert sources(plan) == {"estimated"} and kernel not in kernels(plan)
    assert all(words in note for note in notes(plan))


# ---- Rules ----


@pytest.mark.parametrize(
    ("option", "rule", "words"),
    [
        ("prefer", "smid", "'smid' is no engine(.|\n)*simd: .*conv_direct"),
        ("deny", "op:Cnov=simd", "no operator 'Cnov'"),
        ("force", "op:Conv=conv_depthwise", "conv0.*cannot be met(.|\n)*not depthwise"),
        ("deny", "*", "no kernel"),
    ],
)
def test_a_rule_that_cannot_hold_is_an_error(command, save, option, rule, words):
    with pytest.raises(heft.Error, match=words):
        open_heft(MODEL, **{option: rule}).run(None, feed())
    for name in ["explain", "tune"]:
        result = command(name, save(MODEL), "--dim", "side=12", f"--{option}", rule, status=2)
        assert re.search(words, result.stderr) and result.stdout == ""


def test_a_selector_that_matches_nothing_is_reported(command, save):
    rule, words = "node:absent*=simd", "matches no node"
    with pytest.warns(RuntimeWarning, match=words):
        open_heft(MODEL, prefer=rule).run(None, feed())
    with pytest.raises(heft.Error, match=words):
        open_heft(MODEL, prefer=rule, strict=True, force="reference").run(None, feed())
    for name in ["explain", "tune"]:
        stderr = command(name, save(MODEL), "--dim", "side=12", "--prefer", rule).stderr
        assert stderr.count(words) == 1


def test_rules_beat_measurements(tuned):
    favour(tuned, "conv_winograd2")
    plan = open_heft(MODEL, prefer="node:conv1=conv_direct").explain(feed())
    assert [step["kernel"] for step in conv_steps(plan)] == ["conv_winograd2", "conv_direct"]
    step = conv_steps(open_heft(MODEL, deny="*winograd*").explain(feed()))[0]
    denied = [rival for rival in step["candidates"] if "winograd" in rival["kernel"]]
    assert denied and all("denied" in rival["rejected"] for rival in denied)


# ---- Stopping ----

LONG_LAYERS = 100
LONG_FEED = feed(110, channels=32)


@contextlib.contextmanager
def held_at_first_write(store, child_arguments, **options):
    """A process that is tuning, and cannot finish its first write until it is let go."""
    with contextlib.closing(sqlite3.connect(store)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM winners").fetchall()
        with started(*child_arguments, **options) as child:
            wait_until(store.with_name("store.db-journal").exists, child)
            yield child, reader.rollback


def assert_stopped_part_way(store):
    query = "SELECT DISTINCT shapes FROM measurements WHERE shapes LIKE '1x32x%'"
    assert rows(store) and 0 < len(sql(store, query)) < LONG_LAYERS


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_command_and_keeps_what_was_learned(tuned, save, number):
    arguments = ["tune", save(convolutions(LONG_LAYERS, channels=32)), "-i", save(LONG_FEED["x"])]
    with held_at_first_write(tuned, arguments) as (child, let_go):
        child.send_signal(number)
        let_go()
        stdout, stderr = child.communicate()
    assert (child.returncode, stdout) == (1, "")
    assert stderr.endswith("heft: tuning was stopped; what it had measured is kept\n")
    assert_stopped_part_way(tuned)


def test_a_second_ctrl_c_kills_the_command(tuned, save):
    before = rows(tuned)
    with held_at_first_write(tuned, ["tune", save(MODEL), "--dim", "side=20"]) as (child, _):
        while child.poll() is None:
            child.send_signal(signal.SIGINT)
            time.sleep(0.05)
    assert child.returncode == -signal.SIGINT and rows(tuned) == before


def test_ctrl_c_stops_python_and_keeps_what_was_learned(tuned, save):
    script = """
import signal, sys, numpy, heft
signal.signal(signal.SIGINT, signal.default_int_handler)
session, feed = heft.InferenceSession(sys.argv[1]), {"x": numpy.load(sys.argv[2])}
try:
    session.tune(feed)
except KeyboardInterrupt:
    print(*{step["source"] for step in session.explain(feed)["steps"]})
"""
    paths = save(convolutions(LONG_LAYERS, channels=32)), save(LONG_FEED["x"])
    arguments = ["-c", script, *paths]
    with held_at_first_write(tuned, arguments, program=sys.executable) as (child, let_go):
        child.send_signal(signal.SIGINT)
        let_go()
        stdout, stderr = child.communicate()
    assert (child.returncode, stderr) == (0, "") and "measured" in stdout.split()
    assert_stopped_part_way(tuned)


def test_tune_releases_the_gil(tuned):
    session = open_heft(MODEL)
    tuner = threading.Thread(target=session.tune, args=[feed(20)])
    before = rows(tuned)
    with contextlib.closing(sqlite3.connect(tuned)) as reader:
        # The tuner cannot write until this thread has seen it waiting.
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM winners").fetchall()
        tuner.start()
        while not tuned.with_name("store.db-journal").exists():
            assert tuner.is_alive()
            time.sleep(0.001)
    tuner.join()
    assert rows(tuned) > before


# ---- What the commands print ----


def test_tune_reports_progress_and_the_outcome(store, command, save):
    arguments = ["tune", save(MODEL), "--dim", "side=12"]
    result = command(*arguments)
    assert re.search(r"^measured +\d+ steps(.|\n)*^before .*\nafter .*as fast", result.stdout, re.M)
    assert re.search(r"0 of \d+ steps done", result.stderr) and "\033" not in result.stderr
    assert "no new plans" in command(*arguments).stdout
    hurried = command(*arguments, "--tune", "all", "--tune-budget", "0.000000001")
    assert "raise --tune-budget" in hurried.stdout


def test_a_terminal_has_one_line_of_progress_which_is_cleared(store, save):
    reader, terminal = pty.openpty()
    words = [BUILD / "heft", "tune", save(MODEL), "-i", save(feed()["x"])]
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.write(terminal, b"\n")
    with os.fdopen(reader, "rb") as screen:
        shown = screen.readline()
    os.close(terminal)
    assert b"steps done" in shown and shown.endswith(b"\r\033[K\r\n")


def test_explain_shows_the_best_tuning_of_each_rival(tuned, command, save):
    favour(tuned, "conv_winograd2")
    arguments = ["explain", save(convolutions(layers=1)), "--dim", "side=12"]
    (step,) = conv_steps(json.loads(command(*arguments, "--json").stdout))
    direct = [rival for rival in step["candidates"] if rival["kernel"] == "conv_direct"]
    best = direct[-1]["tuning"]
    sql(tuned, f"UPDATE measurements SET nanoseconds = 5e6 WHERE tuning = '{best}'")

    text = command(*arguments).stdout
    assert "Conv 1x16x12x12 16x16x3x3 -> 1x16x11x11 (conv0)" in text
    assert re.search(r"\* simd/conv_winograd2 +1.0 us  cached", text)
    assert re.search(rf"  simd/conv_direct {best} +5.00 ms  cached", text)
    assert re.search(r"simd/conv_depthwise +rejected  it is not depthwise", text)
    assert text.count("simd/conv_direct ") == text.count("simd/conv_winograd2 ") == 1


def test_devices_lists_the_cpu_the_engines_and_the_store(store, command):
    report = json.loads(command("devices", "--json", "--isa", "generic").stdout)
    cpu = report["devices"][0]
    assert (cpu["name"], cpu["isa"], report["store"]) == ("cpu", "generic", str(store))
    assert 1 <= cpu["cores"] <= os.cpu_count()
    text = command("devices").stdout
    assert cpu["model"] in text and str(store) in text and not store.exists()
    assert {"simd", "reference"} <= {each["name"] for each in report["engines"] if each["found"]}
    for engine in report["engines"]:
        state = engine["description"] or engine["version"]
        assert re.search(rf"{engine['name']} +{re.escape(state)}", text)


def test_a_model_with_nothing_to_measure_is_tuned(store, command, save):
    model = make_model([node("Identity", ["x"], ["y"])], {"x": np.zeros(2, np.int64)})
    assert json.loads(command("tune", save(model), "--json").stdout)["unmeasured"] == 0
