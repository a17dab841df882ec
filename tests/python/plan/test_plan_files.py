"""heft compile, and the option plan."""

import json
import os
import re
import resource
import signal
import time
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest

import heft
from helpers import ROOT, assert_close, make_model, node, noise, open_heft, run_onnxruntime
from plan_files import PlanFile

pytestmark = pytest.mark.filterwarnings("error")

DATA = ROOT / "tests/data"
UNUSUAL = "--force=node:first=conv_winograd2"


def network(seed=0):
    """The first filter stays in the file. A pass makes the second, by scaling it."""
    nodes = [
        node("Conv", ["x", "w"], ["a"], "first", pads=[1, 1, 1, 1]),
        node("Conv", ["a", "v"], ["b"], "second"),
        node("Mul", ["b", "scale"], ["y"], "scale"),
    ]
    weights = {"w": noise(16, 16, 3, 3, seed=seed), "v": noise(80, 16, 1, 1)}
    weights["scale"] = noise(80, 1, 1)
    return make_model(nodes, {"x": (np.float32, [1, 16, "side", "side"])}, initializers=weights)


def feed(side=8):
    return {"x": noise(1, 16, side, side)}


@pytest.fixture
def model(save):
    return save(network())


@pytest.fixture
def compile_plan(command, tmp_path):
    def run(model, *flags, name="model.plan"):
        command("compile", model, "-o", tmp_path / name, *flags)
        return tmp_path / name

    return run


@pytest.fixture
def plan(compile_plan, model):
    return compile_plan(model, "--dim=side=8", UNUSUAL)


def planned(session, feeds):
    """The steps that follow the plan file, by their first nodes."""
    steps = session.explain(feeds)["steps"]
    return {s["nodes"][0]: s for s in steps if s.get("note") == "from the plan file"}


def check(model, plan, feeds=None, **options):
    feeds = feeds or feed()
    session = open_heft(model, plan=plan, **options)
    assert_close(session.run(None, feeds), run_onnxruntime(model, feeds))
    return planned(session, feeds)


def check_refused(model, plan, reason, **options):
    with pytest.warns(Warning, match=reason) as caught:
        steps = check(model, plan, **options)
    assert len(caught) == 1
    with pytest.raises(heft.Error, match=f"strict is on.*{reason}"):
        check(model, plan, strict=True, **options)
    return steps


def edit(plan, change, **versions):
    contents = PlanFile.read(plan)
    change(contents)
    contents.write(plan, **versions)


def settle():
    """Until then, heft does not trust a new file's time to show a change."""
    time.sleep(0.06)


# ---- Plans that fit ----


@pytest.mark.parametrize("options", [{}, {"mmap": False}, {"tune": "off"}])
def test_a_plan_gives_its_choices_and_the_same_bits(model, plan, options):
    assert check(model, plan, strict=True, **options)["first"]["kernel"] == "conv_winograd2"
    alone = open_heft(model, force=UNUSUAL.removeprefix("--force=")).run(None, feed())
    np.testing.assert_array_equal(open_heft(model, plan=plan, **options).run(None, feed()), alone)


@pytest.mark.parametrize("place", ["in file 0", "with checksum"])
def test_the_weights_come_from_the_plan(model, plan, place):
    def blank(contents):
        contents.packings["items"] = [i for i in contents.packings["items"] if place in i["name"]]
        contents.blank_weights()

    edit(plan, blank)
    (result,) = open_heft(model, plan=plan).run(None, feed())
    assert not result.any()


@pytest.mark.parametrize("compiled", [False, True])
def test_a_mapped_models_pages_do_not_stay_in_memory(compile_plan, save, compiled):
    feeds = {"x": noise(1, 1024)}
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    model = save(make_model(nodes, feeds, initializers={"w": noise(1024, 2048)}))
    session = open_heft(model, plan=compile_plan(model) if compiled else "none", mmap=True)
    session.run(None, feeds)
    mappings = Path("/proc/self/smaps").read_text()
    resident_kib = int(re.search(rf"{re.escape(str(model))}\n.*?Rss: +(\d+)", mappings, re.S)[1])
    assert resident_kib * 1024 < model.stat().st_size / 2


