// The panel with one node or one group.

// The stretches of windows that a node spent in one group, latest first.
function listStays(graph, node) {
  const stays = [];
  for (const window of graph.windows) {
    const group = graph.getGroup(node, window.index);
    if (stays[0]?.group !== group) stays.unshift({ group, first: window.window_start });
    Object.assign(stays[0], { last: window.window_start, margin: group < 0 ? null : graph.getMargin(node, window.index) });
  }
  return stays.filter((stay) => stay.group !== ABSENT);
}

function describeMembership(graph, window, node) {
  const [group, details] = [graph.getGroup(node, window.index), graph.getDetails(node, window.index)];
  if (group === ABSENT) return [`Not seen up to ${window.period}.`];
  const parts = [`In ${window.period}: `, createGroupLink(graph, group, window)];
  if (!details) return [...parts, "."];
  const size = window.groups.find(({ cluster }) => cluster === group)?.size;
  const chance = size ? `, where chance would give ${formatShare((size - 1) / (window.nodes - 1))}` : "";
  parts.push(`, ${formatProbability(details.probability)} sure. About ${formatShare(1 - details.bridging)} of the contacts are inside it${chance}.`);
  return details.runnerUp < 0 ? parts : [...parts, " The runner-up is ", createGroupLink(graph, details.runnerUp, window), "."];
}

function createNodeDetails(graph, window, id) {
  const [heading, node] = [createElement("h3", {}, graph.getLabel(id)), graph.findNode(id)];
  if (node === undefined) return [heading, createElement("p", {}, "This page does not hold this node. The table memberships has all.")];
  const facts = graph.attributes.filter(({ codes }) => codes[node] !== null).map(({ name, values, codes }) => `${name}: ${values[codes[node]]}`);
  const squares = graph.windows.map(({ index, window_start: start }) => {
    const group = graph.getGroup(node, index);
    return createElement("span", {
      className: group === ABSENT || graph.isActive(node, index) ? "" : "idle",
      style: `background: ${group === ABSENT ? "#f0f2f5" : getColour(group)}`,
      title: `${graph.formatTime(start)}: ${group === ABSENT ? "not seen" : graph.getGroupName(group)}`,
      onclick: () => navigate({ window: formatWindowKey(start) }),
    });
  });
  const defineTimeColumn = (heading, key) => ({ heading, getValue: (row) => graph.formatTime(row[key]), draw: (row) => createWindowLink(graph, row[key]) });
  const columns = [
    defineGroupColumn(graph, undefined, "Group", "group"),
    defineTimeColumn("From", "first"),
    defineTimeColumn("To", "last"),
    defineNumberColumn("Margin", "margin", formatNumber),
  ];
  const key = "The group in each window, pale without an event. The margin says how firm it was; coterie explain gives the reasons.";
  return [
    heading,
    createElement("p", { className: "quiet" }, [...(graph.getLabel(id) === id ? [] : [id]), ...facts].join(" · ")),
    createElement("p", {}, ...describeMembership(graph, window, node)),
    createElement("div", { className: "strip" }, ...squares),
    createElement("p", { className: "quiet" }, key),
    createTable("history", columns, listStays(graph, node), 8),
  ];
}

function createGroupDetails(graph, window, group) {
  const heading = createElement("h3", {}, createGroupLink(graph, group, window));
  const size = window.groups.find(({ cluster }) => cluster === group)?.size;
  if (!size && !listMembers(graph, window)(group).length) return [heading, createElement("p", {}, `It has no members in ${window.period}.`)];
  const summary = size ? `${pluralize(size, "member")} in ${window.period}:` : "";
  return [heading, createElement("p", {}, summary), createMemberList(graph, window, group, 200)];
}
