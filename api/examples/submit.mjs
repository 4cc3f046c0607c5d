// Upload a scan, wait for it, and print its text. Needs Node 20 or later, and no package.
//   PAGEMILL_URL=http://127.0.0.1:8000 PAGEMILL_API_KEY=... node submit.mjs scan.pdf
import { openAsBlob } from "node:fs";
import { basename } from "node:path";

const url = process.env.PAGEMILL_URL ?? "http://127.0.0.1:8000";
const headers = { Authorization: `Bearer ${process.env.PAGEMILL_API_KEY ?? "none"}` };

async function api(path, options) {
  const response = await fetch(`${url}/v1/${path}`, { headers, ...options });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

const body = new FormData();
body.append("files", await openAsBlob(process.argv[2]), basename(process.argv[2]));
let job = await (await api("jobs", { method: "POST", body })).json();
while (!job.finished_at) job = await (await api(`jobs/${job.id}?wait=30`)).json();

const { items } = await (await api(`jobs/${job.id}/documents`)).json();
for (const document of items) {
  if (document.error) throw new Error(`${document.path}: ${document.error}`);
  process.stdout.write(await (await api(`documents/${document.id}/result?format=txt`)).text());
}
