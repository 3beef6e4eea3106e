// The text of a search's case, with the sentences that raised it, and finding words in it.

import "./cohort-markup.js";
import { Text } from "./passages.js";
import { byId } from "./shell.js";

const MOST_HITS = 500;
const view = new DocumentView(byId("search-text"));
let shown, hits, hit, passage;

export const focusText = () => byId("search-text").focus({ preventScroll: true });

export function showText(found) {
  shown = found;
  byId("search-find").value = "";
  byId("search-legend").hidden = !found.passages.length;
  draw();
  passage = -1;
  nextPassage();
  focusText();
}

export function nextPassage() {
  if (shown.passages.length) view.showMark((passage = (passage + 1) % shown.passages.length));
}

function draw() {
  const { text, notes, passages } = shown;
  hits = new Text(text, notes).find(byId("search-find").value, MOST_HITS);
  view.show({ text, notes, marks: passages.map(([start, end]) => ({ start, end })), hits: hits.map(({ start, end }) => [start, end]) });
  if (!text.trim()) byId("search-text").replaceChildren(element("p", "quiet", "This case has no text."));
  showHit(0);
}

function showHit(index) {
  hit = (index + hits.length) % hits.length;
  byId("search-hits").textContent = hits.length ? `${hit + 1} of ${hits.length}` : byId("search-find").value.trim() ? "None" : "";
  if (hits.length) view.showHit(hit);
}

byId("search-find").addEventListener("input", draw);
byId("search-find").addEventListener("keydown", (event) => event.key === "Enter" && showHit(hit + (event.shiftKey ? -1 : 1)));
