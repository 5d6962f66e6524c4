// What is typed into a field with `data-draft` outlasts a reload, and signing in again. It stays in this tab.

import { all, one } from "./page.js";

const key = (field, path = location.pathname) => `draft ${document.body.dataset.account} ${path} ${field.dataset.draft}`;

// Drafts from incidents that were merged into this one are added to its own.
function inherit(field) {
  const former = one("#incident")?.dataset.former.split(" ").filter(Boolean) ?? [];
  for (const old of former.map((id) => key(field, `/incidents/${id}`))) {
    const draft = sessionStorage.getItem(old);
    if (!draft) continue;
    field.value = `${sessionStorage.getItem(key(field)) ?? ""} ${draft}`.trimStart();
    sessionStorage.setItem(key(field), field.value);
    sessionStorage.removeItem(old);
  }
}

function restore() {
  for (const field of all("[data-draft]")) {
    inherit(field);
    field.value ||= sessionStorage.getItem(key(field)) ?? "";
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.draft) sessionStorage.setItem(key(target), target.value);
});
document.addEventListener("reset", ({ target }) => {
  for (const field of all("[data-draft]", target)) sessionStorage.removeItem(key(field));
});
document.addEventListener("refreshed", restore);
restore();
