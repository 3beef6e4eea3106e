// The ticks, marks and comment of the case on the screen. Each change goes to the server, so that none is lost.

import { inOrder, overlaps } from "./passages.js";
import { codebook, keepDraft } from "./shell.js";

export class Draft {
  #case;
  #marks; // With those of labels that were unticked, which come back if the label does.
  #lastTicked = null;
  #isChosen; // Whether the labels are the reviewer's. A single label is only suggested until it is saved.

  constructor(shown) {
    const { draft, decision, suggestion } = shown;
    const { marks = [], comment = "" } = draft ?? decision ?? {};
    this.#isChosen = codebook.multi || draft?.labels.length > 0;
    this.#case = shown.number;
    this.#marks = marks.map(([start, end, label]) => ({ start, end, label: codebook.multi ? label : null }));
    this.labels = (this.#isChosen ? draft?.labels : null) ?? decision?.labels ?? suggestion?.labels ?? [];
    this.comment = comment;
    this.touched = Boolean(draft);
  }

  // A passage that was marked for one of several labels is never handed to another.
  get marks() {
    return this.#marks.filter(({ label }) => label === null || this.labels.includes(label));
  }

  toggleLabel(label) {
    const ticking = !this.labels.includes(label);
    this.labels = ticking ? [...this.labels, label] : this.labels.filter((each) => each !== label);
    this.#lastTicked = ticking ? label : null;
    // A sentence may be marked before its label is ticked.
    if (ticking) this.#marks = this.#marks.map((mark) => (mark.label === null ? { ...mark, label } : mark));
    this.store();
  }

  setLabels(labels) {
    this.labels = labels;
    this.store();
  }

  setComment(comment) {
    this.comment = comment;
    this.store();
  }

  // `guesses` gives the labels for which the model points at a passage.
  toggleMarks(passages, selected, guesses) {
    const marked = passages.every(({ start, end }) => this.marks.some((mark) => mark.start <= start && end <= mark.end));
    const labelled = (passage) => {
      const sole = this.labels.length === 1 && this.labels[0];
      const label = [...guesses(passage), this.#lastTicked, sole].find((each) => this.labels.includes(each));
      return { ...passage, label: codebook.multi ? (label ?? null) : null };
    };
    const others = this.#marks.filter((mark) => !passages.some((passage) => overlaps(mark, passage)));
    this.#marks = inOrder(marked && !selected ? others : [...others, ...passages.map(labelled)]);
    this.store();
  }

  relabelMark(mark, label) {
    mark.label = label;
    this.store();
  }

  removeMark(mark) {
    this.#marks = this.#marks.filter((each) => each !== mark);
    this.store();
  }

  // Keeps the labels that could not be saved.
  propose(labels) {
    this.#isChosen ||= labels !== null;
    this.setLabels(labels ?? this.labels);
  }

  store() {
    this.touched = true;
    const marks = this.#marks.map(({ start, end, label }) => [start, end, label]);
    keepDraft(`cases/${this.#case}/draft`, [this.#isChosen ? this.labels : [], marks, this.comment]);
  }

  discard() {
    keepDraft(`cases/${this.#case}/draft`, null);
  }
}
