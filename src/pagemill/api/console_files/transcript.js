// A page's text and tables, tied line by line and cell by cell to the boxes on its scan.

import { h, svg } from "./dom.js";
import { frame, grid, regionName, regionOutline } from "./regions.js";

const UNSURE = 0.8;

function wordsOf(line, marked) {
  const parts = [];
  let end = 0;
  for (const word of line.words) {
    const start = line.text.indexOf(word.text, end);
    if (start < 0) continue;
    const unsure = word.confidence < UNSURE;
    const attributes = { class: unsure && "unsure", title: unsure && `${Math.round(100 * word.confidence)} % sure` };
    const isHit = marked.has(word.box.join());
    parts.push(line.text.slice(end, start), isHit || unsure ? h(isHit ? "mark" : "span", attributes, word.text) : word.text);
    end = start + word.text.length;
  }
  return [parts, line.text.slice(end)];
}

// Gives the text's element, and outlines for the regions, lines and cells to be laid over the scan.
export function transcript({ lines = [], regions = [] }, markedBoxes) {
  const marked = new Set(markedBoxes.map((box) => box.join()));
  const byId = new Map(lines.map((line) => [line.id, line]));
  // Each line or cell has an element in the text, and an outline at the same index.
  const rows = [];
  const outlines = [];

  function tied(tag, attributes, content, outline) {
    outlines.push(outline);
    rows.push(h(tag, { ...attributes, tabindex: rows.length ? -1 : 0, dir: "auto" }, content));
    return rows.at(-1);
  }

  function cellElement(cell, tag, attributes) {
    const words = cell.words.flatMap(([id, start, end]) => byId.get(id).words.slice(start, end));
    return tied(tag, attributes, wordsOf({ text: cell.text, words }, marked), frame(cell.box, { class: "line cell" }));
  }

  function itemsOf(region) {
    if (region.cells) return [h("li", { class: "grid" }, grid(region, cellElement))];
    if (!region.lines.length) return [tied("li", { "aria-label": regionName(region) }, [], frame(region.box, { class: "line" }))];
    const own = region.lines.map((id) => byId.get(id));
    return own.map((line) => tied("li", {}, wordsOf(line, marked), svg("polygon", { class: "line", points: line.quad.join(" ") })));
  }

  const items = regions.map((region, index) => {
    const own = itemsOf(region);
    for (const item of own) item.dataset.kind = region.kind;
    own[0].classList.toggle("opens", index > 0);
    if (regionName(region)) own[0].dataset.name = regionName(region);
    return own;
  });

  let lit = [];
  function light(index) {
    for (const element of lit) element.classList.remove("lit");
    lit = index === null ? [] : [rows[index], outlines[index]];
    for (const element of lit) element.classList.add("lit");
  }

  // The text is one stop for Tab, and the arrow keys move within it.
  let stop = 0;
  rows.forEach((row, index) => {
    for (const element of [row, outlines[index]]) {
      element.addEventListener("pointerenter", () => light(index));
      element.addEventListener("pointerleave", () => light(rows[stop] === document.activeElement ? stop : null));
    }
    outlines[index].addEventListener("click", () => row.focus());
    row.addEventListener("focus", () => {
      rows[stop].tabIndex = -1;
      row.tabIndex = 0;
      light((stop = index));
      outlines[index].scrollIntoView({ block: "nearest", inline: "nearest" });
    });
    row.addEventListener("keydown", (event) => {
      const target = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: rows.length - 1 }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      rows[target]?.focus();
    });
  });
  return { node: h("ol", { class: "transcript" }, items), outlines: [regions.map(regionOutline), outlines] };
}
