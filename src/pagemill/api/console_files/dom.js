// Building elements. Strings only ever become text nodes and attribute values.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child);

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const put = (node, ...children) => node.replaceChildren(...present(children));

// Leaves an unchanged text alone, so that it stays selected and is not announced again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// If `change` removes or hides what has the focus, the focus goes to `heir`, or else to the view's heading.
export function keepingFocus(change, heir) {
  const focused = document.activeElement;
  change();
  if (!focused.checkVisibility()) (heir ?? document.querySelector("h1"))?.focus({ preventScroll: true });
}

export const show = (node, isShown, heir) => keepingFocus(() => (node.hidden = !isShown), heir);

// Returns a function that makes `container` show a list of items. `create(item)` gives {node, update}.
// Rows that stay are kept, and the keyboard's focus with them.
export function liveList(container, keyOf, create) {
  let rows = new Map();
  return (items) => {
    const kept = new Map(items.map((item) => [keyOf(item), rows.get(keyOf(item)) ?? create(item)]));
    for (const [key, { node }] of rows) {
      if (kept.has(key)) continue;
      const neighbour = node.nextElementSibling ?? node.previousElementSibling;
      keepingFocus(() => node.remove(), neighbour?.querySelector("a"));
    }
    rows = kept;
    items.forEach((item, index) => {
      const { node, update } = rows.get(keyOf(item));
      update?.(item);
      if (container.children[index] !== node) container.insertBefore(node, container.children[index] ?? null);
    });
  };
}

export function notify(message) {
  const notice = document.getElementById("notice");
  if (!message) return keepingFocus(() => put(notice));
  if (notice.firstChild?.textContent === message) return;
  put(notice, h("span", {}, message), h("button", { class: "quiet", onclick: () => notify() }, "Dismiss"));
}

// Takes a notice down, unless another has replaced it.
export function withdraw(message) {
  if (document.getElementById("notice").firstChild?.textContent === message) notify();
}

// Tells a screen reader what has just been done.
export const announce = (message) => (document.getElementById("announcer").textContent = message);

export function report(error) {
  if (error.name !== "AbortError") notify(error.message);
}

// A button whose work may take a while or fail. Unlike `disabled`, `aria-busy` lets it keep the focus.
export function action(label, work, attributes = {}) {
  const button = h("button", { type: "button", ...attributes }, label);
  button.addEventListener("click", async (event) => {
    // By the second click of a double click, the button may do something else, or another may have its place.
    if (button.ariaBusy || button.ariaDisabled || event.detail > 1) return;
    button.ariaBusy = "true";
    notify();
    try {
      await work();
    } catch (error) {
      report(error);
    }
    button.ariaBusy = null;
  });
  return button;
}

export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

export const choice = (options, attributes = {}) =>
  h("select", attributes, Object.entries(options).map(([value, label]) => h("option", { value }, label)));

export const isTyping = (event) => event.target.matches("input:not([type=checkbox]), select, textarea");

export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

// Scrolls only the element's own pane, which on a small screen leaves the window where it is.
export function reveal(element, isCentred = false) {
  const pane = element.closest(".pane");
  const [inner, outer] = [element, pane].map((node) => node.getBoundingClientRect());
  const shift = (start, end) =>
    isCentred || inner[start] < outer[start] || inner[end] > outer[end]
      ? (inner[start] + inner[end] - outer[start] - outer[end]) / 2
      : 0;
  pane.scrollBy(shift("left", "right"), shift("top", "bottom"));
}
