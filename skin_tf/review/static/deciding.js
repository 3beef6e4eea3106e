// One case at a time: showing it, saving the reviewer's decision, and moving on.

import { drawChoices, drawMarks, matchingLabels } from "./choices.js";
import { disputeAfter } from "./disputed.js";
import { Draft } from "./draft.js";
import { Reading } from "./reading.js";
import {
  adoptCodebook, api, ask, badge, byId, caseName, cases, codebook, draftsSent, go, namesOf, pageId, refreshState, reviewer, showOnly, showTrouble, state, tell,
} from "./shell.js";
import { drawFacts, drawVerdict } from "./verdict.js";

const SETTLE_MILLISECONDS = 500; // No one has read a case this soon, so a key or click was meant for the one before.
const reading = new Reading(toggleMarks);
let queue; // "review", or the list that the case was opened from: "disputed" or "history".
let shown = null; // The case, as the server gave it.
let draft;
let visit = 0; // Counts changes of screen, so that a slow answer is not drawn over a later one.
let waiting = false; // While a request is out.
let settling = null; // A timer.
let lastDecided = null; // The case as it was shown, whose suggestion comes back with an undo.

const stored = (name) => JSON.parse(sessionStorage.getItem(`${name} ${location.search} ${reviewer()}`));
const store = (name, value) => sessionStorage.setItem(`${name} ${location.search} ${reviewer()}`, JSON.stringify(value));
const undoable = () => stored("undo") ?? [];
const isSettled = () => shown?.decision?.labels && !shown.decision.changed;
const fetchCase = (number) => api(`cases/${number}`, { reviewer: reviewer(), disputed: queue === "disputed" });

export async function open(name, number) {
  queue = name;
  if (number) await show(fetchCase(number));
  else await next(stored("case"));
}

export function leave() {
  shown = null;
  visit++;
}

// Shows what has arrived since: a suggestion or its evidence, or a case for an empty queue.
export async function update() {
  if (waiting) return;
  if (!shown) return !byId("empty").hidden && state.counts.open ? next() : undefined;
  const before = shown;
  if (!shown.awaited && (queue !== "disputed" || shown.disputed)) return;
  if (!state.model.source) return drawVerdict(shown);
  const fresh = await fetchCase(shown.number);
  if (shown !== before || waiting || fresh.awaited || !fresh.suggestion || fresh.revision !== shown.revision || fresh.last !== shown.last) return;
  // The reviewer may be about to press a key, so ticks, the cursor and the text stay as they are.
  if (fresh.disputed && !shown.disputed) drawFacts(fresh);
  Object.assign(shown, { suggestion: fresh.suggestion, disputed: fresh.disputed, awaited: false });
  if (!codebook.multi && !draft.labels.length) {
    draft.labels = fresh.suggestion.labels;
    settle();
  }
  reading.addEvidence(fresh.suggestion.evidence);
  drawVerdict(shown);
  drawChoices(shown, draft, choose);
}

async function next(resumed = null) {
  const turn = visit;
  await show(api("next", { reviewer: reviewer(), page: pageId, resumed }));
  if (turn !== visit) return;
  store("case", shown?.number ?? null);
  if (shown) return;
  const { labelled, skipped, disputed } = state.counts;
  byId("empty-text").textContent = [
    `${cases(labelled)} ${labelled === 1 ? "is" : "are"} labelled.`,
    skipped && `The ${skipped} skipped ${skipped === 1 ? "is" : "are"} under History.`,
    disputed && `Look at the ${disputed} under Disputed.`,
    "You can keep the model, or download the labels.",
  ].filter(Boolean).join(" ");
  showOnly("empty");
}

async function show(coming) {
  const [turn, found] = [visit, await coming];
  if (found && found.revision !== state.revision) await refreshState();
  if (turn !== visit) return;
  adoptCodebook();
  shown = found;
  if (!found) return;
  if (found.number === lastDecided?.number && found.awaited && !found.suggestion && found.revision === lastDecided.revision) {
    Object.assign(found, { suggestion: lastDecided.suggestion, awaited: !lastDecided.suggestion });
  }
  draft = new Draft(found);
  byId("comment").value = draft.comment;
  byId("label-search").value = "";
  drawFacts(found);
  showOnly("case");
  reading.open(found, draft.marks);
  byId("case").dataset.number = found.number;
  drawVerdict(found);
  drawDraft();
  byId("choices").scrollTop = 0;
  byId("choices").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  settle();
}

function settle() {
  clearTimeout(settling);
  settling = setTimeout(() => { settling = null; drawBusy(); }, SETTLE_MILLISECONDS);
  drawBusy();
}

function drawBusy() {
  byId("case").ariaBusy = waiting || settling !== null;
}

function drawDraft() {
  drawChoices(shown, draft, choose);
  drawMarks(draft, reading.text, (removed) => {
    reading.setMarks(draft.marks);
    if (!removed) return;
    drawDraft();
    reading.focus();
  });
  drawButtons();
}

function drawButtons() {
  byId("skip").firstChild.textContent = !isSettled() ? "Skip " : queue === "history" ? "Back " : "Next ";
  byId("undo").ariaDisabled = !undoable().length;
  byId("discard").hidden = !(shown.decision?.labels && draft.touched);
}

function redraw() {
  reading.setMarks(draft.marks);
  drawDraft();
}

function toggleMarks(passages, selected) {
  if (waiting || !shown) return;
  draft.toggleMarks(passages, selected, (passage) => reading.evidenceAt(passage).map(({ label }) => label));
  redraw();
}

