// Finds words whatever their case, accents or kind of quotation mark.
"use strict";

const fold = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{M}\u00ad]/gu, "")
    .replace(/[‘’ʼ`]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[‐-―−]/g, "-")
    .replaceAll("ς", "σ");

// A document must hold every word and every "quoted phrase", anywhere.
function searchTerms(query) {
  return [...fold(query).matchAll(/"([^"]*)"?|[^\s"]+/g)]
    .map(([word, phrase]) => (phrase ?? word).trim())
    .filter(Boolean)
    .map((term) => new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "g"));
}

const holdsAll = (folded, terms) => terms.every((term) => folded.search(term) >= 0);
const holdsAny = (folded, terms) => terms.some((term) => folded.search(term) >= 0);

// Where the terms are in `text`, as [start, end] in code points, in order.
function findHits(text, terms, most) {
  if (!terms.length) return [];
  const origins = []; // For each UTF-16 unit of the folded text, the code point that it came from.
  const known = new Map();
  const pieces = Array.from(text, (character, offset) => {
    if (!known.has(character)) known.set(character, fold(character));
    const piece = known.get(character);
    for (let unit = 0; unit < piece.length; unit++) origins.push(offset);
    return piece;
  });
  const folded = pieces.join("");
  // An accent that folding dropped belongs to the letter before it.
  const end = (unit) => Math.max(origins[unit - 1] + 1, origins[unit] ?? pieces.length);
  return terms
    .flatMap((term) => Array.from(folded.matchAll(term), (hit) => [origins[hit.index], end(hit.index + hit[0].length)]))
    .sort((a, b) => a[0] - b[0])
    .slice(0, most);
}

// Filters a few milliseconds at a time, so that typing never waits. Returns null if `isStale` comes true.
async function filterInSlices(items, keep, isStale, onProgress) {
  const kept = [];
  let pause = performance.now() + 15;
  for (const [done, item] of items.entries()) {
    if (keep(item)) kept.push(item);
    if (performance.now() < pause) continue;
    onProgress(done / items.length);
    await new Promise((resume) => setTimeout(resume));
    if (isStale()) return null;
    pause = performance.now() + 15;
  }
  return kept;
}
