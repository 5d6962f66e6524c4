// Claiming and correcting, and keeping an incident's page up to date.

import { api, one, open, poll, refresh, refreshIfPossible, toast } from "./page.js";

const shown = () => one("#incident");

async function correct(kind, body) {
  const { incident, version } = shown().dataset;
  await api("POST", `/v1/incidents/${incident}/${kind}-corrections`, { version: Number(version), ...body });
  one("dialog[open]")?.close();
  await refreshIfPossible();
}

export const actions = {
  async next(button) {
    const query = new URLSearchParams(sessionStorage.getItem("queue") ?? "");
    if (shown()?.dataset.lease) query.set("after", shown().dataset.incident);
    const { incident } = await api("POST", `/v1/claims?${query}`);
    if (incident) location.assign(`/incidents/${incident.id}`);
    else toast(button.dataset.none);
  },
  async review({ dataset: { platform, post } }) {
    const { id } = await api("POST", "/v1/incidents", { platform, post_id: post });
    location.assign(`/incidents/${id}?start=${encodeURIComponent(post)}`);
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
  severity: () => open(one("#severity")),
  flag: (button) => correct("flag", { post_id: button.dataset.post, abusive: JSON.parse(button.dataset.abusive) }),
  reveal(body) {
    if (getSelection().isCollapsed) body.closest("[data-row]").classList.toggle("revealed");
  },
  revealAll: () => document.body.classList.toggle("blurring"),
  refresh: () => refresh(),
};

export const submissions = {
  role: (form, button) =>
    correct("role", {
      author_id: form.author_id.value || null,
      post_id: form.post_id.value || null,
      role: button.value || null,
      by_name: form.author_id.required,
    }),
  severity: (form, button) => correct("severity", { severity: button.value || null, read_version: Number(shown().dataset.read) }),
};

if (one("#queue")) sessionStorage.setItem("queue", location.search);

// Or reloading the page would make its new posts look like ones that had been read.
function keepNewMarked() {
  const address = new URL(location.href);
  if (one("#news").hidden || address.searchParams.has("since")) return;
  address.searchParams.set("since", shown().dataset.since);
  history.replaceState(null, "", address);
}

if (one("#changed")) {
  // The lease is renewed only while somebody is at work, and new posts are offered, never slipped in.
  let renewed = Date.now();
  let active = 0;
  let told = 0;
  for (const kind of ["keydown", "pointermove", "wheel", "touchstart"]) addEventListener(kind, () => (active = Date.now()));
  poll(async () => {
    const before = shown();
    const { incident, version, holder, lease, status, severity } = before.dataset;
    const now = await api("GET", `/v1/incidents/${incident}/summary`);
    if (before !== shown()) return;
    const sameHolder = (now.holder ?? "") === holder;
    const same = now.ruled_version <= Number(version) && now.status === status && now.severity === severity;
    one("#changed").hidden = same && sameHolder && !now.merged_into;
    if (now.version > Math.max(told, Number(version)) && !now.merged_into) {
      await refresh(["actions", "history", "news", "reports"]);
      keepNewMarked();
      told = now.version;
    }
    if (lease && sameHolder && active > renewed && Date.now() - renewed > (1000 * lease) / 4) {
      renewed = Date.now();
      await api("PUT", `/v1/incidents/${incident}/claim`);
    }
  });
}
