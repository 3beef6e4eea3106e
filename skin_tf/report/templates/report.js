// Users' text reaches the page only as text nodes and attribute values, never as markup.
"use strict";

const PAGE_SIZE = 50;
const SHADES = 8;
const PROBABILITIES_SHOWN = 8;

const byId = (id) => document.getElementById(id);
const { names, multiLabel, rows } = JSON.parse(byId("index").textContent);
rows.forEach((row, number) => (row.number = number));

let matches = [];
let position = 0; // Of the open document, in `matches`.

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function percent(fraction) {
  // Rounding must not claim a certainty that the model never had.
  if (fraction > 0.999) return ">99.9%";
  return fraction < 0.001 ? "<0.1%" : `${(100 * fraction).toFixed(1)}%`;
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const labelList = (labels) => labels.map((label) => names[label]).join(", ") || "No label";

function detailOf(row) {
  const detail = JSON.parse(byId(`detail-${row.number}`).textContent);
  detail.runs = detail.runs.map(([text, weight, windows, unseen, read]) => ({ text, weight, windows, unseen, read }));
  return detail;
}

// Filters

const searchable = (text) => text.toLowerCase().replace(/\s+/g, " ");

function contains(row, query) {
  row.words ??= searchable(`${row.id} ${detailOf(row).runs.map((run) => run.text).join("")}`);
  return row.words.includes(query);
}

function hasLabel(choice, labels, unknown = []) {
  if (choice === "") return true;
  if (!labels) return false;
  if (choice === "none") return labels.length === 0;
  if (!choice.startsWith("not ")) return labels.includes(Number(choice));
  const label = Number(choice.slice("not ".length));
  return !labels.includes(label) && !unknown.includes(label);
}

function applyFilters() {
  const value = (id) => byId(id).value;
  const [predicted, truth, result, order] = ["predicted", "truth", "result", "order"].map(value);
  const [lowest, highest] = [(value("lowest") || 0) / 100, (value("highest") || Infinity) / 100];
  const query = searchable(value("search").trim());
  matches = rows.filter(
    (row) =>
      hasLabel(predicted, row.predicted) &&
      hasLabel(truth, row.truth, row.unknown) &&
      (result === "" || row.mistake === (result === "mistake")) &&
      row.confidence >= lowest &&
      row.confidence <= highest &&
      (query === "" || contains(row, query)),
  );
  const direction = { least: 1, most: -1, input: 0 }[order];
  matches.sort((a, b) => direction * (a.confidence - b.confidence));
  byId("matches").textContent = `${matches.length.toLocaleString("en")} of ${count(rows.length, "document")}`;
  select(0);
}

// The list

function select(wanted) {
  position = Math.max(0, Math.min(wanted, matches.length - 1));
  byId("nothing").hidden = matches.length > 0;
  byId("document").hidden = matches.length === 0;
  markEnd("previous", position === 0);
  markEnd("next", position === matches.length - 1);
  showList();
  if (matches.length) showDocument(matches[position]);
}

// A button that is truly disabled would drop the keyboard's focus.
const markEnd = (id, atEnd) => byId(id).setAttribute("aria-disabled", atEnd);
const pageStart = () => position - (position % PAGE_SIZE);

function showList() {
  const list = byId("list");
  const hadFocus = list.contains(document.activeElement);
  const first = pageStart();
  const page = matches.slice(first, first + PAGE_SIZE);
  list.replaceChildren(...page.map((row, offset) => element("li", "", listEntry(row, first + offset))));
  byId("pager").hidden = matches.length <= PAGE_SIZE;
  byId("page").textContent = `Page ${first / PAGE_SIZE + 1} of ${Math.ceil(matches.length / PAGE_SIZE)}`;
  markEnd("previous-page", first === 0);
  markEnd("next-page", first + PAGE_SIZE >= matches.length);

  const current = list.querySelector("[aria-current]");
  if (!current) return;
  if (hadFocus) current.focus({ preventScroll: true });
  // scrollIntoView would move the whole page too.
  const lowestScroll = current.offsetTop + current.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowestScroll), current.offsetTop);
}

function listEntry(row, index) {
  const button = element(
    "button",
    "",
    element("span", "id", row.id),
    element("span", "confidence", percent(row.confidence)),
    element("span", "labels quiet", labelList(row.predicted)),
    row.mistake ? element("span", "badge mistake", "Mistake") : "",
  );
  button.tabIndex = index === position ? 0 : -1;
  if (index === position) button.setAttribute("aria-current", "true");
  button.addEventListener("click", () => select(index));
  return button;
}

// The open document

function showDocument(row) {
  const detail = detailOf(row);
  byId("document-id").textContent = row.id;
  showAnswer(row, detail);
  showProbabilities(row, detail.probabilities);
  byId("notices").replaceChildren(...notices(detail).map((notice) => element("p", "notice", notice)));
  showText(detail);
}

