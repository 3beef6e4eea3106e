// The dialog that gives the decisions as files.

import { ask, byId, request, state } from "./shell.js";

const FILE_NAMES = { checks: "spot-checks", skipped: "skipped" };

async function download(extension) {
  const part = byId("downloads").querySelector("form").elements.part.value;
  byId("download-error").hidden = true;
  try {
    const file = await (await request(`labels.${extension}?part=${part}`)).blob();
    const link = Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: `${FILE_NAMES[part] ?? "labels"}.${extension}` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } catch (error) {
    Object.assign(byId("download-error"), { textContent: error.message, hidden: false });
  }
}

document.addEventListener("state", () => {
  const { labelled, taught, skipped } = state.counts;
  for (const [part, total] of Object.entries({ all: labelled, teaching: taught, checks: labelled - taught, skipped })) {
    byId(`count-${part}`).textContent = total.toLocaleString("en");
  }
  byId("patient-flags").hidden = !state.patients;
});
byId("show-downloads").addEventListener("click", () => ask("downloads"));
byId("downloads").addEventListener("close", () => (byId("download-error").hidden = true));
for (const each of document.querySelectorAll("[data-download]")) each.addEventListener("click", () => download(each.dataset.download));
