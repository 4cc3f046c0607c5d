// The list of jobs, and the card that shows one job's progress and controls.

import { getList, keepFresh, post, remove, session } from "./api.js";
import { action, h, liveList, setText, show } from "./dom.js";
import { plain } from "./messages.js";
import { passwordFor } from "./passwords.js";
import { dropZone } from "./submit.js";
import { badge, count, jobLink, jobTitle, when } from "./words.js";

const AT_FIRST = 25;

export const hasConcerns = (job) => job.pages.flagged + job.pages.failed + job.documents.failed > 0;

function summary({ pages, documents, walked, page_range }) {
  return [
    `${pages.done.toLocaleString("en")} of ${count(pages.total, "page")}${walked ? "" : " so far"}`,
    count(documents.total, "file"),
    page_range && `only ${/^\s*\d+\s*$/.test(page_range) ? "page" : "pages"} ${page_range}`,
    pages.corrected && `${pages.corrected.toLocaleString("en")} corrected`,
    pages.checked && `${pages.checked.toLocaleString("en")} checked`,
    pages.flagged && `${count(pages.flagged, "page")} flagged`,
    pages.failed && `${count(pages.failed, "page")} failed`,
    documents.failed && `${count(documents.failed, "file")} with failures`,
    documents.skipped && `${count(documents.skipped, "file")} skipped`,
  ]
    .filter((part) => part)
    .join(" · ");
}

async function erase(job) {
  const title = `“${jobTitle(job)}”`;
  if (!confirm(`Delete ${title}? Its text and uploaded files are removed. Output files stay.`)) return false;
  try {
    await remove(`jobs/${job.id}`);
  } catch (error) {
    if (error.code === "not_found") return true;
    if (error.code !== "has_corrections") throw error;
    if (!confirm(`People have corrected or checked pages of ${title}. Delete their work too?`)) return false;
    await remove(`jobs/${job.id}?discard_corrections=true`);
  }
  return true;
}

function controls(job, onChanged, onDeleted) {
  let state = job.state;
  const order = async (verb) => {
    await post(`jobs/${job.id}/${verb}`, verb === "retry" ? { password: await passwordFor(job.id, "unfinished") } : {});
    await onChanged();
  };
  // One button, so that it keeps the focus when it is pressed.
  const steps = { paused: ["Resume", "resume"], cancelled: ["Continue", "retry"] };
  const step = () => steps[state] ?? ["Pause", "pause"];
  const toggle = action("", () => order(step()[1]));
  const cancel = action("Cancel", () => order("cancel"));
  const discard = action("Delete", async () => (await erase(job)) && onDeleted());
  const update = (now) => {
    state = now.state;
    setText(toggle, step()[0]);
    // Cancel keeps its place and the focus, so that Continue does not get a click or key meant for it.
    cancel.ariaDisabled = state === "cancelled" ? "true" : null;
    for (const button of [toggle, cancel]) show(button, !now.finished_at || state === "cancelled");
  };
  return { node: session.mayWrite && h("div", { class: "row" }, toggle, cancel, discard), update };
}

export function jobCard(job, heading, onChanged, onDeleted = onChanged) {
  const state = badge(job.state);
  const bar = h("progress", { "aria-label": "Pages finished" });
  const figures = h("span");
  const problems = h("p", { class: "problems" });
  const buttons = controls(job, onChanged, onDeleted);
  const node = h(
    "article",
    { class: "card job" },
    h("div", { class: "row title" }, heading, state),
    buttons.node,
    bar,
    h("p", { class: "faint figures" }, figures, h("span", {}, `${job.profile} · ${when(job.created_at)} · ${job.id}`)),
    problems,
  );
  const update = (now) => {
    setText(state, (state.dataset.state = now.state));
    bar.max = now.pages.total || 1;
    bar.value = now.pages.done + now.pages.failed;
    bar.hidden = Boolean(now.finished_at);
    setText(figures, summary(now));
    setText(problems, now.problems.map((problem) => plain(problem)).join(" "));
    buttons.update(now);
  };
  return { node, update };
}

export async function jobsView(_, signal) {
  let wanted = AT_FIRST;
  const list = h("div", { class: "stack" });
  const empty = h("p", { class: "faint" }, "There are no jobs yet.");
  const older = action("Show older jobs", () => ((wanted += AT_FIRST), refresh()));
  const showJobs = liveList(
    list,
    (job) => job.id,
    (job) => jobCard(job, h("h2", { dir: "auto" }, h("a", { href: jobLink(job.id) }, jobTitle(job))), refresh),
  );

  async function refresh() {
    const { items, more } = await getList("jobs", wanted, signal, { problems: true });
    showJobs(items);
    empty.hidden = items.length > 0;
    show(older, more);
  }

  await keepFresh(refresh, signal);
  const intake = session.mayWrite ? dropZone() : h("p", { class: "faint" }, "This key is read-only.");
  return h("div", { class: "sheet" }, h("h1", {}, "Jobs"), intake, list, empty, older);
}
