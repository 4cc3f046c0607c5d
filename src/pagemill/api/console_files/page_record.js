// A page's current revision, and the requests that change it. It fires "change" whenever it has another content.

import { get, getList, send } from "./api.js";
import { author } from "./author.js";
import { passagesOf } from "./passages.js";

export class PageRecord extends EventTarget {
  static async load(documentId, number, signal) {
    const record = new PageRecord();
    record.path = `documents/${documentId}/pages/${number}`;
    record.#adopt(await get(`${record.path}/content`, signal));
    return record;
  }

  #isSaving = false;

  #adopt(content) {
    this.content = content;
    this.page = content.result;
    this.passages = passagesOf(this.page);
    this.dispatchEvent(new Event("change"));
  }

  // If somebody else was first, this takes on their revision and throws an error with the code stale_revision.
  async #write(route, method, fields) {
    // A second request would name the same revision, and conflict with the first.
    if (this.#isSaving) throw new DOMException("A change is being saved.", "AbortError");
    this.#isSaving = true;
    try {
      const { revision, reading } = this.content;
      const json = fields && { author: await author(), expected_revision: revision, expected_reading: reading, ...fields };
      this.#adopt(await (await send(`${this.path}/${route}`, { method, json })).json());
    } catch (error) {
      if (error.current) {
        this.#adopt(error.current);
        error.message = "Somebody else changed this page first, so nothing was saved. It now shows their text.";
      }
      throw error;
    } finally {
      this.#isSaving = false;
    }
  }

  correct = (edit) => this.#write("revisions", "POST", { edits: [edit] });
  undo = (to) => this.#write("undo", "POST", { to });
  setChecked = (isChecked) => (isChecked ? this.#write("check", "PUT", {}) : this.#write("check", "DELETE"));
  history = (count, signal) => getList(`${this.path}/revisions`, count, signal);
  find = (key) => this.passages.find((passage) => passage.key === key);
}
