// Sending files as one job. Its progress, or why it failed, stays in sight whichever view is open.

import { upload } from "./api.js";
import { h, keepingFocus, put } from "./dom.js";
import { count, several } from "./words.js";

// The server names files by their paths within an uploaded folder. So folders go into one, named as the job is.
function arranged(files) {
  const names = [...new Set(files.map(([, path]) => path.split("/")[0]))];
  const title = several(names[0], names.length);
  const hasFolders = files.some(([, path]) => path.includes("/"));
  return { title, files: hasFolders ? files.map(([file, path]) => [file, `${title}/${path}`]) : files };
}

// `given` are pairs of a file and its path. `takeOptions()` gives the request's other fields, and a way to put them back.
export function sendFiles(given, takeOptions) {
  const { title, files } = arranged(given);
  const row = h("div", { class: "card row" });
  const dismiss = () => keepingFocus(() => row.remove());
  const warn = (event) => event.preventDefault();

  async function attempt() {
    const { fields, restore } = takeOptions();
    const form = new FormData();
    for (const [name, value] of Object.entries(fields)) form.append(name, value);
    for (const [file, path] of files) form.append("files", file, path);
    const bar = h("progress");
    keepingFocus(() => put(row, h("label", {}, `Sending ${count(files.length, "file")}`, bar)));
    addEventListener("beforeunload", warn);
    try {
      await upload(form, (share) => (bar.value = share));
      dismiss();
    } catch (error) {
      restore();
      put(
        row,
        h("p", { class: "error" }, h("bdi", {}, title), ` was not sent. ${error.message}`),
        h("button", { onclick: attempt }, "Send again"),
        h("button", { class: "quiet", onclick: dismiss }, "Dismiss"),
      );
    }
    removeEventListener("beforeunload", warn);
  }

  document.getElementById("uploads").append(row);
  attempt();
}
