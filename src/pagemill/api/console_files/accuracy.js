// A job's accuracy: as estimated from the models' confidence, and as measured on the pages that people have checked.

import { get } from "./api.js";
import { h, put } from "./dom.js";
import { count, percent, reviewLink, sampleLink } from "./words.js";

const figure = (name, value, about) => h("div", {}, h("dt", {}, name), h("dd", {}, h("strong", {}, value), h("p", { class: "faint" }, about)));

function estimated(accuracy) {
  if (!accuracy) return figure("Estimated", "–", "No words have been read.");
  const margin = accuracy.margin ? ` ± ${accuracy.margin.toFixed(1)}` : "";
  const about = `From the models' confidence on ${count(accuracy.pages, "page")}. Four jobs in five are within the margin.`;
  return figure("Estimated", percent(accuracy.estimate) + margin, about);
}

function measured(scores) {
  if (scores?.word_f1 == null) return figure("Measured", "–", "Correct some pages and mark them as checked.");
  const rates = `${percent(scores.cer)} character errors, ${percent(scores.wer)} word errors`;
  const about = `Word F1 of the machine's reading on ${count(scores.pages.length, "checked page")}: ${rates}.`;
  return figure("Measured", percent(scores.word_f1), `${about} It speaks for the job only if they were chosen at random.`);
}

export function accuracy(signal, withLinks = true) {
  const figures = h("dl", { class: "accuracy" });
  const links = h("div", { class: "row links" });
  const top = h("div", { class: "row spread" }, h("h2", {}, "Word accuracy"), links);
  const node = h("section", { class: "card" }, top, figures);
  let scored, scores;

  async function update(job) {
    node.hidden = !job.pages.done;
    // Scoring visits every checked page.
    const counts = [job.pages.checked, job.pages.corrected].join();
    if (counts !== scored) scores = job.pages.checked ? await get(`jobs/${job.id}/evaluation`, signal) : null;
    scored = counts;
    put(figures, estimated(job.word_accuracy), measured(scores));
    if (!withLinks || links.children.length) return;
    put(links, h("a", { href: sampleLink(job.id) }, "Check a random sample"), h("a", { href: reviewLink({ job: job.id }) }, "Worst pages"));
  }

  return { node, update };
}