def test_the_environment_and_the_command_take_a_plan(command, model, plan):
    flags = ["explain", model, "--dim=side=8"]
    assert "from the plan file" in command(*flags, "--plan", plan).stdout
    assert "from the plan file" in command(*flags, env=os.environ | {"HEFT_PLAN": plan}).stdout


def test_a_plan_serves_a_copy_of_the_model_and_its_bytes(model, plan, save):
    assert check(save(model.read_bytes(), "copy é.onnx"), plan, strict=True)
    assert check(network(), plan, strict=True)


def test_a_range_is_covered_and_other_shapes_still_work(command, model, tmp_path):
    plan = tmp_path / "range.plan"
    report = json.loads(command("compile", model, "-o", plan, "--dim=side=4..16", "--json").stdout)
    assert (report["plans"], report["file_bytes"]) == (3, plan.stat().st_size)
    for side in (4, 7, 8, 13, 16):
        assert check(model, plan, feed(side), strict=True).keys() == {"first", "second"}
    assert not check(model, plan, feed(40))


def test_more_plans_than_a_segment_keeps(compile_plan, save):
    inputs = {"a": (np.float32, ["m", 1]), "b": (np.float32, ["n"])}
    model = save(make_model([node("Add", ["a", "b"], ["y"], "add")], inputs))
    plan = compile_plan(model, "--dim=m=1..256", "--dim=n=1..256")
    assert len(PlanFile.read(plan).choices["plans"]) == 25
    assert check(model, plan, {"a": noise(1, 1), "b": noise(1)})


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("detections_dynamo", []),
        ("lstm_torchscript", []),
        ("transformer_dynamo", ["--shape=tokens=1x9", "--shape=mask=1x9"]),
    ],
)
def test_exported_models_give_the_same_files(command, compile_plan, name, sizes):
    model = DATA / "exporters" / f"{name}.onnx"
    plan = compile_plan(model, *sizes)
    again = compile_plan(model, *sizes, "--plan", plan, "--strict=on", name="again.plan")
    before, after = PlanFile.read(plan), PlanFile.read(again)
    assert before == after and before.choices["plans"]
    command("verify", model, *sizes, "--plan", plan, "--strict=on")


def test_nodes_may_share_a_name_that_is_not_text(compile_plan, save):
    weights = {"w": noise(16, 16, 3, 3), "v": noise(16, 16, 1, 1)}
    nodes = [node("Conv", ["x", "w"], ["a"], "same"), node("Conv", ["a", "v"], ["y"], "same")]
    text = make_model(nodes, feed(), initializers=weights).SerializeToString()
    model = save(text.replace(b"same", b"s\xffme"))
    plan = compile_plan(model, "--prefer=conv_winograd2,conv_direct")
    steps = open_heft(model, plan=plan, strict=True).explain(feed())["steps"]
    assert [s["kernel"] for s in steps if s["op"] == "Conv"] == ["conv_winograd2", "conv_direct"]


def test_a_placement_is_kept(compile_plan, model):
    flags = ["--dim=side=8", "--devices=cpu,opencl", "--place=node:first=cpu;node:second=opencl"]
    steps = check(model, compile_plan(model, *flags), devices="cpu,opencl")
    assert steps["first"]["device"] == "cpu" and steps["second"]["device"].startswith("opencl")


def test_knobs_are_kept_and_those_that_have_gone_are_left_to_the_kernel(model, plan):
    rivals = check(model, plan)["second"]["candidates"]
    tuned = next(r for r in rivals if r["engine"] == "simd" and "tuning" in r and "us" in r)
    for tuning, expected in ((tuned["tuning"], tuned["tuning"]), ("gone=3", None)):
        contents = PlanFile.read(plan)
        contents.choices["plans"][0]["steps"][1] |= {"kernel": tuned["kernel"], "tuning": tuning}
        contents.write(plan)
        step = check(model, plan)["second"]
        assert (step["kernel"], step.get("tuning")) == (tuned["kernel"], expected)


