// An admin's forms that are more than a list of fields: a platform's terms, and erasing a person.

import { all, api, element, one, open, toast } from "./page.js";

const lines = (area) => area.value.split("\n").map((line) => line.trim()).filter(Boolean);

// Commas part terms as lines do. A saved phrase with a comma, which the API allows, stays whole.
function phrases(area) {
  const saved = new Set(all("textarea", area.form).flatMap((other) => other.defaultValue.split("\n")));
  const parts = lines(area).flatMap((line) => (saved.has(line) ? [line] : line.split(/[,，、;；\t]/)));
  return parts.map((part) => part.trim()).filter(Boolean);
}

// Only what was added or removed here changes the saved list, or an old page would undo a colleague's work.
function edited(area, saved) {
  const [before, now] = [new Set(area.defaultValue.split("\n")), new Set(phrases(area))];
  return [...saved.filter((text) => now.has(text) || !before.has(text)), ...[...now].filter((text) => !before.has(text))];
}

function savedIn(area, settings) {
  if (area.name === "harmless") return settings.harmless_terms;
  return settings.terms.filter(({ harm }) => (harm ?? "") === area.dataset.harm).map(({ text }) => text);
}

function erasure(form, preview) {
  const { platform, author } = form.dataset;
  const also = all("[name=also]:checked", form).map((box) => box.value);
  return api("POST", "/v1/erasures", { platform, author_id: author, names: lines(one("#other-names")), also, preview });
}

export const actions = {
  async previewErasure() {
    const form = one("#erase form");
    one("#doubtful").replaceChildren();
    const found = await erasure(form, true);
    for (const count of all("[data-count]", form)) count.textContent = found[count.dataset.count];
    one("#redacted").replaceChildren(...found.changed.map(({ text }) => element("li", text)));
    for (const { place, text } of found.left) {
      const label = element("label", text, { className: "check" });
      label.prepend(element("input", "", { type: "checkbox", name: "also", value: place }));
      one("#doubtful").append(label);
    }
    open(one("#erase"));
  },
};

export const submissions = {
  async erase(form) {
    await erasure(form, false);
    form.closest("dialog").close();
    one("main").replaceChildren(element("p", form.dataset.done, { className: "card empty" }));
  },
  async terms(form) {
    const { settings: latest } = await api("GET", form.dataset.path);
    const wanted = (area) => edited(area, savedIn(area, latest));
    const terms = all("[data-harm]", form).flatMap((area) => wanted(area).map((text) => ({ text, harm: area.dataset.harm || null })));
    const { settings } = await api("PATCH", form.dataset.path, { terms, harmless_terms: wanted(form.harmless) });
    for (const area of all("textarea", form)) area.value = area.defaultValue = savedIn(area, settings).join("\n");
    one(".failure", form).hidden = true;
    toast(form.dataset.done);
  },
};
