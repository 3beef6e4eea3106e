// What the screens for labels and for fields share: saving, a refusal, and discarding a draft.

import { adoptCodebook, byId, draftsSent, keepDraft, refreshState } from "./shell.js";

// `name` is the form's id, and `draftPath` is where its unsaved changes go.
export function connectEditor(name, draftPath, { open, changed, submit }) {
  async function reopen() {
    await draftsSent();
    await refreshState();
    adoptCodebook();
    await open();
  }

  byId(`discard-${name}`).addEventListener("click", () => { keepDraft(draftPath, null); reopen(); });
  byId(name).addEventListener("input", changed);
  byId(name).addEventListener("submit", async (event) => {
    event.preventDefault();
    try {
      await submit();
    } catch (error) {
      if (error.status === 409) await reopen();
      Object.assign(byId(`${name}-error`), { textContent: error.message, hidden: false });
    }
  });
}
