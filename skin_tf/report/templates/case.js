// The open case: the answer, its topics with their reasons, and the text.
"use strict";

const PROBABILITIES_SHOWN = 5;
const MOST_HITS = 500;
const LEAD_IN = 50; // Characters to quote before a value that comes late in its passage.

const view = new DocumentView(byId("text"));
const topicBody = byId("topic"); // It moves to the topic that is open.
const shown = { row: null, detail: null, characters: [], topics: [], topic: 0, reason: 0, hits: [], places: [], hit: 0 };

// `focus` is what the filters ask about: { field, labels, mistakes }.
function showCase(row, terms, focus) {
  const detail = detailOf(row);
  const hits = findHits(detail.text, terms, MOST_HITS);
  // A hit is in the text, or in a note's heading.
  const headed = detail.notes.flatMap((note, number) => (holdsAny(fold(headingOf(note)), terms) ? [{ ...note, number }] : []));
  const places = [...headed, ...hits.map(([start], hit) => ({ start, hit }))].sort((a, b) => a.start - b.start);
  Object.assign(shown, { row, detail, characters: Array.from(detail.text), hits, places, topics: topicsOf(row, detail, focus) });
  const words = count(detail.text.match(/[^\s\x1e]+/g)?.length ?? 0, "word");
  byId("document-id").textContent = byId("document-id").title = row.id;
  byId("length").textContent = detail.notes.length ? `${count(detail.notes.length, "note")}, ${words}` : words;
  byId("hits").hidden = places.length === 0;
  showAnswer(row, detail);
  showNotices(row, detail);
  listTopics();
  byId("answer").parentNode.scrollTop = 0;
  showTopic(isForm ? focus.field : 0);
  showHit(0);
}

const headingOf = (note) => `${note.date ?? ""}\n${note.id ?? ""}`;

function showAnswer(row, detail) {
  const [[field], [cell]] = [fields, row.cells];
  const [wrong, reviewed] = [row.cells.filter((each) => each.wrong), row.cells.filter((each) => each.decision === "review")];
  const badges = [];
  if (wrong.length) badges.push(badge("bad", isForm ? `✕ ${wrong.length} wrong` : "✕ Mistake"));
  else if (row.cells.some((each) => each.truth)) badges.push(badge("good", "✓ Correct"));
  if (reviewed.length) badges.push(badge("caution", isForm ? `${reviewed.length} to review` : "Needs review"));
  else if (cell.decision) badges.push(badge("", "Coded alone"));
  const parts = [element("div", "verdict", element("h3", "eyebrow", isForm ? "Filled in" : "Predicted"), ...badges)];
  if (!isForm) {
    const about = isMultiLabel ? ` in its ${cell.predicted.includes(cell.doubt) ? "yes" : "no"} to ${field.names[cell.doubt]}` : "";
    const answer = isMultiLabel ? `${cell.predicted.length} of ${count(field.names.length, "label")}` : answerOf(field, cell);
    parts.push(
      element("b", "", answer),
      element("p", "quiet", `${percent(cell.confidence)} confidence${about}. ${whyReviewed(row, detail, 0)}`),
      factList(!isMultiLabel && cell.wrong ? [["True label", labelList(field, cell.truth)]] : []),
    );
  }
  byId("answer").replaceChildren(...parts);
}

const factList = (facts) => element("dl", "facts", ...facts.flatMap(([term, words]) => [element("dt", "", term), element("dd", "", words)]));

function showNotices(row, { empty, unseen, marks, cells }) {
  const notices = [];
  if (empty) notices.push(["The model found no words here, so its answer does not rest on the text."]);
  else if (row.unfamiliar) notices.push([element("b", "", "Unfamiliar."), ` This is unlike the training ${unit}s, so do not rely on the confidence.`]);
  const conflict = marks.find((mark) => mark.role === "conflict");
  if (conflict) notices.push([element("b", "", "Conflict."), ` A passage speaks ${isMultiLabel ? "against the answer on" : "for"} ${conflict.label}.`]);
  if (!isForm && cells[0].unsupported) notices.push([element("b", "", "Unsupported."), " No passage speaks clearly for this answer."]);
  if (row.truncated) {
    const notice = [element("b", "", "Seen in part."), " This text is too long for the model. "];
    if (unseen?.length) {
      const button = element("button", "link", "Show the part not seen");
      button.addEventListener("click", () => view.showRange(...unseen[0]));
      notice.push(button);
    }
    notices.push(notice);
  }
  byId("notices").replaceChildren(...notices.map((parts) => element("p", "notice caution", ...parts)));
}

function listTopics() {
  const hadFocus = byId("answer").parentNode.contains(document.activeElement);
  for (const [number, topic] of shown.topics.entries()) {
    topic.item = element("li", "");
    if (!topic.name) continue;
    const name = element("span", "name", element("span", "", topic.name), ...topic.badges);
    const button = element("button", "topic", name, element("b", "", topic.answer));
    button.addEventListener("click", () => showTopic(number));
    topic.item.append(button);
    if (!topic.isMinor) topic.item.append(element("div", "on-paper", factList(topic.facts), ...topic.marks.slice(0, 1).flatMap(quoted)));
  }
  const minor = shown.topics.filter((topic) => topic.isMinor);
  byId("topics").replaceChildren(...shown.topics.filter((topic) => !topic.isMinor).map((topic) => topic.item));
  byId("minor-topics").replaceChildren(...minor.map((topic) => topic.item));
  byId("minor").hidden = minor.length === 0;
  if (hadFocus) byId("list").querySelector("[aria-current]")?.focus(); // What had it is gone.
}