function showAnswer(row, detail) {
  const facts = [
    ["Predicted", element("b", "", labelList(row.predicted))],
    [multiLabel ? "Confidence in the least sure yes or no" : "Confidence", percent(row.confidence)],
  ];
  if (row.truth) {
    const verdict = row.mistake ? "Mistake" : "Correct";
    const badge = element("span", `badge ${verdict.toLowerCase()}`, verdict);
    facts.push([multiLabel ? "True labels" : "True label", labelList(row.truth)]);
    if (row.unknown.length) facts.push(["Unknown", labelList(row.unknown)]);
    facts.push(["Result", badge]);
  }
  facts.push(["Length", count(detail.tokens, "token")]);
  byId("answer").replaceChildren(
    ...facts.map(([term, value]) => element("div", "", element("dt", "", term), element("dd", "", value))),
  );
}

function showProbabilities(row, probabilities) {
  const [shown, others] = [[], []];
  const ranked = [...names.keys()].sort((a, b) => probabilities[b] - probabilities[a]);
  ranked.forEach((label, rank) => {
    const predicted = row.predicted.includes(label);
    const bar = element("span", "bar", element("i", ""));
    bar.firstChild.style.width = `${100 * probabilities[label]}%`;
    const parts = [element("span", "", names[label]), element("span", "", percent(probabilities[label])), bar];
    const matters = rank < PROBABILITIES_SHOWN || predicted || row.truth?.includes(label);
    (matters ? shown : others).push(element("li", predicted ? "chosen" : "", ...parts));
  });
  byId("probabilities").replaceChildren(...shown);
  byId("more-probabilities").replaceChildren(...others);
  byId("more").hidden = others.length === 0;
}

function notices({ runs, windows, read, truncated, tokens }) {
  if (tokens === 0) return ["The model found no words in this document, so its answer does not rest on the text."];
  const found = [];
  if (windows.length && !read) {
    found.push("Only skimmed: the reader did not run. The marks show the skimmer’s key passage.");
  }
  if (truncated) {
    found.push(
      runs.some((run) => run.unseen)
        ? "This document is too long for the model. The part on grey was not seen."
        : "This document is too long for the model, which saw only part of it.",
    );
  }
  return found;
}

function showText({ runs, windows }) {
  const heaviest = runs.reduce((most, run) => Math.max(most, run.weight ?? 0), Number.MIN_VALUE);
  const [text, strip] = [byId("text"), byId("strip")];
  text.replaceChildren();
  strip.replaceChildren();
  const started = new Set();
  for (const run of runs) {
    const style = run.unseen ? "unseen" : `shade-${Math.round((SHADES * run.weight) / heaviest)}`;
    run.node = element(run.windows.length ? "mark" : "span", style, run.text);
    run.node.classList.toggle("read", run.read);
    if (run.weight !== null) run.node.title = `${percent(run.weight)} of the skimmer’s weight`;
    // Numbers are drawn by the style sheet, so that copying a passage copies only the document's words.
    const starting = run.windows.filter((rank) => !started.has(rank));
    starting.forEach((rank) => started.add(rank));
    if (starting.length) run.node.dataset.starts = starting.map((rank) => rank + 1).join(", ");
    text.append(run.node);

    const block = element("i", run.windows.length ? `${style} marked` : style);
    block.style.flexGrow = run.text.length;
    block.addEventListener("click", () => scrollTextTo(run.node));
    strip.append(block);
  }
  strip.hidden = runs.length < 2;

  const buttons = windows.map(({ score, label }, rank) => {
    const supports = label === null ? "" : ` for ${label}`;
    const name = `Key passage${supports}`;
    const weight = element("span", "quiet", `${percent(score)} weight`);
    const button = element("button", "", element("b", "", rank + 1), " ", name, " ", weight);
    button.addEventListener("click", () => showWindow(rank));
    return button;
  });
  function showWindow(rank) {
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === rank));
    for (const run of runs) run.node.classList.toggle("current", run.windows.includes(rank));
    scrollTextTo(runs.find((run) => run.windows.includes(rank))?.node);
  }
  byId("windows").replaceChildren(...buttons);
  const unseen = runs.find((run) => run.unseen);
  if (unseen) {
    const button = element("button", "", "Part not seen");
    button.addEventListener("click", () => scrollTextTo(unseen.node));
    byId("windows").append(button);
  }
  showWindow(0);
}

function scrollTextTo(node) {
  const leadIn = 64; // Pixels: about two lines of what comes before.
  byId("text").scrollTop = node ? node.offsetTop - leadIn : 0;
}

// Controls

function onClick(id, action) {
  byId(id).addEventListener("click", () => byId(id).getAttribute("aria-disabled") === "true" || action());
}

onClick("previous", () => select(position - 1));
onClick("next", () => select(position + 1));
onClick("previous-page", () => select(pageStart() - PAGE_SIZE));
onClick("next-page", () => select(pageStart() + PAGE_SIZE));
onClick("clear", () => {
  byId("filters").reset();
  applyFilters();
});
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (event) => event.preventDefault());

byId("list").addEventListener("keydown", (event) => {
  const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  if (!(event.key in steps)) return;
  event.preventDefault();
  select(position + steps[event.key]);
});

byId("confusion")?.addEventListener("click", (event) => {
  const cell = event.target.closest("[data-truth]");
  if (!cell) return;
  byId("filters").reset();
  byId("truth").value = cell.dataset.truth;
  byId("predicted").value = cell.dataset.predicted;
  applyFilters();
  byId("documents").scrollIntoView();
  byId("list").querySelector("[aria-current]").focus({ preventScroll: true });
});

applyFilters();
