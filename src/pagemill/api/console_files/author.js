// The name under which this browser's corrections are recorded.

import { ask } from "./dialog.js";

const ITEM = "pagemill-author";

export const knownAuthor = () => localStorage.getItem(ITEM);

export async function askAuthor() {
  const input = { value: knownAuthor(), maxlength: 100, pattern: ".*\\S.*", autocomplete: "name", dir: "auto" };
  const text = "It stands beside your corrections in each page's history. This browser remembers it.";
  localStorage.setItem(ITEM, (await ask({ title: "Who is correcting?", text, label: "Your name", input })).trim());
  dispatchEvent(new Event("authorchange"));
  return knownAuthor();
}

export const author = async () => knownAuthor() ?? askAuthor();
