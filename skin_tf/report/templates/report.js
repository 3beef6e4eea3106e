// The list, the keys and the browser's history.
"use strict";

const PAGE_SIZE = 50;
const CONTROLS = [...FACETS, ...["search", "lowest", "highest", "order", "target"].map(byId).filter(Boolean)];
const STOPS = [...document.querySelectorAll("button, input, select, summary, [tabindex]")]; // Those that stay.

let tab = "documents";
let matches = []; // Each is { row, field }: the field is the one that the filters found it by.
let applied = { terms: [], labels: [], result: "" }; // What the filters behind `matches` ask about.
let position = 0; // Of the open document, in `matches`.
let filtering = 0; // Counts the runs of `applyFilters`, so that a slow one can tell that it was overtaken.

const readControls = () => Object.fromEntries(CONTROLS.map((control) => [control.id, control.value]));
const focusList = () => byId("list").querySelector("[aria-current]")?.focus();

function setControls(values) {
  offerLabelsOf(chosenField({ field: "", ...values }));
  for (const control of CONTROLS) {
    control.value = values[control.id] ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0; // The file was written again, with other labels.
  }
}

// History. The state stays out of the address: browsers sync addresses, and a search may name a patient.

function remember(how = "replaceState") {
  const { id, number } = matches[position]?.row ?? {};
  const active = document.activeElement;
  const focus = byId("list").contains(active) ? "list" : STOPS.indexOf(active);
  history[how]({ tab, values: readControls(), open: id, number, focus }, "");
}

async function restore(state) {
  setControls(state?.values ?? {});
  showTab(state?.tab ?? "documents");
  showTrial();
  const stop = STOPS[state?.focus];
  if (stop?.closest("#performance details") && stop.tagName !== "SUMMARY") stop.closest("details").open = true;
  await applyFilters(state && rows[state.number]?.id === state.open ? rows[state.number] : undefined);
  if (stop?.getClientRects().length) stop.focus();
  else if (state?.focus === "list") focusList();
}

