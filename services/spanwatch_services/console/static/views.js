// Overlays and profiles work without this. It redraws a view in place.
const byId = (id) => document.getElementById(id);

// Null if the answer is an error or the login page, which the caller then lets the browser show.
async function fetchPage(address) {
  const response = await fetch(address).catch(() => null);
  if (!response?.ok || new URL(response.url).pathname !== location.pathname) return null;
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function enableChoosing(form) {
  let latest = 0;

  async function show(address) {
    const request = ++latest;
    byId("view").setAttribute("aria-busy", "true");
    const next = (await fetchPage(address))?.getElementById("view");
    if (request !== latest) return;
    if (!next) return location.assign(address);
    const focused = document.activeElement.id;
    byId("view").querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
    byId("view").replaceWith(next);
    if (focused) byId(focused)?.focus({ preventScroll: true });
    history.pushState(null, "", next.dataset.address);
    prepare(next);
    prepareView();
  }

  const showChosen = () => show(`${location.pathname}?${new URLSearchParams(new FormData(form))}`);

  function zoom(change) {
    if (!("xaxis.range[0]" in change)) return;
    const [start, end] = [0, 1].map((side) => toMillis(change[`xaxis.range[${side}]`]));
    form.elements.span.value = "dates";
    form.elements.start.value = toClock(start, 16);
    form.elements.end.value = toClock(end + MINUTE_MS, 16);
    showChosen();
  }

  function prepareView() {
    document.querySelectorAll("#view .plot").forEach(drawOnce);
    document.querySelector("[data-period] .plot")?.on("plotly_relayout", zoom);
    document.querySelectorAll("[data-link]").forEach((link) => (link.textContent = link.href));
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    showChosen();
  });
  // A date changes with each key that is typed, so it waits for the Show button.
  document.addEventListener("change", ({ target }) => {
    const isDate = target.type === "datetime-local" || (target.tagName === "SELECT" && target.id !== "choose-against" && target.value === "dates");
    if (target.form === form && target.name && !isDate) showChosen();
  });
  document.addEventListener("click", (event) => {
    if (!event.target.matches("[data-move]") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    show(event.target.href);
  });
  addEventListener("popstate", () => location.reload());
  prepareView();
}

function enablePicker(form) {
  const boxes = [...form.querySelectorAll("[name=channel]")];

  function count() {
    const chosen = boxes.filter((box) => box.checked).length;
    boxes.forEach((box) => (box.disabled = !box.checked && chosen >= form.dataset.most));
    byId("chosen-count").textContent = `${chosen} chosen${chosen >= form.dataset.most ? ", which is the most" : ""}`;
  }

  form.addEventListener("change", count);
  byId("find").addEventListener("input", ({ target }) => {
    const words = target.value.toLowerCase().split(" ");
    for (const label of form.querySelectorAll("[data-words]")) label.hidden = !words.every((word) => label.dataset.words.includes(word));
  });
  byId("clear").addEventListener("click", () => {
    boxes.forEach((box) => (box.checked = false));
    count();
    form.requestSubmit();
  });
  form.querySelector(".finder").hidden = false;
  form.querySelector("details").open = !matchMedia("(max-width: 860px)").matches || !boxes.some((box) => box.checked);
  count();
}

if (byId("choose")) enableChoosing(byId("choose"));
if (byId("find")) enablePicker(byId("choose"));
