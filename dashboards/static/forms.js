// Forms that name an API call in `data-api` send their fields to it as JSON.

import { alike, all, api, changed, one, present, Refusal, refreshIfPossible, toast, toastOnNextPage } from "./page.js";

function fields(form, button) {
  const body = Object.fromEntries(new FormData(form, button));
  for (const box of all("[type=checkbox]", form)) {
    const ticked = all(`[name=${box.name}]:checked`, form).map((each) => each.value);
    body[box.name] = box.hasAttribute("value") ? ticked : box.checked;
  }
  for (const input of all("[type=number], [data-number]", form)) body[input.name] = input.value ? Number(input.value) : null;
  for (const input of all("[data-zone]", form)) body[input.name] = Intl.DateTimeFormat().resolvedOptions().timeZone;
  for (const input of all("[data-list]", form)) body[input.name] = input.value.split(/[,，]/).map((item) => item.trim()).filter(Boolean);
  for (const input of all("[data-optional]", form)) body[input.name] = input.value || null;
  for (const input of all("[data-boolean]", form)) body[input.name] = input.value === "true";
  return body;
}

// Only what was changed here is sent, and only if no colleague has changed that too since the page was loaded.
async function changes(form, body) {
  const names = Object.keys(body).filter((name) => all(`[name=${name}]`, form).some(changed));
  const latest = alike(form, await present())[alike(form).indexOf(form)];
  const loaded = form.cloneNode(true);
  loaded.reset();
  const [before, now] = [fields(loaded), fields(latest ?? loaded)];
  const overtaken = names.filter((name) => ![before, body].some((mine) => String(mine[name]) === String(now[name])));
  for (const name of overtaken) {
    const theirs = all(`[name=${name}]`, latest);
    all(`[name=${name}]`, form).forEach((control, i) => control.replaceWith(theirs[i]));
  }
  if (overtaken.length) throw new Refusal("overtaken", document.body.dataset.overtaken);
  return Object.fromEntries(names.map((name) => [name, body[name]]));
}

export async function send(form, button) {
  const { goes, then, done, refreshes, asks } = form.dataset;
  if (asks && !confirm(asks)) return;
  const [[method, path], body] = [form.dataset.api.split(" "), fields(form, button)];
  const answer = await api(method, path, method === "PATCH" && one("input, select", form) ? await changes(form, body) : body);
  if (form.dataset.api === "DELETE /v1/session") sessionStorage.clear();
  if (done && (goes || then)) toastOnNextPage(done);
  if (goes) return location.assign(goes);
  if (then === "reload") return location.reload();
  form.reset();
  for (const failure of all(".failure", form)) failure.hidden = true;
  document.activeElement.blur();
  if (answer.secret ?? answer.link) {
    const input = one("#secret input");
    input.value = answer.secret ?? answer.link;
    one("#secret").showModal();
    input.select();
  }
  if (answer.result) toast(answer.result, { failed: !answer.delivered });
  else if (done) toast(done);
  await refreshIfPossible(refreshes?.split(" "));
}
