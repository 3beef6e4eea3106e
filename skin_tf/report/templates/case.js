// The open document: the answer, its reasons and the text.
"use strict";

const PROBABILITIES_SHOWN = 5;
const MOST_HITS = 500;

const byId = (id) => document.getElementById(id);
const { names, multiLabel, thresholds, rows, promises } = JSON.parse(byId("index").textContent);
rows.forEach((row, number) => (row.number = number));

const view = new DocumentView(byId("text"));
const shown = { reason: 0, hit: 0, hits: 0 };

function percent(fraction) {
  // Rounding must not claim a certainty that the model never had.
  if (fraction > 0.999) return ">99.9%";
  return fraction < 0.001 ? "<0.1%" : `${(100 * fraction).toFixed(1)}%`;
}

const thousands = (number) => number.toLocaleString("en");
const count = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
const labelList = (labels) => labels.map((label) => names[label]).join(", ") || "No label";
const badge = (style, words) => element("span", `badge ${style}`, words);
const detailOf = (row) => JSON.parse(byId(`detail-${row.number}`).textContent);
const isMistake = (row) => Boolean(row.missed?.length || row.added?.length);

// `labels` are those that the filters name: their reason comes first.
function showCase(row, terms, labels) {
  const detail = detailOf(row);
  const hits = findHits(detail.text, terms, MOST_HITS);
  const words = count(detail.text.match(/[^\s\x1e]+/g)?.length ?? 0, "word");
  byId("document-id").textContent = byId("document-id").title = row.id;
  byId("length").textContent = detail.notes.length ? `${count(detail.notes.length, "note")}, ${words}` : words;
  byId("hits").hidden = hits.length === 0;
  showAnswer(row);
  showNotices(row, detail);
  showReasons(detail);
  showProbabilities(row, detail);
  view.show({ ...detail, hits });
  showReason(Math.max(0, detail.marks.findIndex((mark) => labels.some((label) => names[label] === mark.label))));
  byId("answer").parentNode.scrollTop = 0;
  shown.hits = hits.length;
  if (hits.length) showHit(0);
}

function showAnswer(row) {
  const confidence = `${percent(row.confidence)} confidence${multiLabel ? " in its least sure yes or no" : ""}`;
  const badges = [];
  if (row.truth) badges.push(isMistake(row) ? badge("bad", "✕ Mistake") : badge("good", "✓ Correct"));
  if (row.decision) badges.push(row.decision === "auto" ? badge("", "Coded alone") : badge("caution", "Needs review"));
  const facts = multiLabel
    ? [["Missed", row.missed], ["Added wrongly", row.added], ["Unknown", row.unknown]]
    : [["True label", row.missed]];
  const known = facts.filter(([, labels]) => labels?.length);
  byId("answer").replaceChildren(
    element("div", "verdict", element("h3", "eyebrow", "Predicted"), ...badges),
    element("b", row.predicted.length > 1 ? "several" : "", labelList(row.predicted)),
    element("p", "quiet", confidence),
    element("dl", "", ...known.flatMap(([term, labels]) => [element("dt", "", term), element("dd", "", labelList(labels))])),
  );
}

function showNotices(row, { empty, unseen, conflict }) {
  const notices = [];
  if (empty) notices.push(["The model found no words in this document, so its answer does not rest on the text."]);
  else if (row.unfamiliar) notices.push([element("b", "", "Unfamiliar."), " This is unlike the training documents, so do not rely on the confidence."]);
  if (conflict) notices.push([element("b", "", "Conflict."), " A passage speaks against this answer. It is the last one below."]);
  if (row.truncated) {
    const notice = [element("b", "", "Seen in part."), " This document is too long for the model. "];
    if (unseen.length) {
      const button = element("button", "link", "Show the part not seen");
      button.addEventListener("click", () => view.showRange(...unseen[0]));
      notice.push(button);
    }
    notices.push(notice);
  }
  byId("notices").replaceChildren(...notices.map((parts) => element("p", "notice caution", ...parts)));
}

function showReasons({ text, marks, notes }) {
  const characters = Array.from(text);
  const buttons = marks.map(({ start, end, focus, label }, rank) => {
    const [from, to] = focus ?? [start, end];
    const quote = `${from > start ? "… " : ""}${characters.slice(from, to).join("")}${to < end ? " …" : ""}`;
    const note = notes.findIndex((each) => each.start <= start && start < each.end);
    const source = [label, note < 0 ? null : (notes[note].date ?? `Note ${note + 1}`)].filter(Boolean).join(" · ");
    const button = element("button", "reason", source && element("small", "", source), element("span", "", quote));
    button.addEventListener("click", () => showReason(rank));
    return button;
  });
  const none = element("p", "quiet", "The model points to no passage in this document.");
  byId("reasons").replaceChildren(...(buttons.length ? buttons : [none]));
}

function showReason(rank) {
  const buttons = byId("reasons").querySelectorAll("button");
  shown.reason = rank % (buttons.length || 1);
  buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === shown.reason));
  buttons[shown.reason]?.scrollIntoView({ block: "nearest" });
  view.showMark(shown.reason);
}

function showHit(index) {
  if (!shown.hits) return;
  shown.hit = (index + shown.hits) % shown.hits;
  byId("hit-count").textContent = `Hit ${shown.hit + 1} of ${shown.hits}${shown.hits === MOST_HITS ? " or more" : ""}`;
  view.showHit(shown.hit);
}

function showProbabilities(row, { probabilities, misses, text }) {
  const characters = misses.length ? Array.from(text) : [];
  const [first, others] = [[], []];
  const ranked = [...probabilities.keys()].sort((a, b) => probabilities[b] - probabilities[a]);
  ranked.forEach((label, rank) => {
    const predicted = row.predicted.includes(label);
    const bar = element("span", "bar", element("i", ""));
    bar.firstChild.style.width = `${100 * probabilities[label]}%`;
    const value = element("span", "", percent(probabilities[label]));
    if (thresholds) {
      bar.appendChild(element("span", "threshold")).style.left = `${100 * thresholds[label]}%`;
      value.append(element("small", "", ` needs ${percent(thresholds[label])}`));
    }
    const matters = rank < PROBABILITIES_SHOWN || predicted || row.truth?.includes(label);
    const item = element("li", predicted ? "chosen" : "", element("span", "", names[label]), value, bar);
    const miss = misses.find((each) => each.label === names[label]);
    if (miss) {
      const button = element("button", "link miss", `Nearest: ${characters.slice(miss.start, miss.end).join("")}`);
      button.addEventListener("click", () => view.showRange(miss.start, miss.end));
      item.append(button);
    }
    (matters ? first : others).push(item);
  });
  byId("probabilities").replaceChildren(...first);
  byId("more-probabilities").replaceChildren(...others);
  byId("more").hidden = others.length === 0;
}
