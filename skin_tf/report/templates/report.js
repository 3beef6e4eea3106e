// The filters, the list, the keys and the browser's history.
"use strict";

const PAGE_SIZE = 50;
const CONTROLS = ["search", "predicted", "truth", "result", "decision", "warning", "lowest", "highest", "order", "target"]
  .map(byId)
  .filter(Boolean);

let tab = "documents";
let matches = [];
let terms = [];
let position = 0; // Of the open document, in `matches`.
let filtering = 0; // Counts the runs of `applyFilters`, so that a slow one can tell that it was overtaken.

// History. The state stays out of the address: browsers sync addresses, and a search may name a patient.

function remember(how = "replaceState") {
  const values = Object.fromEntries(CONTROLS.map((control) => [control.id, control.value]));
  history[how]({ tab, values, open: matches[position]?.id, number: matches[position]?.number }, "");
}

async function restore(state) {
  for (const control of CONTROLS) {
    if (state) control.value = state.values[control.id] ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0; // The file was written again, with other labels.
  }
  showTab(state?.tab ?? "documents");
  showPromise();
  await applyFilters(state && rows[state.number]?.id === state.open ? rows[state.number] : undefined);
}

// A step that Back undoes.
async function go(change) {
  remember("pushState");
  await change();
  remember();
}

function showTab(name) {
  const changed = tab !== name;
  tab = name;
  for (const each of ["documents", "performance"]) {
    byId(each).hidden = each !== name;
    if (each === name) byId(`${each}-tab`).setAttribute("aria-current", "page");
    else byId(`${each}-tab`).removeAttribute("aria-current");
  }
  if (changed && name === "documents") select(position); // What is hidden cannot be scrolled.
}

// Filters

function hasLabel(choice, labels, unknown = []) {
  if (choice === "") return true;
  if (!labels) return false;
  if (choice === "none") return labels.length === 0;
  if (!choice.startsWith("not ")) return labels.includes(Number(choice));
  const label = Number(choice.slice("not ".length));
  return !labels.includes(label) && !unknown.includes(label);
}

// For a multi-label model, a result is about the labels that the filters name, if they name any.
function chosenLabels() {
  const choices = multiLabel ? [byId("predicted").value, byId("truth").value] : [];
  return choices.flatMap((choice) => choice.match(/\d+/) ?? []).map(Number);
}

const among = (labels, chosen) => (labels ?? []).filter((label) => !chosen.length || chosen.includes(label));

function hasResult(choice, row, chosen) {
  if (choice === "") return true;
  if (!row.truth) return false;
  const [missed, added, unknown] = [row.missed, row.added, row.unknown].map((labels) => among(labels, chosen).length > 0);
  const correct = !missed && !added && !(chosen.length && unknown);
  return { known: true, missed, added, mistake: missed || added, correct }[choice];
}

async function applyFilters(open) {
  const run = ++filtering;
  const { search, predicted, truth, result, decision, warning, lowest, highest, order } = Object.fromEntries(
    CONTROLS.map((control) => [control.id, control.value]),
  );
  // Moving the decimal point, unlike dividing, gives exactly the number that was typed.
  const fraction = (typed, blank) => (typed === "" ? blank : Number(`${typed}e-2`) || typed / 100);
  const [low, high, chosen, wanted] = [fraction(lowest, 0), fraction(highest, Infinity), chosenLabels(), searchTerms(search)];
  const keep = (row) =>
    hasLabel(predicted, row.predicted) &&
    hasLabel(truth, row.truth, row.unknown) &&
    hasResult(result, row, chosen) &&
    (decision === "" || row.decision === decision) &&
    (warning === "" || (warning === "familiar" ? !row.unfamiliar : row[warning])) &&
    row.confidence >= low &&
    row.confidence <= high &&
    (!wanted.length || holdsAll((row.words ??= fold(`${row.id}\n${detailOf(row).text}`)), wanted));
  const progress = (share) => (byId("matches").textContent = `Searching, ${Math.round(100 * share)}%`);
  byId("list").setAttribute("aria-busy", true);
  const found = await filterInSlices(rows, keep, () => run !== filtering, progress);
  if (run !== filtering) return;
  const direction = { least: 1, most: -1, input: 0 }[order];
  matches = found.sort((a, b) => direction * (a.confidence - b.confidence));
  terms = wanted;
  byId("matches").textContent = `${thousands(matches.length)} of ${thousands(rows.length)}`;
  select(matches.indexOf(open));
  byId("list").setAttribute("aria-busy", false);
}

async function listOnly(values) {
  byId("filters").reset();
  for (const [id, value] of Object.entries(values)) byId(id).value = value;
  showTab("documents");
  await applyFilters();
  byId("list").querySelector("[aria-current]")?.focus();
}

// The list

function select(wanted) {
  position = Math.max(0, Math.min(wanted, matches.length - 1));
  byId("nothing").hidden = matches.length > 0;
  byId("document").hidden = matches.length === 0;
  markEnd("previous", position === 0);
  markEnd("next", position === matches.length - 1);
  if (matches.length) showCase(matches[position], terms, chosenLabels());
  showList();
}

// A button that is truly disabled would drop the keyboard's focus.
const markEnd = (id, atEnd) => byId(id).setAttribute("aria-disabled", atEnd);
const pageStart = () => position - (position % PAGE_SIZE);

