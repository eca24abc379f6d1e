// The fitted model of one window, and the bound on its grouping.

function describeBound(certified, gap) {
  if (certified) return "It is proved that no other grouping scores higher on these weights.";
  return gap === null ? "" : `On these weights, it is proved that no grouping scores over ${formatShare(gap)} higher.`;
}

const MAX_STEPS = 12;
// What a pair was before a step: [its name beside other labels, the step to plain contact in words].
const BEFORE = new Map([
  ["first", ["first seen", "Meet when first seen"]],
  ["none", ["apart", "Meet after a window apart"]],
  ["contact", ["contact", "Meet again after meeting"]],
]);

function drawTransitions({ transitions, certified, gap }) {
  byId("bound").textContent = describeBound(certified, gap);
  // The steps to "none" are just what is left of 100%.
  const meetings = transitions.filter((step) => step.to_label !== "none");
  const steps = meetings.slice(0, MAX_STEPS);
  byId("steps-note").textContent = meetings.length > steps.length ? "Only the commonest steps are drawn." : "";
  const rank = (step) => [...BEFORE.keys(), step.from_label].indexOf(step.from_label);
  const key = (step) => `${rank(step)} ${step.from_label} ${step.to_label}`;
  steps.sort((a, b) => compareNames(key(a), key(b)));
  const memoryless = steps.every((step) => step.from_label === "first");
  const words = ({ from_label: from, to_label: to }) => {
    const [name, sentence] = BEFORE.get(from) ?? [escapePlotText(from, 18)];
    if (memoryless) return to === "contact" ? "Meet" : escapePlotText(to, 36);
    return (to === "contact" && sentence) || `${name} → ${escapePlotText(to, 18)}`;
  };
  const bars = (relation, name, color) => ({
    type: "bar", orientation: "h", name, marker: { color }, hoverinfo: "skip",
    y: steps.map((_, at) => at),
    x: steps.map((step) => step[relation]),
    text: steps.map((step) => (step[relation] === null ? "" : formatShare(step[relation]))),
    textposition: "outside", cliponaxis: false, constraintext: "none",
  });
  return drawPlot("transitions", [bars("inside", "inside a group", "#2f6cab"), bars("across", "across groups", "#dd8a70")], {
    height: Math.min(440, 110 + 100 * steps.length), margin: { l: 10, r: 50, t: 30, b: 26 },
    barmode: "group", bargap: steps.length > 6 ? 0.15 : 0.4,
    showlegend: true, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: { tickformat: "~%", rangemode: "tozero", nticks: 6 },
    yaxis: {
      tickvals: steps.map((_, at) => at), ticktext: steps.map(words), ticklabelstandoff: 6,
      autorange: "reversed", automargin: true, zeroline: false,
    },
  });
}
