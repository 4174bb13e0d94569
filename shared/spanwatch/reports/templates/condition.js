const byId = (id) => document.getElementById(id);
const rows = [...byId("ranking").tBodies[0].rows];
let limit = 10;
const searchable = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

function filterRows() {
  const query = searchable(byId("search").value.trim());
  const conditions = byId("condition").value;
  let matches = 0;
  for (const row of rows) {
    const fits = conditions.includes(row.dataset.condition) && searchable(row.cells[1].textContent).includes(query);
    row.hidden = !fits || ++matches > limit;
  }
  byId("showing").textContent = `Showing ${Math.min(limit, matches)} of ${matches.toLocaleString("en")}.`;
  byId("more").hidden = matches <= limit;
}

function showBridge(row) {
  rows.forEach((each) => each.classList.toggle("chosen", each === row));
  byId("bridge").querySelector("h3").textContent = `Bridge ${row.cells[1].textContent}`;
  const bridge = details.bridges[rows.indexOf(row)];
  const x = bridge.mean.map((_, years) => bridge.times.at(-1) + years);
  const lines = (maintained, unrepaired, unit) => [
    { x, y: maintained.map((y) => y / unit), name: "As maintained", mode: "lines", line: { color: "#1b6ca8" } },
    { x, y: unrepaired.map((y) => y / unit), name: "No repairs", mode: "lines", line: { color: "#c0392b", dash: "dash" } },
  ];
  const range = {
    x: [...x, ...[...x].reverse()], y: [...bridge.high, ...[...bridge.low].reverse()],
    name: "10–90%", mode: "none", fill: "toself", fillcolor: "#1b6ca822",
  };
  const seen = { x: bridge.times, y: bridge.levels, name: "Inspected", mode: "markers", marker: { color: "#16232e" } };
  const xaxis = { tickformat: "d", hoverformat: ".0f" };
  const states = { tickvals: [...details.ticks.keys()], ticktext: details.ticks, range: [-0.4, details.ticks.length - 0.6] };
  drawFigure(byId("bridge-states"), {
    data: [range, seen, ...lines(bridge.mean, bridge.meanUnrepaired, 100)],
    layout: { hovermode: false, xaxis: { ...xaxis }, yaxis: { title: { text: "State" }, ...states } },
  });
  drawFigure(byId("bridge-poor"), {
    data: lines(bridge.poor, bridge.poorUnrepaired, 1000),
    layout: { hovermode: "x unified", xaxis, yaxis: { title: { text: "Chance of Poor" }, tickformat: ".0%", range: [0, 1.03] } },
  });
  byId("bridge-matrix").querySelectorAll("td").forEach((cell, index) => {
    const perMille = bridge.matrix.flat()[index];
    cell.textContent = perMille ? (perMille / 10).toFixed(1) : "·";
    cell.style.setProperty("--share", Math.sqrt(perMille / 1000));
  });
}

byId("search").addEventListener("input", filterRows);
byId("condition").addEventListener("change", filterRows);
byId("more").addEventListener("click", () => {
  limit += 40;
  filterRows();
});
byId("ranking").addEventListener("click", (event) => {
  if (!event.target.matches("button")) return;
  showBridge(event.target.closest("tr"));
  byId("bridge").scrollIntoView({ behavior: "smooth", block: "nearest" });
});
filterRows();

if (rows.length) {
  const showChosen = () => showBridge(rows.find((row) => row.classList.contains("chosen")) ?? rows[0]);
  new IntersectionObserver(([entry]) => entry.isIntersecting && showChosen(), { rootMargin: "400px" }).observe(byId("bridge"));
  addEventListener("beforeprint", showChosen);
}
