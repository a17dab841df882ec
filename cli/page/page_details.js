// The panel about the chosen step.

const SOURCE_TEXTS = {
  forced: "forced by a rule",
  measured: "measured just now",
  cached: "from stored measurements",
  estimated: "estimated",
};

const sourceText = (candidate) => SOURCE_TEXTS[candidate.source] ?? candidate.source;
const costOf = (candidate) => candidate.us + (candidate.conversion_us ?? 0);

function describeCandidate(candidate, step, most) {
  const name = [kernelText(candidate), candidate.tuning].filter(Boolean).join(" ");
  const remarks = [
    candidate === step && "chosen",
    candidate.device && candidate.device !== step.device && `on ${candidate.device}`,
    sourceText(candidate),
    candidate.conversion_us && `with ${timeText(candidate.conversion_us)} to convert layouts`,
  ];
  return make(
    candidate === step ? "li.winner" : "li",
    make("div.title", make("span", name), make("span", timeText(costOf(candidate)))),
    meter("measured", costOf(candidate), most),
    make("div.quiet", remarks.filter(Boolean).join(", ")),
  );
}

function describeRejections(rejected) {
  // A kernel is mostly rejected for one reason, whatever its tuning.
  const distinct = new Map(rejected.map((each) => [kernelText(each) + each.rejected, each]));
  const items = [...distinct.values()].map((each) =>
    make("li", kernelText(each), make("div.quiet", each.rejected)),
  );
  return items.length > 0 && [make("h3", "Rejected"), make("ul.rivals", items)];
}

// Each kernel's best tuning is listed, and the rest are folded away.
function describeRivals(step) {
  const rivals = step.candidates.filter((each) => !each.rejected);
  const ranked = [step, ...rivals.sort((a, b) => costOf(a) - costOf(b))];
  const isBest = (each) => ranked.find((other) => kernelText(other) === kernelText(each)) === each;
  const best = ranked.filter(isBest);
  const rest = ranked.filter((each) => !isBest(each));

  // A reference kernel can be a thousand times slower, and would flatten the other meters.
  const most = Math.min(largest(best, costOf), 4 * costOf(step));
  const describe = (each) => describeCandidate(each, step, most);
  const summary = make("summary", count(rest.length, "other tuning"));
  return [
    make("h3", rivals.length > 0 ? "The kernel and its rivals" : "The kernel"),
    make("ul.rivals", best.map(describe)),
    rest.length > 0 && make("details", summary, make("ul.rivals", rest.map(describe))),
    describeRejections(step.candidates.filter((each) => each.rejected)),
  ];
}

function describeVenues(step) {
  const describe = ({ name, us }) =>
    make(
      name === step.device ? "li.winner" : "li",
      make("div.title", make("span", name), make("span", us < Infinity ? timeText(us) : "ruled out")),
    );
  const title = make("h3", "On each device, before copies");
  return step.venues.length > 0 && [title, make("ul.rivals.venues", step.venues.map(describe))];
}

function describeFacts(step) {
  const ratio = ratioText(ratioOf(step.expected, step.measured_us));
  const each = step.calls > 1 ? ` for each of ${step.calls} calls` : "";
  const facts = {
    Nodes: step.nodes.some(Boolean) && step.nodes.map((name) => make("div", breakable(name))),
    Device: step.device,
    Inputs: shapesText(step.input_shapes),
    Outputs: shapesText(step.shapes),
    Moves: step.reason && bytesText(step.bytes),
    Reason: step.reason,
    Predicted: step.us > 0 ? timeText(step.expected) + each : "not predicted",
    Measured: step.calls && timeText(step.measured_us) + (ratio && `, ${ratio} the prediction`),
    Starts: `at ${timeText(step.start_us)}, ${step.critical ? "on" : "off"} the critical path`,
    Note: step.note,
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return make("dl", known.map(([name, value]) => [make("dt", name), make("dd", value)]));
}

function drawDetails(step) {
  const parts = step && [
    make("h2", swatch(step.hue), `Step ${step.index + 1}: ${step.op}`),
    describeFacts(step),
    describeVenues(step),
    step.us > 0 && describeRivals(step),
  ];
  fill(byId("details"), [parts]);
}
