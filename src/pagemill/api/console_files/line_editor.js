// One line or cell being corrected, under its piece of the scan. Typed text is saved or kept, and never dropped unasked.

import { boxFields } from "./box_fields.js";
import { crop } from "./crop.js";
import { action, announce, h, put } from "./dom.js";
import { draftOf, dropDraft, rebased, storeDraft, storedDraft } from "./drafts.js";
import { textEdit } from "./line_edits.js";
import { isEditable, textAttributes } from "./passages.js";

function nameOf({ line, cell }, page) {
  if (cell) return `Row ${cell.row + 1}, column ${cell.column + 1}`;
  return line ? `Line ${page.lines.findIndex(({ id }) => id === line.id) + 1} of ${page.lines.length}` : "New line";
}

export class LineEditor {
  input = h("input", { id: "correction", autocomplete: "off", autocapitalize: "off", spellcheck: "false", maxlength: 2000 });
  #label = h("label", { for: "correction", class: "faint" });
  #crop = h("div", { class: "crop" });
  #trouble = h("div", { class: "trouble", role: "alert", tabindex: -1 });
  #draft = null;
  // Whether a choice between two texts is awaited.
  #isContested = false;
  #record;
  #scan;
  #box;

  constructor(record, scan, buttons, signal) {
    this.#record = record;
    this.#scan = scan;
    this.#box = boxFields(record.page, (box) => this.#place(box));
    const foot = h("div", { class: "row spread" }, this.#label, buttons);
    const parts = [this.#crop, this.input, this.#trouble, this.#box.node, foot];
    this.node = h("section", { class: "editor", "aria-label": "Editor", hidden: true }, parts);
    this.input.addEventListener("input", () => this.#keep());
    addEventListener("beforeunload", (event) => this.isChanged && event.preventDefault(), { signal });
  }

  get passage() {
    return this.#draft?.passage;
  }

  get isChanged() {
    return Boolean(this.#draft) && this.input.value !== this.passage.text;
  }

  // `word` is selected, so that typing replaces it.
  open(passage, word) {
    this.#show(draftOf(this.#record, passage), word);
    if (word) this.input.setSelectionRange(word.start, word.end);
  }

  close() {
    dropDraft(this.#record);
    this.#draft = null;
    this.node.hidden = true;
    this.#scan.propose(null);
  }

  restoreDraft() {
    const stored = storedDraft(this.#record);
    if (stored) this.#reconcile(stored, "This text has not been saved yet.");
  }

  // Gives the passage as it then is; null if it is gone; and false if the text could not be saved, and is still here.
  async save() {
    if (this.#isContested) this.#trouble.focus();
    if (this.#isContested || this.input.readOnly) return false;
    const [record, passage] = [this.#record, this.passage];
    if (!this.isChanged) return record.find(passage.key) ?? null;
    this.input.readOnly = true;
    try {
      await record.correct(textEdit(record.page, passage, this.input.value));
    } catch (error) {
      const kept = "Somebody else changed this page first, but not this text. Yours is not saved yet: save it again.";
      if (error.code === "stale_revision") this.#reconcile(this.#draft, kept);
      else if (error.name !== "AbortError") put(this.#trouble, h("p", {}, `Not saved. ${error.message}`));
      return false;
    } finally {
      this.input.readOnly = false;
    }
    announce(`Saved as revision ${record.content.revision}.`);
    const saved = isEditable(passage) ? record.find(passage.key) : this.#added();
    if (saved) this.open(saved);
    else this.close();
    return saved ?? null;
  }

  #added() {
    const id = `r${this.#record.content.revision}l1`;
    return this.#record.passages.find(({ key, cell }) => key === id || cell?.words.some(([line]) => line === id));
  }

  #show(draft, word) {
    const { passage } = (this.#draft = draft);
    this.#isContested = false;
    this.node.hidden = false;
    this.#label.textContent = nameOf(passage, this.#record.page);
    this.input.value = draft.text;
    for (const [name, value] of Object.entries(textAttributes(passage))) this.input.setAttribute(name, value);
    put(this.#trouble);
    this.#box.node.hidden = isEditable(passage);
    this.#box.set(passage.box);
    this.#scan.propose(isEditable(passage) ? null : passage.box, (box) => {
      this.#box.set(box);
      this.#place(box);
      this.input.focus();
    });
    this.#drawCrop(word);
    this.#keep();
    this.input.focus();
  }

  #drawCrop(word) {
    const { node, image } = crop(this.#record.page, this.passage, word);
    put(this.#crop, node);
    this.#scan.lend(image);
    node.querySelector(".hit")?.scrollIntoView({ block: "nearest", inline: "center" });
  }

  #place(box) {
    this.passage.box = box;
    this.#scan.propose(box);
    this.#drawCrop();
    this.#keep();
  }

  #keep() {
    this.#draft.text = this.input.value;
    if (this.isChanged) storeDraft(this.#record, this.#draft);
    else dropDraft(this.#record);
  }

  #reconcile(stale, ifUntouched) {
    const { draft, theirs } = rebased(this.#record, stale);
    this.#show(draft);
    if (!this.isChanged) return put(this.#trouble, h("p", {}, "The page has this text already."));
    if (theirs === null) return put(this.#trouble, h("p", {}, ifUntouched));
    // Until the choice is made, a reload is to bring it up again.
    storeDraft(this.#record, stale);
    this.#isContested = true;
    const mine = action("Save mine", () => ((this.#isContested = false), this.save()));
    const keepTheirs = action("Keep theirs", () => this.open(this.passage));
    const said = theirs
      ? ["Somebody else changed this text first, to ", h("q", textAttributes(draft.passage), theirs), "."]
      : "Somebody else deleted this text first.";
    put(this.#trouble, h("p", {}, said, " Yours is above, and is not saved."), h("div", { class: "row" }, mine, keepTheirs));
  }
}
