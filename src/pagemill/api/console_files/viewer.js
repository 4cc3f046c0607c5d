// One page: the scan with its boxes beside the text.

import { download, get, pictureUrl, query } from "./api.js";
import { action, h, hasModifier, isTyping, put, report } from "./dom.js";
import { rectangle, scan } from "./scan.js";
import { transcript } from "./transcript.js";
import { PER_PAGE } from "./formats.js";
import { FLAGS, count, formatChoice, jobLink, pageLink, searchLink } from "./words.js";

const ZOOMS = [0.5, 0.75, 1, 1.5, 2, 3, 4, 6];
const PICTURE_SIDE = 2000;
const ZOOMED_SIDE = 6000;

// These outlast a turn of the page.
const preferences = { zoom: ZOOMS.indexOf(1), boxes: true };

function notes({ state, error, result }) {
  if (state === "failed") return [`This page could not be read: ${error}`];
  if (!result) return [state === "cancelled" ? "The job was cancelled before this page." : "This page is not yet read."];
  const flags = result.flags.map((flag) => `${FLAGS[flag] ?? flag}.`);
  return result.lines.length ? flags : [...flags, result.status === "blank" ? "This page is blank." : "No text was found."];
}

function provenance({ status, engine, lines, dpi, rotation }) {
  return [
    status === "native" ? "Text taken from the PDF" : `Read with the ${engine.profile} profile on ${engine.provider}`,
    count(lines.length, "line"),
    dpi && `${Math.round(dpi)} dpi`,
    rotation && `shown turned by ${rotation}°`,
  ]
    .filter((part) => part)
    .join(" · ");
}

function scanPane({ document: file, page, marked }, outlines, signal) {
  const label = `Scan of page ${page.number}`;
  const shapes = [outlines, marked.map((box) => rectangle(box, "hit"))];
  // A page without a result has no size yet, and nothing to draw on it.
  const drawn = page.result?.width ? scan(page.result, label, shapes) : null;
  const picture = drawn?.node ?? h("img", { class: "scan", alt: label });
  const trouble = h("p", { class: "problems" });
  const node = h("section", { class: "pane table", "aria-label": "Scan", tabindex: 0 }, trouble, picture);
  let side = 0;

  async function refresh() {
    const zoom = ZOOMS[preferences.zoom];
    picture.style.width = `${100 * zoom}%`;
    picture.classList.toggle("bare", !preferences.boxes);
    const wanted = zoom > 1 ? ZOOMED_SIDE : PICTURE_SIDE;
    if (wanted <= side) return;
    side = wanted;
    try {
      const url = await pictureUrl(file.id, page.number, wanted, signal);
      if (side === wanted) (drawn?.image ?? picture).setAttribute(drawn ? "href" : "src", url);
    } catch (error) {
      put(trouble, `The scan cannot be shown. ${error.message}`);
    }
  }

  function zoomBy(steps) {
    const middle = (node.scrollTop + node.clientHeight / 2) / node.scrollHeight;
    const centre = (node.scrollLeft + node.clientWidth / 2) / node.scrollWidth;
    preferences.zoom = Math.max(0, Math.min(preferences.zoom + steps, ZOOMS.length - 1));
    refresh();
    node.scrollTo(centre * node.scrollWidth - node.clientWidth / 2, middle * node.scrollHeight - node.clientHeight / 2);
  }

  refresh();
  return { node, refresh, zoomBy };
}

function pager({ number, previous, next, last }, turnTo) {
  const onchange = (event) => event.target.reportValidity() && turnTo(event.target.valueAsNumber);
  const input = h("input", { id: "page", type: "number", min: 1, max: last, value: number, "aria-label": "Page", onchange });
  const step = (id, label, sign, target) =>
    h("button", { id, "aria-label": label, "aria-disabled": !target && "true", onclick: () => turnTo(target) }, sign);
  return h(
    "div",
    { class: "row" },
    step("previous", "Previous page", "←", previous),
    input,
    h("span", { class: "faint" }, `of ${last}`),
    step("next", "Next page", "→", next),
  );
}

function downloads(file, number) {
  const format = formatChoice();
  const fetchIt = () => {
    const page = PER_PAGE.includes(format.value) && number;
    return download(`documents/${file.id}/result${query({ format: format.value, page })}`);
  };
  return h("div", { class: "row" }, format, action("Download", fetchIt));
}

export async function pageView({ document: id, page: wanted = 1, q }, signal) {
  const view = await get(`documents/${Number(id)}/pages/${Number(wanted)}${query({ q })}`, signal);
  const { document: file, page, neighbours } = view;
  const read = page.state === "done" && page.result;
  const text = transcript(read || {}, view.marked);
  const left = scanPane(view, text.outlines, signal);
  const turnTo = (number) => number && (location.hash = pageLink(file.id, number, q));

  const boxes = h("input", { id: "boxes", type: "checkbox", checked: preferences.boxes });
  boxes.addEventListener("change", () => {
    preferences.boxes = boxes.checked;
    left.refresh().catch(report);
  });
  const keys = {
    ArrowLeft: () => turnTo(neighbours.previous),
    ArrowRight: () => turnTo(neighbours.next),
    "+": () => left.zoomBy(1),
    "=": () => left.zoomBy(1),
    "-": () => left.zoomBy(-1),
    b: () => boxes.click(),
  };
  const onKey = (event) => {
    // In an enlarged scan the arrow keys scroll.
    const pans = event.target === left.node && ZOOMS[preferences.zoom] > 1 && event.key.startsWith("Arrow");
    if (!pans && !isTyping(event) && !hasModifier(event)) keys[event.key]?.();
  };
  addEventListener("keydown", onKey, { signal });

  const toolbar = h(
    "div",
    { class: "toolbar" },
    q && h("a", { href: searchLink(q) }, "← Results"),
    h("a", { href: jobLink(file.job_id) }, q ? "Job" : "← Job"),
    h("h1", { dir: "auto", title: file.path }, file.path),
    pager(neighbours, turnTo),
    h(
      "div",
      { class: "row" },
      h("button", { id: "smaller", "aria-label": "Zoom out", onclick: keys["-"] }, "−"),
      h("button", { id: "larger", "aria-label": "Zoom in", onclick: keys["+"] }, "+"),
      h("label", { class: "row" }, boxes, "Boxes"),
    ),
    downloads(file, page.number),
  );
  const right = h(
    "section",
    { class: "pane text", "aria-label": "Text" },
    notes(page).map((note) => h("p", { class: "problems" }, note)),
    text.node,
    read && h("p", { class: "faint provenance" }, provenance(read)),
  );
  requestAnimationFrame(() => {
    for (const first of [left.node.querySelector(".hit"), right.querySelector("mark")]) {
      first?.scrollIntoView({ block: "center", inline: "center" });
    }
  });
  return h("div", { class: "viewer" }, toolbar, left.node, right);
}
