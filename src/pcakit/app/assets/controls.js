// A control for each option that the server declares.

import { setOptions, setup, uploadFile } from "./api.js";
import { createButton, createElement, createOption, renderChildren, watchFileInput } from "./dom.js";

const MAX_CHOICES = 2000;

// Each builder returns the labelled `input`, any `extras`, and a function that shows a value.
const BUILDERS = {
  flag({ name }) {
    const input = createElement("input", { type: "checkbox" });
    input.onchange = () => setOptions({ [name]: input.checked || null });
    return { input, showValue: (value) => (input.checked = Boolean(value)) };
  },

  choice({ name }) {
    const input = createElement("select");
    input.onchange = () => setOptions({ [name]: input.value });
    function showValue(value, defaultText, choices) {
      const text = String(value ?? "");
      const values = [...new Set([...choices, text])].filter(Boolean);
      renderChildren(input, [values, defaultText], () => [
        createOption("", defaultText ? `default (${defaultText})` : "–"),
        ...values.map((choice) => createOption(choice)),
      ]);
      input.value = text;
    }
    return { input, showValue };
  },

  text: (control) => buildField(control, { type: "text" }, (input) => input.value.trim()),

  number: (control) =>
    buildField(control, { type: "number", step: "any" }, (input) => input.value && input.valueAsNumber),

  list({ name }) {
    const input = createElement("input", { type: "text", placeholder: "Add…" });
    const [suggestions, showSuggestions] = buildSuggestions(name, input);
    const itemList = createElement("div", { className: "items" });
    let items = [];
    input.onchange = () => {
      if (input.value) setOptions({ [name]: (items = [...new Set([...items, input.value])]) });
      input.value = "";
    };
    const removeItem = (item) => setOptions({ [name]: items.filter((other) => other !== item) });
    function showValue(value, _, choices) {
      items = [value ?? []].flat();
      showSuggestions(choices);
      renderChildren(itemList, items, () =>
        items.map((item) => createRemoveButton(item, () => removeItem(item))),
      );
    }
    return { input, extras: [suggestions, itemList], showValue };
  },

  file({ name, label }) {
    const picker = createElement("input", { type: "file", hidden: true, name });
    watchFileInput(picker, (file) => uploadFile(name, file));
    const input = createButton("Choose…", () => picker.click());
    input.ariaLabel = `${label}: choose a file`;
    const itemList = createElement("div", { className: "items" });
    const showValue = (value) =>
      renderChildren(itemList, value ?? "", () =>
        value ? [createRemoveButton(value, () => setOptions({ [name]: null }))] : [],
      );
    return { input, extras: [picker, itemList], showValue };
  },
};

function buildField({ name }, properties, readValue) {
  const input = createElement("input", properties);
  const [suggestions, showSuggestions] = buildSuggestions(name, input);
  let isEdited = false;
  input.oninput = () => (isEdited = true);
  input.onblur = () => (isEdited = false);
  input.onchange = () => {
    isEdited = false;
    setOptions({ [name]: readValue(input) });
  };
  function showValue(value, defaultText, choices) {
    if (!isEdited) input.value = value ?? "";
    input.placeholder = defaultText;
    showSuggestions(choices);
  }
  return { input, extras: [suggestions], showValue };
}

function buildSuggestions(name, input) {
  const list = createElement("datalist", { id: `suggestions-${name}` });
  input.setAttribute("list", list.id);
  return [list, (choices) => renderChildren(list, choices, () => choices.map((item) => createOption(item)))];
}

function createRemoveButton(text, onclick) {
  return Object.assign(createButton(`${text} ×`, onclick), { ariaLabel: `Remove ${text}` });
}

function buildControl(control) {
  const { input, extras = [], showValue } = BUILDERS[control.kind](control);
  const help = createElement("p", { className: "hint", id: `help-${control.name}` }, control.help);
  input.id = `option-${control.name}`;
  input.setAttribute("aria-describedby", help.id);
  const label = createElement("label", { htmlFor: input.id }, control.label);
  const element = createElement("div", { className: "control", title: control.help }, label, input, ...extras, help);
  return { ...control, element, showValue };
}

const controls = setup.panels.flatMap(({ container, title, controls: descriptions }) => {
  const built = descriptions.map(buildControl);
  const parent = document.querySelector(`[data-container="${container}"]`);
  const element = title
    ? parent.appendChild(createElement("details", {}, createElement("summary", {}, title)))
    : parent;
  element.append(...built.map((control) => control.element));
  return built;
});

export function renderControls({ keywords, defaults, table }) {
  // In a wide table, the few columns that are not variables are the likely choices.
  const columns = (table?.columns ?? []).toSorted((a, b) => (a.role === "variable") - (b.role === "variable"));
  const columnNames = columns.slice(0, MAX_CHOICES).map((column) => column.name);
  for (const { name, choices, offersColumns, isOffByDefault, showValue, element } of controls) {
    element.classList.toggle("changed", name in keywords);
    const sheets = name === "sheet" ? (table?.sheets ?? []) : [];
    if (name === "sheet" && table) element.hidden = sheets.length < 2 && !(name in keywords);
    // An option that is off by default can get a value from a preset, and "none" overrides that.
    const presetChoices = isOffByDefault && defaults[name] ? ["none"] : [];
    const allChoices = [...choices, ...presetChoices, ...sheets, ...(offersColumns ? columnNames : [])];
    showValue(keywords[name], defaults[name], allChoices);
  }
}
