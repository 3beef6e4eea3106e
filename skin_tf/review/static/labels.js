// The form in which the labels are named and described.

import { api, button, byId, go, keyOf, refreshState, showOnly, state } from "./shell.js";

const form = byId("labels");
const list = byId("label-list");
let revision;

export function open() {
  const { labels, descriptions, multi_label: multi, in_use: inUse } = state.task;
  const first = labels.length < 2;
  revision = state.task.revision;
  byId("labels-title").textContent = first ? `What do you want to know about each ${state.patients ? "patient" : "document"}?` : "Labels";
  byId("save-labels").textContent = first ? "Start reviewing" : "Save labels";
  byId("task-kind").disabled = inUse;
  byId("labels-locked").hidden = !inUse;
  byId("labels-error").hidden = true;
  form.elements.kind.value = multi ? "multi" : "single";
  list.replaceChildren();
  labels.forEach((name, label) => addRow(name, descriptions[label], inUse));
  while (first && list.children.length < 3) addRow();
  showOnly("labels");
  if (first) list.querySelector("input").focus();
}

function addRow(name = "", sentences = [], fixed = false) {
  const example = !list.children.length && !name;
  const input = Object.assign(element("input", ""), { value: name, maxLength: 300, required: fixed, placeholder: example ? "Smoker" : "" });
  const description = Object.assign(element("textarea", ""), {
    value: sentences.join("\n"), rows: Math.max(1, sentences.length), placeholder: example ? "The patient smokes." : "",
  });
  const remove = button("plain", () => { row.remove(); renumber(); byId("add-label").focus(); }, "Remove");
  remove.hidden = fixed;
  const row = element("li", "label-row", element("kbd", ""), input, description, remove);
  list.append(row);
  renumber();
  return input;
}

function renumber() {
  [...list.children].forEach(({ children: [key, input, description] }, label) => {
    key.textContent = keyOf(label);
    input.ariaLabel = `Label ${label + 1}`;
    description.ariaLabel = `Description of label ${label + 1}`;
  });
}

byId("add-label").addEventListener("click", () => addRow().focus());
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const rows = [...list.children].map(({ children: [, input, description] }) => [input.value.trim(), description.value.trim()]).filter((row) => row.join(""));
  try {
    if (rows.some(([name]) => !name)) throw new Error("A description has no label. Give it a name, or remove its row.");
    await api("task", {
      labels: rows.map(([name]) => name),
      descriptions: rows.map(([, description]) => description.split("\n")),
      multi_label: form.elements.kind.value === "multi",
      revision,
    }, "PUT");
    await refreshState();
    go("review");
  } catch (error) {
    if (error.status === 409) await refreshState().then(open);
    byId("labels-error").textContent = error.message;
    byId("labels-error").hidden = false;
  }
});
