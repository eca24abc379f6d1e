// The lists of one window: its groups, bridges and watched nodes, and the comparison with an attribute.

// By group, the ids of its members in order of their names. Those that stand alone are under NO_GROUP.
function listMembers(graph, window) {
  if (window.members) return window.members;
  const singles = new Set(window.groups.filter(({ size }) => size === 1).map(({ cluster }) => cluster));
  const nodes = Map.groupBy(graph.names.keys(), (node) => {
    const group = graph.getGroup(node, window.index);
    return singles.has(group) ? NO_GROUP : group;
  });
  const getLabel = (node) => graph.labels[node] ?? graph.names[node];
  return (window.members = (group) => (nodes.get(group) ?? []).sort((a, b) => compareNames(getLabel(a), getLabel(b))));
}

function createMemberList(graph, window, group, firstCount) {
  const central = window.groups.find(({ cluster }) => cluster === group)?.central_members ?? [];
  const nodes = listMembers(graph, window)(group);
  const idle = new Set(nodes.filter((node) => !graph.isActive(node, window.index)).map((node) => graph.names[node]));
  const ids = [...new Set([...central, ...nodes.map((node) => graph.names[node])])];
  const getClass = (id) => `${central.includes(id) ? "central" : ""} ${idle.has(id) ? "idle" : ""}`;
  return createNodeList(graph, "members", ids, firstCount, getClass);
}

function drawGroups(graph, window) {
  const groups = window.groups.filter(({ size }) => size > 1);
  const groupCount = window.clusters - (window.groups.length - groups.length);
  const aloneCount = Math.round((listMembers(graph, window)(NO_GROUP).length * graph.totals.nodes) / graph.names.length);
  const columns = [
    defineGroupColumn(graph, window, "Group", "cluster"),
    defineNumberColumn("Size", "size"),
    // The coarse and fine levels have no conductance.
    ...(groups.some(({ conductance }) => conductance != null) ? [defineNumberColumn("Contacts outside", "conductance", formatShare)] : []),
    { heading: "Members", draw: ({ cluster }) => createMemberList(graph, window, cluster, 14) },
  ];
  const listRows = () => [
    ["group", "node", "name", ...graph.attributes.map(({ name }) => name)],
    ...graph.names.flatMap((id, node) => {
      const group = graph.getGroup(node, window.index);
      const values = graph.attributes.map(({ values, codes }) => values[codes[node]]);
      return group === ABSENT ? [] : [[graph.getGroupName(group, window), id, graph.getLabel(id), ...values]];
    }),
  ];
  const unlisted = `Not listed: ${pluralize(groupCount - groups.length, "smaller group")}. The table clusters has them all.`;
  byId("window-counts").textContent = `${pluralize(groupCount, "group")} among ${pluralize(window.nodes, "node")}.`;
  byId("groups-section").hidden = !window.nodes;
  byId("groups").replaceChildren(
    createTable("groups", columns, groups, 12, listRows),
    groupCount > groups.length ? createElement("p", { className: "quiet" }, unlisted) : "",
    ...(aloneCount ? [createElement("h3", {}, `In no group: ${formatCount(aloneCount)}`), createMemberList(graph, window, NO_GROUP, 14)] : []),
  );
}

function drawBridges(graph, window) {
  const shared = [
    defineNodeColumn(graph, "Name", "node"),
    defineGroupColumn(graph, window, "Group", "cluster"),
    defineGroupColumn(graph, window, "Runner-up", "runner_up_cluster"),
  ];
  byId("nodes-section").hidden = !window.bridges.length;
  byId("bridges").replaceChildren(createTable("bridges", [...shared, defineNumberColumn("Outside", "bridging", formatShare)], window.bridges, 6));
  byId("drifting").replaceChildren(createTable("drifting", [...shared, defineNumberColumn("Rise", "drift", formatShare)], window.drifting, 6));
}

function drawComparison(graph) {
  const comparison = graph.comparisons[byId("attribute").selectedIndex];
  byId("comparison-section").hidden = !comparison;
  if (!comparison) return;
  const window = graph.windows[comparison.window];
  const [rows, outsiders] = [toRows(comparison.groups), toRows(comparison.outsiders)];
  const value = { heading: comparison.attribute, getValue: (row) => row.value };
  const group = defineGroupColumn(graph, window, "Works in", "cluster");
  const shares = [defineNumberColumn("Of its kind", "share_of_value", formatShare), defineNumberColumn("Of the group", "share_of_group", formatShare)];
  const listed = outsiders.length < comparison.outsiderCount ? `, of which ${formatCount(outsiders.length)} are listed` : "";
  byId("comparison-note").textContent =
    `In ${window.period}, the latest with groups. Apart from most of their ${comparison.attribute}: ${pluralize(comparison.outsiderCount, "node")}${listed}.`;
  byId("comparison").replaceChildren(createTable("comparison", [value, group, defineNumberColumn("Nodes", "members"), ...shares], rows, 10));
  byId("outsiders").replaceChildren(createTable("outsiders", [defineNodeColumn(graph, "Name", "node"), value, group], outsiders, 10));
}

function drawCommunities(graph, { communities }) {
  const columns = [
    defineNodeColumn(graph, "Watched node", "seed"),
    defineNumberColumn("Size", "size"),
    defineNumberColumn("Contacts outside", "conductance", formatShare),
    { heading: "Members", draw: ({ members }) => createNodeList(graph, "community", members, 14) },
  ];
  const listRows = () => [["seed", "node", "name"], ...communities.flatMap(({ seed, members }) => members.map((id) => [seed, id, graph.getLabel(id)]))];
  byId("communities-section").hidden = communities.length === 0;
  byId("communities").replaceChildren(createTable("communities", columns, communities, 10, listRows));
}