function showTopic(number) {
  shown.topic = (number + shown.topics.length) % shown.topics.length;
  const topic = shown.topics[shown.topic];
  const hadFocus = topicBody.parentNode?.contains(document.activeElement);
  for (const each of shown.topics) each.item.querySelector(".topic")?.setAttribute("aria-expanded", each === topic);
  topic.item.append(topicBody);
  if (topic.isMinor) byId("minor").open = true;
  if (hadFocus) topic.item.querySelector(".topic")?.focus();
  byId("facts").replaceChildren(factList(topic.facts));
  showProbabilities(topic);
  showReasons(topic, 0);
  if (topic.name) topic.item.scrollIntoView({ block: "nearest" });
}

// A passage's role, label and note, and then its words.
function quoted({ start, end, focus, label, role, value }) {
  const [{ notes }, [from, to]] = [shown.detail, focus ?? [start, end]];
  const slice = (...span) => shown.characters.slice(...span).join("");
  const holdsValue = value && from <= value[0] && value[1] <= to;
  const first = holdsValue && value[0] - from > 2 * LEAD_IN ? value[0] - LEAD_IN : from;
  const words = holdsValue ? [slice(first, value[0]), element("b", "", slice(...value)), slice(value[1], to)] : [slice(first, to)];
  const number = notes.findIndex((each) => each.start <= start && start < each.end);
  const note = number < 0 ? [] : [notes[number].date, notes[number].id ?? `Note ${number + 1}`];
  const source = [ROLES[role], isMultiLabel ? null : label, ...note].filter(Boolean).join(" · ");
  return [source && element("small", "", source), element("span", "", first > start ? "… " : "", ...words, to < end ? " …" : "")];
}

function showReasons(topic, rank) {
  const buttons = topic.marks.map((mark, own) => {
    const button = element("button", `reason ${mark.role ?? ""}`, ...quoted(mark));
    button.addEventListener("click", () => showReason(own));
    return button;
  });
  byId("reasons").replaceChildren(...(buttons.length ? buttons : [element("p", "quiet", topic.noMarks)]));
  showText(topic.marks);
  showReason(rank);
}

function showText(marks) {
  const values = marks.flatMap(({ value }) => (value ? [{ start: value[0], end: value[1], kind: "value" }] : []));
  const { text, notes, unseen } = shown.detail;
  view.show({ text, notes, unseen, hits: shown.hits, marks: [...marks.map((mark) => ({ ...mark, kind: mark.role })), ...values] });
  for (const place of shown.places) byId("text").querySelectorAll(".note-heading")[place.number]?.classList.add("hit");
}

function showReason(rank) {
  const buttons = byId("reasons").querySelectorAll("button");
  shown.reason = rank % (buttons.length || 1);
  buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === shown.reason));
  buttons[shown.reason]?.scrollIntoView({ block: "nearest" });
  view.showMark(shown.reason);
}

function showHit(index) {
  const total = shown.places.length;
  if (!total) return;
  shown.hit = (index + total) % total;
  const { hit, start, number } = shown.places[shown.hit];
  byId("hit-count").textContent = `Hit ${shown.hit + 1} of ${total}${shown.hits.length === MOST_HITS ? " or more" : ""}`;
  byId("text").querySelectorAll(".note-heading").forEach((heading, own) => heading.classList.toggle("current-hit", own === number));
  view.showHit(hit ?? -1);
  if (hit === undefined) view.showRange(start, start + 1);
}

function showProbabilities(topic) {
  const [field, cell] = [fields[topic.field], shown.row.cells[topic.field]];
  const { probabilities } = shown.detail.cells[topic.field];
  const [first, others] = [[], []];
  const ranked = topic.labels.filter((label) => label < probabilities.length).sort((a, b) => probabilities[b] - probabilities[a]);
  ranked.forEach((label, rank) => {
    const predicted = cell.predicted.includes(label);
    const bar = element("span", "bar", element("i", ""));
    bar.firstChild.style.width = `${100 * probabilities[label]}%`;
    const name = element("span", "", field.names[label]);
    const item = element("li", predicted ? "chosen" : "", name, element("span", "", percent(probabilities[label])), bar);
    const miss = shown.detail.marks.find((mark) => mark.role === "miss" && mark.label === field.names[label]);
    if (miss) item.append(missButton(topic, miss));
    const matters = rank < (isForm ? 3 : PROBABILITIES_SHOWN) || predicted || cell.truth?.includes(label);
    (matters ? first : others).push(item);
  });
  byId("chances").hidden = ranked.length === 0;
  byId("probabilities").replaceChildren(...first);
  byId("more-probabilities").replaceChildren(...others);
  byId("more").hidden = others.length === 0;
}

function missButton(topic, miss) {
  const button = element("button", "link nearest", `Nearest: ${quoted(miss)[1].textContent}`);
  button.addEventListener("click", () => {
    if (!topic.marks.includes(miss)) topic.marks.push(miss);
    showReasons(topic, topic.marks.indexOf(miss));
  });
  return button;
}
