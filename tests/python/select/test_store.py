"""The store of measurements: `heft cache`, and all that can go wrong with a file."""

import contextlib
import ctypes
import json
import os
import re
import resource
import signal
import sqlite3
import subprocess
import sys
import time

import numpy as np
import pytest

from children import started
from helpers import BUILD, ROOT, assert_close, open_heft, run_onnxruntime
from tunable import HEADING, conv_steps, convolutions, feed, rows, sources, sql
from waiting import PATIENCE

MODEL = convolutions()
JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")


@pytest.fixture
def tune_and_run(command, save, tmp_path):
    """Tunes for a new shape within a run, checks the answer, and gives the warnings."""

    def run(side=20, **options):
        arguments = [save(MODEL), "-i", save(feed(side)["x"]), "--tune", "missing", "--json"]
        result = command("run", *arguments, **options)
        assert_right_answer(result.stdout, side)
        return result.stderr.splitlines()

    return run


def assert_right_answer(stdout, side):
    (output,) = json.loads(stdout)["outputs"]
    actual = np.array(output["values"], np.float32).reshape(output["shape"])
    assert_close([actual], run_onnxruntime(MODEL, feed(side)), 1e-4)


def assert_one_warning(lines, *words):
    assert len(lines) == 1 and all(word in lines[0] for word in ("warning", *words)), lines


def filler(count):
    """Text with many measurements."""
    line = "measurement\tFiller {}\t1\tcpu\tgeneric\t1\tsimd\tbuilt-in\tgone\t1\t\t\t1\t1\t\n"
    return (HEADING + "".join(map(line.format, range(count)))).encode()


def limit_files(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


# ---- heft cache ----


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(b"\n"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\t\n", b"\n").replace(b"\n", b"\r\n")[:-2],
    ],
    ids=["plain", "BOM", "CRLF", "no last newline", "all, and no trailing tabs"],
)
def test_export_and_import_round_trip(store, command, save, tmp_path, edit):
    exported = tmp_path / "export.txt"
    counts = json.loads(command("cache", "export", exported, "--json").stdout)
    assert counts["measurements"] + counts["winners"] == len(rows(store))
    assert command("cache", "export").stdout == exported.read_text()

    other = tmp_path / "new/other.db"
    for _ in range(2):
        command("cache", "import", save(edit(exported.read_bytes()), "edited"), "--cache", other)
        assert rows(other) == rows(store)
    assert open_heft(MODEL, cache=other).explain(feed()) == open_heft(MODEL).explain(feed())


def test_import_reads_a_pipe_and_adds_to_what_is_there(store, command):
    before = rows(store)
    result = command("cache", "import", "-", input=filler(3).decode())
    assert "Imported 3 measurements" in result.stdout
    assert len(rows(store) - before) == 3 and rows(store) > before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"", "line 1: this is not what `heft cache export` writes"),
        (filler(2).decode().encode("utf-16"), "UTF-8"),
        (b"heft measurements 3\n", "newer heft"),
        (filler(2) + b"measurement\tcut short", "line 4: threads"),
        (filler(2) + b"nonsense\n", "line 4: expected 'measurement' or 'winner'"),
    ],
)
def test_import_takes_all_or_nothing(store, command, save, text, words):
    before = store.read_bytes()
    stderr = command("cache", "import", save(text, "bad.txt"), status=1).stderr
    assert "bad.txt" in stderr and words in stderr
    assert store.read_bytes() == before


def test_export_writes_a_whole_file_or_none(store, command, tmp_path):
    target = tmp_path / "out/export.txt"
    assert "cannot write" in command("cache", "export", target, status=1).stderr
    target.parent.mkdir()
    target.write_text("earlier")
    command("cache", "export", target, status=1, preexec_fn=limit_files(100))
    assert list(target.parent.iterdir()) == [target] and target.read_text() == "earlier"
    assert "the store itself" in command("cache", "export", store, status=2).stderr
    assert rows(store)