function showList() {
  const list = byId("list");
  const hadFocus = list.contains(document.activeElement);
  const first = pageStart();
  const page = matches.slice(first, first + PAGE_SIZE);
  list.replaceChildren(...page.map((row, offset) => element("li", "", listEntry(row, first + offset))));
  byId("pager").hidden = matches.length <= PAGE_SIZE;
  byId("page").textContent = `Page ${first / PAGE_SIZE + 1} of ${Math.ceil(matches.length / PAGE_SIZE)}`;
  markEnd("previous-page", first === 0);
  markEnd("next-page", first + PAGE_SIZE >= matches.length);
  const current = list.querySelector("[aria-current]");
  if (hadFocus) current?.focus({ preventScroll: true });
  current?.scrollIntoView({ block: "nearest" });
}

function listEntry(row, index) {
  // If an id is too long, its middle gives way: the end is what tells most ids apart.
  const letters = Array.from(row.short ?? row.id);
  const id = element("span", "id", element("span", "", letters.slice(0, -8).join("")), letters.slice(-8).join(""));
  id.title = row.id;
  const errors = [["Missed", row.missed], ["Added", row.added]]
    .map(([verb, labels]) => [verb, among(labels, chosenLabels())])
    .filter(([, labels]) => labels.length)
    .map(([verb, labels]) => `${verb} ${labelList(labels)}`);
  const button = element(
    "button",
    "",
    id,
    element("span", "confidence quiet", percent(row.confidence)),
    element("span", "labels", labelList(row.predicted)),
    element(
      "span",
      "badges",
      row.unfamiliar ? badge("caution", "Unfamiliar") : row.decision === "review" ? badge("caution", "Review") : "",
      row.truncated ? badge("", "In part") : "",
      errors.length && !multiLabel ? badge("bad", "Mistake") : "",
    ),
    errors.length && multiLabel ? element("span", "errors", `✕ ${errors.join(". ")}`) : "",
  );
  button.tabIndex = index === position ? 0 : -1;
  if (index === position) button.setAttribute("aria-current", "true");
  button.addEventListener("click", () => go(() => select(index)));
  return button;
}

// Controls

function onClick(id, action) {
  byId(id)?.addEventListener("click", () => byId(id).getAttribute("aria-disabled") === "true" || action());
}

function onStep(id, change) {
  onClick(id, () => go(change));
}

onStep("documents-tab", () => showTab("documents"));
onStep("performance-tab", () => showTab("performance"));
onStep("previous", () => select(position - 1));
onStep("next", () => select(position + 1));
onStep("previous-page", () => select(pageStart() - PAGE_SIZE));
onStep("next-page", () => select(pageStart() + PAGE_SIZE));
onStep("clear", () => {
  byId("filters").reset();
  return applyFilters(matches[position]);
});
onStep("list-coded", () => {
  const warning = rows.some((row) => row.unfamiliar) ? "familiar" : "";
  return listOnly({ lowest: asPercentage(typedPromise().cut), result: "known", warning });
});
onClick("next-hit", () => showHit(shown.hit + 1));
onClick("print-scores", () => print());
onClick("print-document", () => {
  document.body.classList.add("printing-document");
  print();
});
addEventListener("afterprint", () => document.body.classList.remove("printing-document"));

byId("performance").addEventListener("click", (event) => {
  const cell = event.target.closest("[data-truth]");
  if (cell) go(() => listOnly({ truth: cell.dataset.truth, predicted: cell.dataset.predicted }));
});

let typingIn = null; // A spell of typing in one box is one step in the history.
for (const control of CONTROLS) {
  control.addEventListener("input", async () => {
    if (control !== typingIn) remember("pushState");
    typingIn = control.tagName === "INPUT" ? control : null;
    await (control.id === "target" ? showPromise() : applyFilters());
    remember();
  });
  control.addEventListener("blur", () => (typingIn = null));
}
byId("filters").addEventListener("submit", (event) => event.preventDefault());

const STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
const SHORTCUTS = {
  k: () => select(position - 1),
  j: () => select(position + 1),
  e: () => showReason(shown.reason + 1),
  n: () => showHit(shown.hit + 1),
  N: () => showHit(shown.hit - 1),
  t: () => byId("text").focus(),
  "/": () => (byId("search").focus(), byId("search").select()),
};

function actionFor({ key, target, shiftKey }) {
  const step = key in STEPS && (() => select(position + STEPS[key]));
  if (key === "Escape" && target.id !== "search") return () => byId("list").querySelector("[aria-current]")?.focus();
  if (target.id === "search") return key === "Enter" ? SHORTCUTS[shiftKey ? "N" : "n"] : key.startsWith("Arrow") && step;
  if (target.matches("input, select")) return false;
  return SHORTCUTS[key] ?? (target.id !== "text" && step); // In the text, the arrows scroll.
}

addEventListener("keydown", (event) => {
  const action = tab === "documents" && !(event.ctrlKey || event.metaKey || event.altKey) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
  if (!event.repeat) remember(); // Browsers limit how often the history may change.
});
addEventListener("keyup", ({ key }) => (key in STEPS || key in SHORTCUTS) && remember());
addEventListener("popstate", (event) => {
  typingIn = null;
  restore(event.state);
});

restore(history.state).then(() => remember());
