// A page's passages: the lines and table cells that are shown and corrected one at a time, in reading order.

const DOUBTFUL = 0.8;

export const isDoubtful = (word) => word.confidence < DOUBTFUL;

export function boundsOf(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

// Each word with its `start` and `end` in the text.
function located(text, words) {
  let end = 0;
  return words.flatMap((word) => {
    const start = text.indexOf(word.text, end);
    if (start < 0) return [];
    end = start + word.text.length;
    return [{ ...word, start, end }];
  });
}

const linePassage = (line, region) => ({
  key: line.id,
  region,
  line,
  text: line.text,
  words: located(line.text, line.words),
  box: boundsOf(line.quad),
  direction: line.direction,
});

// A table's place among the regions may change, but its cells' boxes do not.
function cellPassage(cell, region, lines) {
  const words = cell.words.flatMap(([id, start, end]) => lines.get(id).words.slice(start, end));
  const direction = lines.get(cell.words[0]?.[0])?.direction;
  return { key: `cell ${cell.box}`, region, cell, text: cell.text, words: located(cell.text, words), box: cell.box, direction };
}

// `region` is an index into the page's regions. One without lines, such as a figure, is a passage with no text.
export function passagesOf({ lines = [], regions = [] }) {
  const byId = new Map(lines.map((line) => [line.id, line]));
  return regions.flatMap(({ cells, lines: ids, box }, region) => {
    if (cells) return cells.map((cell) => cellPassage(cell, region, byId));
    if (!ids.length) return [{ key: `region ${box}`, region, text: "", words: [], box }];
    return ids.map((id) => linePassage(byId.get(id), region));
  });
}

export const isEditable = (passage) => Boolean(passage.line ?? passage.cell);

// The attributes of any element that holds a passage's text.
export const textAttributes = ({ direction }) => ({ dir: direction === "rtl" ? "rtl" : "auto" });

// The first doubtful word beyond an offset in a passage, going forwards (1) or backwards (-1) and round the page.
export function nextDoubt(passages, index, offset, step) {
  const doubts = passages.flatMap((passage, at) => passage.words.filter(isDoubtful).map((word) => ({ passage, word, at })));
  if (step < 0) doubts.reverse();
  return doubts.find(({ at, word }) => step * (at - index || word.start - offset) > 0) ?? doubts[0];
}
