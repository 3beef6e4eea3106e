// The panel of a form: what its keys and clicks do. A cell is saved only if the reviewer settled it.

import { drawCells, drawEditor, isChosen, optionsOf } from "./cells.js";
import { Row, hasLabels, same } from "./row.js";
import {
  BLANK, NOT_STATED, adoptCodebook, api, byId, cellsInWords, codebook, count, fieldOf, fieldsNamed, inWords, keyOf, keyed, modelName, number, refreshState, state,
} from "./shell.js";
import { drawCase, whatIsNew } from "./verdict.js";

const WARNINGS = { truncated: "The model did not read all of this text.", unfamiliar: "This is unlike what the model was trained on." };

export function filling(flow) {
  const { reading } = flow;
  const typed = byId("typed");
  let row, active;
  let question; // What stops the active cell from being settled: its `text`, and perhaps `options`.
  let seen; // The fields whose value has been on the screen.
  let showsAll = false; // Also the cells that a target does not send to review.
  let lastTicked;
  let due = null; // If the page is yet to be drawn: whether the active cell’s passage is to come into view.
  let saving = null; // The row that is on its way to the server.

  const fields = () => (row.shown.only_asked && !showsAll ? codebook.form.filter((field) => row.isAsked(field) || row.settled(field) !== null) : codebook.form);
  const isRevisit = () => flow.queue() === "history" || !row.shown.asked.length;
  const isReady = () => flow.isOpen() && !typed.readOnly;
  // A second press of the key that saved the last row must not fill this one.
  const isTooSoon = () => !isReady() || (flow.isNew() && !row.touched);

  function open(shown) {
    [row, seen] = [new Row(shown), new Set()];
    drawNotices();
    reading.openForm(shown);
    byId("cells").scrollTop = 0;
    moveTo(row.pending()[0] ?? fields()[0]);
    return row;
  }

  function drawNotices() {
    const { shown } = row;
    const warning = Object.values(shown.guesses).map((guess) => guess.warning).find((each) => each in WARNINGS);
    const notices = [
      shown.changes && whatIsNew(shown.changes, "W"),
      shown.disputed && `A model that did not learn from this row disputes ${fieldsNamed(shown.asked)}.`,
      shown.held_out && !shown.asked.length && "This is a spot check. Downloads take a correction, and the score keeps the first answer.",
      (warning !== "unfamiliar" || state.target || state.model.source !== "fresh") && WARNINGS[warning],
    ];
    drawCase(shown, notices, shown.history.map(({ cells, skipped }) => [cellsInWords(cells), skipped.length ? ` Skipped ${fieldsNamed(skipped)}.` : ""]));
  }

  // Only cells that showed nothing take a late suggestion.
  function receive(fresh) {
    const { shown } = row;
    const arrived = Object.keys(fresh.guesses).filter((id) => !(id in shown.guesses) && row.settled(fieldOf(id)) === null);
    shown.awaited = fresh.awaited;
    for (const id of arrived) shown.guesses[id] = fresh.guesses[id];
    if (!arrived.length || !getSelection().isCollapsed) return drawHeading();
    flow.settle();
    return draw(!row.touched && !typed.value && !byId("text").scrollTop);
  }

  // One key may change several things. The page is drawn once, after the last.
  function draw(bring) {
    if (due === null) queueMicrotask(drawNow);
    due ||= bring;
  }

  function drawNow() {
    const bring = due;
    due = null;
    reading.setKeyPassages(fields().flatMap((field) => row.reason(field) ?? []));
    const shown = { name: active.name, evidence: row.evidence(active), marks: row.marks(active), written: row.written(active), places: row.places(active) };
    if (saving !== row) reading.showField(shown, bring);
    drawCells(row, fields(), active, reading.text, (field) => withTyped(() => moveTo(field)));
    drawEditor(row, active, reading.text, question, choose);
    drawHeading();
    flow.drawButtons();
    if (bring) byId("cells").querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
    noteSeen();
  }

  function drawHeading() {
    const [{ shown }, pending, others] = [row, row.pending(), codebook.form.length - row.shown.asked.length];
    const suggested = pending.filter((field) => row.value(field) !== null);
    const [title, note] = shown.disputed ? ["Disputed", "Keep each cell, or correct it"]
      : !shown.asked.length ? ["Saved row", "Change any cell, and save"]
      : shown.held_out ? ["Spot check", "No suggestions: your answers measure the model"]
      : shown.only_asked ? ["For review", `${count(shown.asked.length, "cell")} of ${codebook.form.length}`]
      : Object.keys(shown.guesses).length ? ["Suggested", `From ${modelName()}`]
      : ["No suggestions yet", state.model.busy ? "The model is getting ready. You need not wait." : "They start after a few rows"];
    byId("form-title").textContent = title;
    byId("form-title").classList.toggle("blind", title === "Spot check");
    if (byId("form-note").textContent !== note) byId("form-note").textContent = note;
    byId("other-cells").hidden = !shown.only_asked || !others;
    byId("other-cells").firstChild.textContent = showsAll ? "Only those for review" : "The whole row";

    const isAsking = row.isPending(active) && !(isRevisit() && row.value(active) === null);
    const verb = row.cell(active) ? "Keep" : "Accept"; // A person’s answer, or the model’s.
    const isLast = !isRevisit() && pending.length === 1;
    byId("accept-cell").firstChild.textContent = isAsking ? `${verb} this cell${isLast ? ", and save" : ""}`
      : pending.length && !isRevisit() ? "Next cell" : row.touched ? "Save the row" : "Keep this row";
    byId("accept-cell").ariaDisabled = isAsking && row.value(active) === null && !typed.value;
    byId("accept-row").firstChild.textContent = shown.disputed ? "Keep the row as it is shown" : !suggested.length ? "Accept the whole row"
      : suggested.length < pending.length ? `Accept the ${suggested.length} suggested` : pending.length < shown.asked.length ? "Accept the rest, and save" : "Accept the row, and save";
    byId("accept-row").ariaDisabled = !suggested.length && pending.length > 0;
    const key = (name) => element("kbd", "", name);
    byId("field-hint").replaceChildren(...(hasLabels(active) ? ["Click a sentence to mark it, or ", key("J"), " ", key("K"), " then ", key("M")]
      : [`Click a ${active.kind} to take it, or `, key("J"), " ", key("K")]));
  }

  function noteSeen() {
    const pane = byId("cells").getBoundingClientRect();
    for (const [at, field] of fields().entries()) {
      const { top, bottom } = byId("cells").children[at].getBoundingClientRect();
      const middle = (top + bottom) / 2;
      if (row.value(field) !== null && middle > Math.max(pane.top, 0) && middle < Math.min(pane.bottom, innerHeight)) seen.add(field.id);
    }
  }

  function moveTo(field) {
    [active, question, lastTicked, typed.value] = [field, null, null, ""];
    draw(true);
    reading.focus();
  }

  function step(by) {
    const field = fields()[fields().indexOf(active) + by];
    if (field) moveTo(field);
  }

  // To the next cell that is not settled. If there is none, the row is done.
  function advance() {
    const pending = isRevisit() ? [] : row.pending();
    const next = pending.find((field) => codebook.form.indexOf(field) > codebook.form.indexOf(active)) ?? pending[0];
    moveTo(next ?? active);
    return next || isRevisit() ? undefined : save();
  }

  function give(value, { place, stay } = {}) {
    row.settle(active, value, place);
    if (!stay) return advance();
    [question, typed.value] = [null, ""];
    draw(!hasLabels(active));
    return reading.focus();
  }

  function tick([label]) {
    const ticked = Array.isArray(row.value(active)) ? row.value(active) : [];
    const labels = ticked.includes(label) ? ticked.filter((each) => each !== label) : [...ticked, label].sort((one, other) => one - other);
    lastTicked = labels.includes(label) ? label : null;
    return give(labels.length ? labels : NOT_STATED, { stay: true });
  }

  async function choose(option, stay) {
    if (isTooSoon()) return;
    const value = option.added ? await addLabel(option.added) : option.value;
    if (value === undefined) return;
    await (active.kind === "choices" && Array.isArray(value) ? tick(value) : give(value, { place: option.place, stay }));
  }

  // Resolves to the server's answer, or to nothing if it refuses or the row has gone meanwhile.
  async function askOf(what, body) {
    const asked = row;
    typed.readOnly = true;
    try {
      const answer = await api(`form/fields/${active.id}/${what}`, body);
      if (what === "labels") await refreshState();
      return row === asked && flow.isOpen() ? answer : undefined;
    } catch (error) {
      if (error.status !== 400) throw error;
      question = { text: error.message };
      return draw(false);
    } finally {
      typed.readOnly = false;
    }
  }

  async function addLabel(name) {
    const added = await askOf("labels", { name });
    if (!added) return undefined;
    if (added.was !== row.shown.revision || state.revision > added.was + 1) return location.reload(); // Someone else has changed the form too.
    adoptCodebook();
    [row.shown.revision, active] = [codebook.revision, fieldOf(active.id)];
    return added.value;
  }

  // Returns whether the cell has its value. Else the reviewer must say which of `values` is meant.
  function offer(values, place) {
    if (values.length === 1) {
      give(values[0], { place, stay: true });
      return true;
    }
    const options = values.map((value, at) => ({ value, place, key: keyOf(at) }));
    [question, typed.value] = [{ text: `Is it ${values.map(inWords).join(" or ")}?`, options, place }, ""];
    draw(false);
    if (place) queueMicrotask(() => reading.pointAt(place));
    reading.focus();
    return false;
  }

  // Whatever has been typed is taken before anything else is done, so that none of it is dropped unseen.
  async function withTyped(then) {
    if (!isReady()) return;
    const words = typed.value.trim();
    if (words && hasLabels(active)) {
      const [option] = optionsOf(row, active, words);
      if (option.added && !question) { // It may be a slip of the finger.
        question = { text: `“${words}” is no label yet. Enter adds it, and Esc does not.` };
        draw(false);
        return;
      }
      const value = option.added ? await addLabel(option.added) : option.value;
      if (value === undefined) return;
      if (active.kind === "choices" && Array.isArray(value) && !isChosen({ value }, row.value(active))) tick(value);
      else give(active.kind === "choices" && Array.isArray(value) ? row.value(active) : value, { stay: true });
    } else if (words) {
      const isPlain = active.kind === "number" && /^\d{1,12}(\.\d{1,12})?$/.test(words);
      const values = isPlain ? [Number(words)] : await askOf("read", { typed: words });
      if (!values || !offer(values)) return;
    }
    await then(Boolean(words));
  }

  function acceptCell(wasTyped) {
    if (wasTyped) return active.kind === "choices" ? undefined : advance();
    if (flow.isSettling() || question?.options) return undefined;
    if (row.isPending(active) && row.value(active) !== null) return give(row.value(active));
    return isRevisit() ? save() : row.isPending(active) ? undefined : advance();
  }

  function acceptRow() {
    if (flow.isSettling() || question?.options) return undefined;
    for (const field of row.pending()) if (seen.has(field.id) && row.value(field) !== null) row.settle(field, row.value(field));
    const [next] = row.pending();
    moveTo(next ?? active);
    return next ? undefined : save();
  }

  async function save(skipped = []) {
    const [cells, work] = [row.answers(), row];
    const values = Object.fromEntries(Object.entries(cells).map(([id, { value }]) => [id, value]));
    if (!skipped.length && !Object.keys(cells).length && row.comment === row.shown.comment) return flow.moveOn();
    let isStored = false;
    saving = work;
    if (!skipped.length) work.withdraw();
    await flow.save({ cells, skipped, queued: flow.queue() === "review" }, {
      skipped: skipped.length > 0, words: cellsInWords(values), ifSaved: () => (isStored = true), ifRefused: () => work.store(),
    });
    saving = null;
    if (isStored || row !== work) return undefined;
    work.store();
    return draw(false);
  }

  function takeValue(written) {
    if (written && !isTooSoon()) offer(written.values, written);
  }

  function otherOption(by) {
    const options = question?.options ?? optionsOf(row, active);
    if (active.kind === "choices" || isTooSoon()) return undefined;
    if (!hasLabels(active) && !question?.options && !row.guess(active)?.rivals.length) return takeValue(reading.nextValue(by));
    const option = options[options.findIndex((each) => !question?.options && same(each.value, row.value(active))) + by];
    return option && choose(option, true);
  }

  function toggleMarks(passages, selected) {
    const ticked = active.kind === "choices" && Array.isArray(row.value(active)) ? row.value(active) : [];
    const guessed = passages.flatMap((passage) => reading.evidenceAt(passage)).map(({ label }) => label);
    const label = [...guessed, lastTicked, ticked.length === 1 && ticked[0]].find((each) => ticked.includes(each)) ?? null;
    row.toggleMarks(active, passages, selected, label);
    draw(false);
  }

  function toggleOthers() {
    if (byId("other-cells").hidden) return;
    showsAll = !showsAll;
    moveTo(fields().includes(active) ? active : fields()[0]);
  }

  function takeBack() {
    row.takeBack(active);
    moveTo(fields().includes(active) ? active : fields()[0]);
  }

  function startTyping(key) {
    typed.focus();
    typed.value += key;
    drawHeading();
  }

  const ready = (action) => () => isReady() && action();
  const inText = (by, event) => ready(() => (hasLabels(active) ? reading.move(by, event.shiftKey) : takeValue(reading.nextValue(by))));

  function actionOf(event) {
    const option = keyed(question?.options ?? active.labels.map(({ id }) => ({ value: [id] })), event);
    if (option) return () => choose(option);
    if (!hasLabels(active) && /^[\d.-]$/.test(event.key)) return ready(() => startTyping(event.key));
    return {
      enter: event.target.matches("button:not(.cell), summary") ? undefined : () => withTyped(acceptCell),
      a: () => withTyped(acceptRow),
      n: () => choose({ value: NOT_STATED }),
      b: () => choose({ value: BLANK }),
      backspace: ready(takeBack),
      delete: ready(takeBack),
      o: () => withTyped(toggleOthers),
      w: () => reading.nextNew(),
      "/": () => typed.focus(),
      j: inText(1, event),
      k: inText(-1, event),
      arrowdown: () => withTyped(() => step(1)),
      arrowup: () => withTyped(() => step(-1)),
      arrowright: () => otherOption(1),
      arrowleft: () => otherOption(-1),
    }[event.key.toLowerCase()];
  }

  function whenDone() {
    const { cells, unread } = state.counts;
    if (unread && state.model.problem) return ["The model cannot fill the table", "Under Table, you can go back to checking every cell."];
    if (unread) return ["The model is filling the table", `${count(unread, "row")} to go. A row comes up here as soon as it has a cell for review.`];
    const filled = `People have filled ${count(cells.person, "cell")}${cells.model ? `, and the model ${number(cells.model)}` : ""}.`;
    return [cells.left ? "Nothing more to review" : "The table is filled", filled, "You can download it."];
  }

  const clicks = {
    "accept-cell": () => withTyped(acceptCell),
    "accept-row": () => withTyped(acceptRow),
    "not-stated": () => choose({ value: NOT_STATED }),
    "leave-blank": () => choose({ value: BLANK }),
    "other-cells": () => withTyped(toggleOthers),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", (event) => event.detail < 2 && action());
  byId("cells").addEventListener("scroll", noteSeen);
  typed.addEventListener("input", () => {
    question = null;
    drawEditor(row, active, reading.text, question, choose);
    drawHeading();
  });
  typed.addEventListener("keydown", (event) => {
    const action = { Enter: () => withTyped(acceptCell), ArrowDown: () => withTyped(() => step(1)), ArrowUp: () => withTyped(() => step(-1)), Escape: ready(() => moveTo(active)) }[event.key];
    if (!action || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) action();
  });

  const isSettled = () => isRevisit() || row.shown.disputed;
  return {
    open, receive, toggleMarks, takeValue, actionOf, whenDone, isSettled,
    awaits: () => (drawHeading(), row.shown.awaited),
    skip: () => withTyped(() => save(row.pending().map(({ id }) => id))),
    canDiscard: () => row.touched && isSettled(),
  };
}
