// Lists as text and CSV, charts as images, and the whole page on paper.

const PRINT_WIDTH = 700; // pixels that fit on A4 and on letter paper

// A spreadsheet would run text that starts like a formula.
const defuseCell = (cell) => (typeof cell === "string" && /^[\s"]*[=+\-@＝＋－＠]/.test(cell) ? `'${cell}` : String(cell ?? ""));

function copyRows(rows) {
  const formatCell = (cell) => defuseCell(cell).replace(/[\t\r\n]+/g, " ");
  const setText = (event) => {
    event.clipboardData.setData("text/plain", rows.map((row) => row.map(formatCell).join("\t")).join("\n"));
    event.preventDefault();
  };
  // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
  document.addEventListener("copy", setText, { once: true });
  return document.execCommand("copy");
}

function downloadRows(name, rows) {
  const formatCell = (cell) => (typeof cell === "string" ? `"${defuseCell(cell).replaceAll('"', '""')}"` : defuseCell(cell));
  const text = rows.map((row) => `${row.map(formatCell).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })); // Excel needs the mark
  createElement("a", { href, download: `coterie-${name}.csv` }).click();
}

// `listRows` gives the headings and then all rows, shown or not. `listCopied` gives those to copy.
function createExportTools(name, listRows, listCopied = listRows) {
  const copy = createElement("button", { ariaLabel: `Copy ${name}` }, "Copy");
  copy.onclick = () => {
    copy.textContent = copyRows(listCopied()) ? "Copied" : "Not copied";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  };
  const download = createElement("button", { ariaLabel: `Download ${name} as CSV`, onclick: () => downloadRows(name, listRows()) }, "CSV");
  return createElement("div", { className: "tools" }, copy, download);
}

function addChartTools() {
  for (const chart of document.querySelectorAll(".chart")) {
    const [plot, name] = [chart.firstElementChild, chart.dataset.name];
    const onclick = () =>
      Plotly.downloadImage(plot, { format: "png", filename: `coterie-${name}`, width: plot.clientWidth, height: plot.clientHeight, scale: 2 });
    chart.prepend(createElement("div", { className: "tools" }, createElement("button", { ariaLabel: `Save ${name} as an image`, onclick }, "Save image")));
  }
}

addEventListener("beforeprint", () => {
  // Rows first, since each brings a list of its own.
  for (const selector of ["table + .more", ".more"]) {
    for (const button of document.querySelectorAll(selector)) button.dispatchEvent(new Event("expand"));
  }
  for (const chart of document.querySelectorAll(".chart")) {
    chart.style.cssText = `width: ${chart.clientWidth}px; zoom: ${Math.min(1, PRINT_WIDTH / chart.clientWidth)}`;
  }
});
addEventListener("afterprint", () => document.querySelectorAll(".chart").forEach((chart) => (chart.style.cssText = "")));
