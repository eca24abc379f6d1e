// The weight matrix of one window, ordered by group.

const NAMED_ROWS = 30; // beyond this the axes name groups, not nodes
const EXPIRED = "(expired)"; // stands for a node that retention has removed

function describeBand({ cluster, first_node: node, size }, formatNode, formatGroup) {
  if (size === 1) return `${formatNode(node)} (${formatGroup(cluster)})`;
  return `${formatCount(size)} nodes (${cluster === null ? "small groups or none" : formatGroup(cluster)})`;
}

// Stretches of bands that belong to one group.
function groupRuns(bands) {
  const runs = [];
  bands.forEach(({ cluster }, at) => {
    if (!at || runs.at(-1).cluster !== cluster) runs.push({ cluster, start: at - 0.5, length: 0 });
    runs.at(-1).length++;
  });
  return runs;
}

function drawMatrix(graph, window) {
  const { bands, triangle, weightScale } = window;
  const formatNode = (id, maxLength) => escapePlotText(id === null ? EXPIRED : graph.getLabel(id), maxLength);
  const formatGroup = (group, maxLength) => escapePlotText(graph.getGroupName(group, window), maxLength);
  byId("matrix-caption").textContent =
    "Blue pairs behave like members of one group, and red pairs like strangers. " +
    (bands.some((band) => band.size > 1) ? "A cell is the mean over two sets of nodes." : "A cell is one pair.");

  const side = bands.length;
  const code = (row, column) => (row < column ? code(column, row) : triangle[(row * (row + 1)) / 2 + column]);
  const grid = (value) => bands.map((_, row) => bands.map((_, column) => value(row, column)));
  const isPair = (row, column) => row !== column || bands[row].size > 1;
  const weight = (value) => formatNumber(dequantise(value, weightScale));
  const names = bands.map((band) => describeBand(band, formatNode, formatGroup));
  // Red and blue each get their own range, without the few extreme pairs that would leave the rest pale.
  const sorted = triangle.slice().sort();
  const low = Math.min(sorted[Math.floor(0.002 * sorted.length)], -16);
  const high = Math.max(sorted[Math.floor(0.998 * sorted.length)], 16);
  const zero = low / (low - high);
  const marks = [low, 0, high / 2, high];
  const cells = {
    type: "heatmap", zmin: low, zmax: high, hoverinfo: "text", hoverongaps: false,
    z: grid((row, column) => (isPair(row, column) ? code(row, column) : null)),
    text: grid((row, column) => `${names[row]}<br>${names[column]}<br>weight about ${weight(code(row, column))}`),
    colorscale: [[0, "#cf5b49"], [zero, "#fff"], [(1 + zero) / 2, "#6aa3d2"], [1, "#143f7a"]],
    colorbar: { thickness: 10, len: 0.7, outlinewidth: 0, tickvals: marks, ticktext: marks.map(weight) },
  };

  const runs = groupRuns(bands);
  const edge = -0.5 - side * 0.03;
  const strip = (along, across, orientation) => ({
    type: "bar", orientation, width: side * 0.025, hoverinfo: "text",
    [along]: runs.map((run) => run.length),
    [across]: runs.map(() => edge + side * 0.0125),
    base: runs.map((run) => run.start),
    hovertext: runs.map((run) => (run.cluster === null ? "small groups or none" : formatGroup(run.cluster))),
    marker: { color: runs.map((run) => getColour(run.cluster)), line: { width: 0 } },
  });
  const labelled = runs.filter((run) => run.length >= side / 30);
  const ticks =
    side <= NAMED_ROWS && bands.every((band) => band.size === 1)
      ? bands.map((band, at) => [at, formatNode(band.first_node, 16)])
      : labelled.map((run) => [run.start + run.length / 2, run.cluster === null ? "others" : formatGroup(run.cluster, 16)]);
  const axis = { type: "linear", showgrid: false, zeroline: false, constrain: "domain", ticks: "" };
  return drawPlot("matrix", [cells, strip("x", "y", "h"), strip("y", "x", "v")], {
    height: 440, barmode: "overlay", hovermode: "closest", margin: { l: 10, r: 10, t: 4, b: 4 },
    xaxis: { ...axis, range: [edge, side - 0.5], showticklabels: false },
    yaxis: {
      ...axis, range: [side - 0.5, edge], scaleanchor: "x", automargin: true,
      tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, text]) => text),
    },
  });
}
