// The frame: the key, the theme, and which view the address asks for.

import { get, session } from "./api.js";
import { field, h, hasModifier, isTyping, notify, put } from "./dom.js";
import { jobView } from "./job.js";
import { jobsView } from "./jobs.js";
import { reviewView } from "./review.js";
import { searchView } from "./search.js";
import { pageView } from "./viewer.js";
import { searchLink } from "./words.js";

// A view takes the address's parameters and a signal that ends it, and gives its element.
const VIEWS = { "/job": jobView, "/review": reviewView, "/search": searchView, "/page": pageView };

const main = document.querySelector("main");
const searchBox = document.getElementById("query");
const forget = document.getElementById("forget");
const theme = document.getElementById("theme");
let current = new AbortController();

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
  scrollTo(0, 0);
  ((focused && document.getElementById(focused)) || main.querySelector(".key input") || heading).focus();
}

async function route() {
  const signal = begin();
  const [path, rest] = location.hash.slice(1).split(/\?(.*)/s);
  const parameters = Object.fromEntries(new URLSearchParams(rest));
  searchBox.value = parameters.q ?? "";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${path || "/"}` ? "page" : null;
  }
  try {
    session.mayWrite = (await get("access", signal)).may_write;
    forget.hidden = !session.key;
    const view = await (VIEWS[path] ?? jobsView)(parameters, signal);
    if (!signal.aborted) show(view);
  } catch (error) {
    if (signal.aborted) return;
    const again = h("button", { onclick: route }, "Try again");
    show(h("div", { class: "sheet" }, h("h1", {}, "This cannot be shown"), h("p", {}, error.message), again));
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
  const advice = h("p", {}, "Whoever runs this server has it, as PAGEMILL_API_KEY. Only this tab keeps it.");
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
  const link = searchLink(searchBox.value);
  if (location.hash === link) route();
  else location.hash = link;
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || isTyping(event) || hasModifier(event)) return;
  event.preventDefault();
  searchBox.focus();
  searchBox.select();
});
// A file dropped where nothing takes it would replace the console with that file.
for (const kind of ["dragover", "drop"]) {
  addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("keyneeded", askForKey);
addEventListener("hashchange", route);
applyTheme();
route();
