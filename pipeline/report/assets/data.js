// The page's data, as content.py encodes it.

const report = JSON.parse(document.getElementById("data").textContent);
const ABSENT = -2;
const NO_GROUP = -1;
const LEVEL_OFFSET = 2 ** 30; // keeps the ids of a coarse or fine level apart from those of the groups

async function inflate(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

function toRows(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, at) => Object.fromEntries(names.map((name) => [name, columns[name][at]])));
}

const dequantise = (code, scale) => (scale * code * Math.abs(code)) / 127 ** 2;

const loadAbout = (encoded) => (encoded.parsed ??= inflate(encoded.about).then((text) => JSON.parse(new TextDecoder().decode(text))));
const loadGraph = (encoded) => (encoded.decoded ??= decodeGraph(encoded));

// Nodes and windows are known by their indices in `names` and `windows`.
async function decodeGraph(encoded) {
  const types = {
    groups: Int32Array, coarse: Int32Array, fine: Int32Array, runnersUp: Int32Array, active: Uint8Array,
    probabilities: Uint8Array, bridging: Uint8Array, margins: Int8Array, weights: Int8Array,
  };
  const decode = async ([name, Type]) => [name, new Type(await inflate(encoded[name]))];
  const [about, ...entries] = await Promise.all([loadAbout(encoded), ...Object.entries(types).map(decode)]);
  const arrays = Object.fromEntries(entries);

  const windows = toRows(about.windows).map((window, index) => ({ ...window, ...about.texts[index], index }));
  for (const table of ["groups", "links", "bridges", "drifting", "transitions", "bands", "communities"]) {
    for (const window of windows) window[table] = [];
    for (const row of toRows(about[table])) windows[row.window][table].push(row);
  }
  let offset = 0;
  for (const window of windows) {
    const side = window.bands.length;
    window.triangle = arrays.weights.subarray(offset, (offset += (side * (side + 1)) / 2));
    window.weightScale = about.weightScales[window.index];
    window.names = new Map(window.groups.filter(({ name }) => name).map(({ cluster, name }) => [cluster, name]));
  }

  const getCell = (node, window) => node * windows.length + window;
  const detailCount = arrays.bridging.length / about.names.length; // the latest windows that have details
  const [groupNames, otherLabels] = [new Map(about.groupNames), new Map(about.otherLabels)];
  let indices = null;
  const graph = {
    ...about,
    name: encoded.name,
    windows,
    changes: toRows(about.changes),
    formatTime: buildTimeFormat(windows),
    findNode: (id) => (indices ??= new Map(about.names.map((name, node) => [name, node]))).get(id),
    getLabel: (id) => (about.labels.length && (about.labels[graph.findNode(id)] ?? otherLabels.get(id))) || id,
    getGroup: (node, window) => arrays.groups[getCell(node, window)],
    getGroupName: (group, window) =>
      group === null || group === NO_GROUP ? "no group" : (window?.names.get(group) ?? groupNames.get(group) ?? `Group ${group}`),
    isActive: (node, window) => Boolean(arrays.active[getCell(node, window) >> 3] & (128 >> (getCell(node, window) & 7))),
    getMargin: (node, window) => dequantise(arrays.margins[getCell(node, window)], about.marginScales[window]),
    getDetails(node, window) {
      const column = window - windows.length + detailCount;
      const cell = node * detailCount + column;
      if (column < 0 || arrays.probabilities[cell] === 255) return null;
      return { probability: arrays.probabilities[cell] / 250, bridging: arrays.bridging[cell] / 250, runnerUp: arrays.runnersUp[cell] };
    },
    levels: ["coarse", "fine"].filter((level) => arrays[level].length),
    selectLevel: (level) => (graph.levels.includes(level) ? buildLevel(graph, level, arrays[level]) : graph),
  };
  return graph;
}

// The graph with the groups of another level. A node that has none there stays in its own group.
function buildLevel(graph, level, ids) {
  const getGroup = (node, window) => {
    const id = ids[node * graph.windows.length + window];
    return id < 0 ? graph.getGroup(node, window) : LEVEL_OFFSET + id;
  };
  const scale = graph.totals.nodes / graph.names.length;
  const latestNames = new Map();
  const windows = graph.windows.map((window) => {
    const overlaps = new Map();
    for (let node = 0; node < graph.names.length; node++) {
      const group = getGroup(node, window.index);
      if (group < 0) continue;
      if (!overlaps.has(group)) overlaps.set(group, new Map());
      addCount(overlaps.get(group), graph.getGroup(node, window.index));
    }
    const groups = [...overlaps].map(([cluster, counts]) => {
      const names = [...counts].sort((a, b) => b[1] - a[1]).map(([group]) => graph.getGroupName(group, window));
      const union = names.length > 3 ? `${names.slice(0, 2).join(" + ")} + ${names.length - 2} more` : names.join(" + ");
      const name = level === "fine" && cluster >= LEVEL_OFFSET ? `${names[0]}, team ${cluster - LEVEL_OFFSET}` : union;
      latestNames.set(cluster, name);
      return { cluster, name, size: Math.round(scale * [...counts.values()].reduce((a, b) => a + b)), central_members: [] };
    });
    const names = new Map(groups.map(({ cluster, name }) => [cluster, name]));
    return { ...window, groups: groups.sort((a, b) => b.size - a.size), clusters: groups.length, names };
  });
  const getGroupName = (group, window) => window?.names.get(group) ?? latestNames.get(group) ?? graph.getGroupName(group);
  return { ...graph, windows, getGroup, getGroupName };
}

function addCount(counts, key, amount = 1) {
  counts.set(key, (counts.get(key) ?? 0) + amount);
}

// Dates in the run's time zone, with the time of day only if some window needs it.
function buildTimeFormat(windows) {
  const iso = new Intl.DateTimeFormat("sv-SE", { timeZone: report.timezone, dateStyle: "short", timeStyle: "medium" });
  const edges = windows.flatMap((window) => [iso.format(window.window_start), iso.format(window.window_end)]);
  const unneeded = [" 00:00:00", ":00"].find((ending) => edges.every((edge) => edge.endsWith(ending))) ?? "";
  return (time) => iso.format(time).slice(0, -unneeded.length || undefined);
}
