// How many were found, how many can have been missed, and what a higher bound would take.

import { search } from "./cohort-search.js";
import { byId, count, number, tableRow } from "./shell.js";

function claim() {
  const { size, read, found, unsure, missed, checks, confidence } = search;
  const undecided = unsure ? ` That counts the ${number(unsure)} marked unsure.` : "";
  const most = missed ? `at most ${count(missed, "true case")} ${missed === 1 ? "is" : "are"} missed` : "no true case is missed";
  if (read === size) return `Everything has been read, so ${most}.${undecided}`;
  if (!checks.read) return `Until some are checked at random, any of the ${number(size - read)} unread could be a true case.`;
  const share = found && missed ? `, so you have found at least ${search.recall}% of all` : "";
  return `With ${confidence}% confidence, ${most}${share}.${undecided}`;
}

function course() {
  const { order, until_checks: wait, checks, size, read } = search;
  const done = checks.read ? `${count(checks.read, "random check")} so far, ${checks.found ? number(checks.found) : "none"} true.` : "";
  if (read === size) return done;
  if (order === "automatic" && wait) return `${done} Checks ${checks.read ? "go on" : "start"} after ${number(wait)} more with no find.`;
  if (order === "likeliest" && !wait) return `${done} The likeliest have run dry: change the order to check at random.`;
  if (order === "random" && wait) return `${done} Reading more of the likeliest first would save checks.`;
  return `${done} Stop when you like.`;
}

function goalRow({ recall, checks, with_a_find: more }) {
  const cells = checks === 0 ? [element("b", "", "✓ Shown"), ""] : checks === null ? ["Decide the unsure", ""] : [number(checks), more === null ? "" : number(more)];
  return tableRow(`${recall}% recall`, ...cells);
}

byId("cohort").addEventListener("standing", () => {
  const { size, read, found, recall, checks, confidence, goals } = search;
  const isKnown = recall !== null && (checks.read || read === size);
  byId("search-found").textContent = number(found);
  byId("search-read").textContent = `in ${number(read)} read, of ${number(size)}`;
  byId("search-recall").textContent = isKnown ? `${recall}%` : "–";
  byId("search-confidence").textContent = !isKnown ? "not known yet" : read === size ? "all were read" : `with ${confidence}% confidence`;
  byId("search-claim").textContent = claim();
  byId("search-goals").hidden = !goals.length || read === size;
  byId("search-goal-rows").replaceChildren(...goals.map(goalRow));
  byId("search-course").textContent = course().trim();
});
