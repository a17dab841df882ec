"""A .npy file as a pipeline's source: read in blocks, and never as a mix of two files."""

import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import heft
from heft import Pipeline
from helpers import assert_close, make_model, node, noise

# Each spans several blocks, but for the first.
ARRAYS = {
    "small": noise(20, 3),
    "narrow": noise(3000, 5, 7),
    "wide": noise(9, 100, 111),
    "swapped": noise(9, 100, 111).astype(">f4"),
    "fortran": np.asfortranarray(noise(2500, 5, 7)),
    "strings": np.char.mod("%60d", np.arange(1200).reshape(-1, 2)),
    "fortran strings": np.asfortranarray(np.char.mod("%60d", np.arange(1200).reshape(-1, 2))),
}


def rows(path, **options):
    return (item["x"] for item in Pipeline.columns(x=path).run(**options))


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_each_row_is_read_in_each_pass(save, array):
    twice = Pipeline.columns(x=save(array)).repeat(2).batch(len(array))
    found = [item["x"] for item in twice]
    assert len(found) == 2 and all(np.array_equal(each, array) for each in found)


@pytest.mark.parametrize("shape", [(0, 3), (5, 0), (5,)])
def test_arrays_with_little_in_them(save, shape):
    assert_close(list(rows(save(noise(*shape)))), list(noise(*shape)), 0)


def test_a_pipe_is_read_whole(save, tmp_path):
    os.mkfifo(tmp_path / "pipe.npy")
    content = save(ARRAYS["wide"]).read_bytes()
    writer = threading.Thread(target=(tmp_path / "pipe.npy").write_bytes, args=[content])
    writer.start()
    assert np.array_equal(list(rows(tmp_path / "pipe.npy")), ARRAYS["wide"])
    writer.join()


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.parametrize("fortran_order", [False, True])
def test_a_huge_file_is_not_read_whole(tmp_path, fortran_order):
    path = tmp_path / "sparse.npy"
    with path.open("wb") as file:
        header = {"descr": ">f4", "fortran_order": fortran_order, "shape": (2**27, 64)}
        np.lib.format.write_array_header_1_0(file, header)
        file.truncate(file.tell() + 2**35)
    before = bytes_read()
    assert_close(next(rows(path, threads=1)), np.zeros(64, np.float32), 0)
    assert bytes_read() - before < 2**22


def write_in_place(path, other):
    with path.open("r+b") as file:
        file.write(other.read_bytes())


def copy_with_the_same_date(path, other):
    facts = path.stat()
    shutil.copyfile(other, path)
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))


CHANGES = {
    "saved shorter": lambda path, other: np.save(path, np.load(other)[:2]),
    "copied over": lambda path, other: shutil.copyfile(other, path),
    "emptied": lambda path, other: os.truncate(path, 0),
    "in place": write_in_place,
    "same date": copy_with_the_same_date,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_a_change_is_an_error_before_any_new_row(save, array, change):
    other = save(np.array(array[::-1], order="F" if np.isfortran(array) else "C"), "other.npy")
    path = save(array, "x.npy")
    found = []
    with pytest.raises(heft.Error, match=r"x\.npy: the file has changed"):
        for row in rows(path, threads=1):
            found.append(row)
            if len(found) == 1:
                change(path, other)
    assert np.array_equal(found, array[: len(found)])


def test_a_change_is_not_skipped_as_a_bad_sample(save):
    path = save(ARRAYS["narrow"])
    steps = Pipeline.columns(x=path).map("rescale").prefetch(4)
    with pytest.raises(heft.Error, match="has changed"):
        for number, _ in enumerate(steps.run(errors="skip", threads=2)):
            if number == 0:
                np.save(path, -ARRAYS["narrow"])


HARMLESS = {
    "replaced": lambda path, other: other.replace(path),
    "deleted": lambda path, other: path.unlink(),
    "renamed": lambda path, other: path.rename(path.with_name("old.npy")),
    "linked": lambda path, other: path.with_name("link").hardlink_to(path),
    "made read-only": lambda path, other: path.chmod(0o400),
}


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_a_pass_outlasts_what_leaves_the_contents_alone(save, change):
    array = ARRAYS["narrow"]
    path, other = save(array, "x.npy"), save(-array, "other.npy")
    stream = rows(path, threads=1)
    first = next(stream)
    change(path, other)
    assert np.array_equal([first, *stream], array)


def test_the_next_pass_reads_the_new_file(save):
    pipeline = Pipeline.columns(x=save(np.arange(3)))
    assert [item["x"] for item in pipeline] == [0, 1, 2]
    save(np.arange(5, 7))
    assert [item["x"] for item in pipeline] == [5, 6]


def test_the_command_may_write_over_its_input(command, save, tmp_path):
    array = noise(300, 1000)
    model = save(make_model([node("Neg", ["x"], ["y"])], {"x": array}))
    command("run", model, "-i", save(array, "y.npy"), "-o", tmp_path)
    assert_close(np.load(tmp_path / "y.npy"), -array, 0)
