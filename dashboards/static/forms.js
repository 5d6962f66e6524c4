// Forms that name an API call in `data-api` send their fields to it as JSON.

import { all, api, one, refreshIfPossible, toast, toastOnNextPage } from "./page.js";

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
  // A change sends only what was changed here, or an old page would undo a colleague's work.
  if (form.dataset.api.startsWith("PATCH")) for (const name in body) if (!all(`[name=${name}]`, form).some(changed)) delete body[name];
  return body;
}

function changed(control) {
  if (control.options) return !control.selectedOptions[0]?.defaultSelected;
  return ["checkbox", "radio"].includes(control.type) ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

export async function send(form, button) {
  const { goes, then, done, refreshes, asks } = form.dataset;
  if (asks && !confirm(asks)) return;
  const answer = await api(...form.dataset.api.split(" "), fields(form, button));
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
