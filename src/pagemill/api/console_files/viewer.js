// One page: the scan with its boxes beside the text.

import { get, keepFresh, query, session } from "./api.js";
import { correcting, onKeys } from "./correcting.js";
import { action, h, isTyping, put, reveal } from "./dom.js";
import { downloadFile } from "./downloads.js";
import { PER_PAGE } from "./formats.js";
import { historyOf } from "./history.js";
import { keyHelp } from "./key_help.js";
import { notFound, plain } from "./messages.js";
import { nextToCheck } from "./page_lists.js";
import { PageRecord } from "./page_record.js";
import { isList } from "./places.js";
import { isEnlarged, preferences, scanPane } from "./scan_pane.js";
import { transcript } from "./transcript.js";
import { checkedBy, count, flagSentences, formatChoice, jobLink, pageLink, parseAddress, searchLink } from "./words.js";

const LISTS = { "/search": "← Results", "/review": "← Review", "/sample": "← Sample" };

function notes({ state, error, error_code }, result) {
  if (state === "failed") return [`This page could not be read. ${plain(error, error_code)}`];
  if (!result) return [state === "cancelled" ? "The job was cancelled before this page." : "This page is not yet read."];
  const flags = [...flagSentences(result.flags), ...(result.advice ? [result.advice] : [])];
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
  const fetchIt = () => downloadFile(file, format.value, PER_PAGE.includes(format.value) && number);
  return h("div", { class: "row" }, format, action("Download", fetchIt));
}

function viewControls(scan) {
  const boxes = h("input", { id: "boxes", type: "checkbox", checked: preferences.boxes });
  boxes.addEventListener("change", () => {
    preferences.boxes = boxes.checked;
    scan.refresh();
  });
  const keys = { "+": () => scan.zoomBy(1), "=": () => scan.zoomBy(1), "-": () => scan.zoomBy(-1), b: () => boxes.click() };
  const node = h(
    "div",
    { class: "row" },
    h("button", { id: "smaller", "aria-label": "Zoom out", onclick: keys["-"] }, "−"),
    h("button", { id: "larger", "aria-label": "Zoom in", onclick: keys["+"] }, "+"),
    h("label", { class: "row" }, boxes, "Boxes"),
  );
  return { node, keys };
}

function textPane(page, record, text, extras) {
  const [top, foot] = [h("div"), h("p", { class: "faint provenance" })];
  function refresh() {
    const mark = record?.content.checked;
    const problems = notes(page, record?.page).map((note) => h("p", { class: "problems" }, note));
    put(top, mark && h("p", { class: "checked" }, checkedBy(mark)), problems);
    if (!record) return;
    text.render(record.page, record.passages);
    put(foot, provenance(record.page));
  }
  record?.addEventListener("change", refresh);
  refresh();
  return h("section", { class: "pane text", "aria-label": "Text" }, top, text.node, record && foot, extras);
}

// The view is made anew once its page is read, and ends if its job is deleted.
function follow({ document: file, page }, signal) {
  return keepFresh(async () => {
    if (page.state === "done") return get(`documents/${file.id}`, signal);
    const { page: now } = await get(`documents/${file.id}/pages/${page.number}`, signal);
    if (now.state !== page.state) dispatchEvent(new Event("viewstale"));
  }, signal);
}

export async function pageView({ document: id, page: wanted = 1, from: given = "", q: asked }, signal) {
  if (![id, wanted].every((number) => /^[1-9]\d{0,14}$/.test(number))) throw notFound();
  const from = isList(given) ? given : asked && searchLink(asked);
  const { path: list, parameters } = parseAddress(from || "#");
  const view = await get(`documents/${id}/pages/${wanted}${query({ q: parameters.q, tolerant: parameters.tolerant })}`, signal);
  const { document: file, page, neighbours } = view;
  const [record] = await Promise.all([page.state === "done" && PageRecord.load(id, page.number, signal), follow(view, signal)]);
  const turnTo = (number) => number && (location.hash = pageLink(file.id, number, from));

  async function goOn() {
    const next = await nextToCheck(from, file.id, page.number, signal);
    location.hash = next ? pageLink(next.document_id, next.page, from) : from;
  }

  const isChecking = list === "/review" || list === "/sample";
  const text = transcript(view.marked);
  const scan = scanPane(view, text.layer, signal);
  const controls = viewControls(scan);
  const tools = record && session.mayWrite ? correcting(record, text, scan, isChecking ? goOn : null, signal) : null;
  const history = record ? historyOf(record, tools?.restore, signal) : null;
  const right = textPane(page, record || null, text, [history?.node, keyHelp(session.mayWrite)]);

  const turns = { ArrowLeft: () => turnTo(neighbours.previous), ArrowRight: () => turnTo(neighbours.next) };
  const press = onKeys({ ...turns, ...controls.keys, ...tools?.keys, h: history?.toggle });
  const onKey = (event) => {
    // In an enlarged scan the arrow keys scroll.
    const pans = event.target === scan.node && isEnlarged() && event.key.startsWith("Arrow");
    if (!pans && !isTyping(event) && !tools?.editor.node.contains(event.target)) press(event);
  };
  addEventListener("keydown", onKey, { signal });

  const toolbar = h(
    "div",
    { class: "toolbar" },
    from && h("a", { href: from }, LISTS[list]),
    h("a", { href: jobLink(file.job_id) }, from ? "Job" : "← Job"),
    h("h1", { dir: "auto", title: file.path }, file.path),
    pager(neighbours, turnTo),
    controls.node,
    downloads(file, page.number),
    (tools || isChecking) && h("div", { class: "row tools" }, tools?.buttons, isChecking && action("Next to check", goOn, { id: "onward" })),
  );
  const onshown = () => {
    if (right.querySelector("mark")) reveal(right.querySelector("mark"), true);
    tools?.editor.restoreDraft();
  };
  return h("div", { class: "viewer", onshown }, toolbar, tools?.editor.node, scan.node, right);
}
