// Deciding and undoing, in the queue and in an incident.

import * as offers from "./offers.js";
import { all, api, element, insist, one, open, refreshIfPossible, toast, toastOnNextPage } from "./page.js";

const shown = () => one("#incident");
// Each keeps the version at which it was chosen, so that a decision covers nothing that came later.
const selection = new Map();
const unread = new Map(); // for those whose new posts refused a decision, the version before them
let subjects = [];

function seen(place) {
  const { incident: id, version, read, status, title } = place.dataset;
  // Only an incident's own page can say that its posts were shown.
  return { id, version: Number(version), read_version: read ? Number(read) : null, status, title };
}

function showSelection() {
  const rows = all("#queue [data-row]");
  for (const id of selection.keys()) if (!rows.some((row) => row.dataset.incident === id)) selection.delete(id);
  for (const row of rows) {
    const id = row.dataset.incident;
    one("[type=checkbox]", row).checked = selection.has(id);
    if (unread.has(id)) one(".subject > a", row).href = newPosts(id, unread.get(id));
  }
  if (rows.length) one("[data-do=all]").checked = selection.size === rows.length;
  for (const button of all("[data-do=decide]")) button.disabled = !selection.size;
  one("#selected").value = selection.size;
}

const newPosts = (id, since) => `/incidents/${id}?only=new&flagged=true&since=${since}`;

export const actions = {
  select(box) {
    const chosen = seen(box.closest("[data-row]"));
    if (!selection.delete(chosen.id)) selection.set(chosen.id, chosen);
    showSelection();
  },
  all(box) {
    selection.clear();
    if (box.checked) for (const chosen of all("#queue [data-row]").map(seen)) selection.set(chosen.id, chosen);
    showSelection();
  },
  decide({ dataset: { outcome } }) {
    subjects = shown() ? [seen(shown())] : [...selection.values()];
    const dialog = one(`#decide-${outcome}`);
    one("output", dialog).value = subjects.length > 1 ? `× ${subjects.length}` : "";
    one(".subjects", dialog).replaceChildren(...subjects.map(({ title }) => element("li", title)));
    const overturned = subjects.filter(({ status }) => status !== outcome && ["confirmed", "dismissed"].includes(status));
    const warning = one(".overturn", dialog);
    warning.hidden = !overturned.length;
    one("b", warning).textContent = overturned.length;
    Object.assign(one("input", warning), { checked: false, required: !warning.hidden });
    offers.tally();
    open(dialog);
    one("[name=reason]", dialog).select();
  },
  preset(button) {
    button.form.reason.value = button.value;
    button.form.reason.dispatchEvent(new Event("input", { bubbles: true })); // so that it is kept as a draft
    button.form.reason.focus();
  },
  // On an incident's page the key undoes only that incident's decision, never one out of sight.
  async undo(button) {
    const { decision, decisions } = button.dataset;
    const ids = decision ? [decision] : JSON.parse(decisions ?? "[]");
    if (!ids.length) return;
    delete one("#toast button").dataset.decisions;
    const results = await Promise.allSettled(ids.map((id) => api("POST", `/v1/decisions/${id}/undo`)));
    const refused = results.find((result) => result.reason);
    await refreshIfPossible();
    if (refused) throw refused.reason;
    toast(one("[data-undone]").dataset.undone);
  },
};

export const submissions = {
  async decide(form) {
    const { outcome, done, refused } = form.dataset;
    const incidents = subjects.map(({ id, version, read_version }) => ({ id, version, read_version, ...offers.particulars(form) }));
    const results = await insist("POST", "/v1/decisions", { incidents, outcome, reason: form.reason.value });
    const made = results.filter((result) => result.decision).map((result) => result.decision.id);
    const failures = results.filter((result) => result.failure).map((result) => result.failure.detail);
    for (const [i, { id, version }] of subjects.entries()) {
      if (results[i].decision) unread.delete(id);
      if (results[i].failure?.detail !== form.dataset.unread) continue;
      unread.set(id, version);
      if (!shown()) continue;
      toastOnNextPage(form.dataset.unread, { failed: true });
      return location.assign(newPosts(id, shown().dataset.since));
    }
    form.closest("dialog").close();
    if (!failures.length) {
      form.reset();
      offers.forget();
    }
    selection.clear();
    await refreshIfPossible();
    const count = (items) => (results.length > 1 ? ` × ${items.length}` : "");
    const said = [made.length && done + count(made), failures.length && `${refused}${count(failures)}: ${failures[0]}`];
    one("#toast button").dataset.decisions = JSON.stringify(made);
    toast(said.filter(Boolean).join(" · "), { failed: failures.length > 0, undoable: made.length > 0 });
  },
};

if (one("#selected")) {
  document.addEventListener("refreshed", showSelection);
  showSelection();
}
