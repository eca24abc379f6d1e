// The groups over time: a stack of blocks for each window, joined by ribbons.

const MAX_COLUMNS = 120;
const MAX_LANES = 200;
const FEW_LANES = 25;
const THINNEST_LANE = 1 / 250; // of all nodes; thinner groups share the lane SMALL
const SMALL = -3;
const EASING = [0, 0.15, 0.3, 0.5, 0.7, 0.85, 1].map((t) => [t, t * t * (3 - 2 * t)]);

// The windows drawn: all, or as many as fit, evenly spaced in time and ending with the latest.
function chooseColumns({ windows }) {
  const even = windows.length > MAX_COLUMNS || windows.some((w, at) => at && w.window_start > windows[at - 1].window_end);
  const step = even ? (windows.at(-1).window_start - windows[0].window_start) / MAX_COLUMNS : 0;
  const columns = [];
  for (const window of [...windows].reverse()) {
    if (!columns.length || columns[0].window_start - window.window_start >= step) columns.unshift(window);
  }
  return columns;
}

// The groups that get a lane of their own, and the lane of the others. Where small groups are nearly all
// there is, their shared lane would fill the picture, so it shows the largest few and nothing else.
function chooseLanes(columns) {
  const groups = columns.flatMap((window) => window.groups).filter(({ size }) => size > 1);
  const largest = (rows, number) => {
    const bulk = new Map();
    for (const { cluster, size } of rows) addCount(bulk, cluster, size);
    return [...bulk].sort((a, b) => b[1] - a[1]).slice(0, number).map(([group]) => group);
  };
  const total = (rows, column) => rows.reduce((sum, row) => sum + row[column], 0);
  const thinnest = THINNEST_LANE * Math.max(...columns.map((window) => window.nodes));
  const thick = groups.filter(({ size }) => size >= thinnest);
  const crowded = columns.some((window) => window.clusters > MAX_LANES);
  if (crowded && groups.length && total(thick, "size") < total(columns, "nodes") / 4) {
    return { own: new Set(largest(groups, FEW_LANES)), others: ABSENT };
  }
  return { own: new Set(largest(thick, MAX_LANES)), others: SMALL };
}

// Sizes of the lanes in each column, and flows[column].get(from).get(to) into each column.
function countFlows(graph, columns, { own, others }) {
  const sizes = columns.map(() => new Map());
  const flows = columns.map(() => new Map());
  const laneOf = (group) => (own.has(group) || (group < 0 && others === SMALL) ? group : others);
  const standsFor = graph.totals.nodes / graph.names.length; // above 1 where the page holds a sample
  for (let node = 0; node < graph.names.length; node++) {
    let before = ABSENT;
    for (let at = 0; at < columns.length; at++) {
      const group = graph.getGroup(node, columns[at].index);
      const lane = laneOf(group);
      if (lane !== ABSENT) addCount(sizes[at], lane, standsFor);
      if (lane !== ABSENT && before !== ABSENT) {
        if (!flows[at].has(before)) flows[at].set(before, new Map());
        addCount(flows[at].get(before), lane, standsFor);
      }
      before = lane;
    }
  }
  return { sizes, flows };
}

// One order for all columns. Chains of lanes are joined, thickest exchange first, so that few ribbons cross.
function orderLanes(sizes, flows) {
  const lanes = [...new Set(sizes.flatMap((column) => [...column.keys()]))].filter((lane) => lane >= 0);
  const chains = new Map(lanes.sort((a, b) => a - b).map((lane) => [lane, [lane]]));
  const exchanges = flows.flatMap((column) =>
    [...column].flatMap(([from, targets]) => [...targets].map(([to, size]) => ({ from, to, size }))),
  );
  for (const { from, to } of exchanges.sort((a, b) => b.size - a.size)) {
    const [upper, lower] = [Math.min(from, to), Math.max(from, to)];
    const [above, below] = [chains.get(upper), chains.get(lower)];
    if (upper < 0 || above === below) continue;
    if (above.indexOf(upper) < (above.length - 1) / 2) above.reverse();
    if (below.indexOf(lower) > (below.length - 1) / 2) below.reverse();
    above.push(...below);
    for (const lane of below) chains.set(lane, above);
  }
  return [...[...new Set(chains.values())].flat(), SMALL, NO_GROUP];
}