// A step that Back undoes.
async function go(change) {
  remember();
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

async function applyFilters(open) {
  const run = ++filtering;
  const isStale = () => run !== filtering;
  const values = readControls();
  const terms = searchTerms(values.search);
  const progress = (share) => (byId("matches").textContent = `Searching, ${Math.round(100 * share)}%`);
  byId("list").setAttribute("aria-busy", true);
  const searched = terms.length ? await filterInSlices(rows, (row) => holdsAll(wordsOf(row), terms), isStale, progress) : rows;
  if (isStale()) return;
  const [match, direction] = [matcher(values), { least: 1, most: -1, input: 0 }[values.order]];
  const confidence = ({ row, field }) => row.cells[field].confidence;
  matches = searched.map((row) => ({ row, field: match(row) })).filter(({ field }) => field >= 0);
  matches.sort((a, b) => direction * (confidence(a) - confidence(b)));
  applied = { terms, labels: chosenLabels(values), result: values.result };
  byId("matches").textContent = `${thousands(matches.length)} of ${thousands(rows.length)}`;
  select(matches.findIndex(({ row }) => row === open));
  await countOptions(searched, values, isStale);
  if (!isStale()) byId("list").setAttribute("aria-busy", false);
}

function setFilters(values) {
  const { order, target } = readControls();
  setControls({ order, target, ...values });
}

async function listOnly(values) {
  setFilters(values);
  showTab("documents");
  await applyFilters();
  focusList();
}

// The list

function select(wanted) {
  position = Math.max(0, Math.min(wanted, matches.length - 1));
  byId("nothing").hidden = matches.length > 0;
  byId("document").hidden = matches.length === 0;
  markEnd("previous", position === 0);
  markEnd("next", position === matches.length - 1);
  showList();
  if (!matches.length) return;
  const { row, field } = matches[position];
  const { missed = [], added = [] } = row.cells[field];
  const mistakes = { mistake: [...missed, ...added], missed, added }[applied.result] ?? [];
  showCase(row, applied.terms, { field, labels: applied.labels, mistakes });
}

// A button that is truly disabled would drop the keyboard's focus.
const markEnd = (id, atEnd) => byId(id).setAttribute("aria-disabled", atEnd);
const pageStart = () => position - (position % PAGE_SIZE);

function showList() {
  const list = byId("list");
  const hadFocus = list.contains(document.activeElement);
  const first = pageStart();
  const page = matches.slice(first, first + PAGE_SIZE);
  list.replaceChildren(...page.map((match, offset) => element("li", "", listEntry(match, first + offset))));
  byId("pager").hidden = matches.length <= PAGE_SIZE;
  byId("page").textContent = `Page ${first / PAGE_SIZE + 1} of ${Math.ceil(matches.length / PAGE_SIZE)}`;
  markEnd("previous-page", first === 0);
  markEnd("next-page", first + PAGE_SIZE >= matches.length);
  const current = list.querySelector("[aria-current]");
  if (hadFocus) current?.focus({ preventScroll: true });
  current?.scrollIntoView({ block: "nearest" });
}

function mistakesIn(row) {
  if (isForm) return fields.filter((_, number) => row.cells[number].wrong).map((field) => field.name).join(", ");
  return [["Missed", row.cells[0].missed], ["Added", row.cells[0].added]]
    .map(([verb, labels]) => [verb, among(labels, applied.labels)])
    .filter(([, labels]) => labels.length)
    .map(([verb, labels]) => `${verb} ${labelList(fields[0], labels)}`)
    .join(". ");
}

function listEntry({ row, field: number }, index) {
  const [field, cell] = [fields[number], row.cells[number]];
  // If an id is too long, its middle gives way: the end is what tells most ids apart.
  const letters = Array.from(row.short ?? row.id);
  const id = element("span", "id", element("span", "", letters.slice(0, -8).join("")), letters.slice(-8).join(""));
  id.title = row.id;
  const [mistakes, isSimple] = [mistakesIn(row), !isForm && !isMultiLabel];
  const answer = isMultiLabel ? `In doubt: ${field.names[cell.doubt]}` : `${isForm ? `${field.name}: ` : ""}${answerOf(field, cell)}`;
  const button = element(
    "button",
    "",
    id,
    element("span", "confidence quiet", percent(cell.confidence)),
    element("span", "labels", answer),
    element(
      "span",
      "badges",
      row.unfamiliar ? badge("caution", "Unfamiliar") : cell.decision === "review" ? badge("caution", "Review") : "",
      row.truncated ? badge("", "In part") : "",
      mistakes && isSimple ? badge("bad", "Mistake") : "",
    ),
    mistakes && !isSimple ? element("span", "errors", `✕ ${mistakes}`) : "",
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
  setFilters({});
  return applyFilters(matches[position]?.row);
});
onClick("next-hit", () => showHit(shown.hit + 1));

byId("performance").addEventListener("click", (event) => {
  const button = event.target.closest("[data-list]");
  if (button) go(() => listOnly(JSON.parse(button.dataset.list)));
});

let typingIn = null; // A spell of typing in one box is one step in the history.
for (const control of CONTROLS) {
  control.addEventListener("input", async () => {
    if (control !== typingIn) remember("pushState");
    typingIn = control.tagName === "INPUT" ? control : null;
    if (control.id === "field") setControls(withoutLabels(readControls()));
    await (control.id === "target" ? showTrial() : applyFilters());
    remember();
  });
  control.addEventListener("blur", () => (typingIn = null));
}
byId("filters").addEventListener("submit", (event) => event.preventDefault());

const STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
const SHORTCUTS = {
  k: () => select(position - 1),
  j: () => select(position + 1),
  f: () => showTopic(shown.topic + 1),
  F: () => showTopic(shown.topic - 1),
  e: () => showReason(shown.reason + 1),
  n: () => showHit(shown.hit + 1),
  N: () => showHit(shown.hit - 1),
  t: () => byId("text").focus(),
  "/": () => (byId("search").focus(), byId("search").select()),
};

function actionFor({ key, target, shiftKey }) {
  const step = key in STEPS && (() => select(position + STEPS[key]));
  if (key === "Escape" && target.id !== "search") return focusList;
  if (target.id === "search") return key === "Enter" ? SHORTCUTS[shiftKey ? "N" : "n"] : key.startsWith("Arrow") && step;
  if (target.matches("input, select")) return false;
  const sideways = { ArrowRight: SHORTCUTS.f, ArrowLeft: SHORTCUTS.F }[key];
  return SHORTCUTS[key] ?? (target.id !== "text" && (sideways || step)); // In the text, the arrows scroll.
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
