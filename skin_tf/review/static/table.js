// Finishing a table: the run folder's model fills the cells that a target allows, and the queue holds the rest.

import { drawKeeping } from "./keeping.js";
import { adoptCodebook, api, badge, byId, count, fieldOf, fieldsNamed, figure, go, number, percent, refreshState, showOnly, state, tableRow } from "./shell.js";

const USUAL_TARGET = 0.95;
const MOSTLY_FILLED = 0.9;
let drawn; // What the screen was last drawn from.

const asPercent = (share) => Number((100 * share).toFixed(1));

export async function open() {
  drawn = null;
  const progress = await update();
  if (location.hash !== "#table") return;
  byId("target").value = asPercent(state.target ?? progress.usual_target ?? USUAL_TARGET);
  showOnly("table");
  focusNextStep();
}

const focusNextStep = () => [...byId("target-form").querySelectorAll("button.primary")].find((each) => each.checkVisibility())?.focus();

export async function update() {
  const [progress, before] = [await api("form/progress"), drawn];
  drawn = JSON.stringify([progress, state]);
  if (drawn === before || location.hash !== "#table") return progress;
  const focused = document.activeElement;
  draw(progress);
  if (!focused.checkVisibility()) focusNextStep();
  return progress;
}

function draw(progress) {
  adoptCodebook();
  drawKeeping(progress);
  const [{ target, counts: { cells, open, unread, skipped, taught } }, { run }] = [state, progress];
  const share = (value) => `of ${count(cells.person + cells.model + cells.left, "cell")}, ${percent(value / (cells.person + cells.model + cells.left))}`;
  byId("table-figures").replaceChildren(
    figure("Filled by people", "In the page, or in the input", number(cells.person), share(cells.person), "The model learns from these alone."),
    figure("Filled by the model", target ? `At a target of ${asPercent(target)}%` : "No target is set", number(cells.model), share(cells.model), target ? "They stand unchecked. Downloads say so." : "Without one, every cell goes to a person."),
    figure("Left to check", unread ? `The model has ${count(unread, "row")} still to read` : `In ${count(open, "row")}${skipped ? `, and ${number(skipped)} skipped` : ""}`, number(cells.left), share(cells.left), "They are empty in a download."),
  );

  byId("table-about").textContent = run?.suits
    ? "The run folder’s model reads every row. A cell stands if the model is sure enough of it to meet the target, with 90% certainty. You check the others."
    : "This takes a model in the run folder. Fill in some rows, and keep this review’s model. The more rows it has learnt from, the more cells it can be trusted with.";
  for (const each of byId("target-form").querySelectorAll("label, .target-row")) each.hidden = !run?.suits;
  Object.assign(byId("set-target"), { textContent: target ? "Change the target" : "Let the model fill the table", className: target ? "" : "primary" });
  Object.assign(byId("check-cells"), { textContent: open || unread ? "Check the cells for review" : "Download the table", hidden: !target });
  byId("drop-target").hidden = !target;
  byId("table-keep").hidden = Boolean(run?.suits) && taught <= (run.trained_on ?? Infinity);
  byId("table-keep").classList.toggle("primary", !run?.suits);

  byId("table-rows").replaceChildren(...progress.fields.map(({ id, person, model, left, promise, alone }) => {
    const cut = !target ? "–" : run.lacks.includes(id) ? badge("caution", "Not in the model") : !promise ? "…"
      : promise.cut === null ? badge("caution", "None can") : promise.cut ? `${asPercent(promise.cut)}% sure` : "Any confidence";
    const checked = !alone ? "–" : alone.high < target ? badge("bad", `Too few: ${alone.right} of ${alone.cases}`) : `${alone.right} of ${alone.cases}`;
    return tableRow(fieldOf(id).name, number(person), number(model), number(left), cut, checked);
  }));
  const refused = progress.fields.filter(({ promise }) => promise?.cut === null);
  const sparse = progress.fields.filter((field) => field.model && field.taught && field.taught < MOSTLY_FILLED * taught).map(({ id }) => id);
  const caution = `People left ${fieldsNamed(sparse)} empty in many rows. The target holds only for rows like those that they filled. Where the text does not say, fill in “not stated”, so that the model learns that too.`;
  byId("refusals").replaceChildren(...(sparse.length ? [element("p", "notice caution", caution)] : []), ...refused.map(({ id, promise }) => element("p", "quiet", element("b", "", `${fieldOf(id).name}: `), promise.words)));
}

async function aimAt(target) {
  await api("form/target", { target }, "PUT");
  await refreshState();
  await open();
}

byId("target-form").addEventListener("submit", (event) => {
  event.preventDefault();
  aimAt(Number((byId("target").value / 100).toFixed(4)));
});
byId("drop-target").addEventListener("click", () => aimAt(null));
byId("check-cells").addEventListener("click", () => (state.counts.open || state.counts.unread ? go("review") : byId("show-downloads").click()));
