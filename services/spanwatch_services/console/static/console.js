// Pages work without this. It keeps them current, and fetches detail when a plot is zoomed.
const REFRESH_MS = 10_000;

// On a phone, fit a legend into two columns.
if (innerWidth < 600) plotTheme.legend.font = { size: 9 };

async function refresh() {
  const banner = document.getElementById("offline");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_MS) });
    if (response.redirected) return location.reload(); // the login has run out
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      // Drawing a plot changes the HTML, so a part that holds one says which edition it is.
      if (!next || (next.dataset.edition ?? next.outerHTML) === (part.dataset.edition ?? part.outerHTML)) continue;
      part.replaceWith(next);
      next.querySelectorAll(".plot").forEach(drawOnce);
    }
    banner.hidden = true;
  } catch {
    banner.textContent = `spanwatch does not answer, so this page may be out of date. ${document.getElementById("as-of").textContent}`;
    banner.hidden = false;
  }
}

if (document.querySelector("[data-live]:not(#notices, #as-of)")) {
  setInterval(() => document.hidden || refresh(), REFRESH_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

// Plotly writes UTC as "2024-01-31 14:30", cutting off whatever is zero.
const toMillis = (text) => Date.parse((text.length > 10 ? text.replace(" ", "T").replace(/T\d\d$/, "$&:00") : `${text}T00:00`) + "Z");

function enableZoom(holder) {
  const element = holder.querySelector(".plot");
  const whole = element.querySelector("script").textContent;
  drawOnce(element);
  let latest = 0;

  async function show(start, end) {
    const request = ++latest;
    const period = new URLSearchParams({ start: new Date(start).toISOString(), end: new Date(end).toISOString() });
    const response = await fetch(`${holder.dataset.zoom}&${period}`);
    const figure = response.ok && (await response.json());
    if (figure && request === latest) drawFigure(element, figure);
  }

  const range = () => element.layout.xaxis.range.map(toMillis);
  element.on("plotly_relayout", (change) => "xaxis.range[0]" in change && show(...range()));
  element.on("plotly_doubleclick", () => {
    latest++;
    setTimeout(() => drawFigure(element, JSON.parse(whole)));
  });
  for (const button of holder.parentElement.querySelectorAll("[data-scale], [data-shift]")) {
    button.addEventListener("click", () => {
      const [start, end] = range();
      const stop = end + (end - start) * (button.dataset.shift ?? 0);
      show(stop - (end - start) * (button.dataset.scale ?? 1), stop);
    });
  }
}
document.querySelectorAll("[data-zoom]").forEach(enableZoom);

document.querySelector("[data-print]")?.addEventListener("click", () => print());

// Where there are no logins, save typing the name each time.
for (const input of document.querySelectorAll("input[name=by]")) {
  input.value ||= localStorage.getItem("operator") ?? "";
  input.addEventListener("change", () => localStorage.setItem("operator", input.value));
}
