// The scores: the trial of another target, tables that sort, and the matrix's keys.
"use strict";

function showTrial() {
  if (!trials) return;
  const box = byId("target");
  const trial = box.value !== "" && box.validity.valid ? trials[Math.round(10 * box.value)] : undefined;
  const labelled = rows.filter((row) => row.cells[0].truth).length;
  const inForce = fields[0].cut === null ? "Every answer still needs review." : `The cut in force is still ${exactly(fields[0].cut)}.`;
  let words = "Type a target from 50 to 99.9, with at most one decimal place.";
  if (trial?.coded) {
    words = `As a trial, these ${unit}s would give a cut of ${exactly(trial.cut)}. It would leave ${thousands(trial.coded)} of `;
    words += `${thousands(labelled)} unchecked, and ${(100 * trial.accuracy).toFixed(1)}% of those are right. ${inForce}`;
  } else if (trial) {
    words = `As a trial, ${box.value}% cannot be shown from these ${count(labelled, unit)}. `;
    if (trial.lacking) words += `They have too few true cases of ${count(trial.lacking, "label")}. `;
    words += `${trial.reachable ? `The highest target that they could meet is ${exactly(trial.reachable)}. ` : ""}${inForce}`;
  }
  byId("trial-result").textContent = words;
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

// A matrix is one stop for Tab, and the arrows move within it.
for (const matrix of document.querySelectorAll(".matrix")) {
  const grid = [...matrix.tBodies[0].rows].map((row) => [...row.querySelectorAll("td > *")]);
  const enter = (entered) => grid.flat().forEach((cell) => (cell.tabIndex = cell === entered ? 0 : -1));
  enter(grid[0][0]);
  matrix.addEventListener("focusin", (event) => enter(event.target));
  matrix.addEventListener("keydown", (event) => {
    const row = grid.findIndex((cells) => cells.includes(event.target));
    const column = grid[row].indexOf(event.target);
    const place = {
      ArrowUp: [row - 1, column], ArrowDown: [row + 1, column], ArrowLeft: [row, column - 1], ArrowRight: [row, column + 1],
      Home: [row, 0], End: [row, grid.length - 1],
    }[event.key];
    if (!place || event.altKey || event.metaKey) return; // With those, an arrow is Back or Forward.
    event.preventDefault();
    grid[place[0]]?.[place[1]]?.focus();
  });
}
