// Making the review's model the run's, once both have been seen side by side, and bringing the earlier one back.

import { api, ask, badge, byId, cases, codebook, count, fieldsNamed, namesOf, own, percent, refreshState, state, tableRow, tell, when } from "./shell.js";

const FEW_CASES = 10;
let progress; // As the server gave it.
let doing = null; // What to say while a request is out.

const described = ({ trained_on: taught, stored }) => (taught === null ? `the model stored on ${when(stored)}` : `the model kept on ${when(stored)}, after ${cases(taught)}`);

export function drawKeeping(latest) {
  progress = latest;
  const { run, earlier, folder, occupant } = progress;
  const renamed = (run?.renamed ?? []).map(([old, now]) => `“${old}” for “${now}”`).join(", ");
  const caveats = run && !run.suits ? ["It does not answer this review’s question, so it makes no suggestions."]
    : [renamed && `It still says ${renamed}.`, run?.lacks.length && `It does not know ${(codebook.form ? fieldsNamed : namesOf)(run.lacks)}.`].filter(Boolean);
  byId("keep-status").textContent = byId("table-model").textContent = doing ?? (run ? `Predict, eval and serve use ${described(run)}, in ${folder}.`
    : `${folder} has ${occupant ? "a training that has not finished" : "no model yet"}.`);
  byId("keep-caveat").textContent = caveats.length ? `${caveats.join(" ")} Keeping this review’s model brings it up to date.` : "";
  const canKeep = state.model.trained_on !== null || (codebook.form && state.counts.taught > 0);
  for (const each of document.querySelectorAll(".keep")) each.ariaDisabled = Boolean(doing) || !canKeep;
  byId("bring-back").hidden = !earlier;
  byId("bring-back").ariaDisabled = Boolean(doing);
  byId("bring-back").title = earlier ? `Go back to ${described(earlier)}` : "";
}

function drawComparison({ comparison, fields, lost }) {
  const compared = fields ? ofFields(fields) : comparison?.cases ? comparison : null;
  const [old, fresh] = [compared?.old, compared?.new];
  byId("replace-text").textContent = !progress.run ? `${progress.folder} has no finished model to compare with.`
    : compared ? `Both answer the same ${fields ? count(compared.cases, "cell") : cases(compared.cases)}, each as if it had not been taught.`
    : "There is no decided case that both models can answer without having learnt from it, so they cannot be compared.";
  const worse = Object.keys(fields ?? {}).filter((id) => fields[id].new > fields[id].old);
  const warnings = [
    progress.unfinished && "The folder holds a training that has not finished, which will be deleted.",
    lost.length && `This review’s model cannot give: ${lost.join(", ")}.`,
    compared && fresh.mistakes > old.mistakes && `This review’s model does worse: ${count(fresh.mistakes, "mistake")} against ${old.mistakes}.`,
    compared && fresh.mistakes <= old.mistakes && fresh.checks?.value < old.checks?.value && "This review’s model does worse on the spot checks.",
    worse.length && `It makes more mistakes in ${fieldsNamed(worse)}.`,
    progress.run && (compared?.cases ?? 0) < FEW_CASES && "There are too few cases to tell which is better.",
  ].filter(Boolean);
  byId("replace-caution").textContent = warnings.join(" ");
  byId("replace-caution").hidden = !warnings.length;
  byId("replace-yes").textContent = warnings.length ? "Replace it anyway" : "Replace it";
  byId("replace-after").hidden = !progress.run;
  byId("comparison").hidden = !compared;
  if (compared) byId("comparison-rows").replaceChildren(...(fields ? rowsOfFields(fields) : rowsOfLabels(compared)));
}

function ofFields(fields) {
  const total = (name) => Object.values(fields).reduce((sum, each) => sum + each[name], 0);
  return total("cells") ? { cases: total("cells"), old: { mistakes: total("old") }, new: { mistakes: total("new") } } : null;
}

function rowsOfFields(fields) {
  const right = (figures, name) => `${figures.cells - figures[name]} of ${figures.cells} right`;
  return codebook.form.filter(({ id }) => fields[id]).map(({ id, name }) => tableRow(name, right(fields[id], "old"), right(fields[id], "new")));
}

function rowsOfLabels(compared) {
  const { old, new: fresh } = compared;
  const measure = codebook.multi ? "F1" : "Accuracy";
  const row = (title, cell) => tableRow(title, cell(old), cell(fresh));
  const figure = (score) => (score ? `${percent(score.value)} (${percent(score.low)} to ${percent(score.high)})` : "–");
  const ofLabel = (id) => ({ labels }) => {
    const { found = 0, missed = 0, added = 0 } = labels[id] ?? {};
    return `found ${found} of ${found + missed}, ${added} wrong`;
  };
  const differing = codebook.labels.filter(({ id }) => ofLabel(id)(old) !== ofLabel(id)(fresh));
  return [
    row(`${measure} on all ${compared.cases}`, ({ all }) => element("b", "", figure(all))),
    row(`${measure} on the ${count(compared.checks, "spot check")}`, ({ checks }) => figure(checks)),
    row("Mistakes", ({ mistakes }) => mistakes),
    ...differing.map(({ id, name }) => row(name, ofLabel(id))),
  ];
}

async function busy(message, work) {
  doing = message;
  drawKeeping(progress);
  try {
    return await work();
  } finally {
    doing = null;
    await refreshState();
    drawKeeping(await api(own("progress")));
  }
}

async function keep() {
  if (byId("keep").ariaDisabled === "true") return;
  const proposal = await busy("Learning from the last decisions, and comparing…", () => api("keep/proposal", {}));
  if (progress.occupant) {
    drawComparison(proposal);
    if (!(await ask("replace"))) return;
  }
  await busy("Saving…", () => api("keep", { token: proposal.token }));
  tell(badge("good", "Kept"), ` The model is in ${progress.folder}`);
}

async function bringBack(event) {
  if (doing || event.detail > 1) return;
  const wanted = described(progress.earlier);
  await busy("Bringing it back…", () => api("bring-back", { replacing: progress.occupant }));
  tell(badge("good", "Brought back"), ` ${wanted}`);
}

for (const each of document.querySelectorAll(".keep")) each.addEventListener("click", keep);
byId("bring-back").addEventListener("click", bringBack);
