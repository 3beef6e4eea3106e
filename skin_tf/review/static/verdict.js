// What is known of the case on the screen: its facts, its history, and what was decided or is suggested.

import { badge, byId, caseName, chance, codebook, count, modelName, namesOf, objection, state, tableRow, when } from "./shell.js";

export const UNSURE_BELOW = 0.6;

export function drawFacts(shown) {
  drawCase(shown, notices(shown), historyOfLabels(shown.history));
}

// `said` words each decision of the case’s history.
export function drawCase(shown, warnings, said) {
  byId("case-name").textContent = byId("case-name").title = caseName(shown.id);
  const dates = shown.notes.map((note) => note.date?.slice(0, 10)).filter(Boolean);
  byId("case-facts").textContent = byId("case-facts").title = [
    shown.notes.length && count(shown.notes.length, "note"),
    dates.length && [...new Set([dates[0], dates.at(-1)])].join(" to "),
    count(shown.text.match(/\S+/g)?.length ?? 0, "word"),
    ...Object.entries(shown.columns).map(([name, value]) => value && `${name}: ${value}`),
  ].filter(Boolean).join("  ·  ");
  byId("case-notices").replaceChildren(...warnings.filter(Boolean).map((text) => element("p", "notice caution", text)));
  drawHistory(shown.history, said);
}

function notices({ decision, suggestion, disputed, held_out: heldOut }) {
  const labelled = decision?.labels;
  const unasked = labelled ? codebook.labels.map(({ id }) => id).filter((id) => !decision.offered.includes(id)) : [];
  return [
    decision?.changes && whatIsNew(decision.changes),
    disputed && `A model that did not learn from this case would ${objection(decision, suggestion.labels)}.`,
    labelled && heldOut && !decision.changed && "This is a spot check. Downloads take a correction, and the score keeps the first answer.",
    unasked.length && `Added since this was decided: ${namesOf(unasked)}. Saving now answers for ${unasked.length > 1 ? "them" : "it"} too.`,
  ];
}

export function whatIsNew({ new: passages, gone }, key = "N") {
  if (!state.patients) return passages.length ? "The text has changed since it was decided. What differs is marked New." : "Part of the text has been removed since it was decided.";
  return [
    passages.length && `${count(passages.length, "new note")} since this was decided, marked New. ${key} goes to the next.`,
    gone && `${count(gone, "earlier note")} ${gone > 1 ? "are" : "is"} missing or changed.`,
  ].filter(Boolean).join(" ") || "The notes are in another order than when this was decided.";
}

function historyOfLabels(history) {
  let before;
  return history.map((decision) => {
    const { labels, undone } = decision;
    const isSecondLook = before?.version === decision.version;
    const verb = !labels ? "Skipped" : !isSecondLook ? "Decided" : String(before.labels) === String(labels) ? "Agreed" : "Changed to";
    if (labels && !undone) before = decision;
    return [`${verb} `, element("b", "", labels ? namesOf(labels) : "")];
  });
}

function drawHistory(history, said) {
  const rows = history.map(({ time, reviewer, comment, undone, earlier_text: earlierText }, at) => {
    const badges = [earlierText && badge("", "Earlier text"), undone && badge("caution", "Undone")].filter(Boolean);
    return tableRow(when(time), reviewer, [...said[at], " ", ...badges], comment);
  });
  byId("case-history").hidden = !rows.length;
  byId("case-history").open = history.filter(({ undone }) => !undone).length > 1;
  byId("case-history").firstElementChild.textContent = `History of this case (${rows.length})`;
  byId("case-history-rows").replaceChildren(...rows);
}

function wording({ suggestion, decision, disputed, held_out: heldOut }) {
  if (decision?.labels) {
    const title = decision.changed ? `Earlier answer${heldOut ? ", in a spot check" : ""}` : disputed ? "Disputed decision" : "Past decision";
    const agreed = decision.agreed_by.length ? ` ${decision.agreed_by.join(", ")} agreed.` : "";
    const change = decision.changed && suggestion && objection(decision, suggestion.labels);
    return [title, namesOf(decision.labels), `${decision.reviewer}, ${when(decision.time)}.${agreed}`, change && `The model would now ${change}.`];
  }
  if (heldOut) return ["Spot check", "Decide on your own", "Your answer measures the model, which never learns from this case."];
  if (!suggestion) {
    const coming = state.model.busy || state.model.source;
    return ["No suggestion yet", "What is this case?", coming ? "The model is getting ready. You need not wait." : "Suggestions start once you have given two different answers."];
  }
  const probability = codebook.multi ? null : suggestion.probabilities[suggestion.labels[0]];
  const warning = suggestion.truncated ? "The model did not read all of this text."
    : suggestion.unfamiliar && state.model.source !== "fresh" ? "This is unlike what the model was trained on." : "";
  return [
    probability !== null && probability < UNSURE_BELOW ? "Suggested, but unsure" : "Suggested",
    namesOf(suggestion.labels),
    `${probability === null ? "" : `${chance(probability)} likely. `}From ${modelName()}.`,
    warning,
  ];
}

export function drawVerdict(shown) {
  const [box, lines] = [byId("verdict"), wording(shown).filter(Boolean)];
  if (box.textContent === lines.join("")) return; // Else a screen reader would say it again.
  const [title, answer, detail, warning] = lines;
  box.className = `of-labels ${shown.decision?.labels || shown.suggestion ? "" : shown.held_out ? "blind" : "unaided"}`;
  box.replaceChildren(
    element("h3", "eyebrow", title), element("p", `answer ${answer.length > 28 || warning ? "long" : ""}`, answer), element("p", "quiet", detail),
    ...(warning ? [element("p", "warning", warning)] : []),
  );
}
