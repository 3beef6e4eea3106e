// One case at a time: the suggestion, the reviewer's labels and reasons, and saving them.

import { inOrder, overlaps } from "./passages.js";
import { Reading } from "./reading.js";
import {
  api, button, byId, caseName, count, go, keyOf, namesOf, pageId, percent, refreshState, reviewer, showOnly, showTrouble, state, tell, when,
} from "./shell.js";

const UNSURE_BELOW = 0.6;
const reading = new Reading(toggleMarks);
let queue; // "review", "disputed", or "history" for one case that was opened from there.
let shown = null; // The case, as the server gave it.
let draft; // { labels, marks, touched, lastTicked }
const seen = new Map(); // By decision, the suggestion that it was made on, to show again after an undo.
let waiting = false; // While a request is out, so that a second key press cannot decide an unseen case.

const undoable = () => JSON.parse(sessionStorage.getItem(`undo ${location.search}`) ?? "[]");
const setUndoable = (numbers) => sessionStorage.setItem(`undo ${location.search}`, JSON.stringify(numbers.slice(-200)));
const same = (one, other) => String(one.toSorted()) === String(other?.toSorted());
const onScreen = () => shown && !byId("case").hidden;

export async function open(name, number) {
  const resumed = shown && name === queue && name !== "history" && draft.touched && shown.task_revision === state.task.revision;
  queue = name;
  if (resumed) {
    showOnly("case");
    reading.focus();
  } else if (name === "history") await show(await api(`cases/${number}`));
  else await next();
}

// Shows what has arrived since: a suggestion for a case that was not touched, or a case for an empty queue.
export async function update() {
  if (waiting) return;
  if (!shown && !byId("empty").hidden && state.counts[queue === "disputed" ? "disputed" : "open"]) return next();
  const before = shown;
  const awaited = () => onScreen() && shown === before && !draft.touched && !waiting && !document.activeElement.matches("input, textarea");
  if (!awaited() || shown.suggestion || shown.held_out || shown.decision) return;
  if (!state.model.source) return drawVerdict();
  const fresh = await api(`cases/${shown.number}`);
  if (fresh.suggestion && awaited()) await show(fresh);
}

async function next() {
  const wanted = queue;
  const found = await api(`next?page=${pageId}&disputed=${queue === "disputed"}`);
  if (location.hash !== `#${wanted}`) return;
  if (found) return show(found);
  shown = null;
  const [title, text, action] = byId("empty").children;
  const disputed = queue === "disputed";
  title.textContent = disputed ? "Nothing is disputed" : "Every case has been reviewed";
  text.textContent = disputed
    ? "From 20 labels on, each of your decisions is compared with a model that did not learn from it. Those that it doubts come here for a second look."
    : `You labelled ${count(state.counts.labelled, "case")}.${state.counts.skipped ? ` The ${state.counts.skipped} skipped are under History.` : ""} Keep the model, or download the labels.`;
  action.textContent = disputed ? "Back to reviewing" : "See progress";
  action.onclick = () => go(disputed ? "review" : "progress");
  showOnly("empty");
  action.focus();
}

// `earlier` is a decision that was just undone, whose reasons and comment should not be lost.
async function show(found, earlier = found.decision) {
  if (found.task_revision !== state.task.revision) await refreshState();
  shown = found;
  const marks = (earlier?.marks ?? []).map(([start, end, label]) => ({ start, end, label }));
  const labels = found.decision?.labels ?? (state.task.multi_label ? earlier?.labels : null) ?? found.suggestion?.labels ?? [];
  draft = { labels: [...labels], marks, touched: earlier !== found.decision, lastTicked: null };
  byId("comment").value = earlier?.comment ?? "";
  byId("label-search").value = "";
  byId("case-name").textContent = byId("case-name").title = caseName(found.id);

  const dates = found.notes.map((note) => note.date?.slice(0, 10)).filter(Boolean);
  byId("case-facts").textContent = byId("case-facts").title = [
    found.notes.length && count(found.notes.length, "note"),
    dates.length && [...new Set([dates[0], dates.at(-1)])].join(" to "),
    count(found.text.match(/\S+/g)?.length ?? 0, "word"),
    ...Object.entries(found.columns).map(([name, value]) => value && `${name}: ${value}`),
  ].filter(Boolean).join("  ·  ");
  const notices = [
    found.suggestion?.truncated && "This text is longer than the model reads, so the suggestion may have missed part of it.",
    found.suggestion?.unfamiliar && state.model.source === "run" && "This text is unlike those that the model was trained on. Treat the suggestion with care.",
  ];
  byId("case-notices").replaceChildren(...notices.filter(Boolean).map((text) => element("p", "notice caution", text)));
  showOnly("case");
  reading.open(found, marks);
  byId("case").dataset.number = found.number;
  drawVerdict();
  drawDraft();
  byId("choices").scrollTop = 0;
  byId("choices").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
}

