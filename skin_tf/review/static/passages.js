// Sentences, excerpts and search hits. A passage is { start, end }, in code points, as Python counts.

const [LEAST_CONTEXT, SHARED_CONTEXT] = [200, 600]; // Characters on each side: of one key sentence, and of all.
const segmenter = new Intl.Segmenter(undefined, { granularity: "sentence" });

export const overlaps = (one, other) => one.start < other.end && other.start < one.end;
export const inOrder = (passages) => passages.toSorted((one, other) => one.start - other.start);
const length = (text) => Array.from(text).length;

export class Text {
  #characters;
  #sentences = new Map();

  constructor(text, notes) {
    this.#characters = Array.from(text);
    this.length = this.#characters.length;
    this.parts = notes.length ? notes : [{ start: 0, end: this.length }];
  }

  slice({ start, end }) {
    return this.#characters.slice(start, end).join("");
  }

  partOf(passage) {
    return this.parts.find((part) => overlaps(part, passage));
  }

  // The pieces of a passage that lie within notes, without spaces at their ends.
  trimmed(passage) {
    return this.parts.filter((part) => overlaps(part, passage)).flatMap((part) => {
      let [start, end] = [Math.max(part.start, passage.start), Math.min(part.end, passage.end)];
      while (start < end && !this.#characters[start].trim()) start++;
      while (start < end && !this.#characters[end - 1].trim()) end--;
      return start < end ? [{ start, end }] : [];
    });
  }

  // Every sentence. Those in `known`, such as the model's evidence, keep their own bounds.
  sentences(known = []) {
    let sentences = this.parts.flatMap((part) => this.#sentencesOf(part));
    for (const { start, end } of known) {
      const around = (each) => [{ start: each.start, end: start }, { start: end, end: each.end }].flatMap((rest) => this.trimmed(rest));
      sentences = [...sentences.flatMap((each) => (overlaps(each, { start, end }) ? around(each) : [each])), { start, end }];
    }
    return inOrder(sentences);
  }

  // Each passage with the sentences around it, joined where they meet.
  excerpts(passages, sharing) {
    const excerpts = [];
    const context = Math.max(LEAST_CONTEXT, SHARED_CONTEXT / sharing);
    for (const passage of inOrder(passages)) {
      const part = this.partOf(passage);
      if (!part) continue;
      const near = this.#sentencesOf(part).filter((each) => each.start >= passage.start - context && each.end <= passage.end + context);
      const start = Math.min(passage.start, near[0]?.start ?? Infinity);
      const end = Math.max(passage.end, near.at(-1)?.end ?? 0);
      const last = excerpts.at(-1);
      if (last?.part === part && start <= last.end + 2) last.end = Math.max(last.end, end);
      else excerpts.push({ start, end, part });
    }
    return excerpts;
  }

  // Ignores case, accents, the kind of apostrophe and the kind of space.
  find(words, most) {
    const fold = (character) => character.normalize("NFD")[0].toLowerCase()[0].replace(/[‘’]/, "'");
    const wanted = Array.from(words.normalize().trim(), fold).join("").replace(/[^\p{L}\p{N}\s]/gu, "\\$&").replace(/\s+/g, "\\s+");
    if (!wanted) return [];
    this.folded ??= this.#characters.map(fold).join(""); // One unit for each character, so offsets hold.
    const hits = [];
    for (const { index, 0: found } of this.folded.matchAll(new RegExp(wanted, "g"))) {
      if (hits.push({ start: index, end: index + found.length }) === most) break;
    }
    return hits;
  }

  #sentencesOf(part) {
    if (!this.#sentences.has(part)) {
      // A line that was only wrapped ends no sentence, nor does the stop after a title or a list's number.
      const blank = (found) => " ".repeat(found.length);
      const text = this.slice(part)
        .replace(/(?<=[\p{L}\p{N},])[ \t]*\r?\n(?=[ \t]*\p{Ll})/gu, blank)
        .replace(/(?<=(?:^|[:.]\s+)(?:\d\d?|\p{Lu})|\b\p{Lu}\p{Ll})\.(?= )/gmu, blank);
      const sentences = [];
      let start = part.start;
      for (const { segment } of segmenter.segment(text)) {
        const end = start + length(segment);
        sentences.push(...this.trimmed({ start, end }));
        start = end;
      }
      this.#sentences.set(part, sentences);
    }
    return this.#sentences.get(part);
  }
}