function choose(label, leaveButton) {
  if (waiting || !shown || label === undefined) return;
  if (!codebook.multi) return save([label]);
  draft.toggleLabel(label);
  byId("label-search").value = "";
  if (leaveButton) reading.focus(); // So that Enter saves, and does not press this button again.
  redraw();
  byId("choices").querySelector(`[data-label="${label}"]`).scrollIntoView({ block: "nearest" });
}

function adopt() {
  if (waiting || byId("adopt").hidden) return;
  draft.setLabels(shown.suggestion.labels);
  reading.focus();
  redraw();
}

async function alone(work) {
  if (waiting) return;
  waiting = byId("comment").readOnly = true;
  drawBusy();
  try {
    await draftsSent();
    showTrouble(null);
    await work();
  } catch (error) {
    showTrouble(error);
  } finally {
    waiting = byId("comment").readOnly = false;
    drawBusy();
  }
}

function save(labels) {
  if (settling !== null || !shown) return;
  const [found, work, turn] = [shown, draft, visit];
  return alone(async () => {
    const labelOf = (mark) => (labels ? (mark.label ?? (labels.length === 1 ? labels[0] : null)) : null);
    const decision = {
      labels,
      marks: work.marks.map((mark) => [mark.start, mark.end, labelOf(mark)]),
      comment: work.comment,
      reviewer: reviewer(),
      suggested: found.suggestion?.labels ?? null,
      rechecked: found.disputed || Boolean(isSettled() && found.decision.rechecked && String(found.decision.labels) === String(labels)),
      replacing: found.last,
      revision: found.revision,
    };
    const { number } = await api(`cases/${found.number}/decisions`, decision).catch(async (error) => {
      if (error.status === 409) await reopen(found.number, work, labels);
      throw error;
    });
    store("undo", [...undoable(), number].slice(-200));
    lastDecided = found.disputed ? null : found;
    tell(badge(labels ? "good" : "", labels ? "Saved" : "Skipped"), ` ${caseName(found.id)}`, ...(labels ? [": ", element("b", "", namesOf(labels))] : []));
    await refreshState();
    if (turn === visit) await moveOn();
  });
}

// After a lost race: the case as it stands now, with all that the reviewer had entered.
async function reopen(number, work, labels) {
  work.propose(labels);
  await draftsSent();
  await show(fetchCase(number));
}

async function moveOn() {
  if (queue === "review") return next();
  const following = queue === "disputed" && (await disputeAfter(shown.number));
  leave();
  go(following ? `disputed-${following}` : queue);
}

function undo() {
  return alone(async () => {
    const numbers = undoable();
    if (!numbers.length) return tell("There is nothing of yours to undo in this tab. Earlier decisions are under History.");
    const undone = await api(`decisions/${numbers.at(-1)}/undo`, { reviewer: reviewer() }).catch((error) => {
      if (error.status === 409) store("undo", numbers.slice(0, -1));
      throw error;
    });
    store("undo", numbers.slice(0, -1));
    await refreshState();
    await show(fetchCase(undone.case));
    if (!shown) return;
    if (queue === "review") store("case", shown.number);
    else history.replaceState(null, "", `#${queue}-${shown.number}`);
    tell(badge("", "Undone"), ` ${caseName(shown.id)}`);
  });
}

const confirm = () => shown && (codebook.multi || draft.labels.length) && save(draft.labels);
const skip = () => (isSettled() ? settling === null && alone(moveOn) : save(null));

function discard() {
  draft.discard();
  return alone(() => show(fetchCase(shown.number)));
}

// What a key does on this screen, if anything.
export function actionOf(event) {
  if (event.key.toLowerCase() === "u") return undo;
  if (!shown) return undefined;
  // Shift reaches the second ten, unless this keyboard needs it for the digit itself.
  const typed = /^\d$/.test(event.key);
  const digit = typed ? event.key : event.code.match(/^Digit(\d)$/)?.[1];
  const label = codebook.labels[((Number(digit) + 9) % 10) + (event.shiftKey && !typed ? 10 : 0)];
  if (label && event.key !== "/") return () => choose(label.id, true);
  return {
    enter: event.target.matches("button, summary") ? undefined : confirm,
    a: adopt,
    s: skip,
    d: () => reading.showWhole(),
    e: () => reading.nextEvidence(),
    n: () => reading.nextNew(),
    m: () => reading.mark(),
    f: () => byId("find").select(),
    c: () => byId("comment").focus(),
    "/": () => byId("label-search").focus(),
    arrowdown: () => reading.move(1, event.shiftKey),
    arrowup: () => reading.move(-1, event.shiftKey),
  }[event.key.toLowerCase()];
}

for (const [id, action] of Object.entries({ confirm, skip, undo, adopt, discard })) {
  byId(id).addEventListener("click", (event) => event.detail < 2 && action());
}
byId("empty-progress").addEventListener("click", () => go("progress"));
byId("empty-download").addEventListener("click", () => ask("downloads"));
byId("comment").addEventListener("input", (event) => {
  if (!shown) return;
  draft.setComment(event.target.value);
  drawButtons();
});
byId("label-search").addEventListener("input", () => shown && drawDraft());
byId("label-search").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.value.trim()) choose(matchingLabels()[0]?.id, true);
});
byId("case").addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.preventDefault(); // It would empty a search box.
  reading.focus();
});
