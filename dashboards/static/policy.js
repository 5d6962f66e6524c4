// An admin's forms that are more than a list of fields: a platform's terms, and erasing a person.

import { all, api, element, one, open, toast } from "./page.js";

const lines = (area) => area.value.split("\n").map((line) => line.trim()).filter(Boolean);

// Commas part terms as lines do. A saved phrase with a comma, which the API allows, stays whole.
function phrases(area) {
  const saved = new Set(all("textarea", area.form).flatMap((other) => other.defaultValue.split("\n")));
  const parts = lines(area).flatMap((line) => (saved.has(line) ? [line] : line.split(/[,，、;；\t]/)));
  return parts.map((part) => part.trim()).filter(Boolean);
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
    const terms = all("[data-harm]", form).flatMap((area) => phrases(area).map((text) => ({ text, harm: area.dataset.harm || null })));
    const { settings } = await api("PATCH", form.dataset.path, { terms, harmless_terms: phrases(form.harmless) });
    for (const area of all("[data-harm]", form)) {
      area.value = settings.terms.filter(({ harm }) => (harm ?? "") === area.dataset.harm).map(({ text }) => text).join("\n");
    }
    form.harmless.value = settings.harmless_terms.join("\n");
    one(".failure", form).hidden = true;
    toast(form.dataset.done);
  },
};
