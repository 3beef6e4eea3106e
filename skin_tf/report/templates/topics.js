// What there is to look at in a case: a form's cells, a multi-label model's labels, or the one answer.
// A topic is { name, answer, badges, facts, marks, noMarks, field, labels, isMinor }.
// `marks` are its own passages and no other's, and `labels` are those whose probabilities it shows.
"use strict";

const ROLES = { conflict: "Conflict", miss: "Nearest miss" };

function topicsOf(row, detail, focus) {
  if (isForm) return fields.map((_, number) => cellTopic(row, detail, number));
  return isMultiLabel ? labelTopics(row, detail, focus) : [answerTopic(row, detail, focus)];
}

function answerTopic(row, { marks }, focus) {
  const [[field], [cell]] = [fields, row.cells];
  const wanted = [...(cell.missed ?? []), ...focus.labels].map((label) => field.names[label]);
  return {
    marks: marks.filter((mark) => mark.role !== "miss" || wanted.includes(mark.label)),
    noMarks: `The model points to no passage for this ${unit}.`,
    facts: [],
    field: 0,
    labels: [...field.names.keys()],
  };
}

// The label that the filters ask about comes first, and else the least sure.
function labelTopics(row, { marks, cells: [{ probabilities }] }, focus) {
  const [[field], [cell]] = [fields, row.cells];
  const conflict = field.names.indexOf(marks.find((mark) => mark.role === "conflict")?.label);
  const leading = [...focus.labels, ...focus.mistakes, cell.doubt, conflict].filter((label) => label >= 0);
  const notable = [...leading, ...(cell.missed ?? []), ...(cell.added ?? []), ...cell.predicted];
  const likeliest = [...probabilities.keys()].sort((a, b) => probabilities[b] - probabilities[a]);
  return [...new Set([...notable, ...likeliest])].map((label) => {
    const [name, isGiven] = [field.names[label], cell.predicted.includes(label)];
    const flags = [
      [cell.missed?.includes(label), "bad", "✕ Missed"],
      [cell.added?.includes(label), "bad", "✕ Added"],
      [cell.unknown?.includes(label), "", "Truth unknown"],
      [label === conflict, "caution", "Conflict"],
      [label === cell.doubt, "caution", "Most in doubt"],
    ];
    const threshold = field.thresholds ? `; a yes needs ${percent(field.thresholds[label])}` : "";
    return {
      name,
      answer: isGiven ? "Yes" : "No",
      badges: flags.filter(([applies]) => applies).map(([, style, words]) => badge(style, words)),
      facts: [["Probability", `${percent(probabilities[label])}${threshold}`]],
      marks: marks.filter((mark) => ("label" in mark ? mark.label === name : isGiven)),
      noMarks: isGiven ? "The model points to no passage for this label." : "No passage comes near this label.",
      field: 0,
      labels: [],
      isMinor: !notable.includes(label),
    };
  });
}

function cellTopic(row, detail, number) {
  const [field, cell] = [fields[number], row.cells[number]];
  const why = whyReviewed(row, detail, number);
  const others = detail.cells[number].alternatives.slice(0, 3).map(([value, chance]) => `${value} (${percent(chance)})`);
  const recorded = cell.truth && (cell.trueValue ?? labelList(field, cell.truth));
  return {
    name: field.name,
    answer: answerOf(field, cell),
    badges: [cell.wrong ? badge("bad", "✕ Wrong") : "", cell.decision === "review" ? badge("caution", "Review") : ""],
    facts: [
      ["Confidence", percent(cell.confidence)],
      ...(others.length ? [["Next likeliest", others.join(", ")]] : []),
      ...(rowsHaveTruth ? [["True value", recorded ? `${recorded}${cell.wrong ? "" : " ✓"}` : "Not recorded"]] : []),
      ...(cell.decision ? [["Decision", why ? `Needs review. ${why}` : "Coded alone"]] : []),
    ],
    marks: detail.marks.filter((mark) => mark.field === number),
    noMarks: "The model points to no passage for this cell.",
    field: number,
    labels: hasClasses(field) ? [...field.names.keys()] : [],
  };
}

const rowsHaveTruth = rows.some((row) => row.cells.some((cell) => cell.truth));

function whyReviewed(row, detail, number) {
  const [field, cell, { probabilities, conflict, unsupported, outOfScope }] = [fields[number], row.cells[number], detail.cells[number]];
  if (cell.decision !== "review") return "";
  if (field.cut === null) return "No cut is in force.";
  if (cell.confidence < field.cut) return `Its confidence is under the cut of ${exactly(field.cut)}.`;
  if (row.unfamiliar) return `The ${unit} is unfamiliar.`;
  if (conflict) return `It conflicts with ${isForm ? "another cell or " : ""}a passage.`;
  if (outOfScope) return `In training, this field was left blank for such ${unit}s.`;
  if (unsupported) return "No passage supports it.";
  const mayBeTrue = (ceiling, label) => ceiling !== null && !cell.predicted.includes(label) && probabilities[label] >= ceiling;
  const labels = field.ceilings.flatMap((ceiling, label) => (mayBeTrue(ceiling, label) ? [label] : []));
  return labels.length ? `It leaves out ${labelList(field, labels)}, which may be true.` : "The promise does not cover it.";
}
