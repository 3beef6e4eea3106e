// The dialog that gives the decisions as files.

import { ask, byId, count, own, request, state } from "./shell.js";

const FILE_NAMES = { checks: "spot-checks", skipped: "skipped" };

export async function saveFile(path, name) {
  const file = await (await request(path)).blob();
  const link = Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function download(extension) {
  const part = byId("downloads").querySelector("form").elements.part.value;
  const [name, withText] = state.form ? ["table", `&text=${byId("with-text").checked}`] : ["labels", ""];
  byId("download-error").hidden = true;
  try {
    await saveFile(own(`labels.${extension}?part=${part}${withText}`), `${FILE_NAMES[part] ?? name}.${extension}`);
  } catch (error) {
    Object.assign(byId("download-error"), { textContent: error.message, hidden: false });
  }
}

document.addEventListener("state", () => {
  const { labelled, taught, skipped, rows, cells } = state.counts;
  for (const [part, total] of Object.entries({ all: rows ?? labelled, teaching: taught, checks: labelled - taught, skipped })) {
    byId(`count-${part}`).textContent = total.toLocaleString("en");
  }
  byId("patient-flags").hidden = !state.patients;
  if (!state.form) return;
  const left = cells.left ? `, and ${count(cells.left, "cell")} ${cells.left === 1 ? "is" : "are"} still empty` : "";
  byId("download-cells").textContent = `People have filled ${count(cells.person, "cell")} and the model ${cells.model.toLocaleString("en")}${left}. A column beside each field says who. Training learns from people’s cells alone.`;
  byId("fields-flag").textContent = `--fields='${state.form.map(({ name, kind }) => `${name}:${kind}`).join(",")}'`;
});
byId("show-downloads").addEventListener("click", () => ask("downloads"));
byId("downloads").addEventListener("close", () => (byId("download-error").hidden = true));
for (const each of document.querySelectorAll("[data-download]")) each.addEventListener("click", () => download(each.dataset.download));
