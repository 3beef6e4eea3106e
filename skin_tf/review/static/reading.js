// The text of a case: its key sentences or all of it, a cursor that moves by sentence, and search.

import { Text, overlaps } from "./passages.js";
import { byId, codebook, nameOf } from "./shell.js";

const SHORT = 900; // Characters. A shorter text is always shown whole.
const MOST_HITS = 500;
const MOST_UNDERLINED = 600; // More values than this would be slow to draw. They can still be clicked.
const HEADING = 32; // Pixels at the top of the text that a note's heading may cover.

export const passagesOf = (marks) => marks.map(([start, end, label]) => ({ start, end, label }));

function firstCharacterBelow(node, characters, y) {
  const range = new Range();
  let [low, high] = [0, characters.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    range.setStart(node, 0);
    range.setEnd(node, characters.slice(0, middle + 1).join("").length);
    if (range.getBoundingClientRect().bottom > y) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class Reading {
  #root = byId("text");
  #view = new DocumentView(this.#root);
  #onMark; #onValue;
  #case; #text; #evidence; #marks; #whole; #cursor; #hits; #hit;
  #new; // The passages that have come since the case was decided.
  #field; // For a form: its `name`, the `written` values that it could take, and the `places` of the one that it has.
  #tagsEvidence; // Not if it came late, since a tag moves the words after it.

  // onMark is given the passages that the reviewer points at, and whether they were selected freely.
  constructor(onMark, onValue) {
    this.#onMark = onMark;
    this.#onValue = onValue;
    this.#root.addEventListener("click", (event) => this.#clicked(event));
    byId("show-key").addEventListener("click", () => this.showWhole(false));
    byId("show-whole").addEventListener("click", () => this.showWhole(true));
    byId("find").addEventListener("input", () => this.#find());
    byId("find").addEventListener("keydown", (event) => event.key === "Enter" && this.#showHit(event.shiftKey ? -1 : 1));
  }

  open(shown, marks) {
    this.#begin(shown, shown.decision?.changes);
    this.#evidence = passagesOf(shown.suggestion?.evidence ?? []);
    this.#marks = marks;
    this.setKeyPassages([...this.#evidence, ...marks]);
    this.showWhole(this.#new.length > 0);
  }

  // Nothing is drawn until `showField`. The text stays whole, or in key sentences, as it was for the last row.
  openForm(shown) {
    const whole = this.#whole !== false || !this.#field;
    this.#begin(shown, shown.changes);
    this.#whole = whole || this.#new.length > 0;
    this.#root.scrollTop = 0;
  }

  #begin(shown, changes) {
    this.#case = shown;
    this.#text = new Text(shown.text, shown.notes);
    this.#new = passagesOf(changes?.new ?? []).flatMap((each) => this.#text.trimmed(each));
    this.#hits = [];
    this.#cursor = this.#field = null;
    byId("find").value = byId("found").textContent = "";
  }

  setKeyPassages(passages) {
    this.keyPassages = this.#text.length > SHORT ? [...this.#new, ...passages] : [];
  }

  // Marks one field's passages. With `bring`, the best of them comes into view.
  showField({ evidence, marks, ...field }, bring) {
    [this.#evidence, this.#marks, this.#field, this.#tagsEvidence] = [evidence, marks, field, true];
    const best = field.places[0] ?? marks[0] ?? evidence[0];
    if (bring) this.#cursor = null;
    this.#whole ||= !this.keyPassages.length || Boolean(bring && best && !this.#shownParts().some((part) => overlaps(part, best)));
    this.#draw();
    if (bring && best) this.#bring(best, this.#root.querySelectorAll(field.places.length ? ".first-place" : marks.length ? ".reason" : ".mark-0"));
  }

  // The number or date after the one that is marked, or after the cursor, or else the first in view.
  nextValue(step) {
    const [{ written, places }, inView] = [this.#field, this.#inView()];
    const place = places.find((each) => overlaps(each, inView));
    const isOnValue = written.some((each) => each.start === this.#cursor?.start && each.end === this.#cursor.end);
    const from = this.#cursor ? this.#cursor.start + (isOnValue && step > 0) : place ? place.start + (step > 0) : inView.start;
    return step > 0 ? written.find((each) => each.start >= from) : written.findLast((each) => each.start < from);
  }

  // Marks evidence in the text as it is shown, without moving the text or the cursor.
  addEvidence(evidence) {
    this.#evidence = passagesOf(evidence);
    this.#tagsEvidence = false;
    if (this.#whole) this.setKeyPassages([...this.#evidence, ...this.#marks]);
    if (getSelection().isCollapsed) this.#draw(); // Drawing would drop a selection that is being made.
  }

  get text() {
    return this.#text;
  }

  evidenceAt(passage) {
    return this.#evidence.filter((each) => overlaps(each, passage));
  }

  setMarks(marks) {
    this.#marks = marks;
    this.#draw();
  }

  showWhole(whole = !this.#whole) {
    this.#whole = whole || !this.keyPassages.length;
    this.#tagsEvidence = true;
    this.#draw();
    this.#root.scrollTop = 0;
    const first = this.#cursor ?? this.#field?.places[0] ?? this.#new[0] ?? this.#evidence[0] ?? this.#marks[0];
    if (first) this.#view.showRange(first.start, first.end);
    this.focus();
  }

  focus() {
    this.#root.focus({ preventScroll: true });
  }

  move(step, extend) {
    const parts = this.#shownParts();
    const sentences = this.#text.sentences(this.#evidence).filter((each) => parts.some((part) => overlaps(part, each)));
    const inView = this.#inView();
    const from = this.#cursor && overlaps(this.#cursor, inView) ? this.#cursor : null; // Else the reviewer has scrolled on.
    const best = this.#tagsEvidence && this.#evidence.find((each) => overlaps(each, inView));
    const next = !from ? (best || sentences.find((each) => each.start >= inView.start) || sentences.at(-1))
      : step > 0 ? sentences.find((each) => each.start >= from.end)
      : sentences.findLast((each) => each.end <= from.start);
    if (!next) return;
    this.pointAt(extend && from ? { start: Math.min(from.start, next.start), end: Math.max(from.end, next.end) } : next);
  }

  nextEvidence() {
    this.#nextOf(this.#evidence);
  }

  nextNew() {
    const sentences = this.#text.sentences(this.#evidence);
    this.#nextOf(this.#new.flatMap((passage) => sentences.find((each) => overlaps(each, passage)) ?? []));
  }

  #nextOf(passages) {
    const at = passages.findLastIndex((each) => each.start === this.#cursor?.start);
    if (!passages.length) return;
    const next = passages[(at + 1) % passages.length];
    this.#whole ||= !this.#shownParts().some((part) => overlaps(part, next));
    this.pointAt(next);
  }

  // The stretch of the text that is on the screen. The runs of the view hold the shown parts, in order.
  #inView() {
    const pane = this.#root.getBoundingClientRect();
    const bodies = this.#root.querySelectorAll("div[dir]");
    const parts = this.#shownParts();
    const firstBelow = (y) => {
      for (const [index, body] of bodies.entries()) {
        let start = parts[index].start;
        for (const run of body.children) {
          const characters = Array.from(run.textContent);
          if (run.firstChild && run.getBoundingClientRect().bottom > y) return start + firstCharacterBelow(run.firstChild, characters, y);
          start += characters.length;
        }
      }
      return this.#text.length;
    };
    return { start: firstBelow(pane.top + (this.#root.scrollTop ? HEADING : 0)), end: firstBelow(pane.bottom) };
  }

  // Marks the selection, or else the sentence under the cursor, which starts on the best evidence.
  mark() {
    if (this.#markSelection()) return;
    if (!this.#cursor) this.move(1);
    if (this.#cursor) this.#onMark(this.#text.trimmed(this.#cursor), false);
  }

  #markSelection() {
    const [start, end] = this.#view.selection() ?? [0, 0];
    if (start === end) return false;
    getSelection().removeAllRanges();
    const visible = this.#shownParts().map((part) => ({ start: Math.max(start, part.start), end: Math.min(end, part.end) }));
    this.#onMark(visible.flatMap((part) => this.#text.trimmed(part)), true);
    return true;
  }

  #clicked(event) {
    if (event.detail > 1 || this.#markSelection() || !event.target.closest("span, mark")) return;
    const [at] = this.#view.selection() ?? [-1];
    const holds = ({ start, end }) => start <= at && at <= end;
    const value = this.#field?.written.find(holds);
    if (value) return this.#onValue(value);
    const passage = this.#marks.find(holds) ?? this.#text.sentences(this.#evidence).find(holds);
    if (passage) this.#onMark([{ start: passage.start, end: passage.end }], false);
  }

  pointAt({ start, end }) {
    this.#cursor = { start, end };
    this.#draw();
    this.#bring(this.#cursor, this.#root.querySelectorAll(".cursor"));
    byId("cursor-text").textContent = this.#text.slice(this.#cursor);
  }

  // The text moves only if it must.
  #bring({ start, end }, runs) {
    const pane = this.#root.getBoundingClientRect();
    const inView = [...runs].map((run) => run.getBoundingClientRect()).every((box) => box.top > pane.top + HEADING && box.bottom < pane.bottom);
    if (!inView) this.#view.showRange(start, end);
  }

  #find() {
    this.#hits = this.#text.find(byId("find").value, MOST_HITS);
    this.#hit = 0;
    this.#whole ||= this.#hits.length > 0;
    this.#showHit(0);
  }

  #showHit(step) {
    const total = this.#hits.length;
    this.#hit = (this.#hit + step + total) % total;
    const counted = `${this.#hit + 1} of ${total}${total === MOST_HITS ? "+" : ""}`;
    byId("found").textContent = total ? counted : byId("find").value.trim() ? "None" : "";
    const hit = this.#hits[this.#hit];
    this.#cursor = hit ? (this.#text.sentences(this.#evidence).find((each) => overlaps(each, hit)) ?? hit) : null;
    this.#draw();
    if (hit) this.#view.showHit(this.#hit);
  }

  // A mark within an excerpt adds no context of its own, or the text would move under the reviewer's hand.
  #shownParts() {
    if (this.#whole) return this.#text.parts;
    const excerpts = this.#text.excerpts(this.keyPassages, this.keyPassages.length);
    const outside = this.#marks.filter(({ start, end }) => !excerpts.some((each) => each.start <= start && end <= each.end));
    return this.#text.excerpts([...this.keyPassages, ...outside], this.keyPassages.length);
  }

  #draw() {
    const { text, notes } = this.#case;
    const [parts, scrolled] = [this.#shownParts(), this.#root.scrollTop];
    const tagged = [
      ...this.#evidence.map((each) => ({ ...each, kind: "suggested" })),
      ...this.#marks.map((each) => ({ ...each, kind: "reason" })),
      ...this.#new.map((each) => ({ ...each, kind: "new" })),
    ];
    const marks = tagged.map((each, index) => ({ ...each, kind: `${each.kind} mark-${index}` }));
    if (this.#cursor) marks.push({ ...this.#cursor, kind: "cursor" });
    const { written = [], places = [] } = this.#field ?? {};
    if (written.length <= MOST_UNDERLINED) marks.push(...written.map(({ start, end }) => ({ start, end, kind: "written" })));
    marks.push(...places.map(({ start, end }, index) => ({ start, end, kind: index ? "value" : "value first-place" })));
    this.#view.show({ text, marks, notes: this.#whole ? notes : parts, hits: this.#hits.map(({ start, end }) => [start, end]) });
    this.#root.classList.toggle("excerpts", !this.#whole);
    if (!this.#whole) this.#root.querySelectorAll(".note-heading").forEach((heading, index) => (heading.textContent = this.#place(parts[index])));
    if (!text.trim()) this.#root.replaceChildren(element("p", "quiet", "This case has no text."));

    // Words, and not colour alone, say what a mark is.
    const tags = new Map();
    tagged.forEach(({ kind, label }, index) => {
      const run = this.#root.querySelector(`.mark-${index}`);
      const name = codebook.multi || this.#field ? nameOf(label) : undefined;
      const ofEvidence = this.#tagsEvidence && (name ?? (index ? "" : (this.#field?.name ?? "Main evidence")));
      const tag = { reason: `✓ ${name ?? this.#field?.name ?? "Reason"}`, new: "New", suggested: ofEvidence }[kind];
      const superseded = (kind === "suggested" && run?.classList.contains("reason")) || (kind === "reason" && run?.classList.contains("value"));
      if (run && tag && !superseded) tags.set(run, [...(tags.get(run) ?? []), tag]);
    });
    for (const [run, names] of tags) run.dataset.tag = names.join(" · ");

    this.#root.scrollTop = scrolled;
    byId("extent").style.visibility = this.keyPassages.length ? "" : "hidden";
    byId("show-key").ariaPressed = !this.#whole;
    byId("show-whole").ariaPressed = this.#whole;
  }

  #place({ start, end, part }) {
    const { notes } = this.#case;
    if (notes.length) return [part.date, `Note ${notes.indexOf(part) + 1} of ${notes.length}`, part.id].filter(Boolean).join("  ·  ");
    if (!start) return "Excerpt  ·  the start";
    return end >= this.#text.length - 2 ? "Excerpt  ·  the end" : `Excerpt  ·  ${Math.round((100 * start) / this.#text.length)}% of the way through`;
  }
}
