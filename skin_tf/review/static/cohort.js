// The Find cases screen: which search is open, and which of its views.

import * as form from "./cohort-form.js";
import * as reading from "./cohort-reading.js";
import * as results from "./cohort-results.js";
import { pathOf, refreshSearch, search, showView } from "./cohort-search.js";
import "./cohort-standing.js";
import { api, byId, showOnly, showTrouble, tell } from "./shell.js";

const VIEWS = { form, reading, results };
let view;
let labels;
let byPointer;

export async function open() {
  view = null; // No key may answer a case of the search that is being left.
  const opening = await api("searches/opening", {});
  const { searches } = opening;
  const chosen = searches.find(({ number }) => String(number) === sessionStorage.getItem("search")) ?? searches.at(-1);
  labels = opening.labels;
  byId("search-choice").replaceChildren(...searches.map(({ number, name }) => new Option(name, number, false, number === chosen.number)));
  for (const key of Object.keys(search)) delete search[key];
  search.number = chosen?.number;
  if (chosen) await refreshSearch();
  if (location.hash !== "#cohort") return;
  showOnly("cohort");
  await (chosen ? show("reading") : show("form", labels, null));
}

function show(name, ...details) {
  view = VIEWS[name];
  showTrouble(null);
  for (const each of Object.keys(VIEWS)) byId(`search-${each}`).hidden = each !== name;
  byId("search-bar").hidden = name === "form";
  byId("search-show-reading").ariaPressed = name === "reading";
  byId("search-show-results").ariaPressed = name === "results";
  return view.open(...details);
}

export const update = () => view?.update?.();

export function actionOf(event) {
  if (event.key.toLowerCase() === "v" && view && view !== form) return () => showView(view === reading ? "results" : "reading");
  return view?.actionOf?.(event);
}

byId("cohort").addEventListener("view", ({ detail }) => (detail[0] === "chosen" ? open() : show(...detail)));
byId("cohort").addEventListener("standing", () => (byId("search-order").value = search.order));
byId("search-show-reading").addEventListener("click", () => show("reading"));
byId("search-show-results").addEventListener("click", () => show("results"));
byId("search-new").addEventListener("click", () => show("form", labels, null));
byId("search-edit").addEventListener("click", () => show("form", labels, search));
byId("search-choice").addEventListener("change", async ({ target }) => {
  sessionStorage.setItem("search", target.value);
  await open();
});
for (const type of ["pointerdown", "keydown"]) byId("search-order").addEventListener(type, () => (byPointer = type === "pointerdown"));
byId("search-order").addEventListener("change", async ({ target }) => {
  if (byPointer) target.blur(); // So that the next key answers the case.
  await api(pathOf("order"), { order: target.value }, "PUT");
  tell("The new order starts with the next case.");
  await refreshSearch();
});
