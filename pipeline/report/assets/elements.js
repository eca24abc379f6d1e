// Building blocks. Text from the log reaches the page only as text nodes, or through `escapePlotText`.

const byId = (id) => document.getElementById(id);

function createElement(tag, properties = {}, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

const formatCount = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 }).format;
const formatNumber = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 }).format;
const formatShare = (share) => (share > 0.99 && share < 1 ? ">99%" : `${formatNumber(100 * share)}%`);
const formatProbability = (probability) => formatShare(Math.min(probability, 0.999));
const pluralize = (number, noun) => `${formatCount(number)} ${noun}${number === 1 ? "" : "s"}`;
const compareNames = new Intl.Collator("en", { numeric: true }).compare;

const PALETTE = [
  "#3b75af", "#ef8636", "#4a9e56", "#d1494e", "#8d69b8", "#3fb4c4",
  "#e0b428", "#d980bd", "#8a5d4e", "#a3bf3f", "#274a78", "#f2a594",
];
const GREY = "#c5cad1";

// A colour depends on the id alone, so it is the same in every window and in next week's report.
// Past the palette, colours are darker or lighter than its own, so that they are not mistaken for them.
function getColour(group) {
  if (group === null || group < 0) return GREY;
  return PALETTE[group] ?? `hsl(${Math.round(group * 137.508) % 360}, 60%, ${group % 2 ? 29 : 72}%)`;
}

function createLink(changes, properties, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(changes);
  };
  return createElement("a", { href: formatState({ ...shownState, ...changes }), onclick, ...properties }, ...children);
}

const createNodeLink = (graph, id, className = "") => createLink({ node: id }, { className, title: id }, graph.getLabel(id));

function createGroupLink(graph, group, window) {
  const properties = { className: "group", style: `--colour: ${getColour(group)}` };
  const name = graph.getGroupName(group, window);
  return group === null || group < 0 ? createElement("span", properties, name) : createLink({ group, node: null, change: null }, properties, name);
}

function createWindowLink(graph, start) {
  const time = createElement("time", {}, graph.formatTime(start));
  return graph.windows.some((window) => window.window_start === start) ? createLink({ window: formatWindowKey(start) }, {}, time) : time;
}

// Fills `parent` with the first few items, and returns a button that adds the others a page at a time.
function fillByPages(parent, items, draw, firstCount) {
  const button = createElement("button", { className: "more" });
  let shownCount = 0;
  const showItems = (count) => {
    const added = items.slice(shownCount, (shownCount += count)).map(draw);
    for (const each of added) parent.append(each);
    button.textContent = `+${formatCount(items.length - shownCount)} more`;
    button.hidden = shownCount >= items.length;
    return added;
  };
  // The button may vanish, so the focus goes to the first new item.
  button.onclick = () => showItems(Math.max(10 * firstCount, 200))[0].querySelector("a")?.focus({ preventScroll: true });
  button.addEventListener("expand", () => showItems(items.length));
  showItems(firstCount);
  return button;
}

function createList(items, draw, firstCount) {
  const list = createElement("ul");
  const more = fillByPages(list, items, (item) => createElement("li", {}, draw(item)), firstCount);
  return createElement("div", { className: "members" }, list, more);
}

// A list of nodes that copies as one name on each line.
function createNodeList(graph, name, ids, firstCount, getClass = () => "") {
  const list = createList(ids, (id) => createNodeLink(graph, id, getClass(id)), firstCount);
  const listRows = () => [["node", "name"], ...ids.map((id) => [id, graph.getLabel(id)])];
  list.append(createExportTools(name, listRows, () => ids.map((id) => [graph.getLabel(id)])));
  return list;
}

// A column has a `heading`, the `getValue` that is exported, and the `draw` or numeric `format` that is shown.
function createTable(name, columns, items, firstCount, listRows = null) {
  if (!items.length) return createElement("p", { className: "quiet" }, "None.");
  const createCell = (tag, { heading, format }, content) => {
    const cell = createElement(tag, { className: format ? "number" : "" }, ...[content].flat());
    cell.dataset.heading = heading;
    return cell;
  };
  const drawCell = ({ getValue, draw, format = String }, item) => (draw ? draw(item) : (getValue(item) ?? null) === null ? "" : format(getValue(item)));
  const head = createElement("thead", {}, createElement("tr", {}, ...columns.map((column) => createCell("th", column, column.heading))));
  const body = createElement("tbody");
  const drawRow = (item) => createElement("tr", {}, ...columns.map((column) => createCell("td", column, drawCell(column, item))));
  const more = fillByPages(body, items, drawRow, firstCount);
  listRows ??= () => [columns.map(({ heading }) => heading), ...items.map((item) => columns.map(({ getValue }) => getValue(item)))];
  return createElement("div", {}, createExportTools(name, listRows), createElement("table", {}, head, body), more);
}

const defineNumberColumn = (heading, key, format = formatCount) => ({ heading, getValue: (row) => row[key], format });
const defineNodeColumn = (graph, heading, key) => ({
  heading, getValue: (row) => graph.getLabel(row[key]), draw: (row) => createNodeLink(graph, row[key]),
});
const defineGroupColumn = (graph, window, heading, key) => ({
  heading, getValue: (row) => graph.getGroupName(row[key], window), draw: (row) => createGroupLink(graph, row[key], window),
});

// Plotly reads tags, entities and %{templates} in its labels.
function escapePlotText(text, maxLength = 60) {
  const letters = [...text];
  const short = letters.length > maxLength ? `${letters.slice(0, maxLength - 1).join("")}…` : text;
  return short.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

function drawPlot(id, traces, layout) {
  const shared = {
    font: { family: "system-ui, sans-serif", size: 12, color: "#39424f" },
    hoverlabel: { bgcolor: "#fff", font: { color: "#1d2430" }, align: "left" },
    showlegend: false,
    dragmode: false,
  };
  byId(id).style.height = `${layout.height}px`;
  const settings = { displayModeBar: false, responsive: true };
  return Plotly.react(id, traces, { ...shared, ...layout, height: undefined }, settings);
}
