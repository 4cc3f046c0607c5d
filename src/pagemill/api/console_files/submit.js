// Dropping or choosing files, which submits them as one job.

import { upload } from "./api.js";
import { choice, field, h, notify, report } from "./dom.js";
import { recogniserChoice } from "./training.js";
import { count } from "./words.js";

const PROFILES = { standard: "Standard", fast: "Fast", accurate: "Accurate", medium: "Largest models" };
const STRUCTURES = { geometry: "Rules and gaps", tables: "Table models", layout: "Table and layout models" };

// Every file in or below a dropped entry, with its path.
async function filesIn(entry) {
  if (entry.isFile) return [[await new Promise(entry.file.bind(entry)), entry.fullPath.slice(1)]];
  const reader = entry.createReader();
  const found = [];
  // A folder is listed a hundred entries at a time.
  for (let entries; (entries = await new Promise(reader.readEntries.bind(reader))).length; ) {
    for (const child of entries) found.push(...(await filesIn(child)));
  }
  return found;
}

async function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesIn(entry) : [[item.getAsFile(), item.getAsFile().name]];
  });
  return (await Promise.all(found)).flat();
}

export function dropZone(onSubmitted, signal) {
  const profile = choice(PROFILES);
  const structure = choice(STRUCTURES);
  const recogniser = recogniserChoice(signal);
  const pages = h("input", { placeholder: "all, or 1-3,7", size: 11 });
  const password = h("input", { type: "password", autocomplete: "new-password", size: 11 });
  const uploads = h("div", { class: "uploads", role: "status" });

  async function send(files) {
    if (!files.length) return notify("There are no files in that.");
    notify();
    const form = new FormData();
    form.append("profile", profile.value);
    form.append("structure", structure.value);
    form.append("recogniser", recogniser.value);
    form.append("pages", pages.value.trim());
    form.append("password", password.value);
    for (const [file, path] of files) form.append("files", file, path);
    const bar = h("progress");
    const row = h("label", {}, `Sending ${count(files.length, "file")}`, bar);
    const warn = (event) => event.preventDefault();
    uploads.append(row);
    addEventListener("beforeunload", warn);
    try {
      await upload(form, (share) => (bar.value = share));
      password.value = "";
    } finally {
      row.remove();
      removeEventListener("beforeunload", warn);
    }
    await onSubmitted();
  }

  function picker(label, attributes, style) {
    const input = h("input", { type: "file", hidden: true, ...attributes });
    input.addEventListener("change", () => {
      send([...input.files].map((file) => [file, file.webkitRelativePath || file.name])).catch(report);
      input.value = "";
    });
    return [h("button", { class: style, onclick: () => input.click() }, label), input];
  }

  const zone = h(
    "section",
    { class: "drop", "aria-label": "New job" },
    h(
      "div",
      {},
      h("h2", {}, "Drop scans or folders here"),
      h("p", { class: "faint" }, "PDF, TIFF, JPEG, PNG and other pictures. Reading starts at once."),
      h(
        "div",
        { class: "row" },
        picker("Choose files", { multiple: true }, "primary"),
        picker("Choose a folder", { webkitdirectory: true }),
      ),
    ),
    h(
      "div",
      { class: "row" },
      field("Profile", profile),
      field("Structure", structure),
      field("Recogniser", recogniser),
      field("Pages", pages),
      field("PDF password", password),
    ),
    uploads,
  );

  // The whole window takes a drop, so that nobody has to aim.
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => zone.classList.toggle("over", hasFiles(event)), { signal });
  addEventListener("dragleave", () => zone.classList.remove("over"), { signal });
  addEventListener(
    "drop",
    (event) => {
      zone.classList.remove("over");
      if (hasFiles(event)) dropped(event.dataTransfer).then(send).catch(report);
    },
    { signal },
  );
  return zone;
}
