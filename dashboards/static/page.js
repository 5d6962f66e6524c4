// Talking to the server, and showing its answers. Text from it is only ever set as text.

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export class Refusal extends Error {
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

const offline = () => new Refusal("offline", document.body.dataset.offline);

export async function api(method, path, body) {
  const headers = { "X-CSRF-Token": document.body.dataset.csrf, "Content-Type": "application/json" };
  let response, answer;
  try {
    response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
    answer = response.status === 204 ? {} : await response.json();
  } catch {
    // The change may have been made, and only its answer lost.
    throw method === "GET" ? offline() : new Refusal("unanswered", document.body.dataset.unanswered);
  }
  if (response.status === 401 && document.body.dataset.csrf) location.reload();
  if (!response.ok) throw new Refusal(answer.code, answer.detail ?? response.statusText);
  if (answer.csrf_token) document.body.dataset.csrf = answer.csrf_token;
  return answer;
}

// For a call that the server answers the same way twice.
export const insist = (...call) =>
  api(...call).catch((error) => (error.code === "unanswered" ? api(...call) : Promise.reject(error)));

export function changed(control) {
  if (control.options) return control.selectedIndex !== Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
  return ["checkbox", "radio"].includes(control.type) ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

// This page as the server would give it now, or nothing if the browser is being sent elsewhere.
export async function present() {
  const address = new URL(location.href);
  const since = one("[data-since]")?.dataset.since;
  if (since && !address.searchParams.has("since")) address.searchParams.set("since", since);
  const response = await fetch(address).catch(() => Promise.reject(offline()));
  if (response.redirected) return location.assign(response.url);
  if (response.status === 403) return location.assign("/"); // the account's role has changed
  if (response.status === 404) throw new Refusal("not_found", document.body.dataset.gone);
  if (!response.ok) throw offline();
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export const alike = (form, page = document) => all(`form[data-api="${CSS.escape(form.dataset.api)}"]`, page);

let latestRefresh = 0;

// Replace the page's live regions, or only those with these ids, with the server's present ones.
export async function refresh(only, stillWanted = () => true) {
  const mine = only ? latestRefresh : ++latestRefresh;
  const fresh = await present();
  if (!fresh || mine !== latestRefresh || !stillWanted()) return;
  const focused = document.activeElement.closest("[data-row]")?.id;
  const states = ["current", "revealed"].map((state) => [state, all(`[data-row].${state}`).map((row) => row.id)]);
  const unsaved = all("form[data-api]").filter((form) => form.closest(".entry") && all("input, select", form).some(changed));
  for (const id of only ?? all("[data-live]").map((region) => region.id)) {
    const [region, latest] = [document.getElementById(id), fresh.getElementById(id)];
    if (!region?.isEqualNode(latest)) region?.replaceWith(latest ?? ""); // or a click or a selection is lost
  }
  for (const form of unsaved) if (!form.isConnected) alike(form)[0]?.replaceWith(form);
  for (const [state, ids] of states) for (const id of ids) document.getElementById(id)?.classList.add(state);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}

// After a change that was saved, a page that cannot be loaded again must not look like a refusal.
export const refreshIfPossible = (only) => refresh(only).catch(showOutdated);

function showOutdated(error) {
  const { gone, offline } = document.body.dataset;
  Object.assign(one("#offline"), { textContent: error?.code === "not_found" ? gone : offline, hidden: !error });
}

let toastTimer;

export function toast(text, { failed = false, undoable = false } = {}) {
  const box = one("#toast");
  one("span", box).textContent = text;
  one("button", box).hidden = !undoable;
  box.classList.toggle("failed", failed);
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), failed ? 15000 : 8000);
}

export const toastOnNextPage = (...said) => sessionStorage.setItem("toast", JSON.stringify(said));

if (sessionStorage.getItem("toast")) {
  toast(...JSON.parse(sessionStorage.getItem("toast")));
  sessionStorage.removeItem("toast");
}

export function open(dialog) {
  one(".failure", dialog).hidden = true;
  dialog.showModal();
}

export function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

// Run `task` every few seconds while the page is in view, and say so when it fails.
export function poll(task) {
  async function once() {
    try {
      if (!document.hidden) await task();
      showOutdated(null);
    } catch (error) {
      showOutdated(error);
    }
    setTimeout(once, 3000);
  }
  setTimeout(once, 3000);
}

// Not under an open dialog, nor from under somebody who is typing or tabbing through the page.
export const idle = () => !one("dialog[open], [data-live] :focus-visible:not([data-row])");
