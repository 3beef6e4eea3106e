// The list of decisions that a model objects to, the likeliest mistake first.

import {
  api, badge, button, byId, capital, caseName, cases, chance, codebook, count, fieldOf, go, inWords, namesOf, number, objection, own, rowMover, showOnly, state, tableRow,
} from "./shell.js";

let listed = []; // As the server gave them.
let opened;

const field = byId("disputed-field");
const disputes = async () => (await api(own("disputes"))).filter((each) => !field.value || each.field === Number(field.value));

export async function open() {
  const { value } = field;
  field.replaceChildren(new Option("Any field", ""), ...(codebook.form ?? []).map(({ id, name }) => new Option(name, id)));
  field.value = value;
  await draw();
  if (location.hash !== "#disputed") return;
  showOnly("disputed");
  focusRow();
}

function focusRow() {
  const rows = byId("disputed-rows");
  (rows.querySelector(`[data-case="${opened}"]`) ?? rows.querySelector("button"))?.focus();
}

// A list is not reordered under the reviewer's hand. An empty one is filled.
export async function update() {
  if (listed.length) return;
  await draw();
  if (document.activeElement === document.body) focusRow();
}

async function draw() {
  listed = await disputes();
  byId("disputed-total").textContent = number(listed.length);
  byId("disputed-rows").replaceChildren(...listed.map(row));
  byId("disputed-none").hidden = listed.length > 0;
  const { judged, labelled } = state.counts;
  byId("disputed-scope").textContent = judged && codebook.form
    ? `Each cell is compared with the best model that did not learn from it. That covers ${count(judged, "cell")}.`
    : judged ? `Each decision is compared with the best model that did not learn from it. That covers ${number(Math.min(judged, labelled))} of ${cases(labelled)}.`
    : "No decision has been compared yet. That takes a trained model in the run folder, or 20 cases that the model has learnt from.";
}

function row(dispute) {
  const revisit = button("plain", () => go(`disputed-${(opened = dispute.case)}`), caseName(dispute.id));
  revisit.dataset.case = dispute.case;
  const answer = codebook.form ? [`${fieldOf(dispute.field)?.name} `, element("b", "", inWords(dispute.value))] : [element("b", "", namesOf(dispute.labels))];
  return tableRow(
    revisit,
    [...answer, ...(dispute.held_out ? [" ", badge("", "Spot check")] : [])],
    codebook.form ? `Say ${inWords(dispute.objection)}` : capital(objection(dispute, dispute.objection.labels)),
    chance(dispute.doubt),
    dispute.reviewer,
  );
}

// The next case of the list as it was shown that is still disputed, if any.
export async function disputeAfter(current) {
  const now = await disputes();
  if (!listed.length) listed = now;
  const later = listed.slice(listed.findIndex((each) => each.case === current) + 1);
  opened = later.find((each) => each.case !== current && now.some((other) => other.case === each.case))?.case;
  return opened;
}

field.addEventListener("change", draw);

export const actionOf = (event) => rowMover(byId("disputed-rows"), event);
