// The list of births, deaths, merges, splits and moves, and the nodes behind each.

const CHANGE_FILTERS = [
  ["Changes of whole groups", ({ change }) => change !== "move"],
  ["Moves of nodes", ({ change }) => change === "move"],
  ["All changes", () => true],
];

const getChangeKey = (row) => [row.change, row.window_start, row.from_cluster, row.to_cluster].join(".");

function describeChange(graph, row, isLinked = true) {
  const window = graph.windows.find(({ window_start: start }) => start === row.window_start);
  const [from, to] = [row.from_cluster, row.to_cluster].map((group) => createGroupLink(graph, group, window));
  const size = pluralize(row.size, "node");
  const nodes = isLinked ? createLink({ change: getChangeKey(row), node: null }, {}, size) : size;
  const sentences = {
    birth: () => [to, " formed, with ", nodes],
    death: () => [from, " dissolved; it had ", nodes],
    merge: () => [from, " merged into ", to, ", bringing ", nodes],
    split: () => [to, " split from ", from, ", taking ", nodes],
    move: () => [createNodeLink(graph, row.node), " went from ", from, " to ", to],
  };
  return sentences[row.change]();
}

// The nodes of a change, by the group that they went to. The page may lack some moves, or the window before.
function listChangedNodes(graph, row) {
  const isInvolved = (from, to) => (row.from_cluster ?? from) === from && (row.to_cluster ?? to) === to;
  const moves = graph.changes.filter((each) => each.node !== null && each.window_start === row.window_start);
  const nodes = new Map(moves.filter((each) => isInvolved(each.from_cluster, each.to_cluster)).map((each) => [each.node, each.to_cluster]));
  const index = graph.windows.findIndex((window) => window.window_start === row.window_start);
  if (nodes.size < row.size && index > 0 && graph.windows[index - 1].window_end === row.window_start) {
    graph.names.forEach((id, node) => {
      const [from, to] = [graph.getGroup(node, index - 1), graph.getGroup(node, index)];
      if (from !== to && isInvolved(from, to)) nodes.set(id, Math.max(to, NO_GROUP));
    });
  }
  return Map.groupBy(nodes.keys(), (id) => nodes.get(id));
}

function createChangeDetails(graph, key) {
  const row = graph.changes.find((each) => getChangeKey(each) === key);
  if (!row) return [];
  const lists = [...listChangedNodes(graph, row)].flatMap(([group, ids]) => [
    createElement("p", {}, `${formatCount(ids.length)} went to `, createGroupLink(graph, group), ":"),
    createNodeList(graph, row.change, ids.sort((a, b) => compareNames(graph.getLabel(a), graph.getLabel(b))), 200),
  ]);
  const heading = createElement("h3", {}, createWindowLink(graph, row.window_start), ": ", ...describeChange(graph, row, false));
  return [heading, ...(lists.length ? lists : [createElement("p", {}, "This page does not hold its nodes. The table changes does.")])];
}

function offerChangeFilters({ changes }) {
  const counts = CHANGE_FILTERS.map(([, isKept]) => changes.filter(isKept).length);
  const options = CHANGE_FILTERS.map(([name], at) => new Option(`${name} (${formatCount(counts[at])})`, at));
  byId("change-kind").replaceChildren(...options);
  byId("change-kind").value = counts[0] ? 0 : CHANGE_FILTERS.length - 1;
}

function drawChanges(graph, window) {
  const [, isKept] = CHANGE_FILTERS[byId("change-kind").value];
  const isEverywhere = !byId("changes-here").checked;
  const changes = graph.changes.filter((row) => isKept(row) && (isEverywhere || row.window_start === window.window_start));
  const formatOnset = ({ onset_start: start }) => (start === null ? "" : graph.formatTime(start));
  const drawKind = (row) => createLink(row.node === null ? { change: getChangeKey(row), node: null } : { node: row.node }, {}, row.change);
  const columns = [
    { heading: "Window", draw: (row) => createWindowLink(graph, row.window_start) },
    { heading: "Change", draw: drawKind },
    { heading: "", draw: (row) => describeChange(graph, row) },
    { heading: "Began", draw: (row) => createElement("time", {}, formatOnset(row)) },
    defineNumberColumn("Sure", "probability", formatProbability),
  ];
  const getName = (group) => (group === null ? null : graph.getGroupName(group));
  const listRows = () => [
    ["window", "change", "node", "name", "from", "to", "size", "began", "probability"],
    ...changes.map((row) => [
      graph.formatTime(row.window_start), row.change, row.node, row.node && graph.getLabel(row.node),
      getName(row.from_cluster), getName(row.to_cluster), row.size, formatOnset(row), row.probability,
    ]),
  ];
  const never = createElement("p", { className: "quiet" }, "The groups never changed.");
  byId("changes").replaceChildren(graph.changes.length ? createTable("changes", columns, changes, 12, listRows) : never);
}
