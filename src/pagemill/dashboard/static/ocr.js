// The server draws the page. This fetches it again, and writes its times in the reader's time zone.
"use strict";

const REFRESH_MS = 3000;
const STALE_MS = 10000;
const PATIENCE_MS = 20000;
const NO_ANSWER = ["The dashboard does not answer", "This page keeps trying."];
const OUT_OF_DATE = ["Waiting for new figures", "The dashboard or the store is slow to answer."];
const live = document.getElementById("live");
const stale = document.getElementById("stale");
let updatedAt = Date.now();

function timeOf(date, withSeconds) {
  const format = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  if (withSeconds) format.second = "2-digit";
  if (date.toDateString() !== new Date().toDateString()) Object.assign(format, { month: "short", day: "numeric" });
  return date.toLocaleString([], format);
}

function showTimes(root) {
  for (const element of root.querySelectorAll("[data-at]")) {
    const { at, label, seconds } = element.dataset;
    element.textContent = timeOf(new Date(1000 * at), seconds !== undefined) + (label ? `: ${label}` : "");
  }
}

// Only what differs is touched, so the selection, the focus and open details stay as they are.
function update(parent, wanted) {
  const keyOf = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const children = [...wanted.childNodes];
  const keys = new Set(children.map(keyOf));
  for (const node of [...parent.childNodes]) if (!keys.has(keyOf(node))) node.remove();
  children.forEach((child, n) => {
    let node = parent.childNodes[n];
    while (node && keyOf(node) !== keyOf(child)) node = node.nextSibling;
    if (!node) return void parent.insertBefore(child, parent.childNodes[n] ?? null);
    while (parent.childNodes[n] !== node) parent.childNodes[n].remove();
    if (node.nodeType !== Node.ELEMENT_NODE) return updateText(node, child.data);
    for (const name of node.getAttributeNames()) if (name !== "open" && !child.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of child.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    update(node, child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function updateText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && old[head] === text[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

function markStale([title, advice]) {
  updateText(stale.querySelector("h1").firstChild, title);
  const age = `The figures below are from ${timeOf(new Date(updatedAt), true)}.`;
  updateText(stale.querySelector("p").firstChild, `${advice} ${age}`);
  stale.hidden = false;
}

function causeOf(status, text) {
  if (status === 401) return ["Log in again", "The dashboard's password has changed. Reload this page."];
  if (status === 403) return ["The dashboard refuses this page", text.trim().slice(0, 200)];
  if (status === 500) return ["The dashboard has failed", "Its log has the error. This page keeps trying."];
  return NO_ANSWER;
}

async function refresh() {
  // From the origin, since fetch refuses an address that holds a login.
  const url = new URL(`/ocr${location.search}`, location.origin);
  url.searchParams.set("part", "1");
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const text = await response.text();
    // A proxy's error page is no answer; our own, about the store, is.
    if (!text.includes('id="verdict"')) return markStale(causeOf(response.status, text));
    const wanted = Object.assign(document.createElement("template"), { innerHTML: text }).content;
    showTimes(wanted);
    update(live, wanted);
    updatedAt = Date.now();
    stale.hidden = true;
  } catch {
    markStale(NO_ANSWER);
  }
}

async function keepRefreshing() {
  if (!document.hidden) await refresh();
  setTimeout(keepRefreshing, document.hidden ? 250 : REFRESH_MS);
}

// Whatever has held the refresh up: a request that hangs, a hidden tab or a computer that slept.
function checkAge() {
  if (stale.hidden && Date.now() - updatedAt > STALE_MS) markStale(OUT_OF_DATE);
}

showTimes(live);
setTimeout(keepRefreshing, REFRESH_MS);
setInterval(checkAge, 1000);
document.addEventListener("visibilitychange", checkAge);
