// The editing pages work without this. It marks what was typed, and shows that work is under way.
const BUSY_MS = 2000;

for (const form of document.querySelectorAll("[data-grid]")) {
  let isSent = false;
  form.addEventListener("input", ({ target }) => {
    if (!target.closest("td")) return;
    const isOriginal = target.selectedOptions?.[0].defaultSelected ?? target.value === target.defaultValue;
    target.classList.toggle("edited", !isOriginal);
  });
  form.addEventListener("submit", () => (isSent = true));
  addEventListener("beforeunload", (event) => !isSent && form.querySelector(".edited") && event.preventDefault());
}

// Few files state their units, and channels of one kind mostly share theirs.
document.querySelector(".drafted")?.addEventListener("change", ({ target }) => {
  const kindOf = (unit) => unit.closest("tr").querySelector("select").value;
  if (!target.name.endsWith(".unit") || ["health", "other"].includes(kindOf(target))) return;
  for (const unit of target.form.querySelectorAll("[name$='.unit']")) {
    if (unit.value || kindOf(unit) !== kindOf(target)) continue;
    unit.value = target.value;
    unit.classList.toggle("edited", unit.value !== unit.defaultValue);
  }
});

for (const all of document.querySelectorAll("[data-tick-all]")) {
  all.hidden = false;
  all.addEventListener("change", () => {
    for (const box of all.form.querySelectorAll("[name$='.ticked']")) box.checked = all.checked;
  });
}

// The service would refuse these too, but a browser may not show its answer.
for (const input of document.querySelectorAll("[data-most-bytes]")) {
  input.addEventListener("change", () => {
    const { mostBytes, mostFiles } = input.dataset;
    const bytes = [...input.files].reduce((sum, file) => sum + file.size + 500, 0); // with its heading
    const fits = bytes <= mostBytes && input.files.length <= mostFiles;
    input.setCustomValidity(fits ? "" : `Choose at most ${mostBytes / 1e6} MB in ${mostFiles} files, or put them in a ZIP archive.`);
    input.reportValidity();
  });
}

for (const form of document.querySelectorAll("[data-slow]")) {
  const show = (isBusy) => {
    form.querySelector("[role=status]").textContent = isBusy ? form.dataset.slow : "";
    form.querySelector("button").disabled = isBusy;
  };
  form.addEventListener("submit", () => show(true));
  addEventListener("pageshow", () => show(false));
}

(function follow() {
  if (document.querySelector("[data-busy]")) setTimeout(() => refresh().then(follow), BUSY_MS);
})();
