// One case of a search at a time: showing it, saving the answer, and moving on.

import { PICKED, VERDICTS, pathOf, refreshSearch, search, showView } from "./cohort-search.js";
import { focusText, nextPassage, showText } from "./cohort-text.js";
import { api, badge, byId, caseName, cases, count, number, reviewer, showTrouble, tell } from "./shell.js";

const SETTLE_MILLISECONDS = 500; // No one has read a case this soon, so a key was meant for the one before.
const WHY = { known: "It was named, or labelled before.", likeliest: "The first in the ranking of those unread.", random: "Read it as closely as any other." };
const buttons = [...document.querySelectorAll("[data-verdict]")];
let shown = null;
let revisiting = false; // Whether it was opened from the list of answers.
let visit = 0; // Counts what was asked for, so that a slow answer is not drawn over a later one.
let waiting = false;
let settling = null; // A timer.
let preparing = false;
let fetching = false;

const undoKey = () => `undo search ${search.number} ${location.search} ${reviewer()}`;
const undoable = () => JSON.parse(sessionStorage.getItem(undoKey())) ?? [];
const setUndoable = (answers) => sessionStorage.setItem(undoKey(), JSON.stringify(answers.slice(-200)));

export function open(read) {
  visit++;
  revisiting = Boolean(read);
  shown = null;
  byId("search-case").hidden = true;
  drawDeciding();
  return read ? show(api(pathOf(`reads/${read}`))) : next();
}

export async function update() {
  if (waiting) return;
  await refreshSearch();
  if (!waiting && !fetching && !shown && (preparing || search.read < search.size)) await next();
}

async function next() {
  preparing = !search.ready;
  if (search.problem) return pause("The search could not be prepared", search.problem, "Try again", () => showView("chosen"));
  if (preparing) return pause("Preparing the search", `Counting words: ${number(search.counted)} of ${cases(search.size)}. This is done once for each input.`);
  return show(api(pathOf("next"), { reviewer: reviewer() }));
}

function pause(title, text, label, action) {
  shown = null;
  byId("search-case").hidden = true;
  byId("search-pause").hidden = false;
  byId("search-pause-title").textContent = title;
  byId("search-pause-text").textContent = text;
  Object.assign(byId("search-pause-action"), { hidden: !label, textContent: label, onclick: action });
  drawDeciding();
}

async function show(coming) {
  fetching = true;
  const [turn, found] = [++visit, await coming.finally(() => (fetching = false))];
  if (turn !== visit) return;
  if (!found) return pause("Every case has been read", "Nothing is left to search.", "See the cohort and its statement", () => showView("results"));
  shown = found;
  const columns = Object.entries(found.columns).map(([name, value]) => `${name}: ${value ?? ""}`);
  const size = found.notes.length ? count(found.notes.length, "note") : count(found.text.match(/\S+/g)?.length ?? 0, "word");
  byId("search-pause").hidden = true;
  byId("search-case").hidden = false;
  byId("search-case").dataset.number = found.number;
  byId("search-case-name").textContent = caseName(found.id);
  byId("search-case-facts").textContent = [size, ...columns].join("  ·  ");
  byId("search-unguided").hidden = !found.unguided;
  byId("search-comment").value = found.answer?.comment ?? "";
  showText(found);
  clearTimeout(settling);
  settling = setTimeout(() => { settling = null; drawBusy(); }, SETTLE_MILLISECONDS);
  drawDeciding();
}

function drawDeciding() {
  const { picked, answer } = shown ?? {};
  const about = answer ? `${answer.reviewer} answered ${VERDICTS[answer.verdict].toLowerCase()}.` : (WHY[picked] ?? "");
  byId("search-picked").replaceChildren(...(shown ? [badge(picked === "random" ? "caution" : "", PICKED[picked]), ` ${about}`] : []));
  byId("search-question").textContent = byId("search-question").title = `Is this a true case: ${search.name}?`;
  for (const button of buttons) Object.assign(button, { ariaDisabled: !shown, ariaPressed: answer?.verdict === button.dataset.verdict });
  byId("search-undo").ariaDisabled = !undoable().length;
  drawBusy();
}

function drawBusy() {
  byId("search-case").ariaBusy = waiting || settling !== null;
}

async function alone(work) {
  if (waiting) return;
  waiting = true;
  drawBusy();
  showTrouble(null);
  try {
    await work();
  } finally {
    waiting = false;
    drawDeciding();
  }
  await refreshSearch();
}

async function save(verdict) {
  if (settling !== null || !shown) return;
  const [{ number: read, id, answer }, comment, turn] = [shown, byId("search-comment").value, visit];
  await alone(async () => {
    const form = { reviewer: reviewer(), verdict, comment, replacing: answer?.number ?? null };
    const saved = await api(pathOf(`reads/${read}/answers`), form).catch(async (error) => {
      if (error.status === 409 && turn === visit) {
        await show(api(pathOf(`reads/${read}`)));
        byId("search-comment").value = comment;
      }
      throw error;
    });
    setUndoable([...undoable(), [read, saved]]);
    tell(badge("good", "Saved"), ` ${caseName(id)}: `, element("b", "", VERDICTS[verdict]));
    if (turn !== visit) return;
    if (revisiting) return showView("results");
    shown = null;
    await next();
  });
}

function undo() {
  return alone(async () => {
    const answers = undoable();
    if (!answers.length) return tell("There is nothing of yours to undo in this tab. Earlier answers are under Cohort and statement.");
    const [read, answer] = answers.pop();
    await api(pathOf(`reads/${read}/undo`), { reviewer: reviewer(), answer }).catch((error) => {
      if (error.status === 409) setUndoable(answers);
      throw error;
    });
    setUndoable(answers);
    await show(api(pathOf(`reads/${read}`)));
    tell(badge("", "Undone"), ` ${caseName(shown.id)}`);
  });
}

export function actionOf(event) {
  const key = event.key.toLowerCase();
  if (key === "u") return undo;
  if (!shown) return undefined;
  return {
    y: () => save("yes"),
    n: () => save("no"),
    s: () => save("unsure"),
    e: nextPassage,
    f: () => byId("search-find").select(),
    c: () => byId("search-comment").focus(),
  }[key];
}

for (const button of buttons) button.addEventListener("click", (event) => event.detail < 2 && save(button.dataset.verdict));
byId("search-undo").addEventListener("click", undo);
byId("search-reading").addEventListener("keydown", (event) => {
  if (event.key !== "Escape" && !(event.key === "Enter" && event.target.id === "search-comment")) return;
  event.preventDefault(); // It would empty a search box.
  focusText();
});
