// Claiming, deciding and correcting, in the queue and in an incident.

import { all, api, one, poll, refresh, toast } from "./page.js";

const shown = () => one("#incident");
const seen = (element) => ({ id: element.dataset.incident, version: Number(element.dataset.version) });
// Each keeps the version at which it was chosen, so that a change since then refuses the decision.
const selection = new Map();
let subjects = [];

function showSelection() {
  const rows = all("#queue [data-row]");
  for (const id of selection.keys()) if (!rows.some((row) => row.dataset.incident === id)) selection.delete(id);
  for (const row of rows) one("[type=checkbox]", row).checked = selection.has(row.dataset.incident);
  if (rows.length) one("[data-do=all]").checked = selection.size === rows.length;
  one("#selected").value = selection.size;
}

function open(dialog) {
  one(".failure", dialog).hidden = true;
  dialog.showModal();
}

async function correct(kind, body) {
  const { id, version } = seen(shown());
  await api("POST", `/v1/incidents/${id}/${kind}-corrections`, { version, ...body });
  one("dialog[open]")?.close();
  await refresh();
}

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
  async next(button) {
    const query = new URLSearchParams(sessionStorage.getItem("queue") ?? "");
    if (shown()?.dataset.lease) query.set("after", shown().dataset.incident);
    const { incident } = await api("POST", `/v1/claims?${query}`);
    if (incident) location.assign(`/incidents/${incident.id}`);
    else toast(button.dataset.none);
  },
  decide(button) {
    subjects = selection.size ? [...selection.values()] : all("#incident, #queue .current").map(seen);
    if (!subjects.length) return;
    const dialog = one(`#decide-${button.dataset.outcome}`);
    one("output", dialog).value = subjects.length > 1 ? `× ${subjects.length}` : "";
    open(dialog);
    one("input", dialog).select();
  },
  preset(button) {
    button.form.reason.value = button.value;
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
    await refresh();
    if (refused) throw refused.reason;
    toast(one("[data-undone]").dataset.undone);
  },
  role(button) {
    const { author = "", post = "", name = "", role } = button.dataset;
    const form = one("#role form");
    form.author_id.value = author;
    form.post_id.value = post;
    form.author_id.required = !name;
    form.author_id.closest("label").hidden = Boolean(name);
    one("bdi", form).textContent = name;
    open(one("#role"));
    if (role) one(`[value=${role}]`, form).focus();
  },
  flag: (button) => correct("flag", { post_id: button.dataset.post, abusive: JSON.parse(button.dataset.abusive) }),
  reveal(body) {
    if (getSelection().isCollapsed) body.closest("[data-row]").classList.toggle("revealed");
  },
  revealAll: () => document.body.classList.toggle("blurring"),
  refresh: () => refresh(),
};

export const submissions = {
  async decide(form) {
    const { outcome, done, refused } = form.dataset;
    const results = await api("POST", "/v1/decisions", { incidents: subjects, outcome, reason: form.reason.value });
    const made = results.filter((result) => result.decision).map((result) => result.decision.id);
    const failures = results.filter((result) => result.failure).map((result) => result.failure.detail);
    form.closest("dialog").close();
    if (!failures.length) form.reset();
    selection.clear();
    await refresh();
    const count = (items) => (results.length > 1 ? ` × ${items.length}` : "");
    const said = [made.length && done + count(made), failures.length && `${refused}${count(failures)}: ${failures[0]}`];
    one("#toast button").dataset.decisions = JSON.stringify(made);
    toast(said.filter(Boolean).join(" · "), { failed: failures.length > 0, undoable: made.length > 0 });
  },
  role: (form, button) =>
    correct("role", {
      author_id: form.author_id.value || null,
      post_id: form.post_id.value || null,
      role: button.value || null,
    }),
};

if (one("#queue")) {
  sessionStorage.setItem("queue", location.search);
  if (one("#selected")) document.addEventListener("refreshed", showSelection);
  // Not under an open dialog, nor from under somebody who is tabbing through the page.
  const idle = () => !one("dialog[open], [data-live] :focus-visible:not([data-row])");
  poll(() => idle() && refresh(undefined, idle));
}

if (one("#changed")) {
  // The lease is renewed only while somebody is at work, and new posts are offered, never slipped in.
  let renewed = Date.now();
  let active = 0;
  for (const kind of ["keydown", "pointermove", "wheel"]) addEventListener(kind, () => (active = Date.now()));
  poll(async () => {
    const before = shown();
    const { incident, version, holder, lease } = before.dataset;
    const now = await api("GET", `/v1/incidents/${incident}/summary`);
    if (before !== shown()) return;
    const sameHolder = (now.holder ?? "") === holder;
    one("#changed").hidden = now.version === Number(version) && sameHolder && !now.merged_into;
    if (lease && sameHolder && active > renewed && Date.now() - renewed > (1000 * lease) / 4) {
      renewed = Date.now();
      await api("PUT", `/v1/incidents/${incident}/claim`);
    }
  });
}
