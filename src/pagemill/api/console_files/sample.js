// Random pages of a job to check, which measure its accuracy.

import { accuracy } from "./accuracy.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { SAMPLE_SIZE, pageList, samplePages } from "./page_lists.js";
import { place } from "./places.js";
import { checkedId, count, jobLink, jobTitle, sampleLink } from "./words.js";

const MAX_SIZE = 1000;

export async function sampleView({ job: id, size }, signal) {
  const list = pageList("The sample");
  const quality = accuracy(signal, false);
  const [job, { items, population }] = await Promise.all([get(`jobs/${checkedId(id)}`, signal), samplePages({ job: id, size }, signal)]);
  await quality.update(job);
  list.update(items);
  place().shown = items.length;

  const checked = items.filter((item) => item.checked).length;
  const larger = Math.min(items.length + SAMPLE_SIZE, population, MAX_SIZE);
  const about = `Drawn from ${count(population, "page")}. Compare each with its scan, correct it, and mark it as checked.`;
  const pages = h(
    "section",
    { class: "card" },
    h("h2", {}, `${checked} of ${count(items.length, "page")} checked`),
    h("p", { class: "faint" }, about),
    list.node,
    larger > items.length && h("a", { id: "larger-sample", href: sampleLink(id, larger) }, "Draw more pages"),
  );
  const heading = h("h1", {}, "Random sample of ", h("bdi", {}, jobTitle(job)));
  return h("div", { class: "sheet" }, h("a", { href: jobLink(id) }, "← Job"), heading, quality.node, pages);
}
