// A page's text, tied line by line to the boxes on its scan.

import { h, svg } from "./dom.js";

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

// Gives the text's element, and an outline for each line to be laid over the scan.
export function transcript(lines, markedBoxes) {
  const marked = new Set(markedBoxes.map((box) => box.join()));
  const outlines = lines.map((line) => svg("polygon", { class: "line", points: line.quad.join(" ") }));
  const rows = lines.map((line, index) => {
    const opens = index > 0 && line.paragraph !== lines[index - 1].paragraph;
    return h("li", { class: opens && "opens", tabindex: index ? -1 : 0, dir: "auto" }, wordsOf(line, marked));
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
  return { node: h("ol", { class: "transcript" }, rows), outlines };
}
