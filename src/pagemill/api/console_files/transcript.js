// A page's text and tables, tied line by line and cell by cell to the boxes on its scan.

import { h, hasModifier, put, reveal, svg } from "./dom.js";
import { isDoubtful, textAttributes } from "./passages.js";
import { frame, grid, regionName, regionOutline } from "./regions.js";

function wordsOf({ text, words }, marked) {
  const parts = words.map((word, index) => {
    const attributes = isDoubtful(word) ? { class: "unsure", title: `${Math.round(100 * word.confidence)} % sure` } : {};
    const isHit = marked.has(word.box.join());
    const shown = isHit || isDoubtful(word) ? h(isHit ? "mark" : "span", attributes, word.text) : word.text;
    return [text.slice(words[index - 1]?.end ?? 0, word.start), shown];
  });
  return [parts, text.slice(words.at(-1)?.end ?? 0)];
}

const outlineOf = ({ line, cell, box }) =>
  line ? svg("polygon", { class: "line", points: line.quad.join(" ") }) : frame(box, { class: cell ? "line cell" : "line" });

// `node` is the text, and `layer` has the outlines to be laid over the scan. The text is one stop for Tab.
export function transcript(markedBoxes) {
  const marked = new Set(markedBoxes.map((box) => box.join()));
  const node = h("ol", { class: "transcript", tabindex: -1 });
  const layer = svg("g");
  // Each passage has an element in the text, and an outline, at the same index.
  let [passages, rows, outlines, lit] = [[], [], [], []];
  let selected = 0;
  let isSelected = false;
  let choose;

  function light(index) {
    for (const element of lit) element.classList.remove("lit");
    lit = rows[index] ? [rows[index], outlines[index]] : [];
    for (const element of lit) element.classList.add("lit");
  }

  function select(index) {
    if (!rows[index]) return;
    rows[selected].tabIndex = -1;
    rows[index].tabIndex = 0;
    isSelected = true;
    light((selected = index));
    for (const element of lit) reveal(element);
  }

  function tie(row, index) {
    const passage = passages[index];
    for (const element of [row, outlines[index]]) {
      element.addEventListener("pointerenter", () => light(index));
      element.addEventListener("pointerleave", () => light(isSelected ? selected : null));
      element.addEventListener("click", (event) => {
        row.focus();
        choose?.(passage, event.detail > 1);
      });
    }
    row.addEventListener("focus", () => select(index));
    row.addEventListener("keydown", (event) => {
      const target = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: rows.length - 1 }[event.key];
      if (target === undefined || hasModifier(event)) return;
      event.preventDefault();
      rows[target]?.focus();
    });
  }

  function itemsOf(region, own) {
    const element = (passage, tag, attributes) => {
      rows.push(h(tag, { ...attributes, ...textAttributes(passage), tabindex: -1 }, wordsOf(passage, marked)));
      return rows.at(-1);
    };
    if (!region.cells) return own.map((passage) => element(passage, "li", { "aria-label": !passage.line && regionName(region) }));
    return [h("li", { class: "grid" }, grid(region, (cell, ...rest) => element(own[region.cells.indexOf(cell)], ...rest)))];
  }

  const indexOf = (passage) => passages.findIndex(({ key }) => key === passage?.key);

  // Shows a page, or another revision of it. The selection and the focus stay where they were.
  function render({ regions }, now) {
    const [before, hadFocus] = [passages[selected], node.contains(document.activeElement)];
    [passages, rows, outlines] = [now, [], now.map(outlineOf)];
    const byRegion = Map.groupBy(passages, (passage) => passage.region);
    const items = regions.map((region, index) => {
      const own = itemsOf(region, byRegion.get(index));
      for (const item of own) item.dataset.kind = region.kind;
      own[0].classList.toggle("opens", index > 0);
      if (regionName(region)) own[0].dataset.name = regionName(region);
      return own;
    });
    rows.forEach(tie);
    put(node, items);
    put(layer, regions.map(regionOutline), outlines);
    selected = Math.max(0, indexOf(before) < 0 ? Math.min(selected, rows.length - 1) : indexOf(before));
    if (rows.length) rows[selected].tabIndex = 0;
    light(isSelected ? selected : null);
    if (hadFocus) (rows[selected] ?? node).focus();
  }

  return {
    node,
    layer,
    render,
    current: () => passages[selected],
    select: (passage) => select(indexOf(passage)),
    focus: (passage) => (rows[indexOf(passage)] ?? node).focus(),
    onChoose: (listener) => (choose = listener),
  };
}