// No model is ever quite certain, and rounding must not say that it is.
const chance = (probability) => (probability > 0.99 ? ">99%" : probability < 0.01 ? "<1%" : percent(probability));

function objection(decided, suggested) {
  if (!state.task.multi_label) return `The model would say: ${namesOf(suggested)}.`;
  const change = (verb, labels, others) => {
    const changed = labels.filter((label) => !others.includes(label));
    return changed.length ? [`${verb} ${namesOf(changed)}`] : [];
  };
  return `The model would ${[...change("add", suggested, decided), ...change("remove", decided, suggested)].join(", and ")}.`;
}

function drawVerdict() {
  const { suggestion, decision, held_out: heldOut } = shown;
  let lines;
  if (decision?.labels) {
    const doubt = suggestion ? objection(decision.labels, suggestion.labels) : "";
    lines = [suggestion ? "Disputed decision" : "Past decision", namesOf(decision.labels), `${decision.reviewer}, ${when(decision.time)}`, doubt];
  } else if (heldOut) {
    lines = ["Spot check", "Decide on your own", "No suggestion is shown, and the model never learns from this case. Your answer measures it."];
  } else if (suggestion) {
    const sure = state.task.multi_label ? "" : `${chance(suggestion.probabilities[suggestion.labels[0]])} likely. `;
    const taught = state.model.trained_on;
    const basis = state.model.source === "run" || taught === null ? "the run’s model" : taught ? count(taught, "label") : "the descriptions alone";
    const unsure = !state.task.multi_label && suggestion.probabilities[suggestion.labels[0]] < UNSURE_BELOW;
    lines = [unsure ? "Suggested, but unsure" : "Suggested", namesOf(suggestion.labels), `${sure}From ${basis}.`];
  } else {
    const coming = state.model.busy || state.model.source;
    lines = ["No suggestion yet", "What is this case?", coming ? "The model is getting ready. You need not wait." : "Suggestions start once you have given two different labels."];
  }
  const [title, answer, detail, doubt] = lines;
  if (byId("verdict").textContent === lines.join("")) return; // Else a screen reader would say it again.
  byId("verdict").className = heldOut ? "blind" : suggestion || decision?.labels ? "" : "unaided";
  byId("verdict").replaceChildren(
    element("h3", "eyebrow", title), element("p", `answer ${answer.length > 28 ? "long" : ""}`, answer), element("p", "quiet", detail),
    ...(doubt ? [element("p", "notice caution", doubt)] : []),
  );
}

function matchingLabels() {
  const wanted = byId("label-search").value.trim().toLowerCase();
  const names = state.task.labels.map((name) => name.toLowerCase());
  const rank = (label) => (names[label] === wanted ? 0 : names[label].startsWith(wanted) ? 1 : 2);
  return [...names.keys()].filter((label) => names[label].includes(wanted)).sort((one, other) => rank(one) - rank(other));
}

