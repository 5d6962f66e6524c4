// Keys, clicks and forms. An element with `data-key` is pressed by that key; `data-do` names what it does.

import * as deciding from "./deciding.js";
import "./drafts.js";
import { send } from "./forms.js";
import { all, idle, one, poll, Refusal, refresh, refreshIfPossible, toast } from "./page.js";
import * as policy from "./policy.js";
import * as review from "./review.js";

const actions = { ...deciding.actions, ...policy.actions, ...review.actions };
const submissions = { ...deciding.submissions, ...policy.submissions, ...review.submissions };
const TYPING = "input:not([type=checkbox], [type=radio]), textarea, select";
const COMPOSING = 229; // the key code of any key that an input method has taken
let busy = null; // the change that is under way: its form, and a promise of its end

// One change at a time, so that a double press does not act twice.
async function attempt(task, form) {
  if (busy) return;
  let end;
  busy = { form, ended: new Promise((resolve) => (end = resolve)) };
  try {
    await task();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (["stale", "held", "unanswered"].includes(error.code)) await refreshIfPossible();
    const place = form?.isConnected && one(".failure", form);
    if (place) Object.assign(place, { textContent: error.message, hidden: false });
    else toast(error.message, { failed: true });
  } finally {
    busy = null;
    end();
  }
}

function point(row) {
  one(".current")?.classList.remove("current");
  row.classList.add("current");
}

function inView(row) {
  const box = row.getBoundingClientRect();
  const frame = row.closest(".scrolls")?.getBoundingClientRect() ?? box;
  return box.bottom > Math.max(frame.top, 0) + 10 && box.top < Math.min(frame.bottom, innerHeight) - 10;
}

// A key never acts on a row that has been scrolled out of sight.
const current = () => all(".current").find(inView);

function move(step) {
  const rows = all("[data-row]");
  const row = current() ? rows[Math.max(0, rows.indexOf(current()) + step)] : (rows.find(inView) ?? rows[0]);
  if (!row) return;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

const numbered = (key) => (/^[1-9]$/.test(key) ? all("dialog[open] .presets button")[key - 1] : null);

function pressed(key) {
  // A digit alone never replaces a reason, even once the focus has left its field.
  if (one("dialog[open]")) return one("dialog[open] [name=reason]") ? null : numbered(key);
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const inRow = current()?.querySelector(selector);
  const onPage = all(selector).find((element) => !element.closest("[data-row], li"));
  return inRow ?? onPage ?? (key === "u" ? one("#toast button") : null);
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.isComposing || event.keyCode === COMPOSING || key === "Process") return;
  const inDialog = Boolean(one("dialog[open]"));
  if (event.altKey) {
    const preset = numbered(event.code.replace("Digit", ""));
    if (preset) event.preventDefault();
    return preset ? preset.click() : undefined;
  }
  if (target.matches(TYPING)) {
    if (key === "Escape" && !inDialog) target.blur();
    // Enter would press the first role. It leaves the field instead, so that a digit can choose one.
    if (key === "Enter" && target.closest("#role")) {
      event.preventDefault();
      one("#role .presets").focus();
    }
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

document.addEventListener("click", (event) => {
  const element = event.target.closest("[data-do], [data-opens]");
  if (!element) return;
  if (element.dataset.opens) document.getElementById(element.dataset.opens).showModal();
  else if (element.dataset.do === "close") element.closest("dialog").close();
  else if (element.dataset.do === "unfold") element.form.classList.remove("folded");
  else if (busy) event.preventDefault(); // or a box would show a tick that was not counted
  else attempt(() => actions[element.dataset.do](element));
});

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  const handle = form.dataset.api ? send : submissions[form.dataset.submits];
  if (!handle) return;
  event.preventDefault();
  if (busy?.form && busy.form !== form) await busy.ended; // another form's Save is no double press
  attempt(() => handle(form, submitter), form);
});

const landing = one("[data-landing]");
landing?.focus({ preventScroll: true });
landing?.scrollIntoView({ block: "center" });

if (one("[data-polls]")) poll(() => idle() && refresh(undefined, idle));

// A shared address holds only the filters that are set.
one(".filters")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value || value === "priority" && name === "sort") formData.delete(name);
});
