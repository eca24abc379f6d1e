// The header, the opening sentences, and the wiring between the URL, the controls and the drawings.

let shown = {}; // the graph, its view at the chosen level, and the window

function drawTotals(totals) {
  const { read, duplicates, skipped, rejected, late } = report.rows;
  const scope = report.totalGraphs > 1 ? ", all graphs" : "";
  const createTile = (label, number, className = "", title = "") =>
    createElement("div", { className, title }, createElement("dt", {}, label), createElement("dd", {}, formatCount(number)));
  byId("totals").replaceChildren(
    createTile("events", totals.events, "", "Events between two different nodes, in closed windows"),
    createTile("nodes", totals.nodes),
    createTile("windows", totals.windows),
    createTile(`rows read${scope}`, read, "apart"),
    createTile("duplicates", duplicates, "", "Rows whose event another row has counted"),
    createTile("skipped", skipped, "", "Rows left out on purpose, such as events from a node to itself"),
    createTile("rejected", rejected, rejected ? "warning" : "", "Rows that could not be read: see the table rejected"),
    createTile("late", late, late ? "warning" : "", "Events that came after their window closed: see the table late"),
  );
}

function drawNotes(notes) {
  byId("notes").hidden = notes.length === 0;
  byId("notes").textContent = notes.join(" ");
}

function listOmissions({ totals, windows, names, changes }) {
  const parts = [
    [report.graphs.length, report.totalGraphs, "graphs (coterie report --graph NAME draws any other)"],
    [windows.length, totals.windows, "windows"],
    [names.length, totals.nodes, "nodes, as an even sample"],
    [changes.length, totals.changes, "changes"],
  ];
  const cut = parts.filter(([held, all]) => held < all).map(([held, all, what]) => `${formatCount(held)} of ${formatCount(all)} ${what}`);
  return cut.length ? [`To stay small, this page and its downloads hold ${cut.join("; ")}.`, "The tables beside it are complete."] : [];
}

function drawNews({ period, news, reliability: [level, verdict, cause], clusters, structure }) {
  const doubt = clusters && !structure ? ["The contacts show no sign of groups; those below were asked for."] : [];
  byId("news-title").textContent = `What changed in ${period}`;
  byId("news").replaceChildren(...[...news, ...doubt].map((sentence) => createElement("li", {}, sentence)));
  Object.assign(byId("verdict"), { className: level, hidden: !level }).replaceChildren(createElement("strong", {}, verdict), ` ${cause}`);
}

function drawGraph(graph) {
  const { windows, formatTime, comparisons } = graph;
  document.querySelector("main").hidden = false;
  byId("graph").value = graph.name;
  byId("span").textContent = `${formatTime(windows[0].window_start)} until ${formatTime(windows.at(-1).window_end)}, ${report.timezone}`;
  byId("window").replaceChildren(...windows.map(({ window_start: start }) => new Option(formatTime(start), formatWindowKey(start))));
  byId("level").replaceChildren(...["coarse", "normal", "fine"].filter((level) => level === "normal" || graph.levels.includes(level)).map((level) => new Option(level)));
  byId("level-choice").hidden = !graph.levels.length;
  byId("attribute").replaceChildren(...comparisons.map(({ attribute }) => new Option(attribute)));
  drawTotals(graph.totals);
  drawNotes(listOmissions(graph));
  drawComparison(graph);
  offerChangeFilters(graph);
}

async function drawWindow(graph, window) {
  byId("window").selectedIndex = window.index;
  byId("earlier").disabled = window.index === 0;
  byId("later").disabled = window.index === graph.windows.length - 1;
  drawNews(window);
  drawBridges(graph, window);
  drawCommunities(graph, window);
  byId("model").hidden = window.clusters === 0;
  await drawNetwork(graph, window);
  if (window.clusters) await Promise.all([drawMatrix(graph, window), drawTransitions(window)]);
}

