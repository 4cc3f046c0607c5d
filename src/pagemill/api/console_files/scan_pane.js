// The scan of the page view: its picture, its zoom, and drawing a box on it.

import { pictureUrl } from "./api.js";
import { action, h, keepingFocus, put, reveal } from "./dom.js";
import { boundsOf } from "./passages.js";
import { PASSWORD_ERRORS, passwordOf, withPassword } from "./passwords.js";
import { frame } from "./regions.js";
import { rectangle, scan } from "./scan.js";

const ZOOMS = [0.5, 0.75, 1, 1.5, 2, 3, 4, 6];
const PICTURE_SIDE = 2000;
const ZOOMED_SIDE = 6000;
const LEAST_DRAG = 4;

// These outlast a turn of the page.
export const preferences = { zoom: ZOOMS.indexOf(1), boxes: true };
export const isEnlarged = () => ZOOMS[preferences.zoom] > 1;

// Shows the box of a line to be added. While it has one, dragging on the scan gives another.
function proposal(picture, { width, height }) {
  const layer = picture.firstChild;
  let shape, start, onDrawn;

  function show(box, listener = onDrawn) {
    shape?.remove();
    shape = box && layer.appendChild(frame(box, { class: "proposed" }));
    picture.classList.toggle("drawing", Boolean(box));
    onDrawn = listener;
  }

  function pointOf(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(layer.getScreenCTM().inverse());
    return [Math.min(x, width), Math.min(y, height)].map((value) => Math.max(0, Math.round(value)));
  }

  picture.addEventListener("pointerdown", (event) => {
    if (!shape) return;
    event.preventDefault();
    picture.setPointerCapture(event.pointerId);
    start = pointOf(event);
  });
  picture.addEventListener("pointermove", (event) => {
    if (!start || !picture.hasPointerCapture(event.pointerId)) return;
    const box = boundsOf([start, pointOf(event)]);
    if (Math.min(box[2] - box[0], box[3] - box[1]) >= LEAST_DRAG) onDrawn(box);
  });
  return show;
}

export function scanPane({ document: file, page, marked }, outlines, signal) {
  const label = `Scan of page ${page.number}`;
  const shapes = [outlines, marked.map((box) => rectangle(box, "hit"))];
  // A page without a result has no size yet, and nothing to draw on it.
  const drawn = page.result?.width ? scan(page.result, label, shapes) : null;
  const picture = drawn?.node ?? h("img", { class: "scan", alt: label });
  const trouble = h("p", { class: "problems" });
  const node = h("section", { class: "pane table", "aria-label": "Scan", tabindex: 0 }, trouble, picture);
  let side = 0;
  let url, borrower;

  async function load(password) {
    const wanted = side;
    const loaded = await pictureUrl(file.id, page.number, wanted, signal, password);
    if (side !== wanted) return;
    url = loaded;
    (drawn?.image ?? picture).setAttribute(drawn ? "href" : "src", url);
    borrower?.setAttribute("href", url);
    keepingFocus(() => put(trouble), node);
  }

  async function need(wanted) {
    if (wanted <= side) return;
    side = wanted;
    try {
      await load(passwordOf(file.job_id));
    } catch (error) {
      const isLocked = PASSWORD_ERRORS.includes(error.code);
      const unlock = isLocked && action("Enter the password", () => withPassword(file.job_id, load));
      put(trouble, `The scan cannot be shown. ${error.message} `, unlock);
    }
  }

  function refresh() {
    picture.style.width = `${100 * ZOOMS[preferences.zoom]}%`;
    picture.classList.toggle("bare", !preferences.boxes);
    need(isEnlarged() ? ZOOMED_SIDE : PICTURE_SIDE);
  }

  // The selected line, or else the first hit.
  const anchor = () => picture.querySelector(".lit") ?? picture.querySelector(".hit");
  const showAnchor = () => anchor() && reveal(anchor(), true);

  function zoomBy(steps) {
    const middle = (node.scrollTop + node.clientHeight / 2) / node.scrollHeight;
    const centre = (node.scrollLeft + node.clientWidth / 2) / node.scrollWidth;
    preferences.zoom = Math.max(0, Math.min(preferences.zoom + steps, ZOOMS.length - 1));
    refresh();
    node.scrollTo(centre * node.scrollWidth - node.clientWidth / 2, middle * node.scrollHeight - node.clientHeight / 2);
    showAnchor();
    // In a small window the scan may begin below the fold.
    anchor()?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  // Gives the picture to another <image> too, at full resolution.
  function lend(image) {
    borrower = image;
    if (url) image.setAttribute("href", url);
    if (Math.max(page.result.width, page.result.height) > PICTURE_SIDE) need(ZOOMED_SIDE);
  }

  // The browser's own zoom and the editor change the pane's size. So does its first appearance.
  const watcher = new ResizeObserver(showAnchor);
  for (const watched of [node, trouble]) watcher.observe(watched);
  signal.addEventListener("abort", () => watcher.disconnect());
  refresh();
  return { node, refresh, zoomBy, lend, propose: drawn ? proposal(picture, page.result) : () => {} };
}
