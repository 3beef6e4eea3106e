// Starting a search, or changing its name, its description or its known cases.

import { search, showView } from "./cohort-search.js";
import { api, byId, reviewer } from "./shell.js";

let labels;
let edited; // The search, or null for a new one.

export function open(offered, existing) {
  [labels, edited] = [offered, existing];
  const hasFields = new Set(labels.map(({ field }) => field)).size > 1;
  for (const label of labels) label.title = hasFields ? `${label.field}: ${label.name}` : label.name;
  byId("search-label").replaceChildren(new Option("None", ""), ...labels.map(({ id, title }) => new Option(title, id)));
  byId("search-label-row").hidden = !labels.length;
  byId("search-form-title").textContent = edited ? "Edit this search" : "Find every case";
  byId("search-save").textContent = edited ? "Save" : "Start the search";
  byId("search-name").value = edited?.name ?? "";
  byId("search-description").value = edited?.description ?? "";
  byId("search-known").value = "";
  byId("search-cancel").hidden = !search.number;
  byId("search-error").hidden = true;
  byId(labels.length && !edited ? "search-label" : "search-name").focus();
}

byId("search-label").addEventListener("change", ({ target }) => {
  const label = labels.find(({ id }) => String(id) === target.value);
  if (!label || edited) return;
  byId("search-name").value = label.title;
  byId("search-description").value = label.descriptions.join("\n") || label.name;
});

// A column of ids from a spreadsheet would lose its line breaks in a box of one line.
byId("search-known").addEventListener("paste", (event) => {
  const { target, clipboardData } = event;
  event.preventDefault();
  target.setRangeText(clipboardData.getData("text").trim().split(/[\r\n\t]+/).join(", "), target.selectionStart, target.selectionEnd, "end");
});

byId("search-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = {
    reviewer: reviewer(),
    number: edited?.number ?? null,
    name: byId("search-name").value,
    description: byId("search-description").value,
    known: byId("search-known").value.split(",").filter((id) => id.trim()),
    label: byId("search-label").value ? Number(byId("search-label").value) : null,
  };
  try {
    sessionStorage.setItem("search", await api("searches", form, "PUT"));
    showView("chosen");
  } catch (error) {
    Object.assign(byId("search-error"), { textContent: error.message, hidden: false });
  }
});
byId("search-cancel").addEventListener("click", () => showView("reading"));
