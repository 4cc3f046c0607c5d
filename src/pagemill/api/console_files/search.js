// Search results, each with the piece of its scan that holds the first match.

import { get, pictureUrl, query } from "./api.js";
import { action, h } from "./dom.js";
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
      image.setAttribute("href", await pictureUrl(hit.document_id, hit.page, size, signal));
    } catch {
      node.replaceWith(h("span", { class: "no-scan faint" }, "The scan is not available."));
    }
  });
  watcher.observe(node);
  return node;
}

function result(hit, q, signal) {
  const link = h("a", { href: pageLink(hit.document_id, hit.page, q) }, h("bdi", {}, hit.path), `, page ${hit.page}`);
  const words = h("div", {}, h("h2", { title: hit.location }, link), h("p", { dir: "auto" }, marked(hit)));
  return h("li", { class: "card result" }, words, clipping(hit, signal));
}

export async function searchView({ q = "", job }, signal) {
  let cursor = null;
  const list = h("ol", { class: "stack" });
  const tally = h("span", { role: "status" });
  const lacking = h("p", { class: "problems" });
  const further = action("Show more", async () => (await load())[0]?.querySelector("a").focus());

  async function load() {
    const answer = await get(`search${query({ q: q || " ", job, cursor })}`, signal);
    const added = answer.hits.map((hit) => result(hit, q, signal));
    list.append(...added);
    cursor = answer.next;
    further.hidden = !cursor;
    const shown = list.children.length;
    tally.textContent = shown
      ? `${cursor ? "The first" : "Found on"} ${count(shown, "page")}.`
      : "No page matches. A page must have every word, whole; quotes make a phrase.";
    const reason = answer.indexing ? "are still being indexed" : "are not indexed, as indexing is off";
    lacking.textContent = answer.unindexed ? `Not searched: ${count(answer.unindexed, "page")} that ${reason}.` : "";
    return added;
  }

  await load();
  const scope = job && [
    " Only ",
    h("a", { href: jobLink(job) }, "one job"),
    " was searched. ",
    h("a", { href: searchLink(q) }, "Search them all"),
  ];
  const heading = h("h1", {}, "Search: ", h("bdi", {}, q));
  return h("div", { class: "sheet" }, heading, h("p", { class: "faint" }, tally, scope), lacking, list, further);
}
