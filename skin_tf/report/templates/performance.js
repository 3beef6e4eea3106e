// The scores: the typed target, and tables that sort.
"use strict";

// The exact percentage, which multiplying by 100 would blur.
const asPercentage = (fraction) => Number((100 * fraction).toPrecision(14));
const typedPromise = () => (byId("target").validity.valid ? promises[Math.round(10 * byId("target").value)] : undefined);

function showPromise() {
  if (!promises) return;
  const promise = typedPromise();
  const coded = promise?.coded ?? 0;
  const labelled = rows.filter((row) => row.truth).length;
  const figures = promise ? [["Coded alone", thousands(coded)], ["To review", thousands(labelled - coded)]] : [];
  if (coded) {
    figures.unshift(["Confidence from", `${asPercentage(promise.cut)}%`]);
    figures.push(["Accuracy seen", `${(100 * promise.accuracy).toFixed(1)}%`]);
  }
  byId("promise-figures").replaceChildren(
    ...figures.map(([term, value]) => element("div", "", element("dt", "", term), element("dd", "", value))),
  );
  byId("promise").textContent = promise?.words ?? "Type a target from 50 to 99.9, with at most one decimal place.";
  byId("list-coded").hidden = coded === 0 || !promise.byConfidence;
}

function sortTable(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const words = (row) => row.cells[heading.cellIndex].textContent.trim();
  const number = (row) => parseFloat(words(row).replaceAll(",", ""));
  const byName = (a, b) => direction * words(a).localeCompare(words(b), "en", { numeric: true });
  // A score that is undefined goes last, either way.
  const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || direction * (number(a) - number(b)) || 0;
  const body = heading.closest("table").tBodies[0];
  body.append(...[...body.rows].sort(heading.cellIndex === 0 ? byName : byNumber));
}

for (const button of document.querySelectorAll(".sortable thead button")) {
  button.addEventListener("click", () => sortTable(button.parentNode));
}
