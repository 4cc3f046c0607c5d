// A page's regions: their names, their outlines on the scan, and a table's grid.

import { h, svg } from "./dom.js";

const KINDS = {
  heading: "Heading",
  list_item: "List item",
  table: "Table",
  figure: "Figure",
  caption: "Caption",
  footnote: "Footnote",
  formula: "Formula",
  marginal: "Marginal note",
  page_header: "Running head",
  page_footer: "Running foot",
  page_number: "Page number",
};

const RIGHT_TO_LEFT = /[\u0590-\u08ff]/;

// A paragraph has none.
export const regionName = ({ kind, level }) => KINDS[kind] && [KINDS[kind], level].filter((part) => part).join(" ");

export const frame = ([left, top, right, bottom], attributes) =>
  svg("rect", { x: left, y: top, width: right - left, height: bottom - top, ...attributes });

export const regionOutline = (region) => frame(region.box, { class: "region", "data-kind": region.kind });

// `elementOf(cell, tag, attributes)` makes each cell's element.
export function grid({ cells }, elementOf) {
  const rows = Array.from({ length: Math.max(...cells.map((cell) => cell.row + cell.row_span)) }, () => h("tr"));
  for (const cell of cells) {
    rows[cell.row].append(elementOf(cell, cell.header ? "th" : "td", { rowspan: cell.row_span, colspan: cell.column_span }));
  }
  // On a page that is read from the right, the first column is the rightmost.
  const last = cells.reduce((one, other) => (other.column > one.column ? other : one));
  const isLeftwards = cells[0].box[0] > last.box[0] && cells.some((cell) => RIGHT_TO_LEFT.test(cell.text));
  return h("table", { class: "cells", dir: isLeftwards ? "rtl" : "ltr" }, h("tbody", {}, rows));
}
