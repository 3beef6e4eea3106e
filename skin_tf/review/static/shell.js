// What every screen uses: the server, the review's state, and the page's messages.

const token = new URLSearchParams(location.search).get("token");

export const byId = (id) => document.getElementById(id);
export const pageId = crypto.randomUUID();
export const state = {}; // As /api/state gives it.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 if the server did not answer.
  }
}

export async function request(path, body, method = body ? "POST" : "GET") {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const text = JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  const response = await fetch(`api/${path}`, { method, headers, body: text }).catch(() => {
    throw new Refusal(0, "The app has stopped, and earlier decisions are safe. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, error);
}

export const api = async (...parts) => (await request(...parts)).json();

export async function refreshState() {
  Object.assign(state, await api(`state?page=${pageId}`));
  document.dispatchEvent(new Event("state"));
}

export const reviewer = () => localStorage.getItem("reviewer") ?? state.user;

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

// Resolves to whether the dialog was closed by its button with the value "yes".
export function ask(id) {
  const dialog = byId(id);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

export function button(className, action, ...children) {
  const node = element("button", className, ...children);
  node.type = "button";
  node.addEventListener("click", action);
  return node;
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const keyOf = (label) => (label < 20 ? `${label < 10 ? "" : "⇧"}${(label + 1) % 10}` : "");
export const namesOf = (labels) => labels.map((label) => state.task.labels[label]).join(", ") || "No label applies";
export const caseName = (id) => (id === null ? "No id" : /^\d+$/.test(id) || state.patients ? `${state.patients ? "Patient" : "Case"} ${id}` : id);
