// Elements are built from text nodes only, so that a user's text is never read as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const createOption = (value, text = value) => createElement("option", { value }, text);

export const createButton = (text, onclick) => createElement("button", { onclick }, text);

/** A disabled button would drop the keyboard's focus, so it is only marked as such. */
export function setEnabled(button, isEnabled) {
  button.ariaDisabled = String(!isEnabled);
}

export function createTable(headings, rows) {
  const createRow = (cells) => createElement("tr", {}, ...cells);
  const head = createRow(headings.map((heading) => createElement("th", { scope: "col" }, heading)));
  const body = rows.map((row) => createRow(row.map((cell) => createElement("td", {}, cell ?? ""))));
  return createElement("table", {}, createElement("thead", {}, head), createElement("tbody", {}, ...body));
}

const renderedKeys = new WeakMap();

/** Rebuild `container` if `key` has changed, and keep the keyboard's focus in or near it. */
export function renderChildren(container, key, createChildren) {
  const serializedKey = JSON.stringify(key);
  if (renderedKeys.get(container) === serializedKey) return;
  renderedKeys.set(container, serializedKey);
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(...createChildren());
  if (focused && !focused.isConnected) {
    if (!container.hasAttribute("tabindex")) container.tabIndex = -1;
    (getElement(focused.id) ?? container).focus({ preventScroll: true });
  }
}

/** Call `onFile` for each choice, also when the same file is chosen again. */
export function watchFileInput(input, onFile) {
  input.addEventListener("change", () => {
    if (input.files.length) onFile(input.files[0]);
    input.value = "";
  });
}
