// Talking to the server, and showing its answers. Text from it is only ever set as text.

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export class Refusal extends Error {
  constructor(code, detail) {
    super(detail);
    this.code = code;
  }
}

async function reach(address, options) {
  try {
    return await fetch(address, options);
  } catch {
    throw new Refusal("offline", document.body.dataset.offline);
  }
}

export async function api(method, path, body) {
  const headers = { "X-CSRF-Token": document.body.dataset.csrf, "Content-Type": "application/json" };
  const response = await reach(path, { method, headers, body: body && JSON.stringify(body) });
  const answer = await response.json().catch(() => ({}));
  if (response.status === 401 && document.body.dataset.csrf) location.reload();
  if (!response.ok) throw new Refusal(answer.code, answer.detail ?? response.statusText);
  if (answer.csrf_token) document.body.dataset.csrf = answer.csrf_token;
  return answer;
}

let latestRefresh = 0;

// Replace the page's live regions, or only the named one, with the server's present ones.
export async function refresh(only, stillWanted = () => true) {
  const mine = ++latestRefresh;
  const response = await reach(location.href);
  if (response.redirected) return location.assign(response.url);
  if (!response.ok) throw new Refusal("offline", document.body.dataset.offline);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (mine !== latestRefresh || !stillWanted()) return;
  const focused = document.activeElement.closest("[data-row]")?.id;
  const states = ["current", "revealed"].map((state) => [state, all(`[data-row].${state}`).map((row) => row.id)]);
  for (const region of all(only ? `#${only}` : "[data-live]")) region.replaceWith(fresh.getElementById(region.id));
  for (const [state, ids] of states) for (const id of ids) document.getElementById(id)?.classList.add(state);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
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

// Run `task` every few seconds while the page is in view, and say so when it fails.
export function poll(task) {
  const banner = one("#offline");
  async function once() {
    try {
      if (!document.hidden) await task();
      banner.hidden = true;
    } catch {
      banner.textContent = document.body.dataset.offline;
      banner.hidden = false;
    }
    setTimeout(once, 3000);
  }
  setTimeout(once, 3000);
}
