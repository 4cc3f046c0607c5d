// How the API's names and numbers are put to people, and the console's own addresses.

import { query } from "./api.js";
import { choice, h } from "./dom.js";
// The server makes this module from its table of formats.
import { FORMATS } from "./formats.js";

export const FLAGS = {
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

export function jobTitle({ sources }) {
  const first = sources[0].split(/[/\\]/).findLast((part) => part) ?? sources[0];
  return sources.length > 1 ? `${first} and ${(sources.length - 1).toLocaleString("en")} more` : first;
}

export const badge = (state) => h("span", { class: "badge", "data-state": state }, state);

export const jobLink = (id) => `#/job${query({ id })}`;
export const searchLink = (q, job) => `#/search${query({ q, job })}`;
export const pageLink = (document, page, q) => `#/page${query({ document, page, q })}`;
