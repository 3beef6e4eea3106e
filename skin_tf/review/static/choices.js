// The panel in which a case is decided. Nothing in it moves when a suggestion arrives.

import { button, byId, chance, codebook, count, keyOf, nameOf } from "./shell.js";

export const same = (one, other) => String(one.toSorted()) === String(other?.toSorted());

export function matchingLabels() {
  const wanted = byId("label-search").value.trim().toLowerCase();
  const rank = ({ name }) => (name.toLowerCase() === wanted ? 0 : name.toLowerCase().startsWith(wanted) ? 1 : 2);
  return codebook.labels.filter(({ name }) => name.toLowerCase().includes(wanted)).sort((one, other) => rank(one) - rank(other));
}

export function drawChoices({ suggestion, decision }, draft, choose) {
  const { multi, labels } = codebook;
  const standing = decision?.labels;
  const isAnswered = multi || draft.labels.length > 0;
  byId("confirm").ariaDisabled = !isAnswered;
  byId("confirm").firstChild.textContent = !isAnswered ? "Choose a label below"
    : same(draft.labels, standing ?? suggestion?.labels) ? (!standing ? "Confirm" : decision.changed ? "It still holds" : "Keep this decision")
    : draft.labels.length ? `Save ${count(draft.labels.length, "label")}` : "Save: no label applies";
  byId("choices-title").textContent = multi ? "Tick all that apply" : draft.labels.length ? "Or correct it" : "Choose a label";
  byId("adopt").hidden = !multi || !suggestion || same(draft.labels, suggestion.labels);
  byId("label-finder").hidden = labels.length <= 10;

  const focused = document.activeElement.dataset.label;
  byId("choices").classList.toggle("ticks", multi);
  byId("case").classList.toggle("many", labels.length > 8);
  byId("choices").replaceChildren(...matchingLabels().map((label) => {
    const probability = suggestion?.probabilities[label.id] ?? null;
    const bar = element("span", "bar", element("i", ""));
    bar.firstChild.style.width = `${probability * 100}%`;
    bar.style.visibility = probability === null ? "hidden" : "";
    const parts = [element("kbd", "", keyOf(labels.indexOf(label))), element("span", "name", label.name), bar, element("small", "", probability === null ? "" : chance(probability))];
    // The second click of a double click would undo the tick, or decide the next case.
    const choice = button("choice", (event) => event.detail < 2 && choose(label.id, event.detail > 0), ...parts);
    Object.assign(choice, { ariaPressed: draft.labels.includes(label.id), title: [label.name, ...label.descriptions].join("\n") });
    choice.classList.toggle("chosen", draft.labels.includes(label.id));
    choice.dataset.label = label.id;
    return choice;
  }));
  if (focused) byId("choices").querySelector(`[data-label="${focused}"]`)?.focus();
}

// `changed` is called with whether a mark was removed.
export function drawMarks(draft, text, changed) {
  byId("marks").replaceChildren(...draft.marks.map((mark) => {
    const remove = button("plain", () => { draft.removeMark(mark); changed(true); }, "×");
    remove.ariaLabel = "Remove this reason";
    const row = element("li", "", element("q", "", text.slice(mark).slice(0, 300)), remove);
    if (codebook.multi && draft.labels.length > 1) {
      const choice = element("select", "", new Option("Any label", ""), ...draft.labels.map((label) => new Option(nameOf(label), label)));
      Object.assign(choice, { value: mark.label ?? "", ariaLabel: "The label that this is a reason for" });
      choice.addEventListener("change", () => { draft.relabelMark(mark, choice.value ? Number(choice.value) : null); changed(false); });
      remove.before(choice);
    }
    return row;
  }));
}
