// Which rows the filters let through, and how many each of their options would.
// `values` maps the id of each control to its value.
"use strict";

const FACETS = ["field", "predicted", "truth", "result", "decision", "warning"].map(byId).filter(Boolean);

// A form's filters are about the chosen field, or else any.
const chosenField = (values) => (isForm ? (values.field === "" ? null : Number(values.field)) : 0);

// The labels that the filters name. For a field with several, a result is about those alone.
function chosenLabels(values) {
  const several = fields[chosenField(values)]?.kind === "choices";
  return [values.result, ...(several ? [values.predicted, values.truth] : [])].flatMap((choice) => choice.match(/\d+/) ?? []).map(Number);
}

const among = (labels, chosen) => (labels ?? []).filter((label) => !chosen.length || chosen.includes(label));

function labelTest(choice) {
  if (choice === "") return () => true;
  if (choice === "none") return (labels) => labels?.length === 0;
  const label = Number(choice.match(/\d+/));
  if (choice.startsWith("not ")) return (labels, unknown) => labels && !labels.includes(label) && !unknown?.includes(label);
  return (labels) => labels?.includes(label);
}

function resultTest(choice, chosen) {
  const has = (labels) => labels !== undefined && among(labels, chosen).length > 0;
  const mistake = (cell) => (chosen.length ? has(cell.missed) || has(cell.added) : cell.wrong);
  if (choice.startsWith("label ")) {
    const label = Number(choice.match(/\d+/));
    return (cell) => cell.missed?.includes(label) || cell.added?.includes(label);
  }
  return {
    "": () => true,
    known: (cell) => cell.truth,
    missed: (cell) => has(cell.missed),
    added: (cell) => has(cell.added),
    correct: (cell) => cell.truth && !mistake(cell) && !(chosen.length && has(cell.unknown)),
    mistake,
  }[choice];
}

// A confidence is compared as the page shows it, to one decimal place, or to as many as were typed.
function boundTest(typed, holds) {
  if (typed === "") return () => true;
  const places = Math.min(Math.max(typed.split(".")[1]?.length ?? 0, 1), 12);
  return (confidence) => holds(Number((100 * confidence).toFixed(places)), Number(typed));
}

// Gives a function of a row: the number of its least sure field that passes the filters, or -1.
function matcher(values) {
  const { decision, warning, result } = values;
  const [predicted, truth, hasResult] = [labelTest(values.predicted), labelTest(values.truth), resultTest(result, chosenLabels(values))];
  const [low, high] = [boundTest(values.lowest, (a, b) => a >= b), boundTest(values.highest, (a, b) => a <= b)];
  const numbers = chosenField(values) === null ? [...fields.keys()] : [chosenField(values)];
  const passes = (cell) =>
    predicted(cell.predicted) && truth(cell.truth, cell.unknown) && hasResult(cell) &&
    (decision === "" || cell.decision === decision) && low(cell.confidence) && high(cell.confidence);
  // A whole form is correct, or coded alone, only if all of its cells are.
  const spoils = (cell) => numbers.length > 1 && ((result === "correct" && cell.wrong) || (decision === "auto" && cell.decision !== "auto"));
  return (row) => {
    if (warning !== "" && !(warning === "familiar" ? !row.unfamiliar : row[warning])) return -1;
    const { cells } = row;
    let best = -1;
    for (const number of numbers) {
      if (spoils(cells[number])) return -1;
      if (passes(cells[number]) && (best < 0 || cells[number].confidence < cells[best].confidence)) best = number;
    }
    return best;
  };
}

// All of a case that the page shows as written: its id, its notes' headings, its values and its text.
function wordsOf(row) {
  if (row.words === undefined) {
    const { text, notes } = detailOf(row);
    row.words = fold([row.id, ...notes.map(headingOf), ...row.cells.map((cell) => cell.value ?? ""), text].join("\n"));
  }
  return row.words;
}

// Each option gets the number of rows that choosing it would list, with the search and the other filters.
function countOptions(searched, values, isStale) {
  const count = (option) => {
    const { id } = option.closest("select");
    const match = matcher({ ...(id === "field" ? withoutLabels(values) : values), [id]: option.value });
    const total = searched.reduce((sum, row) => sum + (match(row) >= 0), 0);
    option.textContent = `${(option.dataset.name ??= option.textContent)} (${thousands(total)})`;
  };
  const options = FACETS.flatMap((select) => [...select.options]).filter((option) => option.value !== "");
  return filterInSlices(options, count, isStale, () => {});
}

// One field's labels mean nothing in another.
const withoutLabels = (values) => ({ ...values, predicted: "", truth: "", result: values.result.replace(/label \d+/, "mistake") });

function offerLabelsOf(number) {
  const field = fields[number];
  const options = (value, words) => (field?.names ?? []).map((name, label) => new Option(words(name), value(label)));
  const group = (label, options) => Object.assign(element("optgroup", "", ...options), { label });
  for (const select of [byId("predicted"), byId("truth")]) {
    select.replaceChildren(new Option(field ? "Any" : "Choose a field", ""), ...options(String, String));
    select.disabled = !field;
    if (field?.kind !== "choices") continue;
    select.append(new Option("No label", "none"), group("Without", options((label) => `not ${label}`, (name) => `Not ${name}`)));
  }
  byId("result").querySelector("optgroup")?.remove();
  if (!field || !hasClasses(field)) return;
  byId("result").append(group("A label’s mistakes, missed or added", options((label) => `label ${label}`, (name) => `${name} mistakes`)));
}
