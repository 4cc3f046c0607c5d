// The piece of the scan that holds one passage, turned so that it reads from left to right.

import { frame } from "./regions.js";
import { rectangle, scan, uprightBox } from "./scan.js";

function rotationOf(page, { line }) {
  if (!line || line.direction === "ttb") return page.rotation;
  const [[x0, y0], [x1, y1]] = line.quad;
  return (360 - 90 * Math.round(Math.atan2(y1 - y0, x1 - x0) / (Math.PI / 2))) % 360;
}

// `word` is one of the passage's words, to be pointed out.
export function crop(page, passage, word) {
  const turned = { ...page, rotation: rotationOf(page, passage) };
  const box = uprightBox(turned, passage.box);
  const margin = Math.max(Math.min(box.width, box.height) / 3, 2);
  const part = { x: box.x - margin, y: box.y - margin, width: box.width + 2 * margin, height: box.height + 2 * margin };
  const shapes = [passage.after && frame(passage.box, { class: "proposed" }), word && rectangle(word.box, "hit")];
  const drawn = scan(turned, "This text on the scan", shapes, part);
  drawn.node.style.setProperty("--aspect", part.width / part.height);
  return drawn;
}
