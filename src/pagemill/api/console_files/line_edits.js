// The edits that the API takes, made from passages.

import { boundsOf } from "./passages.js";

// Lines that are further apart than this many of their heights have room for one between them.
const MAX_PITCH = 1.5;

// A passage that is still to be added has a `box`, and `after`: the ids of the lines before it.
export function textEdit(page, { line, cell, region, box, after }, text) {
  if (cell) return { op: "cell", region, row: cell.row, column: cell.column, text };
  if (line) return { op: "replace", line: line.id, text };
  const present = new Set(page.lines.map(({ id }) => id));
  return { op: "add", text, box, after: after.findLast((id) => present.has(id)) ?? null };
}

// The ids of the lines before a passage, or up to its end. A cell stands for its whole table.
export function linesUpTo(page, { line, region }, isIncluded) {
  const before = page.regions.slice(0, region).flatMap(({ lines }) => lines);
  const own = page.regions[region].lines;
  const end = line ? own.indexOf(line.id) + isIncluded : isIncluded * own.length;
  return [...before, ...own.slice(0, end)];
}

// One place earlier (-1) or later (1) in the reading order, passing a table as a whole. Null at the page's ends.
export function moveEdit(page, line, step) {
  const units = page.regions.flatMap(({ cells, lines }) => (cells && lines.length ? [lines.at(-1)] : lines));
  const target = units.indexOf(line.id) + step;
  if (target < 0 || target >= units.length) return null;
  return { op: "move", line: line.id, after: units[step < 0 ? target - 1 : target] ?? null };
}

// Where a missed line is likely to be: one line further on (1) or back (-1), or in the middle of an empty page.
function proposedBox({ width, height, lines }, beside, step) {
  if (!beside) return [0.1 * width, 0.47 * height, 0.9 * width, 0.53 * height].map(Math.round);
  const [left, top, right, bottom] = beside.box;
  const quad = beside.line?.quad ?? [[left, top], [right, top], [right, bottom], [left, bottom]];
  const down = [0, 1].map((axis) => quad[3][axis] - quad[0][axis]);
  // How far on the other lines of its paragraph begin, in heights of this one.
  const offsets = lines
    .filter((line) => line !== beside.line && line.paragraph === beside.line?.paragraph)
    .map(({ quad: [[x, y]] }) => Math.abs((x - quad[0][0]) * down[0] + (y - quad[0][1]) * down[1]) / Math.hypot(...down) ** 2);
  const pitch = offsets.length ? Math.min(Math.max(Math.min(...offsets), 1), MAX_PITCH) : 1;
  const shift = down.map((distance) => Math.round(step * pitch * distance));
  const box = boundsOf(quad.map(([x, y]) => [x + shift[0], y + shift[1]]));
  const isOnPage = box[0] >= 0 && box[1] >= 0 && box[2] <= width && box[3] <= height;
  return isOnPage ? box : beside.box;
}

export const newPassage = (page, beside, step) => ({
  key: "new",
  text: "",
  words: [],
  box: proposedBox(page, beside, step),
  after: beside ? linesUpTo(page, beside, step > 0) : [],
  direction: beside?.direction,
});
