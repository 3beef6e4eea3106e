// The form in which the labels are named, described and put in order.

import { connectEditor } from "./editor.js";
import {
  api, ask, button, byId, cases, codebook, go, keepDraft, keyOf, nameOf, refreshState, reviewer, showOnly, state,
} from "./shell.js";

const form = byId("labels");
const list = byId("label-list");
let usage; // As /api/codebook/editing gives it.

export async function open() {
  usage = await api("codebook/editing", { reviewer: reviewer() });
  if (location.hash !== "#labels") return;
  const [draft, hasDecisions] = [usage.draft?.labels ? usage.draft : null, usage.has_decisions];
  if (state.form && hasDecisions) return go("fields");
  if (state.form) codebook.labels = [];
  const first = !state.ready || state.form;
  byId("to-form").hidden = hasDecisions;
  byId("labels-title").textContent = first ? `What do you want to know about each ${state.patients ? "patient" : "document"}?` : "Labels";
  byId("save-labels").textContent = first ? "Start reviewing" : "Save labels";
  byId("task-kind").disabled = hasDecisions;
  byId("labels-error").hidden = true;
  byId("discard-labels").hidden = !draft;
  form.elements.kind.value = (draft && !hasDecisions ? draft.multi_label : codebook.multi) ? "multi" : "single";
  list.replaceChildren();
  withDraft(draft).forEach(addRow);
  while (first && list.children.length < 3) addRow({});
  showOnly("labels");
  if (first) list.querySelector("input").focus();
}

// The reviewer's unsaved edits, laid over whatever has been saved since.
function withDraft(draft) {
  if (!draft) return codebook.labels;
  if (draft.revision === codebook.revision) return draft.labels;
  const saved = (id) => codebook.labels.find((label) => label.id === id);
  const own = draft.labels.flatMap((row) => (row.id === null ? [row] : !saved(row.id) ? [] : [row.edited ? row : saved(row.id)]));
  return [...own, ...codebook.labels.filter(({ id }) => !own.some((row) => row.id === id))];
}

function addRow({ id = null, name = "", descriptions = [], edited = false }) {
  const example = !list.children.length && !name;
  const input = Object.assign(element("input", ""), { value: name, maxLength: 300, placeholder: example ? "Smoker" : "" });
  const description = Object.assign(element("textarea", ""), {
    value: descriptions.join("\n"), maxLength: 5000, rows: Math.max(1, descriptions.length), placeholder: example ? "The patient smokes." : "",
  });
  const act = (label, symbol, action) => Object.assign(button("plain", (event) => { action(); changed(); event.target.focus(); }, symbol), { ariaLabel: label, title: label });
  const remove = act("Remove", "×", () => { row.remove(); byId("add-label").focus(); });
  remove.style.visibility = usage.fixed.includes(id) ? "hidden" : "";
  const tools = element("span", "tools", act("Move up", "↑", () => row.previousSibling?.before(row)), act("Move down", "↓", () => row.nextSibling?.after(row)), remove);
  const row = element("li", "label-row", element("kbd", ""), input, description, element("span", "quiet uses", id === null ? "" : (usage.cases[id] ?? 0)), tools, element("p", "effect"));
  row.label = { id, edited };
  row.addEventListener("input", () => (row.label.edited = true));
  list.append(row);
  redraw();
  return input;
}

const read = ({ label, children: [, input, description] }) => ({ ...label, name: input.value, descriptions: description.value ? description.value.split("\n") : [] });
const isRenamed = ({ id, name }) => id !== null && name.trim() !== nameOf(id);
const effect = ({ id, name }) => `${cases(usage.cases[id] ?? 0)} labelled “${nameOf(id)}” will read “${name.trim()}”.`;
const asSent = (labels) => ({ labels, multi_label: form.elements.kind.value === "multi", revision: codebook.revision });

function redraw() {
  [...list.children].forEach((row, position) => {
    const [[key, input, description], label] = [row.children, read(row)];
    key.textContent = keyOf(position);
    input.ariaLabel = `Label ${position + 1}`;
    description.ariaLabel = `Description of label ${position + 1}`;
    row.lastChild.textContent = isRenamed(label) && label.name.trim() && usage.cases[label.id] ? effect(label) : "";
  });
}

function changed() {
  redraw();
  byId("discard-labels").hidden = false;
  keepDraft("codebook/draft", asSent([...list.children].map(read)));
}

// Resolves to the labels to save, or to nothing if the reviewer thinks better of it.
async function confirmed(labels) {
  const renamed = labels.filter((label) => isRenamed(label) && usage.cases[label.id]);
  if (!renamed.length) return labels;
  const fold = (name) => name.trim().toLowerCase();
  const holder = ({ name }) => codebook.labels.find((label) => fold(label.name) === fold(name));
  // Names that moved between rows were most likely meant to change the keys.
  const reordered = labels.map((label) => (holder(label) ? { ...label, id: holder(label).id, descriptions: labels.find(({ id }) => id === holder(label).id)?.descriptions ?? [] } : { ...label, id: null }));
  const onlyMoved = codebook.labels.every(({ id }) => reordered.some((label) => label.id === id)) && labels.some((label, at) => label.id !== reordered[at].id);
  byId("rename-effects").replaceChildren(...renamed.map((label) => element("li", "", effect(label))));
  byId("rename-moved").hidden = byId("reorder").hidden = !onlyMoved;
  return { rename: labels, reorder: reordered }[await ask("rename")];
}

async function submit() {
  const labels = [...list.children].map(read).filter((row) => usage.fixed.includes(row.id) || `${row.name}${row.descriptions.join("")}`.trim());
  const nameless = labels.find(({ name }) => !name.trim());
  if (nameless) throw new Error(usage.fixed.includes(nameless.id) ? `“${nameOf(nameless.id)}” has been given to a case, so it needs a name.` : "A description has no label. Give it a name, or remove its row.");
  usage = await api("codebook/editing", { reviewer: reviewer() });
  const wanted = await confirmed(labels);
  if (!wanted) return;
  await api("codebook", asSent(wanted), "PUT");
  keepDraft("codebook/draft", null);
  await refreshState();
  go("review");
}

byId("to-form").addEventListener("click", () => go("fields"));
byId("add-label").addEventListener("click", () => addRow({}).focus());
connectEditor("labels", "codebook/draft", { open, changed, submit });
