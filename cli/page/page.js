// Puts the page together. Each sample is explain's JSON, with what page_measure.c adds.

const HUE_COUNT = 5;
const FIXED_HUES = new Map([["Copy", "hue-copy"], ["Reorder", "hue-reorder"]]);

const data = JSON.parse(byId("data").textContent);
let shownPlan;
let chosenIndex = 0;

// The slowest first. Those have colours of their own.
function totalOperators(steps) {
  const totals = new Map();
  for (const { op, predicted, measured } of steps) {
    if (!totals.has(op)) totals.set(op, { op, steps: 0, predicted: 0, measured: 0 });
    const total = totals.get(op);
    total.steps++;
    total.predicted += predicted;
    total.measured += measured ?? 0;
  }
  const operators = [...totals.values()].sort((a, b) => b.measured - a.measured);
  let hues = 0;
  for (const each of operators) {
    const deservesHue = hues < HUE_COUNT && each.measured > 0;
    each.hue = FIXED_HUES.get(each.op) ?? (deservesHue ? `hue-${hues++}` : "hue-other");
  }
  return operators;
}

// From the cost graph, whose tasks are named "TYPE NODE".
function timesByProcessor(step, costs) {
  const isOwn = (task) => step.nodes.includes(task.name.slice(task.name.indexOf(" ") + 1));
  const tasks = costs && !step.reason ? costs.tasks.filter(isOwn) : [];
  const timeOn = (index) => sum(tasks, (task) => task.costs[index] ?? Infinity);
  const times = (costs?.processors ?? []).map(({ name }, index) => ({ name, us: timeOn(index) }));
  return tasks.length > 0 ? times.slice(0, costs.memories.length) : [];
}

function preparePlan(plan) {
  plan.steps.forEach((step, index) => {
    step.index = index;
    step.expected = step.in_plan_us ?? step.us;
    step.predicted = step.expected * (step.calls ?? 1);
    step.venues = timesByProcessor(step, plan.costs);
    step.measured = step.calls && step.measured_us * step.calls;
  });
  plan.operators = totalOperators(plan.steps);
  const hues = new Map(plan.operators.map(({ op, hue }) => [op, hue]));
  for (const step of plan.steps) step.hue = hues.get(step.op);
}

function drawFigures(plan) {
  const copies = plan.steps.filter((step) => step.op === "Copy");
  const copied = bytesText(sum(copies, (step) => step.bytes * (step.calls ?? 1)));
  const copying = timeText(sum(copies, (step) => step.measured ?? 0));
  const ratio = ratioText(ratioOf(plan.predicted_us, plan.measured_us));
  const devices = [...new Set(plan.steps.map((step) => step.device))].sort();
  const figures = [
    ["Predicted", timeText(plan.predicted_us), `${plan.executor} executor`],
    ["Measured", timeText(plan.measured_us), `median of ${plan.runs} runs`],
    ["Ratio", ratio || "none", "to the prediction"],
    ["Steps", String(plan.steps.length), devices.join(", ")],
    ["Copies", String(copies.length), copies.length > 0 && `${copied} in ${copying}`],
    ["Memory", bytesText(plan.arena_bytes), "to work in"],
  ];
  const draw = ([name, figure, remark]) =>
    make("div", make("dt", name), make("dd.figure", figure), make("dd.quiet", remark));
  fill(byId("figures"), figures.map(draw));
}

// What may set the prediction apart from the measurement.
function drawRemarks(plan) {
  const estimated = plan.steps.filter((step) => step.us > 0 && step.source === "estimated").length;
  const repeatsUs = sum(plan.steps, (step) => step.predicted - step.expected);
  const remarks = [
    estimated > 0 &&
      `The prediction is an estimate for ${count(estimated, "step")}. See "heft tune".`,
    repeatsUs > 0 &&
      "The prediction counts a loop's body once. " +
        `With every pass, it is about ${timeText(plan.predicted_us + repeatsUs)}.`,
    plan.spans_left_out > 0 &&
      `The traced run leaves out ${count(plan.spans_left_out, "call")}: ` +
        "late ones of a long loop, or those of its plans for other shapes.",
    data.samples.length > 1 &&
      "Samples of similar sizes share a plan, whose predictions are for the first of them.",
  ];
  fill(byId("remarks"), remarks.filter(Boolean).map((text) => make("li", text)));
}

function chooseStep(index) {
  chosenIndex = Math.max(0, Math.min(index, shownPlan.steps.length - 1));
  showInTimeline(chosenIndex);
  showInTables(chosenIndex);
  drawDetails(shownPlan.steps[chosenIndex]);
}

function showPlan(plan) {
  shownPlan = plan;
  drawFigures(plan);
  drawRemarks(plan);
  drawTimeline(plan);
  drawSteps(plan);
  drawCopies(plan);
  drawOperators(plan);
  filterSteps(plan);
  const slowest = largest(plan.steps, (step) => step.measured ?? 0);
  chooseStep(plan.steps.findIndex((step) => step.measured === slowest));
}

function listen() {
  listenToTimeline((distance) => chooseStep(chosenIndex + distance));
  listenToTable(byId("steps"), chooseStep);
  listenToTable(byId("copies"), chooseStep);
  byId("filter").addEventListener("input", () => filterSteps(shownPlan));
  byId("sample").addEventListener("change", ({ target }) => {
    showPlan(data.samples[target.selectedIndex]);
  });
  document.addEventListener("click", ({ target }) => {
    const element = target.closest("[data-step]");
    if (element) chooseStep(Number(element.dataset.step));
  });
}

document.title = `${data.model} · heft explain`;
byId("model").textContent = data.model;
byId("machine").textContent = `${data.processor}, ${count(data.threads, "thread")}`;
byId("sample-choice").hidden = !data.samples[0].sample;
fill(byId("sample"), data.samples.map((plan) => make("option", plan.sample)));
data.samples.forEach(preparePlan);
listen();
showPlan(data.samples[0]);
