"""heft run and heft explain on folders: listing, preprocessing, batches, and jobs that stop."""

import json
import os
import pty
import re
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import BUILD, ROOT, assert_close, make_model, node

DEMO = ROOT / "examples/demo"
RANDOM_STEPS = "random_crop(4), rescale, random_flip, normalize([0.5, 0.4, 0.3], 0.25)"
PUBLISHED = {"image_processor_type": "ViTImageProcessor", "size": 4, "image_std": [0.25] * 3}
TIMM = {"input_size": [3, 4, 4], "crop_pct": 1, "crop_mode": "squash", "interpolation": "bilinear"}


def pixels(seed, height=6, width=8):
    return np.random.default_rng(seed).integers(256, size=(height, width, 3), dtype=np.uint8)


def resized(seed, size=(4, 4)):
    return np.asarray(Image.fromarray(pixels(seed)).resize(size, Image.Resampling.BILINEAR))


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def start(arguments, stdout=subprocess.PIPE):
    command = [BUILD / "heft", *arguments]
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture
def photos(tmp_path):
    """Makes a folder of numbered pictures, of which those in `bad` are unreadable."""

    def make(count, bad=(), size=lambda number: (6, 8)):
        folder = tmp_path / "photos"
        folder.mkdir()
        for number in range(count):
            Image.fromarray(pixels(number, *size(number))).save(folder / f"{number:03}.png")
        for number in bad:
            (folder / f"{number:03}.png").write_bytes(b"oops")
        return folder

    return make


@pytest.fixture
def echo(save):
    """Makes a model that gives back its input."""

    def make(shape=("n", 3, 4, 4), dtype=np.float32, op="Identity", name="model.onnx"):
        port = (dtype, shape)
        return save(make_model([node(op, ["x"], ["y"])], {"x": port}, {"y": port}), name)

    return make


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


# ---- Which pictures ----


def test_odd_names_and_stray_files_are_ordinary(command, echo, tmp_path, out):
    folder = tmp_path / "my photos"
    names = [b"A.PNG", b"b c.Png", b"caf\xc3\xa9.png", b"caf\xe9.png", b"in/two\nlines.png"]
    (folder / "in").mkdir(parents=True)
    for number, name in enumerate(names):
        Image.fromarray(pixels(number)).save(folder / os.fsdecode(name))
    for stray in ("notes.txt", "Thumbs.db", "._A.PNG"):
        (folder / stray).write_text("no picture")

    result = command("run", echo((None, 6, 8, 3), np.uint8), folder, "-o", out, "--json")
    paths = [bytes(folder) + b"/" + name for name in names]
    assert [line["file"] for line in lines(result)] == [p.decode(errors="replace") for p in paths]
    assert (out / "files.txt").read_bytes().splitlines() == [
        path.replace(b"\n", b"\\n") for path in paths
    ]
    assert_close(np.load(out / "y.npy"), np.stack([pixels(number) for number in range(5)]))
    assert sorted(contents(out)) == ["files.txt", "heft-job.json", "results.jsonl", "y.npy"]


def test_an_empty_folder_is_an_error(command, echo, photos, out):
    result = command("run", echo(), photos(0), "-o", out, status=1)
    assert "photos' holds no pictures" in result.stderr
    assert not out.exists()


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\n", "utf-8"), ("\r\n \t\r\n\r\n", "utf-8-sig"), ("\0", "utf-8")]
)
def test_files_from_a_list(command, echo, photos, save, ending, encoding):
    paths = [str(path) for path in sorted(photos(3).iterdir(), reverse=True)]
    text = ending.join(paths) + ending
    for source, given in [(save(text.encode(encoding), "list"), ""), ("-", text)]:
        result = command("run", echo(dtype=np.uint8), "--files-from", source, "--json", input=given)
        assert [line["file"] for line in lines(result)] == paths


@pytest.mark.parametrize(
    ("content", "message"), [(b"\n", "lists nothing"), ("a.png".encode("utf-16"), "UTF-16")]
)
def test_an_unusable_list(command, echo, save, content, message):
    assert message in command("run", echo(), "--files-from", save(content, "list"), status=1).stderr


# ---- Batches ----


