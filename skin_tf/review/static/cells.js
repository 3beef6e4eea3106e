// Draws a form: a line for each cell, and below them the answers that the chosen one can take.

import { inOrder } from "./passages.js";
import { hasLabels, same } from "./row.js";
import { BLANK, NOT_STATED, button, byId, chance, codebook, inWords, keyOf, when } from "./shell.js";
import { UNSURE_BELOW } from "./verdict.js";

const BEFORE = 14; // Characters that are shown before a value.
const SHORT_ANSWER = 11; // As long as a date.
const [FEWEST_RIVALS, UNLIKELY] = [3, 0.01]; // More candidates are shown only if they are likelier than this.
const FEW_OPTIONS = 6; // They get a line each, where there is room.
const KEYS_IN_ORDER = 10; // More labels than this are shown the likeliest first.

// A sign, a word and a class for each state of a cell, so that colour is never alone.
function stateOf(row, field) {
  const [settled, cell, guess] = [row.settled(field), row.cell(field), row.guess(field)];
  if (settled !== null) {
    const before = cell?.value ?? guess?.value;
    return settled === BLANK ? ["–", "Blank", "done"] : before === undefined ? ["✓", "Filled", "done"] : same(settled, before) ? ["✓", "Accepted", "done"] : ["✓", "Changed", "done"];
  }
  if (cell && row.isAsked(field)) return ["!", cell.earlier ? "Earlier" : "Disputed", "unsure"];
  if (cell) return ["✓", cell.from_file ? "From file" : "Saved", "saved"];
  if (!row.isAsked(field)) return ["·", guess ? "By model" : "", "open"];
  if (!guess) return ["○", "", "open"];
  if (guess.warning === "early") return ["?", "A guess", "unsure"];
  return guess.confidence < UNSURE_BELOW || guess.warning === "conflict" ? ["?", chance(guess.confidence), "unsure"] : ["○", chance(guess.confidence), "open"];
}

const tidy = (text, passage) => text.slice(passage).replace(/\s+/g, " ");

// A few words of the text, with the value in them marked.
function snippet(row, field, text) {
  const reason = row.reason(field);
  if (!reason) return [];
  const terms = row.isSuggested(field) && row.guess(field).places.length > 1 ? inOrder(row.places(field)) : [];
  if (terms.length) return [field.kind === "number" ? "From " : "", ...terms.flatMap((term, at) => [at ? ", " : "", element("b", "", tidy(text, term))])];
  let place = row.places(field).length ? reason : null;
  if (hasLabels(field)) {
    const name = inWords(row.value(field)).toLowerCase();
    const at = name.length > 1 ? text.slice(reason).toLowerCase().indexOf(name) : -1;
    const start = reason.start + Array.from(text.slice(reason).slice(0, at)).length;
    place = at < 0 ? null : { start, end: start + Array.from(name).length };
  }
  return place ? around(text, place, BEFORE) : [tidy(text, reason).slice(0, 200)];
}

function around(text, place, characters) {
  const part = text.partOf(place) ?? place;
  const start = Math.max(part.start, place.start - characters);
  const before = tidy(text, { start, end: place.start });
  return [start > part.start ? `…${before.replace(/^\S*\s+(?=\S)/, "")}` : before, element("b", "", tidy(text, place)), tidy(text, { start: place.end, end: Math.min(part.end, place.end + 80) })];
}

export function drawCells(row, fields, active, text, select) {
  byId("cells").style.setProperty("--name-length", Math.max(...codebook.form.map(({ name }) => name.length)));
  byId("cells").replaceChildren(...fields.map((field) => {
    const [[sign, word, kind], value] = [stateOf(row, field), row.value(field)];
    const answer = element("span", `answer-of ${typeof value === "string" && [NOT_STATED, BLANK].includes(value) ? "no-value" : ""}`, value === null ? "" : inWords(value));
    const isLong = answer.textContent.length > SHORT_ANSWER; // No answer is cut off to make room for its words.
    answer.classList.toggle("long", isLong);
    const parts = [element("i", "sign", sign), element("span", "name", field.name), answer, element("span", "snippet", ...(isLong ? [] : snippet(row, field, text))), element("small", "", word)];
    parts[0].ariaHidden = true;
    const line = button(`cell ${kind}`, () => select(field), ...parts);
    Object.assign(line, { tabIndex: -1, ariaCurrent: field === active || null, title: `${field.name}: ${answer.textContent}` });
    line.dataset.field = field.name;
    return element("li", "", line);
  }));
  const line = byId("cells").querySelector("[aria-current]");
  const spoken = [...line.children].slice(1).map((part) => part.textContent).filter(Boolean).join(". ");
  if (byId("cell-spoken").textContent !== spoken) byId("cell-spoken").textContent = spoken;
}

