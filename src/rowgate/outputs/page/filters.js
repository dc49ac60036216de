const form = document.querySelector("form");
const every = (selector, within = document) => [...within.querySelectorAll(selector)];

function filter() {
  const wanted = [...new FormData(form)].filter(([, value]) => value);
  const checks = every("[data-status]");
  for (const check of checks) {
    const own = { ...check.closest("section").dataset, ...check.dataset };
    check.hidden = wanted.some(([name, value]) => own[name] !== value);
  }
  const ofChecks = wanted.some(([name]) => name !== "table");
  for (const group of every("section, details")) {
    group.hidden = wanted.length > 0 && every("[data-status]", group).every((check) => check.hidden);
    if (ofChecks && group.matches("details")) group.open = true;
  }
  const shown = checks.filter((check) => !check.hidden).length;
  form.querySelector("output").value = wanted.length ? `${shown} of ${checks.length} checks` : "";
}

form.hidden = !form.querySelector("select");
form.addEventListener("change", filter);
filter();
