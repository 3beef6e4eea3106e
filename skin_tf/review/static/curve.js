// The learning curve, as SVG of the size of its box.

import { cases, count, number, percent, state } from "./shell.js";

export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const share = (score) => score.value;

// points: [{ trained_on, value, cases, low, high }]. runScore is that of the run's own model, if there is one.
export function drawCurve(box, points, runScore) {
  const { clientWidth: width, clientHeight: height } = box;
  const em = parseFloat(getComputedStyle(box).fontSize);
  const [left, right, top, bottom] = [3.2 * em, width - 1.5 * em, em, height - 3 * em];
  const most = Math.max(10, ...points.map((point) => point.trained_on));
  const power = 10 ** Math.floor(Math.log10(most / 6));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => most / each <= 6);
  const end = Math.ceil(most / step) * step;
  const x = (labels) => left + em + (labels / end) * (right - left - em);
  const y = (value) => bottom - value * (bottom - top);
  const path = (each, value) => each.map((point) => `${x(point.trained_on)},${y(value(point))}`).join(" ");
  const said = (point) => `After ${cases(point.trained_on)}: ${percent(point.value)} (${percent(point.low)} to ${percent(point.high)}) in ${count(point.cases, state.form ? "cell" : "spot check")}`;

  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": points.map(said).join(". ") || "No points yet" });
  for (const value of [0, 0.25, 0.5, 0.75, 1]) {
    svg.append(
      shape("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - em / 2, y: y(value) + em / 3, "text-anchor": "end" }, percent(value)),
    );
  }
  for (let labels = 0; labels <= end; labels += step) {
    svg.append(shape("text", { x: x(labels), y: bottom + 1.3 * em, "text-anchor": "middle" }, number(labels)));
  }
  svg.append(
    shape("text", { x: (left + right) / 2, y: height - em / 3, "text-anchor": "middle" }, `${state.patients ? "Patients" : "Documents"} taught in this review`),
    shape("polygon", { class: "band", points: `${path(points, (point) => point.high)} ${path(points.toReversed(), (point) => point.low)}` }),
    shape("polyline", { class: "line", points: path(points, share) }),
  );
  if (runScore) {
    const level = y(share(runScore));
    svg.append(
      shape("line", { class: "reference", x1: left, x2: right, y1: level, y2: level }),
      shape("text", { x: right, y: bottom - em / 2, "text-anchor": "end" }, `Dashed: the run folder’s model, ${percent(share(runScore))}`),
    );
  }
  for (const point of points) {
    const at = x(point.trained_on);
    svg.append(
      shape("line", { class: "interval", x1: at, x2: at, y1: y(point.low), y2: y(point.high) }),
      shape("circle", { cx: at, cy: y(share(point)), r: em / 3 }, shape("title", {}, said(point))),
    );
  }
  box.replaceChildren(svg);
}