// [{ value, probability, key }]: a field's labels, or the model's candidates for a number or a date.
export function optionsOf(row, field, typed = "") {
  const [guess, cell] = [row.guess(field), row.cell(field)];
  const shown = (option) => (guess?.warning === "early" ? { ...option, probability: undefined } : option);
  const likelihood = (value) => (same(value, guess?.value) && field.kind !== "choices" ? guess.confidence : guess?.rivals.find(([each]) => same(each, value))?.[1]);
  if (!hasLabels(field)) {
    const rivals = (guess?.rivals ?? []).filter(([, probability], at) => at < FEWEST_RIVALS || probability > UNLIKELY);
    const values = [cell?.value, guess?.value, ...rivals.map(([value]) => value), row.settled(field)];
    const distinct = values.filter((value, at) => ![undefined, null, NOT_STATED, BLANK].includes(value) && values.findIndex((each) => same(each, value)) === at);
    return distinct.map((value) => shown({ value, probability: likelihood(value), key: "" }));
  }
  const wanted = typed.trim().toLowerCase();
  const rank = ({ name }) => (!wanted || name === wanted ? 0 : name.startsWith(wanted) ? 1 : 2);
  const options = field.labels.map(({ id, name, descriptions }, at) => ({ value: [id], probability: likelihood([id]), key: keyOf(at), name: name.toLowerCase(), descriptions }));
  if (options.length > KEYS_IN_ORDER) options.sort((one, other) => (other.probability ?? 0) - (one.probability ?? 0));
  const found = options.filter(({ name }) => name.includes(wanted)).sort((one, other) => rank(one) - rank(other)).map(shown);
  return wanted && !found.some(({ name }) => name === wanted) ? [...found, { added: typed.trim(), key: "" }] : found;
}

export const isChosen = (option, value) => (Array.isArray(option.value) && Array.isArray(value) ? value.includes(option.value[0]) : same(option.value, value));

function noteOn(row, field) {
  const [cell, guess] = [row.cell(field), row.guess(field)];
  if (cell && guess && !same(cell.value, guess.value)) return [`${cell.reviewer} gave ${inWords(cell.value)}. The model would say ${inWords(guess.value)}.`, true];
  if (cell) return [`${cell.from_file ? "From " : ""}${cell.reviewer}, ${when(cell.time)}${cell.earlier ? ", for the earlier text" : ""}`];
  if (guess?.warning === "conflict") return ["This does not go with another cell, or another passage.", true];
  if (guess?.warning === "early" && row.isPending(field)) return ["Few rows have taught this field, so check it in the text."];
  return [field.descriptions[0] ?? { choice: field.labels.length > FEW_OPTIONS ? `Choose one of ${field.labels.length}` : "Choose one", choices: "Tick all that apply", number: field.unit ? `A number, in ${field.unit}` : "A number", date: "A date" }[field.kind]];
}

// `question` replaces the note. It may have `options` of its own, one of which must be chosen.
export function drawEditor(row, field, text, question, choose) {
  const [typed, value] = [byId("typed"), row.value(field)];
  const [note, isWarning] = question ? [question.text, true] : noteOn(row, field);
  byId("editor-name").textContent = field.name;
  Object.assign(byId("editor-note"), { textContent: note, title: note, className: isWarning ? "warning" : "quiet" });
  typed.placeholder = typed.ariaLabel = hasLabels(field) ? "Find or add a label" : `Type the ${field.kind}`;
  byId("not-stated").ariaPressed = value === NOT_STATED;
  byId("leave-blank").ariaPressed = value === BLANK;

  const options = question?.options ?? optionsOf(row, field, typed.value);
  const focused = [...byId("options").children].indexOf(document.activeElement);
  byId("options").classList.toggle("ticks", field.kind === "choices");
  byId("options").classList.toggle("few", options.length <= FEW_OPTIONS);
  byId("options").replaceChildren(...options.map((option) => {
    const { key, added, probability, descriptions = [] } = option;
    const [place] = hasLabels(field) || question?.options ? [] : row.placesOf(field, option.value);
    const parts = [
      key && element("kbd", "", key),
      element("span", "name", added ? `Add “${added}”` : inWords(option.value)),
      element("span", "snippet", ...(place ? around(text, place, 2 * BEFORE) : descriptions.slice(0, 1))),
      probability !== undefined && element("small", "", chance(probability)),
    ];
    const node = button("option", (event) => event.detail < 2 && choose(option), ...parts.filter(Boolean));
    return Object.assign(node, { ariaPressed: !added && !question?.options && isChosen(option, value), title: descriptions.join("\n") });
  }));
  if (!options.length) {
    byId("options").append(element("p", "quiet", hasLabels(field) ? "This field has no labels yet. Type the first one below." : `Click the ${field.kind} in the text, or type it.`));
  }
  byId("options").children[focused]?.focus();
  const chosen = byId("options").querySelector("[aria-pressed=true]");
  byId("options").scrollTop = chosen && chosen.offsetTop + chosen.offsetHeight > byId("options").clientHeight ? chosen.offsetTop : 0;
}
