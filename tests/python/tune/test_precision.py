"""The options precision and tolerance. Which layers gain depends on the machine, so tests that need
particular ones write them into the store."""

import json
import re
import struct

import numpy as np
import pytest
from PIL import Image

import heft
import patterns as p
from helpers import HAS_BF16, noise, open_heft, relative_error
from plan_files import xxh3

# Checks of a tolerance finish whatever the budget, and this one leaves no time for kernels.
QUICK = {"tune_budget": 1e-9}


def network(seed=0, batch=1):
    g = p.Builder(seed)
    x = g.Relu(g.Conv("x", g.noise(32, 3, 3, 3) / 5, g.noise(32)))
    x = g.Relu(g.Conv(x, g.noise(128, 32, 1, 1) / 6))
    y = g.MatMul(
        g.Transpose(g.Reshape(x, [batch, 128, -1]), perm=[0, 2, 1]), g.noise(128, 128) / 11
    )
    return g.model({"x": (np.float32, [batch, 3, 12, 12])}, [y])


def feeds(first, count):
    return [{"x": noise(1, 3, 12, 12, seed=seed)} for seed in range(first, first + count)]


def precisions(session):
    steps = session.explain(feeds(0, 1)[0])["steps"]
    return [step.get("precision") for step in steps if step["op"] in ("Conv", "MatMul")]


def worst_error(session, model):
    exact = open_heft(model)
    return max(relative_error(session.run(None, f), exact.run(None, f)) for f in feeds(100, 20))


def rewrite(command, store, change):
    text = store.with_suffix(".tsv")
    text.write_text(change(command("cache", "export", "--cache", store).stdout))
    command("cache", "import", text, "--cache", store)


def store_int8(command, model, options):
    """Has the store say that this tolerance allows every layer in int8."""

    def digest(name):
        added = xxh3(name.encode(), len(name), 0)
        both = struct.pack("<4Q", 0, 0, added.low, added.high)
        return f"{xxh3(both, len(both), 0).low:016x}"

    open_heft(model, **options, **QUICK).tune(feeds(0, 3))
    names = [each.name for each in network().graph.node if each.op_type in ("Conv", "MatMul")]
    layers = "".join(f"{digest(name)}=int8," for name in names)
    rewrite(
        command, options["cache"], lambda rows: re.sub(r"\tlayers .*", f"\tlayers {layers}", rows)
    )


@pytest.fixture
def lowered(command, save, tmp_path):
    """A model, and a store in which a tolerance of 0.05 has every layer in int8, with all of
    those kernels measured, and made to seem instant."""
    model, store = save(network()), tmp_path / "store.db"
    options = {"cache": store, "tolerance": 0.05}
    store_int8(command, model, options)
    assert open_heft(model, **options).tune(feeds(0, 3))["tolerance"]["reused"]
    instant, count = re.subn(
        r"(_narrow\t(?:[^\t]*\t){3})\d+",
        r"\g<1>1",
        command("cache", "export", "--cache", store).stdout,
    )
    assert count > 0
    # And as though they had been measured on nodes that allow no lower precision.
    rewrite(command, store, lambda _: instant + instant.split("\n", 1)[1].replace(" in int8", ""))
    return model, options


def test_stored_layers_are_used(lowered):
    model, options = lowered
    session = open_heft(model, **options)
    assert precisions(session) == ["int8"] * 3
    assert 1e-4 < worst_error(session, model) < 0.05


@pytest.mark.parametrize("rule", [{}, {"prefer": "*_narrow"}])
def test_without_either_option_nothing_is_lowered_whatever_the_store_holds(lowered, rule):
    model, options = lowered
    session = open_heft(model, cache=options["cache"], **rule)
    assert precisions(session) == [None] * 3
    session.tune(feeds(0, 3))
    assert precisions(session) == [None] * 3
    assert worst_error(session, model) < 1e-5


def test_a_narrow_kernel_cannot_be_forced():
    with pytest.raises(heft.Error, match="no lower precision is allowed"):
        open_heft(network(), force="op:MatMul=matmul_narrow").run(None, feeds(0, 1)[0])


@pytest.mark.parametrize("other", ["weights", "tolerance", "devices"])
def test_layers_belong_to_what_they_were_checked_on(lowered, save, other):
    model, options = lowered
    if other == "weights":
        model = save(network(seed=1), "other.onnx")
    elif other == "tolerance":
        options = options | {"tolerance": 0.04}
    else:
        options = options | {"devices": "cpu,opencl", "place": "cpu"}
    with pytest.warns(match="has not been tuned for this tolerance"):
        assert precisions(open_heft(model, **options)) == [None] * 3
    with pytest.raises(heft.Error, match="has not been tuned for this tolerance"):
        precisions(open_heft(model, **options, strict=True))


def test_layers_go_into_a_plan_file(lowered, command, tmp_path):
    model, options = lowered
    plan = tmp_path / "model.plan"
    command("compile", model, "-o", plan, "--cache", options["cache"], "--tolerance", 0.05)
    session = open_heft(model, plan=plan, tolerance=0.05, cache="none", strict=True)
    assert precisions(session) == ["int8"] * 3
    with pytest.warns(match="precision 'within 0.05' and not 'model'"):
        assert precisions(open_heft(model, plan=plan)) == [None] * 3


