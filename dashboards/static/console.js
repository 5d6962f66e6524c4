// Keys, clicks and forms. An element with `data-key` is pressed by that key; `data-do` names what it does.

import { send } from "./forms.js";
import { all, one, Refusal, refresh, toast } from "./page.js";
import { actions, submissions } from "./review.js";

const TYPING = "input:not([type=checkbox]), textarea, select";
let busy = false;

// One change at a time, so that a double press does not act twice.
async function attempt(task, form) {
  if (busy) return;
  busy = true;
  try {
    await task();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (["stale", "held"].includes(error.code)) await refresh();
    const place = form && one(".failure", form);
    if (place) Object.assign(place, { textContent: error.message, hidden: false });
    else toast(error.message, { failed: true });
  } finally {
    busy = false;
  }
}

function point(row) {
  one(".current")?.classList.remove("current");
  row.classList.add("current");
}

function move(step) {
  const rows = all("[data-row]");
  const row = rows[Math.max(0, rows.indexOf(one(".current")) + step)];
  if (!row) return;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function pressed(key) {
  const dialog = one("dialog[open]");
  if (dialog) return /^[1-9]$/.test(key) ? all(".presets button", dialog)[key - 1] : null;
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const inRow = one(".current")?.querySelector(selector);
  const onPage = all(selector).find((element) => !element.closest("[data-row], li"));
  return inRow ?? onPage ?? (key === "u" ? one("#toast button") : null);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const inDialog = Boolean(one("dialog[open]"));
  if (target.matches(TYPING) && !(target.name === "reason" && inDialog && !target.value)) {
    if (key === "Escape" && !inDialog) target.blur();
    // Enter would press the first role.
    if (key === "Enter" && target.closest("#role")) event.preventDefault();
    return;
  }
  if (key === "Enter" && target.matches("a, button, summary")) return;
  if (!inDialog && (key === "j" || key === "k")) return move(key === "j" ? 1 : -1);
  const element = event.repeat ? null : pressed(key);
  if (!element) return;
  event.preventDefault();
  if (element.matches(TYPING)) element.focus();
  else element.click();
});

document.addEventListener("focusin", ({ target }) => {
  const row = target.closest("[data-row]");
  if (row) point(row);
});

document.addEventListener("click", ({ target }) => {
  const element = target.closest("[data-do], [data-opens]");
  if (!element) return;
  if (element.dataset.opens) document.getElementById(element.dataset.opens).showModal();
  else if (element.dataset.do === "close") element.closest("dialog").close();
  else attempt(() => actions[element.dataset.do](element));
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const handle = form.dataset.api ? send : submissions[form.dataset.submits];
  if (!handle) return;
  event.preventDefault();
  attempt(() => handle(form, submitter), form);
});

// A shared address holds only the filters that are set.
one(".filters")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value || value === "priority" && name === "sort") formData.delete(name);
});
