// The buttons and keys for correcting a page.

import { askAuthor, knownAuthor } from "./author.js";
import { commandsFor } from "./commands.js";
import { action, h, notify, put, report } from "./dom.js";
import { LineEditor } from "./line_editor.js";

// Such as "Alt+ArrowUp". Command on a Mac counts as Control, and a letter shows Shift by its case.
export function chord({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const held = [(ctrlKey || metaKey) && "Control", altKey && "Alt", shiftKey && key.length > 1 && "Shift"];
  return [...held.filter((name) => name), key].join("+");
}

// A listener that runs what `keys` has for a key, and nothing else that the key would do.
export const onKeys = (keys) => async (event) => {
  const command = keys[chord(event)];
  // An input method has its own use for Enter, Escape and the arrows.
  if (!command || event.isComposing || event.defaultPrevented) return;
  event.preventDefault();
  notify();
  try {
    await command();
  } catch (error) {
    report(error);
  }
};

const keyed = (label, key, work, attributes) => action(label, work, { title: `Key: ${key}`, ...attributes });

function editorFor(record, text, scan, signal) {
  const buttons = h("div", { class: "row" });
  const editor = new LineEditor(record, scan, buttons, signal);
  const commands = commandsFor(record, text, editor);
  const move = { "Alt+ArrowUp": () => commands.move(-1), "Alt+ArrowDown": () => commands.move(1) };
  put(
    buttons,
    keyed("Save", "Enter saves and goes to the next line", commands.save, { class: "primary" }),
    keyed("Add below", "Shift+Enter", () => commands.add(1)),
    action("Add above", () => commands.add(-1)),
    keyed("Move up", "Alt+↑", move["Alt+ArrowUp"]),
    keyed("Move down", "Alt+↓", move["Alt+ArrowDown"]),
    action("Delete", () => commands.remove()),
    keyed("Discard", "Escape", commands.discard),
  );
  const inInput = {
    ...move,
    ArrowDown: () => commands.step(1),
    ArrowUp: () => commands.step(-1),
    Enter: () => commands.step(1),
    "Shift+Enter": () => commands.add(1),
    "Control+Enter": () => commands.doubt(1),
    "Control+Shift+Enter": () => commands.doubt(-1),
  };
  editor.input.addEventListener("keydown", onKeys(inInput));
  editor.node.addEventListener("keydown", onKeys({ Escape: commands.discard }));
  editor.node.querySelector(".box").addEventListener("keydown", onKeys({ Enter: commands.save }));

  const remove = () => !editor.passage && commands.remove();
  text.node.addEventListener("keydown", onKeys({ ...move, Enter: () => commands.edit(text.current()), Delete: remove }));
  text.onChoose((passage, isDouble) => (isDouble || editor.passage) && commands.edit(passage).catch(report));
  return { editor, commands };
}

// `goOn` leads to the next page to check, if the page was opened from such a list.
export function correcting(record, text, scan, goOn, signal) {
  const { editor, commands } = editorFor(record, text, scan, signal);
  const keys = {
    e: () => commands.edit(),
    n: () => commands.doubt(1),
    N: () => commands.doubt(-1),
    a: () => commands.add(1),
    A: () => commands.add(-1),
    u: () => commands.undo(),
    c: async () => {
      const isChecked = !record.content.checked;
      if ((await commands.setChecked(isChecked)) && isChecked) await goOn?.();
    },
  };
  const undo = keyed("Undo", "u", keys.u);
  const check = keyed("", "c", keys.c, { id: "check" });
  const name = action("", askAuthor, { class: "quiet author" });

  function refresh() {
    undo.ariaDisabled = record.content.can_undo ? null : "true";
    check.textContent = record.content.checked ? "Remove the check mark" : goOn ? "Checked, go on" : "Mark as checked";
    name.hidden = !knownAuthor();
    put(name, "Correcting as ", h("bdi", {}, knownAuthor()));
  }

  record.addEventListener("change", refresh);
  addEventListener("authorchange", refresh, { signal });
  refresh();
  const buttons = [keyed("Correct", "e", keys.e, { class: "primary" }), keyed("Next doubtful word", "n", keys.n), undo, check, name];
  return { editor, buttons, keys, restore: commands.undo };
}