@pytest.mark.parametrize(
    ("batch", "flags"),
    [("n", []), ("n", ["--batch", 3]), (4, []), (1, ["--batch", 3]), (None, [])],
)
def test_results_keep_their_order_around_unreadable_pictures(
    command, echo, photos, out, batch, flags
):
    bad = [0, 2, 3, 7, 13]
    folder = photos(14, bad)
    model = echo((batch, 4, 4, 3) if batch else (4, 4, 3), np.uint8)
    result = command("run", model, folder, *flags, "-o", out, "--json", "--threads", 2, status=3)

    paths = sorted(map(str, folder.iterdir()))
    good = [number for number in range(14) if number not in bad]
    assert [(line["file"], "error" in line) for line in lines(result)] == [
        (path, number in bad) for number, path in enumerate(paths)
    ]
    assert (out / "results.jsonl").read_text() == result.stdout
    assert (out / "files.txt").read_text().splitlines() == [paths[number] for number in good]
    assert_close(np.load(out / "y.npy"), np.stack([resized(number) for number in good]))
    assert all(f"skipped: {paths[number]}" in result.stderr for number in bad)
    assert "5 skipped; the bottleneck was " in result.stderr.splitlines()[-1]


def varied(number):
    return (5 + number // 3 % 2, 7)


@pytest.mark.parametrize("offload", ["auto", "on", "off"])
@pytest.mark.parametrize("shape", [("n", "c", "h", "w"), (2, 3, "h", "w")])
def test_pictures_of_differing_sizes(command, echo, photos, out, shape, offload):
    flags = ("--batch", 2, "--offload", offload, "--preprocess", "normalize(0, std=255)")
    command("run", echo(shape), photos(11, size=varied), *flags, "-o", out)
    expected = [pixels(n, *varied(n)).transpose(2, 0, 1)[None] / np.float32(255) for n in range(11)]
    assert np.load(out / "y.shapes.npy").tolist() == [list(each.shape) for each in expected]
    assert_close(np.load(out / "y.npy"), np.concatenate(expected, axis=None), 0)


def test_one_free_side_keeps_the_proportions(command, echo, photos, out):
    command("run", echo((1, 12, "w", 3), np.uint8), photos(1), "-o", out)
    assert_close(np.load(out / "y.npy")[0], resized(0, (16, 12)))


def test_an_output_without_a_batch_axis_needs_batches_of_one(command, photos, save):
    model = make_model(
        [node("ReduceMax", ["x"], ["y"], keepdims=0)], {"x": (np.uint8, ["n", 6, 8, 3])}
    )
    arguments = ("run", save(model), photos(3), "--json")
    found = [line["outputs"][0]["values"] for line in lines(command(*arguments))]
    assert found == [[pixels(number).max()] for number in range(3)]
    assert "--batch 1" in command(*arguments, "--batch", 2, status=1).stderr


def test_other_inputs_are_given_and_text_is_kept(command, photos, save, out):
    nodes = [node("Add", ["x", "bias"], ["y"]), node("Identity", ["word"], ["text"])]
    ports = {"bias": (np.uint8, []), "x": (np.uint8, [1, 6, 8, 3]), "word": (object, [1])}
    arguments = ("run", save(make_model(nodes, ports, ["y", "text"])), photos(1), "-o", out)
    assert "neither input 'bias' nor 'x'" in command(*arguments, status=1).stderr
    bias, word = save(np.uint8([1]).reshape(()), "b.npy"), save(np.array(["cat"]), "w.npy")
    command(*arguments, "-i", f"bias={bias}", "-i", f"word={word}")
    assert_close(np.load(out / "y.npy")[0], pixels(0) + np.uint8(1))
    assert json.loads((out / "results.jsonl").read_text())["outputs"][0]["values"] == ["cat"]


def test_memory_does_not_grow_with_the_pictures(echo, photos, save, tmp_path, out):
    path = photos(1) / "000.png"
    pipes = [tmp_path / "early", tmp_path / "late"]
    for pipe in pipes:
        os.mkfifo(pipe)
    names = [path] * 200 + [pipes[0]] + [path] * 2000 + [pipes[1]]
    listed = save("\n".join(map(str, names)).encode(), "list")
    model = echo(("n", 3, 32, 32))
    resident = []
    arguments = ["run", model, "--files-from", listed, "--preprocess", "resize(32x32)", "-o", out]
    with start(arguments, subprocess.DEVNULL) as process:
        for pipe in pipes:
            with pipe.open("wb") as waiting:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                resident.append(pages * resource.getpagesize())
                waiting.write(path.read_bytes())
        assert "2202 pictures in" in process.communicate()[1]
    assert resident[1] - resident[0] < (out / "y.npy").stat().st_size / 10


# ---- Preprocessing ----


@pytest.mark.parametrize("name", ["run", "explain", "tune"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64])
def test_steps_for_floats_are_never_guessed(command, echo, photos, save, name, dtype):
    save(json.dumps({"model_type": "resnet"}).encode(), "config.json")
    result = command(name, echo(dtype=dtype), photos(1), status=2)
    assert "--preprocess 'resize(4x4), " in result.stderr and not result.stdout


@pytest.mark.parametrize("shape", [(1, 4, 4, 3), (1, "h", "w", 3), (1, 4, 4, 1)])
def test_each_suggestion_does_what_it_says(command, echo, photos, out, shape):
    arguments = ("run", echo(shape), photos(1), "-o", out)
    _, *suggestions = command(*arguments, status=2).stderr.splitlines()
    assert not out.exists()

    picture = Image.fromarray(pixels(0)).convert("L" if shape[3] == 1 else "RGB")
    picture = picture.resize((4, 4), Image.Resampling.BILINEAR) if shape[1] == 4 else picture
    levels = np.atleast_3d(np.asarray(picture, np.float32))[None]
    expected = {"0 to 1": levels / 255, "-1 to 1": levels / 127.5 - 1, "0 to 255": levels}
    if shape[3] == 3:
        mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
        expected["ImageNet"] = (levels / 255 - mean) / std
    for line, (meaning, values) in zip(suggestions, expected.items(), strict=True):
        command(*arguments, *shlex.split(line.strip().removeprefix(meaning)))
        assert_close(np.load(out / "y.npy"), values, where=line)


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_inline_steps_are_completed(command, echo, photos, out, channels_first, dtype):
    expected = pixels(0)[None, 1:5, 2:6, ::-1].astype(dtype)
    expected = expected.transpose(0, 3, 1, 2) if channels_first else expected
    steps = "center_crop(4), swap_channels"
    command("run", echo(expected.shape, dtype), photos(1), "--preprocess", steps, "-o", out)
    assert_close(np.load(out / "y.npy"), expected, 0)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("preprocessor_config.json", PUBLISHED),
        ("config.json", {"pretrained_cfg": TIMM | {"mean": [0.5] * 3, "std": [0.25] * 3}}),
    ],
)
def test_published_settings_are_named_or_found(command, echo, photos, save, out, name, settings):
    folder = photos(1)
    expected = (resized(0)[None] / np.float32(255) - 0.5) / 0.25
    path = save(json.dumps(settings).encode(), name)
    assert f"(from {path})" in command("run", echo(), folder, "-o", out).stderr
    assert_close(np.load(out / "y.npy"), expected.transpose(0, 3, 1, 2))

    moved = shutil.move(path, folder)
    command("run", echo(expected.shape), folder, "--preprocess", moved, "-o", out)
    assert_close(np.load(out / "y.npy"), expected)


