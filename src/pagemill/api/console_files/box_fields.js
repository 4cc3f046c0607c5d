// The box of a line that is being added, as four numbers.

import { field, h } from "./dom.js";

const SIDES = ["Left", "Top", "Right", "Bottom"];

export function boxFields(page, onChange) {
  const inputs = SIDES.map((_, index) => h("input", { type: "number", min: 0, max: index % 2 ? page.height : page.width }));
  const oninput = () => onChange(inputs.map((input) => Math.max(0, Math.round(input.valueAsNumber || 0))));
  const node = h(
    "div",
    { class: "row box", role: "group", "aria-label": "The new line's box, in pixels", oninput },
    SIDES.map((side, index) => field(side, inputs[index])),
    h("span", { class: "faint" }, "Or drag a box on the scan."),
  );
  return { node, set: (box) => inputs.forEach((input, index) => (input.value = box[index])) };
}
