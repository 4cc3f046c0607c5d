// The frame: the key, the theme, and which view the address asks for.

import { get, session } from "./api.js";
import { field, h, hasModifier, isTyping, notify, put } from "./dom.js";
import { jobView } from "./job.js";
import { jobsView } from "./jobs.js";
import { forgetPlace, leavePlace, returnToPlace } from "./places.js";
import { reviewView } from "./review.js";
import { sampleView } from "./sample.js";
import { searchView } from "./search.js";
import { takeDrops } from "./submit.js";
import { pageView } from "./viewer.js";
import { parseAddress, searchLink } from "./words.js";

// A view takes the address's parameters and a signal that ends it, and gives its element.
const VIEWS = { "/job": jobView, "/review": reviewView, "/sample": sampleView, "/search": searchView, "/page": pageView };

const main = document.querySelector("main");
const searchBox = document.getElementById("query");
const forget = document.getElementById("forget");
const theme = document.getElementById("theme");
let current = new AbortController();
let shownAddress;
// A search from the masthead keeps the job and the mode of the one that is shown.
let searchScope = {};

function begin() {
  current.abort();
  current = new AbortController();
  notify();
  return current.signal;
}

function show(view) {
  // Turning a page rebuilds the view, and the control that turned it should keep the focus.
  const focused = main.contains(document.activeElement) && document.activeElement.id;
  put(main, view);
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} – pagemill`;
  heading.tabIndex = -1;
  shownAddress = location.hash;
  ((focused && document.getElementById(focused)) || main.querySelector(".key input") || heading).focus();
  returnToPlace(view);
  view.dispatchEvent(new Event("shown"));
}

async function route() {
  const signal = begin();
  leavePlace(shownAddress, document.activeElement);
  const { path, parameters } = parseAddress(location.hash);
  const { parameters: listed } = parseAddress(parameters.from ?? location.hash);
  searchScope = listed.q || path === "/search" ? listed : {};
  searchBox.value = searchScope.q ?? "";
  searchBox.placeholder = searchBox.ariaLabel = searchScope.job ? "Search this job" : "Search all pages";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${path}` ? "page" : null;
  }
  try {
    const access = await get("access", signal);
    Object.assign(session, { mayWrite: access.may_write, profile: access.profile });
    forget.hidden = !session.key;
    const view = await (VIEWS[path] ?? jobsView)(parameters, signal);
    if (!signal.aborted) show(view);
  } catch (error) {
    if (signal.aborted) return;
    const isGone = error.code === "not_found";
    const onward = isGone ? h("a", { href: "#/" }, "← All jobs") : h("button", { onclick: route }, "Try again");
    const heading = h("h1", {}, isGone ? "Not found" : "This cannot be shown");
    show(h("div", { class: "sheet" }, heading, h("p", {}, error.message), onward));
  }
}

function askForKey() {
  begin();
  const refused = session.key && h("p", { class: "error", role: "alert" }, "That key was not accepted.");
  session.key = "";
  forget.hidden = true;
  const input = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    session.key = input.value.trim();
    route();
  };
  const advice = h("p", {}, "Whoever runs this server has it. Only this tab keeps it.");
  const open = h("button", { class: "primary" }, "Open");
  show(h("form", { class: "card key", onsubmit }, h("h1", {}, "Enter the key"), advice, field("Key", input), refused, open));
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const chosen = localStorage.getItem("pagemill-theme") ?? (systemIsDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = chosen;
  theme.value = chosen === "dark" ? "light" : "dark";
  theme.textContent = chosen === "dark" ? "Light theme" : "Dark theme";
}

theme.addEventListener("click", () => {
  localStorage.setItem("pagemill-theme", theme.value);
  applyTheme();
});
systemIsDark.addEventListener("change", applyTheme);
forget.addEventListener("click", () => {
  session.key = "";
  route();
});
document.getElementById("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const link = searchLink(searchBox.value, searchScope.job, searchScope.tolerant);
  forgetPlace(link);
  if (location.hash === link) route();
  else location.hash = link;
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || isTyping(event) || hasModifier(event)) return;
  event.preventDefault();
  searchBox.focus();
  searchBox.select();
});
takeDrops();
addEventListener("viewstale", route);
addEventListener("keyneeded", askForKey);
addEventListener("hashchange", route);
applyTheme();
route();