def test_pruning_keeps_the_layers(lowered, command):
    model, options = lowered
    command("cache", "prune", "--cache", options["cache"])
    assert precisions(open_heft(model, **options)) == ["int8"] * 3


def test_stored_layers_that_fail_on_new_samples_are_chosen_again(lowered, command):
    model, options = lowered
    options = options | {"tolerance": 0.035}
    store_int8(command, model, options)
    samples = feeds(0, 3)
    assert open_heft(model, **options, **QUICK).tune(samples)["tolerance"]["reused"]
    samples[1]["x"][0, 0, 0, 0] = 40  # which coarsens the levels of the other pixels
    report = open_heft(model, **options, **QUICK).tune(samples)["tolerance"]
    assert not report["reused"]
    assert report["check_error"] <= 0.035


@pytest.mark.parametrize(("share", "kept"), [(0.45, True), (0.6, False)])
def test_the_typical_error_stays_below_half_of_the_tolerance(lowered, command, share, kept):
    model, options = lowered
    samples = feeds(0, 1) * 3
    lower, exact = (open_heft(model, **each).run(None, samples[0]) for each in (options, {}))
    options = options | {"tolerance": round(relative_error(lower, exact) / share, 4)}
    store_int8(command, model, options)
    assert open_heft(model, **options, **QUICK).tune(samples)["tolerance"]["reused"] == kept


@pytest.mark.parametrize("tolerance", [1e-7, 2e-3, 0.1])
def test_fresh_inputs_stay_within_the_tolerance(tolerance):
    session = open_heft(network(), tolerance=tolerance, cache="none")
    report = session.tune(feeds(0, 12))["tolerance"]
    assert max(report["calibration_error"], report["check_error"]) <= tolerance
    chosen = [layer["precision"] for layer in report["layers"]]
    assert chosen == [each or "model" for each in precisions(session)]
    if tolerance < 1e-6:
        assert chosen == ["model"] * 3
    assert worst_error(session, network()) <= max(tolerance, 1e-6)


def test_one_sample_is_refused():
    with pytest.raises(heft.Error, match="at least two samples of real input"):
        open_heft(network(), tolerance=0.01).tune(feeds(0, 1))


def test_the_command_never_calibrates_on_noise(command, save):
    arguments = ["tune", save(network()), "--tolerance", 0.01, "--cache", "none"]
    assert "needs real inputs" in command(*arguments, status=2).stderr


@pytest.mark.parametrize("kind", ["arrays", "pictures"])
def test_the_command_reports(command, save, tmp_path, kind):
    folder = tmp_path / "samples"
    folder.mkdir()
    for index, feed in enumerate(feeds(0, 4)):
        if kind == "arrays":
            np.save(folder / f"{index}.npy", feed["x"])
        else:
            pixels = (feed["x"][0].T * 40 + 128).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"{index}.png")
    source = ["--samples", folder] if kind == "arrays" else [folder, "--preprocess", "rescale"]
    arguments = ["tune", save(network()), *source, "--cache", "none"]
    text = command(*arguments, "--tolerance", "1e-7").stdout
    assert re.search(r"in float32 +3 layers\n +Conv0\n +Conv2\n +MatMul6\n", text)
    report = json.loads(command(*arguments, "--tolerance", 0.1, "--json").stdout)["tolerance"]
    assert report["check_error"] <= 0.1
    assert report["after_us"] <= report["before_us"]


@pytest.mark.parametrize(
    "options",
    [{"precision": "tf32"}, {"precision": "fp16"}, {"precision": "bf16", "isa": "generic"}],
)
def test_a_precision_that_the_hardware_lacks_is_reported(options):
    message = f"precision is {options['precision']}, which cpu .* lacks"
    with pytest.warns(match=message):
        assert precisions(open_heft(network(), devices="cpu", **options)) == [None] * 3
    with pytest.raises(heft.Error, match=message):
        open_heft(network(), devices="cpu", strict=True, **options)


@pytest.mark.skipif(not HAS_BF16, reason="the processor has no bf16")
def test_bf16():
    session = open_heft(network(), precision="bf16", devices="cpu", prefer="*_bf16", deny="dnnl")
    # The first layer has an odd number of channels, and no stride.
    assert precisions(session) == [None, "bf16", "bf16"]
    assert 1e-4 < worst_error(session, network()) < 1e-2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "int8"}, "model, tf32, bf16 or fp16"),
        ({"tolerance": 1}, "between 0 and 1"),
        ({"tolerance": -0.1}, "between 0 and 1"),
        ({"precision": "bf16", "tolerance": 0.1}, "either precision or tolerance"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises((heft.Error, ValueError), match=message):
        open_heft(network(), **options)


def test_a_large_fixed_batch_gets_enough_pictures(command, save, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for index in range(64):
        Image.new("RGB", (12, 12), (index, 9, 99)).save(folder / f"{index}.png")
    arguments = [save(network(batch=32)), folder, "--cache", "none", "--tune-budget", 1e-9]
    arguments += ["--preprocess", "rescale"]
    assert "on the samples held out" in command("tune", *arguments, "--tolerance", 0.1).stdout
