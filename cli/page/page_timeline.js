// The predicted and the measured run, on one axis.

const MOST_ZOOM = 1024;
const TICK_PIXELS = 110;
let zoom = 1;
let axisUs = 0;

// Gives each bar the first lane that is free. A GPU's clock may overlap neighbours by a hair.
function packLanes(bars) {
  const lanes = [];
  for (const bar of bars.sort((a, b) => a.start - b.start)) {
    const free = lanes.find((lane) => lane.at(-1).finish <= bar.start + 0.01);
    if (free) free.push(bar);
    else lanes.push([bar]);
  }
  return lanes;
}

// The host comes first, and each device's copies after its other steps.
function lanesByDevice(bars) {
  const groups = new Map([["cpu", []]]);
  for (const bar of bars) {
    const name = bar.step.op === "Copy" ? `${bar.step.device} copies` : bar.step.device;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(bar);
  }
  const [host, ...others] = groups.keys();
  return [host, ...others.sort()].flatMap((name) =>
    packLanes(groups.get(name)).map((lane, index, all) => ({
      name: all.length > 1 ? `${name}, lane ${index + 1}` : name,
      bars: lane,
    })),
  );
}

function drawBar({ step, start, finish, critical }) {
  const bar = make(`div.bar.${step.hue}`, make("span", step.op));
  bar.classList.toggle("critical", Boolean(critical));
  bar.dataset.step = step.index;
  bar.style.left = percent(start, axisUs);
  bar.style.width = percent(finish - start, axisUs);
  bar.title = `${step.index + 1} ${step.op}, ${timeText(finish - start)}\n${step.nodes.join(", ")}`;
  return bar;
}

function drawRun(title, bars, endUs) {
  byId("lane-names").append(make("div.axis", title));
  byId("lanes").append(make("div.axis"));
  for (const lane of lanesByDevice(bars)) {
    const end = make("div.end");
    end.style.left = percent(endUs, axisUs);
    byId("lane-names").append(make("div", lane.name));
    byId("lanes").append(make("div", end, lane.bars.map(drawBar)));
  }
}

function roundInterval(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((interval) => interval >= least);
}

// Only those in view, since there are thousands when zoomed in.
function drawTicks() {
  const { scrollLeft, clientWidth } = byId("viewport");
  const usPerPixel = axisUs / (clientWidth * zoom);
  if (!(usPerPixel > 0 && Number.isFinite(usPerPixel))) return;
  const interval = roundInterval(TICK_PIXELS * usPerPixel);
  const [unit, unitUs] = axisUs < 1e3 ? ["µs", 1] : axisUs < 1e6 ? ["ms", 1e3] : ["s", 1e6];
  const first = Math.floor((scrollLeft * usPerPixel) / interval);
  const last = ((scrollLeft + clientWidth) * usPerPixel) / interval;
  for (const axis of byId("lanes").querySelectorAll(".axis")) {
    axis.replaceChildren();
    for (let i = first; i < last; i++) {
      const tick = make("span.tick", `${Number(((i * interval) / unitUs).toPrecision(9))} ${unit}`);
      tick.style.left = percent(i * interval, axisUs);
      axis.append(tick);
    }
  }
}

// Keeps the chosen step where it is, or else the middle of the view.
function zoomTo(wanted) {
  const viewport = byId("viewport");
  const chosen = viewport.querySelector(".chosen");
  let anchor = chosen ? chosen.offsetLeft + chosen.offsetWidth / 2 - viewport.scrollLeft : -1;
  if (anchor < 0 || anchor > viewport.clientWidth) anchor = viewport.clientWidth / 2;
  const place = (viewport.scrollLeft + anchor) / zoom;
  zoom = Math.min(Math.max(wanted, 1), MOST_ZOOM);
  byId("lanes").style.width = percent(zoom, 1);
  viewport.scrollLeft = place * zoom - anchor;
  drawTicks();
}

function drawLegend(plan) {
  const entries = new Map(plan.operators.map(({ op, hue }) => [hue, op]));
  if (entries.delete("hue-other")) entries.set("hue-other", "other operators");
  const path = plan.steps.every((step) => step.critical)
    ? "critical path: every step, since none overlap"
    : "critical path: each step on it waits for the one before";
  entries.set("critical", path);
  fill(byId("legend"), [...entries].map(([hue, text]) => make("li", swatch(hue), text)));
  const traced = `Measured here is one run with tracing, which took ${timeText(plan.spans_us)}.`;
  byId("legend").append(make("li.quiet", traced));
}

function drawTimeline(plan) {
  const predicted = plan.steps
    .filter((step) => step.finish_us > step.start_us)
    .map((step) => {
      return { step, start: step.start_us, finish: step.finish_us, critical: step.critical };
    });
  const measured = plan.spans.map(([i, start, finish]) => ({ step: plan.steps[i], start, finish }));
  axisUs = Math.max(plan.predicted_us, plan.spans_us);
  byId("lane-names").replaceChildren();
  byId("lanes").replaceChildren();
  drawRun("Predicted", predicted, plan.predicted_us);
  drawRun("Measured", measured, plan.spans_us);
  drawLegend(plan);
  zoomTo(1);
}

function showInTimeline(index) {
  const viewport = byId("viewport");
  const [bar] = markChosen(viewport, index);
  if (!bar) return;
  const left = bar.offsetLeft - viewport.scrollLeft;
  if (left + bar.offsetWidth < 0 || left > viewport.clientWidth)
    viewport.scrollLeft = bar.offsetLeft - viewport.clientWidth / 2;
}

function listenToTimeline(moveBy) {
  const actions = {
    ArrowLeft: () => moveBy(-1),
    ArrowRight: () => moveBy(1),
    Home: () => moveBy(-Infinity),
    End: () => moveBy(Infinity),
    "+": () => zoomTo(zoom * 2),
    "=": () => zoomTo(zoom * 2),
    "-": () => zoomTo(zoom / 2),
  };
  byId("viewport").addEventListener("keydown", (event) => {
    if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
  byId("zoom-in").addEventListener("click", actions["+"]);
  byId("zoom-out").addEventListener("click", actions["-"]);
  byId("zoom-fit").addEventListener("click", () => zoomTo(1));
  byId("viewport").addEventListener("scroll", drawTicks);
  window.addEventListener("resize", drawTicks);
}
