// The panel of a review of labels: what its keys and clicks do.

import { drawChoices, drawMarks, matchingLabels } from "./choices.js";
import { Draft } from "./draft.js";
import { byId, cases, codebook, keyed, namesOf, state } from "./shell.js";
import { drawFacts, drawVerdict } from "./verdict.js";

export function labelling(flow) {
  const { reading } = flow;
  let shown, draft;
  let lastDecided = null; // The case as it was shown, whose suggestion comes back with an undo.

  const isSettled = () => shown.decision?.labels && !shown.decision.changed;

  function open(found) {
    if (found.number === lastDecided?.number && found.awaited && !found.suggestion && found.revision === lastDecided.revision) {
      Object.assign(found, { suggestion: lastDecided.suggestion, awaited: !lastDecided.suggestion });
    }
    [shown, draft] = [found, new Draft(found)];
    byId("label-search").value = "";
    drawFacts(found);
    reading.open(found, draft.marks);
    drawVerdict(found);
    drawDraft();
    byId("choices").scrollTop = 0;
    byId("choices").querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
    return draft;
  }

  function awaits() {
    if (!shown.awaited && (flow.queue() !== "disputed" || shown.disputed)) return false;
    if (!state.model.source) drawVerdict(shown);
    return Boolean(state.model.source);
  }

  // The reviewer may be about to press a key, so ticks, the cursor and the text stay as they are.
  function receive(fresh) {
    if (fresh.awaited || !fresh.suggestion) return;
    if (fresh.disputed && !shown.disputed) drawFacts(fresh);
    Object.assign(shown, { suggestion: fresh.suggestion, disputed: fresh.disputed, awaited: false });
    if (!codebook.multi && !draft.labels.length) {
      draft.labels = fresh.suggestion.labels;
      flow.settle();
    }
    reading.addEvidence(fresh.suggestion.evidence);
    drawVerdict(shown);
    drawChoices(shown, draft, choose);
  }

  function drawDraft() {
    drawChoices(shown, draft, choose);
    drawMarks(draft, reading.text, (removed) => {
      reading.setMarks(draft.marks);
      if (!removed) return;
      drawDraft();
      reading.focus();
    });
    flow.drawButtons();
  }

  function redraw() {
    reading.setMarks(draft.marks);
    drawDraft();
  }

  function toggleMarks(passages, selected) {
    draft.toggleMarks(passages, selected, (passage) => reading.evidenceAt(passage).map(({ label }) => label));
    redraw();
  }

  function choose(label, leaveButton) {
    if (!flow.isOpen() || label === undefined) return;
    if (!codebook.multi) return save([label]);
    draft.toggleLabel(label);
    byId("label-search").value = "";
    if (leaveButton) reading.focus(); // So that Enter saves, and does not press this button again.
    redraw();
    byId("choices").querySelector(`[data-label="${label}"]`).scrollIntoView({ block: "nearest" });
  }

  function adopt() {
    if (!flow.isOpen() || byId("adopt").hidden) return;
    draft.setLabels(shown.suggestion.labels);
    reading.focus();
    redraw();
  }

  function save(labels) {
    if (flow.isSettling()) return undefined;
    const [found, work] = [shown, draft];
    const labelOf = (mark) => (labels ? (mark.label ?? (labels.length === 1 ? labels[0] : null)) : null);
    const answer = {
      labels,
      marks: work.marks.map((mark) => [mark.start, mark.end, labelOf(mark)]),
      suggested: found.suggestion?.labels ?? null,
      rechecked: found.disputed || Boolean(isSettled() && found.decision.rechecked && String(found.decision.labels) === String(labels)),
    };
    return flow.save(answer, {
      skipped: !labels, words: labels && namesOf(labels), ifSaved: () => (lastDecided = found.disputed ? null : found), ifRefused: () => work.propose(labels),
    });
  }

  const confirm = () => flow.isOpen() && (codebook.multi || draft.labels.length) && save(draft.labels);

  function actionOf(event) {
    const label = keyed(codebook.labels, event);
    if (label) return () => choose(label.id, true);
    return {
      enter: event.target.matches("button, summary") ? undefined : confirm,
      a: adopt,
      n: () => reading.nextNew(),
      "/": () => byId("label-search").focus(),
      arrowdown: () => reading.move(1, event.shiftKey),
      arrowup: () => reading.move(-1, event.shiftKey),
    }[event.key.toLowerCase()];
  }

  function whenDone() {
    const { labelled } = state.counts;
    return ["Every case has been reviewed", `${cases(labelled)} ${labelled === 1 ? "is" : "are"} labelled.`, "You can keep the model, or download the labels."];
  }

  for (const [id, action] of Object.entries({ confirm, adopt })) {
    byId(id).addEventListener("click", (event) => event.detail < 2 && action());
  }
  byId("label-search").addEventListener("input", () => shown && drawDraft());
  byId("label-search").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.value.trim()) choose(matchingLabels()[0]?.id, true);
  });

  return { open, awaits, receive, toggleMarks, actionOf, whenDone, isSettled, skip: () => save(null), canDiscard: () => shown.decision?.labels && draft.touched };
}
