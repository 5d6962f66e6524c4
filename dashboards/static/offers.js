// The actions and roles that are ticked in the dialog that confirms an incident.

import { all, element, one } from "./page.js";

// What the moderator changed outlasts a refresh, or a refusal would bring back a penalty that they had unticked.
const changes = new Map();

function key(control) {
  const { author, post, role } = control.closest("li").dataset;
  return JSON.stringify([author, post, role, control.options ? "policy" : control.value]);
}

const ticked = (name, within) => all(`[name=${name}]:checked`, within);

export function particulars(form) {
  const row = (box) => box.closest("li");
  const whom = ({ dataset }) => (dataset.author ? { author_id: dataset.author } : { post_id: dataset.post });
  return {
    actions: ticked("action", form).map((box) => ({ type: box.value, policy: one("select", row(box))?.value || null, ...whom(row(box)) })),
    roles: ticked("affirm", form).map((box) => ({ role: box.value, ...whom(row(box)) })),
  };
}

export function forget() {
  changes.clear();
}

// The list may be longer than the screen, so what it will send is counted beside the button.
export function tally() {
  const counts = new Map();
  for (const { dataset: { name } } of ticked("action")) counts.set(name, (counts.get(name) ?? 0) + 1);
  one("#tally")?.replaceChildren(...[...counts].map(([name, count]) => element("b", `${name} × ${count}`, { className: "badge" })));
}

document.addEventListener("change", ({ target }) => {
  if (!target.closest("#offers")) return;
  changes.set(key(target), target.options ? { value: target.value } : { checked: target.checked });
  tally();
});

document.addEventListener("refreshed", () => {
  for (const control of all("#offers :is(input, select)")) Object.assign(control, changes.get(key(control)));
  tally();
});