// Only what depends on a changed part of the state is drawn again, so that lists and the focus stay.
async function drawState() {
  const [state, before] = [readState(), shown];
  const graph = await loadGraph(report.graphs.find(({ name }) => name === state.graph) ?? report.graphs[0]);
  const start = Date.parse(state.window);
  const window = graph.windows.findLast((each) => each.window_start <= start) ?? graph.windows.at(start ? 0 : -1);
  const level = graph.levels.includes(state.level) ? state.level : "normal";
  const view = graph === before.graph && level === before.level ? before.view : graph.selectLevel(level);
  shown = { ...state, graph, level, view, window };
  Object.assign(shownState, { graph: graph.name, window: formatWindowKey(window.window_start) });
  const hasChanged = (...keys) => keys.some((key) => shown[key] !== before[key]);

  if (hasChanged("graph")) drawGraph(graph);
  byId("level").value = level;
  if (hasChanged("view")) await drawAlluvial(view);
  if (hasChanged("view", "window")) {
    markWindow(window);
    drawGroups(view, view.windows[window.index]);
  }
  if (hasChanged("window")) await drawWindow(graph, window);
  if (hasChanged("graph") || (hasChanged("window") && byId("changes-here").checked)) drawChanges(graph, window);
  if (hasChanged("node", "window")) byId("node-details").replaceChildren(...(state.node === null ? [] : createNodeDetails(graph, window, state.node)));
  if (hasChanged("group", "change", "view", "window")) {
    const source = Number(state.group) >= LEVEL_OFFSET ? view : graph;
    const group = state.group === null ? [] : createGroupDetails(source, source.windows[window.index], Number(state.group));
    byId("group-details").replaceChildren(...(state.change === null ? group : createChangeDetails(graph, state.change)));
  }
  byId("panel").hidden = !byId("panel").querySelector("h3");
  if (hasChanged("node", "group", "change")) byId("panel").scrollTop = 0;
}

let queue = Promise.resolve();
let pendingCount = 0;

function enqueueDrawing(draw) {
  document.body.ariaBusy = String(++pendingCount > 0);
  queue = queue.then(draw).catch(reportError).then(() => (document.body.ariaBusy = String(--pendingCount > 0)));
}

const stepWindow = (step) => navigate({ window: formatWindowKey(shown.graph.windows[shown.window.index + step].window_start) });
const closePanel = () => navigate({ node: null, group: null, change: null });

byId("graph").onchange = () => navigate({ graph: byId("graph").value, window: null, node: null, group: null, change: null });
byId("window").onchange = () => navigate({ window: byId("window").value });
byId("level").onchange = () => navigate({ level: byId("level").value, group: null });
byId("earlier").onclick = () => stepWindow(-1);
byId("later").onclick = () => stepWindow(1);
byId("print").onclick = () => print();
byId("close").onclick = closePanel;
byId("attribute").onchange = () => drawComparison(shown.graph);
byId("change-kind").onchange = byId("changes-here").onchange = () => drawChanges(shown.graph, shown.window);
byId("search").oninput = () => enqueueDrawing(() => drawMatches(shown.graph));
byId("search").onkeydown = ({ key }) => key === "Enter" && enqueueDrawing(() => byId("matches").querySelector("a")?.click());
document.onkeydown = ({ key }) => void (key === "Escape" && !byId("panel").hidden && closePanel());

byId("graph").replaceChildren(...report.graphs.map(({ name }) => new Option(name, name)));
byId("graph-choice").hidden = !report.graphs.some(({ name }) => name);
addChartTools();
if (report.graphs.length) {
  addEventListener("popstate", () => enqueueDrawing(drawState));
  enqueueDrawing(drawState);
} else {
  byId("span").textContent = "";
  drawTotals({ events: 0, nodes: 0, windows: 0 });
  enqueueDrawing(() => drawNotes(["No window has closed yet, so there are no groups to show."]));
}