// For each column, the top of each of its lanes. The stack is centred on 0.
function stackLanes(sizes, order, tallest) {
  const gap = tallest * Math.min(0.03, 0.3 / Math.max(1, ...sizes.map((lanes) => lanes.size)));
  return sizes.map((lanes) => {
    let top = -[...lanes.values()].reduce((sum, size) => sum + size + gap, -gap) / 2;
    const tops = new Map();
    for (const lane of order.filter((lane) => lanes.has(lane))) {
      tops.set(lane, top);
      top += lanes.get(lane) + gap;
    }
    return tops;
  });
}

// One filled trace for the ribbons that leave each lane.
function ribbonTraces(times, width, tops, flows, thinnest) {
  const traces = new Map();
  const opacity = times.length > 50 ? 0.85 : 0.6; // many narrow blocks would flicker against pale ribbons
  for (let at = 1; at < times.length; at++) {
    const [left, right] = [times[at - 1] + width / 2, times[at] - width / 2];
    const arrivals = new Map(tops[at]);
    for (let [from, start] of tops[at - 1]) {
      const targets = [...(flows[at].get(from) ?? [])].sort((a, b) => tops[at].get(a[0]) - tops[at].get(b[0]));
      if (!traces.has(from)) {
        const style = { mode: "none", fill: "toself", fillcolor: getColour(from), opacity, hoverinfo: "skip" };
        traces.set(from, { x: [], y: [], ...style });
      }
      for (const [to, size] of targets) {
        const end = arrivals.get(to);
        if (size >= thinnest || to === from) {
          const xs = EASING.map(([t]) => left + t * (right - left));
          const ys = EASING.map(([, eased]) => start + eased * (end - start));
          traces.get(from).x.push(...xs, ...[...xs].reverse(), null);
          traces.get(from).y.push(...ys, ...ys.map((y) => y + size).reverse(), null);
        }
        start += size;
        arrivals.set(to, end + size);
      }
    }
  }
  return [...traces.values()];
}

const formatLane = (graph, lane, window, maxLength) =>
  lane === SMALL ? "small groups" : escapePlotText(graph.getGroupName(lane, window), maxLength);

function blockTrace(graph, columns, width, sizes, tops) {
  const blocks = columns.flatMap((window, at) => {
    const exact = new Map(window.groups.map(({ cluster, size }) => [cluster, size]));
    return [...tops[at]].map(([lane, top]) => {
      const size = sizes[at].get(lane);
      const text = `${formatLane(graph, lane, window)}: ${pluralize(exact.get(lane) ?? size, "node")}`;
      return { window, lane, top, size, text: `${graph.formatTime(window.window_start)}<br>${text}` };
    });
  });
  return {
    type: "bar", width, hoverinfo: "text",
    x: blocks.map((block) => block.window.window_start),
    y: blocks.map((block) => block.size),
    base: blocks.map((block) => block.top),
    hovertext: blocks.map((block) => block.text),
    marker: { color: blocks.map((block) => getColour(block.lane)), line: { width: 0 } },
  };
}

function eventTrace(graph, columns, width) {
  return {
    type: "bar", yaxis: "y2", width, hoverinfo: "text", marker: { color: "#9aa4b1", line: { width: 0 } },
    x: columns.map((window) => window.window_start),
    y: columns.map((window) => window.events),
    hovertext: columns.map((window) => `${graph.formatTime(window.window_start)}<br>${pluralize(window.events, "event")}`),
  };
}

