// Flagged pages, failed pages and refused files, and trying them again.

import { getList, keepFresh, post, session } from "./api.js";
import { action, field, h, liveList, report } from "./dom.js";
import { hasConcerns } from "./jobs.js";
import { FLAGS, badge, count, jobLink, jobTitle, pageLink } from "./words.js";

const ROWS = 25;
const JOBS = 100;
const PASSWORD_ERRORS = ["password_required", "password_wrong"];

function concernRow({ document_id, path, page, failed, flags, error }) {
  const name = h("bdi", {}, path);
  const reasons = [...flags.map((flag) => `${FLAGS[flag] ?? flag}.`), error].filter((reason) => reason);
  const node = h(
    "li",
    {},
    badge(failed ? "failed" : "flagged"),
    page ? h("a", { href: pageLink(document_id, page) }, name, `, page ${page}`) : name,
    h("span", { class: "faint" }, reasons.join(" ")),
  );
  return { node };
}

// One job's list. `update(job)` fetches it anew when the job's counts have changed.
export function concerns(job, heading, onChanged, signal) {
  let wanted = ROWS;
  let counted;
  const list = h("ul", { class: "concerns" });
  const showRows = liveList(list, JSON.stringify, concernRow);
  const further = action("Show more", () => ((wanted += 4 * ROWS), load()), { hidden: true });
  const password = h("input", { type: "password", autocomplete: "new-password", size: 11 });
  const passwordField = field("PDF password", password);
  const retry = (flagged) => async () => {
    await post(`jobs/${job.id}/retry`, { flagged, password: password.value || null });
    password.value = "";
    await onChanged();
  };
  const retryFailed = action("Retry failed", retry(false));
  const retryFlagged = action("Retry flagged", retry(true), { title: "Read them again with the accurate profile" });
  const buttons = session.mayWrite && h("div", { class: "row" }, passwordField, retryFailed, retryFlagged);
  const node = h("section", { class: "card" }, h("div", { class: "row spread" }, heading, buttons), list, further);
  passwordField.hidden = true;

  async function load() {
    const { items, more } = await getList(`jobs/${job.id}/review`, wanted, signal);
    showRows(items);
    further.hidden = !more;
    passwordField.hidden = !items.some((item) => PASSWORD_ERRORS.includes(item.error_code));
  }

  async function update(now) {
    node.hidden = !hasConcerns(now);
    retryFailed.hidden = !now.pages.failed && !now.documents.failed;
    retryFlagged.hidden = !now.pages.flagged;
    const counts = [now.pages.flagged, now.pages.failed, now.documents.failed, now.finished_at].join();
    if (counts !== counted && !node.hidden) await load();
    counted = counts;
  }

  return { node, update };
}

export async function reviewView(_, signal) {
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
    const { items, more } = await getList("jobs", wanted, signal);
    showJobs(items.filter(hasConcerns));
    empty.textContent = `Nothing needs a look${more ? ` in the last ${count(wanted, "job")}` : ""}.`;
    empty.hidden = items.some(hasConcerns);
    older.hidden = !more;
  }

  await keepFresh(refresh, signal);
  const about = "Flagged pages have text that may be wrong or incomplete. Failed ones have none.";
  return h("div", { class: "sheet" }, h("h1", {}, "Review"), h("p", { class: "faint" }, about), list, empty, older);
}
