// One job: its progress, what needs a look, its files and their downloads.

import { accuracy } from "./accuracy.js";
import { get, getList, keepFresh } from "./api.js";
import { concerns } from "./concerns.js";
import { action, h, liveList, show } from "./dom.js";
import { downloadFile, downloadJob } from "./downloads.js";
import { PER_PAGE } from "./formats.js";
import { jobCard } from "./jobs.js";
import { plain } from "./messages.js";
import { badge, checkedId, formatChoice, jobTitle, pageLink, searchLink } from "./words.js";

const AT_FIRST = 100;

function fileRow(file, format) {
  const fetchIt = action("Download", () => {
    if (PER_PAGE.includes(format.value) && file.pages > 1) {
      throw new Error("This format has a file for each page. Use “Download all”, or open the page.");
    }
    return downloadFile(file, format.value);
  });
  fetchIt.ariaLabel = `Download ${file.path}`;
  const name = file.pages ? h("a", { href: pageLink(file.id, 1) }, file.path) : file.path;
  const note = file.error ? plain(file.error, file.error_code) : file.skip_reason;
  const node = h(
    "tr",
    {},
    h("td", {}, h("bdi", {}, name), note && h("div", { class: "faint" }, note)),
    h("td", { class: "number" }, file.pages ? file.pages.toLocaleString("en") : "–"),
    h("td", {}, badge(file.state)),
    h("td", { class: "number" }, file.pages > 0 && !["waiting", "running", "paused"].includes(file.state) && fetchIt),
  );
  return { node };
}

function files(job, signal) {
  let wanted = AT_FIRST;
  const format = formatChoice();
  const body = h("tbody");
  const showFiles = liveList(body, JSON.stringify, (file) => fileRow(file, format));
  const further = action("Show more files", () => ((wanted += AT_FIRST), refresh()));
  const all = action("Download all", () => downloadJob(job.id, format.value));

  async function refresh() {
    const { items, more } = await getList(`jobs/${job.id}/documents`, wanted, signal);
    showFiles(items);
    show(further, more);
  }

  const head = h("tr", {}, h("th", {}, "File"), h("th", { class: "number" }, "Pages"), h("th", {}, "State"), h("td"));
  const node = h(
    "section",
    { class: "card" },
    h("div", { class: "row spread" }, h("h2", {}, "Files"), h("div", { class: "row" }, format, all)),
    h("table", { class: "files" }, h("thead", {}, head), body),
    further,
  );
  return { node, refresh };
}

function searchForm(job) {
  const input = h("input", { type: "search", "aria-label": "Search this job", placeholder: "Search this job" });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = searchLink(input.value, job.id);
  };
  return h("form", { onsubmit }, input);
}

export async function jobView({ id }, signal) {
  const path = `jobs/${checkedId(id)}`;
  const job = await get(path, signal);
  const card = jobCard(job, h("h1", { dir: "auto" }, jobTitle(job)), refresh, () => (location.hash = "#/"));
  const review = concerns(job, h("h2", {}, "Needs a look"), refresh, signal);
  const listing = files(job, signal);
  const quality = accuracy(signal);
  let shown;

  async function refresh() {
    const now = await get(path, signal);
    card.update(now);
    if (JSON.stringify(now) === shown) return;
    await Promise.all([review.update(now), listing.refresh(), quality.update(now)]);
    shown = JSON.stringify(now);
  }

  await keepFresh(refresh, signal);
  const top = h("div", { class: "row spread" }, h("a", { href: "#/" }, "← All jobs"), searchForm(job));
  return h("div", { class: "sheet" }, top, card.node, review.node, quality.node, listing.node);
}