@pytest.mark.parametrize(
    ("steps", "status", "message"),
    [
        ("blur", 2, "'blur' is neither"),
        ("resize(", 2, "--preprocess"),
        ("missing.json", 1, "cannot read 'missing.json'"),
        ("resize(5x5)", 1, "expected [n, 3, 4, 4]"),
    ],
)
def test_unusable_steps(command, echo, photos, out, steps, status, message):
    result = command("run", echo(), photos(2), "--preprocess", steps, "-o", out, status=status)
    assert message in result.stderr
    assert not (out / "heft-unfinished").exists()


def test_explain_shows_the_split_and_saves_it(command, echo, photos, tmp_path, out):
    model, folder, saved = echo(), photos(5), tmp_path / "pipeline.json"
    flags = ("--preprocess", RANDOM_STEPS, "--batch", 2, "--offload", "on")
    text = command("explain", model, folder, *flags, "--save", saved).stdout
    assert "on the host   random_crop(4)\n    these stay: random_crop " in text
    assert "in the model  rescale\n" in text and "pipeline/image/" in text

    (report,) = lines(command("explain", model, folder, "--preprocess", saved, "--json"))
    assert [stage.get("host_steps") for stage in report["stages"]] == [None, 2, 0, None, None]
    assert report["stages"][3]["size"] == 2
    command("run", model, folder, *flags, "-o", out)
    command("run", model, folder, "--preprocess", saved, "-o", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(out)

    shuffled = json.loads(saved.read_text())
    shuffled["stages"].insert(0, {"stage": "shuffle", "size": 4})
    saved.write_text(json.dumps(shuffled))
    assert "in order" in command("run", model, folder, "--preprocess", saved, status=1).stderr


def test_only_a_terminal_gets_a_bar(command, echo, photos):
    arguments = ["run", echo(dtype=np.uint8), photos(3)]
    assert "0 of 3" not in command(*arguments).stderr
    reader, terminal = pty.openpty()
    subprocess.run([BUILD / "heft", *arguments], stdout=subprocess.DEVNULL, stderr=terminal)
    os.close(terminal)
    with os.fdopen(reader, "rb", buffering=0) as shown:
        assert b"] 0 of 3\r\x1b[K" in shown.read(4096)


# ---- Jobs ----


class Job:
    """Twenty pictures of two sizes, of which two are unreadable."""

    def __init__(self, command, model, folder, out):
        self.command, self.model, self.folder, self.out = command, model, folder, out
        self.flags = ["--preprocess", "rescale, random_color(0.5)", "--batch", "2", "--json"]
        self.flags += ["--offload", "off", "--threads", "1"]
        self.unfinished = out / "heft-unfinished"

    def run(self, *flags, status=3, model=None, **options):
        arguments = [model or self.model, self.folder, *self.flags, "-o", self.out, *flags]
        return self.command("run", *arguments, status=status, **options)

    def uninterrupted(self):
        self.run("-o", self.out.with_name("whole"))
        return contents(self.out.with_name("whole"))

    def stop(self, number, meanwhile=lambda: None):
        """Sends a signal while the job waits for its twelfth picture, which is then a pipe."""
        path = self.folder / "011.png"
        content = path.read_bytes()
        names = self.out.with_name("list")
        names.write_text("\n".join(sorted(map(str, self.folder.iterdir()))))
        path.unlink()
        os.mkfifo(path)
        arguments = ["run", self.model, "--files-from", names, *self.flags, "-o", self.out]
        with start(arguments) as process:
            with path.open("wb", buffering=0) as pipe:
                meanwhile()
                process.send_signal(number)
                if number != signal.SIGKILL:
                    pipe.write(content)
            stdout, stderr = process.communicate()
        path.unlink()
        path.write_bytes(content)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


@pytest.fixture
def job(command, echo, photos, out):
    return Job(command, echo(("n", 3, "h", "w")), photos(20, [1, 15], varied), out)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_job_keeps_all_that_it_finished(job, number):
    first = job.stop(number)
    assert first.returncode == 1 and "stopped after 12 of 20 pictures" in first.stderr
    assert len(np.load(job.unfinished / "y.shapes.npy")) == 11
    second = job.run("--resume")
    assert contents(job.out) == job.uninterrupted()
    assert first.stdout + second.stdout == (job.out / "results.jsonl").read_text()


def test_a_killed_job_is_resumed(job):
    assert job.stop(signal.SIGKILL).returncode == -signal.SIGKILL
    with (job.unfinished / "y.npy").open("ab") as values:
        values.write(b"half of a row")
    assert 0 < len(lines(job.run("--resume"))) < 20
    assert contents(job.out) == job.uninterrupted()


def test_a_job_that_runs_out_of_room_is_resumed(job):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    stderr = job.run("--cache", "none", status=1, preexec_fn=limit).stderr
    assert "y.npy': File too large" in stderr and "--resume" in stderr
    assert 0 < len(lines(job.run("--resume"))) < 20
    assert contents(job.out) == job.uninterrupted()


def test_a_job_that_dies_while_its_files_move_is_resumed(job):
    job.run()
    job.unfinished.mkdir()
    for name in ("y.npy", "heft-job.json"):
        shutil.move(job.out / name, job.unfinished)
    assert job.run("--resume").stdout == ""
    assert contents(job.out) == job.uninterrupted()


def test_a_resumed_job_keeps_its_split(job):
    job.flags += ["--offload", "on"]
    job.stop(signal.SIGTERM)
    trace = job.out.with_name("trace.json")
    job.run("--resume", "--offload", "off", "--trace", trace)
    assert "pipeline/image/" in trace.read_text()
    assert contents(job.out) == job.uninterrupted()


def test_another_job_leaves_an_unfinished_one_alone(job, echo):
    def refusal(*flags, **options):
        return job.run(*flags, status=1, **options).stderr

    def start_a_second():
        assert "another job is writing" in refusal("--resume")

    job.stop(signal.SIGTERM, start_a_second)
    before = contents(job.out)
    other = echo(("n", 3, "h", "w"), op="Neg", name="other.onnx")
    assert "go on with --resume" in refusal()
    assert "another model" in refusal("--resume", model=other)
    assert "--batch '2', not '3'" in refusal("--resume", "--batch", 3)
    assert "--preprocess 'decode, rescale, random" in refusal("--resume", "--preprocess", "rescale")
    first = shutil.move(job.folder / "000.png", job.out.parent)
    assert "do not begin with those" in refusal("--resume")
    shutil.move(first, job.folder)
    assert contents(job.out) == before

    record = job.unfinished / "heft-job.json"
    for change, message in [({"version": 2}, "version 2"), ({"rows": "many"}, "damaged")]:
        record.write_text(json.dumps(json.loads(before["heft-unfinished/heft-job.json"]) | change))
        assert message in refusal("--resume")
    record.write_bytes(before["heft-unfinished/heft-job.json"])
    os.truncate(job.unfinished / "y.npy", 400)
    assert "shorter than the job left it" in refusal("--resume")


def test_a_job_keeps_its_labels(job, save):
    nodes = [node("GlobalAveragePool", ["x"], ["y"])]
    save(make_model(nodes, {"x": (np.float32, ["n", 3, "h", "w"])}))
    save(b"red\ngreen\nblue\n", "labels.txt")
    job.stop(signal.SIGTERM)
    before = contents(job.out)
    assert (
        "other labels" in job.run("--resume", "--labels", save(b"r\ng\nb", "rgb"), status=1).stderr
    )
    assert "--top '5', not '1'" in job.run("--resume", "--top", 1, status=1).stderr
    assert contents(job.out) == before


@pytest.mark.parametrize(("first", "second"), [(["--top", "5"], []), ([], ["--top", "5"])])
def test_a_job_goes_on_with_classes_or_without_as_it_began(job, save, first, second):
    save(
        make_model(
            [node("GlobalAveragePool", ["x"], ["y"])], {"x": (np.float32, ["n", 3, "h", "w"])}
        )
    )
    usual = job.flags
    job.flags = usual + first
    whole = job.uninterrupted()
    job.stop(signal.SIGTERM)
    job.flags = usual + second
    job.run("--resume")
    assert contents(job.out) == whole
    assert (b'"top"' in whole["results.jsonl"]) == bool(first)


def test_resuming_with_nothing_to_resume(job):
    assert "starts afresh" in job.run("--resume").stderr
    assert "20 of 20 pictures are done already" in job.run("--resume").stderr
    assert "--batch '2'" in job.run("--resume", "--batch", 3, status=1).stderr
    assert contents(job.out) == job.uninterrupted()
    assert "-o" in job.command("run", job.model, job.folder, "--resume", status=2).stderr


def test_an_earlier_jobs_shapes_do_not_outlast_its_values(job):
    job.run()
    job.run("--preprocess", "resize(4x4), rescale")
    assert np.load(job.out / "y.npy").shape == (18, 3, 4, 4)
    assert "y.shapes.npy" not in contents(job.out)


def test_a_job_that_version_1_left_unfinished_is_resumed(command, out):
    shutil.copytree(ROOT / "tests/data/job/version1", out / "heft-unfinished")
    names = "".join(f"{path.name}\n" for path in sorted(DEMO.glob("pictures/*")))
    arguments = ["run", DEMO / "model.onnx", "--files-from", "-", "--json"]
    options = {"input": names, "cwd": DEMO / "pictures"}
    refusal = command(*arguments, "-o", out, "--resume", status=1, **options).stderr
    arguments += shlex.split(re.search("began with (--preprocess '.*?')", refusal)[1])
    assert len(lines(command(*arguments, "-o", out, "--resume", **options))) == 3

    answers = map(json.loads, (out / "results.jsonl").read_text().splitlines())
    assert [f"{answer['top'][0]['label']}.png" for answer in answers] == names.split()
    assert np.load(out / "logits.npy").argmax(1).tolist() == list(range(5))


def test_a_list_of_the_users_is_not_replaced(job):
    job.out.mkdir()
    (job.out / "files.txt").write_text("mine")
    assert "would be replaced" in job.run(status=1).stderr
    assert contents(job.out) == {"files.txt": b"mine"}