@pytest.mark.parametrize(
    "change", [{"kernel": "gone"}, {"kernel": "conv_narrow"}, {"node": "gone"}]
)
def test_a_choice_that_cannot_be_followed_is_made_afresh(model, plan, change):
    edit(plan, lambda contents: contents.choices["plans"][0]["steps"][0].update(change))
    assert check(model, plan).keys() == {"second"}


@pytest.mark.parametrize("rule", [{"deny": "*winograd*"}, {"prefer": "node:first=conv_direct"}])
def test_rules_come_before_the_plan(model, plan, rule):
    assert check(model, plan, **rule).keys() == {"second"}


def test_tuning_replaces_the_choices(model, plan):
    session = open_heft(model, plan=plan)
    session.tune(feed())
    assert not planned(session, feed())


def test_the_choices_of_version_1_always_load(compile_plan, tmp_path):
    model, plan = DATA / "plan/model.onnx", tmp_path / "version1.plan"
    options = {"isa": "generic", "threads": 1}
    contents = PlanFile.read(DATA / "plan/version1.plan")
    here = PlanFile.read(compile_plan(model, "--isa=generic"))
    contents.choices["machine"] = here.choices["machine"]
    contents.write(plan)
    feeds = {"x": noise(1, 8, 6, 6)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Its choices are kept")
        steps = check(model, plan, feeds, strict=True, **options)
        assert open_heft(model, plan=plan, **options).explain(feeds)["executor"] == "dataflow"
    assert (steps["first"]["kernel"], steps["second"]["engine"]) == ("conv_winograd2", "reference")


# ---- Plans that do not ----


@pytest.mark.parametrize("settled", [False, True])
def test_other_weights_of_the_same_size_and_date_are_noticed(compile_plan, model, settled):
    if settled:
        settle()
    plan = compile_plan(model, "--dim=side=8")
    assert not settled or PlanFile.read(plan).choices["model"][0]["stamp"]
    before = model.stat()
    model.write_bytes(network(seed=1).SerializeToString())
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (model.stat().st_size, model.stat().st_ino) == (before.st_size, before.st_ino)
    settle()
    assert not check_refused(model, plan, "another model")


def test_changed_external_data_is_noticed(compile_plan, tmp_path):
    model, data = tmp_path / "outer.onnx", tmp_path / "data"
    onnx.save(network(), model, save_as_external_data=True, location="data")
    settle()
    plan = compile_plan(model, "--dim=side=8")
    assert check(model, plan, strict=True)
    (2 * np.fromfile(data, np.float32)).tofile(data)
    assert not check_refused(model, plan, "external data differs")


def test_an_untouched_model_is_not_hashed(compile_plan, model):
    settle()
    plan = compile_plan(model, "--dim=side=8")
    edit(plan, lambda contents: contents.choices["model"][0].update(checksum="wrong"))
    assert check(model, plan, strict=True)
    model.touch()
    check_refused(model, plan, "another model")


def test_a_constant_that_passes_now_make_differently_is_not_matched(
    model, plan, compile_plan, save
):
    other = network()
    other.graph.initializer[2].CopyFrom(onnx.numpy_helper.from_array(noise(80, 1, 1) * 2, "scale"))
    other = save(other, "other.onnx")
    files = PlanFile.read(compile_plan(other, name="other.plan")).choices["model"]
    edit(plan, lambda contents: contents.choices.update(model=files))
    assert check(other, plan, strict=True)


def test_another_machine_is_noticed(model, plan):
    assert not check_refused(model, plan, "another machine, with isa", isa="generic")
    edit(plan, lambda contents: contents.choices["machine"].update(hardware="Z80"))
    assert not check_refused(model, plan, "another machine, with hardware 'Z80'")


def test_a_missing_engine_is_noticed(model, plan):
    edit(plan, lambda contents: contents.choices["plans"][0]["steps"][0].update(engine="abacus"))
    assert not check_refused(model, plan, "engine 'abacus'")


def test_other_options_are_noticed(compile_plan, model):
    plan = compile_plan(model, "--dim=side=8", "--threads=3")
    assert not check_refused(model, plan, "threads '3' and not '1'", threads=1)


@pytest.mark.parametrize("stale", ["format", "release", "section"])
def test_stale_weights_are_packed_again_and_the_choices_kept(model, plan, stale):
    contents = PlanFile.read(plan)
    contents.blank_weights()
    for item in contents.packings["items"]:
        item["version"] += stale == "format"
    contents.packings["release"] += "0" * (stale == "release")
    contents.write(plan, packings_version=1 + (stale == "section"))
    with pytest.warns(Warning, match="Its choices are kept"):
        assert check(model, plan, strict=True)["first"]["kernel"] == "conv_winograd2"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[:5], "truncated"),
        (lambda data: data[:200], "truncated"),
        (lambda data: data[:-100], "truncated"),
        (lambda data: b"\x08\x08" + data, "not a plan file"),
        (lambda data: data.replace(b"\n", b"\r\n"), "line ends"),
        (lambda data: data.replace(b"plan 1", b"plan 2", 1), "it has version 2"),
        (lambda data: data.replace(b"choices 1", b"choices 2", 1), "choices have version 2"),
        (lambda data: data.replace(b"winograd2", b"winograd4", 1), "damaged, in its choices"),
        (lambda data: data.replace(b"offset", b"offzet", 1), "damaged, in its packings"),
        (lambda data: data[:-100] + bytes(100), "damaged, in its weights"),
    ],
)
def test_a_spoilt_file_is_explained(model, plan, spoil, reason):
    plan.write_bytes(spoil(plan.read_bytes()))
    check_refused(model, plan, reason)


