// Asking for one line of text.

import { field, h } from "./dom.js";

export const abandoned = () => new DOMException("The question was not answered.", "AbortError");

// Gives the answer, or "" if the button named by `skip` is pressed. Rejects if the dialog is dismissed.
export function ask({ title, text, label, input: attributes, skip }) {
  return new Promise((resolve, reject) => {
    const input = h("input", { required: true, ...attributes });
    const finish = (answer) => {
      resolve(answer);
      dialog.close();
    };
    const onsubmit = (event) => {
      event.preventDefault();
      finish(input.value);
    };
    const buttons = h(
      "div",
      { class: "row" },
      h("button", { class: "primary" }, "OK"),
      skip && h("button", { type: "button", onclick: () => finish("") }, skip),
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
    );
    const about = h("p", { id: "dialog-text" }, text);
    const form = h("form", { class: "stack", onsubmit }, h("h2", {}, title), about, field(label, input), buttons);
    const dialog = h("dialog", { class: "card", "aria-label": title, "aria-describedby": about.id }, form);
    dialog.addEventListener("keydown", (event) => event.stopPropagation());
    dialog.addEventListener("close", () => {
      dialog.remove();
      reject(abandoned());
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}
