// The groups of one window as a network.

const MAX_NETWORK_GROUPS = 24;
const MAX_NETWORK_LINKS = 80;
const STRONG_LINK_RATIO = 1.25; // of observed to expected contacts

const getLinkRatio = (link) => link.observed_activity / link.expected_activity;

// On a circle, each group follows the one with which it is most strongly linked.
function placeGroups(groups, links) {
  const [order, others] = [[groups[0].cluster], new Set(groups.slice(1).map(({ cluster }) => cluster))];
  const ends = links.toSorted((a, b) => getLinkRatio(b) - getLinkRatio(a)).map((link) => [link.source_cluster, link.target_cluster]);
  while (others.size) {
    const next = ends.filter((pair) => pair.includes(order.at(-1))).flat().find((group) => others.has(group)) ?? [...others][0];
    order.push(next);
    others.delete(next);
  }
  const toPoint = (angle) => ({ x: Math.sin(angle), y: Math.cos(angle) });
  return new Map(order.map((group, at) => [group, toPoint((2 * Math.PI * (at + 0.25)) / order.length)]));
}

async function drawNetwork(graph, window) {
  byId("links-section").hidden = !window.links.length;
  if (!window.links.length) return;
  const columns = [
    defineGroupColumn(graph, window, "Group", "source_cluster"),
    defineGroupColumn(graph, window, "Other group", "target_cluster"),
    defineNumberColumn("Contacts", "observed_activity"),
    defineNumberColumn("Expected", "expected_activity"),
  ];
  byId("links").replaceChildren(createTable("links", columns, window.links, 10));

  // Of very many groups, those with the busiest links are drawn.
  const linked = new Set([...new Set(window.links.flatMap((link) => [link.source_cluster, link.target_cluster]))].slice(0, MAX_NETWORK_GROUPS));
  const sizes = new Map(window.groups.map(({ cluster, size }) => [cluster, size]));
  const drawn = window.clusters <= MAX_NETWORK_GROUPS ? new Set([...sizes.keys(), ...linked]) : linked;
  const groups = [...drawn].sort((a, b) => a - b).map((cluster) => ({ cluster, size: sizes.get(cluster) }));
  const links = window.links.filter((link) => drawn.has(link.source_cluster) && drawn.has(link.target_cluster)).slice(0, MAX_NETWORK_LINKS);
  byId("network-note").textContent = drawn.size < window.clusters ? `Only the ${drawn.size} groups with the busiest links are drawn.` : "";
  const points = placeGroups(groups, links);
  const isNarrow = byId("network").clientWidth < 450;
  const getName = (group, maxLength) => escapePlotText(graph.getGroupName(group, window), maxLength);
  const lines = links.toSorted((a, b) => getLinkRatio(a) - getLinkRatio(b)).map((link) => {
    const ends = [points.get(link.source_cluster), points.get(link.target_cluster)];
    const color = getLinkRatio(link) >= STRONG_LINK_RATIO ? "#2f6cabcc" : "#9aa4b166";
    const width = 0.5 + (7 * link.observed_activity) / links[0].observed_activity;
    return { x: ends.map(({ x }) => x), y: ends.map(({ y }) => y), mode: "lines", line: { color, width }, hoverinfo: "skip" };
  });
  const [places, largest] = [groups.map(({ cluster }) => points.get(cluster)), Math.max(1, ...groups.map(({ size }) => size ?? 1))];
  const getSide = ({ x, y }) => (isNarrow || Math.abs(x) < 0.1 ? `${y > 0 ? "top" : "bottom"} center` : `middle ${x > 0 ? "right" : "left"}`);
  const circles = {
    x: places.map(({ x }) => x), y: places.map(({ y }) => y), mode: "markers+text", cliponaxis: false, hoverinfo: "text",
    customdata: groups.map(({ cluster }) => cluster),
    text: groups.map(({ cluster }) => getName(cluster, isNarrow ? 12 : 18)),
    textposition: places.map(getSide),
    hovertext: groups.map(({ cluster, size }) => getName(cluster) + (size ? `<br>${pluralize(size, "node")}` : "")),
    marker: {
      size: groups.map(({ size }) => 10 + Math.min(34, 300 / groups.length) * Math.sqrt((size ?? 1) / largest)),
      color: groups.map(({ cluster }) => getColour(cluster)), opacity: 1, line: { color: "#fff", width: 2 },
    },
  };
  const [axis, side] = [{ visible: false, range: [-1.1, 1.1] }, isNarrow ? 30 : 125];
  const plot = await drawPlot("network", [...lines, circles], { height: isNarrow ? 320 : 380, margin: { l: side, r: side, t: 30, b: 30 }, xaxis: axis, yaxis: axis });
  plot.removeAllListeners("plotly_click");
  plot.on("plotly_click", ({ points: [{ customdata: group }] }) => navigate({ group, node: null, change: null }));
}
