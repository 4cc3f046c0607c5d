// A scan with shapes over it, as one SVG in the page's own pixels, turned so that its text is upright.

import { svg } from "./dom.js";

// Where a point of the page lies once the page has been turned clockwise.
function turned({ width, height, rotation }, x, y) {
  return { 90: [height - y, x], 180: [width - x, height - y], 270: [y, width - x] }[rotation] ?? [x, y];
}

export function uprightBox(page, [left, top, right, bottom]) {
  const [x0, y0] = turned(page, left, top);
  const [x1, y1] = turned(page, right, bottom);
  return { x: Math.min(x0, x1), y: Math.min(y0, y1), width: Math.abs(x1 - x0), height: Math.abs(y1 - y0) };
}

export const uprightPage = (page) => uprightBox(page, [0, 0, page.width, page.height]);

export function rectangle([left, top, right, bottom], style) {
  const margin = Math.min(right - left, bottom - top) / 7;
  const size = { width: right - left + 2 * margin, height: bottom - top + 2 * margin };
  return svg("rect", { class: style, x: left - margin, y: top - margin, rx: margin, ...size });
}

// `part` is the piece of the upright page to show. `image` takes the picture's address as its `href`.
export function scan(page, label, shapes, part = uprightPage(page)) {
  const size = { width: page.width, height: page.height };
  const image = svg("image", { ...size, preserveAspectRatio: "none" });
  const transform = `translate(${turned(page, 0, 0)}) rotate(${page.rotation})`;
  const viewBox = [part.x, part.y, part.width, part.height].join(" ");
  const layers = svg("g", { transform }, svg("rect", { class: "paper", ...size }), image, shapes);
  return { node: svg("svg", { class: "scan", viewBox, role: "img", "aria-label": label }, layers), image };
}
