// The screen on which a form's fields, and their labels, are named, described and put in order.

import { connectEditor } from "./editor.js";
import { api, ask, button, byId, codebook, count, draftsSent, go, keepDraft, refreshState, reviewer, showOnly, state } from "./shell.js";

const KINDS = { choice: "One label", choices: "Any number of labels", number: "A number", date: "A date" };
const list = byId("field-list");
let usage; // As /api/form/codebook/editing gives it.

const saved = (id) => codebook.form?.find((field) => field.id === id);
const input = (value, label, placeholder = "") => Object.assign(element("input", ""), { value, ariaLabel: label, placeholder, maxLength: 300 });
const lines = (box) => (box.value ? box.value.split("\n") : []);
const textarea = (descriptions, label) => Object.assign(element("textarea", ""), { value: descriptions.join("\n"), ariaLabel: label, maxLength: 5000, rows: 1 });

export async function open() {
  usage = await api("form/codebook/editing", { reviewer: reviewer() });
  if (location.hash !== "#fields") return;
  if (!state.form && usage.has_decisions) return go("labels");
  const draft = usage.draft?.fields ? usage.draft : null;
  byId("fields-title").textContent = state.form ? "Fields" : `What do you want from each ${state.patients ? "patient" : "document"}?`;
  byId("save-fields").textContent = state.form ? "Save fields" : "Start filling";
  byId("fields-note").textContent = usage.has_decisions ? "Rows come back for a field that is added now." : "";
  byId("to-labels").hidden = usage.has_decisions;
  byId("fields-error").hidden = true;
  byId("discard-fields").hidden = !draft;
  list.replaceChildren();
  withDraft(draft).forEach(addField);
  while (!state.form && list.children.length < 3) addField({});
  showOnly("fields");
  if (!state.form) list.querySelector("input").focus();
}

// The reviewer's unsaved edits, laid over whatever has been saved since.
function withDraft(draft) {
  const now = codebook.form ?? [];
  if (!draft || draft.revision === codebook.revision) return draft?.fields ?? now;
  const merged = (mine, theirs, join) => [
    ...mine.flatMap((row) => (row.id === null ? [row] : theirs.filter(({ id }) => id === row.id).map((other) => join(row, other)))),
    ...theirs.filter(({ id }) => !mine.some((row) => row.id === id)),
  ];
  return merged(draft.fields, now, (row, field) => (row.edited ? { ...row, labels: merged(row.labels, field.labels, (label) => label) } : field));
}

function tools(row, what, removable, then) {
  const act = (label, symbol, action) => Object.assign(button("plain", (event) => { action(); changed(); event.target.focus(); }, symbol), { ariaLabel: label, title: label });
  const remove = act(`Remove this ${what}`, "×", () => { row.remove(); then.focus(); });
  remove.style.visibility = removable ? "" : "hidden";
  return element("span", "tools", act("Move up", "↑", () => row.previousSibling?.before(row)), act("Move down", "↓", () => row.nextSibling?.after(row)), remove);
}

function addField({ id = null, name = "", kind = "choice", descriptions = [], labels = [], edited = false }) {
  const row = element("li", "field-row");
  const [title, description, more] = [input(name, "", list.children.length || name ? "" : "stage"), textarea(descriptions, ""), input("", "")];
  more.maxLength = 5000;
  const kinds = element("select", "", ...Object.entries(KINDS).map(([value, words]) => new Option(words, value)));
  Object.assign(kinds, { value: kind, disabled: id in usage.fixed });
  const own = element("ol", "", ...labels.map((label) => labelRow(label, id, more)));
  const details = element("details", "", element("summary", ""), own);
  row.append(title, kinds, element("div", "about", description, details, more), element("span", "quiet uses", id === null ? "" : (usage.fields[id] ?? 0)), tools(row, "field", !(id in usage.fixed), byId("add-field")));
  const added = () => more.value.split(/[,;]/).filter((each) => each.trim()).map((each) => ({ id: null, name: each.trim(), descriptions: [] }));
  more.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !more.value) return;
    event.preventDefault();
    own.append(...added().map((label) => labelRow(label, id, more)));
    more.value = "";
    changed();
  });
  for (const type of ["input", "click"]) row.addEventListener(type, () => (edited = true), { capture: true });
  row.read = () => ({ id, edited, name: title.value, kind: kinds.value, descriptions: lines(description), labels: [...[...own.children].map((each) => each.read()), ...added()] });
  row.redraw = (position) => {
    const hasLabels = kinds.value.startsWith("choice");
    [description.hidden, more.hidden, details.hidden] = [hasLabels, !hasLabels, !hasLabels || !own.children.length];
    description.placeholder = kinds.value === "date" ? "Which date it is, as in “The date of the operation.”" : "What it is, and its unit, as in “The tumour’s size, in cm.”";
    more.placeholder = own.children.length ? "Add labels" : "Its labels, with commas, as in “T1, T2, T3”";
    details.firstChild.textContent = [...own.children].map((each) => each.read().name).join(", ");
    for (const [box, words] of [[title, "Field"], [kinds, "Kind of field"], [description, "Description of field"], [more, "Labels of field"]]) box.ariaLabel = `${words} ${position}`;
  };
  list.append(row);
  row.redraw(list.children.length);
  return title;
}

function labelRow({ id, name, descriptions }, field, then) {
  const [row, title, description] = [element("li", ""), input(name, "Label"), textarea(descriptions, "Its description")];
  description.placeholder = "Description (optional)";
  row.append(title, description, tools(row, "label", !usage.fixed[field]?.includes(id), then));
  row.read = () => ({ id, name: title.value, descriptions: lines(description) });
  return row;
}

const read = () => [...list.children].map((row) => row.read());

function changed() {
  [...list.children].forEach((row, at) => row.redraw(at + 1));
  byId("discard-fields").hidden = false;
  keepDraft("form/codebook/draft", { fields: read(), revision: codebook.revision });
}

// What new names would do to the cells that are filled.
function renamings(fields) {
  const effect = (now, before, cells) => (cells && before && now.name.trim() !== before.name ? [`${count(cells, "cell")} of “${before.name}” will read “${now.name.trim()}”.`] : []);
  return fields.flatMap((field) => [
    ...effect(field, saved(field.id), usage.fields[field.id]),
    ...field.labels.flatMap((label) => effect(label, saved(field.id)?.labels.find(({ id }) => id === label.id), usage.labels[label.id])),
  ]);
}

async function submit() {
  const fields = read().filter(({ id, name, descriptions, labels }) => id !== null || labels.length || `${name}${descriptions.join("")}`.trim());
  if (fields.some(({ name }) => !name.trim())) throw new Error("A field has no name. Give it one, or remove its row.");
  usage = await api("form/codebook/editing", { reviewer: reviewer() });
  const effects = renamings(fields);
  byId("rename-effects").replaceChildren(...effects.map((each) => element("li", "", each)));
  byId("rename-moved").hidden = byId("reorder").hidden = true;
  if (effects.length && !(await ask("rename"))) return;
  await draftsSent();
  await api("form/codebook", { fields, revision: codebook.revision }, "PUT");
  keepDraft("form/codebook/draft", null);
  await refreshState();
  go("review");
}

byId("add-field").addEventListener("click", () => addField({}).focus());
byId("to-labels").addEventListener("click", () => go("labels"));
connectEditor("fields", "form/codebook/draft", { open, changed, submit });
