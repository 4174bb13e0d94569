// Pages work without this. It keeps them current, and lets a period be chosen on a plot.
const REFRESH_MS = 10_000;
const MINUTE_MS = 60_000;
const TYPED = "textarea, input:not([type=hidden], [type=checkbox], [type=password])";

// On a phone, fit a legend into two columns.
if (innerWidth < 600) plotTheme.legend.font = { size: 9 };

async function refresh() {
  const banner = document.getElementById("offline");
  const asOf = document.getElementById("as-of").textContent;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS) });
    if (response.redirected) {
      if (![...document.querySelectorAll(TYPED)].some(isTyped)) return location.reload();
      banner.textContent = `Your login has run out. Send your form, and it is kept while you log in. ${asOf}`;
      banner.hidden = false;
      return;
    }
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      // Plots and forms change their own HTML, so a part that holds one says which edition it is.
      if (!next || (next.dataset.edition ?? next.outerHTML) === (part.dataset.edition ?? part.outerHTML)) continue;
      if (!part.querySelector("[data-zoomed]")) replace(part, next);
    }
    banner.hidden = true;
  } catch {
    banner.textContent = `spanwatch does not answer, so this page may be out of date. ${asOf}`;
    banner.hidden = false;
  }
}

const isTyped = (field) => field.value !== field.defaultValue && field.name !== "by";

// What was typed, what was open and the focus all pass to the new part.
function replace(part, next) {
  const focused = document.activeElement;
  part.replaceWith(next);
  if (part.contains(focused) && focused.href) [...next.querySelectorAll("a")].find((link) => link.href === focused.href)?.focus({ preventScroll: true });
  for (const old of part.querySelectorAll("details[data-form]")) {
    const twin = next.querySelector(`details[data-form="${CSS.escape(old.dataset.form)}"]`);
    if (!twin) continue;
    twin.open = old.open;
    for (const field of old.querySelectorAll(TYPED)) {
      const same = twin.querySelector(`[name="${field.name}"]`);
      if (field.value !== field.defaultValue) same.value = field.value;
      if (field === focused) same.focus({ preventScroll: true });
    }
  }
  if (next.dataset.news) {
    const news = Object.assign(document.createElement("p"), { className: "notice", role: "alert", textContent: next.dataset.news });
    (next.querySelector(".actions") ?? next).prepend(news);
  }
  prepare(next);
  next.querySelectorAll(".plot").forEach(drawOnce);
}

if (document.querySelector("[data-live]:not(#notices, #as-of)")) {
  setInterval(() => document.hidden || refresh(), REFRESH_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

// A plot's times are the site's clock, with no zone, as "2024-01-31 14:30" less whatever is zero.
// They are counted here as if they were UTC, so that the browser's own zone plays no part.
const toMillis = (text) => Date.parse((text.length > 10 ? text.replace(" ", "T").replace(/T\d\d$/, "$&:00") : `${text}T00:00`) + "Z");
const toClock = (millis, length = 19) => new Date(millis).toISOString().slice(0, length);

function enableZoom(holder) {
  const element = holder.querySelector(".plot");
  const whole = element.querySelector("script").textContent;
  const last = toMillis(JSON.parse(whole).layout.xaxis.range[1]);
  const chosen = holder.querySelector(".chosen-period");
  const range = () => element.layout.xaxis.range.map(toMillis);
  const minutes = () => range().map((each, end) => toClock((end ? Math.ceil : Math.floor)(each / MINUTE_MS) * MINUTE_MS, 16));
  let latest = 0;
  drawOnce(element);

  async function show(start, end) {
    const request = ++latest;
    const period = { start: toClock(start), end: toClock(end) };
    const response = await fetch(`${holder.dataset.zoom}&${new URLSearchParams(period)}`);
    const figure = (response.ok && (await response.json())) || { data: [], layout: element.layout };
    if (request !== latest) return;
    figure.layout.xaxis.range = [period.start, period.end].map((each) => each.replace("T", " "));
    await drawFigure(element, figure);
    holder.dataset.zoomed = "";
    chosen.querySelector("output").textContent = minutes().join(" to ").replaceAll("T", " ");
    chosen.hidden = false;
  }

  function reset() {
    latest++;
    delete holder.dataset.zoomed;
    chosen.hidden = true;
    setTimeout(() => drawFigure(element, JSON.parse(whole)));
  }

  function move({ scale = 1, shift = 0 }) {
    const [start, end] = range();
    const width = Math.max((end - start) * scale, MINUTE_MS);
    const stop = Math.min(end + (end - start) * shift, Math.max(last, end));
    show(stop - width, stop);
  }

  function fill(action) {
    const details = document.querySelector(`details[data-form="${action}"]`);
    const fields = details.querySelector("form").elements;
    [fields.start.value, fields.end.value] = minutes();
    details.open = true;
    fields.note.focus();
  }

  element.on("plotly_relayout", (change) => "xaxis.range[0]" in change && show(...range()));
  element.on("plotly_doubleclick", reset);
  holder.addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.scale || dataset.shift) move(dataset);
    if (dataset.fill) fill(dataset.fill);
    if ("reset" in dataset) reset();
    if ("drag" in dataset) Plotly.relayout(element, { dragmode: "zoom" }); // until then a swipe scrolls
  });
}

function prepare(part) {
  part.querySelectorAll("[data-zoom]").forEach(enableZoom);
  // Where there are no logins, save typing the name each time.
  for (const input of part.querySelectorAll("input[name=by]")) {
    input.value ||= localStorage.getItem("operator") ?? "";
    input.addEventListener("change", () => localStorage.setItem("operator", input.value));
  }
}
prepare(document);

document.querySelector("[data-print]")?.addEventListener("click", () => print());
