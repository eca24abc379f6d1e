// Find a node of any graph by its id or display name.

// Unicode does not decompose these.
const LETTERS = { ł: "l", ø: "o", đ: "d", ð: "d", ħ: "h", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", ς: "σ" };

function foldText(text) {
  const plain = text.replace(/['‘’ʼʻ`´]/g, "").normalize("NFKD").replace(/[\p{M}\p{Cf}]/gu, "").toLowerCase();
  return plain.replace(/[^\0-\x7f]/g, (letter) => LETTERS[letter] ?? letter);
}

// The nodes that have every word of the query, in any order: the shortest of the shown graph first.
async function findMatches(query) {
  const words = foldText(query).split(/[\s,]+/).filter(Boolean);
  const matches = [];
  for (const encoded of words.length ? report.graphs : []) {
    const { names, labels } = await loadAbout(encoded);
    encoded.folded ??= names.map((id, node) => foldText(labels[node] ? `${labels[node]} ${id}` : id));
    const isOther = encoded.name !== shownState.graph;
    encoded.folded.forEach((text, node) => {
      if (words.every((word) => text.includes(word))) matches.push({ graph: encoded.name, isOther, id: names[node], label: labels[node] ?? names[node] });
    });
  }
  const getRank = ({ id, label }) => (id === query.trim() ? 0 : label.length);
  return matches.sort((a, b) => a.isOther - b.isOther || getRank(a) - getRank(b));
}

async function drawMatches(graph) {
  const query = byId("search").value;
  const matches = await findMatches(query);
  const getChanges = ({ graph, id, isOther }) => ({ graph, node: id, ...(isOther ? { group: null, change: null } : {}) });
  const draw = (match) => createLink(getChanges(match), { title: match.id }, match.isOther ? `${match.label} (${match.graph})` : match.label);
  const isPartial = graph.names.length < graph.totals.nodes || report.graphs.length < report.totalGraphs;
  const none = isPartial ? "No such node in this page's sample. The table memberships has every node." : "No such node.";
  byId("matches").hidden = !query.trim();
  byId("matches").replaceChildren(matches.length ? createList(matches, draw, 10) : none);
  if (matches.length === 1 && !matches[0].isOther) navigate(getChanges(matches[0]), readState().node !== null);
}
