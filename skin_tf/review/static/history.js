// The list of past decisions.

import { api, button, byId, caseName, go, namesOf, number, showOnly, state, when } from "./shell.js";

let start = 0;
let page; // As the server gave it.
let opened; // The case that was last revisited.
let asked = 0;

export async function open() {
  const labels = byId("history-label");
  const chosen = labels.value;
  labels.replaceChildren(new Option("Any label", ""), ...state.task.labels.map((name, label) => new Option(name, label)));
  labels.value = chosen;
  await draw();
  if (location.hash !== "#history") return;
  showOnly("history");
  const rows = byId("history-rows");
  (rows.querySelector(`[data-case="${opened}"]`) ?? rows.querySelector("button"))?.focus();
}

async function draw() {
  const [label, turn] = [byId("history-label").value, ++asked];
  const found = await api("history", { search: byId("history-search").value.trim(), kind: byId("history-kind").value, label: label ? Number(label) : null, start });
  if (turn !== asked) return;
  page = found;
  byId("history-rows").replaceChildren(...page.rows.map(row));
  byId("history-total").textContent = number(page.total);
  byId("history-none").hidden = page.total > 0;
  byId("history-pager").hidden = page.total <= page.page_size && !start;
  byId("history-range").textContent = `${number(start + 1)} to ${number(start + page.rows.length)}`;
  byId("newer").ariaDisabled = !start;
  byId("older").ariaDisabled = start + page.page_size >= page.total;
}

function row(decision) {
  const revisit = button("plain", () => go(`case-${(opened = decision.case)}`), caseName(decision.id));
  revisit.dataset.case = decision.case;
  const badge = (kind, text) => element("span", `badge ${kind}`, text);
  const suggestion = decision.held_out ? [badge("", "Spot check")]
    : !decision.labels || !decision.suggested ? []
    : decision.corrected ? [badge("caution", "Corrected"), element("small", "", ` from ${namesOf(decision.suggested)}`)]
    : [badge("good", "Confirmed")];
  const cells = [
    [revisit],
    [decision.labels ? element("b", "", namesOf(decision.labels)) : badge("", "Skipped")],
    suggestion,
    [decision.marks.length || ""],
    [decision.comment],
    [decision.reviewer],
    [when(decision.time)],
  ].map((content) => element("td", "", ...content));
  for (const cell of cells) cell.title = cell.textContent;
  return element("tr", "", ...cells);
}

function turn(event, step) {
  if (event.target.ariaDisabled === "true") return;
  start += step * page.page_size;
  return draw();
}

export function actionOf(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    const buttons = [...byId("history-rows").querySelectorAll("button")];
    return () => buttons[buttons.indexOf(document.activeElement) + step]?.focus();
  }
  return event.key.toLowerCase() === "f" ? () => byId("history-search").select() : undefined;
}

byId("history-filters").addEventListener("submit", (event) => event.preventDefault());
byId("history-filters").addEventListener("input", () => {
  start = 0;
  draw();
});
byId("newer").addEventListener("click", (event) => turn(event, -1));
byId("older").addEventListener("click", (event) => turn(event, 1));