function drawDraft() {
  const { multi_label: multi, labels: names, descriptions } = state.task;
  const { suggestion, decision } = shown;
  const unchanged = same(draft.labels, decision?.labels ?? suggestion?.labels);
  byId("confirm").hidden = !multi && !draft.labels.length;
  byId("confirm").firstChild.textContent = unchanged ? (decision?.labels ? "Keep this decision" : "Confirm")
    : draft.labels.length ? `Save ${count(draft.labels.length, "label")}` : "Save: no label applies";
  byId("choices-title").textContent = multi ? "Tick all that apply" : draft.labels.length ? "Or correct it" : "Choose a label";
  byId("label-finder").hidden = names.length <= 10;
  byId("skip").ariaDisabled = Boolean(decision?.labels);
  byId("undo").ariaDisabled = !undoable().length;

  const focused = document.activeElement.dataset.label;
  byId("choices").classList.toggle("ticks", multi);
  byId("case").classList.toggle("many", names.length > 8);
  byId("choices").replaceChildren(...matchingLabels().map((label) => {
    const probability = suggestion?.probabilities[label] ?? null;
    const choice = button("choice", (event) => choose(label, event.detail > 0), element("kbd", "", keyOf(label)), element("span", "name", names[label]));
    if (probability !== null) {
      const bar = element("span", "bar", element("i", ""));
      bar.firstChild.style.width = `${probability * 100}%`;
      choice.append(bar, element("small", "", chance(probability)));
    }
    Object.assign(choice, { ariaPressed: draft.labels.includes(label), title: [names[label], ...descriptions[label]].join("\n") });
    choice.classList.toggle("chosen", draft.labels.includes(label));
    choice.dataset.label = label;
    return choice;
  }));
  if (focused) byId("choices").querySelector(`[data-label="${focused}"]`)?.focus();
  byId("marks").replaceChildren(...draft.marks.map(markRow));
}

function markRow(mark) {
  const remove = button("plain", () => { setMarks(draft.marks.filter((each) => each !== mark)); reading.focus(); }, "×");
  remove.ariaLabel = "Remove this reason";
  const row = element("li", "", element("q", "", reading.text.slice(mark).slice(0, 300)), remove);
  if (state.task.multi_label && draft.labels.length > 1) {
    const choice = element("select", "", new Option("Any label", ""), ...draft.labels.map((label) => new Option(state.task.labels[label], label)));
    Object.assign(choice, { value: mark.label ?? "", ariaLabel: "The label that this is a reason for" });
    choice.addEventListener("change", () => {
      mark.label = choice.value ? Number(choice.value) : null;
      reading.setMarks(draft.marks);
    });
    remove.before(choice);
  }
  return row;
}

function setMarks(marks) {
  Object.assign(draft, { marks: inOrder(marks), touched: true });
  reading.setMarks(draft.marks);
  drawDraft();
}

function toggleMarks(passages, selected) {
  const others = draft.marks.filter((mark) => !passages.some((passage) => overlaps(mark, passage)));
  const marked = passages.every(({ start, end }) => draft.marks.some((mark) => mark.start <= start && end <= mark.end));
  if (marked && !selected) return setMarks(others);
  setMarks([...others, ...passages.map((passage) => ({ ...passage, label: likelyLabel(passage) }))]);
}

// For several labels: the one that the model gave this sentence, or the one that was just ticked.
function likelyLabel(passage) {
  if (!state.task.multi_label) return null;
  const guesses = [...reading.evidenceAt(passage).map(({ label }) => label), draft.lastTicked];
  return guesses.find((label) => draft.labels.includes(label)) ?? null;
}

function choose(label, leaveButton) {
  if (waiting || !(label in state.task.labels)) return;
  if (!state.task.multi_label) return save([label]);
  const ticking = !draft.labels.includes(label);
  draft.labels = ticking ? [...draft.labels, label] : draft.labels.filter((each) => each !== label);
  draft.lastTicked = label;
  // A sentence may be marked before its label is ticked.
  const [from, to] = ticking ? [null, label] : [label, null];
  byId("label-search").value = "";
  if (leaveButton) reading.focus(); // So that Enter saves, and does not press this button again.
  setMarks(draft.marks.map((mark) => (mark.label === from ? { ...mark, label: to } : mark)));
  byId("choices").querySelector(`[data-label="${label}"]`).scrollIntoView({ block: "nearest" });
}

