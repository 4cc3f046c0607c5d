// Downloading results.

import { query, send } from "./api.js";
import { h, notify } from "./dom.js";
import { passwordFor, passwordOf, withPassword } from "./passwords.js";

// These are made from the original, which may be encrypted. The second kind takes only pictures from it.
const WITH_PAGES = ["pdf", "pdfa", "overlay"];
const WITH_FIGURES = ["md", "html", "iiif"];

async function save(path, password) {
  const response = await send(path, { password });
  const disposition = response.headers.get("Content-Disposition");
  const encoded = disposition.match(/filename\*=utf-8''([^;]+)/i);
  const name = encoded ? decodeURIComponent(encoded[1]) : disposition.match(/filename="(.*)"/)[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const warning = response.headers.get("Pagemill-Warning");
  if (warning) notify(`${name}: ${warning}`);
}

export async function downloadFile(file, format, page) {
  if (WITH_FIGURES.includes(format) && !passwordOf(file.job_id)) await passwordFor(file.job_id, "all");
  await withPassword(file.job_id, (password) => save(`documents/${file.id}/result${query({ format, page })}`, password));
}

export async function downloadJob(jobId, format) {
  const needsOriginals = [...WITH_PAGES, ...WITH_FIGURES].includes(format);
  await save(`jobs/${jobId}/archive${query({ format })}`, needsOriginals && (await passwordFor(jobId, "all")));
}
