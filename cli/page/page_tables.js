// The tables of steps, copies and operators.
//
// A column has a `title`, the `value` that it sorts by, perhaps a function to `show` that value,
// and the `kind` of its cells.

const SURPRISING_RATIO = 2;

function drawRow(columns, item) {
  const cells = columns.map(({ value, show = String, kind }) => {
    return make(kind ? `td.${kind}` : "td", show(value(item), item));
  });
  const row = make("tr", cells);
  if (item.index !== undefined) {
    row.dataset.step = item.index;
    row.tabIndex = -1;
  }
  return row;
}

function sortRows(table, heading, column, rows) {
  const was = heading.getAttribute("aria-sort");
  const descends = was ? was === "ascending" : column.kind === "number" || column.kind === "meters";
  for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const sorted = [...rows.keys()].sort((first, second) => {
    const [a, b] = [column.value(first) ?? -1, column.value(second) ?? -1];
    return ((a > b) - (a < b)) * (descends ? -1 : 1);
  });
  fill(table.tBodies[0], sorted.map((item) => rows.get(item)));
  table.parentElement.scrollTop = 0;
}

function drawTable(id, columns, items, ifEmpty) {
  const rows = new Map(items.map((item) => [item, drawRow(columns, item)]));
  const table = make("table", make("thead", make("tr")), make("tbody", [...rows.values()]));
  for (const column of columns) {
    const button = make("button", column.title);
    const heading = make(column.kind === "number" ? "th.number" : "th", button);
    button.addEventListener("click", () => sortRows(table, heading, column, rows));
    table.rows[0].append(heading);
  }
  fill(byId(id), [items.length > 0 ? table : make("p.quiet", ifEmpty)]);
}

function showRatio(ratio) {
  const surprises = ratio > SURPRISING_RATIO || ratio < 1 / SURPRISING_RATIO;
  return make(surprises ? "span.surprise" : "span.quiet", ratioText(ratio));
}

// Times are for a whole run: in a loop, for all passes.
function timeColumns(items) {
  const most = largest(items, (item) => Math.max(item.predicted, item.measured ?? 0));
  const meters = (_, item) => [
    meter("predicted", item.predicted, most),
    meter("measured", item.measured, most),
  ];
  const key = [swatch("predicted"), "P ", swatch("measured"), "M"];
  const ratio = (item) => ratioOf(item.predicted, item.measured);
  return [
    { title: "Predicted", value: (item) => item.predicted, show: timeText, kind: "number" },
    { title: "Measured", value: (item) => item.measured, show: timeText, kind: "number" },
    { title: "Ratio", value: ratio, show: showRatio, kind: "number" },
    { title: key, value: (item) => item.measured, show: meters, kind: "meters" },
  ];
}

const NUMBER_COLUMN = { title: "#", value: (step) => step.index + 1 };
const DEVICE_COLUMN = { title: "Device", value: (step) => step.device };
const OPERATOR_COLUMN = {
  title: "Operator",
  value: (item) => item.op,
  show: (op, item) => [swatch(item.hue), op],
};

function showNodes(first, { nodes }) {
  return make("bdi", first, nodes.length > 1 && make("span.quiet", ` +${nodes.length - 1}`));
}

function drawSteps({ steps }) {
  const pathColumn = {
    title: "Critical",
    value: (step) => !step.critical,
    show: (_, step) => step.critical && make("span.on-path", "yes"),
  };
  const callsColumn = { title: "Calls", value: (step) => step.calls ?? 1, kind: "number" };
  const columns = [
    NUMBER_COLUMN,
    OPERATOR_COLUMN,
    { title: "Nodes", value: (step) => step.nodes[0], show: showNodes, kind: "clipped" },
    steps.some((step) => step.device !== "cpu") && DEVICE_COLUMN,
    { title: "Kernel", value: kernelText },
    steps.some((step) => !step.critical) && pathColumn,
    steps.some((step) => step.calls > 1) && callsColumn,
    ...timeColumns(steps),
  ];
  drawTable("steps", columns.filter(Boolean), steps, "The run has nothing to compute.");
}

function drawCopies({ steps }) {
  const copies = steps.filter((step) => step.reason);
  const columns = [
    NUMBER_COLUMN,
    OPERATOR_COLUMN,
    DEVICE_COLUMN,
    { title: "Reason", value: (step) => step.reason, show: breakable, kind: "wrapped" },
    { title: "Bytes", value: (step) => step.bytes, show: bytesText, kind: "number" },
    ...timeColumns(copies),
  ];
  drawTable("copies", columns, copies, "No value changes its device or its layout.");
}

function drawOperators({ operators }) {
  const total = sum(operators, (item) => item.measured);
  const share = (us) => `${total > 0 ? ((100 * us) / total).toFixed(1) : 0}%`;
  const columns = [
    OPERATOR_COLUMN,
    { title: "Steps", value: (item) => item.steps, kind: "number" },
    { title: "Share", value: (item) => item.measured, show: share, kind: "number" },
    ...timeColumns(operators),
  ];
  drawTable("operators", columns, operators, "None.");
}

const visibleRows = (scroller) => [...scroller.querySelectorAll("tr[data-step]:not([hidden])")];

// One row of each table is a stop for the Tab key, and the arrows lead from there.
function offerTabStop(scroller) {
  const rows = visibleRows(scroller);
  const stop = rows.find((row) => row.classList.contains("chosen")) ?? rows[0];
  for (const row of rows) row.tabIndex = row === stop ? 0 : -1;
}

function filterSteps({ steps }) {
  const words = byId("filter").value.toLowerCase().split(" ");
  for (const row of byId("steps").querySelectorAll("tr[data-step]")) {
    const step = steps[row.dataset.step];
    const text = [step.op, step.device, kernelText(step), ...step.nodes].join(" ").toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  offerTabStop(byId("steps"));
}

// Scrolls the tables, but never the page.
function showInTables(index) {
  for (const scroller of [byId("steps"), byId("copies")]) {
    const [row] = markChosen(scroller, index);
    offerTabStop(scroller);
    if (!row || row.hidden) continue;
    const top = row.offsetTop - scroller.scrollTop;
    if (top < row.offsetHeight || top + row.offsetHeight > scroller.clientHeight)
      scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
  }
}

function listenToTable(scroller, choose) {
  scroller.addEventListener("keydown", (event) => {
    const rows = visibleRows(scroller);
    const at = rows.indexOf(event.target);
    const moves = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1, Enter: at };
    const row = at >= 0 && rows[moves[event.key]];
    if (!row) return;
    event.preventDefault();
    choose(Number(row.dataset.step));
    row.focus();
  });
}
