// Flagged pages, failed pages and refused files, and trying them again.

import { getList, keepFresh, post, session } from "./api.js";
import { action, field, h, liveList, show } from "./dom.js";
import { hasConcerns } from "./jobs.js";
import { plain } from "./messages.js";
import { PASSWORD_ERRORS, passwordFor } from "./passwords.js";
import { badge, flagSentences, pageLink } from "./words.js";

const ROWS = 25;

function concernRow({ document_id, path, page, failed, flags, error, error_code }) {
  const name = h("bdi", {}, path);
  const reasons = [...flagSentences(flags), error && plain(error, error_code)].filter((reason) => reason);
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
  let isLocked = false;
  const list = h("ul", { class: "concerns" });
  const showRows = liveList(list, JSON.stringify, concernRow);
  const further = action("Show more", () => ((wanted += 4 * ROWS), load()), { hidden: true });
  const password = h("input", { type: "password", autocomplete: "new-password", size: 11 });
  const passwordField = field("PDF password", password);
  const retry = (flagged) => async () => {
    const given = !flagged && password.value;
    await post(`jobs/${job.id}/retry`, {
      flagged,
      password: given || (await passwordFor(job.id, flagged ? "flagged" : "unfinished")),
    });
    password.value = "";
    await onChanged();
  };
  const retryFailed = action("Retry failed", retry(false));
  const retryFlagged = action("Retry flagged", retry(true), { title: "Read them again with the accurate profile" });
  password.addEventListener("keydown", (event) => event.key === "Enter" && retryFailed.click());
  const stopped = h("p", { class: "faint" }, "Continue the job first: trying these again would read all the rest of it too.");
  const buttons = session.mayWrite && h("div", { class: "row" }, passwordField, retryFailed, retryFlagged);
  const node = h("section", { class: "card", hidden: true }, h("div", { class: "row spread" }, heading, buttons), stopped, list, further);

  async function load() {
    const { items, more } = await getList(`jobs/${job.id}/review`, wanted, signal);
    showRows(items);
    show(further, more);
    isLocked = items.some((item) => PASSWORD_ERRORS.includes(item.error_code));
  }

  async function update(now) {
    const counts = [now.pages.flagged, now.pages.checked, now.pages.failed, now.documents.failed, now.finished_at].join();
    if (counts !== counted && hasConcerns(now)) await load();
    counted = counts;
    // Any retry sets a cancelled job going again.
    const isCutShort = now.state === "cancelled" && (now.pages.cancelled > 0 || now.documents.open > 0 || !now.walked);
    const mayRetryFailed = !isCutShort && now.pages.failed + now.documents.failed > 0;
    show(node, hasConcerns(now) && list.children.length > 0);
    show(stopped, isCutShort && session.mayWrite);
    show(passwordField, mayRetryFailed && isLocked);
    show(retryFailed, mayRetryFailed);
    show(retryFlagged, !isCutShort && now.pages.flagged > 0);
  }

  return { node, update };
}