def test_prune_deletes_only_what_is_stale(store, command):
    sql(store, "CREATE TABLE copy AS SELECT * FROM measurements WHERE engine = 'simd' LIMIT 1")

    def add(change):
        sql(store, f"UPDATE copy SET {change}")
        sql(store, "INSERT INTO measurements SELECT * FROM copy")

    add("hardware = 'Other', threads = 64, isa = 'neon'")
    kept = rows(store)
    ((kernel, version),) = sql(store, "SELECT kernel, kernel_version FROM copy")
    add("kernel_version = 999")
    add(f"kernel_version = {version}, kernel = 'gone'")
    add(f"kernel = '{kernel}', engine_version = '0.1'")
    add("engine = 'gone'")
    sql(
        store,
        "INSERT INTO winners SELECT 'other', shapes, hardware, isa, threads, options, 1,"
        " json_set(choices, '$.steps[0].kernel_version', 999) FROM winners",
    )
    groups = json.loads(command("cache", "list", "--json").stdout)["groups"]
    assert sum(group["stale"] for group in groups) == 4
    report = json.loads(command("cache", "prune", "--json").stdout)
    assert (report["measurements"], report["winners"]) == (4, 1)
    assert rows(store) == kept
    assert "0 measurements" in command("cache", "prune").stdout


def test_prune_keeps_the_rows_of_another_major_version_of_a_library(store, command):
    loaded = re.search(r"oneDNN (\d+)\.", command("devices").stdout)
    if not loaded:
        pytest.skip("oneDNN is not installed")
    major = int(loaded[1])
    sql(store, "DELETE FROM winners")
    sql(store, "CREATE TABLE copy AS SELECT * FROM measurements WHERE engine = 'dnnl' LIMIT 1")
    sql(store, "DELETE FROM measurements")
    for version in (f"{major}.0.999", f"{major + 1}.0.0"):
        sql(store, f"UPDATE copy SET engine_version = '{version}'")
        sql(store, "INSERT INTO measurements SELECT * FROM copy")
    command("cache", "prune")
    assert sql(store, "SELECT engine_version FROM measurements") == [(f"{major + 1}.0.0",)]


def test_a_store_that_does_not_exist_is_empty_and_is_not_created(command, tmp_path):
    flags = ["--cache", tmp_path / "absent.db"]
    assert "holds 0 measurements" in command("cache", "list", *flags).stdout
    assert command("cache", "export", *flags).stdout == HEADING
    command("cache", "prune", *flags)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("words", ["", "clear", "import", "list more", "export --json"])
def test_wrong_usage(store, command, words):
    assert command("cache", *words.split(), status=2).stdout == ""


def test_a_version_1_store_opens_whole(command, tmp_path, tune_and_run, monkeypatch):
    data = ROOT / "tests/data/store"
    old, imported = tmp_path / "old.db", tmp_path / "imported.db"
    with contextlib.closing(sqlite3.connect(old)) as connection:
        connection.executescript((data / "version1.sql").read_text())
    monkeypatch.setenv("HEFT_CACHE", str(old))
    before = old.read_bytes()
    step = {"site": "b7081d42cdee38b3", "engine": "simd", "engine_version": "built-in"}
    step |= {"kernel": "conv_direct", "kernel_version": 1, "tuning": ""}
    choices = {"executor": "auto", "placement": "", "steps": [step]}
    text = (data / "version1.tsv").read_text().replace("heft measurements 1\n", HEADING)
    text = re.sub("b7081d42cdee38b3 .*", json.dumps(choices, separators=(",", ":")), text)
    assert command("cache", "export").stdout == text and old.read_bytes() == before
    command("cache", "import", data / "version1.tsv", "--cache", imported)
    assert command("cache", "export", "--cache", imported).stdout == text

    report = json.loads(command("cache", "list", "--json").stdout)
    assert (report["measurements"], report["winners"]) == (4, 1)
    fields = ["hardware", "isa", "threads", "engine", "measurements"]
    assert [[group[field] for field in fields] for group in report["groups"]] == [
        ["Example CPU", "avx2", 2, "dnnl", 1],
        ["Example CPU", "avx2", 2, "simd", 2],
        ["Example CPU", "avx2", 16, "simd", 1],
    ]
    assert "16  Example CPU" in command("cache", "list").stdout
    assert tune_and_run() == [] and rows(old) > rows(imported)
    assert sql(old, "PRAGMA user_version") == [(2,)]


