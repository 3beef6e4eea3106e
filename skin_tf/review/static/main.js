// Chooses the screen, sends keys to it, and keeps the bars above and below it up to date.

import * as deciding from "./deciding.js";
import * as decisions from "./history.js";
import * as labels from "./labels.js";
import * as progress from "./progress.js";
import { Refusal, ask, byId, count, go, number, refreshState, reviewer, showTrouble, state } from "./shell.js";

const POLL_MILLISECONDS = 1000;
const SCREENS = { review: deciding, disputed: deciding, history: decisions, progress, labels };
const SCREEN_KEYS = { r: "review", x: "disputed", h: "history", p: "progress", l: "labels" };
let screen;

async function route() {
  const asked = location.hash.slice(1);
  const revisited = asked.match(/^case-(\d+)$/)?.[1];
  const name = state.task.labels.length < 2 ? "labels" : revisited ? "history" : Object.hasOwn(SCREENS, asked) ? asked : "review";
  if (name !== asked && name !== "history") history.replaceState(null, "", `#${name}`);
  for (const tab of document.querySelectorAll("[data-screen]")) tab.ariaCurrent = tab.dataset.screen === name ? "page" : null;
  screen = name === "history" && revisited ? deciding : SCREENS[name];
  await screen.open(name, revisited);
}

function drawBars() {
  const { counts, model, task } = state;
  byId("input-name").textContent = byId("input-name").title = state.input;
  byId("reviewer").textContent = `Reviewer: ${reviewer()}`;
  byId("disputed-count").textContent = number(counts.disputed);
  byId("disputed-count").hidden = !counts.disputed;
  for (const tab of document.querySelectorAll("[data-screen]")) tab.disabled = task.labels.length < 2 && tab.dataset.screen !== "labels";

  const status = byId("model-status");
  const [kind, text] = model.busy ? ["busy", model.source ? "Learning…" : "Preparing the model…"]
    : model.problem ? ["failed", "The model could not learn"]
    : model.source === "run" ? ["ready", "Using the run’s model"]
    : model.source ? ["ready", model.trained_on ? `Learnt from ${count(model.trained_on, "label")}` : "Using the descriptions"]
    : ["idle", "Waiting for labels"];
  status.dataset.kind = kind;
  status.textContent = status.title = text;
  byId("model-problem").hidden = !model.problem;
  byId("model-problem").textContent = `The model could not learn. ${model.problem} Your decisions are still being saved.`;

  const [done, total] = [counts.labelled + counts.skipped, counts.labelled + counts.skipped + counts.open];
  byId("tally").replaceChildren(element("b", "", number(done)), ` of ${number(total)} reviewed`);
  byId("tally-bar").style.width = `${(100 * done) / total}%`;
}

async function poll() {
  try {
    await refreshState();
    if (byId("trouble").dataset.unreachable === "true") showTrouble(null);
    if (!screen) await route();
    if (screen === deciding) await deciding.update();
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
  const destination = SCREEN_KEYS[event.key.toLowerCase()];
  const action = event.key === "?" ? () => ask("keys") : destination ? () => go(destination) : screen.actionOf?.(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action(); // A key that is held down must not confirm a run of cases.
});

for (const tab of document.querySelectorAll("[data-screen]")) tab.addEventListener("click", () => go(tab.dataset.screen));
byId("show-keys").addEventListener("click", () => ask("keys"));
byId("reviewer").addEventListener("click", async () => {
  byId("who-name").value = reviewer();
  if (await ask("who")) localStorage.setItem("reviewer", byId("who-name").value.trim());
  drawBars();
  if (!byId("case").hidden) byId("text").focus();
});
document.addEventListener("state", drawBars);
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  showTrouble(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault(); // Anything else is a fault, and belongs in the console too.
});
poll();
