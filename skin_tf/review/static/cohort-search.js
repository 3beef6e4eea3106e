// What the views of Find cases share: the open search, and which view is shown.

import "./cohort-markup.js";
import { api, byId } from "./shell.js";

export const search = {}; // As its route `standing` gives it.
export const PICKED = { known: "Known", likeliest: "Likeliest", random: "Random check", "earlier random": "Earlier check" };
export const VERDICTS = { yes: "Yes", no: "No", unsure: "Unsure" };
let [asked, answered] = [0, 0]; // So that a slow reply does not replace a later one.

export const pathOf = (rest) => `searches/${search.number}/${rest}`;

export async function refreshSearch() {
  const [turn, standing] = [++asked, await api(pathOf("standing"))];
  if (turn < answered || standing.number !== search.number) return;
  answered = turn;
  if (Object.keys(standing).every((key) => JSON.stringify(standing[key]) === JSON.stringify(search[key]))) return;
  Object.assign(search, standing);
  byId("cohort").dispatchEvent(new Event("standing"));
}

export function showView(view, ...details) {
  byId("cohort").dispatchEvent(new CustomEvent("view", { detail: [view, ...details] }));
}
