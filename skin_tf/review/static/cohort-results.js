// What a search has come to: its statement, its answers, and their files.

import { PICKED, pathOf, refreshSearch, search, showView } from "./cohort-search.js";
import { shape } from "./curve.js";
import { saveFile } from "./downloads.js";
import { api, badge, button, byId, caseName, cases, number, rowMover, tableRow, tell } from "./shell.js";

let start = 0;
let pageSize;
let statement;
let drawn; // The search and the counts that the view shows.

const counts = () => String([search.number, search.read, search.found, search.unsure, search.missed]);

export async function open() {
  byId("search-statement").replaceChildren();
  byId("search-statement").focus();
  await refreshSearch();
  await draw();
}

export async function update() {
  await refreshSearch();
  if (drawn !== counts()) await draw();
}

async function draw() {
  drawn = counts();
  const { text, left_out: leftOut } = await api(pathOf("statement"));
  statement = text;
  byId("search-statement").replaceChildren(...text.split("\n\n").map((paragraph) => element("p", "", paragraph)));
  byId("search-left-out").hidden = !leftOut;
  byId("search-left-out").textContent = `Answers on ${cases(leftOut)} are left out, since this input lacks them or has new text for them.`;
  const { read, found, unsure } = search;
  const options = [["True cases", found], ["Unsure", unsure], ["Not cases", read - found - unsure]];
  options.forEach(([name, total], index) => (byId("search-verdict").options[index].text = `${name} (${number(total)})`));
  drawCurve();
  await drawList();
}

async function drawList() {
  const page = await api(pathOf("answers"), { verdict: byId("search-verdict").value, start });
  if (start && !page.rows.length) return turn(-Infinity);
  pageSize = page.page_size;
  const row = ({ number: read, id, picked, answer }) =>
    tableRow(button("plain", () => showView("reading", read), caseName(id)), PICKED[picked], answer.comment, answer.reviewer);
  byId("search-rows").replaceChildren(...page.rows.map(row));
  byId("search-none").hidden = page.total > 0;
  byId("search-pager").hidden = page.total <= pageSize;
  byId("search-range").textContent = `${number(start + 1)} to ${number(start + page.rows.length)} of ${number(page.total)}`;
  byId("search-newer").ariaDisabled = !start;
  byId("search-older").ariaDisabled = start + pageSize >= page.total;
}

function turn(step) {
  start = Math.max(0, start + step);
  return drawList();
}

function drawCurve() {
  const [box, { finds, found, read, size }] = [byId("search-curve"), search];
  const { clientWidth: width, clientHeight: height } = box;
  if (!width || !finds) return;
  const em = parseFloat(getComputedStyle(box).fontSize);
  const [left, right, top, bottom] = [3 * em, width - em / 2, em, height - 1.6 * em];
  const x = (place) => left + (place / size) * (right - left);
  const y = (total) => bottom - (total / Math.max(found, 1)) * (bottom - top);
  const said = `${number(found)} found in ${number(read)} read${found ? `, the last after ${number(finds.at(-1))}` : ""}`;
  const text = (across, down, anchor, words) => shape("text", { x: across, y: down, "text-anchor": anchor }, words);
  const steps = finds.map((place, index) => `H${x(place)}V${y(index + 1)}`).join("");
  box.replaceChildren(shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": said },
    shape("path", { class: "grid", d: `M${left} ${top}H${right}M${left} ${bottom}H${right}` }),
    shape("path", { class: "area", d: `M${left} ${bottom}${steps}H${x(read)}V${bottom}Z` }),
    shape("path", { class: "line", d: `M${left} ${bottom}${steps}H${x(read)}` }),
    text(left - em / 2, top + em / 3, "end", number(Math.max(found, 1))),
    text(left - em / 2, bottom + em / 3, "end", "0"),
    text(left, height - em / 3, "start", said),
    text(right, height - em / 3, "end", `All ${cases(size)}`),
  ));
}

async function copy() {
  await draw(); // So that what is copied is never an earlier search's.
  await navigator.clipboard.writeText(statement);
  tell(badge("good", "Copied"), " The statement is on the clipboard.");
}

function download(extension) {
  const part = byId("search-part").value;
  return saveFile(pathOf(`cohort.${extension}?part=${part}`), `${part === "all" ? "answers" : "cohort"}.${extension}`);
}

export const actionOf = (event) => (event.key.toLowerCase() === "c" ? copy : rowMover(byId("search-rows"), event));

new ResizeObserver(drawCurve).observe(byId("search-curve"));
byId("search-copy").addEventListener("click", copy);
byId("search-verdict").addEventListener("change", () => turn(-Infinity));
for (const [id, step] of [["search-newer", -1], ["search-older", 1]]) {
  byId(id).addEventListener("click", ({ target }) => target.ariaDisabled === "true" || turn(step * pageSize));
}
for (const each of document.querySelectorAll("[data-cohort]")) each.addEventListener("click", () => download(each.dataset.cohort));
