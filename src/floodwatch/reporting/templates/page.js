// A page can hold hundreds of figures, so each is drawn when it first comes into view.
const watcher = new IntersectionObserver(entries => {
  for (const {isIntersecting, target} of entries) {
    if (isIntersecting) {
      watcher.unobserve(target);
      draw(target);
    }
  }
}, {rootMargin: "600px"});
const charts = document.querySelectorAll(".chart");
if (location.hash === "#all") {  // Everything open and drawn, as for printing.
  document.querySelectorAll("details").forEach(details => details.open = true);
  charts.forEach(draw);
} else {
  charts.forEach(chart => watcher.observe(chart));
}

function draw(chart) {
  const {title, traces, layout} = JSON.parse(chart.closest("figure").querySelector("script").textContent);
  const narrow = chart.clientWidth < 450;
  Plotly.newPlot(chart, traces, {
    margin: {t: 24, r: 12, b: 44, l: 56},
    font: {family: "system-ui, sans-serif", size: 12},
    legend: narrow ? {orientation: "h", y: -0.25, font: {size: 10}} : {font: {size: 11}},
    ...layout,
  }, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["toImage", "zoom2d", "resetScale2d"]],
    toImageButtonOptions: {format: "svg", filename: title.toLowerCase().replace(/\W+/g, "_")},
  });
}

for (const header of document.querySelectorAll("th")) {
  header.addEventListener("click", () => {
    const descending = header.getAttribute("aria-sort") !== "descending";
    for (const other of header.parentNode.children) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const body = header.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((first, second) => {
      const [a, b] = [first, second].map(row => row.cells[header.cellIndex]);
      if (a.dataset.value === "" || b.dataset.value === "") {
        return (a.dataset.value === "") - (b.dataset.value === "");
      }
      const order = "value" in a.dataset
        ? a.dataset.value - b.dataset.value
        : a.textContent.localeCompare(b.textContent);
      return descending ? -order : order;
    }));
  });
}
