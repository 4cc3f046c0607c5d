// How the API's names and numbers are put to people, and the console's own addresses.

import { query } from "./api.js";
import { choice, h } from "./dom.js";
// The server makes this module from its table of formats.
import { FORMATS } from "./formats.js";
import { notFound } from "./messages.js";

const FLAGS = {
  low_confidence: "The reading is unsure",
  ink_without_text: "There is ink that gave no text",
  uncertain_rotation: "The page may be turned",
  unsupported_script: "The script may be one that the models cannot read",
  uncertain_order: "The reading order is unsure",
  uncertain_table: "A table's rows or columns are unsure",
  unsupported_characters: "Some letters gave no character",
  mirrored: "The scan is mirrored, and was read flipped",
};

export const formatChoice = () => choice(FORMATS, { "aria-label": "Format" });

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const when = (timestamp) =>
  new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const several = (first, total) => (total > 1 ? `${first} and ${(total - 1).toLocaleString("en")} more` : first);

export const jobTitle = ({ sources }) =>
  several(sources[0].split(/[/\\]/).findLast((part) => part) ?? sources[0], sources.length);

export const percent = (number) => `${number.toFixed(1)}\u00a0%`;

export const flagSentences = (flags) => flags.map((flag) => `${FLAGS[flag] ?? flag}.`);

export const checkedBy = ({ author, at }) => ["Checked by ", h("bdi", {}, author), `, ${when(at)}`];

export const badge = (state) => h("span", { class: "badge", "data-state": state }, state);

export function parseAddress(address) {
  const [path, rest] = address.slice(1).split(/\?(.*)/s);
  return { path: path || "/", parameters: Object.fromEntries(new URLSearchParams(rest)) };
}

// An id from an address, as a part of a route.
export function checkedId(id) {
  if (!/^\w+$/.test(id ?? "")) throw notFound();
  return id;
}

export const jobLink = (id) => `#/job${query({ id })}`;
export const searchLink = (q, job, tolerant) => `#/search${query({ q, job, tolerant })}`;
export const reviewLink = (filters) => `#/review${query(filters)}`;
export const sampleLink = (job, size) => `#/sample${query({ job, size })}`;
// `from` is the address of the list that led to the page.
export const pageLink = (document, page, from) => `#/page${query({ document, page, from })}`;
