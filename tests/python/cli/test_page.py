"""heft explain --html, in headless Chromium, and the timeline that it draws."""

import itertools
import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import numpy as np
import pytest

from helpers import make_graph, make_model, node, noise, open_heft
from on_device import GPU
from waiting import PATIENCE

SIX_DIGITS = 1e-5  # the precision of explain()

AWKWARD_NAMES = [
    "</script><script>document.title = 'ran'</script>",
    "<img src=x onerror=\"document.title = 'ran'\">",
    "<!--<script> \"double\" 'single' `back` \\ &amp; @SCRIPTS@ %s",
    "line\u2028paragraph\u2029 \u202e \U0001f600",
]

CHROMIUM = [
    "chromium",
    "--headless",
    "--no-sandbox",  # which cannot start in most containers
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--enable-logging=stderr",  # where a script's errors then appear
    "--window-size=1366,768",
    "--dump-dom",
]

PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const press = (element, key) =>
  element.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
document.body.dataset.seen = encodeURIComponent(JSON.stringify((() => { BODY })()));
</script>"""


@pytest.fixture
def explain(command, tmp_path):
    """Writes tmp_path/page.html, and gives the samples that it holds."""

    def run(model, *flags):
        command("explain", model, *flags, "--html", tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text()
        return json.loads(re.search('id="data">(.*?)</script>', page)[1])["samples"]

    return run


@pytest.fixture
def browse(tmp_path):
    """Opens the page, runs a function's body after its own script, and gives what that returns."""
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")

    def run(body):
        probed = tmp_path / "probed.html"
        probed.write_text((tmp_path / "page.html").read_text() + PROBE.replace("BODY", body))
        command = [*CHROMIUM, f"--user-data-dir={tmp_path / 'chromium'}", probed.as_uri()]
        env = os.environ | {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ["SYSTEM", "SESSION"]}
        result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=env)
        assert result.returncode == 0, result.stderr
        assert not [line for line in result.stderr.splitlines() if ":CONSOLE" in line]
        return json.loads(unquote(re.search('<body data-seen="(.*?)"', result.stdout)[1]))

    return run


def diamond(size=64, names=("left", "right", "further", "join")):
    """A branch of one product, beside one of two."""
    nodes = [
        node("MatMul", ["x", "u"], ["a"], names[0]),
        node("MatMul", ["x", "v"], ["b"], names[1]),
        node("MatMul", ["b", "w"], ["c"], names[2]),
        node("MatMul", ["a", "c"], ["y"], names[3]),
    ]
    weights = {name: noise(size, size, seed=seed) for seed, name in enumerate("uvw")}
    return make_model(nodes, {"x": noise(size, size)}, ["y"], weights)


def diamond_plan(**options):
    plan = open_heft(diamond(), **options).explain({"x": noise(64, 64)})
    assert max(step["finish_us"] for step in plan["steps"]) == pytest.approx(plan["predicted_us"])
    return plan, {step["nodes"][0]: step for step in plan["steps"]}


@pytest.mark.parametrize("executor", ["linear", "dataflow"])
def test_steps_in_turn_are_all_critical(executor):
    plan, steps = diamond_plan(executor=executor)
    in_order = sorted(steps.values(), key=lambda step: step["start_us"])
    ends = list(itertools.accumulate(step["us"] for step in in_order))
    assert [step["finish_us"] for step in in_order] == pytest.approx(ends, rel=SIX_DIGITS)
    assert plan["predicted_us"] == pytest.approx(ends[-1], rel=SIX_DIGITS)
    assert all(step["critical"] for step in in_order)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")
def test_the_longer_branch_is_critical():
    plan, steps = diamond_plan(executor="parallel", threads=2, force="reference")
    critical = [name for name, step in steps.items() if step["critical"]]
    assert critical == ["right", "further", "join"]
    assert steps["left"]["start_us"] < steps["right"]["finish_us"] <= steps["further"]["start_us"]
    assert steps["join"]["start_us"] >= steps["further"]["finish_us"] > steps["left"]["finish_us"]
    assert plan["predicted_us"] == pytest.approx(3 * steps["join"]["us"], abs=5)


@pytest.mark.parametrize("threads", [1, 2])
def test_branches_that_need_every_core_gain_nothing(threads):
    session = open_heft(diamond(256), executor="parallel", threads=threads)
    plan = session.explain({"x": noise(256, 256)})
    assert plan["predicted_us"] == pytest.approx(sum(step["us"] for step in plan["steps"]), abs=5)


