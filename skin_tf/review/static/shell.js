// What every screen uses: the server, the review's state, and the page's messages.

const token = new URLSearchParams(location.search).get("token");
const KEEPALIVE_CHARACTERS = 15_000; // A browser finishes only small requests after a page has closed.

export const byId = (id) => document.getElementById(id);
export const pageId = crypto.randomUUID();
export const state = {}; // As /api/state gives it.
// The labels as this screen drew them. They change only between cases, never under the reviewer's hand.
export const codebook = {};

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 if the server did not answer.
  }
}

export async function request(path, body, method = body ? "POST" : "GET") {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const text = JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  const keepalive = text?.length < KEEPALIVE_CHARACTERS;
  const response = await fetch(`api/${path}`, { method, headers, body: text, keepalive }).catch(() => {
    throw new Refusal(0, "The app has stopped, and your work until then is safe. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, error);
}

export const api = async (...parts) => (await request(...parts)).json();
// A form has routes of its own, by the same names.
export const own = (path) => (state.form ? `form/${path}` : path);

// Sends drafts one at a time, so that an older one never lands on a newer. Of those waiting for a path, the last counts.
const unsent = new Map();
let sending = Promise.resolve();

export function keepDraft(path, draft) {
  unsent.set(path, { reviewer: reviewer(), draft });
  sending = sending.then(sendDrafts).catch(showTrouble);
}

function sendDrafts() {
  const requests = [...unsent].map(([path, body]) => api(path, body, "PUT"));
  unsent.clear();
  return Promise.all(requests);
}

export const withdrawDraft = (path) => unsent.delete(path);
export const draftsSent = () => sending;
addEventListener("pagehide", () => Promise.allSettled([sendDrafts(), api("leave", { page: pageId })]));

export async function refreshState() {
  Object.assign(state, await api(`state?page=${pageId}`));
  document.dispatchEvent(new Event("state"));
}

export function adoptCodebook() {
  const { form, revision } = state;
  Object.assign(codebook, { form, revision, labels: form?.flatMap((field) => field.labels) ?? state.labels, multi: !form && state.multi_label });
  document.body.classList.toggle("form", Boolean(form));
}

// Each tab has its own name, since two people may share a browser.
export const reviewer = () => sessionStorage.getItem("reviewer");

export function go(screen) {
  if (location.hash === `#${screen}`) dispatchEvent(new Event("hashchange"));
  else location.hash = screen;
}

export function showOnly(id) {
  for (const section of document.querySelector("main").children) section.hidden = section.id !== id;
}

export function tell(...parts) {
  byId("news").replaceChildren(...parts);
}

export function showTrouble(error) {
  const banner = byId("trouble");
  banner.hidden = !error;
  banner.textContent = error?.message ?? "";
  banner.dataset.unreachable = [0, 401].includes(error?.status);
}

// Resolves to the value of the button that closed the dialog, or to "" if there is none.
export function ask(id) {
  const dialog = byId(id);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

export function button(className, action, ...children) {
  const node = element("button", className, ...children);
  node.type = "button";
  node.addEventListener("click", action);
  return node;
}

export const badge = (kind, text) => element("span", `badge ${kind}`, text);
export const tableRow = (...cells) => element("tr", "", ...cells.map((content) => element("td", "", ...[content].flat())));

export function figure(title, name, value, beside, detail) {
  return element("div", "card", element("h2", "eyebrow", title), element("p", "which", name), element("p", "", element("b", "", value), ` ${beside}`), element("p", "quiet", detail));
}

// Up and Down move between the buttons of a list's rows.
export function rowMover(rows, event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const buttons = [...rows.querySelectorAll("button")];
  return step && (() => buttons[buttons.indexOf(document.activeElement) + step]?.focus());
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const cases = (value) => count(value, state.patients ? "patient" : "document");
export const percent = (share) => `${Math.round(share * 100)}%`;
// No model is ever quite certain, and rounding must not say that it is.
export const chance = (probability) => (probability > 0.99 ? ">99%" : probability < 0.01 ? "<1%" : percent(probability));
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const keyOf = (position) => (position < 20 ? `${position < 10 ? "" : "⇧"}${(position + 1) % 10}` : "");
export const nameOf = (id) => codebook.labels.find((label) => label.id === id)?.name;
export const namesOf = (ids) => codebook.labels.filter(({ id }) => ids.includes(id)).map(({ name }) => name).join(", ") || "No label applies";
export const fieldOf = (id) => codebook.form.find((field) => field.id === Number(id));
export const fieldsNamed = (ids) => ids.map((id) => fieldOf(id)?.name).filter(Boolean).join(", ");
export const [NOT_STATED, BLANK] = ["not stated", "blank"];

// A cell of a form. A date has its month by name, so that nobody mistakes it for the day.
export function inWords(value) {
  if (Array.isArray(value)) return namesOf(value);
  if (typeof value === "number") return String(value);
  const words = { [NOT_STATED]: "Not stated", [BLANK]: "Left blank" }[value];
  return words ?? new Date(value).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });
}

export const cellsInWords = (cells) => codebook.form.filter(({ id }) => id in cells).map(({ id, name }) => `${name} ${inWords(cells[id])}`).join("  ·  ");

// The label whose key was pressed. Shift reaches the second ten, unless this keyboard needs it for the digit itself.
export function keyed(labels, event) {
  const typed = /^\d$/.test(event.key);
  const digit = typed ? event.key : event.code.match(/^Digit(\d)$/)?.[1];
  return event.key === "/" ? undefined : labels[((Number(digit) + 9) % 10) + (event.shiftKey && !typed ? 10 : 0)];
}

export const caseName = (id) => (id === null ? "No id" : /^\d+$/.test(id) || state.patients ? `${state.patients ? "Patient" : "Case"} ${id}` : id);

// What a model would change about a decision, such as "add A, and remove B". Empty if nothing.
export function objection(decision, suggested) {
  const added = suggested.filter((label) => !decision.labels.includes(label));
  const removed = decision.labels.filter((label) => !suggested.includes(label));
  if (!codebook.multi) return added.length ? `say ${namesOf(added)}` : "";
  return [added.length && `add ${namesOf(added)}`, removed.length && `remove ${namesOf(removed)}`].filter(Boolean).join(", and ");
}

export function modelName() {
  const { source, trained_on: taught } = state.model;
  if (source === "run" || (source === "corrected" && !taught)) return "the trained model";
  if (source === "corrected") return `the trained model, corrected on ${cases(taught)}`;
  return taught ? `a model of ${cases(taught)}` : state.form ? "the fields’ names and descriptions" : "the descriptions alone";
}

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
