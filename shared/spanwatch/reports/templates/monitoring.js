// A table keeps the rows that are in the chosen group and hold the text typed.
for (const card of document.querySelectorAll("[data-filtered]")) {
  card.addEventListener("input", () => {
    const typed = (card.querySelector("input")?.value ?? "").trim().toLowerCase();
    const group = card.querySelector("select")?.value;
    const rows = [...card.querySelectorAll("tbody tr")];
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = Boolean(group && row.dataset.group !== group) || !text.includes(typed);
    }
    card.querySelector("[data-none]").hidden = rows.some((row) => !row.hidden);
  });
}

// Most of a large site's channels wait in templates, and take turns under the table.
function showLinkedChannel() {
  const waiting = document.getElementById(`waiting-${location.hash.slice(1)}`);
  if (!waiting) return;
  const chosen = document.getElementById("chosen");
  chosen.querySelectorAll(".js-plotly-plot").forEach((element) => Plotly.purge(element));
  chosen.replaceChildren(waiting.content.cloneNode(true));
  drawOnce(chosen.querySelector(".plot"));
  chosen.scrollIntoView();
}
addEventListener("hashchange", showLinkedChannel);
showLinkedChannel();