def test_the_closing_line_names_the_executor(command, save):
    text = command("explain", save(diamond()), "--executor", "dataflow").stdout
    assert "under the dataflow executor" in text.splitlines()[-1]


def test_names_stay_text(explain, browse, save):
    model = diamond(names=AWKWARD_NAMES)
    model.graph.node.append(node("Softmax", ["y"], ["z"], "not-UTF8"))
    model.graph.output[0].name = "z"
    explain(save(model.SerializeToString().replace(b"not-UTF8", b"not\xff\xc0<b>"), "<i>.onnx"))
    seen = browse("""
        const details = all("#steps tbody tr").map((row) => {
          row.click();
          return texts("#details dd")[0];
        });
        return {details, table: texts("#steps .clipped"), title: document.title,
                strays: all("img, b, i, [src], [href]").length, scripts: all("script").length};""")
    escapes = {code: f"\\u{code:04x}" for code in (0x2028, 0x2029, 0x202E)}
    shown = [name.translate(escapes) for name in AWKWARD_NAMES]
    assert sorted(seen["table"]) == sorted(seen["details"]) == sorted([*shown, "not??<b>"])
    assert seen["title"] == "<i>.onnx · heft explain"
    assert (seen["strays"], seen["scripts"]) == (0, 3)


@pytest.mark.parametrize("executor", ["linear", "parallel"])
def test_a_model_on_two_devices(explain, browse, save, executor):
    model = diamond()
    model.graph.input[0].name = model.graph.node[0].input[0] = "<img src=x>"
    model.graph.node[1].input[0] = "<img src=x>"
    place = "node:left=opencl;node:right=cpu;node:further=cpu;node:join=cpu"
    flags = ["--devices", "cpu,opencl", "--place", place, "--deny", "clblast"]
    (plan,) = explain(save(model), *flags, "--executor", executor)
    steps = plan["steps"]
    assert plan["measured_us"] > 0 and all(step["measured_us"] > 0 for step in steps)
    assert sorted(index for index, _, _ in plan["spans"]) == list(range(len(steps)))
    spans = {steps[index]["nodes"][0]: (start, end) for index, start, end in plan["spans"]}
    assert 0 <= spans["right"][1] <= spans["further"][0] <= spans["join"][0] <= plan["spans_us"]

    seen = browse("""
        const row = all("#steps tbody tr").find((each) => each.textContent.includes("right"));
        row.click();
        return {lanes: texts("#lane-names div"), bars: all(".bar").length,
                critical: all(".bar.critical").map((bar) => Number(bar.dataset.step)),
                reasons: texts("#copies .wrapped"), copies: texts("#copies tbody tr"),
                details: texts("#details")[0], strays: all("img").length};""")
    lanes = [name for name, _ in itertools.groupby(lane.split(",")[0] for lane in seen["lanes"])]
    devices = ["cpu", GPU, f"{GPU} copies"]
    assert lanes == ["Predicted", *devices, "Measured", *devices]
    assert seen["bars"] == 2 * len(steps) and seen["strays"] == 0
    assert sorted(seen["critical"]) == [i for i, step in enumerate(steps) if step["critical"]]
    assert seen["reasons"] == [step["reason"] for step in steps if "reason" in step]
    assert len(seen["copies"]) == 2 and all("16.4 kB" in row for row in seen["copies"])
    (right,) = (step for step in steps if step["nodes"] == ["right"])
    assert right["candidates"] and "64\u00d764, 64\u00d764" in seen["details"]
    for rival in right["candidates"]:
        assert f"{rival['engine']}/{rival['kernel']}" in seen["details"]
        assert rival.get("rejected", "") in seen["details"]


def test_a_step_shows_its_time_on_each_device(explain, browse, save):
    explain(save(diamond()), "--devices", f"cpu,{GPU}", "--place", "node:join=cpu")
    left, join = browse(
        """return ["left", "join"].map((name) => {
            all("#steps tbody tr").findLast((row) => row.textContent.includes(name)).click();
            return texts(".venues span");
        });"""
    )
    assert left[::2] == ["cpu", GPU] and left[3].endswith("s")
    assert join[2:] == [GPU, "ruled out"]


