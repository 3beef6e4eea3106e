// Progress for a form: how often each field is right in the spot checks, and what to do next.

import { badge, byId, cases, codebook, count, fieldOf, fieldsNamed, figure, number, percent, state, tableRow } from "./shell.js";

const FEW_CHECKS = 20;
const FEW_CELLS = 5;
const WEAK_BELOW = 0.7;

const isWeak = ({ score }) => score?.cases >= FEW_CELLS && score.value < WEAK_BELOW;
const interval = (score) => `${percent(score.low)} to ${percent(score.high)}`;

export const formCurve = (progress) => progress.fields.find(({ id }) => String(id) === byId("curve-field").value) ?? progress;

function scoreFigure(title, name, score, otherwise) {
  if (!score) return figure(title, name, "–", "", otherwise);
  return figure(title, name, percent(score.value), `of cells right, 95% interval ${interval(score)}`, `${number(score.right)} of the spot checks’ ${count(score.cases, "cell")}, in the fields that it has.`);
}

export function drawFormProgress(progress) {
  const [{ counts, model }, { run, fields, skipped_checks: skipped }] = [state, progress];
  const name = model.trained_on === null ? (model.busy ? "Being fitted" : "None yet") : model.trained_on ? `A model of ${cases(model.trained_on)}` : "The fields’ names and descriptions";
  const otherwise = model.trained_on !== null ? "Measured once a spot check has been filled." : run?.suits ? "It is fitted from 20 rows on." : "It needs a few rows, or descriptions.";
  byId("figures").replaceChildren(
    scoreFigure("This review’s model", name, progress.score, otherwise),
    ...(run?.suits ? [scoreFigure("The run folder’s model", "What predict and serve use now", progress.run_score, "Measured on spot checks that it did not learn from.")] : []),
    figure(
      "Filled", `${number(counts.open)} still to review, ${number(counts.skipped)} skipped`, number(counts.taught), `taught, and ${count(progress.checks, "spot check")}`,
      skipped ? `${count(skipped, "spot check")} skipped, which may flatter the score.` : "Spot checks are a random fifth, never learnt from.",
    ),
  );
  byId("next-step").textContent = nextStep(progress);

  const choice = byId("curve-field");
  const options = [["All fields", ""], ...codebook.form.map(({ id, name: field }) => [field, String(id)])];
  if (String([...choice.options].map(({ text, value }) => [text, value])) !== String(options)) choice.replaceChildren(...options.map((each) => new Option(...each)));
  byId("curve-about").textContent = "This review’s model: cells right in the spot checks, with 95% intervals.";
  byId("by-label-title").textContent = "By field: this review’s model";
  byId("field-scores").replaceChildren(...fields.map((field) => {
    const { id, taught, score, commonest, run_score: ofRun, leader } = field;
    const right = score && `${percent(score.value)} of ${number(score.cases)}`;
    const theirs = ofRun ? `${percent(ofRun.value)} of ${number(ofRun.cases)}` : "–";
    return tableRow(
      fieldOf(id).name, number(taught), !score ? "–" : isWeak(field) ? badge("bad", `Weak: ${right}`) : right, score ? interval(score) : "–",
      commonest === null ? "–" : percent(commonest), leader === "run" ? [theirs, element("small", "", " suggests")] : theirs,
    );
  }));
}

function nextStep({ checks, fields, run }) {
  const [{ target, counts: { open, changed, disputed } }, weak] = [state, fields.filter(isWeak).map(({ id }) => id)];
  return [
    changed && `Look at the ${cases(changed)} with new text.`,
    disputed && `Look at the ${count(disputed, "cell")} under Disputed.`,
    !open ? "Nothing is left to review: download the table, or keep the model."
      : target ? "Check the cells that the target sends to review."
      : checks < FEW_CHECKS && !run?.suits ? `Keep filling rows: it takes at least ${FEW_CHECKS} spot checks to say how good the model is.`
      : "Under Table, the model can fill the cells that it is sure of.",
    weak.length && `For ${fieldsNamed(weak)}, more rows and marked reasons may help.`,
  ].filter(Boolean).join(" ");
}