// Names to the right of a column, wherever there is room for a line of text.
function laneLabels(sizes, tops, x, lineHeight, format) {
  const labels = [];
  for (const [lane, size] of [...sizes].sort((a, b) => b[1] - a[1])) {
    const y = tops.get(lane) + size / 2;
    if (labels.some((label) => Math.abs(label.y - y) < lineHeight) || size < lineHeight / 3) continue;
    labels.push({ y, text: format(lane), x, xanchor: "left", xshift: 4, showarrow: false });
  }
  return labels;
}

async function drawAlluvial(graph) {
  const columns = chooseColumns(graph);
  const lanes = chooseLanes(columns);
  const { sizes, flows } = countFlows(graph, columns, lanes);
  const tallest = Math.max(...sizes.map((column) => [...column.values()].reduce((sum, size) => sum + size, 0)));
  byId("lanes-note").textContent = lanes.others === ABSENT ? `Only the ${lanes.own.size} largest groups are drawn.` : "";
  const tops = stackLanes(sizes, orderLanes(sizes, flows), tallest);
  const times = columns.map((window) => window.window_start);
  const steps = times.slice(1).map((time, at) => time - times[at]);
  const step = steps.length ? Math.min(...steps) : columns[0].window_end - times[0];
  const width = step * Math.min(0.3, 0.02 * columns.length + 0.05);
  const reach = Math.max(1, ...tops.flatMap((lanes) => [...lanes.values()].slice(0, 1).map(Math.abs)));
  const height = Math.max(...sizes.map((lanes) => lanes.size)) > 15 ? 600 : 400;
  const stride = Math.ceil((columns.length * 120) / Math.max(120, byId("alluvial").clientWidth - 200));
  const ticks = times.filter((_, at) => (times.length - 1 - at) % stride === 0);
  const named = columns.findLastIndex((window) => window.clusters > 0);
  const traces = [
    ...ribbonTraces(times, width, tops, flows, tallest / 1500),
    blockTrace(graph, columns, width, sizes, tops),
    eventTrace(graph, columns, step * 0.7),
  ];
  const isNarrow = byId("alluvial").clientWidth < 600;
  const formatLabel = (lane) => formatLane(graph, lane, columns.at(named), isNarrow ? 11 : 26);
  await drawPlot("alluvial", traces, {
    height, barmode: "overlay", hovermode: "closest", margin: { l: isNarrow ? 44 : 60, r: isNarrow ? 80 : 180, t: 6, b: 26 },
    xaxis: {
      type: "linear", range: [times[0] - step / 2, times.at(-1) + step / 2], anchor: "y2", ticks: "outside",
      tickvals: ticks, ticktext: ticks.map(graph.formatTime), showgrid: false, zeroline: false,
    },
    yaxis: { domain: [0.17, 1], range: [1.02 * reach, -1.02 * reach], visible: false },
    yaxis2: { domain: [0, 0.12], nticks: 3, rangemode: "nonnegative", title: { text: "events", font: { size: 12 } } },
    annotations: laneLabels(sizes.at(named), tops.at(named), times.at(named) + step / 2, (2 * reach * 16) / (0.8 * height), formatLabel),
  });

  // Anywhere in the chart counts as a click, not only the narrow blocks.
  byId("alluvial").onclick = (event) => {
    const box = byId("alluvial").querySelector(".nsewdrag").getBoundingClientRect();
    const time = times[0] - step / 2 + ((event.clientX - box.left) / box.width) * (times.at(-1) - times[0] + step);
    const distance = (window) => Math.abs(window.window_start - time);
    const nearest = graph.windows.reduce((best, window) => (distance(window) < distance(best) ? window : best));
    navigate({ window: formatWindowKey(nearest.window_start) });
  };
}

// A plain element rather than a Plotly shape, which would redraw every ribbon.
function markWindow(window) {
  const [start, end] = byId("alluvial").layout.xaxis.range;
  const { l, r } = byId("alluvial").layout.margin;
  const share = Math.max(0, (window.window_start - start) / (end - start));
  byId("chosen").style.left = `calc(${l}px + ${share} * (100% - ${l + r}px))`;
}