def test_the_keyboard_chooses_zooms_sorts_and_filters(explain, browse, save):
    explain(save(diamond()))
    seen = browse("""
        const [viewport, lanes, filter] = ["viewport", "lanes", "filter"].map(byId);
        const chosen = [];
        for (const key of ["Home", "ArrowLeft", "ArrowRight", "End"]) {
          press(viewport, key);
          chosen.push(texts("#details h2")[0]);
        }
        press(viewport, "+");
        press(all("#steps tr[tabindex='0']")[0], "ArrowUp");
        chosen.push(texts("#details h2")[0]);
        const focused = document.activeElement.dataset.step;
        all("#steps th button").find((button) => button.textContent === "Nodes").click();
        const sorted = texts("#steps .clipped");
        filter.value = "matmul FURTH";
        filter.dispatchEvent(new Event("input"));
        return {chosen, focused, sorted, zoom: lanes.offsetWidth / viewport.clientWidth,
                left: texts("#steps tr:not([hidden]) .clipped")};""")
    assert seen["chosen"] == [f"Step {number}: MatMul" for number in [1, 1, 2, 4, 3]]
    assert seen["focused"] == "2" and seen["zoom"] == pytest.approx(2, abs=0.01)
    assert seen["sorted"] == ["further", "join", "left", "right"] and seen["left"] == ["further"]


def looping_model(passes):
    """Loop, then If, then NonZero, for any length."""
    vector = (np.float32, ["length"])
    body = make_graph(
        [node("Sin", ["carried"], ["next"], "again"), node("Identity", ["go"], ["on"])],
        {"i": np.array(0), "go": np.array(True), "carried": vector},
        {"on": np.array(True), "next": vector},
    )
    branches = {
        f"{name}_branch": make_graph([node(op, ["looped"], [name], name)], [], {name: vector})
        for name, op in [("then", "Tanh"), ("else", "Exp")]
    }
    nodes = [
        node("Loop", ["passes", "", "x"], ["looped"], "loop", body=body),
        node("ReduceMax", ["looped"], ["most"], "most", keepdims=0),
        node("Less", ["most", "two"], ["small"], "small"),
        node("If", ["small"], ["picked"], "if", **branches),
        node("NonZero", ["picked"], ["y"], "places"),
    ]
    return make_model(nodes, {"x": vector}, ["y"], {"passes": passes, "two": np.float32(2)})


def test_control_flow_over_several_samples(explain, browse, save):
    plans = explain(save(looping_model(5)), "--dim", "length=8..32")
    assert [plan["sample"] for plan in plans] == ["length=8", "length=16", "length=32"]
    for plan in plans:
        names = [step["nodes"][0] for step in plan["steps"]]
        assert names == ["loop", "again", "most", "small", "if", "then", "places"]
        assert [step.get("calls") for step in plan["steps"]] == [None, 5, 1, 1, None, 1, 1]
        assert [index for index, _, _ in plan["spans"]] == [1, 1, 1, 1, 1, 2, 3, 5, 6]
        for earlier, later in itertools.pairwise(plan["steps"]):
            assert later["start_us"] == pytest.approx(earlier["finish_us"])
        assert plan["steps"][-1]["finish_us"] == pytest.approx(plan["predicted_us"])

    seen = browse("""
        byId("sample").selectedIndex = 2;
        byId("sample").dispatchEvent(new Event("change"));
        const inputs = all("#steps tbody tr").map((row) => {
          row.click();
          return texts("#details dd")[2];
        });
        return {inputs, remarks: texts("#remarks")[0], text: texts("main")[0]};""")
    assert seen["inputs"][1] == "32" and "counts a loop's body once" in seen["remarks"]
    assert not re.search("NaN|undefined|Infinity", seen["text"])


def test_a_long_loop_is_cut_short(explain, save):
    (plan,) = explain(save(looping_model(25000)), "--dim", "length=4")
    assert (len(plan["spans"]), plan["spans_left_out"]) == (20000, 5004)


def test_a_model_with_nothing_to_compute(explain, browse, save):
    model = make_model([node("Relu", ["x"], ["y"])], {"x": noise(0)})
    assert explain(save(model))[0]["steps"] == []
    text = browse('return texts("main")[0];')
    assert "No value changes" in text and not re.search("NaN|undefined|Infinity", text)


def test_a_page_that_cannot_be_written(command, save, tmp_path):
    model = save(diamond())
    missing = tmp_path / "missing/page.html"
    error = command("explain", model, "--html", missing, status=1).stderr
    assert f"cannot write '{missing}': No such file or directory" in error
    assert "cannot write" in command("explain", model, "--html", tmp_path, status=1).stderr
    assert list(tmp_path.iterdir()) == [model]


def test_a_failed_run_leaves_the_old_page(command, save, tmp_path):
    page = save(b"old", "page.html")
    wrong = save(noise(3, 3))
    command("explain", save(diamond()), "-i", f"x={wrong}", "--html", page, status=1)
    assert page.read_text() == "old"