def test_every_kind_of_version_1_winner_is_kept(command, save, tmp_path):
    path = tmp_path / "store.db"
    plan = (
        "a1 conv 3 rows=6,threads=1 dnnl 2.6.3 (x);placement ABA;executor parallel;nanoseconds 7,0;"
    )
    others = {"weights 12": "layers 0123456789abcdef=int8,", "devices for 9 bytes": "gpu: it won"}
    lines = [
        f"winner\t{graph}\t1\tcpu\tgeneric\t1\toptimize=on\t5\t{choices}\n"
        for graph, choices in {"be95": plan, "ff00": "cut short", **others}.items()
    ]
    text = "heft measurements 1\n" + "".join(lines)
    command("cache", "import", save(text.encode(), "old.tsv"), "--cache", path)
    stored = dict(sql(path, "SELECT graph, choices FROM winners"))
    step = {"site": "a1", "engine": "dnnl", "engine_version": "2.6.3 (x)"}
    step |= {"kernel": "conv", "kernel_version": 3, "tuning": "rows=6,threads=1"}
    whole = {"executor": "parallel", "placement": "ABA", "step_nanoseconds": [7, 0]}
    assert json.loads(stored.pop("be95")) == whole | {"steps": [step]}
    assert stored == {"ff00": "cut short", **others}
    command("cache", "prune", "--cache", path)
    assert dict(sql(path, "SELECT graph, choices FROM winners")) == others


def test_a_version_1_winner_is_followed(store):
    """It names a kernel that the measurements speak against, and gives each step a time."""
    ((text,),) = sql(store, "SELECT choices FROM winners")
    choices = json.loads(text)
    kernel = "conv_winograd2"
    ((version,),) = sql(
        store, f"SELECT DISTINCT kernel_version FROM measurements WHERE kernel = '{kernel}'"
    )
    sql(store, f"UPDATE measurements SET nanoseconds = 1e9 WHERE kernel = '{kernel}'")

    def explain_with(items):
        sql(store, f"UPDATE winners SET choices = '{items}'")
        sql(store, "PRAGMA user_version = 1")
        return open_heft(MODEL).explain(feed())

    items = "".join(
        f"{step['site']} {kernel} {version} - simd built-in;" for step in choices["steps"]
    )
    plan = explain_with(items + "executor dataflow;")
    assert (plan["executor"], conv_steps(plan)[0]["kernel"]) == ("dataflow", kernel)
    times = ",".join(["7000"] * len(plan["steps"]))
    plan = explain_with(f"{items}executor linear;nanoseconds {times};")
    assert {step["in_plan_us"] for step in plan["steps"]} == {7}


# ---- Other processes ----


def timed_convolutions(store):
    return {row for row in sql(store, "SELECT * FROM measurements") if "Conv(" in str(row)}


def test_eight_processes_tune_into_one_new_store(save, tmp_path):
    path = tmp_path / "new/store.db"
    models = {channels: convolutions(channels=channels) for channels in range(8, 16)}
    flags = ["--dim", "side=12", "--cache", path, "--threads", 1]
    files = [save(model, f"{channels}.onnx") for channels, model in models.items()]
    with contextlib.ExitStack() as stack:
        for child in [stack.enter_context(started("tune", file, *flags)) for file in files]:
            _, stderr = child.communicate()
            assert child.returncode == 0 and "warning" not in stderr, stderr

    assert rows(path) and len(sql(path, "SELECT * FROM winners")) == len(models)
    timed = timed_convolutions(path)
    for channels, model in models.items():
        session, inputs = open_heft(model, cache=path, threads=1, strict=True), feed(12, channels)
        assert session.tune(inputs)["reused"] >= 2
        assert_close(session.run(None, inputs), run_onnxruntime(model, inputs), 1e-4)
    # What the others measured may change a model's layouts, so a conversion can be new.
    assert timed and timed_convolutions(path) == timed


