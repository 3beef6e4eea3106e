// The row of a form that is on the screen: what each cell shows, and what the reviewer has done to it. Each change goes to the server.

import { inOrder, overlaps } from "./passages.js";
import { passagesOf } from "./reading.js";
import { BLANK, NOT_STATED, codebook, keepDraft, withdrawDraft } from "./shell.js";

export const same = (one, other) => (typeof one === "number" && typeof other === "number" ? Math.abs(one - other) < 1e-9 : String(one) === String(other));
export const hasLabels = (field) => field.kind.startsWith("choice");
const asLists = (marks) => marks.map(({ start, end, label }) => [start, end, label ?? null]);

export class Row {
  #edits = new Map(); // By field: `marks`, and a `value` once the reviewer has settled it.
  #written;

  constructor(shown) {
    this.shown = shown;
    for (const [id, { value, marks }] of Object.entries(shown.draft?.cells ?? {})) this.#edits.set(Number(id), { value, marks: passagesOf(marks) });
    const spans = (each) => each.map(([start, end, values]) => ({ start, end, values }));
    this.#written = new Map(Object.entries(shown.written).map(([key, each]) => [key, spans(each)]));
    this.comment = shown.draft?.comment ?? shown.comment;
    this.touched = Boolean(shown.draft);
  }

  guess = (field) => this.shown.guesses[field.id];
  cell = (field) => this.shown.cells[field.id];
  settled = (field) => this.#edits.get(field.id)?.value ?? null;
  value = (field) => this.settled(field) ?? this.cell(field)?.value ?? this.guess(field)?.value ?? null;
  marks = (field) => this.#edits.get(field.id)?.marks ?? passagesOf(this.cell(field)?.marks ?? []);
  written = (field) => (hasLabels(field) ? [] : this.#written.get(field.kind === "date" ? "date" : field.unit));
  isAsked = (field) => this.shown.asked.includes(field.id);
  isPending = (field) => this.isAsked(field) && this.settled(field) === null;
  isSuggested = (field) => same(this.value(field), this.guess(field)?.value);
  pending = () => codebook.form.filter(this.isPending);
  #isValue = (field, mark) => this.written(field).some(({ start, end }) => start === mark.start && end === mark.end);

  evidence(field) {
    return passagesOf(this.guess(field)?.evidence ?? this.cell(field)?.evidence ?? []);
  }

  // Where the cell's number or date is written, as far as anyone has said. Else, wherever it is.
  places(field) {
    const pointedAt = this.marks(field).filter((mark) => this.#isValue(field, mark));
    return pointedAt.length ? pointedAt : this.placesOf(field, this.value(field));
  }

  placesOf(field, value) {
    if (same(value, this.guess(field)?.value)) return passagesOf(this.guess(field).places);
    const everywhere = this.written(field).filter(({ values }) => values.some((each) => same(each, value)));
    const likely = everywhere.filter((place) => [...this.marks(field), ...this.evidence(field)].some((each) => overlaps(each, place)));
    return likely.length ? likely : everywhere;
  }

  // The best passage for the value that the cell shows.
  reason(field) {
    const isKept = this.cell(field) && !this.guess(field) && same(this.value(field), this.cell(field).value);
    const best = this.places(field)[0] ?? this.marks(field)[0] ?? (this.isSuggested(field) || isKept ? this.evidence(field)[0] : undefined);
    return [NOT_STATED, BLANK].includes(this.value(field)) ? undefined : best;
  }

  // `place` is where the reviewer found it in the text.
  settle(field, value, place) {
    const isSame = same(value, this.value(field)) && !place;
    const holds = (mark) => (mark.label === null ? isSame || !this.#isValue(field, mark) : Array.isArray(value) && value.includes(mark.label));
    const marks = this.marks(field).filter(holds);
    this.#edits.set(field.id, { value, marks: inOrder(place ? [...marks, { start: place.start, end: place.end, label: null }] : marks) });
    this.store();
  }

  takeBack(field) {
    this.#edits.delete(field.id);
    this.store();
  }

  // A reason for a cell that is filled already is a change to that cell.
  toggleMarks(field, passages, selected, label) {
    const marks = this.marks(field);
    const marked = passages.every(({ start, end }) => marks.some((mark) => mark.start <= start && end <= mark.end));
    const others = marks.filter((mark) => !passages.some((passage) => overlaps(mark, passage)));
    const value = this.isAsked(field) ? this.settled(field) : this.value(field);
    this.#edits.set(field.id, { value, marks: inOrder(marked && !selected ? others : [...others, ...passages.map((each) => ({ ...each, label }))]) });
    this.store();
  }

  setComment(comment) {
    this.comment = comment;
    this.store();
  }

  // The cells that the reviewer has settled, and no others.
  answers() {
    return Object.fromEntries(codebook.form.filter((field) => this.settled(field) !== null).map((field) => {
      const { value: suggested = null, evidence = [] } = this.guess(field) ?? {};
      const rechecked = (this.shown.disputed && this.isAsked(field)) || (this.cell(field)?.rechecked && same(this.cell(field).value, this.settled(field)));
      return [field.id, { value: this.settled(field), marks: asLists(this.marks(field)), suggested, evidence, rechecked: Boolean(rechecked) }];
    }));
  }

  store() {
    this.touched = true;
    const cells = Object.fromEntries([...this.#edits].map(([id, { value, marks }]) => [id, { value, marks: asLists(marks) }]));
    keepDraft(`form/cases/${this.shown.number}/draft`, { cells, comment: this.comment });
  }

  // A change that is being saved need not first go as a draft.
  withdraw() {
    withdrawDraft(`form/cases/${this.shown.number}/draft`);
  }

  discard() {
    keepDraft(`form/cases/${this.shown.number}/draft`, null);
  }
}
