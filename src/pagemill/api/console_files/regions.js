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
  return h("table", { class: "cells" }, h("tbody", {}, rows));
}
