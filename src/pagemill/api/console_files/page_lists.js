// Lists of pages to check: the least confident ones, or a job's random sample.

import { get, getList, query } from "./api.js";
import { h, liveList } from "./dom.js";
import { checkedBy, checkedId, flagSentences, jobLink, pageLink, parseAddress } from "./words.js";

export const SAMPLE_SIZE = 20;
const LOOK_AHEAD = 200;

export const worstPages = ({ job, show, flagged }, count, signal) => getList("review", count, signal, { job, show, flagged });

export const samplePages = ({ job, size = SAMPLE_SIZE }, signal) =>
  get(`jobs/${checkedId(job)}/sample${query({ size })}`, signal);

// The unchecked page that follows this one in the list at `address`, or else the list's first, if it has any.
export async function nextToCheck(address, documentId, number, signal) {
  const { path, parameters } = parseAddress(address);
  const { items } = await (path === "/sample" ? samplePages(parameters, signal) : worstPages(parameters, LOOK_AHEAD, signal));
  const here = items.findIndex((item) => item.document_id === documentId && item.page === number);
  return [...items.slice(here + 1), ...items.slice(0, Math.max(here, 0))].find((item) => !item.checked);
}

function row({ job_id, document_id, path, page, confidence, flags, revision, checked }, from) {
  const notes = [checked && [checkedBy(checked), ". "], revision > 0 && "Corrected. ", flagSentences(flags).join(" ")];
  const share = confidence === null ? "–" : `${Math.floor(100 * confidence)}\u00a0%`;
  const isOfManyJobs = !parseAddress(from).parameters.job;
  const job = h("a", { href: jobLink(job_id), "aria-label": `Job of ${path}` }, "Job");
  const node = h(
    "li",
    {},
    h("span", { class: "badge", "data-state": checked && "done", title: "The estimated share of its words that are right" }, share),
    h("a", { href: pageLink(document_id, page, from) }, h("bdi", {}, path), `, page ${page}`),
    h("span", { class: "faint" }, notes, " ", isOfManyJobs && job),
  );
  return { node };
}

export function pageList(label) {
  const from = location.hash;
  const node = h("ol", { class: "pages", "aria-label": label });
  return { node, update: liveList(node, JSON.stringify, (item) => row(item, from)) };
}
