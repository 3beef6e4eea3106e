// The running score, the learning curve, and taking the work away: the model and the labels.

import { drawCurve, share } from "./curve.js";
import { api, ask, byId, count, number, percent, refreshState, request, showOnly, showTrouble, state, tell, when } from "./shell.js";

const FEW_CHECKS = 20;
let progress; // As the server gave it.
let keeping = false;

export async function open() {
  showOnly("progress");
  await update();
}

// Runs on every screen, for the score in the status bar.
export async function update() {
  const before = JSON.stringify(progress);
  progress = await api("progress");
  const { score } = progress;
  byId("running-score").replaceChildren(
    ...(score ? ["Spot checks: ", element("b", "", `${score.right} of ${score.cases} right`), ` (${percent(score.low)} to ${percent(score.high)})`] : []),
  );
  if (!byId("progress").hidden) draw(before !== JSON.stringify(progress));
}

function draw(changed) {
  const { score, curve, commonest, skipped_checks: skippedChecks, kept, occupant } = progress;
  const { counts, task, model } = state;
  const figure = (title, value, beside, detail) =>
    element("div", "card", element("h2", "eyebrow", title), element("p", "", element("b", "", value), ` ${beside}`), element("p", "quiet", detail));
  const total = (outcome) => progress.labels.reduce((sum, label) => sum + label[outcome], 0);
  const context = task.multi_label ? `It found ${total("found")} of their ${total("found") + total("missed")} labels, and wrongly gave ${total("added")}.`
    : `Always giving the commonest label gets ${percent(commonest)}.`;
  byId("figures").replaceChildren(
    figure(
      `${model.source === "run" ? "The run’s model: " : ""}${task.multi_label ? "Every label right" : "Accuracy"}`,
      score ? percent(share(score)) : "–",
      score ? `95% interval ${percent(score.low)} to ${percent(score.high)}` : "",
      score ? `${score.right} of ${count(score.cases, "spot check")}. ${context}` : "Measured once there is a model and a spot check.",
    ),
    figure("Taught", number(counts.taught), counts.taught === 1 ? "case" : "cases", `${number(counts.open)} still to review, ${number(counts.skipped)} skipped, ${number(counts.disputed)} disputed.`),
    figure("Spot checks", number(counts.labelled - counts.taught), "never trained on",
      skippedChecks ? `${number(skippedChecks)} more skipped. Skipping hard ones flatters the score.` : "A random fifth, shown with no suggestion."),
  );
  byId("trend").textContent = trend();
  byId("label-rows").replaceChildren(...progress.labels.map(({ taught, found, missed, added }, label) =>
    element("tr", "", ...[task.labels[label], number(taught), found + missed ? `${found} of ${found + missed}` : "–", missed, added].map((value) => element("td", "", value))),
  ));
  if (changed || !byId("curve").firstChild) drawCurve(byId("curve"), curve, progress.run_score);

  const flags = ["--train_file=labels.csv", "--evidence_column=evidence", ...(state.patients ? ["--patient_column=patient", "--date_column=date"] : [])];
  byId("train-flags").replaceChildren(...flags.flatMap((flag) => [element("code", "", flag), " "]));
  byId("keep").ariaDisabled = keeping || model.trained_on === null;
  byId("keep-status").textContent = keeping ? "Learning from the last labels, and saving…"
    : kept ? `Kept in ${progress.folder} on ${when(kept.time)}, with ${count(kept.trained_on, "label")}. It is ready for predict, eval and serve.`
    : model.trained_on === null ? "This review has no model of its own yet."
    : `Makes it the model of ${progress.folder}, for predict, eval and serve.${occupant ? " That folder holds another, so you will be asked first." : ""}`;
}

function trend() {
  const { score, gain } = progress;
  if (!score || score.cases < FEW_CHECKS || !gain?.cases) return `Too early to say when to stop: that takes at least ${FEW_CHECKS} spot checks. Keep going.`;
  const change = `Since ${count(gain.since, "label")}, the model has put right ${gain.won} of ${count(gain.cases, "spot check")} and spoilt ${gain.lost}.`;
  if (gain.won > gain.lost) return `${change} More labels may still help.`;
  return `${change} No gain shows yet. If the low end of the interval is good enough, you can stop.`;
}

async function keep() {
  if (byId("keep").ariaDisabled === "true") return;
  const { occupant, kept, folder } = progress;
  if (occupant) {
    const what = kept ? `the model of ${count(kept.trained_on, "label")} that you kept` : occupant.time ? "a model that was stored" : "a training that has not finished";
    byId("replace-text").textContent = `${folder} holds ${what}${occupant.time ? ` on ${when(occupant.time)}` : ""}. It will be deleted. To save it, copy the folder first.`;
    byId("replace-caution").hidden = state.model.source !== "run";
    if (!(await ask("replace"))) return;
  }
  keeping = true;
  draw(false);
  try {
    await api("keep", { replacing: occupant?.name ?? null });
    showTrouble(null);
    tell(element("span", "badge good", "Kept"), ` The model is in ${folder}`);
  } finally {
    keeping = false;
    await refreshState();
    await update();
  }
}

async function download(extension) {
  const part = byId("download-part").value;
  const file = await (await request(`labels.${extension}?part=${part}`)).blob();
  const link = Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: `${part === "checks" ? "spot-checks" : "labels"}.${extension}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  showTrouble(null);
}

byId("keep").addEventListener("click", keep);
for (const each of document.querySelectorAll("[data-download]")) each.addEventListener("click", () => download(each.dataset.download));
new ResizeObserver(() => progress && !byId("progress").hidden && draw(true)).observe(byId("curve"));
