// The list of past decisions.

import { api, badge, button, byId, caseName, cellsInWords, codebook, fieldsNamed, go, inWords, namesOf, number, own, reviewer, rowMover, showOnly, tableRow, when } from "./shell.js";

let start = 0;
let page; // As the server gave it.
let opened; // The case that was last revisited.
let asked = 0;

export async function open() {
  const labels = byId("history-label");
  const chosen = labels.value;
  labels.replaceChildren(new Option(codebook.form ? "Any field" : "Any label", ""), ...(codebook.form ?? codebook.labels).map(({ id, name }) => new Option(name, id)));
  labels.value = chosen;
  labels.ariaLabel = codebook.form ? "Field" : "Label";
  await draw();
  if (location.hash !== "#history") return;
  showOnly("history");
  const rows = byId("history-rows");
  (rows.querySelector(`[data-case="${opened}"]`) ?? rows.querySelector("button"))?.focus();
}

async function draw() {
  const [label, turn] = [byId("history-label").value, ++asked];
  const found = await api(own("history"), { reviewer: reviewer(), search: byId("history-search").value.trim(), kind: byId("history-kind").value, label: label ? Number(label) : null, start });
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

function ofLabels({ labels, corrected, suggested, marks, agreed_by: agreedBy }) {
  return { answer: labels && element("b", "", namesOf(labels)), correction: corrected && `from ${namesOf(suggested)}`, reasons: marks.length, agreedBy };
}

function ofRow({ cells, corrected, reasons }) {
  const words = cellsInWords(cells);
  const parts = codebook.form.filter(({ id }) => id in cells).map(({ id, name }) => element("span", "", `${name} `, element("b", "", inWords(cells[id]))));
  return { answer: words && Object.assign(element("span", "cells", ...parts.flatMap((part) => [part, " "])), { title: words }), correction: fieldsNamed(corrected), reasons };
}

function row(decision) {
  const revisit = button("plain", () => go(`history-${(opened = decision.case)}`), caseName(decision.id));
  revisit.dataset.case = decision.case;
  const { answer, correction, reasons, agreedBy = [] } = codebook.form ? ofRow(decision) : ofLabels(decision);
  const suggestion = decision.held_out ? badge("", "Spot check")
    : !answer || !decision.suggested ? ""
    : correction ? [badge("caution", "Corrected"), element("small", "", ` ${correction}`)]
    : badge("good", "Confirmed");
  const flags = [decision.changed && "New text since", decision.unsaved && "Your unsaved changes"].filter(Boolean);
  const agreed = agreedBy.length ? [element("small", "", ` (${agreedBy.join(", ")} agreed)`)] : [];
  return tableRow(
    revisit,
    [decision.skipped ? badge("", "Skipped") : "", answer ?? "", ...flags.flatMap((flag) => [" ", badge("caution", flag)])],
    suggestion,
    reasons || "",
    decision.comment,
    [decision.reviewer, ...agreed],
    when(decision.time),
  );
}

function turn(event, step) {
  if (event.target.ariaDisabled === "true") return;
  start += step * page.page_size;
  return draw();
}

export function actionOf(event) {
  return event.key.toLowerCase() === "f" ? () => byId("history-search").select() : rowMover(byId("history-rows"), event);
}

byId("history-filters").addEventListener("submit", (event) => event.preventDefault());
byId("history-filters").addEventListener("input", () => {
  start = 0;
  draw();
});
byId("newer").addEventListener("click", (event) => turn(event, -1));
byId("older").addEventListener("click", (event) => turn(event, 1));