def has_hot_journal(store):
    journal = store.with_name("store.db-journal")
    return journal.exists() and journal.read_bytes().startswith(JOURNAL_MAGIC)


def test_kill_9_during_a_write_loses_nothing(store, save, tune_and_run):
    before, original = rows(store), store.read_bytes()
    # More than SQLite's cache holds, so the file changes long before the write ends.
    many = save(filler(200_000), "many.txt")
    while not has_hot_journal(store):  # a kill that comes too late is tried again
        store.write_bytes(original)
        with started("cache", "import", many) as child:
            while child.poll() is None and store.stat().st_size == len(original):
                time.sleep(0.001)
            child.kill()
        assert store.stat().st_size > len(original)
    assert child.returncode == -signal.SIGKILL

    assert sources(open_heft(MODEL, strict=True).explain(feed())) == {"cached"}
    assert not has_hot_journal(store) and rows(store) == before
    assert tune_and_run() == [] and rows(store) > before


# Dies at the write that first grows the store. The command would ignore the signal.
DOOMED_TUNER = """
import os, resource, signal, sys
import numpy as np
import heft

session = heft.InferenceSession(sys.argv[1])
size = os.path.getsize(os.environ["HEFT_CACHE"])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
session.tune([{"x": np.load(path)} for path in sys.argv[2:]])
"""


def test_a_tuner_that_dies_in_a_commit_loses_nothing(store, command, save, tune_and_run):
    command("cache", "import", save(filler(2000), "many.txt"))
    before = rows(store)
    samples = [save(feed(side)["x"], f"{side}.npy") for side in (5, 10, 20, 40)]
    tuner = subprocess.run(
        [sys.executable, "-c", DOOMED_TUNER, save(MODEL), *samples], timeout=PATIENCE
    )
    assert tuner.returncode == -signal.SIGXFSZ
    assert has_hot_journal(store)
    assert tune_and_run(side=50) == [] and rows(store) > before


# ---- Files that are no store ----


def overwrite(store, offset, count):
    with store.open("r+b") as file:
        file.seek(offset)
        file.write(np.random.default_rng(0).bytes(count))


def replace_by_other_database(store):
    store.unlink()
    sql(store, "CREATE TABLE recipes (name)")


