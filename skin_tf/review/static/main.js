// Chooses the screen, sends keys to it, and keeps the bars above and below it up to date.

import * as cohort from "./cohort.js";
import * as deciding from "./deciding.js";
import * as disputed from "./disputed.js";
import "./downloads.js";
import * as fields from "./fields.js";
import * as decisions from "./history.js";
import * as labels from "./labels.js";
import * as progress from "./progress.js";
import {
  Refusal, adoptCodebook, ask, byId, cases, count, draftsSent, go, number, refreshState, reviewer, showTrouble, state,
} from "./shell.js";
import * as table from "./table.js";

const POLL_MILLISECONDS = 1000;
const SCREENS = { review: deciding, cohort, disputed, history: decisions, progress, labels, fields, table };
const SCREEN_KEYS = { r: "review", g: "cohort", x: "disputed", h: "history", p: "progress", l: "labels" };
const FORM_KEYS = { ...SCREEN_KEYS, l: "fields", t: "table" };
let screen;

async function route() {
  if (!reviewer() || !state.counts) return;
  const asked = location.hash.slice(1);
  const [, list, revisited] = (state.ready && asked.match(/^(history|disputed)-(\d+)$/)) || [];
  const exists = Object.hasOwn(SCREENS, asked) && (asked !== "table" || state.form);
  const name = !state.ready && !["fields", "cohort"].includes(asked) ? "labels" : (list ?? (exists ? asked : "review"));
  if (name !== asked && !list) history.replaceState(null, "", `#${name}`);
  for (const tab of document.querySelectorAll("[data-screen]")) tab.ariaCurrent = tab.dataset.screen === name ? "page" : null;
  screen = list ? deciding : SCREENS[name];
  deciding.leave();
  showTrouble(null);
  await draftsSent();
  adoptCodebook();
  await screen.open(name, revisited);
}

function drawBars() {
  const { counts, model } = state;
  byId("title").textContent = byId("title").title = state.title ?? "SkIn Review";
  document.title = state.title ? `${state.title} · SkIn Review` : "SkIn Review";
  byId("input-name").textContent = byId("input-name").title = state.input;
  byId("reviewer").textContent = `Reviewer: ${reviewer() ?? ""}`;
  byId("disputed-count").textContent = number(counts.disputed);
  byId("disputed-count").hidden = !counts.disputed;
  for (const tab of document.querySelectorAll(".tabs button")) tab.disabled = !state.ready && !["labels", "cohort"].includes(tab.dataset.screen);

  const status = byId("model-status");
  const [kind, text] = counts.unread && !model.problem ? ["busy", `Filling the table: ${number(counts.unread)} to go`]
    : model.busy ? ["busy", model.source ? "Learning…" : "Preparing the model…"]
    : model.problem ? ["failed", "The model could not learn"]
    : !model.source ? ["idle", "Waiting for decisions"]
    : model.source === "fresh" ? ["ready", model.trained_on ? `Learnt from ${cases(model.trained_on)}` : state.form ? "Using the fields’ names" : "Using the descriptions"]
    : ["ready", model.trained_on && !state.form ? `Corrected on ${cases(model.trained_on)}` : "Using the trained model"];
  status.dataset.kind = kind;
  status.textContent = status.title = text;
  byId("model-problem").hidden = !model.problem;
  byId("model-problem").textContent = `The model could not learn. ${model.problem} Your decisions are still being saved.`;

  const total = counts.done + counts.open + (counts.unread ?? 0);
  const changed = counts.changed ? `, ${number(counts.changed)} with new text` : "";
  const left = state.target ? `, ${count(counts.cells.left, "cell")} left` : "";
  byId("tally").replaceChildren(element("b", "", number(counts.done)), ` of ${number(total)} reviewed${changed}${left}`);
  byId("tally-bar").style.width = `${total ? (100 * counts.done) / total : 100}%`;
}

async function askName() {
  await draftsSent();
  byId("who-name").value = reviewer() ?? "";
  byId("who-cancel").hidden = !reviewer();
  let answer;
  do answer = await ask("who");
  while (!answer && !reviewer());
  if (answer) sessionStorage.setItem("reviewer", byId("who-name").value.trim());
  drawBars();
}

async function poll() {
  try {
    await refreshState();
    if (byId("trouble").dataset.unreachable === "true") showTrouble(null);
    if (!reviewer()) await askName();
    if (!screen) await route();
    if (screen !== progress) await screen.update?.();
    await progress.update();
  } catch (error) {
    showTrouble(error);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

document.addEventListener("keydown", (event) => {
  if (!screen || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const destination = (state.form ? FORM_KEYS : SCREEN_KEYS)[event.key.toLowerCase()];
  const action = event.key === "?" ? () => ask("keys") : destination ? () => go(destination) : screen.actionOf?.(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // A key that is held down must not confirm a run of cases.
});

for (const tab of document.querySelectorAll("[data-screen]")) tab.addEventListener("click", () => go(tab.dataset.screen));
byId("show-keys").addEventListener("click", () => ask("keys"));
byId("reviewer").addEventListener("click", () => askName().then(route));
document.addEventListener("state", drawBars);
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  showTrouble(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault(); // Anything else is a fault, and belongs in the console too.
});
poll();
