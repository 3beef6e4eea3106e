// The report's data, and how its figures are written. `cells.py` describes the fields and the cells.
"use strict";

const byId = (id) => document.getElementById(id);
const { fields, rows, trials, unit } = JSON.parse(byId("index").textContent);
rows.forEach((row, number) => (row.number = number));

const isForm = fields[0].name !== null;
const isMultiLabel = !isForm && fields[0].kind === "choices";
const hasClasses = (field) => field.kind.startsWith("choice");
const detailOf = (row) => JSON.parse(byId(`detail-${row.number}`).textContent);

function percent(fraction) {
  // Rounding must not claim a certainty that the model never had.
  if (fraction > 0.999) return ">99.9%";
  return fraction < 0.001 ? "<0.1%" : `${(100 * fraction).toFixed(1)}%`;
}

// A cut, to its last digit, which multiplying by 100 would blur.
const exactly = (fraction) => `${Number((100 * fraction).toPrecision(12))}%`;
const thousands = (number) => number.toLocaleString("en");
const count = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
const labelList = (field, labels) => labels.map((label) => field.names[label]).join(", ") || "No label";
const answerOf = (field, cell) => cell.value ?? labelList(field, cell.predicted);
const badge = (style, words) => element("span", `badge ${style}`, words);
