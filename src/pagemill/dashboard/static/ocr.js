// The server draws the page. This fetches it again, and writes its times in the reader's time zone.
"use strict";

const REFRESH_MS = 3000;
const PATIENCE_MS = 20000;
const live = document.getElementById("live");

function showTimes() {
  for (const element of live.querySelectorAll("[data-at]")) {
    const { at, label, seconds } = element.dataset;
    const date = new Date(1000 * at);
    const format = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
    if (seconds !== undefined) format.second = "2-digit";
    if (date.toDateString() !== new Date().toDateString()) Object.assign(format, { month: "short", day: "numeric" });
    element.textContent = date.toLocaleString([], format) + (label ? `: ${label}` : "");
  }
}

function swapIn(html) {
  const open = [...live.querySelectorAll("details[open]")].map((details) => details.id);
  const scrolled = [...live.querySelectorAll(".sheet")].map((sheet) => sheet.scrollLeft);
  const focused = [...live.querySelectorAll("a, summary")].indexOf(document.activeElement);
  live.innerHTML = html;
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  live.querySelectorAll(".sheet").forEach((sheet, n) => (sheet.scrollLeft = scrolled[n] ?? 0));
  live.querySelectorAll("a, summary")[focused]?.focus({ preventScroll: true });
  showTimes();
}

function isCopying() {
  const selection = getSelection();
  return selection.toString() !== "" && live.contains(selection.anchorNode);
}

async function refresh() {
  if (!document.hidden && !isCopying()) {
    // From the origin, since fetch refuses an address that holds a login.
    const url = new URL(`/ocr${location.search}`, location.origin);
    url.searchParams.set("part", "1");
    let answered = false;
    try {
      const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
      const html = await response.text();
      // A proxy's error page is no answer; our own, about the store, is.
      answered = html.includes('id="verdict"');
      if (answered) swapIn(html);
    } catch {
      answered = false;
    }
    document.getElementById("stale").hidden = answered;
  }
  setTimeout(refresh, REFRESH_MS);
}

showTimes();
setTimeout(refresh, REFRESH_MS);