async function alone(work) {
  if (waiting) return;
  waiting = true;
  byId("case").ariaBusy = true;
  try {
    await work();
    showTrouble(null);
  } catch (error) {
    showTrouble(error);
    if (error.status === 409 && shown) await show(await api(`cases/${shown.number}`));
  } finally {
    waiting = false;
    byId("case").ariaBusy = false;
  }
}

function save(labels) {
  return alone(async () => {
    const labelOf = (mark) => (labels?.length === 1 ? labels[0] : labels?.includes(mark.label) ? mark.label : null);
    const { number } = await api(`cases/${shown.number}/decisions`, {
      labels,
      marks: draft.marks.map((mark) => [mark.start, mark.end, labelOf(mark)]),
      comment: byId("comment").value,
      reviewer: reviewer(),
      suggested: shown.suggestion?.labels ?? shown.decision?.suggested ?? null,
      rechecked: queue === "disputed" || Boolean(shown.decision?.rechecked),
      replacing: shown.decision?.number ?? null,
      task_revision: shown.task_revision,
    });
    setUndoable([...undoable(), number]);
    seen.set(number, { suggestion: shown.suggestion, revision: shown.task_revision });
    draft.touched = false;
    tell(element("span", labels ? "badge good" : "badge", labels ? "Saved" : "Skipped"), ` ${caseName(shown.id)}`, ...(labels ? [": ", element("b", "", namesOf(labels))] : []));
    if (queue === "history") return go("history");
    await refreshState();
    await next();
  });
}

export function undo() {
  return alone(async () => {
    const numbers = undoable();
    if (!numbers.length) return tell("There is nothing to undo in this tab. Earlier decisions are under History.");
    const undone = await api(`decisions/${numbers.at(-1)}/undo`, {}).catch((error) => {
      if (error.status === 409) setUndoable(numbers.slice(0, -1));
      throw error;
    });
    setUndoable(numbers.slice(0, -1));
    const [found, before] = [await api(`cases/${undone.case}`), seen.get(undone.number)];
    if (before?.revision === found.task_revision) found.suggestion ??= before.suggestion;
    await show(found, undone);
    tell(element("span", "badge", "Undone"), ` ${caseName(shown.id)}`);
    await refreshState();
  });
}

const confirm = () => (state.task.multi_label || draft.labels.length) && save(draft.labels);
const skip = () => !shown.decision?.labels && save(null);

// What a key does on this screen, if anything.
export function actionOf(event) {
  if (event.key.toLowerCase() === "u" && (onScreen() || !byId("empty").hidden)) return undo;
  if (!onScreen()) return undefined;
  // Shift reaches the second ten, unless this keyboard needs it for the digit itself.
  const typed = /^\d$/.test(event.key);
  const digit = typed ? event.key : event.code.match(/^Digit(\d)$/)?.[1];
  const label = ((Number(digit) + 9) % 10) + (event.shiftKey && !typed ? 10 : 0);
  if (label in state.task.labels && event.key !== "/") return () => choose(label, true);
  return {
    enter: event.target.matches("button") ? undefined : confirm,
    s: skip,
    d: () => reading.showWhole(),
    e: () => reading.nextEvidence(),
    m: () => reading.mark(),
    f: () => byId("find").select(),
    c: () => byId("comment").focus(),
    "/": () => byId("label-search").focus(),
    arrowdown: () => reading.move(1, event.shiftKey),
    arrowup: () => reading.move(-1, event.shiftKey),
  }[event.key.toLowerCase()];
}

byId("confirm").addEventListener("click", confirm);
byId("skip").addEventListener("click", skip);
byId("undo").addEventListener("click", undo);
byId("comment").addEventListener("input", () => (draft.touched = true));
byId("comment").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey) return;
  event.preventDefault();
  reading.focus();
});
byId("label-search").addEventListener("input", drawDraft);
byId("label-search").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.value.trim()) choose(matchingLabels()[0], true);
});
byId("case").addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.preventDefault(); // It would empty a search box.
  reading.focus();
});
