// What to look at first: the least confident pages of all jobs, and each job's failures and flags.

import { get, getList, keepFresh } from "./api.js";
import { concerns } from "./concerns.js";
import { action, choice, h, liveList, report, show } from "./dom.js";
import { hasConcerns } from "./jobs.js";
import { pageList, worstPages } from "./page_lists.js";
import { place } from "./places.js";
import { checkedId, count, jobLink, jobTitle, reviewLink } from "./words.js";

const ROWS = 15;
const JOBS = 100;
const SHOWN = { "": "Not checked", checked: "Checked", all: "All" };

function filterControls(filters) {
  const change = (changed) => location.replace(reviewLink({ ...filters, ...changed }));
  const state = choice(SHOWN, { id: "show", onchange: () => change({ show: state.value }) });
  state.value = filters.show ?? "";
  const onchange = (event) => change({ flagged: event.target.checked });
  const flagged = h("input", { id: "flagged", type: "checkbox", checked: Boolean(filters.flagged), onchange });
  state.ariaLabel = "Pages to list";
  return h("div", { class: "row" }, h("label", { class: "row" }, flagged, "Only flagged"), state);
}

// It is not refreshed by itself, so that rows do not move under the pointer.
async function worstFirst(filters, signal) {
  const here = place();
  const list = pageList("Least confident pages");
  const empty = h("p", { class: "faint" }, "There are no such pages.");
  const further = action("Show more pages", async () => {
    const before = list.node.children.length;
    await load(before + 4 * ROWS);
    list.node.children[before]?.querySelector("a").focus();
  });

  async function load(wanted) {
    const { items, more } = await worstPages(filters, wanted, signal);
    list.update(items);
    here.shown = wanted;
    empty.hidden = items.length > 0;
    further.hidden = !more;
  }

  await load(here.shown || ROWS);
  const top = h("div", { class: "row spread" }, h("h2", {}, "Worst first"), filterControls(filters));
  const about = h("p", { class: "faint" }, "By the estimated share of a page's words that were read right.");
  return h("div", { class: "card" }, top, about, list.node, empty, further);
}

async function byJob(only, signal) {
  let wanted = JOBS;
  const list = h("div", { class: "stack" });
  const empty = h("p", { class: "faint" });
  const older = action("Look through older jobs", () => ((wanted += JOBS), refresh()));
  const showJobs = liveList(
    list,
    (job) => job.id,
    (job) => {
      const heading = h("h2", { dir: "auto" }, h("a", { href: jobLink(job.id) }, jobTitle(job)));
      const { node, update } = concerns(job, heading, refresh, signal);
      return { node, update: (now) => update(now).catch(report) };
    },
  );

  async function refresh() {
    const { items, more } = only
      ? { items: [await get(`jobs/${checkedId(only)}`, signal)] }
      : await getList("jobs", wanted, signal);
    showJobs(items.filter(hasConcerns));
    empty.textContent = `There are none${more ? ` in the last ${count(wanted, "job")}` : ""}.`;
    empty.hidden = items.some(hasConcerns);
    show(older, more);
  }

  await keepFresh(refresh, signal);
  const about = "Flagged pages have text that may be wrong or incomplete. Failed ones have none.";
  return [h("h2", {}, "Failures and flags"), h("p", { class: "faint" }, about), list, empty, older];
}

export async function reviewView({ job, show: state, flagged }, signal) {
  const filters = { job, show: state, flagged };
  const parts = await Promise.all([worstFirst(filters, signal), byJob(job, signal)]);
  const everyJob = h("a", { href: reviewLink({ ...filters, job: null }) }, "Review them all");
  const scope = job && h("p", { class: "faint" }, "Only ", h("a", { href: jobLink(job) }, "one job"), " is listed. ", everyJob);
  return h("div", { class: "sheet" }, h("h1", {}, "Review"), scope, parts);
}
