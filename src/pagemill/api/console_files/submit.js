// Dropping or choosing files, which submits them as one job.

import { session } from "./api.js";
import { choice, field, h, notify, report } from "./dom.js";
import { recogniserChoice, refreshRecognisers } from "./training.js";
import { sendFiles } from "./uploads.js";

const PROFILES = { standard: "Standard", fast: "Fast", accurate: "Accurate", medium: "Largest models" };
const VOLUMES = { false: "A document per file", true: "One volume each" };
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

// One set of controls for as long as the console is open, since a drop on any view uses it.
let controls;

function options() {
  if (controls) return controls;
  controls = {
    profile: choice(PROFILES),
    structure: choice(STRUCTURES),
    recogniser: recogniserChoice(),
    language: h("input", { placeholder: "found, or ru,en", size: 12, autocapitalize: "off", spellcheck: "false" }),
    volumes: choice(VOLUMES),
    pages: h("input", { placeholder: "all, or 1-3,7", size: 11 }),
    password: h("input", { type: "password", autocomplete: "new-password", size: 11 }),
  };
  controls.profile.value = session.profile;
  return controls;
}

// The pages and the password are for one drop. If it fails they come back, to be corrected and sent again.
function send(files) {
  if (!files.length) return notify("There are no files in that.");
  notify();
  const { pages, password } = options();
  sendFiles(files, () => {
    const fields = Object.fromEntries(Object.entries(options()).map(([name, { value }]) => [name, value]));
    pages.value = password.value = "";
    return { fields, restore: () => ([pages.value, password.value] = [fields.pages, fields.password]) };
  });
}

// The whole window takes a drop, so that nobody has to aim.
export function takeDrops() {
  const listen = (kind, listener) =>
    addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      // Or the browser would replace the console with the file.
      event.preventDefault();
      document.body.classList.toggle("dropping", kind === "dragover" && session.mayWrite);
      listener?.(event);
    });
  listen("dragover");
  listen("dragleave");
  listen("drop", (event) => {
    if (!session.mayWrite) return notify("Files can be sent only with a key that may write.");
    dropped(event.dataTransfer).then(send).catch(report);
    if (!document.querySelector(".drop")) location.hash = "#/";
  });
}

export function dropZone() {
  const { profile, structure, recogniser, language, volumes, pages, password } = options();
  refreshRecognisers(recogniser);

  function picker(label, attributes, style) {
    const input = h("input", { type: "file", hidden: true, ...attributes });
    input.addEventListener("change", () => {
      send([...input.files].map((file) => [file, file.webkitRelativePath || file.name]));
      input.value = "";
    });
    return [h("button", { class: style, onclick: () => input.click() }, label), input];
  }

  return h(
    "section",
    { class: "drop", "aria-label": "New job" },
    h(
      "div",
      {},
      h("h2", {}, "Drop scans or folders here"),
      h("p", { class: "faint" }, "PDF, TIFF, JPEG, PNG and other pictures, or ZIP files of them. Reading starts at once."),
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
      field("Language", language),
      field("Folders", volumes),
      field("Pages", pages),
      field("PDF password", password),
    ),
  );
}
