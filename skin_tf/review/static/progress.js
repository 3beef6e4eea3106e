// How good the models are, on the spot checks, and what to do next.

import { drawCurve } from "./curve.js";
import { drawFormProgress, formCurve } from "./form-progress.js";
import { drawKeeping } from "./keeping.js";
import {
  adoptCodebook, api, badge, byId, capital, cases, codebook, count, figure, modelName, nameOf, namesOf, number, own, percent, showOnly, state, tableRow,
} from "./shell.js";

const FEW_CHECKS = 20;
const FEW_EXAMPLES = 5;
const WEAK_BELOW = 0.7; // F1.
let progress; // As the server gave it.
let drawn; // What the screen was last drawn from.

const measure = () => (state.form ? "cells right" : state.multi_label ? "F1" : "accuracy");

export async function open() {
  await update(true);
}

// Runs on every screen, for the score in the status bar.
export async function update(opening = false) {
  progress = await api(own("progress"));
  const score = state.form && state.model.source === "run" ? progress.run_score : (progress.score ?? progress.run_score);
  byId("running-score").replaceChildren(
    ...(score ? [`${count(progress.checks ?? score.cases, "spot check")}: `, element("b", "", `${measure()} ${percent(score.value)}`), ` (${percent(score.low)} to ${percent(score.high)})`] : []),
  );
  if (location.hash !== "#progress") return;
  showOnly("progress");
  const before = drawn;
  drawn = JSON.stringify([progress, state]);
  if (opening || drawn !== before) draw();
}

function scoreFigure(title, name, score, otherwise) {
  if (!score) return figure(title, name, "–", "", otherwise);
  const detail = codebook.multi
    ? `In ${count(score.cases, "spot check")} it found ${score.found} of ${count(score.found + score.missed, "finding")}, and added ${score.added}.`
    : `${score.right} of ${count(score.cases, "spot check")} right. Always giving the commonest label gets ${percent(progress.commonest)}.`;
  return figure(title, name, percent(score.value), `${measure()}, 95% interval ${percent(score.low)} to ${percent(score.high)}`, detail);
}

function draw() {
  adoptCodebook();
  drawKeeping(progress);
  if (codebook.form) drawFormProgress(progress);
  else drawLabels();
  redrawCurve();
}

function redrawCurve() {
  const { curve, run_score: runScore } = codebook.form ? formCurve(progress) : progress;
  drawCurve(byId("curve"), curve, runScore);
}

function drawLabels() {
  const { counts, model } = state;
  const { run, skipped_checks: skipped, corrected_checks: corrected } = progress;
  const hasOwn = model.trained_on !== null;
  const unscored = `Measured once a spot check has ${codebook.multi ? "a finding" : "been decided"}.`;
  byId("figures").replaceChildren(
    scoreFigure("This review’s model", hasOwn && model.source !== "run" ? capital(modelName()) : model.busy ? "Being fitted" : "None yet", progress.score, hasOwn ? unscored : "It needs two different answers, or descriptions."),
    ...(run?.suits ? [scoreFigure("The run folder’s model", "What predict and serve use now", progress.run_score, model.busy ? "Being measured." : "Measured on spot checks that it cannot have learnt from.")] : []),
    figure(
      "Decided", `${number(counts.open)} still to review, ${number(counts.skipped)} skipped`, number(counts.taught), `taught, and ${count(counts.labelled - counts.taught, "spot check")}`,
      [
        skipped && `${count(skipped, "spot check")} skipped, which may flatter the score.`,
        corrected && `${count(corrected, "spot check")} corrected later, and scored as first answered.`,
      ].filter(Boolean).join(" ") || "Spot checks are a random fifth, never learnt from.",
    ),
  );
  byId("next-step").textContent = nextStep();
  byId("curve-about").textContent = `This review’s model: ${codebook.multi ? "F1 over all findings" : "accuracy"} in the spot checks, with 95% intervals.`;
  byId("by-label-title").textContent = `By ${codebook.multi ? "finding" : "label"}: ${progress.score || !progress.run_score ? "this review’s model" : "the run folder’s model"}`;
  byId("label-rows").replaceChildren(...progress.labels.map(({ id, taught, found, missed, added }) =>
    tableRow(nameOf(id) ?? "", number(taught), found + missed ? `${found} of ${found + missed}` : "–", added, verdictOn({ found, missed, added })),
  ));
}

const isMeasured = ({ found, missed, added }) => found + missed + added >= FEW_EXAMPLES;
const f1 = ({ found, missed, added }) => (2 * found) / (2 * found + missed + added);
const isWeak = (label) => isMeasured(label) && f1(label) < WEAK_BELOW;

function verdictOn(label) {
  if (!isMeasured(label)) return element("span", "quiet", "Too few");
  return isWeak(label) ? badge("bad", `Weak: ${percent(f1(label))}`) : percent(f1(label));
}

function nextStep() {
  const { score, gain, labels } = progress;
  const { open, changed, disputed } = state.counts;
  const weak = labels.filter(isWeak).map(({ id }) => id);
  const steps = [changed && `Look at the ${cases(changed)} with new text.`, disputed && `Look at the ${count(disputed, "decision")} under Disputed.`];
  const change = gain?.cases ? `Since ${cases(gain.since)}, mistakes in ${count(gain.cases, "spot check")} went from ${gain.before} to ${gain.after}.` : "";
  if (!open) steps.push("Every case has been reviewed: keep the model, or download the labels. To learn more, restart with another --input.");
  else if (!score || score.cases < FEW_CHECKS || !change) steps.push(`Keep reviewing: it takes at least ${FEW_CHECKS} spot checks to say when to stop.`);
  else if (gain.after < gain.before) steps.push(`${change} Keep reviewing, since it still helps.`);
  else if (weak.length) steps.push(`${change} More of the same may not help.`);
  else steps.push(`${change} If the low end of the interval is good enough, keep the model and stop.`);
  if (weak.length) steps.push(`For ${namesOf(weak)}, mark reasons${state.model.source === "fresh" ? ", or add a description under Labels" : ""}.`);
  return steps.filter(Boolean).join(" ");
}

byId("curve-field").addEventListener("change", redrawCurve);
new ResizeObserver(() => drawn && !byId("progress").hidden && redrawCurve()).observe(byId("curve"));
