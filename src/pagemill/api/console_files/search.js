// Search results, each with the piece of its scan that holds the first match.

import { get, pictureUrl, query } from "./api.js";
import { action, h } from "./dom.js";
import { passwordOf } from "./passwords.js";
import { place } from "./places.js";
import { rectangle, scan, uprightBox, uprightPage } from "./scan.js";
import { count, jobLink, pageLink, searchLink } from "./words.js";

const CLIP_ASPECT = 3;
const CLIP_LINES = 9;

function marked({ snippet, marks }) {
  // The server counts code points, and JavaScript's strings do not.
  const characters = [...snippet];
  const piece = (start, end) => characters.slice(start, end).join("");
  const parts = marks.map(([start, end], index) => [
    piece(marks[index - 1]?.[1] ?? 0, start),
    h("mark", {}, piece(start, end)),
  ]);
  return [parts, piece(marks.at(-1)[1])];
}

function clipping(hit, signal) {
  const page = uprightPage(hit);
  const word = hit.boxes.length ? uprightBox(hit, hit.boxes[0]) : page;
  const wanted = Math.max(page.width / 6, CLIP_ASPECT * CLIP_LINES * Math.min(word.width, word.height));
  const width = Math.min(wanted, page.width, CLIP_ASPECT * page.height);
  const height = width / CLIP_ASPECT;
  const within = (start, most) => Math.max(0, Math.min(start, most));
  const x = within(word.x + (word.width - width) / 2, page.width - width);
  const y = within(word.y + (word.height - height) / 2, page.height - height);
  const shapes = hit.boxes.map((box) => rectangle(box, "hit"));
  const { node, image } = scan(hit, "The match on the scan", shapes, { x, y, width, height });

  // Each picture is made from the original, so only those in sight are asked for.
  const watcher = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    const size = Math.min(Math.ceil((600 * Math.max(page.width, page.height)) / width), 4000);
    try {
      image.setAttribute("href", await pictureUrl(hit.document_id, hit.page, size, signal, passwordOf(hit.job_id)));
    } catch {
      // In place of the picture, so that the list does not move.
      node.replaceWith(h("span", { class: "no-scan faint" }, "The scan is not available."));
    }
  });
  watcher.observe(node);
  return node;
}

function result(hit, from, signal) {
  const link = h("a", { href: pageLink(hit.document_id, hit.page, from) }, h("bdi", {}, hit.path), `, page ${hit.page}`);
  const misread = !hit.exact && h("span", { class: "faint" }, "Possibly a misreading of what you asked for");
  const words = h("div", {}, h("h2", { title: hit.location }, link), h("p", { dir: "auto" }, marked(hit)), misread);
  return h("li", { class: "card result" }, words, clipping(hit, signal));
}

// A file is the same if it is in the same place, or was uploaded again under the same name.
const identities = ({ location, sha256, path, page }) => [`${page} ${location}`, `${page} ${sha256 ?? location} ${path}`];

export async function searchView({ q = "", job, tolerant }, signal) {
  const [here, address, listed] = [place(), location.hash, new Set()];
  let cursor = null;
  const list = h("ol", { class: "stack" });
  const tally = h("span", { role: "status" });
  const lacking = h("p", { class: "problems" });
  const further = action("Show more", async () => (await load())[0]?.querySelector("a").focus());

  function isNew(hit) {
    const isListed = identities(hit).some((identity) => listed.has(identity));
    for (const identity of identities(hit)) listed.add(identity);
    return !isListed;
  }

  async function load() {
    let answer, added;
    do {
      answer = await get(`search${query({ q: q || " ", job, tolerant, cursor })}`, signal);
      added = answer.hits.filter(isNew).map((hit) => result(hit, address, signal));
      cursor = answer.next;
    } while (cursor && !added.length);
    list.append(...added);
    further.hidden = !cursor;
    const shown = list.children.length;
    here.shown = Math.max(here.shown, shown);
    tally.textContent = shown
      ? `${cursor ? "The first" : "Found on"} ${count(shown, "page")}.`
      : "No page matches.";
    const reason = answer.indexing ? "are still being indexed" : "are not indexed, as indexing is off";
    lacking.textContent = answer.unindexed ? `Not searched: ${count(answer.unindexed, "page")} that ${reason}.` : "";
    return added;
  }

  do await load();
  while (cursor && list.children.length < here.shown);
  const onchange = (event) => location.replace(searchLink(q, job, event.target.checked));
  const mode = h("input", { id: "tolerant", type: "checkbox", checked: Boolean(tolerant), onchange });
  const options = h(
    "div",
    { class: "row spread" },
    h("label", { class: "row" }, mode, "Also find misread words"),
    h("span", { class: "faint" }, "A page must have every word. Quotes make a phrase, and harb* finds words that begin so."),
  );
  const scope = job && [
    " Only ",
    h("a", { href: jobLink(job) }, "one job"),
    " was searched. ",
    h("a", { href: searchLink(q, null, tolerant) }, "Search them all"),
  ];
  const heading = h("h1", {}, "Search: ", h("bdi", {}, q));
  return h("div", { class: "sheet" }, heading, options, h("p", { class: "faint" }, tally, scope), lacking, list, further);
}
