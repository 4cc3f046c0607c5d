// The page view's keys, for looking up.

import { h } from "./dom.js";

const READING = [
  ["← →", "Previous and next page"],
  ["↑ ↓ Home End", "Move through the text"],
  ["+ -", "Zoom"],
  ["b", "Show or hide the boxes"],
  ["h", "History"],
];
const CORRECTING = [
  ["Enter e", "Correct the line or cell"],
  ["n N", "Next and previous doubtful word"],
  ["a A", "Add a line below or above"],
  ["Delete", "Delete the line, or empty the cell"],
  ["Alt+↑ Alt+↓", "Move the line"],
  ["u", "Undo"],
  ["c", "Mark the page as checked"],
  ["Enter ↓ ↑", "In the editor: save, and go to the next or previous line"],
  ["Ctrl+Enter", "In the editor: save, and go to the next doubtful word"],
  ["Shift+Enter", "In the editor: save, and add a line"],
  ["Escape", "In the editor: discard the typing, and close it"],
];

export function keyHelp(mayWrite) {
  const row = ([keys, does]) => [h("dt", {}, keys.split(" ").map((key) => [h("kbd", {}, key), " "])), h("dd", {}, does)];
  const rows = [...READING, ...(mayWrite ? CORRECTING : [])].map(row);
  return h("details", {}, h("summary", {}, "Keys"), h("dl", { class: "keys" }, rows));
}
