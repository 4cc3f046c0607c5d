// Recognisers: choosing one for a new job, and training one from a job's corrected and checked pages.

import { get, keepFresh, post, session } from "./api.js";
import { choice, field, h, put, report, setText } from "./dom.js";
import { passwordOf } from "./passwords.js";

const BUILT_IN = { "": "Chosen for each page", general: "General" };

export const recogniserChoice = () => choice(BUILT_IN);

// Adds the names that it lacks. Each stands for its newest version.
export async function refreshRecognisers(select) {
  const { items } = (await get("recognisers").catch(report)) ?? { items: [] };
  for (const { name } of items) {
    if (![...select.options].some(({ value }) => value === name)) select.append(h("option", { value: name }, name));
  }
}

function outcome({ recogniser, summary, report: { notes } }) {
  return [
    h("p", {}, h("strong", {}, `Saved as ${recogniser}.`), " Choose it under “Recogniser” when you add scans."),
    summary.map((line) => h("p", {}, line)),
    notes.length > 0 &&
      h("details", {}, h("summary", {}, "What was not used"), h("ul", {}, notes.map((note) => h("li", {}, note)))),
  ];
}

// A button and its dialog. The training goes on when the dialog or the tab is closed.
export function trainButton(job, signal) {
  if (!session.mayWrite) return null;
  const path = `jobs/${encodeURIComponent(job.id)}/training`;
  const name = h("input", { required: true, maxlength: 64, autocapitalize: "none", placeholder: "letters-1830" });
  const start = h("button", { class: "primary" }, "Train");
  const bar = h("progress", { "aria-label": "Training", hidden: true });
  const stage = h("p", { class: "faint" });
  const result = h("div", { role: "status" });
  let running = false;

  function show(training) {
    running = training.state === "running";
    start.disabled = running;
    bar.hidden = !running;
    bar.max = training.total || 1;
    bar.value = training.done;
    setText(stage, running ? `${training.name}: ${training.stage}…` : "");
    put(result, training.state === "done" ? outcome(training) : training.error && h("p", {}, training.error));
  }

  // The page's own notice would lie behind the dialog.
  const refuse = (error) => error.name !== "AbortError" && put(result, h("p", {}, error.message));

  function onsubmit(event) {
    event.preventDefault();
    post(path, { name: name.value.trim().toLowerCase(), password: passwordOf(job.id) }).then(show, refuse);
  }

  const close = h("button", { type: "button", onclick: () => dialog.close() }, "Close");
  const dialog = h(
    "dialog",
    { class: "card training", "aria-label": "Train a recogniser" },
    h("h2", {}, "Train a recogniser"),
    h(
      "p",
      { class: "faint" },
      "It learns this collection’s type from the pages that are corrected or checked, and takes every line " +
        "on them as true. Ten pages do well, and take about a minute.",
    ),
    h("form", { class: "row", onsubmit }, field("Name", name), start, close),
    bar,
    stage,
    result,
  );

  function open() {
    dialog.showModal();
    get(path, signal).then(show, (error) => error.status !== 404 && refuse(error));
  }

  keepFresh(async () => running && dialog.open && show(await get(path, signal)), signal);
  return h("div", {}, h("button", { type: "button", onclick: open }, "Train a recogniser"), dialog);
}
