// What is typed into a field with `data-draft` outlasts a reload, and signing in again. It stays in this tab.

import { all } from "./page.js";

const key = (field) => `draft ${document.body.dataset.account} ${location.pathname} ${field.dataset.draft}`;

function restore() {
  for (const field of all("[data-draft]")) field.value ||= sessionStorage.getItem(key(field)) ?? "";
}

document.addEventListener("input", ({ target }) => {
  if (target.dataset.draft) sessionStorage.setItem(key(target), target.value);
});
document.addEventListener("reset", ({ target }) => {
  for (const field of all("[data-draft]", target)) sessionStorage.removeItem(key(field));
});
document.addEventListener("refreshed", restore);
restore();
