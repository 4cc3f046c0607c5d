// What a corrector can do on a page. Each command first saves the text being edited, and stops if that fails.

import { author } from "./author.js";
import { announce, notify } from "./dom.js";
import { moveEdit, newPassage, textEdit } from "./line_edits.js";
import { isEditable, nextDoubt } from "./passages.js";

export function commandsFor(record, text, editor) {
  const at = (passage) => record.passages.findIndex(({ key }) => key === passage?.key);
  const near = (index) => record.passages[Math.min(Math.max(index, 0), record.passages.length - 1)];

  async function edit(passage, word) {
    await author();
    text.select(passage);
    editor.open(passage, word);
  }

  function leave(passage) {
    editor.close();
    text.focus(passage);
  }

  // Shows a passage in the editor if that is open, and otherwise in the text.
  const goTo = (passage) => (editor.passage && passage && isEditable(passage) ? edit(passage) : leave(passage));

  // `work` gets the current passage, its index, and whether saving has just deleted the one that was there.
  const afterSaving =
    (work) =>
    async (...given) => {
      const before = at(text.current());
      const saved = editor.passage ? await editor.save() : text.current();
      if (saved === false) return;
      const index = saved ? at(saved) : before;
      await work({ passage: saved ?? near(index), index, isGone: !saved && !editor.passage }, ...given);
    };

  async function change(request, message, key, index) {
    editor.input.readOnly = true;
    try {
      await request;
      announce(message);
    } finally {
      editor.input.readOnly = false;
      await goTo(record.find(key) ?? near(index));
    }
  }

  const toDoubt = afterSaving(async ({ index }, step, offset) => {
    const doubt = nextDoubt(record.passages, index, offset, step);
    if (doubt) return edit(doubt.passage, doubt.word);
    await goTo(near(index));
    notify("This page has no doubtful word left.");
  });

  return {
    save: afterSaving(({ passage }) => leave(passage)),
    discard: () => leave(text.current()),
    edit: afterSaving(({ passage }, chosen) => {
      const wanted = record.find(chosen?.key) ?? passage;
      return edit(wanted && isEditable(wanted) ? wanted : newPassage(record.page, wanted, 1));
    }),
    step: afterSaving(({ passage, index, isGone }, step) => {
      const onward = step > 0 ? record.passages.slice(index + !isGone) : record.passages.slice(0, index).reverse();
      const next = onward.find(isEditable);
      return next ? edit(next) : leave(passage);
    }),
    doubt(step) {
      const { selectionStart, selectionEnd } = editor.input;
      // With nothing selected or typed, no word of this passage has been looked at yet.
      const isAtWord = editor.passage && (editor.isChanged || selectionStart < selectionEnd);
      return toDoubt(step, isAtWord ? selectionStart : -step * Infinity);
    },
    add: afterSaving(({ passage }, step) => edit(newPassage(record.page, passage, step))),
    async remove() {
      if (editor.passage) {
        editor.input.value = "";
        editor.input.dispatchEvent(new Event("input"));
        return this.save();
      }
      const passage = text.current();
      if (!passage?.text) return;
      const message = passage.cell ? "The cell is emptied." : "The line is deleted.";
      await change(record.correct(textEdit(record.page, passage, "")), message, passage.key, at(passage));
    },
    move: afterSaving(({ passage, index }, step) => {
      if (!passage?.line) return notify("Only a line outside a table can be moved.");
      const moved = moveEdit(record.page, passage.line, step);
      if (!moved) return announce("The line can go no further.");
      return change(record.correct(moved), `The line is moved ${step < 0 ? "up" : "down"}.`, passage.key, index);
    }),
    undo: afterSaving(({ passage, index }, to) => {
      if (to === undefined && !record.content.can_undo) return notify("There is nothing to undo.");
      return change(record.undo(to), to === undefined ? "Undone." : `Revision ${to} is restored.`, passage?.key, index);
    }),
    // Gives whether it was done.
    async setChecked(isChecked) {
      if (editor.passage && (await editor.save()) === false) return false;
      if (editor.passage) leave(text.current());
      await record.setChecked(isChecked);
      announce(isChecked ? "The page is marked as checked." : "The page is no longer marked as checked.");
      return true;
    },
  };
}