def test_a_missing_file_or_a_folder_is_explained(model, tmp_path):
    check_refused(model, tmp_path / "absent", "No such file")
    check_refused(model, tmp_path, "Is a directory")


def test_no_changed_byte_or_cut_gives_a_wrong_answer(model, plan):
    warnings.filterwarnings("ignore", "the plan")  # until the end of this test
    sound, expected = plan.read_bytes(), run_onnxruntime(model, feed())
    random = np.random.default_rng(0)
    for place in [
        *range(70),
        *random.integers(2500, size=60),
        *random.integers(len(sound), size=30),
    ]:
        changed = bytearray(sound)
        changed[place] ^= 1 << random.integers(8)
        for spoilt in (changed, sound[:place]):
            plan.unlink()
            plan.write_bytes(spoilt)
            assert_close(open_heft(model, plan=plan).run(None, feed()), expected)


# ---- Writing ----


def test_compile_needs_a_file_that_is_not_the_model(command, model):
    before = model.read_bytes()
    assert "-o FILE" in command("compile", model, status=2).stderr
    assert "a file of the model" in command("compile", model, "-o", model, status=2).stderr
    assert model.read_bytes() == before


def test_a_failed_write_leaves_the_old_plan_and_nothing_else(command, model, plan):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    before = plan.read_bytes()
    result = command("compile", model, "-o", plan, status=1, preexec_fn=limit_files)
    assert "cannot write" in result.stderr and "too large" in result.stderr
    assert plan.read_bytes() == before and set(plan.parent.iterdir()) == {model, plan}


def test_a_plan_may_be_replaced_while_it_is_in_use(compile_plan, model, plan):
    session = open_heft(model, plan=plan)
    compile_plan(model, "--dim=side=30")
    assert_close(session.run(None, feed()), run_onnxruntime(model, feed()))