DAMAGE = {
    "garbage": (lambda store: overwrite(store, 0, store.stat().st_size), "damaged"),
    "one byte": (lambda store: store.write_bytes(b"x"), "damaged"),
    "short text": (lambda store: store.write_text("my notes\n"), "damaged"),
    "truncated": (lambda store: os.truncate(store, store.stat().st_size // 2), "damaged"),
    "cut in the header": (lambda store: os.truncate(store, 50), "damaged"),
    "damaged root": (lambda store: overwrite(store, 4096, 4096), "damaged"),
    "damaged leaf": (lambda store: overwrite(store, store.stat().st_size - 4096, 4096), "damaged"),
    "another program's": (replace_by_other_database, "another program's database"),
    "newer": (lambda store: sql(store, "PRAGMA user_version = 3"), "version 3"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_corrupt_store_is_reported_and_left_alone(store, command, save, tune_and_run, kind):
    damage, words = DAMAGE[kind]
    text = save(filler(500), "many.txt")
    command("cache", "import", text)
    damage(store)
    before = store.read_bytes()

    warnings = tune_and_run()
    assert 1 <= len(warnings) <= 2, "one for reading, and one for writing"
    assert all("warning" in line and str(store) in line and words in line for line in warnings)
    with pytest.warns(RuntimeWarning, match=words):
        assert open_heft(MODEL).tune(feed(20))["measured"] > 0
    for arguments in [["list"], ["export"], ["prune"], ["import", text]]:
        result = command("cache", *arguments, status=1)
        assert words in result.stderr and result.stdout == ""
    assert store.read_bytes() == before and list(store.parent.iterdir()) == [store]


# ---- Nowhere to write ----


def obey_permissions():
    """Takes from root, and from the program that it then starts, the right to ignore them."""
    drop_from_bounding_set, dac_override = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, dac_override, 0, 0, 0)


@pytest.mark.parametrize("file_mode", [0o444, 0o644])
def test_a_read_only_folder_is_read_but_not_written(store, command, save, tune_and_run, file_mode):
    before = store.read_bytes()
    store.chmod(file_mode)
    store.parent.chmod(0o555)
    options = {"preexec_fn": obey_permissions}
    if subprocess.run(["test", "-w", store.parent], check=False, **options).returncode == 0:
        pytest.skip("this user cannot give up the right to write anywhere")

    result = command("explain", save(MODEL), "-i", save(feed()["x"]), "--json", **options)
    assert sources(json.loads(result.stdout)) == {"cached"} and result.stderr == ""
    assert tune_and_run(side=12, **options) == []
    assert_one_warning(tune_and_run(**options), "cannot write", str(store))
    absent = os.environ | {"HEFT_CACHE": str(store.parent / "new/store.db")}
    assert_one_warning(tune_and_run(env=absent, **options), "Permission denied")
    assert store.read_bytes() == before


@pytest.mark.parametrize("room", [0, 4096, 10_000])
def test_a_file_that_cannot_grow_loses_nothing(store, tune_and_run, room):
    before = rows(store)
    assert_one_warning(tune_and_run(preexec_fn=limit_files(room)), "cannot write", str(store))
    assert sources(open_heft(MODEL, strict=True).explain(feed())) == {"cached"}
    assert rows(store) >= before


def test_a_full_disk_loses_nothing(store, save, tmp_path):
    (tmp_path / "disk").mkdir()
    mount = "mount -t tmpfs -o size=256k none disk"

    def in_own_mounts(script, *arguments):
        words = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script, "sh", *arguments]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)

    if in_own_mounts(mount).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    script = f"""{mount}
        cp cache/store.db disk
        head -c 1M /dev/zero >disk/filler 2>/dev/null || true
        "$@" --cache disk/store.db --tune missing --json
        cp disk/store.db after.db"""
    result = in_own_mounts(script, BUILD / "heft", "run", save(MODEL), "-i", save(feed(20)["x"]))
    assert result.returncode == 0, result.stderr
    assert_right_answer(result.stdout, 20)
    assert_one_warning(result.stderr.splitlines(), "cannot write", "full")
    assert rows(tmp_path / "after.db") == rows(store)


def environment(**variables):
    unset = {"HEFT_CACHE", "HOME", "XDG_CACHE_HOME"}
    return {name: value for name, value in os.environ.items() if name not in unset} | variables


@pytest.mark.parametrize("variables", [{}, {"HOME": ""}, {"HOME": "absent"}])
def test_a_missing_home_folder_matters_only_to_tuning(
    command, save, tmp_path, tune_and_run, variables
):
    options = {"env": environment(**variables), "cwd": tmp_path}
    assert_one_warning(tune_and_run(**options), "no home folder")
    assert command("run", save(MODEL), "-i", save(feed()["x"]), **options).stderr == ""
    assert "no home folder" in command("devices", **options).stdout
    assert "no home folder" in command("cache", "list", status=1, **options).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "input.npy"}


@pytest.mark.parametrize(("variable", "folder"), [("HOME", ".cache/"), ("XDG_CACHE_HOME", "")])
def test_the_default_store_is_in_the_cache_folder(tmp_path, tune_and_run, variable, folder):
    assert tune_and_run(env=environment(**{variable: str(tmp_path)})) == []
    assert rows(tmp_path / f"{folder}heft/measurements.db")
