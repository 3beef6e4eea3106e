// One case at a time: showing it, saving the reviewer's decision, and moving on. A panel holds the answer: labels, or a form.

import { disputeAfter } from "./disputed.js";
import { filling } from "./filling.js";
import { labelling } from "./labelling.js";
import { Reading } from "./reading.js";
import {
  adoptCodebook, api, ask, badge, byId, caseName, codebook, draftsSent, go, own, pageId, refreshState, reviewer, showOnly, showTrouble, state, tell,
} from "./shell.js";

const SETTLE_MILLISECONDS = 500; // No one has read a case this soon, so a key or click was meant for the one before.
const reading = new Reading((...given) => isOpen() && panel().toggleMarks(...given), (value) => isOpen() && panel().takeValue(value));
let queue; // "review", or the list that the case was opened from: "disputed" or "history".
let shown = null; // The case, as the server gave it.
let draft;
let visit = 0; // Counts changes of screen, so that a slow answer is not drawn over a later one.
let waiting = false; // While a request is out.
let settling = null; // A timer. It starts with a case, and again with a suggestion that comes late.
let isNew = false; // Until it first runs out.

const stored = (name) => JSON.parse(sessionStorage.getItem(`${name} ${location.search} ${reviewer()}`));
const store = (name, value) => sessionStorage.setItem(`${name} ${location.search} ${reviewer()}`, JSON.stringify(value));
const undoable = () => stored("undo") ?? [];
const isOpen = () => Boolean(shown) && !waiting;
const fetchCase = (number) => api(own(`cases/${number}`), { reviewer: reviewer(), disputed: queue === "disputed" });

const flow = {
  reading, isOpen, save, settle, drawButtons, isSettling: () => settling !== null, isNew: () => isNew, queue: () => queue, moveOn: () => settling === null && alone(moveOn),
};
const panels = { labels: labelling(flow), form: filling(flow) };
const panel = () => panels[codebook.form ? "form" : "labels"];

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
  if (!shown) return byId("empty").hidden ? undefined : state.counts.open ? next() : drawEmpty();
  const before = shown;
  if (!panel().awaits()) return;
  const fresh = await fetchCase(shown.number);
  if (shown === before && !waiting && fresh.revision === shown.revision && fresh.last === shown.last) panel().receive(fresh);
}

async function next(resumed = null) {
  const turn = visit;
  await show(api(own("next"), { reviewer: reviewer(), page: pageId, resumed }));
  if (turn !== visit) return;
  store("case", shown?.number ?? null);
  if (shown) return;
  await refreshState();
  if (turn !== visit) return;
  drawEmpty();
  showOnly("empty");
}

function drawEmpty() {
  const { skipped, disputed } = state.counts;
  const [title, done, then] = panel().whenDone();
  byId("empty-title").textContent = title;
  byId("empty-text").textContent = [
    done, skipped && `The ${skipped} skipped ${skipped === 1 ? "is" : "are"} under History.`, disputed && `Look at the ${disputed} under Disputed.`, then,
  ].filter(Boolean).join(" ");
}

async function show(coming) {
  const [turn, found, wasForm] = [visit, await coming, Boolean(codebook.form)];
  if (found && found.revision !== state.revision) await refreshState();
  if (turn !== visit) return;
  adoptCodebook();
  if (wasForm !== Boolean(codebook.form)) return go("review");
  shown = found;
  if (!found) return;
  showOnly("case");
  draft = panel().open(found);
  byId("comment").value = draft.comment;
  byId("case").dataset.number = found.number;
  drawButtons();
  isNew = true;
  settle();
}

function settle() {
  clearTimeout(settling);
  settling = setTimeout(() => { [settling, isNew] = [null, false]; drawBusy(); }, SETTLE_MILLISECONDS);
  drawBusy();
}

function drawBusy() {
  byId("case").ariaBusy = waiting || settling !== null;
}

function drawButtons() {
  byId("skip").firstChild.textContent = !panel().isSettled() ? "Skip " : queue === "history" ? "Back " : "Next ";
  byId("undo").ariaDisabled = !undoable().length;
  byId("discard").hidden = !panel().canDiscard();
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

// `answer` is what the panel adds to the decision, and `words` say it. `ifRefused` runs after a lost race.
function save(answer, { skipped, words, ifSaved, ifRefused }) {
  if (isNew || !shown) return undefined;
  const [found, turn] = [shown, visit];
  const decision = { ...answer, comment: draft.comment, reviewer: reviewer(), replacing: found.last, revision: found.revision };
  return alone(async () => {
    const { number } = await api(own(`cases/${found.number}/decisions`), decision).catch(async (error) => {
      if (error.status !== 409) throw error;
      ifRefused(); // The case comes back as it stands now, with all that the reviewer had entered.
      await draftsSent();
      await show(fetchCase(found.number));
      throw error;
    });
    store("undo", [...undoable(), number].slice(-200));
    ifSaved?.();
    tell(badge(skipped ? "" : "good", skipped ? "Skipped" : "Saved"), ` ${caseName(found.id)}`, ...(words ? [": ", element("b", "", words)] : []));
    if (turn === visit) await moveOn();
    await refreshState();
  });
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
    const undone = await api(own(`decisions/${numbers.at(-1)}/undo`), { reviewer: reviewer() }).catch((error) => {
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

const skip = () => shown && (panel().isSettled() ? flow.moveOn() : panel().skip());

function discard() {
  draft.discard();
  return alone(() => show(fetchCase(shown.number)));
}

// What a key does on this screen, if anything.
export function actionOf(event) {
  if (event.key.toLowerCase() === "u") return undo;
  if (!shown) return undefined;
  return panel().actionOf(event) ?? {
    s: skip,
    d: () => reading.showWhole(),
    e: () => reading.nextEvidence(),
    m: () => reading.mark(),
    f: () => byId("find").select(),
    c: () => byId("comment").focus(),
  }[event.key.toLowerCase()];
}

for (const [id, action] of Object.entries({ skip, undo, discard })) {
  byId(id).addEventListener("click", (event) => event.detail < 2 && action());
}
byId("empty-progress").addEventListener("click", () => go("progress"));
byId("empty-download").addEventListener("click", () => ask("downloads"));
byId("comment").addEventListener("input", (event) => {
  if (!shown) return;
  draft.setComment(event.target.value);
  drawButtons();
});
byId("case").addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  event.preventDefault(); // It would empty a search box.
  reading.focus();
});
