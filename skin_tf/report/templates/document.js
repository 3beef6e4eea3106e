// A document with its marked passages, note headings and search hits. Its styles are in base.css.
// Users' text reaches the page only as text nodes and attribute values, never as markup.
// Every offset given or returned counts code points, as Python does.
"use strict";

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

class DocumentView {
  #root;
  #runs = []; // Stretches of text that are styled alike: { start, end, node, marks, hits }.
  #marks = [];

  constructor(root) {
    this.#root = root;
    root.classList.add("document-text");
  }

  // marks: [{ start, end, focus?: [start, end], kind?: a class name }]. `focus` is the part to keep in view.
  // notes: [{ start, end, id?, date? }]. Only the text inside them is shown. unseen, hits: [[start, end]].
  // misses: [{ start, end }], unmarked places that `showRange` can go to.
  show({ text, marks = [], notes = [], unseen = [], hits = [], misses = [] }) {
    const characters = Array.from(text);
    const spans = marks.map(({ start, end }) => [start, end]);
    const focuses = marks.flatMap(({ focus }) => (focus ? [focus] : []));
    const edges = [...new Set([...spans, ...focuses, ...unseen, ...hits, ...misses.map(({ start, end }) => [start, end])].flat())];
    edges.sort((a, b) => a - b);
    this.#marks = marks;
    this.#runs = [];
    const parts = notes.length ? notes : [{ start: 0, end: characters.length }];
    const sections = parts.map((note, number) => {
      const body = element("div", "");
      body.dir = "auto";
      let start = note.start;
      for (const end of [...edges.filter((edge) => edge > note.start && edge < note.end), note.end]) {
        const holding = (ranges) => ranges.flatMap(([from, to], index) => (from <= start && start < to ? [index] : []));
        const run = { start, end, marks: holding(spans), hits: holding(hits) };
        const styles = run.marks.map((index) => marks[index].kind ?? "");
        styles.push(run.hits.length ? "hit" : "", holding(unseen).length ? "unseen" : "");
        const words = characters.slice(start, end).join("");
        run.node = element(run.marks.length ? "mark" : "span", styles.join(" ").trim(), words);
        body.append(run.node);
        this.#runs.push(run);
        start = end;
      }
      if (!notes.length) return body;
      const title = [note.date, `Note ${number + 1} of ${notes.length}`, note.id].filter((part) => part ?? false);
      return element("section", "note", element("h3", "note-heading", title.join("  ·  ")), body);
    });
    this.#root.replaceChildren(...sections);
    this.#root.scrollTop = 0;
  }

  // Makes one mark the current one, and brings it into view.
  showMark(index) {
    const runs = this.#choose("marks", index, "current");
    const [start, end] = this.#marks[index]?.focus ?? [0, Infinity];
    const focused = runs.filter((run) => run.start < end && run.end > start);
    const fits = runs.length && this.#extent(runs).height < this.#root.clientHeight - 32;
    this.#centre(fits ? runs : focused);
  }

  showHit(index) {
    this.#centre(this.#choose("hits", index, "current-hit"));
  }

  showRange(start, end) {
    this.#centre(this.#runs.filter((run) => run.start < end && run.end > start));
  }

  // What is selected in the text, as [start, end], or null. After a plain click the two are equal.
  selection() {
    const selection = getSelection();
    if (!selection.rangeCount) return null;
    const range = selection.getRangeAt(0);
    const runs = this.#runs.filter((run) => range.intersectsNode(run.node));
    if (!runs.length) return null;
    const offset = (run, node, units, otherwise) =>
      node === run.node.firstChild ? run.start + Array.from(node.data.slice(0, units)).length : otherwise;
    const [first, last] = [runs[0], runs.at(-1)];
    return [
      offset(first, range.startContainer, range.startOffset, first.start),
      offset(last, range.endContainer, range.endOffset, last.end),
    ];
  }

  #choose(kind, index, style) {
    return this.#runs.filter((run) => run.node.classList.toggle(style, run[kind].includes(index)));
  }

  #extent(runs) {
    const { top } = runs[0].node.getBoundingClientRect();
    return { top, height: runs.at(-1).node.getBoundingClientRect().bottom - top };
  }

  // scrollIntoView would move the whole page too.
  #centre(runs) {
    if (!runs.length) return;
    const { top, height } = this.#extent(runs);
    const above = Math.max(32, (this.#root.clientHeight - height) / 2);
    this.#root.scrollTop += top - this.#root.getBoundingClientRect().top - above;
  }
}
