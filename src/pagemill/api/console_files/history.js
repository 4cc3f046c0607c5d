// A page's revisions: who changed what and when, and going back to one.

import { action, h, put, report, show } from "./dom.js";
import { count, when } from "./words.js";

const AT_FIRST = 20;
const CHANGES_SHOWN = 20;

function changeRow({ before, after, moved }) {
  if (before === after) return h("li", {}, "Moved: ", h("bdi", {}, after));
  const was = before !== null && h("del", { dir: "auto" }, h("span", { class: "unseen" }, "Before: "), before);
  const is = after !== null && h("ins", { dir: "auto" }, h("span", { class: "unseen" }, "After: "), after);
  return h("li", {}, moved && "Moved, and changed:", was, is);
}

// `restore(number)` is null for those who may not write.
export function historyOf(record, restore, signal) {
  let wanted = AT_FIRST;
  const list = h("ol", { class: "history" });
  const earlier = action("Show earlier revisions", () => ((wanted += 5 * AT_FIRST), load()), { hidden: true });
  const summary = h("summary", { "aria-keyshortcuts": "h" });
  const node = h("details", { ontoggle: refresh }, summary, list, earlier);

  function entry(number, about, changes = []) {
    const isEarlier = restore && number < record.content.revision;
    const back = isEarlier && action("Restore", () => restore(number), { "aria-label": `Restore revision ${number}` });
    const more = changes.length > CHANGES_SHOWN && h("li", {}, `and ${count(changes.length - CHANGES_SHOWN, "more line")}`);
    const top = h("div", { class: "row spread" }, h("span", { class: "faint" }, `${number}. `, about), back);
    return h("li", {}, top, h("ul", {}, changes.slice(0, CHANGES_SHOWN).map(changeRow), more));
  }

  function revisionEntry({ number, author, created_at, restores, file, changes }) {
    const source = file && [", from ", h("bdi", {}, file)];
    const about = [h("bdi", {}, author), `, ${when(created_at)}`, restores !== null && `, back to revision ${restores}`, source];
    return entry(number, about, changes);
  }

  async function load() {
    const { items, more } = await record.history(wanted, signal);
    put(list, items.map(revisionEntry), !more && entry(0, "The machine's reading"));
    show(earlier, more, summary);
  }

  function refresh() {
    const { revision } = record.content;
    summary.textContent = `History: ${revision ? count(revision, "revision") : "not corrected"}`;
    if (node.open) load().catch(report);
  }

  function toggle() {
    node.open = !node.open;
    summary.focus();
  }

  record.addEventListener("change", refresh);
  refresh();
  return { node, toggle };
}
