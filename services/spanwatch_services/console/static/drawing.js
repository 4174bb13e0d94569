// Drawings work without this. It fits names between the sensors, and places sensors by pointing.
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

// Each name takes the first side that is free, worst sensors first. One with none shows on hover.
function arrangeNames(sheet) {
  const pins = [...sheet.querySelectorAll(".pin")];
  pins.forEach((pin) => (pin.dataset.side = "right"));
  const edge = sheet.getBoundingClientRect();
  const signs = pins.map((pin) => pin.getBoundingClientRect());
  const sizes = pins.map((pin) => pin.querySelector(".tag").getBoundingClientRect());
  const taken = [...signs];
  pins.forEach((pin, index) => {
    const [sign, { width, height }] = [signs[index], sizes[index]];
    const [beside, centred] = [sign.top + (sign.height - height) / 2, sign.left + (sign.width - width) / 2];
    const sides = { right: [sign.right, beside], left: [sign.left - width, beside], above: [centred, sign.top - height], below: [centred, sign.bottom] };
    delete pin.dataset.side;
    for (const [side, [left, top]] of Object.entries(sides)) {
      const box = { left: left + 1, top: top + 1, right: left + width - 1, bottom: top + height - 1 };
      const isInside = box.left >= edge.left && box.right <= edge.right && box.top >= edge.top && box.bottom <= edge.bottom;
      if (!width || !isInside || taken.some((other) => overlap(box, other))) continue;
      pin.dataset.side = side;
      taken.push(box);
      break;
    }
  });
}

function enablePlacing(form) {
  const { channel, x, y } = form.elements;
  const holder = document.querySelector("[data-placing]");
  const crosshair = holder.querySelector(".crosshair");
  const [outcome, skip] = ["placed", "next"].map((id) => document.getElementById(id));
  const percent = (value) => Math.min(Math.max(value, 0), 100).toFixed(1);
  let sent = Promise.resolve();

  function aim(across, down) {
    [x.value, y.value] = [percent(across), percent(down)];
    Object.assign(crosshair.style, { left: `${x.value}%`, top: `${y.value}%` });
  }

  function markChosen() {
    for (const pin of holder.querySelectorAll(".pin")) pin.classList.toggle("chosen", pin.dataset.channel === channel.value);
  }

  // A sensor that has no place yet starts from the last one's.
  function choose() {
    const place = channel.selectedOptions[0].dataset;
    aim(place.x || x.value || 50, place.y || y.value || 50);
    markChosen();
  }

  async function send(fields) {
    const response = await fetch(form.action, { method: "POST", body: fields }).catch(() => null);
    const page = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html");
    if (!page || !page.getElementById("place")) {
      outcome.textContent = "That was not saved. Reload the page, and try again.";
      return;
    }
    for (const part of [holder.querySelector(".spots"), document.getElementById("sensor-list")]) part.replaceWith(page.getElementById(part.id));
    const chosen = channel.value;
    channel.replaceChildren(...page.getElementById("place").elements.channel.options);
    channel.value = chosen;
    markChosen();
    outcome.textContent = fields.has("remove") ? "Taken off." : `Saved at ${fields.get("x")}% across, ${fields.get("y")}% down.`;
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const fields = new URLSearchParams(new FormData(form, event.submitter));
    outcome.textContent = "";
    sent = sent.then(() => send(fields)); // in order, so that the last click stands
  });
  holder.querySelector(".sheet").addEventListener("click", ({ clientX, clientY, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    aim((100 * (clientX - box.left)) / box.width, (100 * (clientY - box.top)) / box.height);
    form.requestSubmit();
  });
  holder.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (event.key === "Enter") form.requestSubmit();
    if (!move) return;
    event.preventDefault();
    const stride = event.shiftKey ? 5 : 0.5;
    aim(Number(x.value) + stride * move[0], Number(y.value) + stride * move[1]);
    crosshair.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  channel.addEventListener("change", choose);
  skip.hidden = false;
  skip.addEventListener("click", () => {
    const options = [...channel.options];
    const after = channel.selectedIndex + 1;
    const next = [...options.slice(after), ...options.slice(0, after)].find((option) => option.value && !option.dataset.x);
    outcome.textContent = next ? `Now place ${next.text}.` : "Every sensor is placed.";
    if (next) next.selected = true;
    choose();
  });
  choose();
}

for (const sheet of document.querySelectorAll(".sheet")) {
  const arrange = () => arrangeNames(sheet);
  const image = sheet.querySelector("img");
  const fit = () => sheet.style.setProperty("--ratio", image.width / image.height); // so that a tall one fits the screen
  image.addEventListener("load", fit);
  if (image.complete && image.height) fit();
  new ResizeObserver(arrange).observe(sheet);
  new MutationObserver(arrange).observe(sheet, { childList: true });
  sheet.closest(".drawing").addEventListener("change", arrange);
}

document.querySelectorAll("#place").forEach(enablePlacing);

for (const input of document.querySelectorAll("[data-most-bytes]")) {
  input.addEventListener("change", () => {
    const [file] = input.files;
    const most = input.dataset.mostBytes;
    input.setCustomValidity(file?.size > most ? `A drawing may have at most ${most / 1e6} MB.` : "");
    input.reportValidity();
    const name = input.form.elements.namedItem("name");
    if (name && file) name.value ||= file.name.replace(/\.\w+$/, "").slice(0, name.maxLength);
  });
}
